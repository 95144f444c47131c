//! What Cline and its forks save that the Anthropic API would not take.

use std::collections::VecDeque;

use serde_json::{Value, json};

use super::json::Fields as _;

/// Rewrites Cline's own blocks as Anthropic's. Other messages are left as they are.
pub(super) fn standardize(list: &mut [Value]) {
    let mut waiting = VecDeque::new();
    for message in list {
        let is_reply = message["role"] == "assistant";
        let Some(Value::Array(content)) = message.get_mut("content") else { continue };
        if is_reply {
            let calls = content.iter().filter(|block| block["type"] == "tool_use");
            waiting = calls.map(|call| call["id"].clone()).collect();
        } else {
            content.iter_mut().for_each(standardize_block);
            if !content.iter().any(|block| block["type"] == "tool_result") {
                *content = with_results(std::mem::take(content), &mut waiting);
            }
        }
    }
}

fn standardize_block(block: &mut Value) {
    if block["type"] == "file" && block["content"].is_string() {
        *block = text(block["content"].take());
    } else if let Some(Value::Array(entries)) = block.get_mut("content") {
        for entry in entries {
            if entry["type"].is_null() && entry["result"].is_string() {
                *entry = text(entry["result"].take());
            }
        }
    }
}

/// Turns the results that were saved as text into results of the `waiting` calls, which ran in
/// order. Each opens with `[read_file for 'a.rs'] Result:`, and lasts until the next one or the
/// host's `<environment_details>`.
fn with_results(content: Vec<Value>, waiting: &mut VecDeque<Value>) -> Vec<Value> {
    let (mut results, mut rest) = (Vec::<(Value, Vec<Value>)>::new(), Vec::new());
    let mut is_in_result = false;
    for block in content {
        let words = block.text("text");
        if words.starts_with('[')
            && words.contains("] Result:")
            && let Some(id) = waiting.pop_front()
        {
            results.push((id, Vec::new()));
            is_in_result = true;
        } else if words.trim_start().starts_with("<environment_details>") {
            is_in_result = false;
        }
        match results.last_mut().filter(|_| is_in_result) {
            Some((_, result)) => result.push(block),
            None => rest.push(block),
        }
    }
    let results = results.into_iter();
    let results = results
        .map(|(id, content)| json!({"type": "tool_result", "tool_use_id": id, "content": content}));
    results.chain(rest).collect()
}

fn text(text: Value) -> Value {
    json!({"type": "text", "text": text})
}
