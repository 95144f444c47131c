//! Decoding whole replies.

use ctxkit_core::{LlmError, Stop, Usage};
use ctxkit_providers::Dialect::{self, *};
use serde_json::{Value, json};

use crate::fixtures::*;

/// A reply of half a sentence that ends for `reason`.
fn ending(dialect: Dialect, reason: &str) -> Value {
    let text = "The build is red because";
    match dialect {
        Anthropic => {
            json!({ "content": [{ "type": "text", "text": text }], "stop_reason": reason })
        }
        OpenAiChat => {
            json!({ "choices": [{ "message": { "content": text }, "finish_reason": reason }] })
        }
        OpenAiResponses => json!({
            "status": "incomplete",
            "error": null,
            "incomplete_details": { "reason": reason },
            "output": [{ "type": "message", "content": [{ "type": "output_text", "text": text }] }],
        }),
        Gemini => {
            json!({ "candidates": [{ "content": { "parts": [{ "text": text }] }, "finishReason": reason }] })
        }
        _ => json!({ "message": { "content": text }, "done": true, "done_reason": reason }),
    }
}

fn usage(dialect: Dialect, fields: Value) -> Option<Usage> {
    let mut body = ending(dialect, "max_tokens");
    body.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    decode(dialect, &body).usage
}

#[test]
fn every_spelling_of_the_output_limit_is_a_length_stop() {
    for (dialect, reason) in [
        (Anthropic, "max_tokens"),
        (Anthropic, "model_context_window_exceeded"),
        (OpenAiChat, "length"),
        (OpenAiChat, "model_context_window_exceeded"),
        (OpenAiResponses, "max_output_tokens"),
        (Gemini, "MAX_TOKENS"),
        (Gemini, "CONTINUATION"),
        (Ollama, "length"),
    ] {
        let reply = decode(dialect, &ending(dialect, reason));
        assert_eq!((&reply.stop, &*reply.text()), (&Stop::Length, "The build is red because"));
    }
}

#[test]
fn refusals_are_told_from_answers() {
    let refusal =
        json!({ "type": "message", "content": [{ "type": "refusal", "refusal": "No." }] });
    for (dialect, body) in [
        (Anthropic, ending(Anthropic, "refusal")),
        (OpenAiChat, ending(OpenAiChat, "content_filter")),
        (
            OpenAiChat,
            json!({ "choices": [{ "message": { "refusal": "No." }, "finish_reason": "stop" }] }),
        ),
        (OpenAiResponses, ending(OpenAiResponses, "content_filter")),
        (OpenAiResponses, json!({ "status": "completed", "output": [refusal] })),
        (OpenAiChat, ending(OpenAiChat, "sensitive")),
        (Gemini, ending(Gemini, "SAFETY")),
        (Gemini, json!({ "promptFeedback": { "blockReason": "OTHER" } })),
    ] {
        assert_eq!(decode(dialect, &body).stop, Stop::Refusal, "{body}");
    }
}

#[test]
fn an_unknown_stop_reason_is_kept() {
    for dialect in [Anthropic, OpenAiChat, Gemini, Ollama] {
        assert_eq!(decode(dialect, &ending(dialect, "new")).stop, Stop::Other("new".into()));
    }
}

#[test]
fn an_aborted_reply_is_an_error_that_names_the_reason() {
    for (dialect, reason) in [
        (Anthropic, "schema_enforcement_failed"),
        (Anthropic, "server_timeout"),
        (OpenAiChat, "insufficient_system_resource"),
        (OpenAiChat, "abort"),
        (OpenAiChat, "network_error"),
        (OpenAiChat, "error"),
        (OpenAiResponses, "reasoning_deadline_exceeded"),
        (OpenAiResponses, "new"),
        (Gemini, "MALFORMED_FUNCTION_CALL"),
        (Gemini, "UNEXPECTED_TOOL_CALL"),
        (Gemini, "OTHER"),
    ] {
        let body = ending(dialect, reason).to_string();
        let end = dialect.decode_reply(body.as_bytes(), &model().id);
        assert!(
            matches!(&end, Err(LlmError::Unavailable { message, .. }) if message.contains(reason)),
            "{end:?}"
        );
    }
}

#[test]
fn a_call_is_read_from_its_function_beside_an_empty_custom() {
    let function = json!({ "name": "ls", "arguments": r#"{"dir":"."}"# });
    let custom = json!({ "name": "", "input": "" });
    let calls = json!([{ "id": "a", "type": "function", "function": function, "custom": custom }]);
    let reply = decode(OpenAiChat, &json!({ "choices": [{ "message": { "tool_calls": calls } }] }));
    assert_eq!(reply.blocks, [call("a")]);
}

#[test]
fn a_paused_turn_is_not_an_answer() {
    assert_eq!(decode(Anthropic, &ending(Anthropic, "pause_turn")).stop, Stop::Paused);
}

#[test]
fn a_full_window_before_any_output_is_an_overflow() {
    let choice = json!({ "message": { "role": "assistant", "content": "" }, "finish_reason": "model_context_window_exceeded" });
    let end =
        OpenAiChat.decode_reply(json!({ "choices": [choice] }).to_string().as_bytes(), &model().id);
    assert!(matches!(end, Err(LlmError::Overflow(_))), "{end:?}");
}

#[test]
fn reasoning_that_a_server_leaves_out_of_the_output_is_added() {
    let counts = json!({
        "prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 130,
        "completion_tokens_details": { "reasoning_tokens": 20 },
    });
    assert_eq!(
        usage(OpenAiChat, json!({ "usage": counts })),
        Some(Usage::new(100, 30).with_reasoning(20))
    );
}

#[test]
fn cached_tokens_are_counted_once() {
    let read = Usage::new(100_000, 30).with_cache(90_000, 0);
    let written = Usage::new(100_000, 30).with_cache(90_000, 8_000);
    let cases = [
        (
            Anthropic,
            written,
            json!({ "usage": {
                "input_tokens": 2_000, "cache_read_input_tokens": 90_000,
                "cache_creation_input_tokens": 8_000, "output_tokens": 30,
            }}),
        ),
        (
            Anthropic,
            Usage::new(100_000, 30),
            json!({ "usage": {
                "input_tokens": 100_000, "cache_read_input_tokens": null, "output_tokens": 30,
            }}),
        ),
        (
            OpenAiChat,
            read,
            json!({ "usage": {
                "prompt_tokens": 100_000, "prompt_tokens_details": { "cached_tokens": 90_000 },
                "completion_tokens": 30,
            }}),
        ),
        (
            OpenAiChat,
            read,
            json!({ "usage": {
                "prompt_tokens": 100_000, "prompt_cache_hit_tokens": 90_000, "completion_tokens": 30,
            }}),
        ),
        (
            OpenAiResponses,
            written.with_reasoning(20),
            json!({ "usage": {
                "input_tokens": 100_000, "output_tokens": 30,
                "input_tokens_details": { "cached_tokens": 90_000, "cache_write_tokens": 8_000 },
                "output_tokens_details": { "reasoning_tokens": 20 },
            }}),
        ),
        (
            Gemini,
            read.with_reasoning(20),
            json!({ "usageMetadata": {
                "promptTokenCount": 100_000, "cachedContentTokenCount": 90_000,
                "candidatesTokenCount": 10, "thoughtsTokenCount": 20,
            }}),
        ),
        (
            Ollama,
            read,
            json!({
                "prompt_eval_count": 100_000, "prompt_eval_cached_count": 90_000, "eval_count": 30,
            }),
        ),
    ];
    for (dialect, expected, fields) in cases {
        assert_eq!(usage(dialect, fields), Some(expected), "{dialect}");
    }
}

#[test]
fn cached_tokens_are_read_under_each_servers_name() {
    for name in ["num_cached_tokens", "cached_tokens"] {
        let counts = json!({ "usage": { "prompt_tokens": 100, "completion_tokens": 3, name: 64 } });
        assert_eq!(usage(OpenAiChat, counts), Some(Usage::new(100, 3).with_cache(64, 0)));
    }
}

#[test]
fn no_usage_is_not_a_usage_of_zero() {
    for &dialect in Dialect::ALL {
        assert_eq!(usage(dialect, json!({ "usage": null })), None);
    }
}

#[test]
fn a_call_that_was_cut_off_is_left_out() {
    let tool_use = |id| json!({ "type": "tool_use", "id": id, "name": "ls", "input": {} });
    let function = |id, text| json!({ "id": id, "function": { "name": "ls", "arguments": text } });
    let item = |id, text| json!({ "type": "function_call", "call_id": id, "name": "ls", "arguments": text });
    let message = json!({ "tool_calls": [function("a", "{}"), function("b", "{\"di")] });
    for (dialect, body) in [
        (
            Anthropic,
            json!({ "content": [tool_use("a"), tool_use("b")], "stop_reason": "max_tokens" }),
        ),
        (OpenAiChat, json!({ "choices": [{ "message": message, "finish_reason": "length" }] })),
        (
            OpenAiResponses,
            json!({ "status": "incomplete", "output": [item("a", "{}"), item("b", "{\"di")] }),
        ),
    ] {
        let reply = decode(dialect, &body);
        assert_eq!(reply.calls().map(|call| &*call.id).collect::<Vec<_>>(), ["a"]);
        assert_eq!(reply.stop, Stop::Length);
    }
}

#[test]
fn arguments_keep_the_order_and_digits_that_the_model_wrote() {
    let arguments = r#"{"z":1.10,"a":123456789012345678901234567890}"#;
    for (dialect, body) in [
        (
            Anthropic,
            r#"{"content":[{"type":"tool_use","id":"a","name":"ls","input":@}],"stop_reason":"tool_use"}"#,
        ),
        (
            Gemini,
            r#"{"candidates":[{"content":{"parts":[{"functionCall":{"name":"ls","args":@}}]},"finishReason":"STOP"}]}"#,
        ),
        (
            Ollama,
            r#"{"message":{"tool_calls":[{"function":{"name":"ls","arguments":@}}]},"done":true}"#,
        ),
    ] {
        let reply =
            dialect.decode_reply(body.replace('@', arguments).as_bytes(), &model().id).unwrap();
        assert_eq!(reply.stop, Stop::ToolUse);
        assert!(dialect.encode(&after(&reply), &model()).contains(arguments), "{dialect}");
    }
}

#[test]
fn calls_without_ids_get_distinct_ones_that_gemini_never_sees() {
    let part = json!({ "functionCall": { "name": "ls" } });
    let candidate = json!({ "content": { "parts": [part, part] }, "finishReason": "STOP" });
    let reply = decode(Gemini, &json!({ "candidates": [candidate] }));
    assert!(!body(Gemini, &after(&reply), &model()).to_string().contains(r#""id""#));
    // This dialect's checks reject an empty or repeated id.
    body(Anthropic, &after(&reply), &model());
}

#[test]
fn a_body_that_is_no_reply_is_an_error() {
    let deep = "[".repeat(100_000);
    for &dialect in Dialect::ALL {
        for body in ["", "<html>Sign in</html>", "{}", "[]", "null", r#"{"choices":[]}"#, &deep] {
            let error = dialect.decode_reply(body.as_bytes(), &model().id).unwrap_err();
            assert!(matches!(error, LlmError::Unavailable { .. }), "{dialect}: {error}");
        }
    }
}
