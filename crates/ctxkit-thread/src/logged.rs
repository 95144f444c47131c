//! Lets the crates that measure and replay a run read its events, and go through them again.

use std::sync::Arc;

use ctxkit_core::{Block, Content, Model, Pin, Reply, Tokens};

use crate::{
    Cause, Change, EntryId, Event, LeadUp, PartId, PolicyInfo, Preamble, Thread, ThreadError,
    event::{Kind, Outcome},
};

/// What an [`Event`] tells.
#[derive(Clone, Copy, Debug)]
pub enum Logged<'a> {
    /// The thread starts or goes on with this model.
    Model(&'a Model),
    /// What is known of the model's counts and limits was corrected.
    Calibration,
    /// The replies from here on are made under this policy.
    Policy(&'a PolicyInfo),
    /// Requests open with this from here on.
    Preamble(&'a Preamble),
    /// A message of the user's.
    Message(&'a [Block]),
    /// A note of the host's.
    Note(&'a [Block]),
    /// A version of a pin.
    Pin(&'a Pin),
    /// A reply.
    Reply {
        /// The step that it opens.
        entry: EntryId,
        /// The reply.
        reply: &'a Reply,
        /// Our count of its request, or zero if the reply was imported.
        counted: Tokens,
        /// What went before its request, if that was recorded.
        lead_up: Option<&'a LeadUp>,
    },
    /// A result for one of the last reply's calls.
    Result {
        /// Its place in the step, where the results follow the reply's blocks.
        slot: PartId,
        /// What the model reads.
        content: &'a Arc<[Content]>,
        /// Whether the call failed, was denied or was interrupted.
        is_error: bool,
    },
    /// Changes to the view, with their cause if that was recorded.
    Changes(&'a [Change], Option<&'a Cause>),
    /// Anything else, such as a title.
    Other,
}

#[doc(hidden)]
impl Event {
    pub fn logged(&self) -> Logged<'_> {
        match &self.kind {
            Kind::Started(header) => Logged::Model(&header.model),
            Kind::ModelSet(model) => Logged::Model(model),
            Kind::Calibrated(_) => Logged::Calibration,
            Kind::PolicySet(policy) => Logged::Policy(policy),
            Kind::PreambleSet(preamble) => Logged::Preamble(preamble),
            Kind::Said(words) => Logged::Message(&words.blocks),
            Kind::Noted(words) => Logged::Note(&words.blocks),
            Kind::Pinned { pin, .. } => Logged::Pin(pin),
            Kind::Replied(replied) => Logged::Reply {
                entry: replied.id,
                reply: &replied.reply,
                counted: replied.counted.request + replied.counted.transient,
                lead_up: replied.lead_up.as_deref(),
            },
            Kind::Answered(answered) => Logged::Result {
                slot: answered.slot,
                content: &answered.content,
                is_error: answered.outcome != Outcome::Succeeded,
            },
            Kind::Changed { changes, cause } => Logged::Changes(changes, cause.as_deref()),
            _ => Logged::Other,
        }
    }
}

#[doc(hidden)]
impl Thread {
    /// The events of the current branch, oldest first.
    pub fn branch_events(&self) -> Vec<&Event> {
        self.log.events_to(self.log.len() - 1)
    }

    /// The last entry that this thread took over from the one that it is a fork of.
    pub fn inherited(&self) -> Option<EntryId> {
        self.header.inherited
    }

    /// This thread as it was before anything happened in it.
    pub fn emptied(&self) -> Self {
        Self::started(self.header.clone(), self.view.counter().clone())
    }

    /// Adds an event of another thread's. An entry keeps its id, which placeholders quote, unless
    /// this thread has used that up. A result goes to the newest step.
    pub fn repeat(&mut self, event: &Event) -> Result<(), ThreadError> {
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
