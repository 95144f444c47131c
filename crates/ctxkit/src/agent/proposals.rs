use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::Conversation;

/// The memories that an agent's subagents have proposed, at any depth. A subagent's conversation
/// ends with its run, so they wait here for the conversation that the host can reach.
#[derive(Clone, Debug, Default)]
pub(super) struct Proposals(Arc<Mutex<Vec<String>>>);

impl Proposals {
    pub(super) fn collect(&self, child: &mut Conversation) {
        self.lock().extend(child.take_proposals());
    }

    pub(super) fn deliver(&self, main: &mut Conversation) {
        main.propose(self.lock().drain(..));
    }

    fn lock(&self) -> MutexGuard<'_, Vec<String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
