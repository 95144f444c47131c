//! Makes the changes of earlier requests again, on a history that was imported anew.

use std::{mem, ops::RangeInclusive, sync::Arc};

use serde::{Deserialize, Serialize};

use super::View;
use crate::{Change, EntryId, Item, PartState, item::is_reasoning};

/// Changes that the provider has already seen. Making them again is no rewrite, so it costs no
/// reasoning and no cache. A change that no longer applies is skipped.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Restoration {
    /// The summary.
    pub summary: Option<RestoredSummary>,
    /// Changes to parts, and entries to drop.
    pub changes: Vec<Change>,
    /// The entries whose reasoning was removed.
    pub without_reasoning: Vec<RangeInclusive<EntryId>>,
    /// What [`View::has_cleared`] said.
    pub has_cleared: bool,
}

/// A summary, with all that decided what it left in the view.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RestoredSummary {
    /// All that the model reads of it.
    pub text: Arc<str>,
    /// The last entry that it replaces.
    pub through: EntryId,
    /// The entries up to that one, other than pins, that stay.
    pub kept: Vec<EntryId>,
    /// The newest reply at the time that it was made.
    pub made_after: Option<EntryId>,
}

impl View {
    /// The ranges of entries whose reasoning was removed, each as long as it can be.
    #[doc(hidden)]
    pub fn without_reasoning(&self) -> Vec<RangeInclusive<EntryId>> {
        let was_removed = |item: &Item| {
            item.parts.iter().any(|it| it.state == PartState::Removed && is_reasoning(&it.original))
        };
        let range = |run: &[Item]| {
            let mut ids = run.iter().filter(|item| was_removed(item)).map(Item::id);
            let first = ids.next()?;
            Some(first..=ids.next_back().unwrap_or(first))
        };
        self.items.split(Item::has_reasoning).filter_map(range).collect()
    }

    pub(super) fn restore(&mut self, restoration: &Restoration) {
        if let Some(RestoredSummary { text, through, kept, made_after }) = &restoration.summary {
            self.summarize(*through, text, |_, item| item.pin.is_some() || kept.contains(&item.id));
            self.summarized_at = *made_after;
        }
        let mut dropped = Vec::new();
        for change in &restoration.changes {
            match (change, change.part()) {
                (Change::Drop(id), _) if self.preview(change).is_ok() => dropped.push(*id),
                (_, Some(part)) if self.changeable(part, change).is_ok() => {
                    self.change_part(part, change);
                }
                _ => {}
            }
        }
        self.remove_items(dropped);
        for range in &restoration.without_reasoning {
            for index in self.position(*range.start())..self.position(range.end().next()) {
                self.remove_reasoning(index);
            }
        }
        let bound = mem::take(&mut self.bound).into_iter();
        self.bound = bound.filter(|id| self.item(*id).is_some_and(Item::has_reasoning)).collect();
        self.cleared = restoration.has_cleared;
    }
}
