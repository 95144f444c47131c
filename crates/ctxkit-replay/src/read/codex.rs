//! Rollouts of the Codex CLI: Responses API items, between events that mostly repeat them.

use std::time::SystemTime;

use ctxkit_core::{Block, ToolResult, Usage};
use serde_json::Value;

use super::{
    blocks::{blocks, call, reasoning, reported, result, text},
    json::Fields as _,
};
use crate::{RecordKind, Run};

/// Nothing groups the items of one reply. It lasts until new usage, a message or a compaction.
#[derive(Default)]
pub(super) struct Reader {
    open_reply: Option<usize>,
    /// The usage of the whole session so far, which tells a new report from a repeated one.
    total: Value,
}

impl Reader {
    pub(super) fn read(&mut self, record: &Value, run: &mut Run) {
        let (at, payload) = (record.time("timestamp"), &record["payload"]);
        match record.text("type") {
            "response_item" => self.read_item(at, payload, run),
            "event_msg" if payload["type"] == "token_count" => self.report(&payload["info"], run),
            "compacted" => {
                self.open_reply = None;
                run.push(at, RecordKind::Compaction(payload.text("message").into()));
            }
            other => run.skip(other),
        }
    }

    fn read_item(&mut self, at: Option<SystemTime>, item: &Value, run: &mut Run) {
        let id = item.text("call_id");
        match (item.text("type"), item.text("role")) {
            ("message", "user") => {
                self.open_reply = None;
                run.push_user(at, blocks(&item["content"]));
            }
            ("message", "assistant") => self.extend_reply(at, blocks(&item["content"]), run),
            ("reasoning", _) => {
                let thought = reasoning(text(&item["summary"]), &item["encrypted_content"]);
                self.extend_reply(at, [thought], run);
            }
            ("function_call" | "custom_tool_call", _) => {
                let arguments = item.first(&["arguments", "input"]);
                self.extend_reply(at, [call(id, item.text("name"), arguments).into()], run);
            }
            ("tool_search_call", _) => {
                self.extend_reply(at, [call(id, "tool_search", &item["arguments"]).into()], run);
            }
            // The provider runs it, and the log has no result.
            ("web_search_call", _) => self.extend_reply(at, [], run),
            ("function_call_output" | "custom_tool_call_output", _) => {
                run.push(at, RecordKind::Result(result(id, &item["output"])));
            }
            ("tool_search_output", _) => {
                run.push(at, RecordKind::Result(ToolResult::new(id, [item["tools"].to_string()])));
            }
            ("agent_message", _) => run.push_note(at, blocks(&item["content"])),
            ("message", other) | (other, _) => run.skip(other),
        }
    }

    fn extend_reply(
        &mut self,
        at: Option<SystemTime>,
        blocks: impl IntoIterator<Item = Block>,
        run: &mut Run,
    ) {
        let index = *self.open_reply.get_or_insert_with(|| run.open_reply(at));
        if let Some(reply) = run.reply_mut(index) {
            reply.blocks.extend(blocks);
        }
    }

    fn report(&mut self, info: &Value, run: &mut Run) {
        let (total, last) = (&info["total_token_usage"], &info["last_token_usage"]);
        if total.is_null() || *total == self.total {
            return;
        }
        self.total = total.clone();
        if let Some(reply) = self.open_reply.take().and_then(|index| run.reply_mut(index)) {
            reply.usage = reported(
                Usage::new(last.number("input_tokens"), last.number("output_tokens"))
                    .with_cache(last.number("cached_input_tokens"), 0)
                    .with_reasoning(last.number("reasoning_output_tokens")),
            );
        }
    }
}
