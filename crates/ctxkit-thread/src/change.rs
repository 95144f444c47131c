use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{EntryId, PartId};

/// A change to what the view shows. The log keeps the original.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Change {
    /// Shows `note` in place of a result, text, image or loaded skill.
    Clear {
        /// What to clear.
        part: PartId,
        /// What the model reads instead.
        note: Arc<str>,
    },
    /// Shows only the start and the end of a result's or a block's original text.
    #[serde(rename = "cut")]
    Shorten {
        /// What to shorten.
        part: PartId,
        /// How many bytes of the start to keep.
        head: usize,
        /// How many bytes of the end to keep.
        tail: usize,
        /// What the model reads between them.
        note: Arc<str>,
    },
    /// Shows other arguments for a call.
    Arguments {
        /// The call.
        part: PartId,
        /// A JSON object.
        arguments: Arc<str>,
    },
    /// Shows `note` in place of each image, document and recording of a block, and keeps a result's
    /// text.
    DropImages {
        /// The image, or the result that has images.
        part: PartId,
        /// What the model reads instead.
        note: Arc<str>,
    },
    /// Like [`DropImages`](Self::DropImages), for media that the provider has refused. This alone
    /// may change the user's latest message, which could otherwise never be sent.
    RefusedMedia(PartId),
    /// Removes all reasoning from this entry on.
    DropReasoning(EntryId),
    /// Removes a whole entry.
    Drop(EntryId),
    /// Replaces the entries up to and including `through` by a summary. The user's latest message
    /// and the newest version of each pin stay, after it.
    Summarize {
        /// The last entry to replace.
        through: EntryId,
        /// All that the model reads instead.
        text: Arc<str>,
    },
}

impl Change {
    /// The entry that this names.
    pub fn entry(&self) -> EntryId {
        match self {
            Self::Clear { part, .. }
            | Self::Shorten { part, .. }
            | Self::Arguments { part, .. }
            | Self::DropImages { part, .. }
            | Self::RefusedMedia(part) => part.entry(),
            Self::DropReasoning(entry)
            | Self::Drop(entry)
            | Self::Summarize { through: entry, .. } => *entry,
        }
    }

    /// The part that this names, unless it changes whole entries.
    pub fn part(&self) -> Option<PartId> {
        match self {
            Self::Clear { part, .. }
            | Self::Shorten { part, .. }
            | Self::Arguments { part, .. }
            | Self::DropImages { part, .. }
            | Self::RefusedMedia(part) => Some(*part),
            Self::DropReasoning(_) | Self::Drop(_) | Self::Summarize { .. } => None,
        }
    }
}

/// A rule that every [`Change`] obeys.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Rule {
    /// Only what is in the view can change.
    #[error("only what is in the view can change")]
    InView,
    /// The user's latest message stays whole.
    #[error("the user's latest message stays whole")]
    LatestMessage,
    /// The newest version of a pin stays whole; only a skill can be unloaded.
    #[error("the newest version of a pin stays whole; only a skill can be unloaded")]
    Pin,
    /// A step that awaits a result stays.
    #[error("a step that awaits a result stays")]
    Pending,
    /// Each change suits only some kinds of block, and none alters reasoning.
    #[error("this kind of block cannot be changed in this way")]
    Kind,
    /// Notes and summaries are not blank.
    #[error("notes and summaries are not blank")]
    Blank,
    /// Arguments are a JSON object.
    #[error("arguments are a JSON object")]
    Arguments,
    /// A cut falls between characters, and its head and tail do not overlap.
    #[error("a cut falls between characters, and its head and tail do not overlap")]
    Bounds,
}
