use std::{
    io,
    path::{Path, PathBuf},
};

use cap_std::fs::{Dir, FileType, Permissions};

use super::{FileKind, Files, Listing, Metadata, not_regular, replace};
use crate::path;

/// A folder on disk. No path or link reaches outside it, even if the files change meanwhile.
#[derive(Debug)]
pub struct DiskFiles {
    dir: Dir,
    root: PathBuf,
}

impl DiskFiles {
    /// Opens the folder `root`.
    ///
    /// # Errors
    ///
    /// If it is missing, unreadable or no folder.
    pub fn new(root: impl AsRef<Path>) -> io::Result<Self> {
        let root = root.as_ref().canonicalize()?;
        Ok(Self { dir: Dir::open_ambient_dir(&root, cap_std::ambient_authority())?, root })
    }

    /// Removes the temporary files that a killed write left here.
    pub(crate) fn remove_leftovers(&self) {
        replace::remove_leftovers(&self.dir);
    }

    /// Resolves the links in `path`. `Dir` would refuse an absolute link even if it stays inside,
    /// so they are resolved here; the result is still opened through `Dir`.
    fn resolve(&self, path: &str) -> io::Result<PathBuf> {
        let mut full = self.root.clone();
        full.extend(path.split('/'));
        let is_link = full.symlink_metadata()?.is_symlink();
        let real = full.canonicalize().map_err(|error| match is_link {
            true => io::Error::other(format!("a link that leads nowhere: {error}")),
            false => error,
        })?;
        match real.strip_prefix(&self.root) {
            Ok(inside) => Ok(Path::new(".").join(inside)),
            Err(_) => Err(io::Error::new(
                io::ErrorKind::PermissionDenied,
                "a link that leads outside the workspace",
            )),
        }
    }

    fn regular(&self, path: &str) -> io::Result<PathBuf> {
        let real = self.resolve(path)?;
        if self.dir.metadata(&real)?.is_file() { Ok(real) } else { Err(not_regular()) }
    }
}

impl Files for DiskFiles {
    fn metadata(&self, path: &str) -> io::Result<Metadata> {
        let real = self.resolve(path)?;
        let metadata = self.dir.metadata(&real)?;
        Ok(Metadata::new(kind(metadata.file_type()), metadata.len(), path::from_native(&real)))
    }

    fn open(&self, path: &str) -> io::Result<Box<dyn io::Read + '_>> {
        Ok(Box::new(self.dir.open(self.regular(path)?)?))
    }

    fn list(&self, folder: &str) -> io::Result<Listing<'_>> {
        Ok(Box::new(self.dir.read_dir(self.resolve(folder)?)?.map(|entry| {
            let entry = entry?;
            Ok((entry.file_name().to_string_lossy().into_owned(), kind(entry.file_type()?)))
        })))
    }

    fn write(&self, path: &str, content: &[u8]) -> io::Result<()> {
        let (path, permissions) = match self.regular(path) {
            Ok(real) => (path::from_native(&real), Some(self.dir.metadata(real)?.permissions())),
            Err(error) if error.kind() == io::ErrorKind::NotFound => (path.to_owned(), None),
            Err(error) => return Err(error),
        };
        // A rename would replace it all the same, since it asks only for the folder's permission.
        if permissions.as_ref().is_some_and(Permissions::readonly) {
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, "it is read-only"));
        }
        let (folder, name) = path.rsplit_once('/').unwrap_or(("", &path));
        self.dir.create_dir_all(folder)?;
        replace::replace(&self.dir, folder, name, content, permissions)
    }

    fn root(&self) -> Option<&Path> {
        Some(&self.root)
    }
}

fn kind(file_type: FileType) -> FileKind {
    match file_type {
        it if it.is_file() => FileKind::File,
        it if it.is_dir() => FileKind::Folder,
        it if it.is_symlink() => FileKind::Link,
        _ => FileKind::Other,
    }
}
