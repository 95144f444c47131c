use std::{
    collections::HashMap,
    fmt,
    sync::{Arc, Mutex, MutexGuard, PoisonError, Weak},
    time::SystemTime,
};

use ctxkit_core::async_trait;

use super::{Lease, Loaded, StoreError, ThreadInfo, ThreadQuery, ThreadStore, unstored};
use crate::{Event, ThreadId};

/// Threads in memory, for tests and short-lived processes. Clones share them.
///
/// It reads the system's clock to date each change.
#[derive(Clone, Default)]
pub struct MemoryStore {
    threads: Arc<Mutex<HashMap<ThreadId, Stored>>>,
    /// A thread is leased for as long as its token is alive.
    leases: Arc<Mutex<HashMap<ThreadId, Weak<()>>>>,
}

struct Stored {
    info: ThreadInfo,
    events: Vec<Event>,
}

impl MemoryStore {
    /// An empty store.
    pub fn new() -> Self {
        Self::default()
    }

    fn threads(&self) -> MutexGuard<'_, HashMap<ThreadId, Stored>> {
        self.threads.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl ThreadStore for MemoryStore {
    async fn append(
        &self,
        id: &ThreadId,
        position: usize,
        events: &[Event],
    ) -> Result<(), StoreError> {
        let mut threads = self.threads();
        let stored = threads.get(id).map_or(&[][..], |stored| &stored.events);
        let overlap = stored.get(position..).unwrap_or_default();
        let new = unstored(id, position, events, stored.len(), overlap)?;
        let Some(first) = new.first() else { return Ok(()) };

        let now = SystemTime::now();
        let stored = threads.entry(id.clone()).or_insert_with(|| Stored {
            info: ThreadInfo {
                origin: first.origin().cloned(),
                ..ThreadInfo::new(id.clone(), now)
            },
            events: Vec::new(),
        });
        stored.info.changed = now;
        if let Some(title) = new.iter().rev().find_map(Event::title) {
            stored.info.title = Some(title.into());
        }
        if let Some(labels) = new.iter().rev().find_map(Event::labels) {
            stored.info.labels = labels.clone();
        }
        stored.events.extend_from_slice(new);
        Ok(())
    }

    async fn load(&self, id: &ThreadId) -> Result<Loaded, StoreError> {
        let events = self.threads().get(id).map(|stored| stored.events.clone());
        Loaded::from_events(id, events.unwrap_or_default())
    }

    async fn list(&self, query: &ThreadQuery) -> Result<Vec<ThreadInfo>, StoreError> {
        let mut all: Vec<_> = self.threads().values().map(|it| it.info.clone()).collect();
        all.sort_by(ThreadInfo::newest_first);
        Ok(query.select(all.into_iter()))
    }

    async fn delete(&self, id: &ThreadId) -> Result<(), StoreError> {
        self.threads().remove(id).map(drop).ok_or_else(|| StoreError::NotFound(id.clone()))
    }

    async fn lease(&self, id: &ThreadId) -> Result<Lease, StoreError> {
        let mut leases = self.leases.lock().unwrap_or_else(PoisonError::into_inner);
        leases.retain(|_, token| token.strong_count() > 0);
        if leases.contains_key(id) {
            return Err(StoreError::InUse(id.clone()));
        }
        let token = Arc::new(());
        leases.insert(id.clone(), Arc::downgrade(&token));
        Ok(Lease::new(token))
    }
}

impl fmt::Debug for MemoryStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryStore").field("threads", &self.threads().len()).finish()
    }
}
