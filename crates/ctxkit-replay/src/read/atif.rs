//! ATIF, where one step holds a reply and its results.

use ctxkit_core::{Reply, Usage};
use serde_json::Value;

use super::{
    Format, ReadErrorKind,
    blocks::{blocks, listed_call, reasoning, reported, result},
    json::Fields as _,
};
use crate::{RecordKind, Run};

pub(super) fn read(steps: &[Value]) -> Result<Run, ReadErrorKind> {
    let mut run = Run::of(Format::Atif);
    for (index, step) in steps.iter().enumerate() {
        let at = step.time("timestamp");
        match step.text("source") {
            "user" => run.push_user(at, blocks(&step["message"])),
            "agent" => run.push(at, RecordKind::Reply(reply(step))),
            "system" => {
                run.skip("system");
                continue;
            }
            source => return Err(ReadErrorKind::unknown_role(index, source)),
        }
        for (index, entry) in step["observation"].list("results").iter().enumerate() {
            // A result need not name its call. It then answers the one at its own position.
            let by_position = step["tool_calls"][index]["tool_call_id"].as_str();
            match entry["source_call_id"].as_str().or(by_position) {
                Some(id) => run.push(at, RecordKind::Result(result(id, &entry["content"]))),
                None => run.push_note(at, blocks(&entry["content"])),
            }
        }
    }
    run.checked()
}

fn reply(step: &Value) -> Reply {
    let thought = Some(step.text("reasoning_content")).filter(|thought| !thought.is_empty());
    let thought = thought.map(|thought| reasoning(thought, &Value::Null));
    let calls = step.list("tool_calls").iter().map(|entry| listed_call(entry).into());
    let mut reply = Reply::new(thought.into_iter().chain(blocks(&step["message"])).chain(calls));
    let metrics = &step["metrics"];
    let usage = Usage::new(metrics.number("prompt_tokens"), metrics.number("completion_tokens"));
    reply.usage = reported(usage.with_cache(metrics.number("cached_tokens"), 0));
    reply
}
