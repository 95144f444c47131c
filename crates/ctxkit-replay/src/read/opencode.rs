//! Sessions as `opencode export` prints them.
//!
//! A message has `info` and `parts`. An assistant's may span several requests, each ended by a
//! `step-finish` part, and a `tool` part holds both a call and its result.

use std::time::{Duration, SystemTime};

use ctxkit_core::{Block, Content, Image, Reply, ToolResult, Usage};
use serde_json::Value;

use super::{
    Format, ReadErrorKind,
    blocks::{call, reasoning, reported},
    json::Fields as _,
};
use crate::{RecordKind, Run};

pub(super) fn is_own(message: &Value) -> bool {
    message["info"]["role"].is_string() && message["parts"].is_array()
}

pub(super) fn read(list: &[Value]) -> Result<Run, ReadErrorKind> {
    let mut run = Run::of(Format::Opencode);
    for (index, message) in list.iter().enumerate() {
        let (info, parts) = (&message["info"], message.list("parts"));
        let at = info["time"].unix_time("created", Duration::from_millis(1));
        match info.text("role") {
            "user" if parts.iter().any(|part| part["type"] == "compaction") => {
                run.skip("compaction request");
            }
            "user" => run.push_user(at, parts.iter().filter_map(block).collect()),
            "assistant" if info["summary"] == true => {
                let summary = Reply::new(parts.iter().filter_map(block)).text();
                run.push(at, RecordKind::Compaction(summary.into()));
            }
            "assistant" => read_steps(at, message, &mut run),
            role => return Err(ReadErrorKind::unknown_role(index, role)),
        }
    }
    run.checked()
}

fn read_steps(at: Option<SystemTime>, message: &Value, run: &mut Run) {
    for step in message.list("parts").split_inclusive(|part| part["type"] == "step-finish") {
        let finish = step.last().filter(|part| part["type"] == "step-finish");
        let mut reply = Reply::new(step.iter().filter_map(block));
        // Bookkeeping, such as a patch, can follow the last step.
        if finish.is_none() && reply.blocks.is_empty() {
            continue;
        }
        reply.usage = finish.and_then(|finish| usage(&finish["tokens"]));
        run.push(at, RecordKind::Reply(reply));
        for result in step.iter().filter_map(result) {
            run.push(at, RecordKind::Result(result));
        }
    }
}

fn block(part: &Value) -> Option<Block> {
    match part.text("type") {
        "text" if part["ignored"] != true => {
            part["text"].as_str().filter(|text| !text.is_empty()).map(Block::text)
        }
        "reasoning" => Some(reasoning(part.text("text"), &Value::Null)),
        // The content of a text file follows in a text part.
        "file" => image(part).map(Block::from),
        "tool" => {
            Some(call(part.text("callID"), part.text("tool"), &part["state"]["input"]).into())
        }
        _ => None,
    }
}

fn image(file: &Value) -> Option<Image> {
    file.text("mime").starts_with("image/").then(|| Image::from_url(file.text("url")))
}

/// A call that is still pending or running has no result.
fn result(part: &Value) -> Option<ToolResult> {
    let (id, state) = (part["callID"].as_str()?, &part["state"]);
    match state.text("status") {
        "completed" => {
            let images = state.list("attachments").iter().filter_map(image).map(Content::from);
            Some(ToolResult::new(id, [state.text("output").into()].into_iter().chain(images)))
        }
        "error" => Some(ToolResult::new(id, [state.text("error")]).with_error(true)),
        _ => None,
    }
}

/// Versions that give a total count the reasoning beside the output, not within it.
fn usage(tokens: &Value) -> Option<Usage> {
    let (read, write) = (tokens["cache"].number("read"), tokens["cache"].number("write"));
    let prompt = tokens.number("input").saturating_add(read).saturating_add(write);
    let output = tokens.number("output").max(tokens.number("total").saturating_sub(prompt));
    let usage = Usage::new(prompt, output).with_cache(read, write);
    reported(usage.with_reasoning(tokens.number("reasoning")))
}
