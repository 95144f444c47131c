//! The turns of a Gemini request.

use ctxkit_core::{Block, Content, Edit, HostMessage, ToolCall, ToolResult};
use ctxkit_providers::{Dialect::Gemini, GeminiMessage};
use ctxkit_testkit::check;
use serde_json::{Value, json};

use crate::fixtures::*;

const STAND_IN: &str = "skip_thought_signature_validator";

fn turn(role: &str, parts: impl Into<Value>) -> Value {
    json!({ "role": role, "parts": parts.into() })
}

fn said(role: &str, text: &str) -> Value {
    turn(role, [json!({ "text": text })])
}

fn function(kind: &str, id: &str) -> Value {
    json!({ kind: { "id": id, "name": format!("tool_{id}"), "response": { "output": "x" } } })
}

#[track_caller]
fn valid(turns: &[Value], edits: &[Edit]) -> Value {
    let mut body = applied(Gemini, &json!({ "contents": turns }), edits);
    assert_eq!(check::body(checked(Gemini), &body), [], "{body}");
    body["contents"].take()
}

#[test]
fn a_signature_is_reasoning_and_a_call_that_loses_it_gets_the_stand_in() {
    let call = json!({ "function_call": { "name": "ls" }, "thought_signature": "S" });
    let reply = turn("model", [json!({ "text": "Hi", "thoughtSignature": "T" }), call]);
    let blocks = GeminiMessage(reply.clone()).read().blocks;
    assert!(matches!(*blocks, [Block::Reasoning(_), Block::Text(_), Block::Reasoning(_), _]));
    assert_eq!(blocks[3], ToolCall::new("", "ls", "{}").into());

    let edited = applied(Gemini, &json!([reply]), &[remove(0, 2), remove(0, 0)]);
    let call = json!({ "function_call": { "name": "ls" }, "thought_signature": STAND_IN });
    assert_eq!(edited[0]["parts"], json!([{ "text": "Hi" }, call]));
    assert_eq!(GeminiMessage(edited[0].clone()).read().blocks.len(), 2);
}

#[test]
fn a_missing_response_takes_its_calls_name_and_its_place_in_the_turn() {
    let mut first = function("functionCall", "a");
    first["thoughtSignature"] = "S".into();
    let reply = turn("model", [first, function("functionCall", "b")]);
    let turns = [said("user", "Go"), reply, turn("user", [function("functionResponse", "b")])];
    let mut message = results(["a"]);
    message.blocks.push("Go on".into());
    let edited = valid(&turns, &[Edit::Insert { before: 3, message }]);
    assert_eq!(edited[2]["parts"][0]["functionResponse"]["name"], "tool_a");
    assert_eq!(edited[3], said("user", "Go on"));
}

#[test]
fn responses_to_calls_without_ids_are_named_in_order() {
    let call = |name| json!({ "functionCall": { "name": name }, "thoughtSignature": "S" });
    let turns = [said("user", "Go"), turn("model", [call("one"), call("two")])];
    let edited = valid(&turns, &[Edit::Insert { before: 2, message: results(["", ""]) }]);
    let second = json!({ "functionResponse": { "name": "two", "response": { "output": "of " } } });
    assert_eq!(edited[2]["parts"][1], second);
}

#[test]
fn removing_the_users_words_leaves_the_turns_around_them_valid() {
    let step = [
        turn("model", [function("functionCall", "a")]),
        turn("user", [function("functionResponse", "a")]),
    ];
    let turns = [
        &[said("user", "Go"), said("model", "Hm"), said("user", " ")][..],
        &step,
        &[said("user", " ")],
    ]
    .concat();
    let edited = valid(&turns, &[Edit::Remove(2..3), Edit::Remove(5..6)]);
    assert_eq!(edited[1]["parts"][1]["thoughtSignature"], STAND_IN);
}

#[test]
fn a_document_in_a_response_is_whole_or_gone() {
    let document = json!({ "inline_data": { "mime_type": "application/pdf", "data": "AAAA" } });
    let response = json!({ "name": "get", "response": { "n": 1 }, "parts": [document] });
    let turns = json!([turn("user", [json!({ "function_response": response })])]);
    let read = GeminiMessage(turns[0].clone()).read();
    let content = &read.blocks[0].as_result().unwrap().content;
    assert!(matches!(&**content, [Content::Text(_), Content::Opaque(it)] if it.is_media));

    let shorter = ToolResult::new("", ["short".into(), content[1].clone()]);
    let edited = applied(Gemini, &turns, &[replace(0, 0, shorter)]);
    assert_eq!(edited[0]["parts"][0]["function_response"]["parts"], json!([document]));
    let edited = applied(Gemini, &turns, &[replace(0, 0, cleared(""))]);
    let gone = json!({ "name": "get", "response": { "output": "[cleared]" } });
    assert_eq!(edited[0]["parts"][0]["function_response"], gone);
}
