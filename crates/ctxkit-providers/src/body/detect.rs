//! Tells the dialects apart by what only one of them writes.

use serde_json::Value;

use crate::{Dialect, host, json};

/// The dialect of a body or of a bare list. Plain text is written alike in several, and is taken
/// for OpenAI Chat.
pub(super) fn dialect(body: &Value) -> Dialect {
    let has = |names: &[&str]| names.iter().any(|name| body.get(name).is_some());
    let list = json::items(body.get("messages").unwrap_or(body));
    let any_part = |test: fn(&str, &Value) -> bool| {
        let mut parts = list.iter().flat_map(|message| host::parts(&message["content"]));
        parts.any(|part| test(json::text(&part["type"]), part))
    };
    if !has(&["messages"]) {
        if has(&["contents"]) || list.iter().any(|message| message.get("parts").is_some()) {
            return Dialect::Gemini;
        }
        let is_item = |item: &Value| item["type"].is_string() && item.get("tool_calls").is_none();
        if has(&["input", "previous_response_id", "conversation", "instructions"])
            || any_part(is_responses_part)
            || list.iter().any(is_item) && !any_part(is_anthropic_part)
        {
            return Dialect::OpenAiResponses;
        }
    }
    let tools = json::items(&body["tools"]);
    let is_chat = list.iter().any(is_chat_message)
        || tools.iter().any(|tool| tool.get("function").is_some())
        || any_part(|kind, _| kind.ends_with("_url") || kind == "file" || kind == "input_audio")
        || has(&["max_completion_tokens", "stream_options", "response_format", "n"]);
    // Gateways serve Claude as Chat too. Only there can a system message come first.
    let is_claude = json::text(&body["model"]).starts_with("claude")
        && has(&["max_tokens"])
        && list.first().is_none_or(|message| message["role"] != "system");
    let is_anthropic = is_claude
        || has(&["system", "anthropic_version", "stop_sequences", "mcp_servers", "thread"])
        || tools.iter().any(|tool| tool.get("name").is_some())
        || any_part(is_anthropic_part);
    if is_anthropic && !is_chat { Dialect::Anthropic } else { Dialect::OpenAiChat }
}

fn is_chat_message(message: &Value) -> bool {
    matches!(json::text(&message["role"]), "tool" | "developer" | "function")
        || message.get("tool_calls").is_some()
}

fn is_responses_part(kind: &str, _: &Value) -> bool {
    matches!(kind, "input_text" | "output_text" | "input_image" | "input_file")
}

fn is_anthropic_part(kind: &str, part: &Value) -> bool {
    kind.ends_with("tool_use")
        || kind.ends_with("tool_result")
        || matches!(kind, "image" | "document" | "redacted_thinking" | "search_result")
        || matches!(kind, "tool_addition" | "tool_removal" | "compaction" | "container_upload")
        // Mistral has a part of this name too, which holds a list.
        || part["thinking"].is_string()
}
