//! The formats of frameworks and benchmarks, and files of many runs.

use std::fs;

use ctxkit_core::Usage;
use ctxkit_replay::{Counts, Format, ReadErrorKind, Run, recordings};
use serde_json::{Value, json};

use crate::formats::{log, outline, usages};

const ONE_STEP: [&str; 3] = ["user: Go", r#"reply: a=ls{"dir":"."}"#, "a: ok"];

fn all(document: &Value) -> Vec<Run> {
    Run::parse_all(document.to_string()).unwrap()
}

#[test]
fn langchain_messages_read_the_same_in_each_of_their_three_forms() {
    let call = json!({"name": "ls", "args": {"dir": "."}, "id": "a"});
    let repeat = json!({"type": "tool_use", "id": "a", "name": "ls", "input": {}});
    let usage =
        json!({"input_tokens": 9, "output_tokens": 2, "input_token_details": {"cache_read": 4}});
    let messages = [
        ("system", "SystemMessage", json!({"content": "Be brief"})),
        ("human", "HumanMessage", json!({"content": "Go"})),
        (
            "ai",
            "AIMessageChunk",
            json!({"content": [repeat], "tool_calls": [call], "usage_metadata": usage}),
        ),
        ("tool", "ToolMessage", json!({"content": "ok", "tool_call_id": "a"})),
    ];
    let flat = messages.clone().map(|(kind, _, mut fields)| {
        fields["type"] = kind.into();
        fields
    });
    let dicts = messages.clone().map(|(kind, _, fields)| json!({"type": kind, "data": fields}));
    let dumps = messages.map(|(_, class, fields)| {
        json!({"lc": 1, "type": "constructor", "id": ["langchain", "messages", class], "kwargs": fields})
    });
    for document in
        [json!({"values": {"messages": flat}}), json!(dicts), json!({"messages": dumps})]
    {
        let run = log(&[document]);
        assert_eq!(run.format(), Some(Format::LangChain));
        assert_eq!(outline(&run), ONE_STEP);
        assert_eq!(usages(&run), [Some(Usage::new(9, 2).with_cache(4, 0))]);
    }
}

#[test]
fn the_states_of_one_langgraph_thread_are_one_run() {
    let state = |messages: Value| json!({"checkpoint": {"thread_id": "t"}, "values": {"messages": messages}});
    let (human, ai) =
        (json!({"type": "human", "content": "Go"}), json!({"type": "ai", "content": "Done"}));
    let run = log(&[json!([state(json!([human, ai])), state(json!([human]))])]);
    assert_eq!(outline(&run), ["user: Go", "reply: Done"]);
}

#[test]
fn each_sample_of_an_inspect_log_is_a_run() {
    let sample = |id: u32, usage: Value| {
        let call = json!({"id": "a", "function": "ls", "arguments": {"dir": "."}});
        json!({"id": id, "epoch": 1, "scores": {"match": {"value": "C"}}, "attachments": {"f0": "ok"},
            "messages": [
                {"role": "user", "content": "Go"},
                {"role": "assistant", "id": "m", "content": "", "tool_calls": [call]},
                {"role": "tool", "tool_call_id": "a", "content": "attachment://f0"},
            ],
            "events": [{"event": "model", "output": {"choices": [{"message": {"id": "m"}}], "usage": usage}}]})
    };
    let usage = |input: u32| json!({"input_tokens": input, "input_tokens_cache_read": 60, "output_tokens": 5, "total_tokens": 105});
    let runs = all(
        &json!({"eval": {"task": "t"}, "samples": [sample(1, usage(100)), sample(2, usage(40))]}),
    );
    assert_eq!(runs.len(), 2);
    for run in &runs {
        assert_eq!(run.format(), Some(Format::InspectAi));
        assert_eq!(outline(run), ONE_STEP);
        assert_eq!(usages(run), [Some(Usage::new(100, 5).with_cache(60, 0))]);
    }
    let labels = json!({"task": "t", "sample": "2", "epoch": "1", "score.match": "C"});
    assert_eq!(json!(runs[1].labels()), labels);
}

#[test]
fn copilot_events_leave_out_subagents() {
    let event = |kind: &str, data: Value| json!({"type": kind, "data": data});
    let call = json!({"toolCallId": "a", "name": "ls", "arguments": {"dir": "."}});
    let run = log(&[
        event("session.start", json!({})),
        event("user.message", json!({"content": "Go"})),
        event("assistant.message", json!({"content": "", "toolRequests": [call]})),
        event("assistant.message", json!({"content": "Aside", "parentToolCallId": "a"})),
        event("tool.execution_complete", json!({"toolCallId": "a", "result": {"content": "ok"}})),
        event("session.compaction_complete", json!({"success": true, "summaryContent": "So far"})),
    ]);
    assert_eq!(run.format(), Some(Format::CopilotCli));
    assert_eq!(outline(&run), [&ONE_STEP[..], &["compaction: So far"]].concat());
}

#[test]
fn an_opencode_message_holds_a_reply_for_each_step() {
    let text = |text: &str| json!({"type": "text", "text": text});
    let finish = |input: u32| {
        let tokens = json!({"input": input, "output": 2, "cache": {"read": 10, "write": 0}});
        json!({"type": "step-finish", "tokens": tokens})
    };
    let state = json!({"status": "completed", "input": {"dir": "."}, "output": "ok"});
    let tool = json!({"type": "tool", "callID": "a", "tool": "ls", "state": state});
    let run = log(&[json!({"info": {"id": "ses_1"}, "messages": [
        {"info": {"role": "user"}, "parts": [text("Go")]},
        {"info": {"role": "assistant"}, "parts": [tool, finish(1), text("Done"), finish(5), {"type": "patch"}]},
        {"info": {"role": "user"}, "parts": [{"type": "compaction"}]},
        {"info": {"role": "assistant", "summary": true}, "parts": [text("So far")]},
    ]})]);
    assert_eq!(run.format(), Some(Format::Opencode));
    assert_eq!(outline(&run), [&ONE_STEP[..], &["reply: Done", "compaction: So far"]].concat());
    assert_eq!(usages(&run), [11, 15].map(|prompt| Some(Usage::new(prompt, 2).with_cache(10, 0))));
}

fn trial(task: u32) -> Value {
    json!({"task_id": task, "reward": 0.5, "traj": [{"role": "user", "content": "x".repeat(3)}]})
}

#[test]
fn many_runs_read_the_same_as_a_list_and_as_lines() {
    let runs = all(&json!([trial(0), trial(1)]));
    assert_eq!(Run::parse_all(format!("{}\n{}\n", trial(0), trial(1))).unwrap(), runs);
    assert_eq!(all(&json!({"simulations": [trial(0), trial(1)]})), runs);
    assert_eq!(json!(runs[1].labels()), json!({"task_id": "1", "reward": "0.5"}));
    assert_eq!(runs.iter().map(Run::counts).sum::<Counts>().user_messages, 2);
}

#[test]
fn a_fault_in_one_of_many_runs_names_the_run() {
    let error = |second: Value| Run::parse_all(json!([trial(0), second]).to_string()).unwrap_err();
    assert!(
        error(json!({"traj": [{"role": "judge"}]})).to_string().starts_with("run 2, message 1: ")
    );
    assert!(error(json!({"task_id": 1})).to_string().starts_with("run 2: it has no messages"));
}

#[test]
fn messages_may_be_written_one_on_each_line() {
    let run = log(&[
        json!({"role": "user", "content": "Go"}),
        json!({"role": "assistant", "content": "Done"}),
    ]);
    assert_eq!(outline(&run), ["user: Go", "reply: Done"]);
}

#[test]
fn a_folder_gives_its_recordings_at_any_depth_in_order() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    assert!(matches!(recordings(folder.path()).unwrap_err().kind, ReadErrorKind::EmptyFolder));
    fs::create_dir(path("a.json")).unwrap();
    for name in ["b.JSONL", "a.json/c.traj", "notes.md"] {
        fs::write(path(name), "").unwrap();
    }
    assert_eq!(recordings(folder.path()).unwrap(), [path("a.json/c.traj"), path("b.JSONL")]);
    assert_eq!(recordings(path("notes.md")).unwrap(), [path("notes.md")]);
}
