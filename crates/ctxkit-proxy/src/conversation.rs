//! All that the proxy remembers of one conversation.

use std::sync::Arc;

use ctxkit::ManageState;
use serde::{Deserialize, Serialize};

use crate::{
    caller::Caller,
    head::Head,
    ledger::Ledger,
    outline::Outline,
    summaries::{Answered, Pending},
};

#[derive(Serialize, Deserialize)]
pub(crate) struct Conversation {
    pub(crate) head: Head,
    pub(crate) state: ManageState,
    pub(crate) ledger: Ledger,
    /// The last request that the provider answered, on top of which a summary can be asked for.
    pub(crate) answered: Option<Answered>,
    /// The summary that is being written.
    pub(crate) pending: Option<Pending>,
    /// Whether the store has what `recall` reads.
    pub(crate) is_archived: bool,
    /// What `recall` reads, while the store does not have it.
    #[serde(skip)]
    pub(crate) archive: Option<Arc<str>>,
    /// The size of the last request, which is about what `state` keeps in memory.
    #[serde(skip)]
    pub(crate) bytes: usize,
}

impl Conversation {
    pub(crate) fn new(caller: Caller) -> Self {
        Self {
            head: Head::new(caller),
            state: ManageState::default(),
            ledger: Ledger::default(),
            answered: None,
            pending: None,
            is_archived: false,
            archive: None,
            bytes: 0,
        }
    }

    /// A new conversation for a request that shares only a start with this one. Its state undoes by
    /// itself whatever was done to messages that the request does not have.
    pub(crate) fn fork(&self, request: &Outline) -> Self {
        Self {
            head: self.head.fork(),
            state: self.state.clone(),
            ledger: self.ledger.fork(self.head.matched(request)),
            answered: self.answered.clone(),
            pending: self.pending.clone(),
            ..Self::new(self.head.caller.clone())
        }
    }
}
