//! Cache markers in a body that is edited.

use ctxkit_core::{Edit, Message};
use ctxkit_providers::{AnthropicMessage, Dialect, Dialect::*};
use ctxkit_testkit::check;
use serde_json::{Value, json};

use crate::fixtures::*;

fn marked(text: &str, ttl: &str) -> Value {
    json!({ "type": "text", "text": text, "cache_control": { "type": "ephemeral", "ttl": ttl } })
}

fn thread() -> Value {
    let thinking = json!({ "type": "thinking", "thinking": "", "signature": "S" });
    json!({ "model": "claude-x", "max_tokens": 9, "system": "Be brief.", "messages": [
        { "role": "user", "content": "One" },
        { "role": "assistant", "content": [thinking, { "type": "text", "text": "Two" }] },
        { "role": "user", "content": "Three" },
    ] })
}

fn placed(dialect: Dialect, body: &Value) -> Value {
    serde_json::from_slice(&parsed(dialect, body).with_cache_markers().apply(&[])).unwrap()
}

fn count(body: &Value) -> usize {
    body.to_string().matches("cache_control").count()
}

#[test]
fn the_marker_of_a_removed_message_goes_to_the_summary() {
    let mut body = thread();
    body["messages"][1]["content"][1] = marked("Two", "1h");
    body["messages"][2]["content"] = json!([marked("Three", "5m")]);
    let edits = [Edit::Insert { before: 0, message: Message::user("Sum") }, Edit::Remove(0..2)];
    let edited = applied(Anthropic, &body, &edits);
    assert_eq!(edited["messages"][0]["content"], json!([marked("Sum", "1h")]));
    assert_eq!((count(&edited), check::body(checked(Anthropic), &edited)), (2, vec![]));

    let typed = Edit::apply(&edits, history(&body).iter().cloned().map(AnthropicMessage));
    assert_eq!(json!(typed), edited["messages"]);
}

#[test]
fn a_marker_never_moves_to_thinking() {
    let mut body = thread();
    body["messages"][1]["content"][1] = marked("Two", "5m");
    let edited = applied(Anthropic, &body, &[remove(1, 1)]);
    assert_eq!(edited["messages"][0]["content"], json!([marked("One", "5m")]));
    assert_eq!(count(&edited), 1);
}

#[test]
fn the_marker_inside_a_cleared_result_stays_with_the_result() {
    let result =
        json!({ "type": "tool_result", "tool_use_id": "a", "content": [marked("x", "5m")] });
    let body = json!([{ "role": "user", "content": [result] }]);
    let edited = applied(Anthropic, &body, &[replace(0, 0, cleared("a"))]);
    assert_eq!(
        (count(&edited), &edited[0]["content"][0]["cache_control"]["ttl"]),
        (1, &json!("5m"))
    );
}

#[test]
fn markers_are_placed_on_request_and_never_more_than_four() {
    let body = placed(Anthropic, &thread());
    assert_eq!((count(&body), check::body(checked(Anthropic), &body)), (3, vec![]));
    assert_eq!([&body["system"], &body["messages"][0], &body["messages"][2]].map(count), [1; 3]);
    assert_eq!(placed(Anthropic, &body), body);

    let mut crowded = thread();
    crowded["system"] = vec![marked("Be brief.", "1h"); 3].into();
    let crowded = placed(Anthropic, &crowded);
    assert_eq!((count(&crowded), count(&crowded["messages"][2])), (4, 1));
}

#[test]
fn only_claude_gets_markers_in_a_chat_body() {
    let chat = |model| json!({ "model": model, "messages": [{ "role": "user", "content": "Hi" }] });
    assert_eq!(count(&placed(OpenAiChat, &chat("anthropic/claude-opus-5.5"))), 1);
    assert_eq!(placed(OpenAiChat, &chat("gpt-5")), chat("gpt-5"));
}
