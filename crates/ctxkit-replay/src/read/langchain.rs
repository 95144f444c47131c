//! LangChain messages, which are also what a LangGraph thread holds.
//!
//! They are saved in three ways: with their fields at the top, under `data` (`messages_to_dict`),
//! or as a constructor with `kwargs` (`dumpd`, and JavaScript's `toJSON`).

use ctxkit_core::{Block, Reply, Usage};
use serde_json::Value;

use super::{
    Format, ReadErrorKind,
    blocks::{blocks, listed_call, reasoning, reported, result},
    json::Fields as _,
};
use crate::{RecordKind, Run};

pub(super) fn is_own(message: &Value) -> bool {
    matches!(&*kind(message), "human" | "ai")
}

/// A LangGraph history lists every state of one thread, the newest first. That one holds the run.
pub(super) fn without_older_states(list: &mut [Value]) -> &mut [Value] {
    let thread = |state: &Value| state["checkpoint"]["thread_id"].as_str().map(str::to_owned);
    match list.first().and_then(thread) {
        Some(first) if list.iter().all(|state| thread(state).as_ref() == Some(&first)) => {
            &mut list[..1]
        }
        _ => list,
    }
}

pub(super) fn read(list: &[Value]) -> Result<Run, ReadErrorKind> {
    let mut run = Run::of(Format::LangChain);
    for (index, message) in list.iter().enumerate() {
        let fields = [&message["kwargs"], &message["data"]].into_iter().find(|it| it.is_object());
        let fields = fields.unwrap_or(message);
        match &*kind(message) {
            "human" | "user" => run.push_user(None, blocks(&fields["content"])),
            "ai" | "assistant" => run.push(None, RecordKind::Reply(reply(fields))),
            "tool" => {
                let result = result(fields.text("tool_call_id"), &fields["content"]);
                run.push(None, RecordKind::Result(result.with_error(fields["status"] == "error")));
            }
            kind @ ("system" | "developer" | "remove") => run.skip(kind),
            _ => {
                let role = message.first(&["role", "type"]).as_str().unwrap_or_default();
                return Err(ReadErrorKind::unknown_role(index, role));
            }
        }
    }
    run.checked()
}

/// `ai` for all of `ai`, `AIMessage` and `AIMessageChunk`, and likewise for the other classes.
fn kind(message: &Value) -> String {
    let class = message.list("id").last().filter(|_| message["type"] == "constructor");
    let name = class.unwrap_or(message.first(&["role", "type"])).as_str().unwrap_or_default();
    name.trim_end_matches("Chunk").trim_end_matches("Message").to_ascii_lowercase()
}

fn reply(fields: &Value) -> Reply {
    let provider = &fields["additional_kwargs"];
    let thought = Some(provider.text("reasoning_content")).filter(|thought| !thought.is_empty());
    let mut content = blocks(&fields["content"]);

    let parsed = fields.list("tool_calls").iter().chain(fields.list("invalid_tool_calls"));
    let mut calls: Vec<Block> = parsed.map(|entry| listed_call(entry).into()).collect();
    if calls.is_empty() {
        // Early versions kept the calls only in the provider's form.
        calls.extend(provider.list("tool_calls").iter().map(|entry| listed_call(entry).into()));
    }
    if !calls.is_empty() {
        // Some providers' content repeats them.
        content.retain(|block| block.as_call().is_none());
    }
    let thought = thought.map(|thought| reasoning(thought, &Value::Null));
    let mut reply = Reply::new(thought.into_iter().chain(content).chain(calls));
    reply.usage = usage(&fields["usage_metadata"]);
    reply
}

fn usage(usage: &Value) -> Option<Usage> {
    let input = &usage["input_token_details"];
    reported(
        Usage::new(usage.number("input_tokens"), usage.number("output_tokens"))
            .with_cache(input.number("cache_read"), input.number("cache_creation"))
            .with_reasoning(usage["output_token_details"].number("reasoning")),
    )
}
