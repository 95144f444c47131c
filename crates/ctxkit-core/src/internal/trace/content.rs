//! Messages as the JSON that OpenTelemetry's conventions define. Media and signatures are left out.

use serde_json::{Value, json};

use crate::{Block, Message, Reply, Request};

pub(super) fn system(instructions: &str) -> String {
    json!([text(instructions)]).to_string()
}

pub(super) fn input(request: &Request) -> String {
    let transient = request.transient.clone().map(Message::user);
    let messages = request.messages.iter().chain(&transient);
    Value::from_iter(messages.map(|it| json!({ "role": it.role, "parts": parts(&it.blocks) })))
        .to_string()
}

pub(super) fn output(reply: &Reply, finish_reason: &str) -> String {
    let parts = parts(&reply.blocks);
    json!([{ "role": "assistant", "parts": parts, "finish_reason": finish_reason }]).to_string()
}

fn parts(blocks: &[Block]) -> Vec<Value> {
    let part = |block: &Block| match block {
        Block::Text(content) => Some(text(content)),
        Block::Reasoning(it) => Some(json!({ "type": "reasoning", "content": it.text })),
        Block::ToolCall(it) => Some(
            json!({ "type": "tool_call", "id": it.id, "name": it.name, "arguments": it.arguments }),
        ),
        Block::ToolResult(it) => {
            Some(json!({ "type": "tool_call_response", "id": it.call_id, "response": it.text() }))
        }
        Block::Image(_) | Block::Opaque(_) => None,
    };
    blocks.iter().filter_map(part).collect()
}

fn text(content: &str) -> Value {
    json!({ "type": "text", "content": content })
}
