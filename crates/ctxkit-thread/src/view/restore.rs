//! Makes the changes of earlier requests again, on a history that was imported anew.

use std::mem;

use super::View;
use crate::{
    Change, Item,
    restoration::{Restoration, RestoredSummary},
};

impl View {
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
