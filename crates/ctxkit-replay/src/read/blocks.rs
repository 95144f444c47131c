//! Content, which the formats spell in ways that are alike and never clash.

use std::sync::Arc;

use ctxkit_core::{Block, Content, Image, Reasoning, Tokens, ToolCall, ToolResult, Usage};
use serde_json::Value;

use super::json::Fields as _;
use crate::Run;

/// The blocks of a string, a block or a list of blocks. Unknown ones are left out.
pub(super) fn blocks(content: &Value) -> Vec<Block> {
    // Many writers put an empty string where a reply has only calls.
    pieces(content).iter().filter_map(block).filter(|block| block.as_text() != Some("")).collect()
}

/// The text in such content, joined by line breaks.
pub(super) fn text(content: &Value) -> Arc<str> {
    blocks(content).iter().filter_map(Block::as_text).collect::<Vec<_>>().join("\n").into()
}

pub(super) fn call(id: &str, name: &str, arguments: &Value) -> ToolCall {
    let arguments = match arguments {
        Value::String(text) => text.clone(),
        Value::Null => "{}".into(),
        other => other.to_string(),
    };
    ToolCall::new(id, name, arguments)
}

/// An entry of a list of calls, under any of the names that harnesses give its three fields.
pub(super) fn listed_call(entry: &Value) -> ToolCall {
    let tool = entry.get("function").filter(|function| function.is_object()).unwrap_or(entry);
    let id = entry.first(&["id", "tool_call_id", "toolCallId", "call_id"]);
    let name = tool.first(&["name", "function_name", "function", "tool_name", "toolName"]);
    let arguments = tool.first(&["arguments", "args", "input", "parameters"]);
    call(id.as_str().unwrap_or_default(), name.as_str().unwrap_or_default(), arguments)
}

pub(super) fn result(call_id: &str, content: &Value) -> ToolResult {
    let piece = |value: &Value| match block(value) {
        Some(Block::Text(text)) => Some(Content::Text(text)),
        Some(Block::Image(image)) => Some(Content::Image(image)),
        // What has no type is no block, but the tool's own data.
        None if value.get("type").is_none() && !value.is_null() => Some(value.to_string().into()),
        _ => None,
    };
    ToolResult::new(call_id, pieces(content).iter().filter_map(piece))
}

pub(super) fn reasoning(text: impl Into<Arc<str>>, signature: &Value) -> Block {
    let mut reasoning = Reasoning::new(Run::recorded_model(), text);
    reasoning.signature = signature.as_str().map(Arc::from);
    reasoning.into()
}

/// The usage of a writer whose `input` leaves out what the cache read and wrote.
pub(super) fn usage_beside_cache(usage: &Value, keys: [&str; 4]) -> Option<Usage> {
    let [input, read, write, output] = keys.map(|key| Tokens::new(usage.number(key)));
    reported(Usage::new(input + read + write, output).with_cache(read, write))
}

/// Writers put zeros where a provider reported nothing.
pub(super) fn reported(usage: Usage) -> Option<Usage> {
    (!usage.prompt.is_zero()).then_some(usage)
}

fn pieces(content: &Value) -> &[Value] {
    content.as_array().map_or(std::slice::from_ref(content), Vec::as_slice)
}

fn block(value: &Value) -> Option<Block> {
    let text = |key| value[key].as_str().map(Block::text);
    match value.text("type") {
        "text" | "input_text" | "output_text" | "summary_text" => text("text"),
        "" => value.as_str().map(Block::text),
        "image" | "input_image" | "image_url" => Some(image(value).into()),
        "thinking" | "redacted_thinking" => {
            let signature = value.first(&["signature", "thinkingSignature", "data"]);
            Some(reasoning(value.text("thinking"), signature))
        }
        "reasoning" => Some(reasoning(value.text("reasoning"), &value["signature"])),
        // Inspect AI gives this type to a tool that the provider ran, which is no call of the host's.
        "tool_use" if value.get("tool_type").is_some() => None,
        "tool_use" | "toolCall" | "tool_call" => Some(listed_call(value).into()),
        "tool_result" => {
            let result = result(value.text("tool_use_id"), &value["content"]);
            Some(result.with_error(value["is_error"] == true).into())
        }
        _ => None,
    }
}

fn image(value: &Value) -> Image {
    let urls = [
        &value["image_url"],
        &value["image_url"]["url"],
        &value["source"]["url"],
        &value["image"],
        &value["url"],
    ];
    match urls.into_iter().find_map(Value::as_str) {
        Some(url) => Image::from_url(url),
        None => {
            let data = value.get("source").unwrap_or(value).first(&["data", "base64"]);
            Image::from_base64(data.as_str().unwrap_or_default())
        }
    }
}
