//! Where the state of conversations outlasts the process.

mod folder;
#[cfg(feature = "postgres")]
mod postgres;

use std::{fmt, path::PathBuf, sync::Arc, time::Duration};

use ctxkit::async_trait;
use uuid::Uuid;

use crate::head::{Head, Wanted};

/// Where a proxy keeps the state of conversations, so that a restart breaks no prompt cache and no
/// summary is paid for twice.
///
/// It holds summaries and, for the `recall` tool, the messages of conversations that were
/// compacted. It holds no credentials. If it fails while the proxy runs, requests still succeed.
///
/// ```
/// use ctxkit_proxy::{Proxy, Retention, Store};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let folder = tempfile::tempdir()?;
/// let store = Store::folder(folder.path(), Retention::default()).await?;
/// let builder = Proxy::builder().store(store);
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Store {
    backend: Option<Arc<dyn Backend>>,
    /// Makes the hashes of credentials useless outside this store.
    salt: Uuid,
    retention: Retention,
}

/// How much a [`Store`] keeps. Beyond any bound, the conversations that were used longest ago are
/// deleted, within about a minute of traffic. A client that comes back later is still served.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Retention {
    /// How long a conversation is kept after its last request. By default seven days.
    pub max_age: Duration,
    /// How many conversations are kept. By default 5,000.
    pub max_conversations: usize,
    /// How much they may take in all. By default 2 GiB.
    pub max_bytes: u64,
}

impl Default for Retention {
    fn default() -> Self {
        Self { max_age: Duration::from_hours(7 * 24), max_conversations: 5_000, max_bytes: 2 << 30 }
    }
}

/// A store could not be read or written.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{place}: {cause}")]
pub struct StoreError {
    place: String,
    cause: String,
}

impl StoreError {
    pub(crate) fn new(place: impl fmt::Display, cause: impl fmt::Display) -> Self {
        Self { place: place.to_string(), cause: cause.to_string() }
    }
}

/// The parts of a conversation, which are written at different times. Each is JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Part {
    /// Its head, state and ledger.
    Record,
    /// Its messages, for `recall`.
    Archive,
    /// The summary that was last written in the background.
    Summary,
}

impl Part {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Record => "record",
            Self::Archive => "archive",
            Self::Summary => "summary",
        }
    }
}

#[async_trait]
trait Backend: Send + Sync {
    async fn heads(&self, wanted: Wanted<'_>) -> Result<Vec<Head>, StoreError>;

    /// Writes a [`Part::Record`], so that it can be found by `head`.
    async fn save(&self, head: &Head, record: Arc<str>) -> Result<(), StoreError>;

    /// Writes any other part.
    async fn put(&self, id: Uuid, part: Part, json: Arc<str>) -> Result<(), StoreError>;

    async fn get(&self, id: Uuid, part: Part) -> Result<Option<Vec<u8>>, StoreError>;

    /// Deletes what lies beyond the bounds.
    async fn sweep(&self, retention: Retention) -> Result<(), StoreError>;
}

impl Store {
    /// Keeps state in a folder, which is made if need be. Only its owner can read the files.
    ///
    /// # Errors
    ///
    /// If the folder cannot be made or read.
    pub async fn folder(
        path: impl Into<PathBuf>,
        retention: Retention,
    ) -> Result<Self, StoreError> {
        let (folder, salt) = folder::Folder::open(path.into()).await?;
        Self::swept(folder, salt, retention).await
    }

    /// Keeps state in PostgreSQL, where any number of replicas can share it. The tables are made if
    /// need be. `url` is as for [`PostgresStore`](ctxkit::thread::PostgresStore::connect_with).
    ///
    /// # Errors
    ///
    /// If the URL is malformed or the server cannot be reached. No error quotes the URL.
    #[cfg(feature = "postgres")]
    pub async fn postgres(url: &str, retention: Retention) -> Result<Self, StoreError> {
        let (postgres, salt) = postgres::Postgres::connect(url).await?;
        Self::swept(postgres, salt, retention).await
    }

    async fn swept(
        backend: impl Backend + 'static,
        salt: Uuid,
        retention: Retention,
    ) -> Result<Self, StoreError> {
        backend.sweep(retention).await?;
        Ok(Self { backend: Some(Arc::new(backend)), salt, retention })
    }

    /// A store that keeps nothing.
    pub(crate) fn none() -> Self {
        Self { backend: None, salt: Uuid::new_v4(), retention: Retention::default() }
    }

    pub(crate) fn keeps_anything(&self) -> bool {
        self.backend.is_some()
    }

    pub(crate) fn salt(&self) -> Uuid {
        self.salt
    }

    pub(crate) fn retention(&self) -> Retention {
        self.retention
    }

    pub(crate) async fn heads(&self, wanted: Wanted<'_>) -> Result<Vec<Head>, StoreError> {
        let Some(backend) = &self.backend else { return Ok(Vec::new()) };
        backend.heads(wanted).await
    }

    pub(crate) async fn save(&self, head: &Head, record: Arc<str>) -> Result<(), StoreError> {
        let Some(backend) = &self.backend else { return Ok(()) };
        backend.save(head, record).await
    }

    pub(crate) async fn put(&self, id: Uuid, part: Part, json: Arc<str>) -> Result<(), StoreError> {
        let Some(backend) = &self.backend else { return Ok(()) };
        backend.put(id, part, json).await
    }

    pub(crate) async fn get(&self, id: Uuid, part: Part) -> Result<Option<Vec<u8>>, StoreError> {
        let Some(backend) = &self.backend else { return Ok(None) };
        backend.get(id, part).await
    }

    pub(crate) async fn sweep(&self) -> Result<(), StoreError> {
        let Some(backend) = &self.backend else { return Ok(()) };
        backend.sweep(self.retention).await
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Store").field("retention", &self.retention).finish_non_exhaustive()
    }
}
