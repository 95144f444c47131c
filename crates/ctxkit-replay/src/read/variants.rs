//! Harnesses save lists that are almost in a provider's dialect.
//!
//! The variants that we know are rewritten as the dialect has them. Any other place where calls or
//! results may lie is refused, since the dialect's reader would pass over them in silence.

use serde_json::{Map, Value, json};

use super::{ReadErrorKind, blocks::listed_call, cline, json::Fields as _};

const ROLES: [&str; 6] = ["system", "developer", "user", "assistant", "model", "tool"];

/// Fields of a message, in lower case and without separators, that hold calls or results.
const TOOL_FIELDS: [&str; 8] = [
    "toolcall",
    "toolcalls",
    "toolinvocations",
    "toolresults",
    "toolresponses",
    "tooluses",
    "functioncalls",
    "functionresponses",
];

pub(super) fn standardize(list: &mut [Value]) -> Result<(), ReadErrorKind> {
    for (index, message) in list.iter_mut().enumerate() {
        let not_an_object = || ReadErrorKind::in_message(index, "it is not a JSON object");
        let fields = message.as_object_mut().ok_or_else(not_an_object)?;
        standardize_role(fields);
        standardize_calls(fields);
        standardize_result(fields);
        check(index, message)?;
    }
    cline::standardize(list);
    Ok(())
}

fn standardize_role(message: &mut Map<String, Value>) {
    let Some(Value::String(role)) = message.get_mut("role") else { return };
    let lower = role.trim().to_ascii_lowercase();
    if ROLES.contains(&&*lower) {
        *role = lower;
    } else if lower == "function" {
        // Before calls had ids, a result named its function.
        let is_gemini = message.contains_key("parts");
        message.insert("role".into(), if is_gemini { "user" } else { "tool" }.into());
        let name = message.get("name").cloned().unwrap_or_default();
        message.entry("tool_call_id").or_insert(name);
    }
    // SWE-agent writes a list of one id.
    if let Some(id) = message.get("tool_call_ids").and_then(|ids| ids.get(0)).cloned() {
        message.entry("tool_call_id").or_insert(id);
    }
}

fn standardize_calls(message: &mut Map<String, Value>) {
    if let Some(call @ Value::Object(_)) = message.remove("function_call")
        && message.get("tool_calls").is_none_or(Value::is_null)
    {
        message.insert("tool_calls".into(), json!([{"id": call["name"], "function": call}]));
    }
    let Some(Value::Array(calls)) = message.get_mut("tool_calls") else { return };
    for entry in calls {
        if !entry["function"].is_object() && !entry["custom"].is_object() {
            let call = listed_call(entry);
            let function = json!({"name": call.name, "arguments": call.arguments});
            *entry = json!({"id": call.id, "type": "function", "function": function});
        }
    }
}

/// Some harnesses save a tool's own data, where the API takes only text and parts.
fn standardize_result(message: &mut Map<String, Value>) {
    let is_result = message.get("role").is_some_and(|role| role == "tool");
    let Some(content) = message.get_mut("content").filter(|_| is_result) else { return };
    let is_part = |part: &Value| part["text"].is_string() || part.get("image_url").is_some();
    let is_standard = match &*content {
        Value::Array(parts) => parts.iter().all(is_part),
        other => other.is_string() || other.is_null(),
    };
    if !is_standard {
        *content = content.to_string().into();
    }
}

fn check(index: usize, message: &Value) -> Result<(), ReadErrorKind> {
    // A Responses item has a type in place of a role, and Gemini's may have neither.
    let needs_no_role = message["parts"].is_array()
        || message["type"].is_string() && !matches!(message["content"], Value::String(_));
    let role = message.text("role");
    let is_known = ROLES.contains(&role) || role.is_empty() && needs_no_role;
    if !is_known {
        return Err(ReadErrorKind::unknown_role(index, role));
    }
    let unknown =
        |what: String| Err(ReadErrorKind::in_message(index, what + " is in an unknown shape"));
    for (key, value) in message.as_object().into_iter().flatten() {
        let is_read = key == "tool_calls" && value.is_array();
        let is_empty = value.is_null() || value.as_array().is_some_and(Vec::is_empty);
        if !is_read && !is_empty && TOOL_FIELDS.contains(&&*letters(key)) {
            return unknown(format!("its field {key:?}"));
        }
    }
    for part in message.list("content").iter().chain(message.list("parts")) {
        if let Some(kind) = foreign_tool_part(part) {
            return unknown(format!("its part {kind:?}"));
        }
    }
    Ok(())
}

/// The kind of a part that is a call or a result in no provider's dialect, as those of the Vercel
/// AI SDK, Bedrock and Pydantic AI are.
fn foreign_tool_part(part: &Value) -> Option<&str> {
    if let Some(key) = ["toolUse", "toolResult"].into_iter().find(|key| part.get(key).is_some()) {
        return Some(key);
    }
    let kind = part.first(&["type", "part_kind"]).as_str()?;
    let is_foreign = kind.starts_with("tool-")
        || matches!(&*letters(kind), "toolcall" | "toolresponse" | "functioncall" | "dynamictool");
    is_foreign.then_some(kind)
}

fn letters(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphabetic).map(|c| c.to_ascii_lowercase()).collect()
}
