//! Turns what models and tools really produce into blocks that the provider accepts.

use std::{collections::HashSet, fmt, sync::Arc};

use ctxkit_core::{
    Accepts, Block, Content, Image, Role, ToolCall, ToolResult, ToolSpec, internal::is_blank, quote,
};
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::{PartId, ThreadWording};

/// Something that a provider would have rejected, and that the view shows otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Repair {
    /// What was repaired.
    pub part: PartId,
    /// What was wrong, and what was done.
    pub kind: RepairKind,
}

impl Repair {
    pub(crate) fn new(part: PartId, kind: RepairKind) -> Self {
        Self { part, kind }
    }
}

impl fmt::Display for Repair {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.part, self.kind)
    }
}

/// What was wrong, and what was done.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RepairKind {
    /// Blank text was left out.
    BlankText,
    /// An empty message was given a note.
    EmptyMessage,
    /// A reply without text or calls was left out.
    EmptyReply,
    /// An empty result was given a note.
    EmptyResult,
    /// A repeated or malformed call id was replaced, or a result without an id was given the id
    /// of its call.
    CallId,
    /// A malformed tool name was rewritten.
    ToolName,
    /// Arguments that are no JSON object were wrapped in one.
    Arguments,
    /// An image that is damaged, too large for the provider, or in a reply or an error,
    /// was replaced by a note.
    Image,
    /// A result without a call became quoted text.
    OrphanResult,
    /// A result that was not next to its call was moved there.
    MovedResult,
    /// A call without a result was marked as interrupted.
    MissingResult,
    /// A call or reasoning in a message from the user's side was left out.
    Misplaced,
    /// A note was put before or after a reply, so that the user's side speaks first and last.
    Turn,
    /// A reply with more calls than the provider takes was split into several.
    ManyCalls,
}

impl fmt::Display for RepairKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::BlankText => "blank text was left out",
            Self::EmptyMessage => "an empty message was given a note",
            Self::EmptyReply => "a reply without text or calls was left out",
            Self::EmptyResult => "an empty result was given a note",
            Self::CallId => "a repeated or malformed call id was replaced",
            Self::ToolName => "a malformed tool name was rewritten",
            Self::Arguments => "arguments that are no JSON object were wrapped in one",
            Self::Image => "an image that providers reject was replaced by a note",
            Self::OrphanResult => "a result without a call became quoted text",
            Self::MovedResult => "a result was moved next to its call",
            Self::MissingResult => "a call without a result was marked as interrupted",
            Self::Misplaced => "a call or reasoning from the user's side was left out",
            Self::Turn => "a note was added so that the user's side speaks first and last",
            Self::ManyCalls => "a reply with too many calls was split",
        })
    }
}

/// What the view shows for a block.
pub(crate) enum Mended {
    Same,
    Instead(Block),
    Nothing,
}

/// Repairs the blocks of one entry.
pub(crate) struct Mender<'a> {
    pub(crate) wording: &'a ThreadWording,
    pub(crate) accepts: Accepts,
    /// The call ids in the view.
    pub(crate) ids: &'a mut HashSet<Arc<str>>,
    pub(crate) repairs: &'a mut Vec<Repair>,
}

impl Mender<'_> {
    /// Repairs a block of a message or a reply.
    pub(crate) fn block(&mut self, part: PartId, role: Role, block: &Block) -> Mended {
        let (kind, mended) = match block {
            Block::Text(text) if !self.accepts.blank_text && is_blank(text) => {
                (RepairKind::BlankText, Mended::Nothing)
            }
            Block::Image(image) if !self.takes_image(image, role == Role::Assistant) => {
                (RepairKind::Image, Mended::Instead(Block::Text(self.wording.bad_image.clone())))
            }
            Block::ToolCall(call) if role == Role::Assistant => return self.call(part, call),
            Block::ToolCall(_) | Block::Reasoning(_) if role != Role::Assistant => {
                (RepairKind::Misplaced, Mended::Nothing)
            }
            Block::ToolResult(result) => {
                let quoted = quote("tool_result", &[], &result.text());
                let text = format!("{}\n{quoted}", self.wording.orphan);
                (RepairKind::OrphanResult, Mended::Instead(text.into()))
            }
            _ => return Mended::Same,
        };
        self.report(part, kind);
        mended
    }

    fn call(&mut self, part: PartId, original: &ToolCall) -> Mended {
        let reported = self.repairs.len();
        let mut call = original.clone();
        let accepts = self.accepts;
        let must_be_new = !accepts.repeated_ids || accepts.distinct_ids_in_reply;
        if !accepts.takes_id(&call.id) || must_be_new && !self.ids.insert(call.id.clone()) {
            call.id = self.fresh_id(part);
            self.report(part, RepairKind::CallId);
        }
        if !accepts.any_name && !ToolSpec::is_valid_name(&call.name) {
            call.name = valid_name(&call.name).into();
            self.report(part, RepairKind::ToolName);
        }
        if !accepts.any_arguments && !is_object(&call.arguments) {
            let object = match is_blank(&call.arguments) {
                true => json!({}),
                false => json!({ "input": call.arguments }),
            };
            call.arguments = object.to_string().into();
            self.report(part, RepairKind::Arguments);
        }
        if self.repairs.len() == reported { Mended::Same } else { Mended::Instead(call.into()) }
    }

    fn fresh_id(&mut self, part: PartId) -> Arc<str> {
        let mut attempt = 0_usize;
        loop {
            let id = Arc::from(format!("call_{}_{}_{attempt}", part.entry(), part.index()));
            if self.ids.insert(Arc::clone(&id)) {
                return id;
            }
            attempt += 1;
        }
    }

    /// Repairs the result of the call that is shown with `call_id`.
    pub(crate) fn result(
        &mut self,
        part: PartId,
        call_id: &Arc<str>,
        result: &ToolResult,
    ) -> Mended {
        let may_be_blank = self.accepts.blank_text;
        let may_be_empty = self.accepts.empty_results && (may_be_blank || !result.is_error);
        let is_sound = |content: &Content| match content {
            Content::Image(image) => self.takes_image(image, result.is_error),
            _ => may_be_blank || !content.as_text().is_some_and(is_blank),
        };
        let mut mended = result.clone();
        mended.call_id = call_id.clone();
        if (may_be_empty || !result.content.is_empty()) && result.content.iter().all(is_sound) {
            let same = *call_id == result.call_id;
            return if same { Mended::Same } else { Mended::Instead(mended.into()) };
        }
        let mut kind = RepairKind::BlankText;
        let mut content = Vec::new();
        for piece in result.content.iter() {
            if is_sound(piece) {
                content.push(piece.clone());
            } else if let Content::Image(_) = piece {
                kind = RepairKind::Image;
                content.push(self.wording.bad_image.clone().into());
            }
        }
        if content.is_empty() {
            kind = RepairKind::EmptyResult;
            content.push(self.wording.no_output.clone().into());
        }
        self.report(part, kind);
        mended.content = content.into();
        Mended::Instead(mended.into())
    }

    fn takes_image(&self, image: &Image, is_misplaced: bool) -> bool {
        self.accepts.any_image || !is_misplaced && is_acceptable(image, self.accepts)
    }

    pub(crate) fn report(&mut self, part: PartId, kind: RepairKind) {
        self.repairs.push(Repair { part, kind });
    }
}

/// A full parse, since skipping over values would let lone surrogates and endless nesting through.
pub(crate) fn is_object(json: &str) -> bool {
    serde_json::from_str::<Map<String, Value>>(json).is_ok()
}

fn is_acceptable(image: &Image, accepts: Accepts) -> bool {
    let fits = |(width, height): (u32, u32)| width.max(height) <= accepts.max_image_side;
    image.base64().is_none_or(|data| {
        data.len() <= accepts.max_image_bytes as usize && image.dimensions().is_some_and(fits)
    })
}

fn is_id_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

fn valid_name(name: &str) -> String {
    let lead = (!name.starts_with(|c: char| c.is_ascii_alphabetic())).then_some('_');
    let rest = name.chars().map(|c| if is_id_char(c) { c } else { '_' });
    lead.into_iter().chain(rest).take(ToolSpec::MAX_NAME_LEN).collect()
}
