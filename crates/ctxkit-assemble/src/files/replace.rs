//! Replacing a file on disk all at once, so that a reader or a crash finds the old or the new.
//!
//! The new content goes to a draft beside the file, which is then renamed. A process that is
//! killed in between would leave its draft somewhere in the tree. So while it writes, it holds the
//! lock of a marker in the root that names the draft's folder, and the next run removes the drafts
//! of all markers that nobody holds.

use std::{
    fs::File,
    hash::{BuildHasher as _, RandomState},
    io::{self, Read as _, Write as _},
    path::Path,
};

use cap_std::fs::{Dir, OpenOptions, Permissions};

const PREFIX: &str = ".ctxkit-write-";
const MARKER: &str = ".lock";
const DRAFT: &str = ".tmp";
const MAX_MARKER_BYTES: u64 = 4_096;

/// Creates or replaces the file `name` in `folder`, which is a path from `root`.
pub(super) fn replace(
    root: &Dir,
    folder: &str,
    name: &str,
    content: &[u8],
    permissions: Option<Permissions>,
) -> io::Result<()> {
    let stem = format!("{PREFIX}{:016x}", RandomState::new().hash_one(name));
    let (marker, draft) = (format!("{stem}{MARKER}"), format!("{stem}{DRAFT}"));
    let parent = root.open_dir(Path::new(".").join(folder))?;
    // The root may be read-only where the folder is not. That is no reason to refuse the write.
    let held = mark(root, &marker, folder);
    let written = write(&parent, &draft, content, permissions)
        .and_then(|()| parent.rename(&draft, &parent, name));
    if written.is_err() {
        let _ = parent.remove_file(&draft);
    }
    let _ = root.remove_file(&marker);
    drop(held);
    written
}

/// Removes what killed writes left below `root`.
pub(super) fn remove_leftovers(root: &Dir) {
    for entry in root.entries().into_iter().flatten().flatten() {
        let name = entry.file_name();
        let stem = name.to_str().and_then(|name| name.strip_suffix(MARKER));
        if let Some(stem) = stem.filter(|stem| stem.starts_with(PREFIX))
            && entry.file_type().is_ok_and(|kind| kind.is_file())
            && let Err(error) = remove_unless_held(root, stem)
        {
            tracing::debug!(stem, %error, "the draft of a write was left in place");
        }
    }
}

fn remove_unless_held(root: &Dir, stem: &str) -> io::Result<()> {
    let marker = format!("{stem}{MARKER}");
    let file = root.open(&marker)?.into_std();
    file.try_lock()?;
    let folder = io::read_to_string((&file).take(MAX_MARKER_BYTES))?;
    // The write may have been killed before it made its draft, or after it renamed it.
    let _ = root.remove_file(Path::new(&folder).join(format!("{stem}{DRAFT}")));
    root.remove_file(marker)
}

fn mark(root: &Dir, marker: &str, folder: &str) -> io::Result<File> {
    let mut file = create(root, marker)?.into_std();
    file.lock()?;
    file.write_all(folder.as_bytes())?;
    Ok(file)
}

fn write(dir: &Dir, name: &str, content: &[u8], mode: Option<Permissions>) -> io::Result<()> {
    let mut file = create(dir, name)?;
    if let Some(permissions) = mode {
        file.set_permissions(permissions)?;
    }
    file.write_all(content)?;
    file.sync_all()
}

fn create(dir: &Dir, name: &str) -> io::Result<cap_std::fs::File> {
    dir.open_with(name, OpenOptions::new().write(true).create_new(true))
}
