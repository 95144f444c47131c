//! Inspect AI's logs in JSON. Each sample, in each epoch, is one run.

use std::collections::HashMap;

use ctxkit_core::{Reply, ToolResult, Usage};
use serde_json::Value;

use super::{
    Format, ReadErrorKind,
    blocks::{blocks, listed_call, reported, result},
    json::Fields as _,
};
use crate::{RecordKind, Run};

pub(super) fn is_log(document: &Value) -> bool {
    document["eval"]["task"].is_string()
}

pub(super) fn is_sample(document: &Value) -> bool {
    document["epoch"].is_number() && document["messages"].is_array()
}

pub(super) fn read_log(log: &mut Value) -> Result<Vec<Run>, ReadErrorKind> {
    let task = log["eval"]["task"].clone();
    let samples = log["samples"].as_array_mut().filter(|samples| !samples.is_empty());
    let cause = "this Inspect AI log was saved without its samples";
    let samples = samples.ok_or_else(|| ReadErrorKind::misread("`samples`", cause))?;
    let read = |(number, sample): (usize, &mut Value)| {
        let mut run = read_sample(sample).map_err(|it| it.within(&format!("sample {number}")))?;
        run.label("task", &task);
        Ok(run)
    };
    (1..).zip(samples).map(read).collect()
}

pub(super) fn read_sample(sample: &mut Value) -> Result<Run, ReadErrorKind> {
    let mut messages = sample.get_mut("messages").map(Value::take).unwrap_or_default();
    let sample = &*sample;
    attach(&mut messages, &sample["attachments"]);
    // The time and the usage of a reply are only in the event that made it.
    let events = sample.list("events").iter().filter(|event| event["event"] == "model");
    let events: HashMap<&str, &Value> = events
        .filter_map(|event| Some((event["output"]["choices"][0]["message"]["id"].as_str()?, event)))
        .collect();

    let mut run = Run::of(Format::InspectAi);
    for (index, message) in messages.as_array().into_iter().flatten().enumerate() {
        match message.text("role") {
            "user" => run.push_user(None, blocks(&message["content"])),
            "assistant" => {
                let event = events.get(message.text("id")).copied().unwrap_or(&Value::Null);
                let calls = message.list("tool_calls").iter().map(|call| listed_call(call).into());
                let mut reply = Reply::new(blocks(&message["content"]).into_iter().chain(calls));
                reply.usage = usage(&event["output"]["usage"]);
                run.push(event.time("completed"), RecordKind::Reply(reply));
            }
            "tool" => run.push(None, RecordKind::Result(tool_result(message))),
            "system" => run.skip("system"),
            role => return Err(ReadErrorKind::unknown_role(index, role)),
        }
    }
    run.label("sample", &sample["id"]);
    run.label("epoch", &sample["epoch"]);
    for (scorer, score) in sample["scores"].as_object().into_iter().flatten() {
        run.label(&format!("score.{scorer}"), &score["value"]);
    }
    run.checked()
}

/// Long texts and images are stored once for each sample, and named where they belong.
fn attach(value: &mut Value, attachments: &Value) {
    match value {
        Value::String(text) => {
            let key = text.strip_prefix("attachment://");
            if let Some(attached) = key.and_then(|key| attachments[key].as_str()) {
                *text = attached.to_owned();
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| attach(item, attachments)),
        Value::Object(fields) => fields.values_mut().for_each(|item| attach(item, attachments)),
        _ => {}
    }
}

/// The model reads a failed call's error in place of its content.
fn tool_result(message: &Value) -> ToolResult {
    let id = message.text("tool_call_id");
    match message["error"].get("message") {
        Some(error) => result(id, error).with_error(true),
        None => result(id, &message["content"]),
    }
}

/// Whether `input_tokens` includes the cached ones varies by provider and version. The total tells.
fn usage(usage: &Value) -> Option<Usage> {
    let [input, read, write, output] =
        ["input_tokens", "input_tokens_cache_read", "input_tokens_cache_write", "output_tokens"]
            .map(|key| usage.number(key));
    let with_cache = input.saturating_add(read).saturating_add(write);
    let prompt = usage.number("total_tokens").saturating_sub(output).clamp(input, with_cache);
    let whole = Usage::new(prompt, output).with_cache(read, write);
    reported(whole.with_reasoning(usage.number("reasoning_tokens")))
}
