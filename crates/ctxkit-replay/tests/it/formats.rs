use std::time::{Duration, SystemTime};

use ctxkit_core::{Block, Message, Role, ToolCall, ToolResult, Usage};
use ctxkit_replay::{Format, RecordKind, Run};
use serde_json::{Value, json};

pub(crate) fn log(records: &[Value]) -> Run {
    Run::parse(records.iter().map(|record| format!("{record}\n")).collect::<String>()).unwrap()
}

/// One line for each record.
pub(crate) fn outline(run: &Run) -> Vec<String> {
    let block = |block: &Block| match block {
        Block::Text(text) => text.to_string(),
        Block::Image(_) => "image".into(),
        Block::Reasoning(reasoning) => format!("({})", reasoning.text),
        Block::ToolCall(call) => format!("{}={}{}", call.id, call.name, call.arguments),
        other => panic!("{other:?}"),
    };
    let blocks = |blocks: &[Block]| blocks.iter().map(block).collect::<Vec<_>>().join(" ");
    let line = |kind: &RecordKind| match kind {
        RecordKind::Message(message) => format!("user: {}", blocks(&message.blocks)),
        RecordKind::Note(message) => format!("note: {}", blocks(&message.blocks)),
        RecordKind::Reply(reply) => format!("reply: {}", blocks(&reply.blocks)),
        RecordKind::Result(result) => format!("{}: {}", result.call_id, result.text()),
        RecordKind::Compaction(summary) => format!("compaction: {summary}"),
        other => panic!("{other:?}"),
    };
    run.records().iter().map(|record| line(&record.kind)).collect()
}

pub(crate) fn usages(run: &Run) -> Vec<Option<Usage>> {
    run.replies().map(|reply| reply.usage).collect()
}

fn claude(kind: &str, message: Value) -> Value {
    json!({"type": kind, "parentUuid": null, "timestamp": "1970-01-01T01:01:00+01:00", "message": message})
}

fn with(mut record: Value, flag: &str) -> Value {
    record[flag] = true.into();
    record
}

#[test]
fn claude_code_lines_are_grouped_into_replies_by_id() {
    let calls = |id: &str, output: u64| {
        let usage = json!({"input_tokens": 1, "cache_read_input_tokens": 20,
            "cache_creation_input_tokens": 300, "output_tokens": output});
        let content = json!([{"type": "tool_use", "id": id, "name": "ls", "input": {}}]);
        claude("assistant", json!({"id": "m1", "content": content, "usage": usage}))
    };
    let answer = |id: &str| {
        let content = json!([{"type": "tool_result", "tool_use_id": id, "content": "ok"}]);
        claude("user", json!({"content": content}))
    };
    let run = log(&[
        json!({"type": "file-history-snapshot"}),
        claude("user", json!({"content": "Go"})),
        calls("a", 2),
        answer("a"),
        calls("b", 40),
        answer("b"),
        with(claude("user", json!({"content": "A subagent's brief"})), "isSidechain"),
        claude("assistant", json!({"id": "m2", "model": "<synthetic>", "content": "API error"})),
        json!({"type": "attachment", "attachment": {"type": "queued_command", "prompt": "Also"}}),
        with(claude("user", json!({"content": "So far"})), "isCompactSummary"),
    ]);
    assert_eq!(run.format(), Some(Format::ClaudeCode));
    assert_eq!(
        outline(&run),
        ["user: Go", "reply: a=ls{} b=ls{}", "a: ok", "b: ok", "note: Also", "compaction: So far"]
    );
    assert_eq!(usages(&run), [Some(Usage::new(321, 40).with_cache(20, 300))]);
    assert_eq!(run.records()[0].at, Some(SystemTime::UNIX_EPOCH + Duration::from_secs(60)));
    assert_eq!(
        json!(run.skipped()),
        json!({"file-history-snapshot": 1, "sidechain": 1, "synthetic": 1})
    );
}

#[test]
fn a_subagents_own_log_is_a_run() {
    let run = log(&[with(claude("user", json!({"content": "Find it"})), "isSidechain")]);
    assert_eq!(outline(&run), ["user: Find it"]);
    assert!(run.skipped().is_empty());
}

#[test]
fn claude_codes_stream_json_reads_like_its_log() {
    let says = |parent: Value, text: &str| json!({"type": "assistant", "parent_tool_use_id": parent, "message": {"content": text}});
    let run = log(&[json!({"type": "system"}), says(json!(null), "Hi"), says(json!("a"), "Aside")]);
    assert_eq!(outline(&run), ["reply: Hi"]);
}

#[test]
fn a_codex_reply_lasts_until_new_usage() {
    let item = |payload: Value| json!({"type": "response_item", "payload": payload});
    let usage = |total: u64, last: u64| {
        let info = json!({"total_token_usage": {"input_tokens": total},
            "last_token_usage": {"input_tokens": last, "output_tokens": 5}});
        json!({"type": "event_msg", "payload": {"type": "token_count", "info": info}})
    };
    let says = |role: &str, text: &str| {
        item(
            json!({"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]}),
        )
    };
    let run = log(&[
        json!({"type": "session_meta"}),
        says("developer", "Be careful"),
        says("user", "Go"),
        item(json!({"type": "custom_tool_call", "call_id": "a", "name": "patch", "input": "***"})),
        usage(100, 100),
        item(json!({"type": "custom_tool_call_output", "call_id": "a", "output": "ok"})),
        item(json!({"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm"}]})),
        usage(100, 100),
        says("assistant", "Done"),
        usage(250, 150),
        json!({"type": "compacted", "payload": {"message": "", "replacement_history": [{"role": "user"}]}}),
    ]);
    assert_eq!(run.format(), Some(Format::Codex));
    assert_eq!(
        outline(&run),
        ["user: Go", "reply: a=patch***", "a: ok", "reply: (Hm) Done", "compaction: "]
    );
    assert_eq!(usages(&run), [Some(Usage::new(100, 5)), Some(Usage::new(150, 5))]);
}

#[test]
fn pi_keeps_aborted_replies_and_their_open_calls() {
    let line = |message: Value| json!({"type": "message", "message": message});
    let call = json!({"type": "toolCall", "id": "a|b", "name": "ls", "arguments": {"dir": "."}});
    let run = log(&[
        json!({"type": "session"}),
        line(json!({"role": "user", "content": [{"type": "image", "data": "broken"}]})),
        line(json!({"role": "assistant", "content": [call], "usage": {"input": 0, "output": 0}})),
        line(json!({"role": "bashExecution", "command": "pwd", "output": "/"})),
    ]);
    assert_eq!(run.format(), Some(Format::Pi));
    assert_eq!(outline(&run), ["user: image", r#"reply: a|b=ls{"dir":"."}"#, "note: pwd\n/"]);
    assert_eq!(usages(&run), [None]);
    assert_eq!((run.counts().calls_without_result, run.counts().images), (1, 1));
}

#[test]
fn openai_messages_may_reuse_call_ids() {
    let call = json!({"id": "a", "function": {"name": "ls", "arguments": "{}"}});
    let reply = json!({"role": "assistant", "content": null, "tool_calls": [call],
        "reasoning_content": "Hm", "extra": {"response": {"usage": {"prompt_tokens": 9}}}});
    let run = log(&[json!({"history": [
        {"role": "system", "content": "Be brief"},
        reply, {"role": "tool", "tool_call_ids": ["a"], "content": "one"},
        reply, {"role": "tool", "tool_call_id": "a", "content": [{"type": "text", "text": "two"}]},
        {"role": "tool", "tool_call_id": "a", "content": {"rows": 3}},
    ]})]);
    assert_eq!(run.format(), Some(Format::OpenAiChat));
    let step = "reply: (Hm) a=ls{}";
    assert_eq!(outline(&run), [step, "a: one", step, "a: two", r#"a: {"rows":3}"#]);
    let counts = run.counts();
    assert_eq!((counts.calls_without_result, counts.results_without_call), (0, 1));
    assert_eq!(counts.largest_prompt_tokens.get(), 9);
}

#[test]
fn anthropic_results_come_before_the_words_beside_them() {
    let entries = json!([{"query": "a", "result": "one"}, {"query": "b", "result": "two"}]);
    let run = log(&[json!([{"role": "user", "content": [
        {"type": "text", "text": "And"},
        {"type": "tool_result", "tool_use_id": "a", "content": entries},
    ]}])]);
    assert_eq!(run.format(), Some(Format::Anthropic));
    assert_eq!(outline(&run), ["a: one\ntwo", "user: And"]);
}

#[test]
fn an_atif_step_holds_a_reply_and_its_results() {
    let run = log(&[json!({"schema_version": "ATIF-v1.7", "steps": [
        {"source": "system", "message": "Be brief"},
        {"source": "user", "message": "Go"},
        {"source": "agent", "message": "Looking", "metrics": {"prompt_tokens": 7},
         "tool_calls": [{"tool_call_id": "a", "function_name": "ls", "arguments": {}}],
         "observation": {"results": [{"source_call_id": "a", "content": "ok"}]}},
    ]})]);
    assert_eq!(run.format(), Some(Format::Atif));
    assert_eq!(outline(&run), ["user: Go", "reply: Looking a=ls{}", "a: ok"]);
    assert_eq!(usages(&run), [Some(Usage::new(7, 0))]);
}

#[test]
fn an_atif_result_that_names_no_call_answers_by_position_or_is_a_note() {
    let run = log(&[json!({"schema_version": "ATIF-v1.4", "steps": [
        {"source": "agent", "tool_calls": [{"tool_call_id": "a", "function_name": "ls"}],
         "observation": {"results": [{"content": "ok"}, {"content": "The screen"}]}},
    ]})]);
    assert_eq!(outline(&run), ["reply: a=ls{}", "a: ok", "note: The screen"]);
}

#[test]
fn plain_messages_make_a_run() {
    let run = Run::from_messages([
        Message::system("Be brief"),
        Message::user("Go"),
        Message::new(Role::Assistant, [ToolCall::new("a", "ls", "{}")]),
        Message::new(Role::User, [ToolResult::new("a", ["ok"])]),
    ]);
    assert_eq!(outline(&run), ["user: Go", "reply: a=ls{}", "a: ok"]);
}
