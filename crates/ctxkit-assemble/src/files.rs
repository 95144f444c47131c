mod disk;
mod memory;
mod replace;
mod source;

use std::{fmt, io, path::Path, sync::Arc};

pub use disk::DiskFiles;
pub use memory::MemoryFiles;
pub use source::{MAX_CHANGED_BYTES, Source, version, version_of};

use crate::path;

/// How many entries of a folder are compared with a name that was not found.
const MAX_COMPARED: usize = 20_000;

/// The name and kind of each thing in a folder, in any order.
pub type Listing<'a> = Box<dyn Iterator<Item = io::Result<(String, FileKind)>> + 'a>;

/// The files below one root. A [`Workspace`](crate::Workspace) and its file tools reach files
/// through nothing else.
///
/// A path starts at the root, which is `""`, has `/` between its parts, and has no `.` or `..`:
/// [`Workspace::relative`](crate::Workspace::relative) makes one of any other. An implementation
/// must refuse a link that leads out of the root.
///
/// ```
/// use std::io::{self, ErrorKind, Read};
///
/// use ctxkit_assemble::{FileKind, Files, Listing, Metadata, Trust, Workspace};
///
/// /// A root that holds one `AGENTS.md`, whose text might come from a database.
/// struct OneRule(String);
///
/// impl Files for OneRule {
///     fn metadata(&self, path: &str) -> io::Result<Metadata> {
///         match path {
///             "" => Ok(Metadata::new(FileKind::Folder, 0, path)),
///             "AGENTS.md" => Ok(Metadata::new(FileKind::File, self.0.len() as u64, path)),
///             _ => Err(ErrorKind::NotFound.into()),
///         }
///     }
///
///     fn open(&self, path: &str) -> io::Result<Box<dyn Read + '_>> {
///         match path {
///             "AGENTS.md" => Ok(Box::new(self.0.as_bytes())),
///             _ => Err(ErrorKind::NotFound.into()),
///         }
///     }
///
///     fn list(&self, folder: &str) -> io::Result<Listing<'_>> {
///         match folder {
///             "" => Ok(Box::new([Ok(("AGENTS.md".into(), FileKind::File))].into_iter())),
///             _ => Err(ErrorKind::NotFound.into()),
///         }
///     }
/// }
///
/// let workspace = Workspace::new(OneRule("Answer in French.".into()), Trust::Trusted);
/// assert!(workspace.explain(&[], None).text.contains("Answer in French."));
/// ```
pub trait Files: Send + Sync {
    /// What is at `path`, with links followed.
    ///
    /// # Errors
    ///
    /// [`NotFound`](io::ErrorKind::NotFound), if nothing is there. Others are shown to the user.
    fn metadata(&self, path: &str) -> io::Result<Metadata>;

    /// Opens a regular file.
    ///
    /// # Errors
    ///
    /// If it cannot be read, or is of another kind.
    fn open(&self, path: &str) -> io::Result<Box<dyn io::Read + '_>>;

    /// Lists a folder, without following the links in it. Callers may stop early.
    ///
    /// # Errors
    ///
    /// If it cannot be read, or is no folder.
    fn list(&self, folder: &str) -> io::Result<Listing<'_>>;

    /// Creates or replaces a file, with the folders above it. A reader must find the old content
    /// or the new, never a part. Only the `write` and `edit` tools call this.
    ///
    /// # Errors
    ///
    /// If it cannot be written. By default nothing can.
    fn write(&self, path: &str, content: &[u8]) -> io::Result<()> {
        let _ = (path, content);
        Err(io::Error::new(io::ErrorKind::ReadOnlyFilesystem, "the workspace is read-only"))
    }

    /// The root's canonical path, if the files are on this machine's disk.
    fn root(&self) -> Option<&Path> {
        None
    }
}

impl<T: Files + ?Sized> Files for Arc<T> {
    fn metadata(&self, path: &str) -> io::Result<Metadata> {
        (**self).metadata(path)
    }

    fn open(&self, path: &str) -> io::Result<Box<dyn io::Read + '_>> {
        (**self).open(path)
    }

    fn list(&self, folder: &str) -> io::Result<Listing<'_>> {
        (**self).list(folder)
    }

    fn write(&self, path: &str, content: &[u8]) -> io::Result<()> {
        (**self).write(path, content)
    }

    fn root(&self) -> Option<&Path> {
        (**self).root()
    }
}

impl fmt::Debug for dyn Files + '_ {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Files").field(&self.root()).finish()
    }
}

/// What a path names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum FileKind {
    /// A regular file.
    File,
    /// A folder.
    Folder,
    /// A symbolic link that was not followed.
    Link,
    /// A pipe, a socket or a device. It is never opened, since reading one may never end.
    Other,
}

/// What [`Files::metadata`] finds.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Metadata {
    /// Its kind.
    pub kind: FileKind,
    /// Its size in bytes.
    pub len: u64,
    /// Its path with every link resolved, by which one file under two names is loaded once.
    pub real_path: String,
}

impl Metadata {
    /// Describes what is at `real_path`.
    pub fn new(kind: FileKind, len: u64, real_path: impl Into<String>) -> Self {
        Self { kind, len, real_path: real_path.into() }
    }
}

/// `path`, or if nothing is there, the path of a file beside it whose name looks the same.
///
/// macOS puts a narrow no-break space in the names of screenshots, and people and models type a
/// plain one in its place.
pub fn as_spelled(files: &dyn Files, path: &str) -> String {
    let plain = |name: &str| name.replace(char::is_whitespace, " ");
    let (folder, name) = (path::parent(path), path::name(path));
    let lookalike = || {
        let mut names = files.list(folder).ok()?.take(MAX_COMPARED).flatten();
        Some(path::join(folder, &names.find(|(other, _)| plain(other) == plain(name))?.0))
    };
    let is_missing = name.contains(char::is_whitespace) && files.metadata(path).is_err();
    is_missing.then(lookalike).flatten().unwrap_or_else(|| path.to_owned())
}

pub(crate) fn not_regular() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, "not a regular file")
}

pub(crate) fn outside() -> io::Error {
    io::Error::new(io::ErrorKind::PermissionDenied, "outside the workspace")
}
