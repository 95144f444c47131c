use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::Conversation;

/// The memories that an agent's subagents have proposed, at any depth. A subagent's conversation
/// ends with its run, so they wait here for the conversation that the host can reach.
#[derive(Clone, Debug, Default)]
pub(super) struct Proposals(Arc<Mutex<Waiting>>);

#[derive(Debug, Default)]
struct Waiting {
    memories: Vec<String>,
    to_forget: Vec<u64>,
}

impl Proposals {
    pub(super) fn collect(&self, child: &mut Conversation) {
        let mut waiting = self.lock();
        waiting.memories.extend(child.take_proposals());
        waiting.to_forget.extend(child.take_proposals_to_forget());
    }

    pub(super) fn deliver(&self, main: &mut Conversation) {
        let Waiting { memories, to_forget } = std::mem::take(&mut *self.lock());
        main.propose(memories, to_forget);
    }

    fn lock(&self) -> MutexGuard<'_, Waiting> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
