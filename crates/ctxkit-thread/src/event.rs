mod stored;

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use ctxkit_core::{Block, Content, Model, Pin, Reply, Spending, Tokens, Touch};
use serde::{Deserialize, Serialize};

use crate::{
    Change, EntryId, Labels, PartId, PolicyInfo, Preamble, ThreadId, ThreadWording,
    attribution::{Cause, LeadUp},
    gauge::Gauge,
    restoration::Restoration,
};

/// One record of a thread's log.
///
/// Its serde form is the stored format. It is otherwise opaque, but for what a store needs to list
/// threads without opening them.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Event {
    #[serde(flatten)]
    pub(crate) kind: Kind,
    /// Milliseconds since 1970.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) at: Option<u64>,
}

impl Event {
    /// The version of the stored format that this release writes. It reads all up to this one.
    pub const FORMAT: u32 = 2;

    /// The title that this event gives its thread, if it gives one. The last one counts.
    pub fn title(&self) -> Option<&str> {
        match &self.kind {
            Kind::Titled { title } => Some(title),
            _ => None,
        }
    }

    /// All of its thread's labels, if this event changes them. The last one counts.
    pub fn labels(&self) -> Option<&Labels> {
        match &self.kind {
            Kind::Labelled { labels } => Some(labels),
            _ => None,
        }
    }

    /// When it happened, if its thread had a [clock](crate::Clock).
    pub fn time(&self) -> Option<SystemTime> {
        SystemTime::UNIX_EPOCH.checked_add(Duration::from_millis(self.at?))
    }

    /// The thread's origin, if this is its first event and it has one.
    pub fn origin(&self) -> Option<&Origin> {
        match &self.kind {
            Kind::Started(header) => header.origin.as_ref(),
            _ => None,
        }
    }

    /// The changes to the view that this event makes, if it makes any.
    pub fn changes(&self) -> &[Change] {
        match &self.kind {
            Kind::Changed { changes, .. } => changes,
            _ => &[],
        }
    }

    /// The thread whose first event this is.
    pub(crate) fn starts(&self) -> Option<&ThreadId> {
        match &self.kind {
            Kind::Started(header) => Some(&header.id),
            _ => None,
        }
    }
}

/// The thread that another came from, and how.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Origin {
    /// It is a copy of that thread up to some entry.
    Fork(ThreadId),
    /// It carries on that thread's work in a fresh window.
    Handoff(ThreadId),
    /// It did one job for that thread.
    Subagent(ThreadId),
}

/// Rare and large payloads are boxed or shared, since a log holds every event at the largest size.
/// Each is stored as an object, so that it can gain fields.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    Started(Arc<Header>),
    Titled {
        title: Arc<str>,
    },
    Labelled {
        labels: Arc<Labels>,
    },
    PolicySet(Arc<PolicyInfo>),
    /// Something other than a reply was paid for.
    Spent {
        charges: Arc<Spending>,
    },
    ModelSet(Arc<Model>),
    PreambleSet(Arc<Preamble>),
    Calibrated(Arc<Gauge>),
    Said(Arc<Words>),
    Noted(Arc<Words>),
    Pinned {
        id: EntryId,
        pin: Arc<Pin>,
    },
    Replied(Arc<Replied>),
    Answered(Arc<Answered>),
    Changed {
        changes: Arc<[Change]>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        cause: Option<Arc<Cause>>,
    },
    /// Changes that earlier requests already had are made again, on a history that was imported anew.
    Restored(Arc<Restoration>),
    /// The thread goes on from the event at this position, which abandons what followed it.
    Moved {
        to: usize,
    },
}

impl Kind {
    /// The entry that this event opens.
    pub(crate) fn entry(&self) -> Option<EntryId> {
        match self {
            Self::Said(words) | Self::Noted(words) => Some(words.id),
            Self::Pinned { id, .. } => Some(*id),
            Self::Replied(replied) => Some(replied.id),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Header {
    pub(crate) id: ThreadId,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) origin: Option<Origin>,
    /// The last entry that a fork took over.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) inherited: Option<EntryId>,
    pub(crate) model: Model,
    pub(crate) wording: Arc<ThreadWording>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Words {
    pub(crate) id: EntryId,
    pub(crate) blocks: Box<[Block]>,
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    pub(crate) touched: Box<[Touch]>,
    /// Whether this note was a system message in a host's history.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_instruction: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Replied {
    pub(crate) id: EntryId,
    pub(crate) reply: Reply,
    pub(crate) counted: Counted,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) lead_up: Option<Box<LeadUp>>,
}

/// Our counts at the time of a reply, so that opening a thread need not count all that it ever held.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Counted {
    pub(crate) request: Tokens,
    pub(crate) reply: Tokens,
    /// The transient text that followed the request.
    #[serde(default, skip_serializing_if = "Tokens::is_zero")]
    pub(crate) transient: Tokens,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Answered {
    pub(crate) slot: PartId,
    pub(crate) outcome: Outcome,
    pub(crate) content: Arc<[Content]>,
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    pub(crate) touched: Box<[Touch]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Outcome {
    Succeeded,
    Failed,
    Denied,
    Interrupted,
}

/// `model` as it would be loaded, so that a thread is the same before and after it is stored.
pub(crate) fn as_stored(model: Model) -> Model {
    serde_json::to_value(&model).and_then(serde_json::from_value).unwrap_or(model)
}
