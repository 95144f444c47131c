//! What `write` and `edit` share: replacing a file without losing anything that it held.

use std::{
    io::Read as _,
    sync::{Mutex, MutexGuard, PoisonError},
};

use ctxkit_assemble::{
    FileKind, Workspace,
    internal::{MAX_CHANGED_BYTES, version},
};
use ctxkit_core::{Target, Touch};
use serde_json::Value;

use super::{FileError, Job, job::resolve};

/// A change to one file that is under way.
pub(super) struct Change<'a> {
    job: &'a Job<'a>,
    pub(super) path: String,
    /// What the file holds, if it exists. It is text, but may be in another encoding than UTF-8.
    pub(super) old: Option<Vec<u8>>,
    _turn: MutexGuard<'static, ()>,
}

impl<'a> Change<'a> {
    pub(super) fn begin(job: &'a Job<'a>, written: &str) -> Result<Self, FileError> {
        // Changes take turns, so that none undoes another. The turn is the whole process's,
        // because two sets of tools can reach one file.
        static TURN: Mutex<()> = Mutex::new(());
        let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let path = job.resolve(written)?;
        // Git runs its hooks and what its settings name, so writing there is running programs.
        if path.split('/').any(|part| part.eq_ignore_ascii_case(".git")) {
            return Err(FileError::Git(path));
        }
        let old = match text_of(job, &path) {
            Err(FileError::Missing(_)) => None,
            read => Some(read?),
        };
        Ok(Self { job, path, old, _turn: turn })
    }

    /// Replaces the whole file, unless it has changed since the model last saw it.
    pub(super) fn overwrite(&self, new: &[u8]) -> Result<Touch, FileError> {
        if self.is_as_seen() == Some(false) {
            return Err(FileError::Stale(self.path.clone()));
        }
        self.replace(new, Some(version(new)))
    }

    /// Stores the edited file. The model knows the result only if it knew what it was editing.
    pub(super) fn edit(&self, new: &[u8]) -> Result<Touch, FileError> {
        self.replace(new, (self.is_as_seen() == Some(true)).then(|| version(new)))
    }

    /// `None` if there is no file, or the model has never seen it.
    fn is_as_seen(&self) -> Option<bool> {
        Some(version(self.old.as_deref()?) == self.job.seen.version(&self.path)?)
    }

    fn replace(&self, new: &[u8], known: Option<u64>) -> Result<Touch, FileError> {
        let Self { job, path, .. } = self;
        check_size(path, new.len())?;
        if job.cancel.is_cancelled() {
            return Err(FileError::Cancelled);
        }
        job.files()
            .write(path, new)
            .map_err(|cause| FileError::Io { path: path.clone(), cause })?;
        Ok(job.seen.record(Touch::changed(&**path), known))
    }
}

/// Tells an approver which file a call would change, and warns if all of it would be replaced.
pub(super) fn announce(workspace: &Workspace, target: &mut Target) {
    let arguments: Value = serde_json::from_str(&target.arguments).unwrap_or_default();
    let Some(Ok(path)) = arguments["path"].as_str().map(|it| resolve(workspace, it)) else {
        return;
    };
    if arguments.get("content").is_some()
        && let Ok(file) = workspace.files().metadata(&path)
        && file.kind == FileKind::File
    {
        let bytes = file.len;
        target.warning =
            Some(format!("This overwrites {path}, which exists and has {bytes} bytes."));
    }
    target.changes.push(path.into());
}

fn text_of(job: &Job<'_>, path: &str) -> Result<Vec<u8>, FileError> {
    let (file, _) = job.open(path)?;
    let mut bytes = Vec::new();
    let read = file.take(MAX_CHANGED_BYTES as u64 + 1).read_to_end(&mut bytes);
    check_size(path, read.map_err(|error| FileError::io(path, error))?)?;
    if bytes.contains(&0) { Err(FileError::NotText(path.into())) } else { Ok(bytes) }
}

pub(super) fn check_size(path: &str, bytes: usize) -> Result<(), FileError> {
    match bytes > MAX_CHANGED_BYTES {
        true => Err(FileError::TooLarge { path: path.into(), limit: MAX_CHANGED_BYTES }),
        false => Ok(()),
    }
}
