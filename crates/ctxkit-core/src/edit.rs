use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{Block, Message};

/// One edit of a host's history.
///
/// A list of edits is in the order of the history, those of one message from its last block to its
/// first. All indexes are of the history as it was before any edit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Edit {
    /// Leaves out these messages.
    Remove(Range<usize>),
    /// Replaces or removes one block, as [`HostMessage::edit`](crate::HostMessage::edit) does.
    Block {
        /// The message's index.
        message: usize,
        /// The block's index in it.
        block: usize,
        /// What stands in its place, if anything.
        with: Option<Block>,
    },
    /// Adds a message: a summary, a note, or results that were missing or out of place.
    Insert {
        /// The index of the message that it goes before, or the history's length.
        before: usize,
        /// What to add.
        message: Message,
    },
    /// Puts back, at a later place, a message that an earlier [`Remove`](Self::Remove) left out.
    /// Some providers take a system message only directly before a reply.
    Reinsert {
        /// The index of the message that it goes before, or the history's length.
        before: usize,
        /// The index of the message that was left out.
        message: usize,
    },
}
