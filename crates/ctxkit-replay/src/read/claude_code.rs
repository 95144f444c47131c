//! Claude Code's session logs.
//!
//! They are read in file order. Following `parentUuid` would lose results, since parallel calls
//! fork the tree.

use std::collections::HashMap;

use serde_json::Value;

use super::{
    blocks::{blocks, text, usage_beside_cache},
    json::Fields as _,
};
use crate::{RecordKind, Run};

const USAGE: [&str; 4] =
    ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens"];

/// Whether only Claude Code writes such a record, to its log or as `--output-format stream-json`.
pub(super) fn is_own(record: &Value) -> bool {
    record.get("parentUuid").is_some() || record.get("parent_tool_use_id").is_some()
}

#[derive(Default)]
pub(super) struct Reader {
    main: Chain,
    side: Chain,
    /// What subagents said. It is the run only if the file has nothing else, as a subagent's own has.
    subagents: Run,
}

impl Reader {
    pub(super) fn read(&mut self, record: &Value, run: &mut Run) {
        if record["isSidechain"] != true && record["parent_tool_use_id"].is_null() {
            return self.main.read(record, run);
        }
        run.skip("sidechain");
        if run.records.is_empty() {
            self.side.read(record, &mut self.subagents);
        }
    }

    pub(super) fn finish(self, run: &mut Run) {
        if run.records.is_empty() {
            run.records = self.subagents.records;
            run.skipped.remove("sidechain");
            for (kind, count) in self.subagents.skipped {
                *run.skipped.entry(kind).or_default() += count;
            }
        }
    }
}

#[derive(Default)]
struct Chain {
    /// The record of each reply, by its id. A reply takes many lines, with results between them.
    replies: HashMap<String, usize>,
}

impl Chain {
    fn read(&mut self, record: &Value, run: &mut Run) {
        let (at, message) = (record.time("timestamp"), &record["message"]);
        match record.text("type") {
            _ if record["isCompactSummary"] == true => {
                run.push(at, RecordKind::Compaction(text(&message["content"])));
            }
            "user" if message.is_object() => run.push_user(at, blocks(&message["content"])),
            "assistant" if message["model"] == "<synthetic>" => run.skip("synthetic"),
            "assistant" if message.is_object() => self.extend_reply(record, run),
            "attachment" => match blocks(attached(&record["attachment"])) {
                blocks if blocks.is_empty() => run.skip("attachment"),
                blocks => run.push_note(at, blocks),
            },
            other => run.skip(other),
        }
    }

    fn extend_reply(&mut self, record: &Value, run: &mut Run) {
        let message = &record["message"];
        let mut open = || run.open_reply(record.time("timestamp"));
        let index = match message["id"].as_str() {
            Some(id) => *self.replies.entry(id.to_owned()).or_insert_with(open),
            None => open(),
        };
        let Some(reply) = run.reply_mut(index) else { return };
        reply.blocks.extend(blocks(&message["content"]));
        // Every line repeats the usage, but early ones may have only the output so far.
        let usages = reply.usage.into_iter().chain(usage_beside_cache(&message["usage"], USAGE));
        reply.usage = usages.max_by_key(|usage| (usage.prompt, usage.output));
    }
}

/// The content of an attachment, if it is of a kind whose text the model reads.
fn attached(attachment: &Value) -> &Value {
    match attachment.text("type") {
        "queued_command" => &attachment["prompt"],
        "edited_text_file" => &attachment["snippet"],
        "skill_listing" | "hook_additional_context" => &attachment["content"],
        _ => &Value::Null,
    }
}
