//! Finds the list of messages in a body, and checks that it is one.

use serde_json::{Value, json};

use super::InvalidRequest;
use crate::{Dialect, json};

/// The member of a body that holds its history.
pub(super) fn list_name(dialect: Dialect) -> &'static str {
    match dialect {
        Dialect::OpenAiResponses => "input",
        Dialect::Gemini => "contents",
        _ => "messages",
    }
}

/// Takes the messages out of a body or a bare list, and leaves null in their place.
pub(super) fn take_messages(
    dialect: Dialect,
    body: &mut Value,
) -> Result<Vec<Value>, InvalidRequest> {
    let name = list_name(dialect);
    let is_whole = body.is_object();
    let list = if is_whole { body.get_mut(name).map(Value::take) } else { Some(body.take()) };
    let messages = match (dialect, list.unwrap_or_default()) {
        (_, Value::Array(messages)) => messages,
        (Dialect::OpenAiResponses, Value::Null) if is_whole => Vec::new(),
        (Dialect::OpenAiResponses, Value::String(text)) if is_whole => {
            vec![json!({ "role": "user", "content": text })]
        }
        (Dialect::Gemini, turn @ Value::Object(_)) => vec![turn],
        _ => return Err(InvalidRequest::shape(name, "expected a list")),
    };
    for (index, message) in messages.iter().enumerate() {
        if let Some((member, cause)) = fault(dialect, message) {
            return Err(InvalidRequest::shape(format!("{name}[{index}]{member}"), cause));
        }
    }
    Ok(messages)
}

/// The member of a message that is wrong, and what was expected of it.
fn fault(dialect: Dialect, message: &Value) -> Option<(&'static str, String)> {
    if !message.is_object() {
        return Some(("", "expected an object".into()));
    }
    let roles: &[&str] = match dialect {
        Dialect::Anthropic => &["user", "assistant", "system"],
        Dialect::OpenAiResponses if message["role"].is_null() => {
            let is_item = message["type"].is_string() || message["id"].is_string();
            return (!is_item).then(|| ("", "expected a `role` or a `type`".into()));
        }
        Dialect::OpenAiResponses => &["user", "assistant", "system", "developer"],
        Dialect::Gemini => {
            if !matches!(message["parts"], Value::Array(_) | Value::Object(_) | Value::Null) {
                return Some((".parts", "expected a list".into()));
            }
            if json::text(&message["role"]).is_empty() {
                return None;
            }
            &["user", "model", "function", "tool"]
        }
        _ => &["system", "developer", "user", "assistant", "tool", "function"],
    };
    if !roles.contains(&json::text(&message["role"])) {
        return Some((".role", format!("expected one of {}", roles.join(", "))));
    }
    let is_content = matches!(message["content"], Value::Null | Value::String(_) | Value::Array(_));
    (!is_content).then(|| (".content", "expected a string or a list".into()))
}
