//! Writes a thread in the formats that other programs read.

use ctxkit_core::{Block, Content, Model, ModelId, Reply, ToolCall, ToolSpec};
use ctxkit_providers::Dialect;
use ctxkit_thread::{
    Change, Thread, ThreadError,
    internal::{Logged, ThreadInternals as _},
};
use serde_json::{Value, json};

/// ATIF refers to media by the path of a file, and a thread has none.
const MEDIA: &str = "[media]";

/// What the model would read next, as the body of a request in `dialect`.
///
/// Calls that still await a result are closed as interrupted. For another provider than the
/// thread's, its reasoning is left out. If the thread ends with the model's answer, so does the
/// body: add the next message before you send it.
///
/// # Errors
///
/// [`Empty`](ThreadError::Empty), if the thread has no message.
pub fn to_body(thread: &Thread, dialect: Dialect) -> Result<String, ThreadError> {
    let (mut copy, model) = (thread.clone(), thread.view().model());
    copy.interrupt();
    if *model.id.provider != *dialect.name() {
        copy.set_model(Model::new(
            ModelId::new(dialect.name(), model.id.name.clone()),
            model.limits,
        ));
    }
    Ok(dialect.encode(&copy.view().request()?, copy.view().model()))
}

/// The whole of the thread's current branch in the Agent Trajectory Interchange Format, version 1.7.
///
/// Results are whole, whatever was cleared later. Instructions, the host's notes and summaries are
/// system steps, and the thread's labels and policy are under `extra`.
pub fn to_atif(thread: &Thread) -> Value {
    let mut steps = Vec::<Value>::new();
    // The index of the last reply's step, how many blocks that reply has, and its calls.
    let mut open: (usize, usize, Vec<&ToolCall>) = Default::default();
    let mut model = thread.view().model();
    for event in thread.branch_events() {
        let mut step = match event.logged() {
            Logged::Message(blocks) => json!({"source": "user", "message": text(blocks)}),
            Logged::Note(blocks) => system(&text(blocks)),
            Logged::Pin(pin) => system(&pin.text),
            Logged::Preamble(preamble) if !preamble.pins.is_empty() => {
                system(&preamble.pins.iter().map(|pin| &*pin.text).collect::<Vec<_>>().join("\n\n"))
            }
            Logged::Reply { reply, .. } => {
                open = (steps.len(), reply.blocks.len(), reply.calls().collect());
                agent(reply, model)
            }
            Logged::Result { slot, content, .. } => {
                let call = slot.index().checked_sub(open.1).and_then(|index| open.2.get(index));
                if let Some((step, call)) = steps.get_mut(open.0).zip(call) {
                    observe(step, call, content);
                }
                continue;
            }
            Logged::Changes(changes, _) => match changes.iter().find_map(summary) {
                Some(summary) => system(summary),
                None => continue,
            },
            Logged::Model(new) => {
                model = new;
                continue;
            }
            _ => continue,
        };
        step["step_id"] = (steps.len() + 1).into();
        if let Some(time) = event.time().and_then(|time| jiff::Timestamp::try_from(time).ok()) {
            step["timestamp"] = time.to_string().into();
        }
        steps.push(step);
    }
    let tools: Vec<_> = thread.view().preamble().tools.iter().map(definition).collect();
    json!({
        "schema_version": "ATIF-v1.7",
        "session_id": thread.id(),
        "agent": {
            "name": "ctxkit",
            "version": env!("CARGO_PKG_VERSION"),
            "model_name": model.id.name,
            "tool_definitions": tools,
        },
        "steps": steps,
        "extra": {"labels": thread.labels(), "policy": thread.policy()},
    })
}

fn system(text: &str) -> Value {
    json!({"source": "system", "message": text})
}

fn agent(reply: &Reply, model: &Model) -> Value {
    let mut step = json!({"source": "agent", "model_name": model.id.name, "message": reply.text()});
    let thoughts = reply.blocks.iter().filter_map(|block| match block {
        Block::Reasoning(reasoning) if !reasoning.text.is_empty() => Some(&*reasoning.text),
        _ => None,
    });
    let thoughts: Vec<_> = thoughts.collect();
    if !thoughts.is_empty() {
        step["reasoning_content"] = thoughts.join("\n").into();
    }
    if reply.calls().next().is_some() {
        step["tool_calls"] = reply.calls().map(call).collect();
        step["observation"] = json!({"results": []});
    }
    if let Some(usage) = reply.usage {
        step["metrics"] = json!({
            "prompt_tokens": usage.prompt,
            "completion_tokens": usage.output,
            "cached_tokens": usage.cache_read,
        });
    }
    step
}

/// ATIF takes only an object as the arguments.
fn call(call: &ToolCall) -> Value {
    let arguments = serde_json::from_str(&call.arguments).ok().filter(Value::is_object);
    let arguments = arguments.unwrap_or_else(|| json!({"input": call.arguments}));
    json!({"tool_call_id": call.id, "function_name": call.name, "arguments": arguments})
}

fn observe(step: &mut Value, call: &ToolCall, content: &[Content]) {
    let pieces: Vec<_> = content.iter().map(|piece| piece.as_text().unwrap_or(MEDIA)).collect();
    if let Some(results) = step["observation"]["results"].as_array_mut() {
        results.push(json!({"source_call_id": call.id, "content": pieces.join("\n")}));
    }
}

fn definition(tool: &ToolSpec) -> Value {
    let function =
        json!({"name": tool.name, "description": tool.description, "parameters": tool.parameters});
    json!({"type": "function", "function": function})
}

fn summary(change: &Change) -> Option<&str> {
    match change {
        Change::Summarize { text, .. } => Some(text),
        _ => None,
    }
}

fn text(blocks: &[Block]) -> String {
    let piece = |block: &Block| match block {
        Block::Text(text) => text.clone(),
        Block::ToolResult(result) => result.text(),
        _ => MEDIA.into(),
    };
    blocks.iter().map(piece).collect::<Vec<_>>().join("\n")
}
