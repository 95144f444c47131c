use ctxkit_core::{
    Block, Delta, LlmError, ModelId, Opaque, Reasoning, Reply, Stop, ToolCall, internal::is_blank,
};
use serde_json::Value;

use super::{Details, Phase};
use crate::{
    host, json, prompt,
    reply::{self, Assembler, Ended, Payload},
    stop,
};

pub(crate) fn decode_reply(response: &Value, model: &ModelId) -> Ended {
    finish(response, response["output"].as_array()?, model)
}

fn finish(response: &Value, items: &[Value], model: &ModelId) -> Ended {
    let mut parts = items.iter().flat_map(|item| json::items(&item["content"]));
    let stop = match response["status"].as_str()? {
        "completed" | "complete" if parts.any(|part| part["type"] == "refusal") => {
            Ok(Stop::Refusal)
        }
        "completed" | "complete" => Ok(Stop::End),
        "incomplete" => match response["incomplete_details"]["reason"].as_str() {
            None => Ok(Stop::Length),
            Some(reason) => match stop::read(reason) {
                Ok(stop @ (Stop::Length | Stop::Refusal)) => Ok(stop),
                // Whatever the reason is, the status says that the reply is not finished.
                _ => Err(stop::aborted(reason)),
            },
        },
        // Asking again would only start another job on the server.
        "queued" => Err(LlmError::Rejected("background responses are not supported".into())),
        status => Err(stop::aborted(status)),
    };
    Some(stop.map(|stop| read(items, stop, &response["usage"], model)))
}

fn read(items: &[Value], stop: Stop, usage: &Value, model: &ModelId) -> Reply {
    let mut blocks = Vec::new();
    for (index, item) in items.iter().enumerate() {
        let field = |name| json::text(&item[name]);
        match field("type") {
            "reasoning" => blocks.push(reasoning(item, &items[index + 1..], model).into()),
            "message" => blocks.extend(message(item, model)),
            "function_call" => {
                let call = ToolCall::new(field("call_id"), field("name"), field("arguments"));
                blocks.push(call.into());
            }
            _ => blocks.push(host::opaque(item, model)),
        }
    }
    if items.last().is_some_and(|last| last["status"] != "completed") {
        reply::drop_cut_call(&mut blocks, &stop);
    }
    reply::reply(blocks, stop, reply::openai_usage(usage, "input_tokens", "output_tokens"))
}

fn text(message: &Value) -> String {
    let parts = json::items(&message["content"]).iter();
    parts.filter_map(|part| part["text"].as_str().or(part["refusal"].as_str())).collect()
}

fn message(item: &Value, model: &ModelId) -> Vec<Block> {
    let text = text(item);
    if is_blank(&text) {
        return Vec::new();
    }
    let phase = item["phase"].as_str().map(|phase| json::to_string(&Phase { phase: phase.into() }));
    let phase = phase.map(|json| Opaque::new(model.provider.clone(), json).into());
    phase.into_iter().chain([text.into()]).collect()
}

fn reasoning(item: &Value, later: &[Value], model: &ModelId) -> Reasoning {
    let mut details =
        Details { item: item.as_object().cloned().unwrap_or_default(), ..Details::default() };
    details.item.remove("encrypted_content");
    details.item.entry("summary").or_insert(Value::Array(Vec::new()));
    for next in later.iter().take_while(|next| next["type"] != "reasoning") {
        let id = next["id"].as_str().map(String::from);
        match json::text(&next["type"]) {
            "message" if !is_blank(&text(next)) => details.messages.push(id),
            "function_call" => details.calls.push(id),
            _ => {}
        }
    }
    let parts = ["summary", "content"].into_iter().flat_map(|name| json::items(&item[name]));
    let text = prompt::join(parts.filter_map(|part| part["text"].as_str())).unwrap_or_default();
    let mut reasoning = Reasoning::new(model.clone(), text).with_details(json::to_string(&details));
    reasoning.signature = item["encrypted_content"].as_str().map(Into::into);
    reasoning
}

#[derive(Default)]
pub(crate) struct Events {
    /// The finished items and their places. An item that was only added may be incomplete.
    done: Vec<(u64, Value)>,
    response: Value,
}

impl Assembler for Events {
    fn add(&mut self, event: &Payload<'_>, deltas: &mut Vec<Delta>) -> bool {
        let event = &event.json;
        let delta = json::text(&event["delta"]);
        match json::text(&event["type"]).trim_start_matches("response.") {
            "output_text.delta" | "refusal.delta" => reply::show(deltas, Delta::Text, delta),
            "reasoning_summary_text.delta" | "reasoning_text.delta" => {
                reply::show(deltas, Delta::Reasoning, delta);
            }
            "output_item.done" => {
                self.done.push((json::count(&event["output_index"]), event["item"].clone()));
            }
            "completed" | "incomplete" | "failed" => {
                self.response = event["response"].clone();
                return true;
            }
            _ => {}
        }
        false
    }

    fn finish(mut self: Box<Self>, model: &ModelId) -> Ended {
        self.done.sort_by_key(|(index, _)| *index);
        let done: Vec<_> = self.done.into_iter().map(|(_, item)| item).collect();
        // An item that was cut off may appear only in the closing event.
        let output = json::items(&self.response["output"]);
        finish(&self.response, if output.len() > done.len() { output } else { &done }, model)
    }
}
