use std::{error::Error, fmt, sync::Arc};

use crate::{Event, ThreadId};

/// Why a [`ThreadStore`](crate::ThreadStore) refused or failed.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// Another writer has changed or deleted the thread. Nothing was stored.
    #[error(
        "thread {id} was changed elsewhere: it has {stored} events, and these do not follow its \
         first {position}; load it again, or fork yours"
    )]
    Conflict {
        /// The thread.
        id: ThreadId,
        /// Where the events were to go.
        position: usize,
        /// How many events the store has.
        stored: usize,
    },
    /// The store has no such thread.
    #[error("there is no thread {0}")]
    NotFound(ThreadId),
    /// Several threads have an id that starts so.
    #[error("more than one thread has an id that starts with {0}: give more of it")]
    Ambiguous(ThreadId),
    /// Another worker has the thread's [`Lease`](crate::Lease).
    #[error("thread {0} is running elsewhere: wait for that run to end, or fork the thread")]
    InUse(ThreadId),
    /// What is stored is not a thread. It is left as it is.
    #[error("thread {id} is damaged: {cause}")]
    Damaged {
        /// The thread.
        id: ThreadId,
        /// Where, and what is wrong.
        cause: String,
    },
    /// A later version of ctxkit wrote to the thread. It is left as it is.
    #[error(
        "thread {id} is stored in format {format}, and this version of ctxkit reads up to format \
         {}: upgrade it",
        Event::FORMAT
    )]
    NewerFormat {
        /// The thread.
        id: ThreadId,
        /// The [format](Event::FORMAT) that it needs.
        format: u32,
    },
    /// The events to append are another thread's, or belong at another position.
    #[error("these events are not those of thread {0} at this position")]
    WrongThread(ThreadId),
    /// The disk, the network or the database failed. The same call may succeed later.
    #[error("cannot {action}: {cause}")]
    Failed {
        /// What was tried, as the rest of a sentence that starts with "cannot".
        action: String,
        /// What went wrong.
        cause: Arc<dyn Error + Send + Sync>,
    },
}

impl StoreError {
    /// [`Failed`](Self::Failed), from any error or message.
    pub fn failed(
        action: impl Into<String>,
        cause: impl Into<Box<dyn Error + Send + Sync>>,
    ) -> Self {
        Self::Failed { action: action.into(), cause: cause.into().into() }
    }

    pub(super) fn damaged(id: &ThreadId, cause: impl fmt::Display) -> Self {
        Self::Damaged { id: id.clone(), cause: cause.to_string() }
    }
}
