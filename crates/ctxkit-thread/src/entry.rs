use std::sync::Arc;

use ctxkit_core::{Block, ToolResult, Touch};

use crate::{
    Change, EntryId,
    event::{Answered, Kind, Outcome, Words},
};

/// What an entry is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum EntryKind {
    /// A message of the user's.
    Message,
    /// Text that the host put in on the user's side, such as a notification.
    Note,
    /// A version of a pin.
    Pin,
    /// A reply and the results of its calls.
    Step,
    /// A summary of earlier entries.
    Summary,
}

/// An entry as it was logged: whole, whatever the view shows of it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry {
    /// Its id.
    pub id: EntryId,
    /// What it is.
    pub kind: EntryKind,
    /// Its blocks, indexed as [`PartId`](crate::PartId)s are. A step has the reply's, then one
    /// result for each call; a pending call's result is empty.
    pub blocks: Vec<Block>,
    /// The files that it mentioned, or that its calls read or changed.
    pub touched: Vec<Touch>,
}

impl Entry {
    /// The text blocks, joined by line breaks. Results are left out.
    pub fn text(&self) -> String {
        self.blocks.iter().filter_map(Block::as_text).collect::<Vec<_>>().join("\n")
    }

    fn of_words(kind: EntryKind, words: &Words) -> Self {
        Self { id: words.id, kind, blocks: words.blocks.to_vec(), touched: words.touched.to_vec() }
    }

    fn of_text(id: EntryId, kind: EntryKind, text: &Arc<str>) -> Self {
        Self { id, kind, blocks: vec![Block::Text(text.clone())], touched: Vec::new() }
    }

    fn of_step(id: EntryId, reply: &[Block], answers: &[&Answered]) -> Self {
        let slots = reply.iter().filter_map(Block::as_call);
        let slots = slots.map(|call| ToolResult::new(call.id.clone(), None::<&str>).into());
        let mut blocks: Vec<Block> = reply.iter().cloned().chain(slots).collect();
        for answer in answers {
            if let Some(Block::ToolResult(result)) = blocks.get_mut(answer.slot.index()) {
                answer.fill(result);
            }
        }
        let touched = answers.iter().rev().flat_map(|answer| answer.touched.to_vec()).collect();
        Self { id, kind: EntryKind::Step, blocks, touched }
    }
}

impl Answered {
    pub(crate) fn fill(&self, result: &mut ToolResult) {
        result.content = self.content.clone();
        result.is_error = self.outcome != Outcome::Succeeded;
    }
}

/// Gathers events, newest first, into entries, newest first.
pub(crate) fn gather<'a>(events: impl Iterator<Item = &'a Kind>) -> impl Iterator<Item = Entry> {
    let mut answers = Vec::new();
    events.filter_map(move |kind| match kind {
        Kind::Said(words) => Some(Entry::of_words(EntryKind::Message, words)),
        Kind::Noted(words) => Some(Entry::of_words(EntryKind::Note, words)),
        Kind::Pinned { id, pin } => Some(Entry::of_text(*id, EntryKind::Pin, &pin.text)),
        Kind::Answered(answer) => {
            answers.push(&**answer);
            None
        }
        Kind::Replied(replied) => {
            Some(Entry::of_step(replied.id, &replied.reply.blocks, &std::mem::take(&mut answers)))
        }
        Kind::Changed { changes, .. } => changes.iter().rev().find_map(|change| match change {
            Change::Summarize { text, .. } => {
                Some(Entry::of_text(EntryId::SUMMARY, EntryKind::Summary, text))
            }
            _ => None,
        }),
        _ => None,
    })
}
