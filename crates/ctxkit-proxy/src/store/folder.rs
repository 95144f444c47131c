//! A folder with a file for each part of each conversation, named `ID.PART`.
//!
//! A record's file has two lines: its head, and the record. All heads are also held in memory.

use std::{
    cmp::Reverse,
    collections::HashMap,
    fs::{self, DirBuilder, File},
    io::{self, BufRead as _, BufReader, Write as _},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, SystemTime},
};

use ctxkit::async_trait;
use tempfile::NamedTempFile;
use uuid::Uuid;

use super::{Backend, Part, Retention, StoreError};
use crate::head::{Head, Wanted};

/// Starts the name of a file that is still being written.
const UNFINISHED: &str = ".ctxkit-unfinished";

#[derive(Clone)]
pub(super) struct Folder {
    path: Arc<Path>,
    heads: Arc<Mutex<HashMap<Uuid, Head>>>,
}

/// The files of one conversation.
#[derive(Default)]
struct Files {
    paths: Vec<PathBuf>,
    bytes: u64,
    changed: Option<SystemTime>,
}

impl Folder {
    pub(super) async fn open(path: PathBuf) -> Result<(Self, Uuid), StoreError> {
        let folder = Self { path: path.into(), heads: Arc::default() };
        let salt = folder.blocking(Self::salt).await?;
        Ok((folder, salt))
    }

    /// Makes the folder and its salt, unless another process has.
    fn salt(&self) -> io::Result<Uuid> {
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&self.path)?;

        let (path, new) = (self.path.join("salt"), self.unfinished(&[Uuid::new_v4().as_bytes()])?);
        new.as_file().sync_all()?;
        match new.persist_noclobber(&path) {
            Err(failed) if failed.error.kind() != io::ErrorKind::AlreadyExists => Err(failed.error),
            _ => Uuid::from_slice(&fs::read(path)?)
                .map_err(|_| io::Error::other("the file `salt` is damaged: delete it")),
        }
    }

    /// A file that only its owner can read. It replaces another in one step, so a kill tears none.
    fn unfinished(&self, pieces: &[&[u8]]) -> io::Result<NamedTempFile> {
        let mut file = NamedTempFile::with_prefix_in(UNFINISHED, &self.path)?;
        for piece in pieces {
            file.write_all(piece)?;
        }
        Ok(file)
    }

    fn write(&self, id: Uuid, part: Part, pieces: &[&[u8]]) -> io::Result<()> {
        self.unfinished(pieces)?.persist(self.file(id, part))?;
        Ok(())
    }

    fn read(&self, id: Uuid, part: Part) -> io::Result<Option<Vec<u8>>> {
        let mut bytes = match fs::read(self.file(id, part)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            bytes => bytes?,
        };
        if part == Part::Record {
            bytes.drain(..bytes.iter().position(|byte| *byte == b'\n').unwrap_or_default());
        }
        Ok(Some(bytes))
    }

    fn read_head(&self, id: Uuid) -> Option<Head> {
        let file = File::open(self.file(id, Part::Record)).ok()?;
        serde_json::from_str(&BufReader::new(file).lines().next()?.ok()?).ok()
    }

    /// Also learns of the conversations that earlier or other processes have written.
    fn sweep_now(&self, retention: Retention) -> io::Result<()> {
        let mut conversations = Vec::from_iter(self.list()?);
        conversations.sort_by_key(|(_, files)| Reverse(files.changed));
        let mut bytes = 0;
        for (index, (id, files)) in conversations.into_iter().enumerate() {
            bytes += files.bytes;
            let is_old = files.changed.is_some_and(|changed| age(changed) > retention.max_age);
            if is_old || index >= retention.max_conversations || bytes > retention.max_bytes {
                self.index().remove(&id);
                files.paths.iter().try_for_each(|path| remove(path))?;
                continue;
            }
            let is_known = self.index().contains_key(&id);
            if !is_known && let Some(head) = self.read_head(id) {
                self.index().entry(id).or_insert(head);
            }
        }
        Ok(())
    }

    /// The files of each conversation. Those that a killed process left unfinished are deleted.
    fn list(&self) -> io::Result<HashMap<Uuid, Files>> {
        let mut conversations = HashMap::<_, Files>::new();
        for entry in fs::read_dir(&self.path)? {
            let entry = entry?;
            // Another process may have replaced or deleted it just now.
            let Ok(metadata) = entry.metadata() else { continue };
            let (name, changed) = (entry.file_name(), metadata.modified()?);
            let name = name.to_string_lossy();
            let id = name.split_once('.').and_then(|(id, _)| id.parse().ok()).filter(|id| {
                let parts = [Part::Record, Part::Archive, Part::Summary];
                parts.into_iter().any(|part| self.file(*id, part) == entry.path())
            });
            if let Some(id) = id {
                let files = conversations.entry(id).or_default();
                files.paths.push(entry.path());
                files.bytes += metadata.len();
                files.changed = files.changed.max(Some(changed));
            } else if name.starts_with(UNFINISHED) && age(changed) > Duration::from_hours(1) {
                remove(&entry.path())?;
            }
        }
        Ok(conversations)
    }

    fn file(&self, id: Uuid, part: Part) -> PathBuf {
        self.path.join(format!("{id}.{}", part.name()))
    }

    fn index(&self) -> MutexGuard<'_, HashMap<Uuid, Head>> {
        self.heads.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> io::Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        let this = self.clone();
        let outcome = tokio::task::spawn_blocking(move || work(&this)).await;
        let outcome = outcome.map_err(io::Error::other).flatten();
        outcome.map_err(|error| StoreError::new(self.path.display(), error))
    }
}

#[async_trait]
impl Backend for Folder {
    async fn heads(&self, wanted: Wanted<'_>) -> Result<Vec<Head>, StoreError> {
        Ok(wanted.select(self.index().values()))
    }

    async fn save(&self, head: &Head, record: Arc<str>) -> Result<(), StoreError> {
        let head = head.clone();
        self.blocking(move |this| {
            let line = serde_json::to_vec(&head)?;
            this.write(head.id, Part::Record, &[&line, b"\n", record.as_bytes()])?;
            this.index().insert(head.id, head);
            Ok(())
        })
        .await
    }

    async fn put(&self, id: Uuid, part: Part, json: Arc<str>) -> Result<(), StoreError> {
        self.blocking(move |this| this.write(id, part, &[json.as_bytes()])).await
    }

    async fn get(&self, id: Uuid, part: Part) -> Result<Option<Vec<u8>>, StoreError> {
        self.blocking(move |this| this.read(id, part)).await
    }

    async fn sweep(&self, retention: Retention) -> Result<(), StoreError> {
        self.blocking(move |this| this.sweep_now(retention)).await
    }
}

fn age(changed: SystemTime) -> Duration {
    changed.elapsed().unwrap_or_default()
}

fn remove(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        outcome => outcome,
    }
}
