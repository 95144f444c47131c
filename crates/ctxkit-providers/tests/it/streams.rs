//! Decoding streams.

use ctxkit_core::{Block, Delta, LlmError, Overflow, Reply, Stop, ToolCall, Usage};
use ctxkit_providers::Dialect::{self, *};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::fixtures::*;

/// The events of a reply that thinks "Hm…", says "Grüße" and calls `ls`, with an unknown event.
fn script(dialect: Dialect) -> Vec<Value> {
    let start = |index, block| json!({ "type": "content_block_start", "index": index, "content_block": block });
    let delta =
        |index, delta| json!({ "type": "content_block_delta", "index": index, "delta": delta });
    let stop = |index| json!({ "type": "content_block_stop", "index": index });
    let choice = |delta| json!({ "choices": [{ "index": 0, "delta": delta, "finish_reason": null }], "usage": null });
    let done = |index, item| json!({ "type": "response.output_item.done", "output_index": index, "item": item });
    let part = |part| json!({ "candidates": [{ "content": { "parts": [part] } }], "usageMetadata": { "promptTokenCount": 1 } });
    let line = |message| json!({ "message": message, "done": false });
    let unknown = json!({ "type": "new_event", "text": "unseen" });
    match dialect {
        Anthropic => vec![
            json!({ "type": "message_start", "message": { "usage": { "input_tokens": 90, "output_tokens": 1 } } }),
            start(0, json!({ "type": "thinking", "thinking": "", "signature": "" })),
            delta(0, json!({ "type": "thinking_delta", "thinking": "Hm…" })),
            delta(0, json!({ "type": "signature_delta", "signature": "SIG" })),
            stop(0),
            unknown,
            start(1, json!({ "type": "text", "text": "" })),
            delta(1, json!({ "type": "text_delta", "text": "Grü" })),
            delta(1, json!({ "type": "text_delta", "text": "ße" })),
            stop(1),
            start(2, json!({ "type": "tool_use", "id": "a", "name": "ls", "input": {} })),
            delta(2, json!({ "type": "input_json_delta", "partial_json": "{\"dir" })),
            delta(2, json!({ "type": "input_json_delta", "partial_json": "\":\".\"}" })),
            stop(2),
            json!({ "type": "message_delta", "delta": { "stop_reason": "tool_use" },
                    "usage": { "input_tokens": null, "output_tokens": 7 } }),
            json!({ "type": "message_stop" }),
        ],
        OpenAiChat => vec![
            choice(json!({ "role": "assistant", "content": null, "reasoning_content": "Hm…" })),
            unknown,
            choice(json!({ "content": "Grü" })),
            choice(json!({ "content": "ße" })),
            choice(
                json!({ "tool_calls": [{ "index": 0, "id": "a", "function": { "name": "ls", "arguments": "{\"dir" } }] }),
            ),
            choice(
                json!({ "tool_calls": [{ "index": 0, "function": { "arguments": "\":\".\"}" } }] }),
            ),
            json!({ "choices": [{ "index": 0, "delta": {}, "finish_reason": "tool_calls" }] }),
            json!({ "choices": [], "usage": { "prompt_tokens": 90, "completion_tokens": 7 } }),
        ],
        OpenAiResponses => vec![
            json!({ "type": "response.created", "response": { "status": "in_progress", "error": null } }),
            json!({ "type": "response.output_item.added", "item": { "type": "reasoning", "encrypted_content": "S" } }),
            json!({ "type": "response.reasoning_summary_text.delta", "delta": "Hm…" }),
            done(
                0,
                json!({ "type": "reasoning", "summary": [{ "text": "Hm…" }], "encrypted_content": "SIG" }),
            ),
            unknown,
            json!({ "type": "response.output_text.delta", "delta": "Grü" }),
            json!({ "type": "response.output_text.delta", "delta": "ße" }),
            done(
                1,
                json!({ "type": "message", "content": [{ "type": "output_text", "text": "Grüße" }] }),
            ),
            json!({ "type": "response.function_call_arguments.delta", "delta": "{\"dir" }),
            done(
                2,
                json!({ "type": "function_call", "call_id": "a", "name": "ls", "arguments": "{\"dir\":\".\"}" }),
            ),
            json!({ "type": "response.completed", "response": {
                "status": "completed", "output": [], "usage": { "input_tokens": 90, "output_tokens": 7 },
            }}),
        ],
        Gemini => vec![
            part(json!({ "text": "Hm…", "thought": true })),
            unknown,
            part(json!({ "text": "Grü" })),
            part(json!({ "text": "ße" })),
            part(json!({ "functionCall": { "id": "a", "name": "ls", "args": { "dir": "." } } })),
            json!({ "candidates": [{ "content": { "parts": [{ "text": "" }] }, "finishReason": "STOP" }],
                    "usageMetadata": { "promptTokenCount": 90, "candidatesTokenCount": 7 } }),
        ],
        _ => vec![
            line(json!({ "thinking": "Hm…" })),
            unknown,
            line(json!({ "content": "Grü" })),
            line(json!({ "content": "ße" })),
            line(
                json!({ "tool_calls": [{ "id": "a", "function": { "name": "ls", "arguments": { "dir": "." } } }] }),
            ),
            json!({ "done": true, "done_reason": "stop", "prompt_eval_count": 90, "eval_count": 7 }),
        ],
    }
}

fn stream(dialect: Dialect) -> String {
    events(dialect, &script(dialect))
}

fn feed<'a>(
    dialect: Dialect,
    chunks: impl IntoIterator<Item = &'a [u8]>,
) -> (Vec<Delta>, Result<Reply, LlmError>) {
    let mut decoder = dialect.stream_decoder(&model().id);
    (chunks.into_iter().flat_map(|chunk| decoder.push(chunk)).collect(), decoder.finish())
}

#[test]
fn every_dialect_streams_reasoning_text_calls_and_usage() {
    for &dialect in Dialect::ALL {
        let (deltas, reply) = feed(dialect, [stream(dialect).as_bytes()]);
        let shown =
            [Delta::Reasoning("Hm…".into()), Delta::Text("Grü".into()), Delta::Text("ße".into())];
        assert_eq!(deltas, shown, "{dialect}");
        let reply = reply.unwrap();
        let [Block::Reasoning(thought), rest @ ..] = &*reply.blocks else { panic!("{reply:?}") };
        let signature = matches!(dialect, Anthropic | OpenAiResponses).then_some("SIG");
        assert_eq!((&*thought.text, thought.signature.as_deref()), ("Hm…", signature));
        assert_eq!(rest, ["Grüße".into(), call("a")]);
        assert_eq!((reply.stop, reply.usage), (Stop::ToolUse, Some(Usage::new(90, 7))));
    }
}

#[test]
fn a_stream_split_at_any_byte_reads_the_same() {
    for &dialect in Dialect::ALL {
        let whole = feed(dialect, [stream(dialect).as_bytes()]);
        let bytes = stream(dialect).replace('\n', "\r\n").into_bytes();
        assert_eq!(feed(dialect, bytes.chunks(1)), whole);
        for at in 0..bytes.len() {
            assert_eq!(feed(dialect, [&bytes[..at], &bytes[at..]]), whole, "{dialect} at {at}");
        }
    }
}

#[test]
fn a_stream_cut_at_any_byte_gives_no_reply_or_the_whole_one() {
    for &dialect in Dialect::ALL {
        let stream = stream(dialect);
        let bytes = stream.trim_end().as_bytes();
        let whole = feed(dialect, [bytes]).1.unwrap();
        for at in 0..bytes.len() {
            match feed(dialect, [&bytes[..at]]).1 {
                Ok(reply) => assert_eq!((&reply.blocks, &reply.stop), (&whole.blocks, &whole.stop)),
                Err(error) => assert!(matches!(error, LlmError::Unavailable { .. }), "{error}"),
            }
        }
    }
}

#[test]
fn a_chat_stream_is_finished_by_a_reason_or_by_done_alone() {
    let whole = stream(OpenAiChat);
    let no_done = whole.replace("data: [DONE]", "");
    let no_reason = |text: &str| text.replace(r#""finish_reason":"tool_calls""#, r#""x":0"#);
    let read = |text: &str| feed(OpenAiChat, [text.as_bytes()]).1;
    assert_eq!(read(&no_done), read(&whole));
    assert_eq!(read(&no_reason(&whole)), read(&whole));
    assert!(read(&no_reason(&no_done)).is_err());
}

#[test]
fn done_alone_does_not_finish_half_a_call_or_nothing() {
    for events_kept in [0, 5] {
        let cut = events(OpenAiChat, &script(OpenAiChat)[..events_kept]);
        assert!(matches!(feed(OpenAiChat, [cut.as_bytes()]).1, Err(LlmError::Unavailable { .. })));
    }
}

#[test]
fn an_aborted_stream_gives_no_calls() {
    for (dialect, finished, aborted) in [
        (Anthropic, r#""stop_reason":"tool_use""#, r#""stop_reason":"schema_enforcement_failed""#),
        (OpenAiChat, r#""finish_reason":"tool_calls""#, r#""finish_reason":"abort""#),
        (Gemini, "STOP", "MALFORMED_FUNCTION_CALL"),
    ] {
        let (_, end) = feed(dialect, [stream(dialect).replace(finished, aborted).as_bytes()]);
        assert!(matches!(end, Err(LlmError::Unavailable { .. })), "{dialect}: {end:?}");
    }
}

#[test]
fn a_rate_limit_inside_a_stream_has_the_wait_from_its_text() {
    let message = "Rate limit reached. Please try again in 27.6s.";
    let error = json!({ "code": "rate_limit_exceeded", "message": message });
    let failed = [json!({ "type": "response.failed", "response": { "error": error } })];
    let (_, end) = feed(OpenAiResponses, [events(OpenAiResponses, &failed).as_bytes()]);
    let retry_after = Some(std::time::Duration::from_millis(27_600));
    assert_eq!(end, Err(LlmError::RateLimited { message: message.into(), retry_after }));
}

#[test]
fn comments_and_foreign_events_are_ignored() {
    let noisy =
        format!("\u{feff}: waiting\n\nevent: ping\ndata: pong\n\ndata:\n\n{}", stream(OpenAiChat));
    assert_eq!(
        feed(OpenAiChat, [noisy.as_bytes()]),
        feed(OpenAiChat, [stream(OpenAiChat).as_bytes()])
    );
}

#[test]
fn a_damaged_event_fails_the_stream_and_is_not_skipped() {
    for &dialect in Dialect::ALL {
        let damaged = stream(dialect).replacen("\"Grü\"", "\"Grü", 1);
        assert!(matches!(feed(dialect, [damaged.as_bytes()]).1, Err(LlmError::Unavailable { .. })));
    }
}

#[test]
fn an_error_inside_a_stream_is_typed() {
    let fail = |dialect, error: Value| {
        let mut script = script(dialect);
        script.insert(3, error);
        feed(dialect, [events(dialect, &script).as_bytes()]).1.unwrap_err()
    };
    let overloaded =
        json!({ "type": "error", "error": { "type": "overloaded_error", "message": "Busy" } });
    assert_eq!(fail(Anthropic, overloaded), LlmError::unavailable("Busy"));
    assert_eq!(fail(Ollama, json!({ "error": "Busy" })), LlmError::unavailable("Busy"));
    let invalid = json!({ "error": { "type": "invalid_request_error", "message": "Bad" } });
    assert_eq!(fail(OpenAiChat, invalid), LlmError::Rejected("Bad".into()));
    let limited = fail(Gemini, json!({ "error": { "code": 429, "message": "Slow down" } }));
    assert!(matches!(limited, LlmError::RateLimited { .. }));
    let code = json!({ "code": "context_length_exceeded", "message": "Too much" });
    for event in [
        json!({ "type": "error", "code": "context_length_exceeded", "message": "Too much" }),
        json!({ "type": "error", "error": code }),
        json!({ "type": "response.failed", "response": { "status": "failed", "error": code } }),
    ] {
        assert_eq!(fail(OpenAiResponses, event), LlmError::Overflow(Overflow::default()));
    }
}

#[test]
fn a_whole_body_in_place_of_a_stream_is_read() {
    let reply = br#" {"choices":[{"message":{"content":"Hi"},"finish_reason":"stop"}]}"#;
    assert_eq!(feed(OpenAiChat, reply.chunks(1)).1, Ok(Reply::new(["Hi"])));
    let error = br#"[{"error":{"code":400,"message":"Bad"}}]"#;
    assert_eq!(feed(Gemini, error.chunks(1)).1, Err(LlmError::Rejected("Bad".into())));
}

#[test]
fn chat_calls_are_told_apart_by_index_or_else_by_id() {
    let piece = |index: Option<u8>, id: Option<&str>, arguments| {
        let function = json!({ "name": id.map(|_| "ls"), "arguments": arguments });
        json!({ "choices": [{ "delta": { "tool_calls": [{ "index": index, "id": id, "function": function }] } }] })
    };
    let end = json!({ "choices": [{ "finish_reason": "stop" }] });
    let interleaved = [
        piece(Some(0), Some("a"), "{"),
        piece(Some(1), Some("b"), ""),
        piece(Some(0), None, "}"),
        end.clone(),
    ];
    let unnumbered =
        [piece(None, Some("a"), "{"), piece(None, None, "}"), piece(None, Some("b"), "{}"), end];
    let expected = Reply::new(["a", "b"].map(|id| ToolCall::new(id, "ls", "{}")));
    assert_eq!(decode_stream(OpenAiChat, &interleaved), expected);
    assert_eq!(decode_stream(OpenAiChat, &unnumbered), expected);
}

#[test]
fn streamed_reasoning_details_are_joined_before_they_go_back() {
    let chunk = |detail| json!({ "choices": [{ "delta": { "reasoning_details": [detail] } }] });
    let reply = decode_stream(
        OpenAiChat,
        &[
            chunk(json!({ "type": "reasoning.text", "index": 0, "text": "H" })),
            chunk(json!({ "type": "reasoning.text", "index": 0, "text": "m" })),
            chunk(json!({ "type": "reasoning.text", "index": 0, "signature": "SIG" })),
            json!({ "choices": [{ "delta": { "content": "Hi" }, "finish_reason": "stop" }] }),
        ],
    );
    assert_eq!(
        body(OpenAiChat, &after(&reply), &model())["messages"][1]["reasoning_details"],
        json!([{ "type": "reasoning.text", "index": 0, "text": "Hm", "signature": "SIG" }])
    );
}

#[test]
fn a_stream_one_byte_above_the_limit_is_refused() {
    for &dialect in Dialect::ALL {
        let stream = stream(dialect);
        let read = |max_bytes| {
            let mut decoder = dialect.stream_decoder(&model().id).with_max_bytes(max_bytes);
            decoder.push(stream.as_bytes());
            decoder.finish()
        };
        assert!(read(stream.len()).is_ok());
        assert!(matches!(read(stream.len() - 1), Err(LlmError::Rejected(_))), "{dialect}");
    }
}

/// Replaces the value that `path` leads to.
fn replace(json: &mut Value, path: &[usize], new: Value) {
    let children: Vec<_> = match (&mut *json, path) {
        (Value::Array(items), [_, ..]) => items.iter_mut().collect(),
        (Value::Object(members), [_, ..]) => members.values_mut().collect(),
        _ => Vec::new(),
    };
    let count = children.len().max(1);
    match children.into_iter().nth(path.first().map_or(0, |step| step % count)) {
        Some(child) => replace(child, &path[1..], new),
        None => *json = new,
    }
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn events_of_the_wrong_shape_give_an_error_or_a_reply_that_can_be_sent_back(
        dialect in prop::sample::select(Dialect::ALL),
        path in prop::collection::vec(0..60_usize, 1..8),
        new in prop::sample::select(vec![json!(null), json!(u64::MAX), json!(-1), json!(""), json!([[]]), json!({})]),
    ) {
        let mut script = Value::from(script(dialect));
        replace(&mut script, &path, new);
        if let (_, Ok(reply)) = feed(dialect, [events(dialect, script.as_array().unwrap()).as_bytes()]) {
            prop_assert!(serde_json::from_str::<Value>(&dialect.encode(&after(&reply), &model())).is_ok());
        }
    }
}
