//! A recording is read whole, or refused with the cause. It never gives wrong figures in silence.

use ctxkit_replay::{Format, Run};
use serde_json::{Value, json};

use crate::formats::{log, outline};

fn refusal(document: &Value) -> String {
    Run::parse(document.to_string()).unwrap_err().to_string()
}

#[test]
fn gemini_contents_are_read_with_their_calls_bare_or_in_a_body() {
    let contents = json!([
        {"role": "user", "parts": [{"text": "Go"}]},
        {"role": "model", "parts": [{"functionCall": {"name": "ls", "args": {}}}]},
        {"role": "user", "parts": [{"functionResponse": {"name": "ls", "response": {"output": "ok"}}}]},
    ]);
    for document in [json!({"contents": contents}), contents] {
        let run = log(&[document]);
        let counts = run.counts();
        assert_eq!(run.format(), Some(Format::Gemini));
        assert_eq!((counts.user_messages, counts.tool_calls, counts.tool_results), (1, 1, 1));
        assert_eq!((counts.calls_without_result, counts.results_without_call), (0, 0));
    }
}

#[test]
fn the_responses_items_of_one_reply_are_grouped() {
    let call =
        |id| json!({"type": "function_call", "call_id": id, "name": "ls", "arguments": "{}"});
    let output = |id| json!({"type": "function_call_output", "call_id": id, "output": "ok"});
    let run = log(&[json!({"model": "m", "input": [
        {"role": "user", "content": "Go"},
        {"type": "reasoning", "id": "r", "summary": [{"type": "summary_text", "text": "Hm"}]},
        call("a"), call("b"), output("a"), output("b"),
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done"}]},
    ]})]);
    assert_eq!(run.format(), Some(Format::OpenAiResponses));
    assert_eq!(
        outline(&run),
        ["user: Go", "reply: (Hm) a=ls{} b=ls{}", "a: ok", "b: ok", "reply: Done"]
    );
}

#[test]
fn clines_results_saved_as_text_answer_their_calls() {
    let text = |text: &str| json!({"type": "text", "text": text});
    let call = |id| json!({"type": "tool_use", "id": id, "name": "read_file", "input": {}});
    let run = log(&[json!([
        {"role": "assistant", "content": [call("a"), call("b")]},
        {"role": "user", "content": [
            text("[read_file for 'a'] Result:"), text("one"),
            text("[read_file] Result:\ntwo"),
            text("<environment_details>"),
        ]},
    ])]);
    let results = ["a: [read_file for 'a'] Result:\none", "b: [read_file] Result:\ntwo"];
    assert_eq!(outline(&run)[1..], [&results[..], &["user: <environment_details>"]].concat());
}

#[test]
fn calls_in_other_shapes_keep_their_names_and_arguments() {
    let listed = |call: Value| json!({"role": "assistant", "tool_calls": [call]});
    for reply in [
        listed(json!({"id": "ls", "function": "ls", "arguments": {"dir": "."}})),
        listed(json!({"id": "ls", "name": "ls", "args": {"dir": "."}})),
        listed(json!({"id": "ls", "name": "ls", "arguments": r#"{"dir":"."}"#})),
        json!({"role": "Assistant", "function_call": {"name": "ls", "arguments": r#"{"dir":"."}"#}}),
    ] {
        let run = log(&[json!([reply, {"role": "function", "name": "ls", "content": "ok"}])]);
        assert_eq!(outline(&run), [r#"reply: ls=ls{"dir":"."}"#, "ls: ok"]);
    }
}

#[test]
fn calls_in_unknown_shapes_are_refused() {
    for (reply, cause) in [
        (json!({"tool_calls": [{"action": "ls"}]}), "reply 1: its tool calls"),
        (json!({"toolCalls": [{"name": "ls"}]}), r#"message 2: its field "toolCalls""#),
        (
            json!({"content": [{"type": "tool-call", "toolName": "ls"}]}),
            r#"message 2: its part "tool-call""#,
        ),
        (json!({"content": [{"toolUse": {"name": "ls"}}]}), r#"message 2: its part "toolUse""#),
    ] {
        let mut messages = json!([{"role": "user", "content": "Go"}, reply]);
        messages[1]["role"] = "assistant".into();
        let refusal = refusal(&messages);
        assert!(refusal.starts_with(cause), "{refusal}");
    }
}

#[test]
fn a_message_of_an_unknown_role_is_refused_not_skipped() {
    for first in ["user", "human"] {
        let history =
            json!([{"role": first, "content": "Go"}, {"role": "WebSurfer", "content": "Hi"}]);
        let refusal = refusal(&json!({"history": history}));
        assert!(refusal.starts_with(r#"message 2: the role "WebSurfer" is unknown"#), "{refusal}");
    }
}

#[test]
fn replies_whose_content_lies_elsewhere_are_refused() {
    let reply = json!({"role": "assistant", "text": "Hello"});
    assert!(refusal(&json!([reply, reply])).contains("every reply reads as empty"));
}

#[test]
fn a_log_in_which_no_record_is_understood_is_refused() {
    let error = Run::parse(r#"{"type":"session"} {"type":"turn","text":"Hello"}"#).unwrap_err();
    assert!(error.to_string().contains("none of its 2 records is a message"));
}
