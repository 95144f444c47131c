//! Compares the view with the history that was imported.

use std::{collections::HashSet, mem, ops::Range, sync::Arc};

use ctxkit_core::{Block, Edit, Message, Role};

use super::{Importer, Spot, SpotKind};
use crate::{EntryId, EntryKind, Item, PartId, View};

/// The edits of the first `spots` spots.
#[derive(Clone, Default)]
pub(super) struct Cache {
    edits: Arc<Vec<Edit>>,
    spots: usize,
}

impl Cache {
    pub(super) fn forget_from(&mut self, spot: usize) {
        if spot < self.spots {
            self.spots = 0;
        }
    }

    pub(super) fn update(
        &mut self,
        importer: &Importer,
        view: &View,
        offset: usize,
        has_changed: bool,
    ) -> Arc<Vec<Edit>> {
        if has_changed || self.spots == 0 {
            *self = Self::default();
        }
        let mut new = Vec::new();
        let is_final = write(importer, view, offset, self.spots, &mut new);
        if !new.is_empty() {
            Arc::make_mut(&mut self.edits).append(&mut new);
        }
        self.spots = if is_final { importer.spots.len() } else { 0 };
        self.edits.clone()
    }
}

/// Appends the edits of the spots from `first` on, and says whether they will stand when more
/// messages follow.
pub(super) fn write(
    importer: &Importer,
    view: &View,
    offset: usize,
    first: usize,
    edits: &mut Vec<Edit>,
) -> bool {
    let next = first.checked_sub(1).map_or(0, |last| importer.spots[last].end());
    let (has_reply, without_id) = (first > 0, &importer.without_id);
    let mut writer =
        Writer { view, without_id, offset, edits, next, has_reply, stranded: Vec::new() };
    if first == 0 {
        writer.edits.extend(opening(view).map(|message| Edit::Insert { before: offset, message }));
    }
    for spot in &importer.spots[first..] {
        writer.add(spot);
    }
    writer.remove(writer.next..importer.len);
    let is_final = !writer.is_in_summary();
    writer.reinsert(importer.len);
    is_final
}

struct Writer<'a> {
    view: &'a View,
    without_id: &'a HashSet<PartId>,
    offset: usize,
    edits: &'a mut Vec<Edit>,
    /// The first message that has had no spot yet.
    next: usize,
    /// Whether a reply has been shown, so that all of a summary's span lies behind.
    has_reply: bool,
    /// The system messages whose replies a summary has replaced, and that wait for the next one.
    stranded: Vec<usize>,
}

impl Writer<'_> {
    fn add(&mut self, spot: &Spot) {
        self.remove(self.next..spot.index);
        self.next = self.next.max(spot.end());
        match &spot.kind {
            SpotKind::Added(role, parts) => {
                let shown = parts.iter().filter_map(|id| self.shown(*id)).cloned().collect();
                self.insert(spot.index, *role, shown);
            }
            SpotKind::Message(role, parts) => self.message(spot, *role, parts),
        }
    }

    fn message(&mut self, spot: &Spot, role: Role, parts: &[Option<PartId>]) {
        let (view, index) = (self.view, spot.index);
        let is_shown = parts.iter().flatten().any(|id| self.shown(*id).is_some());
        if role == Role::Assistant && is_shown {
            self.reinsert(index);
            self.has_reply = true;
        }
        if role == Role::System && spot.entry.is_some_and(|id| view.item(id).is_some()) {
            let is_strict = !view.model().accepts.system_before_user;
            if is_strict && self.is_in_summary() {
                self.stranded.push(index);
                return self.remove(index..index + 1);
            } else if parts.is_empty() {
                return;
            }
        }

        let (first, mut stays, mut added) = (self.edits.len(), false, Vec::new());
        for (block, part) in parts.iter().enumerate().rev() {
            let part = part.and_then(|id| view.part(id));
            let with = match part.and_then(|part| Some((part, part.shown()?))) {
                Some((part, _)) if part.is_original() && !self.without_id.contains(&part.id()) => {
                    stays = true;
                    continue;
                }
                Some((part, shown)) if can_replace(part.original(), shown) => Some(shown.clone()),
                Some((_, shown)) => {
                    added.push(shown.clone());
                    None
                }
                None => None,
            };
            stays |= with.is_some();
            self.edits.push(Edit::Block { message: self.offset + index, block, with });
        }
        if !stays {
            self.edits.truncate(first);
            self.remove(index..index + 1);
        }
        added.reverse();
        self.insert(index + 1, Role::User, added);
    }

    fn shown(&self, id: PartId) -> Option<&Block> {
        self.view.part(id)?.shown()
    }

    fn remove(&mut self, messages: Range<usize>) {
        let Range { start, end } = self.offset + messages.start..self.offset + messages.end;
        match self.edits.last_mut() {
            _ if start >= end => {}
            Some(Edit::Remove(range)) if range.end == start => range.end = end,
            _ => self.edits.push(Edit::Remove(start..end)),
        }
    }

    fn insert(&mut self, before: usize, role: Role, blocks: Vec<Block>) {
        if !blocks.is_empty() {
            let (before, message) = (self.offset + before, Message::new(role, blocks));
            // Where a pin once stood among messages that a summary has replaced does not matter.
            match self.edits.last() {
                Some(Edit::Remove(range)) if range.end == before && self.is_in_summary() => {
                    let insert = Edit::Insert { before: range.start, message };
                    self.edits.insert(self.edits.len() - 1, insert);
                }
                _ => self.edits.push(Edit::Insert { before, message }),
            }
        }
    }

    fn is_in_summary(&self) -> bool {
        !self.has_reply && self.view.item(EntryId::SUMMARY).is_some()
    }

    fn reinsert(&mut self, before: usize) {
        let (offset, before) = (self.offset, self.offset + before);
        let reinsert = |index| Edit::Reinsert { before, message: offset + index };
        self.edits.extend(self.stranded.drain(..).map(reinsert));
    }
}

impl Spot {
    /// The index of the first message after it.
    fn end(&self) -> usize {
        self.index + usize::from(matches!(self.kind, SpotKind::Message(..)))
    }
}

/// The view's first message, if it is none of the host's: the summary, or the note before a reply.
fn opening(view: &View) -> Option<Message> {
    let is_shown = |item: &&Item| item.parts().iter().any(|part| part.shown().is_some());
    let first = view.items().iter().find(is_shown)?;
    let is_ours = first.id() == EntryId::SUMMARY
        || first.kind() == EntryKind::Step && !view.model().accepts.leading_reply;
    view.request().ok().filter(|_| is_ours)?.messages.first().cloned()
}

/// A host can put another block of the same kind in a block's place, or text in that of media.
fn can_replace(original: &Block, shown: &Block) -> bool {
    mem::discriminant(original) == mem::discriminant(shown)
        || matches!(original, Block::Image(_) | Block::Opaque(_))
}
