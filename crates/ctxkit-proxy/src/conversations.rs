//! Finds each request's conversation, in memory or in the store.

use std::{
    collections::HashMap,
    pin::pin,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use serde::de::DeserializeOwned;
use tokio::sync::OwnedMutexGuard;
use uuid::Uuid;

use crate::{
    Store, StoreError,
    caller::Caller,
    conversation::Conversation,
    head::{self, Head, Wanted},
    notices::Notices,
    outline::Outline,
    store::Part,
};

/// How many bytes of history stay in memory, and the least that one conversation counts for.
const MEMORY_BYTES: usize = 128 << 20;
const LEAST_BYTES: usize = 64 << 10;
/// How long a request waits for a store that answers nobody, and for one that is busy.
const STORE_SILENCE: Duration = Duration::from_secs(5);
const STORE_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a store that failed is left alone.
const STORE_REST: Duration = Duration::from_secs(10);
const SWEEP_INTERVAL: Duration = Duration::from_secs(60);

/// A conversation is locked while a request is edited, and not while the provider answers.
pub(crate) type Slot = Arc<tokio::sync::Mutex<Conversation>>;
pub(crate) type Locked = OwnedMutexGuard<Conversation>;

/// Clones share everything. No method fails: without the store, the copies in memory are used.
#[derive(Clone)]
pub(crate) struct Conversations {
    store: Store,
    memory: Arc<Mutex<Memory>>,
    notices: Arc<Notices>,
}

struct Memory {
    live: HashMap<Uuid, Live>,
    swept: Instant,
    store_answers: u64,
    store_failed: Option<Instant>,
}

/// A conversation in memory, with what can be read of it without waiting for its lock.
struct Live {
    slot: Slot,
    head: Head,
    bytes: usize,
}

impl Conversations {
    pub(crate) fn new(store: Store, notices: Arc<Notices>) -> Self {
        let memory = Memory {
            live: HashMap::new(),
            swept: Instant::now(),
            store_answers: 0,
            store_failed: None,
        };
        Self { store, memory: Arc::new(Mutex::new(memory)), notices }
    }

    pub(crate) fn salt(&self) -> Uuid {
        self.store.salt()
    }

    /// The conversation that a request continues, or else a fork of the nearest, or a new one.
    pub(crate) async fn open(&self, caller: &Caller, request: &Outline) -> Locked {
        let conversation = match self.nearest(caller, request).await {
            Some(nearest) if nearest.head.is_continued_by(request) => return nearest,
            Some(nearest) => nearest.fork(request),
            None => Conversation::new(caller.clone()),
        };
        Slot::new(conversation.into()).lock_owned().await
    }

    /// The caller's conversation that has most in common with a request.
    pub(crate) async fn nearest(&self, caller: &Caller, request: &Outline) -> Option<Locked> {
        let heads = self.heads(Wanted::Related(caller, request)).await;
        let best = heads.into_iter().max_by_key(|head| head.rank(request))?;
        // Another request may have moved it on while this one waited for the lock.
        self.lock(&best).await.filter(|locked| locked.head.matched(request) > 0)
    }

    /// The latest version of each head that is wanted, the newest first.
    pub(crate) async fn heads(&self, wanted: Wanted<'_>) -> Vec<Head> {
        let stored = self.attempt(self.store.heads(wanted)).await.unwrap_or_default();
        let mut heads: HashMap<_, _> = stored.into_iter().map(|head| (head.id, head)).collect();
        for live in self.heads_in_memory(wanted) {
            if heads.get(&live.id).is_none_or(|stored| stored.revision <= live.revision) {
                heads.insert(live.id, live);
            }
        }
        wanted.select(heads.values().filter(|head| !self.has_expired(head)))
    }

    pub(crate) fn heads_in_memory(&self, wanted: Wanted<'_>) -> Vec<Head> {
        wanted.select(self.memory().live.values().map(|live| &live.head))
    }

    /// Locks a conversation, and reads it from the store if that has a later version.
    pub(crate) async fn lock(&self, head: &Head) -> Option<Locked> {
        let live = self.memory().live.get(&head.id).map(|live| live.slot.clone());
        let Some(slot) = live else {
            let stored: Conversation = self.load(head.id, Part::Record).await?;
            let (head, slot) = (stored.head.clone(), Slot::new(stored.into()));
            let live = Live { slot, head, bytes: LEAST_BYTES };
            let slot = self.memory().live.entry(live.head.id).or_insert(live).slot.clone();
            return Some(slot.lock_owned().await);
        };
        let mut locked = slot.lock_owned().await;
        if locked.head.revision < head.revision
            && let Some(stored) = self.load(head.id, Part::Record).await
        {
            *locked = stored;
        }
        Some(locked)
    }

    /// Reads a conversation without waiting for a request that has it locked.
    pub(crate) async fn read<T>(
        &self,
        head: &Head,
        read: impl Fn(&Conversation) -> T,
    ) -> Option<T> {
        let live = self.memory().live.get(&head.id).map(|live| live.slot.clone());
        match live.and_then(|slot| slot.try_lock_owned().ok()) {
            Some(locked) if locked.head.revision >= head.revision => Some(read(&locked)),
            _ => self.load(head.id, Part::Record).await.map(|stored| read(&stored)),
        }
    }

    /// Lets later requests to this process find a conversation as it is now.
    pub(crate) fn publish(&self, locked: &mut Locked) {
        locked.head.revision += 1;
        let (slot, head) = (Locked::mutex(locked).clone(), locked.head.clone());
        let bytes = locked.bytes + locked.archive.as_ref().map_or(0, |archive| archive.len());
        let mut memory = self.memory();
        memory.live.insert(head.id, Live { slot, head, bytes: bytes.max(LEAST_BYTES) });

        let mut total: usize = memory.live.values().map(|live| live.bytes).sum();
        while total > MEMORY_BYTES && memory.live.len() > 1 {
            let oldest = memory.live.values().map(|live| (live.head.seen, live.head.id)).min();
            total -= oldest.and_then(|(_, id)| memory.live.remove(&id)).map_or(0, |it| it.bytes);
        }
        if memory.swept.elapsed() > SWEEP_INTERVAL {
            memory.swept = Instant::now();
            memory.live.retain(|_, live| !self.has_expired(&live.head));
            let this = self.clone();
            tokio::spawn(async move {
                if let Err(error) = this.store.sweep().await {
                    this.report(&error);
                }
            });
        }
    }

    /// Publishes a conversation, and writes it to the store.
    pub(crate) async fn save(&self, locked: &mut Locked) {
        self.publish(locked);
        let archive = locked.archive.clone().filter(|_| self.store.keeps_anything());
        locked.is_archived |= archive.is_some();
        if let Some(archive) = archive
            && self.put(locked.head.id, Part::Archive, archive).await
        {
            locked.archive = None;
        }
        if self.store.keeps_anything()
            && let Ok(record) = serde_json::to_string(&**locked)
        {
            self.attempt(self.store.save(&locked.head, record.into())).await;
        }
    }

    /// Writes a part of a conversation, and says whether that worked.
    pub(crate) async fn put(&self, id: Uuid, part: Part, json: Arc<str>) -> bool {
        self.attempt(self.store.put(id, part, json)).await.is_some()
    }

    pub(crate) async fn load<T: DeserializeOwned>(&self, id: Uuid, part: Part) -> Option<T> {
        let json = self.attempt(self.store.get(id, part)).await??;
        let value = serde_json::from_slice(&json).ok();
        if value.is_none() {
            let text = format!(
                "the stored {} of conversation {id} is damaged or from a later release, so it is \
                not used",
                part.name()
            );
            self.notices.tell("damaged", &text);
        }
        value
    }

    async fn attempt<T>(&self, work: impl Future<Output = Result<T, StoreError>>) -> Option<T> {
        if self.memory().store_failed.is_some_and(|at| at.elapsed() < STORE_REST) {
            return None;
        }
        let (mut work, started) = (pin!(work), Instant::now());
        let outcome = loop {
            let answers = self.memory().store_answers;
            if let Ok(outcome) = tokio::time::timeout(STORE_SILENCE, &mut work).await {
                break outcome;
            }
            // A store that answers other requests is only busy. Doing without it would break caches.
            if self.memory().store_answers == answers || started.elapsed() > STORE_TIMEOUT {
                break Err(StoreError::new("the store", "no answer"));
            }
        };
        match &outcome {
            Ok(_) => self.memory().store_answers += 1,
            Err(error) => {
                self.memory().store_failed = Some(Instant::now());
                self.report(error);
            }
        }
        outcome.ok()
    }

    fn report(&self, error: &StoreError) {
        let text = format!("state is kept only in memory until the store works again: {error}");
        self.notices.tell("store", &text);
    }

    fn has_expired(&self, head: &Head) -> bool {
        head::now().saturating_sub(head.seen) > self.store.retention().max_age
    }

    fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
