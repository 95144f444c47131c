//! Checks changes against the thread's promises, and applies them.

use std::{collections::HashSet, sync::Arc};

use ctxkit_core::{Accepts, Block, Content, PinKind, Role, ToolResult, internal::is_blank};

use super::{View, is_waiting};
use crate::{
    Change, EntryId, EntryKind, Item, Part, PartId, PartState, Rule, ThreadError, ThreadWording,
    repair::{Mended, Mender, is_object},
};

impl View {
    /// The block that `change` would show for its part. `None` for a change to whole entries.
    ///
    /// # Errors
    ///
    /// [`Refused`](ThreadError::Refused), with the rule that the change breaks.
    pub fn preview(&self, change: &Change) -> Result<Option<Block>, ThreadError> {
        let refuse = |rule| ThreadError::Refused { entry: change.entry(), rule };
        match change.part() {
            Some(part) => {
                let part = self.changeable(part, change).map_err(refuse)?;
                replacement(part, change, &self.wording).map(Some).map_err(refuse)
            }
            None => self.check_entries(change).map(|()| None).map_err(refuse),
        }
    }

    pub(super) fn changeable(&self, id: PartId, change: &Change) -> Result<&Part, Rule> {
        let item = self.item(id.entry()).ok_or(Rule::InView)?;
        let part = item.parts.get(id.index()).ok_or(Rule::InView)?;
        let is_skill = item.pin().is_some_and(|pin| pin.kind == PinKind::Skill);
        let unloads_skill = is_skill && matches!(change, Change::Clear { .. });
        if !unloads_skill && !matches!(change, Change::RefusedMedia(_)) {
            self.check_unprotected(item)?;
        }
        match part.state {
            PartState::Removed => Err(Rule::InView),
            PartState::Pending => Err(Rule::Pending),
            // What stands for it depends on the model, and a change has to hold for every model.
            _ if matches!(&part.original, Block::Opaque(opaque) if !opaque.is_media) => {
                Err(Rule::Kind)
            }
            _ => Ok(part),
        }
    }

    fn check_unprotected(&self, item: &Item) -> Result<(), Rule> {
        match (self.is_protected(item), item.kind) {
            (false, _) => Ok(()),
            (true, EntryKind::Message) => Err(Rule::LatestMessage),
            (true, _) => Err(Rule::Pin),
        }
    }

    fn check_entries(&self, change: &Change) -> Result<(), Rule> {
        let waiting = self.newest_step().filter(|step| is_waiting(step)).map(Item::id);
        match change {
            Change::Drop(id) if waiting == Some(*id) => Err(Rule::Pending),
            Change::Drop(id) => self.check_unprotected(self.item(*id).ok_or(Rule::InView)?),
            Change::Summarize { through, .. } if waiting.is_some_and(|id| id <= *through) => {
                Err(Rule::Pending)
            }
            Change::Summarize { text, .. } if is_blank(text) => Err(Rule::Blank),
            Change::Summarize { through, .. } => self.item(*through).map(drop).ok_or(Rule::InView),
            _ => Ok(()),
        }
    }

    /// Applies all of the changes or none. Changes to parts come first, whatever their order.
    pub(super) fn rewrite(&mut self, changes: &[Change]) -> Result<(), ThreadError> {
        changes.iter().try_for_each(|change| self.preview(change).map(drop))?;
        let mut dropped = Vec::new();
        let mut summary = None;
        let mut first = None;
        for change in changes {
            let start = match change {
                Change::Clear { part, .. }
                | Change::Shorten { part, .. }
                | Change::Arguments { part, .. }
                | Change::DropImages { part, .. }
                | Change::RefusedMedia(part) => self.change_part(*part, change),
                Change::DropReasoning(from) => self.drop_reasoning(*from),
                Change::Drop(id) => {
                    dropped.push(*id);
                    Some(id.part(0))
                }
                Change::Summarize { through, text } => {
                    summary = Some((*through, text));
                    Some(EntryId::SUMMARY.part(0))
                }
            };
            first = first.into_iter().chain(start).min();
        }
        self.remove_items(dropped);
        if let Some((through, text)) = summary {
            self.summarize(through, text, Self::is_protected);
        }
        if first.is_some() {
            self.changed(first);
        }
        if self.is_rewritten() {
            self.drop_superseded_pins();
        }
        Ok(())
    }

    /// Returns where the change starts to count: a reply is signed as a whole.
    pub(super) fn change_part(&mut self, id: PartId, change: &Change) -> Option<PartId> {
        let index = self.position(id.entry());
        self.unsettle(index);
        let item = self.items.get_mut(index)?;
        let is_result = id.index() >= item.reply_len;
        let part = item.parts.get_mut(id.index())?;
        let block = replacement(part, change, &self.wording).ok()?;
        let is_clear = matches!(change, Change::Clear { .. });
        part.show(block, if is_clear { PartState::Cleared } else { PartState::Shortened });
        self.cleared |= is_clear && is_result && Some(id.entry()) < self.last_reply;
        Some(if is_result { id } else { id.entry().part(0) })
    }

    pub(super) fn summarize(
        &mut self,
        through: EntryId,
        text: &Arc<str>,
        stays: impl Fn(&Self, &Item) -> bool,
    ) {
        self.unsettle(0);
        let covered = self.items.iter().take_while(|item| item.id <= through);
        self.remove_items(covered.filter(|item| !stays(self, item)).map(Item::id).collect());
        let part = Part::new(EntryId::SUMMARY.part(0), Block::Text(text.clone()), Mended::Same);
        self.items.insert(0, Item::new(EntryId::SUMMARY, EntryKind::Summary, vec![part]));
        (self.summarized_at, self.cleared) = (self.last_reply, false);
        // Choosing anew makes the choice depend on the view alone, not on what has left it.
        self.instructions = Default::default();
        for item in self.items.iter().filter(|item| item.is_instruction) {
            self.instructions.add(item, self.model.limits.window());
        }
    }

    pub(super) fn drop_superseded_pins(&mut self) {
        let superseded = std::mem::take(&mut self.superseded);
        if let Some(first) = self.remove_items(superseded) {
            self.changed(Some(first.part(0)));
        }
    }

    /// Removes those of `ids` that are in the view, and returns the first. Nothing before it is
    /// looked at, which keeps the folding of a long log linear.
    pub(super) fn remove_items(&mut self, mut ids: Vec<EntryId>) -> Option<EntryId> {
        ids.retain(|&id| self.item(id).is_some());
        ids.sort_unstable();
        let (&first, &last) = (ids.first()?, ids.last()?);
        let span = self.position(first)..=self.position(last);
        self.unsettle(*span.start());
        for item in self.items.extract_if(span, |item| ids.binary_search(&item.id).is_ok()) {
            for call in item.exchanges().filter_map(|(call, _)| call.current().as_call()) {
                self.call_ids.remove(&call.id);
            }
        }
        Some(first)
    }

    /// Notes a change at `start`, or in the preamble, and removes the reasoning bound to it.
    pub(super) fn changed(&mut self, start: Option<PartId>) {
        self.first_change = Some(self.first_change.map_or(start, |first| first.min(start)));
        let intact = self.bound.partition_point(|id| Some(id.part(0)) < start);
        for id in self.bound.split_off(intact) {
            if self.item(id).is_some() {
                self.remove_reasoning(self.position(id));
            }
        }
    }

    /// Returns where the first reasoning was removed.
    fn drop_reasoning(&mut self, from: EntryId) -> Option<PartId> {
        let from = self.position(from);
        let first = from + self.items[from..].iter().position(Item::has_reasoning)?;
        (first..self.items.len()).for_each(|index| self.remove_reasoning(index));
        Some(self.items[first].id.part(0))
    }

    pub(super) fn remove_reasoning(&mut self, index: usize) {
        self.unsettle(index);
        self.items[index].remove_reasoning();
    }
}

fn replacement(part: &Part, change: &Change, wording: &ThreadWording) -> Result<Block, Rule> {
    if let Change::Clear { note, .. }
    | Change::Shorten { note, .. }
    | Change::DropImages { note, .. } = change
        && is_blank(note)
    {
        return Err(Rule::Blank);
    }
    let with_content = |result: &ToolResult, content: Arc<[Content]>| {
        let mut result = result.clone();
        result.content = content;
        Block::ToolResult(result)
    };
    let without_media = |note: &Arc<str>| match (&part.original, part.current()) {
        (Block::ToolResult(_), Block::ToolResult(result)) => {
            let replace = |content: &Content| match content {
                Content::Image(_) => note.clone().into(),
                Content::Opaque(opaque) if opaque.is_media => note.clone().into(),
                _ => content.clone(),
            };
            Ok(with_content(result, result.content.iter().map(replace).collect()))
        }
        (Block::Opaque(_), _) | (_, Block::Image(_)) => Ok(Block::Text(note.clone())),
        _ => Err(Rule::Kind),
    };
    Ok(match (change, part.current()) {
        (Change::Clear { note, .. }, Block::ToolResult(result)) => {
            with_content(result, [note.clone().into()].into())
        }
        (Change::Clear { note, .. }, Block::Text(_) | Block::Image(_) | Block::Opaque(_)) => {
            Block::Text(note.clone())
        }
        (Change::DropImages { note, .. }, _) => without_media(note)?,
        (Change::RefusedMedia(_), _) => without_media(&wording.refused_media)?,
        (Change::Shorten { head, tail, note, .. }, current) => match (&part.original, current) {
            (Block::Text(text), _) => cut(text, *head, *tail, note)?.into(),
            (Block::ToolResult(original), Block::ToolResult(result)) => {
                let text = cut(&original.text(), *head, *tail, note)?.into();
                let whole = result.content.iter().filter(|it| it.as_text().is_none()).cloned();
                with_content(result, std::iter::once(text).chain(whole).collect())
            }
            // A result without a call is quoted after the cut, which so cannot harm the wrapper.
            (Block::ToolResult(orphan), _) => {
                let text = cut(&orphan.text(), *head, *tail, note)?.into();
                let (ids, repairs) = (&mut HashSet::new(), &mut Vec::new());
                let orphan = with_content(orphan, [text].into());
                let mut mender = Mender { wording, accepts: Accepts::COMMON, ids, repairs };
                match mender.block(part.id, Role::User, &orphan) {
                    Mended::Instead(quoted) => quoted,
                    _ => return Err(Rule::Kind),
                }
            }
            _ => return Err(Rule::Kind),
        },
        (Change::Arguments { arguments, .. }, Block::ToolCall(call)) => {
            let mut call = call.clone();
            call.arguments =
                is_object(arguments).then(|| arguments.clone()).ok_or(Rule::Arguments)?;
            call.into()
        }
        _ => return Err(Rule::Kind),
    })
}

fn cut(text: &str, head: usize, tail: usize, note: &str) -> Result<String, Rule> {
    let (head, rest) = text.split_at_checked(head).ok_or(Rule::Bounds)?;
    let tail = rest.len().checked_sub(tail).and_then(|at| rest.get(at..)).ok_or(Rule::Bounds)?;
    let pieces: Vec<_> = [head, note, tail].into_iter().filter(|it| !it.is_empty()).collect();
    Ok(pieces.join("\n"))
}
