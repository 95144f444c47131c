//! Which threads a caller may read.
//!
//! A store may hold other projects' and other users' threads, and a model can be talked into asking
//! for any id. So it gets only what the user pointed to, and what its own work came from or started.

use std::{fmt, sync::Arc};

use ctxkit_core::{Block, ToolContext};
use ctxkit_thread::{EntryKind, Origin, StoreError, Thread, ThreadId, ThreadQuery, ThreadStore};

use super::reference::{Reference, ids_in};
use crate::{report::ChildName, runner::MainThread};

/// How far a line of parents is followed.
const MAX_GENERATIONS: usize = 32;

/// The host's test for the further threads that may be read.
#[derive(Clone)]
pub(super) struct Allowed(pub(super) Arc<dyn Fn(&Thread) -> bool + Send + Sync>);

impl fmt::Debug for Allowed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Allowed")
    }
}

/// Why a reference gives no thread.
#[derive(Debug, thiserror::Error)]
pub(super) enum Unreadable {
    /// One message for both, so that a model cannot find out which ids exist.
    #[error(
        "there is no thread {0} among those that you may read: the threads that the user has \
         mentioned, and this thread's parents and children"
    )]
    OutOfReach(String),
    #[error("there is no thread {0}: no threads are stored")]
    NoStore(String),
    #[error(transparent)]
    Store(#[from] StoreError),
}

pub(super) struct Reach<'a> {
    pub(super) caller: &'a ToolContext,
    pub(super) store: Option<&'a Arc<dyn ThreadStore>>,
    pub(super) allowed: Option<&'a Allowed>,
}

impl Reach<'_> {
    /// The thread that `reference` names. Subagents that were given the same prompt share a name,
    /// and all of them are returned, oldest first.
    pub(super) async fn threads(&self, reference: &Reference) -> Result<Vec<Thread>, Unreadable> {
        // The store may not have the newest events of a thread that is running.
        if let Reference::Id(id) = reference
            && let Some(running) = self.running().find(|thread| id.names(thread.id()))
        {
            return Ok(vec![running.clone()]);
        }
        let store = &**self.store.ok_or_else(|| Unreadable::NoStore(reference.to_string()))?;
        let found = match reference {
            Reference::Id(id) => Vec::from_iter(self.by_id(store, id).await?),
            Reference::Parent => match self.caller.get().and_then(parent) {
                Some(id) => Vec::from_iter(load(store, id).await?),
                None => Vec::new(),
            },
            Reference::Child(name) => self.by_name(store, *name).await?,
        };
        if found.is_empty() {
            Err(Unreadable::OutOfReach(reference.to_string()))
        } else {
            Ok(found)
        }
    }

    async fn by_id(
        &self,
        store: &dyn ThreadStore,
        id: &ThreadId,
    ) -> Result<Option<Thread>, StoreError> {
        let lineage = self.lineage(store).await?;
        let mut known: Vec<ThreadId> = lineage.iter().map(|thread| thread.id().clone()).collect();
        // What a subagent is told comes from a model, whichever runner made its thread.
        let by_users = lineage.iter().skip(usize::from(self.caller.get::<MainThread>().is_some()));
        known.extend(by_users.flat_map(mentions));

        let found = match store.load(id).await {
            Err(StoreError::NotFound(_)) => {
                async { store.load(&store.find(id).await?).await }.await
            }
            loaded => loaded,
        };
        let thread = match found {
            Ok(loaded) => loaded.thread,
            Err(error @ StoreError::Failed { .. }) => return Err(error),
            Err(error) if known.iter().any(|it| id.names(it) || it.names(id)) => return Err(error),
            Err(_) => return Ok(None),
        };
        let may_read = known.iter().any(|known| known.names(thread.id()))
            || self.allowed.is_some_and(|allowed| allowed.0(&thread))
            || self.is_descendant(store, &thread).await?;
        Ok(may_read.then_some(thread))
    }

    /// A fork has the reports of its source's subagents, so those of every parent are searched.
    async fn by_name(
        &self,
        store: &dyn ThreadStore,
        name: ChildName,
    ) -> Result<Vec<Thread>, StoreError> {
        let (lineage, mut named) = (self.lineage(store).await?, Vec::new());
        for info in store.list(&ThreadQuery::default()).await?.into_iter().rev() {
            if let Some(Origin::Subagent(parent)) = &info.origin
                && lineage.iter().any(|thread| thread.id() == parent)
                && let Some(child) = load(store, &info.id).await?
                && messages(&child).first().is_some_and(|prompt| ChildName::of(prompt) == name)
            {
                named.push(child);
            }
        }
        Ok(named)
    }

    /// The caller's thread and, if that is a subagent's, the user's thread above it.
    fn running(&self) -> impl Iterator<Item = &Thread> {
        let main = self.caller.get::<MainThread>().map(|main| &main.0);
        self.caller.get::<Thread>().into_iter().chain(main)
    }

    /// The [running](Self::running) threads, and then the parents of the last of them.
    async fn lineage(&self, store: &dyn ThreadStore) -> Result<Vec<Thread>, StoreError> {
        let mut lineage: Vec<Thread> = self.running().cloned().collect();
        while lineage.len() < MAX_GENERATIONS
            && let Some(id) = lineage.last().and_then(parent)
            && let Some(parent) = load(store, id).await?
        {
            lineage.push(parent);
        }
        Ok(lineage)
    }

    async fn is_descendant(
        &self,
        store: &dyn ThreadStore,
        thread: &Thread,
    ) -> Result<bool, StoreError> {
        let mut above = parent(thread).cloned();
        for _ in 0..MAX_GENERATIONS {
            let Some(id) = above else { break };
            if self.running().any(|running| *running.id() == id) {
                return Ok(true);
            }
            above = load(store, &id).await?.as_ref().and_then(parent).cloned();
        }
        Ok(false)
    }
}

/// A relative that was deleted or is damaged is left out, so that the others can still be read.
async fn load(store: &dyn ThreadStore, id: &ThreadId) -> Result<Option<Thread>, StoreError> {
    match store.load(id).await {
        Ok(loaded) => Ok(Some(loaded.thread)),
        Err(error @ StoreError::Failed { .. }) => Err(error),
        Err(_) => Ok(None),
    }
}

fn parent(thread: &Thread) -> Option<&ThreadId> {
    match thread.origin()? {
        Origin::Fork(id) | Origin::Handoff(id) | Origin::Subagent(id) => Some(id),
        _ => None,
    }
}

/// The ids that the user wrote in a thread. A model wrote the first message of a handoff or subagent.
fn mentions(thread: &Thread) -> Vec<ThreadId> {
    let is_drafted = matches!(thread.origin(), Some(Origin::Handoff(_) | Origin::Subagent(_)));
    messages(thread).iter().skip(usize::from(is_drafted)).flat_map(|text| ids_in(text)).collect()
}

/// The words of each message, oldest first. Any further text in a message is what it attached.
fn messages(thread: &Thread) -> Vec<String> {
    let messages = thread.history().filter(|entry| entry.kind == EntryKind::Message);
    let words = |blocks: &[Block]| blocks.iter().find_map(Block::as_text).map(str::to_owned);
    let mut messages: Vec<_> = messages.map(|it| words(&it.blocks).unwrap_or_default()).collect();
    messages.reverse();
    messages
}
