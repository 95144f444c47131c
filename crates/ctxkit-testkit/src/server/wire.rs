//! What differs between providers on the way out.

use std::fmt::Display;

use ctxkit_core::{Block, Reply, ToolCall, Usage};
use serde_json::{Map, Value};

use super::{Received, failure::Failure};
use crate::{check::Violation, seal::Scrutiny};

/// A reply to be written.
pub(super) struct Answer<'a> {
    pub(super) to: &'a Received,
    /// How many requests came before, which makes ids unique.
    pub(super) serial: usize,
    pub(super) model: &'a str,
    pub(super) reply: &'a Reply,
    pub(super) usage: Usage,
}

pub(super) trait Wire: Sync {
    /// The key that a request carries.
    fn key<'a>(&self, request: &'a Received) -> Option<&'a str> {
        request.header("authorization")?.strip_prefix("Bearer ")
    }

    fn is_streamed(&self, request: &Received) -> bool {
        request.body["stream"] == true
    }

    /// How closely it looks at reasoning, for a model that binds it or does not.
    fn scrutiny(&self, _binds: bool) -> Scrutiny {
        Scrutiny::None
    }

    /// Applies the rules that a body alone does not decide.
    fn review(&self, _request: &Received, _violations: &mut Vec<Violation>) {}

    /// Makes a reply one that this provider could give, before it is signed.
    fn adapt(&self, _blocks: &mut Vec<Block>) {}

    fn whole(&self, answer: &Answer<'_>) -> Value;

    /// The events of a stream, each with its framing.
    fn stream(&self, answer: &Answer<'_>) -> Vec<String>;

    fn error(&self, failure: &Failure) -> Value;

    /// The end of a stream that fails.
    fn error_events(&self, failure: &Failure) -> String {
        data(self.error(failure))
    }
}

/// A server-sent event without a name.
pub(super) fn data(payload: impl Display) -> String {
    format!("data: {payload}\n\n")
}

/// A server-sent event whose name is also its payload's `type`.
pub(super) fn event(name: &str, mut payload: Value) -> String {
    payload["type"] = name.into();
    format!("event: {name}\n{}", data(payload))
}

/// Text in up to three pieces, so that a client has to join them.
pub(super) fn pieces(text: &str) -> impl Iterator<Item = &str> {
    let [first, second] = [1, 2].map(|thirds| text.floor_char_boundary(text.len() * thirds / 3));
    [&text[..first], &text[first..second], &text[second..]].into_iter().filter(|it| !it.is_empty())
}

/// A call's arguments, for a dialect in which they cannot be anything but an object.
pub(super) fn arguments(call: &ToolCall) -> Map<String, Value> {
    serde_json::from_str(&call.arguments).unwrap_or_default()
}

/// All of a reply's text and all of its reasoning, for a dialect that has one field for each.
pub(super) fn text_and_reasoning(reply: &Reply) -> (String, String) {
    let reasoning = reply.blocks.iter().filter_map(|block| match block {
        Block::Reasoning(reasoning) => Some(&*reasoning.text),
        _ => None,
    });
    (reply.blocks.iter().filter_map(Block::as_text).collect(), reasoning.collect())
}

/// An opaque block as it goes on the wire.
pub(super) fn opaque(block: &Block) -> Option<Value> {
    let Block::Opaque(opaque) = block else { return None };
    serde_json::from_str(&opaque.json).ok().filter(Value::is_object)
}
