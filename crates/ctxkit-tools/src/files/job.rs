use std::io::{self, Read};

use ctxkit_assemble::{FileKind, Files, Metadata, Workspace};
use ctxkit_core::Cancel;

use super::{FileError, background::Cancellable, seen::Seen};
use crate::ToolWording;

/// What one call works with. Its paths start at the workspace's folder, which is `""`.
pub(super) struct Job<'a> {
    pub(super) workspace: &'a Workspace,
    pub(super) seen: Seen<'a>,
    pub(super) wording: &'a ToolWording,
    pub(super) cancel: &'a Cancel,
}

impl Job<'_> {
    pub(super) fn files(&self) -> &dyn Files {
        self.workspace.files()
    }

    pub(super) fn resolve(&self, written: &str) -> Result<String, FileError> {
        resolve(self.workspace, written)
    }

    pub(super) fn metadata(&self, path: &str) -> Result<Metadata, FileError> {
        self.files().metadata(path).map_err(|error| FileError::io(path, error))
    }

    /// Opens a regular file, and gives its size.
    pub(super) fn open(&self, path: &str) -> Result<(impl Read, u64), FileError> {
        let Metadata { kind, len, .. } = self.metadata(path)?;
        if kind == FileKind::Folder {
            return Err(FileError::Folder(shown(path).into()));
        }
        let file = self.files().open(path).map_err(|error| FileError::io(path, error))?;
        Ok((Cancellable(file, self.cancel), len))
    }
}

/// Where a path that the model wrote leads once links are followed. It need not exist yet.
pub(super) fn resolve(workspace: &Workspace, written: &str) -> Result<String, FileError> {
    let path = workspace.relative(written).ok_or_else(|| FileError::Outside(written.into()))?;
    let path = ctxkit_assemble::internal::as_spelled(workspace.files(), &path);
    let ends = [path.len()].into_iter().chain(path.rmatch_indices('/').map(|(at, _)| at));
    for (existing, rest) in ends.map(|end| path.split_at(end)) {
        match workspace.files().metadata(existing) {
            Ok(found) => return Ok((found.real_path + rest).trim_start_matches('/').into()),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => return Err(FileError::io(written, error)),
        }
    }
    Ok(path)
}

fn shown(path: &str) -> &str {
    if path.is_empty() { "." } else { path }
}
