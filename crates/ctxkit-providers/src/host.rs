//! What reading and editing a host's JSON has in common between dialects.

use std::{collections::HashMap, slice};

use ctxkit_core::{Accepts, Block, Content, ModelId, Role, ToolCall, ToolResult};
use serde_json::{Value, json};

use crate::{cache, json, opaque};

/// What OpenAI and Gemini accept, but for a rule or two of each. Many servers speak their dialects,
/// and some depend on getting back the very ids and names that they issued.
pub(crate) const LENIENT: Accepts = {
    let mut accepts = Accepts::COMMON;
    accepts.max_id_len = u32::MAX;
    accepts.any_id_character = true;
    accepts.repeated_ids = true;
    accepts.any_name = true;
    accepts.any_arguments = true;
    accepts.blank_text = true;
    accepts.empty_results = true;
    accepts.max_image_bytes = u32::MAX;
    accepts.max_image_side = u32::MAX;
    accepts.any_image = true;
    accepts.leading_reply = true;
    accepts.lone_reasoning = true;
    accepts.joined_replies = true;
    accepts
};

pub(crate) fn read_role(message: &Value) -> Role {
    match json::text(&message["role"]) {
        "system" | "developer" => Role::System,
        "assistant" | "model" => Role::Assistant,
        _ => Role::User,
    }
}

pub(crate) fn write_role(role: Role) -> &'static str {
    match role {
        Role::System => "system",
        Role::Assistant => "assistant",
        _ => "user",
    }
}

/// The parts of a `content`, where a string is one part.
pub(crate) fn parts(content: &Value) -> &[Value] {
    match content {
        Value::Null => &[],
        Value::Array(parts) => parts,
        one => slice::from_ref(one),
    }
}

pub(crate) fn read_text(part: &Value) -> Option<&str> {
    let is_text = matches!(json::text(&part["type"]), "text" | "input_text" | "output_text");
    part.as_str().or_else(|| part["text"].as_str().filter(|_| is_text))
}

pub(crate) fn opaque(part: &Value, model: &ModelId) -> Block {
    opaque::read(part, model).into()
}

/// A call of one of OpenAI's custom tools takes free text, which is no fault to be repaired. It is
/// read as the arguments `{"input": text}`.
pub(crate) fn custom_arguments(tool: &Value) -> String {
    json!({ "input": tool["input"] }).to_string()
}

pub(crate) fn edit_custom_call(tool: &mut Value, call: &ToolCall) {
    let arguments: Value = serde_json::from_str(&call.arguments).unwrap_or_default();
    json::set(tool, "name", &*call.name);
    json::set(tool, "input", arguments["input"].as_str().unwrap_or(&call.arguments));
}

/// The arguments of an OpenAI call. They are JSON in a string, but some hosts write the object.
pub(crate) fn read_arguments(arguments: &Value) -> String {
    match arguments {
        Value::String(_) | Value::Null => json::text(arguments).into(),
        object => object.to_string(),
    }
}

/// A call's arguments as an object. Those nested too deep for a `Value` become an empty one.
pub(crate) fn arguments_object(call: &ToolCall) -> Value {
    serde_json::to_value(json::Arguments::new(&call.arguments)).unwrap_or_else(|_| json!({}))
}

/// What identifies a piece of a result, whichever provider it has been marked for since it was read.
#[derive(PartialEq, Eq, Hash)]
enum Identity<'a> {
    Json(&'a str),
    Piece(&'a Content),
}

impl<'a> Identity<'a> {
    fn of(content: &'a Content) -> Self {
        match content {
            Content::Opaque(opaque) => Self::Json(&opaque.json),
            other => Self::Piece(other),
        }
    }
}

/// How a dialect reads and writes one part of a `content`.
pub(crate) trait Parts {
    /// The member of a result that holds its content.
    const RESULT: &str = "content";

    fn read(part: &Value, model: &ModelId) -> Block;

    fn write(block: &Block) -> Option<Value>;

    /// Reads a piece of a result.
    fn read_content(part: &Value, model: &ModelId) -> Content {
        match (part["type"] != "tool_result").then(|| Self::read(part, model)) {
            Some(Block::Text(text)) => text.into(),
            Some(Block::Image(image)) => image.into(),
            Some(Block::Opaque(opaque)) => Content::Opaque(opaque),
            _ => opaque::read(part, model).into(),
        }
    }

    fn read_result(call_id: &Value, holder: &Value, model: &ModelId) -> ToolResult {
        let content = match &holder[Self::RESULT] {
            Value::String(text) if text.is_empty() => &[],
            content => parts(content),
        };
        ToolResult::new(json::text(call_id), content.iter().map(|it| Self::read_content(it, model)))
    }

    /// The parts for `content`. Those that `old` has too keep their JSON.
    fn write_content<'a>(
        content: impl Iterator<Item = &'a Content> + Clone,
        old: &[Value],
    ) -> Vec<Value> {
        // Media is slow to read, and a cleared result is written again at every request.
        let has_media = content.clone().any(|content| content.as_text().is_none());
        let old = old.iter().filter(|it| it.is_object() && (has_media || read_text(it).is_some()));
        let anyone = ModelId::new("", "");
        let read: Vec<_> = old.map(|part| (Self::read_content(part, &anyone), part)).collect();
        let kept: HashMap<_, _> = read.iter().map(|(it, part)| (Identity::of(it), *part)).collect();
        let write = |content: &Content| match (kept.get(&Identity::of(content)), content) {
            (Some(&old), _) => Some(old.clone()),
            (None, Content::Image(image)) => Self::write(&image.clone().into()),
            (None, Content::Opaque(opaque)) => serde_json::from_str(&opaque.json).ok(),
            (None, _) => Self::write(&content.as_text()?.into()),
        };
        content.filter_map(write).collect()
    }

    /// Sets the content of `holder` to that of `result`.
    fn edit_result(holder: &mut Value, result: &ToolResult) {
        let old = &holder[Self::RESULT];
        let content = match &*result.content {
            [] if parts(old).is_empty() || old == "" => return,
            [Content::Text(text)] if !old.is_array() => Value::from(&**text),
            content => Self::write_content(content.iter(), parts(old)).into(),
        };
        json::set(holder, Self::RESULT, content);
    }

    /// Replaces or removes a part of a `content`. Text changes in place; any other new part takes
    /// over the old one's cache marker.
    fn edit(content: &mut Value, index: usize, block: Option<&Block>) {
        let text = block.and_then(Block::as_text);
        let parts = match (content, text) {
            (Value::Array(parts), _) => parts,
            (content, Some(text)) => return *content = text.into(),
            (content, None) => return *content = block.and_then(Self::write).into_iter().collect(),
        };
        let Some(part) = parts.get_mut(index) else { return };
        match (text, block.and_then(Self::write)) {
            (Some(text), _) if part.is_object() && read_text(part).is_some() => {
                json::set(part, "text", text);
            }
            (_, Some(mut new)) => {
                for name in cache::MARKERS {
                    if let Some(marker) = json::remove(part, name) {
                        json::set(&mut new, name, marker);
                    }
                }
                *part = new;
            }
            (_, None) => _ = parts.remove(index),
        }
    }
}
