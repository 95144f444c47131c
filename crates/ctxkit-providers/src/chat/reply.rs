use std::collections::HashMap;

use ctxkit_core::{Delta, LlmError, ModelId, Overflow, Reasoning, Reply, Stop};
use serde_json::{Value, json};

use super::{REASONING_DETAILS, REASONING_FIELDS, THINKING, message};
use crate::{
    host, json,
    reply::{self, Assembler, Ended, Payload},
    stop,
};

pub(crate) fn decode_reply(body: &Value, model: &ModelId) -> Ended {
    let choice = &body["choices"][0];
    let mut message = choice.get("message").filter(|message| message.is_object())?.clone();
    let thinking: String = thinking(&message["content"]).collect();
    if let Some(parts) = message.get_mut("content").and_then(Value::as_array_mut) {
        parts.retain(|part| part["type"] != THINKING);
    }
    // Snowflake gives every call an empty `custom` beside its `function`.
    let calls = message.get_mut("tool_calls").and_then(Value::as_array_mut);
    for call in calls.into_iter().flatten().filter(|call| call["type"] == "function") {
        json::remove(call, "custom");
    }
    // A whole body is finished, whether or not it says why.
    let reason = json::text(&choice["finish_reason"]);
    Some(finish(&message, thinking, reason, &body["usage"], model))
}

/// The text of the reasoning that Mistral puts among the parts of a `content`.
fn thinking(content: &Value) -> impl Iterator<Item = &str> {
    let thoughts = json::items(content).iter().filter(|part| part["type"] == THINKING);
    thoughts.flat_map(|part| host::parts(&part[THINKING])).filter_map(host::read_text)
}

fn finish(
    message: &Value,
    thinking: String,
    reason: &str,
    usage: &Value,
    model: &ModelId,
) -> Result<Reply, LlmError> {
    let mut stop = stop::read(reason)?;
    if stop != Stop::Length && !json::text(&message["refusal"]).is_empty() {
        stop = Stop::Refusal;
    }
    let mut blocks = message::read(message, model).blocks;
    blocks.retain(|block| block.as_text() != Some(""));
    if !thinking.is_empty() {
        blocks.insert(0, Reasoning::new(model.clone(), thinking).with_details(THINKING).into());
    }
    // This is how z.ai says that the prompt alone does not fit.
    if reason == stop::FULL_WINDOW && blocks.is_empty() {
        return Err(LlmError::Overflow(Overflow::default()));
    }
    reply::drop_cut_call(&mut blocks, &stop);
    let usage = reply::openai_usage(usage, "prompt_tokens", "completion_tokens");
    Ok(reply::reply(blocks, stop, usage))
}

/// Builds the message that a whole reply would have held.
pub(crate) struct Chunks {
    message: Value,
    thinking: String,
    details: Vec<Value>,
    calls: Vec<Value>,
    /// Which of `calls` each index of the stream now stands for.
    open: HashMap<u64, usize>,
    reason: Option<String>,
    usage: Value,
}

impl Default for Chunks {
    fn default() -> Self {
        Self {
            message: json!({ "role": "assistant" }),
            thinking: String::new(),
            details: Vec::new(),
            calls: Vec::new(),
            open: HashMap::new(),
            reason: None,
            usage: Value::Null,
        }
    }
}

impl Chunks {
    fn add_call(&mut self, piece: &Value) {
        let (index, id) = (json::count(&piece["index"]), json::text(&piece["id"]));
        let name = json::text(&piece["function"]["name"]);
        // Some servers give every call the same index, or none. A new id and a name tell.
        let is_new = |open: &Value| !name.is_empty() && !id.is_empty() && open["id"] != id;
        let open = self.open.get(&index).copied().filter(|&at| !is_new(&self.calls[at]));
        let at = open.unwrap_or_else(|| {
            self.open.insert(index, self.calls.len());
            self.calls.push(json!({ "id": id, "function": { "name": "" } }));
            self.calls.len() - 1
        });
        let function = &mut self.calls[at]["function"];
        if function["name"] == "" {
            json::set(function, "name", name);
        }
        match &piece["function"]["arguments"] {
            Value::Null => {}
            Value::String(more) => json::append(function, "arguments", more),
            whole => json::set(function, "arguments", whole.clone()),
        }
    }

    /// Readable details come a few words at a time, and their signature last.
    fn add_detail(&mut self, piece: &Value) {
        let continues = |last: &&mut Value| {
            ["type", "index"].iter().all(|name| last[name] == piece[name])
                && piece.get("data").is_none()
                && json::text(&last["signature"]).is_empty()
        };
        let Some(last) = self.details.last_mut().filter(continues) else {
            return self.details.push(piece.clone());
        };
        for (name, value) in piece.as_object().into_iter().flatten() {
            match (name.as_str(), value) {
                (_, Value::Null) => {}
                ("text" | "summary", Value::String(more)) => json::append(last, name, more),
                _ => json::set(last, name, value.clone()),
            }
        }
    }
}

impl Assembler for Chunks {
    fn add(&mut self, event: &Payload<'_>, deltas: &mut Vec<Delta>) -> bool {
        let choice = &event.json["choices"][0];
        // Groq and Moonshot have places of their own for the usage.
        let usages = [&event.json, &event.json["x_groq"], choice].map(|holder| &holder["usage"]);
        if let Some(usage) = usages.into_iter().find(|usage| usage.is_object()) {
            self.usage = usage.clone();
        }
        // Of several choices, the first is the reply.
        if json::count(&choice["index"]) != 0 {
            return false;
        }
        let delta = &choice["delta"];
        if let Some(name) =
            REASONING_FIELDS.iter().find(|name| !json::text(&delta[name]).is_empty())
        {
            json::append(&mut self.message, name, json::text(&delta[name]));
            reply::show(deltas, Delta::Reasoning, json::text(&delta[name]));
        }
        for text in thinking(&delta["content"]) {
            self.thinking.push_str(text);
            reply::show(deltas, Delta::Reasoning, text);
        }
        for name in ["content", "refusal"] {
            for text in host::parts(&delta[name]).iter().filter_map(host::read_text) {
                json::append(&mut self.message, name, text);
                reply::show(deltas, Delta::Text, text);
            }
        }
        json::items(&delta[REASONING_DETAILS]).iter().for_each(|piece| self.add_detail(piece));
        json::items(&delta["tool_calls"]).iter().for_each(|piece| self.add_call(piece));
        if let Some(reason) = choice["finish_reason"].as_str().filter(|reason| !reason.is_empty()) {
            self.reason = Some(reason.into());
        }
        // The usage follows the reason, so only `[DONE]` closes this stream.
        false
    }

    /// Some servers give no reason. A gateway may also close a stream that broke behind it, so the
    /// reply must then hold something, and no half of a call.
    fn close(&mut self) {
        let is_whole = |call: &Value| match &call["function"]["arguments"] {
            Value::String(text) => text.is_empty() || json::raw(text).is_some(),
            _ => true,
        };
        let is_empty = self.calls.is_empty() && json::text(&self.message["content"]).is_empty();
        if !is_empty && self.calls.iter().all(is_whole) {
            self.reason.get_or_insert_default();
        }
    }

    fn finish(mut self: Box<Self>, model: &ModelId) -> Ended {
        json::set(&mut self.message, REASONING_DETAILS, self.details);
        json::set(&mut self.message, "tool_calls", self.calls);
        Some(finish(&self.message, self.thinking, &self.reason?, &self.usage, model))
    }
}
