//! Sending reasoning and unknown blocks back.

use ctxkit_core::{Block, Message, Reply, Request};
use ctxkit_providers::Dialect::{self, *};
use serde_json::{Value, json};

use crate::fixtures::*;

fn responses_items() -> Value {
    let text = json!({ "type": "output_text", "text": "Looking.", "annotations": [] });
    json!([
        { "type": "reasoning", "id": "rs_1", "encrypted_content": "BLOB",
          "summary": [{ "type": "summary_text", "text": "List first" }] },
        { "type": "message", "id": "msg_1", "role": "assistant", "status": "completed",
          "phase": "commentary", "content": [text] },
        { "type": "function_call", "id": "fc_1", "call_id": "a", "name": "ls", "arguments": "{}" },
    ])
}

/// A reply with reasoning, text and a call, and the wire messages that must come back.
fn thoughtful(dialect: Dialect) -> (Reply, Value) {
    let message = match dialect {
        Anthropic => json!({ "role": "assistant", "content": [
            { "type": "thinking", "thinking": "", "signature": "BLOB" },
            { "type": "redacted_thinking", "data": "BLOB2" },
            { "type": "server_tool_use", "id": "s", "name": "BLOB_search", "input": {} },
            { "type": "text", "text": "Looking." },
            { "type": "tool_use", "id": "a", "name": "ls", "input": {} },
        ]}),
        OpenAiChat => json!({
            "role": "assistant", "content": "Looking.", "reasoning": "BLOB",
            "reasoning_details": [{ "type": "reasoning.encrypted", "data": "BLOB2" }],
            "tool_calls": [{ "id": "a", "type": "function", "function": { "name": "ls", "arguments": "{}" } }],
        }),
        Gemini => json!({ "role": "model", "parts": [
            { "text": "BLOB in words", "thought": true },
            { "executableCode": { "code": "BLOB" }, "thoughtSignature": "BLOB3" },
            { "text": "Looking." },
            { "functionCall": { "id": "a", "name": "ls", "args": {} }, "thoughtSignature": "BLOB2" },
            { "text": "", "thoughtSignature": "BLOB4" },
        ]}),
        _ => json!({
            "role": "assistant", "content": "Looking.", "thinking": "BLOB",
            "tool_calls": [{ "id": "a", "function": { "index": 0, "name": "ls", "arguments": {} } }],
        }),
    };
    let body = match dialect {
        Anthropic => json!({ "content": message["content"], "stop_reason": "tool_use" }),
        OpenAiChat => json!({ "choices": [{ "message": message, "finish_reason": "tool_calls" }] }),
        OpenAiResponses => json!({ "status": "completed", "output": responses_items() }),
        Gemini => json!({ "candidates": [{ "content": message, "finishReason": "STOP" }] }),
        _ => json!({ "message": message, "done": true }),
    };
    let sent = if dialect == OpenAiResponses { responses_items() } else { json!([message]) };
    (decode(dialect, &body), sent)
}

#[test]
fn reasoning_goes_back_unchanged_to_its_endpoint_and_to_no_other() {
    for &dialect in Dialect::ALL {
        let (reply, expected) = thoughtful(dialect);
        // The user says nothing more, since that would end Anthropic's call to its own tool.
        let turn = [Message::user("Find it"), assistant(reply.blocks), results(["a"])];
        let (request, expected) = (Request::new(turn), expected.as_array().unwrap());
        for &other in Dialect::ALL {
            let elsewhere = body(other, &request, &model_at("elsewhere", "m"));
            assert!(!elsewhere.to_string().contains("BLOB"), "{elsewhere}");
            let turn = &checked(other).read(&elsewhere).messages[1];
            assert_eq!((&*turn.text(), turn.calls().count()), ("Looking.", 1));
        }
        assert_eq!(history(&body(dialect, &request, &model()))[1..=expected.len()], *expected);
    }
}

#[test]
fn reasoning_that_nothing_followed_is_left_out() {
    let reply = decode(
        OpenAiResponses,
        &json!({ "status": "incomplete", "output": [responses_items()[0]] }),
    );
    assert!(matches!(*reply.blocks, [Block::Reasoning(_)]));
    let body = body(OpenAiResponses, &after(&reply), &model());
    assert!(history(&body).iter().all(|item| item["role"] == "user"), "{body}");
}

#[test]
fn reasoning_whose_message_is_gone_is_left_out() {
    let (mut reply, _) = thoughtful(OpenAiResponses);
    reply.blocks.retain(|block| block.as_text().is_none() && block.as_call().is_none());
    assert_eq!(history(&body(OpenAiResponses, &after(&reply), &model())).len(), 2);
}

#[test]
fn item_ids_leave_with_the_reasoning_and_the_phase_stays() {
    let (mut reply, _) = thoughtful(OpenAiResponses);
    reply.blocks.remove(0);
    let body = body(OpenAiResponses, &after(&reply), &model());
    assert!(history(&body).iter().all(|item| item.get("id").is_none()), "{body}");
    assert_eq!(body["input"][1]["phase"], "commentary");
}

#[test]
fn a_reasoning_item_that_is_only_an_id_is_not_sent_back() {
    let mut items = responses_items();
    items[0]["encrypted_content"] = Value::Null;
    let reply = decode(OpenAiResponses, &json!({ "status": "completed", "output": items }));
    let body = body(OpenAiResponses, &after(&reply), &model());
    assert!(history(&body).iter().all(|item| item.get("id").is_none()), "{body}");
}

#[test]
fn thinking_that_was_cut_off_before_its_signature_is_not_kept() {
    let thinking = json!({ "type": "thinking", "thinking": "Let me", "signature": "" });
    let reply = decode(Anthropic, &json!({ "content": [thinking], "stop_reason": "max_tokens" }));
    assert_eq!(reply.blocks, []);
}

#[test]
fn gemini_is_told_to_skip_the_check_of_calls_that_it_did_not_make() {
    let request =
        Request::new([Message::user("Go"), assistant([call("a"), call("b")]), results(["a", "b"])]);
    let parts = &body(Gemini, &request, &model())["contents"][1]["parts"];
    assert_eq!(parts[0]["thoughtSignature"], "skip_thought_signature_validator");
    assert_eq!(parts[1].get("thoughtSignature"), None);
}

#[test]
fn signed_pieces_of_streamed_text_read_as_one_text_and_go_back_apart() {
    let parts = [
        json!({ "text": "Grü", "thoughtSignature": "S1" }),
        json!({ "text": "ße" }),
        json!({ "text": "", "thoughtSignature": "S2" }),
    ];
    let chunk = |part| json!({ "candidates": [{ "content": { "parts": [part] }, "finishReason": "STOP" }] });
    let mut reply = decode_stream(Gemini, &parts.each_ref().map(chunk));
    assert_eq!(reply.text(), "Grüße");
    assert_eq!(body(Gemini, &after(&reply), &model())["contents"][1]["parts"], json!(parts));

    // The first span now ends inside a character, and the second lies beyond the text.
    *reply.blocks.last_mut().unwrap() = "Gr…".into();
    let shortened = body(Gemini, &after(&reply), &model());
    assert_eq!(shortened["contents"][1]["parts"], json!([{ "text": "Gr…" }]));
}

#[test]
fn what_threads_store_of_a_reply_is_pinned() {
    let blocks = Dialect::ALL.iter().flat_map(|dialect| thoughtful(*dialect).0.blocks);
    let stored = blocks.filter(|block| matches!(block, Block::Reasoning(_) | Block::Opaque(_)));
    let lines: Vec<_> = stored.map(|block| sorted(json!(block)).to_string()).collect();
    insta::assert_snapshot!(lines.join("\n"));
}

/// Sorts keys, those of JSON inside strings too. Any crate in a build can make `serde_json` keep
/// them in their written order.
fn sorted(mut value: Value) -> Value {
    match &mut value {
        Value::String(text) => {
            if let Ok(inner @ (Value::Object(_) | Value::Array(_))) = text.parse() {
                *text = sorted(inner).to_string();
            }
        }
        Value::Object(fields) => fields.values_mut().for_each(|it| *it = sorted(it.take())),
        _ => {}
    }
    value.sort_all_objects();
    value
}
