//! Which project a folder belongs to, and finding that project's memories under its other names.

use std::{fs, path::Path, time::UNIX_EPOCH};

use super::{
    Memory, MemoryError,
    file::{self, Contents, MemoryFile, Owner, failed},
};
use crate::{path, repository};

/// The project that the canonical path `folder` is in. All worktrees of a repository are one.
pub(super) fn owner(folder: &Path) -> Owner {
    let project = repository::project(repository::root(folder));
    Owner { folder: project.to_string_lossy().into(), identity: identity(&project), key: None }
}

/// A folder's inode and time of creation. The inode alone is given out again once it is deleted.
fn identity(folder: &Path) -> Option<String> {
    let metadata = folder.metadata().ok()?;
    let created = metadata.created().ok()?.duration_since(UNIX_EPOCH).ok()?;
    #[cfg(unix)]
    let inode = std::os::unix::fs::MetadataExt::ino(&metadata);
    #[cfg(not(unix))]
    let inode = 0;
    (!created.is_zero()).then(|| format!("{inode}-{}", created.as_nanos()))
}

/// Moves into `own` the memories that the store has for this project under another name: an
/// earlier path, a worktree or a subfolder. A file that cannot be moved is tried again next time.
pub(super) fn gather(store: &Path, own: &MemoryFile) {
    let paths = fs::read_dir(store).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut paths: Vec<_> = paths.filter(|it| it.extension() == Some("json".as_ref())).collect();
    paths.sort();
    for path in paths {
        let Ok(Some(Contents { owner, .. })) = file::read(&path) else { continue };
        let gathered = if path == own.path {
            update(own, &owner)
        } else if let Some(subfolder) = place_in(&own.owner, &owner) {
            adopt(own, &path, &subfolder)
        } else {
            continue;
        };
        if let Err(error) = gathered {
            tracing::warn!(%error, "memories could not be brought up to date");
        }
    }
}

/// Records the folder's identity, so that the memories can follow it when it is renamed.
fn update(own: &MemoryFile, stored: &Owner) -> Result<(), MemoryError> {
    if *stored == own.owner {
        return file::make_private(&own.path).map_err(failed(&own.path));
    }
    own.change(|contents| {
        contents.owner = own.owner.clone();
        Ok(())
    })
}

/// The subfolder of `project` that `other` is, or an empty path if it is all of it.
fn place_in(project: &Owner, other: &Owner) -> Option<String> {
    if other.identity.is_some() && other.identity == project.identity {
        return Some(String::new());
    }
    let folder = Some(Path::new(&other.folder)).filter(|it| it.is_absolute() && it.is_dir())?;
    let root = repository::root(folder);
    let is_inside = repository::project(root) == Path::new(&project.folder);
    Some(path::from_native(folder.strip_prefix(root).ok()?)).filter(|_| is_inside)
}

/// The old file goes only once the new one is safe. After a crash between the two, its memories
/// are recognised and not added twice.
fn adopt(own: &MemoryFile, old: &Path, subfolder: &str) -> Result<(), MemoryError> {
    let _lock = file::lock(old).map_err(failed(old))?;
    let Some(adopted) = file::read(old)? else { return Ok(()) };
    own.change(|Contents { owner, last_id, memories, .. }| {
        *owner = own.owner.clone();
        for memory in adopted.memories {
            let folder = match memory.folder {
                Some(inner) => Some(path::join(subfolder, &inner)),
                None => Some(subfolder.to_owned()).filter(|it| !it.is_empty()),
            };
            if !memories.iter().any(|it| it.text == memory.text && it.folder == folder) {
                *last_id = last_id.saturating_add(1).max(memory.id);
                memories.push(Memory { id: *last_id, folder, ..memory });
            }
        }
        *last_id = adopted.last_id.max(*last_id);
        Ok(())
    })?;
    fs::remove_file(old).map_err(failed(old))
}
