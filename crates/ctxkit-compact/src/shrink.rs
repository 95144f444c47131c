//! Turns the reductions of a plan into changes of a thread, with their placeholders.

use std::sync::Arc;

use ctxkit_core::{Block, Share, TokenCounter, Tokens};
use ctxkit_thread::{Change, Part, PartId, PartState, Rule, ThreadError, View};
use serde_json::{Value, json};

use crate::{
    CompactWording, excerpt, floor,
    note::{Notes, bracketed},
    plan::Reduction,
};

/// Strings of arguments that are no longer than this are never cut: they are paths and names.
const SHORT_STRING: usize = 120;
/// Providers allow no longer name for a tool.
const MAX_NAME: usize = 64;

pub(crate) struct Shrinker<'a> {
    view: &'a View,
    wording: &'a CompactWording,
    notes: Notes<'a>,
}

impl<'a> Shrinker<'a> {
    pub(crate) fn new(view: &'a View, wording: &'a CompactWording) -> Self {
        Self { view, wording, notes: Notes::new(view, wording) }
    }

    /// The change that `step` stands for, unless it would make nothing smaller.
    pub(crate) fn change(&self, reduction: Reduction) -> Result<Option<Change>, ThreadError> {
        let (part, change) = match reduction {
            Reduction::Drop(entry) => {
                return self.view.preview(&Change::Drop(entry)).map(|_| Some(Change::Drop(entry)));
            }
            Reduction::Clear(id) | Reduction::Shorten(id, _) | Reduction::DropImages(id)
                if is_note(self.part(id)?) =>
            {
                return Ok(None);
            }
            Reduction::Clear(id) => (self.part(id)?, self.clear(id)?),
            Reduction::Shorten(id, tokens) => {
                (self.part(id)?, self.shorten(self.part(id)?, tokens)?)
            }
            Reduction::DropImages(id) => {
                let shown = self.part(id)?.shown();
                let template = match shown.is_some_and(|it| it.media_count() > it.images().count())
                {
                    true => &self.wording.media_dropped,
                    false => &self.wording.image_dropped,
                };
                let note = self.note(template, id, 0);
                (self.part(id)?, Change::DropImages { part: id, note })
            }
        };
        let (instead, shown) = (self.view.preview(&change)?, part.shown());
        let shrinks = instead.zip(shown).is_some_and(|(instead, shown)| {
            instead.media_count() < shown.media_count()
                || part.state() != PartState::Cleared
                    && self.view.counter().block(&instead) < part.tokens()
        });
        Ok(shrinks.then_some(change))
    }

    fn part(&self, id: PartId) -> Result<&'a Part, ThreadError> {
        self.view.part(id).ok_or(ThreadError::Refused { entry: id.entry(), rule: Rule::InView })
    }

    fn clear(&self, part: PartId) -> Result<Change, ThreadError> {
        let skill = self.view.item(part.entry()).filter(|item| floor::is_skill(item));
        let note = match skill.and_then(|item| item.pin()) {
            Some(pin) => bracketed(&self.wording.skill_unloaded.replace("{key}", &pin.key)),
            None => {
                let template = match self.tool(part) {
                    Some(tool) => &self.wording.cleared_result.replace("{tool}", tool),
                    None => &*self.wording.cleared,
                };
                self.note(template, part, bytes(self.part(part)?.original()))
            }
        };
        Ok(Change::Clear { part, note })
    }

    fn shorten(&self, part: &Part, tokens: Tokens) -> Result<Change, ThreadError> {
        let (id, counter) = (part.id(), &**self.view.counter());
        let shown = part.shown().unwrap_or(part.original());
        let text = match (part.original(), shown) {
            (Block::ToolCall(original), Block::ToolCall(call)) => {
                let room = tokens - (part.tokens() - counter.text(&call.arguments));
                let arguments = self.arguments(id, &original.arguments, room).into();
                return Ok(Change::Arguments { part: id, arguments });
            }
            (Block::ToolResult(result), _) => result.text(),
            (original, _) => original.as_text().unwrap_or_default().into(),
        };
        let note = |left_out| self.note(&self.wording.shortened, id, left_out);

        // What stays whatever the cut: the note, any images, and the quoting of an orphan result.
        let padded = format!("\n{}\n", note(text.len())).into();
        let bare =
            self.view.preview(&Change::Shorten { part: id, head: 0, tail: 0, note: padded })?;
        let mut room = tokens - bare.map(|bare| counter.block(&bare)).unwrap_or_default();
        if shown.media_count() > 0 {
            // An image or a document that takes all the room is no reason to lose the words that go with it.
            room = room.max(tokens * Share::percent(25));
        }
        let gap = excerpt::middle(&text, room, counter);
        let note = gap.filled(&note(gap.range.len())).trim().into();
        Ok(Change::Shorten {
            part: id,
            head: gap.range.start,
            tail: text.len() - gap.range.end,
            note,
        })
    }

    /// Cuts the long strings of a JSON object ever shorter until it fits, so that its keys and short
    /// values stay readable. What is long for another reason is quoted in part.
    fn arguments(&self, id: PartId, json: &str, room: Tokens) -> String {
        let counter: &dyn TokenCounter = &**self.view.counter();
        if let Ok(object @ Value::Object(_)) = serde_json::from_str(json) {
            let mut longest = excerpt::head(json, room, counter).len();
            loop {
                let mut shorter = object.clone();
                self.cut_strings(id, &mut shorter, longest.max(SHORT_STRING));
                let shorter = shorter.to_string();
                if counter.text(&shorter) <= room {
                    return shorter;
                } else if longest <= SHORT_STRING {
                    break;
                }
                longest = longest * 2 / 3;
            }
        }
        let note = |left_out| self.note(&self.wording.shortened, id, left_out);
        // Half, since quoting it again can double it.
        let room = (room - counter.text(&note(json.len()))).scale(0.5);
        let start = excerpt::head(json, room, counter);
        json!({ "input": format!("{start}{}", note(json.len() - start.len())) }).to_string()
    }

    fn cut_strings(&self, id: PartId, value: &mut Value, longest: usize) {
        match value {
            Value::String(text) if text.len() > longest => {
                let head = text.floor_char_boundary(longest / 2);
                let tail = text.ceil_char_boundary(text.len() - longest / 2);
                let note = self.note(&self.wording.shortened, id, tail - head);
                if note.len() < tail - head {
                    text.replace_range(head..tail, &note);
                }
            }
            Value::Array(items) => {
                items.iter_mut().for_each(|it| self.cut_strings(id, it, longest))
            }
            Value::Object(map) => map.values_mut().for_each(|it| self.cut_strings(id, it, longest)),
            _ => {}
        }
    }

    fn note(&self, template: &str, id: PartId, bytes: usize) -> Arc<str> {
        self.notes.about(Some(id), template, bytes)
    }

    /// The name of the tool that returned this part, if it is a result.
    fn tool(&self, id: PartId) -> Option<&'a str> {
        let (call, _) = self.view.item(id.entry())?.exchanges().find(|it| it.1.id() == id)?;
        let name = &*call.original().as_call()?.name;
        Some(&name[..name.floor_char_boundary(MAX_NAME)])
    }
}

/// Whether all that the part shows is a note, for an image that is gone or a block that this model
/// cannot read.
fn is_note(part: &Part) -> bool {
    matches!(part.shown(), Some(Block::Text(_)))
        && !matches!(part.original(), Block::Text(_) | Block::ToolResult(_))
}

/// The size of a block's content. Unlike a count of tokens, it is the same for every model.
fn bytes(block: &Block) -> usize {
    let text = match block {
        Block::ToolResult(result) => result.text().len(),
        _ => block.as_text().map_or(0, str::len),
    };
    let media = block.opaques().filter(|opaque| opaque.is_media).map(|opaque| &*opaque.json);
    let encoded = block.images().filter_map(|image| image.base64()).chain(media);
    text + encoded.map(|base64| base64.len() / 4 * 3).sum::<usize>()
}
