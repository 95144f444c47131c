//! A lease as a lock on an empty file. The system releases the lock when its process ends.
//!
//! It is not the thread's own file, which every read and append locks for a moment.

use std::{
    fs::{self, File, TryLockError},
    io,
    path::{Path, PathBuf},
};

use super::folder;

pub(super) struct LockFile {
    file: File,
    path: PathBuf,
}

impl LockFile {
    /// Locks the file at `path`, or returns `None` if another holder has it.
    pub(super) fn take(path: &Path) -> io::Result<Option<Self>> {
        loop {
            let file = folder::create(path)?;
            match file.try_lock() {
                Ok(()) => {}
                Err(TryLockError::WouldBlock) => return Ok(None),
                Err(TryLockError::Error(cause)) => return Err(cause),
            }
            // The last holder may have removed this file between our opening and locking it.
            if is_at(&file, path)? {
                return Ok(Some(Self { file, path: std::path::absolute(path)? }));
            }
        }
    }
}

impl Drop for LockFile {
    fn drop(&mut self) {
        // Only Unix lets `take` notice that a file was removed. One that stays does no harm.
        if cfg!(unix) {
            let _ = fs::remove_file(&self.path);
        }
        // Closing is not enough while a child that has not yet started its program shares the file.
        let _ = self.file.unlock();
    }
}

#[cfg(unix)]
fn is_at(file: &File, path: &Path) -> io::Result<bool> {
    use std::os::unix::fs::MetadataExt as _;

    match fs::metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        named => Ok(named?.ino() == file.metadata()?.ino()),
    }
}

#[cfg(not(unix))]
fn is_at(_: &File, _: &Path) -> io::Result<bool> {
    Ok(true)
}
