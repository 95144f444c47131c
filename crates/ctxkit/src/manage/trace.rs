use std::{collections::VecDeque, mem};

use ctxkit_core::{Block, Message, Role};
use ctxkit_thread::{EntryId, PartId, View};

use crate::Edit;

/// Where the blocks of one of the host's messages are in the thread.
#[derive(Clone, Default)]
pub(super) struct Trace {
    /// The entry that the message opened, if any.
    pub(super) entry: Option<EntryId>,
    /// For each block its part, or `None` if it cannot stay where it is.
    pub(super) parts: Vec<Option<PartId>>,
    /// The parts that follow the message as a new one.
    pub(super) added: Vec<PartId>,
    pub(super) has_moved_results: bool,
}

impl Trace {
    /// Appends the edits that make the message, which is at this index, what `view` shows of it.
    pub(super) fn edits(&self, view: &View, message: usize, edits: &mut Vec<Edit>) {
        let (first, mut stays, mut added) = (edits.len(), false, VecDeque::new());
        for (block, part) in self.parts.iter().enumerate().rev() {
            let part = part.and_then(|id| view.part(id));
            let with = match part.and_then(|part| Some((part, part.shown()?))) {
                Some((part, _)) if part.is_original() => {
                    stays = true;
                    continue;
                }
                Some((part, shown)) if can_replace(part.original(), shown) => Some(shown.clone()),
                Some((_, shown)) => {
                    added.push_front(shown.clone());
                    None
                }
                None => None,
            };
            stays |= with.is_some();
            edits.push(Edit::Block { message, block, with });
        }
        if !stays {
            edits.truncate(first);
            match edits.last_mut() {
                Some(Edit::Remove(range)) if range.end == message => range.end += 1,
                _ => edits.push(Edit::Remove(message..message + 1)),
            }
        }
        added.extend(self.added.iter().filter_map(|id| view.part(*id)?.shown()).cloned());
        if !added.is_empty() {
            edits.push(Edit::Insert {
                before: message + 1,
                message: Message::new(Role::User, added),
            });
        }
    }
}

fn can_replace(original: &Block, shown: &Block) -> bool {
    mem::discriminant(original) == mem::discriminant(shown) || matches!(original, Block::Image(_))
}
