use std::collections::BTreeMap;

use ctxkit_core::{Block, Delta, ModelId, Usage};
use serde_json::{Map, Value};

use super::message::Blocks;
use crate::{
    host::Parts as _,
    json,
    reply::{self, Assembler, Ended, Payload},
    stop,
};

pub(crate) fn decode_reply(body: &Payload<'_>, model: &ModelId) -> Ended {
    let parts = body.json["content"].as_array()?.iter();
    let parts = parts.zip(json::item_texts(body.text, &["content"]));
    let blocks = parts.map(|(part, text)| block(part, json::member_text(text, &["input"]), model));
    finish(blocks.collect(), body.json["stop_reason"].as_str(), &body.json["usage"])
}

/// Reads a block. For a call, `input` is its arguments as they were written.
fn block(part: &Value, input: &str, model: &ModelId) -> Block {
    let mut block = Blocks::read(part, model);
    if let Block::ToolCall(call) = &mut block {
        call.arguments = input.into();
    }
    block
}

fn finish(mut blocks: Vec<Block>, reason: Option<&str>, usage: &Value) -> Ended {
    Some(stop::read(reason?).map(|stop| {
        reply::drop_cut_call(&mut blocks, &stop);
        // Thinking that was cut off never got its signature, and could not be sent back.
        blocks.pop_if(|block| {
            matches!(block, Block::Reasoning(cut) if cut.signature.as_deref().is_none_or(str::is_empty))
        });
        reply::reply(blocks, stop, read_usage(usage))
    }))
}

pub(crate) fn read_usage(usage: &Value) -> Option<Usage> {
    let count = |name| json::count(&usage[name]);
    let mut sum = Usage::new(usage["input_tokens"].as_u64()?, count("output_tokens"))
        .with_cache(count("cache_read_input_tokens"), count("cache_creation_input_tokens"))
        .with_reasoning(json::count(&usage["output_tokens_details"]["thinking_tokens"]));
    // Here alone, the input does not include what was cached.
    sum.prompt += sum.cache_read + sum.cache_write;
    Some(sum)
}

#[derive(Default)]
pub(crate) struct Events {
    /// Each block so far, and the text of its input.
    blocks: BTreeMap<u64, (Value, String)>,
    stop: Option<String>,
    usage: Map<String, Value>,
}

impl Events {
    /// Counts are cumulative, so a later one replaces an earlier.
    fn count(&mut self, usage: &Value) {
        let counts = usage.as_object().into_iter().flatten().filter(|(_, count)| !count.is_null());
        self.usage.extend(counts.map(|(name, count)| (name.clone(), count.clone())));
    }

    fn extend(&mut self, index: u64, delta: &Value, deltas: &mut Vec<Delta>) {
        let Some((part, input)) = self.blocks.get_mut(&index) else { return };
        let mut append = |name| {
            json::append(part, name, json::text(&delta[name]));
            json::text(&delta[name])
        };
        match json::text(&delta["type"]) {
            "text_delta" => reply::show(deltas, Delta::Text, append("text")),
            "thinking_delta" => reply::show(deltas, Delta::Reasoning, append("thinking")),
            "signature_delta" => _ = append("signature"),
            // The block goes back whole, and its content is null if the compaction failed.
            "compaction_delta" => {
                for (name, value) in delta.as_object().into_iter().flatten() {
                    match (name.as_str(), value) {
                        ("type", _) | (_, Value::Null) => {}
                        ("content", Value::String(more)) => json::append(part, name, more),
                        _ => json::set(part, name, value.clone()),
                    }
                }
            }
            "input_json_delta" => input.push_str(json::text(&delta["partial_json"])),
            _ => {}
        }
    }
}

impl Assembler for Events {
    fn add(&mut self, event: &Payload<'_>, deltas: &mut Vec<Delta>) -> bool {
        let event = &event.json;
        let index = json::count(&event["index"]);
        match json::text(&event["type"]) {
            "message_start" => self.count(&event["message"]["usage"]),
            "content_block_start" => {
                let part = &event["content_block"];
                reply::show(deltas, Delta::Text, json::text(&part["text"]));
                self.blocks.insert(index, (part.clone(), String::new()));
            }
            "content_block_delta" => self.extend(index, &event["delta"], deltas),
            "message_delta" => {
                let stop = event["delta"]["stop_reason"].as_str();
                self.stop = stop.map(String::from).or(self.stop.take());
                self.count(&event["usage"]);
            }
            "message_stop" => return true,
            _ => {}
        }
        false
    }

    fn finish(self: Box<Self>, model: &ModelId) -> Ended {
        let blocks = self.blocks.into_values().map(|(mut part, input)| {
            if input.is_empty() {
                return Blocks::read(&part, model);
            }
            // The call of a server's own tool is opaque, and needs its input in place.
            if let Ok(input) = serde_json::from_str::<Value>(&input) {
                json::set(&mut part, "input", input);
            }
            block(&part, &input, model)
        });
        finish(blocks.collect(), self.stop.as_deref(), &self.usage.into())
    }
}
