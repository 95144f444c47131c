//! Records how the provider answered one edited request.

use std::sync::Arc;

use ctxkit::{LlmError, Prices, Reply};

use crate::{
    conversations::{Locked, Slot},
    ledger::Sent,
    recall,
    shared::{Mode, Shared},
    summaries::Answered,
};

/// A request that is on its way. It holds none of the history, since a reply can take minutes.
pub(crate) struct Attempt {
    pub(crate) shared: Arc<Shared>,
    pub(crate) slot: Slot,
    /// Its number in the conversation's ledger.
    pub(crate) number: u64,
    pub(crate) prices: Prices,
    pub(crate) request: Option<Answered>,
}

impl Attempt {
    /// Notes the provider's error, and gives the conversation if editing it again may help.
    pub(crate) async fn recover(&self, error: &LlmError) -> Option<Locked> {
        let mut conversation = self.slot.clone().lock_owned().await;
        conversation.ledger.refused(self.number);
        let is_edited = self.request.as_ref().is_some_and(|request| !request.edits.is_empty());
        // Any other fault lies in what the client sent, so the client should hear of it.
        let is_ours = match error {
            LlmError::Overflow(_) => true,
            LlmError::StaleReasoning(_) => is_edited,
            _ => false,
        };
        let may_edit = self.shared.mode != Mode::Observe;
        let is_latest = conversation.ledger.latest() == self.number;
        (is_ours && may_edit && is_latest && conversation.state.recover(error))
            .then_some(conversation)
    }

    pub(crate) async fn settle(self, outcome: Result<Reply, LlmError>) {
        let reply = match outcome {
            Ok(reply) => reply,
            // It is too late to send this request again, but the client's own retry can succeed.
            Err(error) => {
                drop(self.recover(&error).await);
                return self.shared.conversations.save(&mut self.slot.lock_owned().await).await;
            }
        };
        let mut conversation = self.slot.lock_owned().await;
        let sent = if self.shared.mode == Mode::Observe { Sent::Original } else { Sent::Edited };
        let added = conversation.ledger.answered(self.number, reply.usage, sent, self.prices);
        self.shared.totals.add(added);
        if conversation.ledger.latest() == self.number {
            let is_as_managed = sent == Sent::Edited
                || self.request.as_ref().is_some_and(|request| request.edits.is_empty());
            conversation.state.observe(reply.usage.filter(|_| is_as_managed));
            conversation.answered = self.request.filter(|_| self.shared.mode == Mode::Summaries);
            conversation.head.recalls = recall::calls_in(&reply);
        }
        self.shared.conversations.save(&mut conversation).await;
    }
}
