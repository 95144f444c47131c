//! The file that holds the memories of one project or key.

use std::{
    fs::{self, DirBuilder, File},
    io::{self, Write as _},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{Memory, MemoryError};

/// Every field that was added since the first release is optional, so the format is still 1.
pub(super) const VERSION: u64 = 1;

/// Whose memories a file holds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Owner {
    /// The project's folder. It is empty if the memories belong to a key.
    pub(super) folder: String,
    /// What tells that folder from all others, and stays the same when it is renamed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) identity: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) key: Option<String>,
}

/// The file's format.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Contents {
    version: u64,
    #[serde(flatten)]
    pub(super) owner: Owner,
    pub(super) last_id: u64,
    pub(super) memories: Vec<Memory>,
}

impl Contents {
    pub(super) fn new(owner: Owner) -> Self {
        Self { version: VERSION, owner, last_id: 0, memories: Vec::new() }
    }
}

#[derive(Debug)]
pub(super) struct MemoryFile {
    pub(super) path: PathBuf,
    pub(super) owner: Owner,
}

impl MemoryFile {
    pub(super) fn new(store: &Path, owner: Owner) -> Self {
        // No folder's path starts with a NUL, so no key can name a folder's file.
        let name = owner.key.as_ref().map_or(owner.folder.clone(), |key| format!("\0{key}"));
        let hash = xxhash_rust::xxh3::xxh3_128(name.as_bytes());
        Self { path: store.join(format!("{hash:032x}.json")), owner }
    }

    pub(super) fn read(&self) -> Result<Contents, MemoryError> {
        Ok(read(&self.path)?.unwrap_or_else(|| Contents::new(self.owner.clone())))
    }

    /// Edits the file while holding its lock. If `edit` fails, nothing is written.
    pub(super) fn change<T>(
        &self,
        edit: impl FnOnce(&mut Contents) -> Result<T, MemoryError>,
    ) -> Result<T, MemoryError> {
        let _lock = lock(&self.path).map_err(failed(&self.path))?;
        let mut contents = self.read()?;
        let result = edit(&mut contents)?;
        replace(&self.path, &contents).map_err(failed(&self.path))?;
        Ok(result)
    }
}

pub(super) fn failed(path: &Path) -> impl Fn(io::Error) -> MemoryError {
    move |cause| MemoryError::Io { path: path.into(), cause }
}

/// What the file holds, if it exists.
pub(super) fn read(file: &Path) -> Result<Option<Contents>, MemoryError> {
    #[derive(Deserialize)]
    struct Header {
        version: u64,
    }

    let bytes = match fs::read(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        bytes => bytes.map_err(failed(file))?,
    };
    let damaged = |cause| MemoryError::Damaged { path: file.into(), cause };
    match serde_json::from_slice(&bytes).map_err(damaged)? {
        Header { version: VERSION } => serde_json::from_slice(&bytes).map(Some).map_err(damaged),
        Header { version } => Err(MemoryError::Version { path: file.into(), version }),
    }
}

/// Waits for the file's lock, which the system releases if its holder dies.
pub(super) fn lock(file: &Path) -> io::Result<File> {
    let mut folders = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
    if let Some(store) = file.parent() {
        folders.recursive(true).create(store)?;
    }
    let lock = create_private(&file.with_extension("lock"))?;
    lock.lock()?;
    Ok(lock)
}

/// Writes beside the file and renames, so that a reader needs no lock and a crash loses nothing.
fn replace(file: &Path, contents: &Contents) -> io::Result<()> {
    let draft = file.with_extension("new");
    let mut out = create_private(&draft)?;
    out.write_all(&serde_json::to_vec_pretty(contents)?)?;
    out.sync_all()?;
    fs::rename(draft, file)?;
    // Only Unix can open a folder, to make the rename itself last.
    match file.parent().filter(|folder| cfg!(unix) && folder.is_dir()) {
        Some(folder) => File::open(folder)?.sync_all(),
        None => Ok(()),
    }
}

fn create_private(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let file = options.write(true).create(true).truncate(true).open(path)?;
    make_private(path)?;
    Ok(file)
}

/// Lets only its owner read a file that an earlier release left open to all.
pub(super) fn make_private(path: &Path) -> io::Result<()> {
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::mode(&path.metadata()?) & 0o077 != 0 {
        fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
    }
    #[cfg(not(unix))]
    let _ = path;
    Ok(())
}
