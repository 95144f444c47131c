//! Creating files in a store's folder, so that they are private and survive a crash.

use std::{
    fs::{DirBuilder, File, OpenOptions},
    io,
    path::Path,
};

/// Opens `path` to read and write, and creates it and its folders if they are missing.
pub(super) fn create(path: &Path) -> io::Result<File> {
    let (mut folders, mut options) = (DirBuilder::new(), OpenOptions::new());
    #[cfg(unix)]
    {
        std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    }
    let path = std::path::absolute(path)?;
    let missing: Vec<_> = path.ancestors().skip(1).take_while(|it| !it.exists()).collect();
    if let Some(folder) = missing.first() {
        folders.recursive(true).create(folder)?;
        missing.into_iter().try_for_each(sync_folder_of)?;
    }
    options.read(true).write(true).create(true).truncate(false).open(&path)
}

/// Makes the creation or removal of `path` durable. Only Unix can open a folder to do so.
pub(super) fn sync_folder_of(path: &Path) -> io::Result<()> {
    match std::path::absolute(path)?.parent() {
        Some(folder) if cfg!(unix) => File::open(folder)?.sync_all(),
        _ => Ok(()),
    }
}
