//! Lets the crates that measure and replay a run read its events, and go through them again.

use std::sync::Arc;

use ctxkit_core::{Block, Content, Model, Pin, Reply, Tokens};

use crate::{
    Change, EntryId, Event, PartId, PolicyInfo, Preamble,
    attribution::{Cause, LeadUp},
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
