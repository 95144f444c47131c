mod checksum;
mod error;
mod file;
mod lease;
mod listing;
mod memory;
#[cfg(feature = "postgres")]
mod postgres;
mod search;

use std::{fmt, sync::Arc};

use ctxkit_core::async_trait;
pub use error::StoreError;
pub use file::FileStore;
pub use lease::Lease;
pub use listing::{ThreadInfo, ThreadQuery};
pub use memory::MemoryStore;
#[cfg(feature = "postgres")]
pub use postgres::{PostgresOptions, PostgresStore};

use crate::{Event, Thread, ThreadId};

/// Keeps the logs of threads.
///
/// ```
/// use ctxkit_core::Limits;
/// use ctxkit_thread::{MemoryStore, Thread, ThreadStore};
///
/// # futures::executor::block_on(async {
/// let store = MemoryStore::new();
/// let mut thread = Thread::new(Limits::new(32_000)?);
/// thread.say("Why is the build red?");
/// let saved = store.save(&thread, 0).await?;
///
/// thread.say("It was green on Monday.");
/// store.save(&thread, saved).await?;
/// let loaded = store.load(thread.id()).await?.thread;
/// assert_eq!(loaded.view().request()?, thread.view().request()?);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// # }).unwrap();
/// ```
///
/// A store of your own keeps each [`Event`] in its serde form. [`unstored`] decides an append for
/// it, and `ctxkit-testkit` has a suite that checks it.
#[async_trait]
pub trait ThreadStore: Send + Sync {
    /// Stores `events` from `position` on. Position zero creates the thread. Once this succeeds,
    /// they are as durable as the store can make them.
    ///
    /// Events that are already stored in their place are skipped, so an append whose outcome is
    /// unknown can be made again, with or without more events. One that fails or is dropped may
    /// have stored its first events, each whole.
    ///
    /// # Errors
    ///
    /// [`Conflict`](StoreError::Conflict), if other events are stored in their place, or fewer than
    /// `position` are stored.
    async fn append(
        &self,
        id: &ThreadId,
        position: usize,
        events: &[Event],
    ) -> Result<(), StoreError>;

    /// Opens a thread. Its [position](Thread::position) is the one to append at.
    ///
    /// # Errors
    ///
    /// [`NotFound`](StoreError::NotFound), [`Damaged`](StoreError::Damaged) or
    /// [`NewerFormat`](StoreError::NewerFormat).
    async fn load(&self, id: &ThreadId) -> Result<Loaded, StoreError>;

    /// The threads that match `query`, the last changed first.
    ///
    /// # Errors
    ///
    /// Only if the store itself fails. A thread that cannot be read is listed with its
    /// [problem](ThreadInfo::problem).
    async fn list(&self, query: &ThreadQuery) -> Result<Vec<ThreadInfo>, StoreError>;

    /// Removes a thread for good, even a damaged one. Its forks stay.
    ///
    /// # Errors
    ///
    /// [`NotFound`](StoreError::NotFound), if there is none.
    async fn delete(&self, id: &ThreadId) -> Result<(), StoreError>;

    /// Claims a thread until the [`Lease`] is dropped or this process ends. Take it before you load
    /// a thread to run it, so that two workers never run the same one. The thread need not be
    /// stored yet.
    ///
    /// A lease keeps out only other leases: anyone can still read the thread or append to it.
    ///
    /// The default is for a store that has no locks, and grants every lease. There a second worker
    /// learns of the first only when its append is a [`Conflict`](StoreError::Conflict).
    ///
    /// # Errors
    ///
    /// [`InUse`](StoreError::InUse), if the thread is leased already.
    async fn lease(&self, _id: &ThreadId) -> Result<Lease, StoreError> {
        Ok(Lease::new(()))
    }

    /// The whole id of the thread that `id` [names](ThreadId::names): itself, or the only one that
    /// starts so. This lists every thread, so try [`load`](Self::load) first if the id may be whole.
    ///
    /// # Errors
    ///
    /// [`NotFound`](StoreError::NotFound) or [`Ambiguous`](StoreError::Ambiguous).
    async fn find(&self, id: &ThreadId) -> Result<ThreadId, StoreError> {
        let mut named = self.list(&ThreadQuery::default()).await?;
        named.retain(|info| id.names(&info.id));
        match &*named {
            [] => Err(StoreError::NotFound(id.clone())),
            [only] => Ok(only.id.clone()),
            _ if named.iter().any(|info| info.id == *id) => Ok(id.clone()),
            _ => Err(StoreError::Ambiguous(id.clone())),
        }
    }

    /// [Appends](Self::append) the events of `thread` from the position `saved` on, and returns the
    /// position to pass next time.
    ///
    /// # Errors
    ///
    /// Those of [`append`](Self::append).
    async fn save(&self, thread: &Thread, saved: usize) -> Result<usize, StoreError> {
        let events: Vec<Event> = thread.events(saved).cloned().collect();
        self.append(thread.id(), saved, &events).await?;
        Ok(saved + events.len())
    }
}

#[async_trait]
impl<T: ThreadStore + ?Sized> ThreadStore for Arc<T> {
    async fn append(
        &self,
        id: &ThreadId,
        position: usize,
        events: &[Event],
    ) -> Result<(), StoreError> {
        (**self).append(id, position, events).await
    }

    async fn load(&self, id: &ThreadId) -> Result<Loaded, StoreError> {
        (**self).load(id).await
    }

    async fn list(&self, query: &ThreadQuery) -> Result<Vec<ThreadInfo>, StoreError> {
        (**self).list(query).await
    }

    async fn delete(&self, id: &ThreadId) -> Result<(), StoreError> {
        (**self).delete(id).await
    }

    async fn lease(&self, id: &ThreadId) -> Result<Lease, StoreError> {
        (**self).lease(id).await
    }

    async fn find(&self, id: &ThreadId) -> Result<ThreadId, StoreError> {
        (**self).find(id).await
    }

    async fn save(&self, thread: &Thread, saved: usize) -> Result<usize, StoreError> {
        (**self).save(thread, saved).await
    }
}

impl fmt::Debug for dyn ThreadStore + '_ {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("ThreadStore")
    }
}

/// A thread as a store had it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Loaded {
    /// The thread, counted by [`Estimate`](ctxkit_core::Estimate) until it is given
    /// [another counter](Thread::set_counter).
    pub thread: Thread,
    /// The size in bytes of a last record that a crash cut short. It was never acknowledged, is
    /// left out, and the next append replaces it.
    pub torn: Option<u64>,
}

impl Loaded {
    /// The thread that is stored under `id` as `events`.
    ///
    /// # Errors
    ///
    /// [`NotFound`](StoreError::NotFound) if there are none, and [`Damaged`](StoreError::Damaged)
    /// if they are not that thread's.
    pub fn from_events(id: &ThreadId, events: Vec<Event>) -> Result<Self, StoreError> {
        if events.is_empty() {
            return Err(StoreError::NotFound(id.clone()));
        }
        let thread = Thread::from_events(events).map_err(|cause| StoreError::damaged(id, cause))?;
        if thread.id() != id {
            return Err(StoreError::damaged(id, format_args!("it holds {}", thread.id())));
        }
        Ok(Self { thread, torn: None })
    }
}

/// Decides an [append](ThreadStore::append) for a store, and returns the events still to be written.
///
/// The store has `stored` events of the thread. `overlap` are those from `position` on; it need not
/// be longer than `events`.
///
/// # Errors
///
/// [`Conflict`](StoreError::Conflict), or [`WrongThread`](StoreError::WrongThread) if the events
/// would make a log that does not start as the thread `id`, or that starts twice.
pub fn unstored<'a>(
    id: &ThreadId,
    position: usize,
    events: &'a [Event],
    stored: usize,
    overlap: &[Event],
) -> Result<&'a [Event], StoreError> {
    let conflict = || StoreError::Conflict { id: id.clone(), position, stored };
    let known = stored.checked_sub(position).ok_or_else(conflict)?.min(events.len());
    let is_placed = |(at, event): (usize, &Event)| event.starts() == (at == 0).then_some(id);
    if !(position..).zip(events).all(is_placed) {
        return Err(StoreError::WrongThread(id.clone()));
    }
    let (known, new) = events.split_at(known);
    if overlap.starts_with(known) { Ok(new) } else { Err(conflict()) }
}
