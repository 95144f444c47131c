use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{Block, HostMessage, Message};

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
    /// Replaces or removes one block, as [`HostMessage::edit`] does.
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

impl Edit {
    /// The history with `edits` made. A message that no edit names is moved, not converted.
    pub fn apply<M: HostMessage>(edits: &[Self], history: impl IntoIterator<Item = M>) -> Vec<M> {
        M::apply(edits, history.into_iter().collect())
    }

    /// Makes each edit, and nothing more.
    pub(crate) fn make<M: HostMessage>(edits: &[Self], history: Vec<M>) -> Vec<M> {
        let mut history: Vec<Option<M>> = history.into_iter().map(Some).collect();
        let (mut edited, mut next) = (Vec::new(), 0);
        for edit in edits {
            let keep_until = match edit {
                Self::Remove(range) => range.start,
                Self::Block { message, .. } => message.saturating_add(1),
                Self::Insert { before, .. } | Self::Reinsert { before, .. } => *before,
            };
            let kept = history.iter_mut().take(keep_until).skip(next);
            edited.extend(kept.filter_map(Option::take));
            next = next.max(keep_until);
            match edit {
                Self::Remove(range) => next = next.max(range.end),
                Self::Block { block, with, .. } => {
                    if let Some(message) = edited.last_mut() {
                        message.edit(*block, with.as_ref());
                    }
                }
                Self::Insert { message, .. } => edited.extend(M::write_after(&edited, message)),
                Self::Reinsert { message, .. } => {
                    edited.extend(history.get_mut(*message).and_then(Option::take));
                }
            }
        }
        edited.extend(history.into_iter().skip(next).flatten());
        edited
    }
}
