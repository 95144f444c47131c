//! Turns what a server returns into what the model reads. Nothing is cut here: the transport bounds
//! a message, and the compaction policy shortens a result after it is logged.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use ctxkit_core::{Content, Image, ToolOutput, internal::fill};
use serde_json::{Map, Value};

use crate::ToolWording;

/// The output for the `result` of a call. `reader` is the tool that reads resources, if it is offered.
pub(super) fn output(result: &Value, reader: Option<&str>, wording: &ToolWording) -> ToolOutput {
    let structured = result.get("structuredContent").filter(|it| !it.is_null());
    let blocks = match &result["content"] {
        Value::Array(blocks) => blocks.as_slice(),
        Value::Null if structured.is_some() || result.as_object().is_some_and(Map::is_empty) => &[],
        // The protocol has no such result, but the model may make sense of it.
        _ => std::slice::from_ref(result),
    };
    let mut output = ToolOutput::new(blocks.iter().map(|it| block(it, wording)));
    if let Some(structured) = structured.filter(|it| !repeats(it, blocks)) {
        output.content.push(structured.to_string().into());
    }
    if let Some(reader) = reader.filter(|_| blocks.iter().any(|it| it["type"] == "resource_link")) {
        output.content.push(fill(&wording.resource_links, &[("tool", &reader)]).into());
    }
    output.is_error = result["isError"] == true;
    output
}

/// Whether `structured` says only what `blocks` do, as the protocol advises. SDKs wrap a value
/// that is not an object in one, and give each item of a list a block of its own.
fn repeats(structured: &Value, blocks: &[Value]) -> bool {
    let holds = |block: &Value, value: &Value| {
        let parses_to = |text| serde_json::from_str::<Value>(text).is_ok_and(|it| it == *value);
        block == value
            || block["text"].as_str().is_some_and(|text| value == text || parses_to(text))
    };
    let is_repeat = |value: &Value| {
        let is_listed = |items: &Vec<Value>| {
            !items.is_empty()
                && items.len() == blocks.len()
                && blocks.iter().zip(items).all(|(block, item)| holds(block, item))
        };
        blocks.iter().any(|block| holds(block, value)) || value.as_array().is_some_and(is_listed)
    };
    let wrapper = structured.as_object().filter(|fields| fields.len() == 1);
    is_repeat(structured) || wrapper.is_some_and(|fields| fields.values().all(is_repeat))
}

fn block(block: &Value, wording: &ToolWording) -> Content {
    match (block["type"].as_str(), block["text"].as_str(), block["data"].as_str()) {
        (Some("text"), Some(text), _) => text.into(),
        (Some("image" | "audio"), _, Some(data)) => binary(data, &block["mimeType"], wording),
        (Some("resource"), ..) => resource(&block["resource"], wording),
        (Some("resource_link"), ..) => describe_resource(block).into(),
        _ => block.to_string().into(),
    }
}

/// The contents of a resource, under its URI.
pub(super) fn resource(contents: &Value, wording: &ToolWording) -> Content {
    let content = match (contents["text"].as_str(), contents["blob"].as_str()) {
        (Some(text), _) => text.into(),
        (None, Some(blob)) => binary(blob, &contents["mimeType"], wording),
        (None, None) => return contents.to_string().into(),
    };
    match (content.as_text(), contents["uri"].as_str()) {
        (Some(text), Some(uri)) => format!("{uri}\n{text}").into(),
        _ => content,
    }
}

/// One line of JSON on a resource, a link to one or a template.
pub(super) fn describe_resource(resource: &Value) -> String {
    let keys = ["uri", "uriTemplate", "name", "description", "mimeType", "size"];
    let fields = keys.into_iter().filter_map(|key| Some((key.into(), resource.get(key)?.clone())));
    Value::Object(fields.collect()).to_string()
}

/// An image or text if that is what the bytes are, whatever their declared `kind`, or else a note.
fn binary(base64: &str, kind: &Value, wording: &ToolWording) -> Content {
    let image = Image::from_base64(base64);
    if image.media_type().is_some() {
        return image.into();
    }
    let text = BASE64_STANDARD.decode(base64).ok().and_then(|it| String::from_utf8(it).ok());
    let note = || fill(&wording.unreadable, &[("kind", &kind.as_str().unwrap_or("binary"))]);
    text.filter(|text| !text.contains('\0')).unwrap_or_else(note).into()
}
