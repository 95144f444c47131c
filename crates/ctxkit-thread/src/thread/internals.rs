//! The part of a thread that is not public.

use std::sync::Arc;

use ctxkit_core::{Reply, Tokens, Usage};

use super::Thread;
use crate::{
    Call, Change, EntryId, EntryKind, Event, Part, PolicyInfo, ThreadError,
    attribution::{Cause, LeadUp},
    event::{Counted, Kind, Replied},
    gauge::Gauge,
    restoration::Restoration,
    view::ViewInternals as _,
};

/// What the engine and its drivers do to a [`Thread`], and no host needs.
pub trait ThreadInternals {
    /// Like [`reply`](Thread::reply), for a request that ended with transient text of this count.
    ///
    /// Reasoning that is bound to such a request can never be sent back, and is left out.
    ///
    /// # Errors
    ///
    /// [`Pending`](ThreadError::Pending), if earlier calls await a result.
    fn reply_after(
        &mut self,
        reply: Reply,
        transient: Tokens,
        lead_up: LeadUp,
    ) -> Result<Vec<Call>, ThreadError>;

    /// Learns that a request of this count, with transient text of that count, was answered by
    /// the imported reply `step`.
    fn observe(
        &mut self,
        request: Tokens,
        transient: Tokens,
        step: Option<EntryId>,
        usage: Option<Usage>,
    );

    /// Replaces the gauge, unless it is the same.
    fn set_gauge(&mut self, gauge: Gauge);

    /// Runs `work`, and only then counts and renders what is left in the view.
    fn batch<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T;

    /// Makes changes again that earlier requests already had.
    fn reapply(&mut self, restoration: Restoration);

    /// Records the policy for the replies from here on, unless it is the same.
    fn set_policy(&mut self, policy: PolicyInfo);

    /// Like [`change`](Thread::change), and records why.
    fn change_because(&mut self, changes: Arc<[Change]>, cause: Cause) -> Result<(), ThreadError>;

    /// The events of the current branch, oldest first.
    fn branch_events(&self) -> Vec<&Event>;

    /// The last entry that this thread took over from the one that it is a fork of.
    fn inherited(&self) -> Option<EntryId>;

    /// This thread as it was before anything happened in it.
    fn emptied(&self) -> Self;

    /// Adds an event of another thread's. An entry keeps its id, which placeholders quote, unless
    /// this thread has used that up. A result goes to the newest step.
    fn repeat(&mut self, event: &Event) -> Result<(), ThreadError>;
}

impl ThreadInternals for Thread {
    fn reply_after(
        &mut self,
        mut reply: Reply,
        transient: Tokens,
        lead_up: LeadUp,
    ) -> Result<Vec<Call>, ThreadError> {
        reply.blocks.shrink_to_fit();
        let counted = Counted { request: self.view.count(), reply: Tokens::ZERO, transient };
        let lead_up = (lead_up != LeadUp::default()).then(|| Box::new(lead_up));
        let mut replied = Replied { id: self.last_id.next(), reply, counted, lead_up };
        self.view.add_reply(&mut replied)?;
        self.log(Kind::Replied(Arc::new(replied)));
        Ok(self.view.pending())
    }

    fn observe(
        &mut self,
        request: Tokens,
        transient: Tokens,
        step: Option<EntryId>,
        usage: Option<Usage>,
    ) {
        let item = step.and_then(|id| self.view.item(id));
        let own = item.into_iter().flat_map(|item| &item.parts[..item.reply_len]);
        let counted = Counted { request, reply: own.map(Part::tokens).sum(), transient };
        // One reply may have become several steps, and its reported size is then not this step's.
        let mut later = self.view.items().iter().rev().take_while(|item| Some(item.id) > step);
        let is_split = step.is_some() && later.any(|item| item.kind == EntryKind::Step);
        let usage = usage.map(|usage| if is_split { Usage::new(usage.prompt, 0) } else { usage });
        self.set_gauge(self.view.gauge_after(counted, step, usage));
    }

    fn set_gauge(&mut self, gauge: Gauge) {
        if gauge != *self.view.gauge() {
            self.add(Kind::Calibrated(Arc::new(gauge)));
        }
    }

    fn batch<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let was_batching = std::mem::replace(&mut self.is_batching, true);
        let outcome = work(self);
        self.is_batching = was_batching;
        if !was_batching {
            self.view.settle();
        }
        outcome
    }

    fn reapply(&mut self, restoration: Restoration) {
        self.add(Kind::Restored(Arc::new(restoration)));
    }

    fn set_policy(&mut self, policy: PolicyInfo) {
        if self.policy() != Some(&policy) {
            self.add(Kind::PolicySet(Arc::new(policy)));
        }
    }

    fn change_because(&mut self, changes: Arc<[Change]>, cause: Cause) -> Result<(), ThreadError> {
        if changes.is_empty() {
            return Ok(());
        }
        self.try_add(Kind::Changed { changes, cause: Some(Arc::new(cause)) })
    }

    fn branch_events(&self) -> Vec<&Event> {
        self.log.events_to(self.log.len() - 1)
    }

    fn inherited(&self) -> Option<EntryId> {
        self.header.inherited
    }

    fn emptied(&self) -> Self {
        Self::started(self.header.clone(), self.view.counter().clone())
    }

    fn repeat(&mut self, event: &Event) -> Result<(), ThreadError> {
        let (mut kind, free) = (event.kind.clone(), self.last_id.next());
        let is_taken = kind.entry().is_some_and(|id| id < free);
        match &mut kind {
            Kind::Started(_) | Kind::Moved { .. } | Kind::Spent { .. } => return Ok(()),
            Kind::Said(words) | Kind::Noted(words) if is_taken => Arc::make_mut(words).id = free,
            Kind::Pinned { id, .. } if is_taken => *id = free,
            Kind::Replied(replied) if is_taken => Arc::make_mut(replied).id = free,
            Kind::Answered(answered) => {
                let step = self.view.unseen().first().map_or(free, |step| step.id());
                if step != answered.slot.entry() {
                    Arc::make_mut(answered).slot = step.part(answered.slot.index());
                }
            }
            _ => {}
        }
        self.try_add(kind)
    }
}
