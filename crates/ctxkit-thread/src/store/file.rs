mod folder;
mod lines;
mod lock_file;
mod record;
mod thread_file;

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use blocking::unblock;
use ctxkit_core::async_trait;
use lock_file::LockFile;
use thread_file::ThreadFile;

use super::{Lease, Loaded, StoreError, ThreadInfo, ThreadQuery, ThreadStore};
use crate::{Event, ThreadId};

const EXTENSION: &str = ".jsonl";

/// Threads in a folder: one file of JSON Lines for each, named for its id.
///
/// An append is flushed to the disk before it is acknowledged, and reads only the end of the file.
/// Any number of processes may share the folder. They lock a file for one operation at a time, and
/// the system releases the lock of one that dies. Operations run on a pool of threads, so the store
/// needs no async runtime and blocks none.
///
/// On Unix, the files and folders that it creates are private to the user.
///
/// ```
/// use ctxkit_core::Limits;
/// use ctxkit_thread::{FileStore, Thread, ThreadQuery, ThreadStore};
///
/// # futures::executor::block_on(async {
/// # let folder = tempfile::tempdir()?;
/// let store = FileStore::new(folder.path().join("threads"));
/// let mut thread = Thread::new(Limits::new(32_000)?);
/// thread.say("Fix the flaky test");
/// store.save(&thread, 0).await?;
///
/// let found = store.list(&ThreadQuery::default().with_title("flaky")).await?;
/// assert_eq!(&found[0].id, thread.id());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// # }).unwrap();
/// ```
#[derive(Clone, Debug)]
pub struct FileStore {
    folder: Arc<Path>,
}

impl FileStore {
    /// A store in `folder`, which the first append creates if need be.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into().into() }
    }

    /// The file that holds, or would hold, a thread.
    pub fn path(&self, id: &ThreadId) -> PathBuf {
        self.folder.join(format!("{id}{EXTENSION}"))
    }

    /// Reads the thread `id` from the bytes of its file, wherever that came from.
    #[doc(hidden)]
    pub fn parse(id: &ThreadId, bytes: &[u8]) -> Result<Loaded, StoreError> {
        ThreadFile { id: id.clone(), path: format!("{id}{EXTENSION}").into() }.load_from(bytes)
    }

    fn file(&self, id: &ThreadId) -> ThreadFile {
        ThreadFile { id: id.clone(), path: self.path(id) }
    }

    /// Every file that is named for a thread, in the order of a list.
    fn files(&self) -> io::Result<Vec<ThreadInfo>> {
        let entries = match fs::read_dir(&self.folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries?.collect::<io::Result<Vec<_>>>()?,
        };
        let info = |entry: &fs::DirEntry| {
            let name = entry.file_name();
            let stem = name.to_str()?.strip_suffix(EXTENSION)?;
            let id = stem.parse().ok().filter(|id: &ThreadId| id.as_str() == stem)?;
            let changed = fs::metadata(entry.path()).and_then(|metadata| metadata.modified());
            Some(ThreadInfo::new(id, changed.unwrap_or(std::time::UNIX_EPOCH)))
        };
        let mut files: Vec<_> = entries.iter().filter_map(info).collect();
        files.sort_by(ThreadInfo::newest_first);
        Ok(files)
    }

    fn lease_now(&self, id: ThreadId) -> Result<Lease, StoreError> {
        let path = self.folder.join(format!("{id}.lock"));
        match LockFile::take(&path) {
            Ok(Some(lock)) => Ok(Lease::new(lock)),
            Ok(None) => Err(StoreError::InUse(id)),
            Err(cause) => Err(StoreError::failed(format!("lock {}", path.display()), cause)),
        }
    }

    fn list_now(&self, query: &ThreadQuery) -> Result<Vec<ThreadInfo>, StoreError> {
        let failed = |cause| StoreError::failed(format!("list {}", self.folder.display()), cause);
        let files = self.files().map_err(failed)?.into_iter();
        Ok(query.select(files.filter_map(|mut info| {
            match self.file(&info.id).describe(&mut info) {
                Ok(()) => {}
                Err(StoreError::NotFound(_)) => return None,
                Err(problem) => info.problem = Some(problem.to_string()),
            }
            Some(info)
        })))
    }
}

#[async_trait]
impl ThreadStore for FileStore {
    async fn append(
        &self,
        id: &ThreadId,
        position: usize,
        events: &[Event],
    ) -> Result<(), StoreError> {
        let (file, events) = (self.file(id), events.to_vec());
        unblock(move || file.append(position, &events)).await
    }

    async fn load(&self, id: &ThreadId) -> Result<Loaded, StoreError> {
        let file = self.file(id);
        unblock(move || file.load()).await
    }

    async fn list(&self, query: &ThreadQuery) -> Result<Vec<ThreadInfo>, StoreError> {
        let (store, query) = (self.clone(), query.clone());
        unblock(move || store.list_now(&query)).await
    }

    async fn delete(&self, id: &ThreadId) -> Result<(), StoreError> {
        let file = self.file(id);
        unblock(move || file.delete()).await
    }

    async fn lease(&self, id: &ThreadId) -> Result<Lease, StoreError> {
        let (store, id) = (self.clone(), id.clone());
        unblock(move || store.lease_now(id)).await
    }
}
