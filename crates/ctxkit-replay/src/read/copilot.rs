//! The events of a GitHub Copilot CLI session. They do not record the size of a prompt.

use ctxkit_core::Reply;
use serde_json::Value;

use super::{
    blocks::{blocks, listed_call, reasoning, result},
    json::Fields as _,
};
use crate::{RecordKind, Run};

pub(super) fn read(event: &Value, run: &mut Run) {
    let (at, data) = (event.time("timestamp"), &event["data"]);
    match event.text("type") {
        _ if data["parentToolCallId"].is_string() || event["agentId"].is_string() => {
            run.skip("subagent");
        }
        // The model reads the transformed text, which adds the time and reminders to what was typed.
        "user.message" => run.push_user(at, blocks(data.first(&["transformedContent", "content"]))),
        "assistant.message" => run.push(at, RecordKind::Reply(reply(data))),
        "tool.execution_complete" if data["isUserRequested"] != true => {
            let failed = data["success"] == false;
            let content = data["error"].get("message").unwrap_or(&data["result"]["content"]);
            let result = result(data.text("toolCallId"), content).with_error(failed);
            run.push(at, RecordKind::Result(result));
        }
        "system.notification" | "skill.invoked" => run.push_note(at, blocks(&data["content"])),
        "session.compaction_complete" if data["success"] != false => {
            run.push(at, RecordKind::Compaction(data.text("summaryContent").into()));
        }
        other => run.skip(other),
    }
}

fn reply(data: &Value) -> Reply {
    let (thought, signature) = (data.text("reasoningText"), &data["reasoningOpaque"]);
    let thought =
        (!thought.is_empty() || signature.is_string()).then(|| reasoning(thought, signature));
    let calls = data.list("toolRequests").iter().map(|entry| listed_call(entry).into());
    Reply::new(thought.into_iter().chain(blocks(&data["content"])).chain(calls))
}
