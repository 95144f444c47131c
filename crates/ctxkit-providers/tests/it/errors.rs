//! Sorting errors.

use std::time::Duration;

use ctxkit_core::{LlmError, Overflow, OverflowKind, Tokens};
use ctxkit_providers::Dialect;
use serde_json::{Value, json};

fn sort(status: u16, headers: &[(&str, &str)], error: Value) -> LlmError {
    let body = json!({ "error": error }).to_string();
    Dialect::OpenAiChat.decode_error(status, headers.iter().copied(), body.as_bytes())
}

fn said(status: u16, message: &str) -> LlmError {
    sort(status, &[], json!({ "message": message }))
}

fn overflow(used: Option<u64>, limit: Option<u64>) -> LlmError {
    LlmError::Overflow(Overflow::new(used.map(Tokens::new), limit.map(Tokens::new)))
}

#[test]
fn an_overflow_has_its_numbers_in_whichever_order_they_came() {
    for message in [
        "prompt is too long: 9000 tokens > 8192 maximum",
        "This model's maximum context length is 8192 tokens. However, your messages resulted in 9000 tokens.",
        "Input tokens exceed the configured limit of 8,192 tokens. Your messages resulted in 9,000 tokens.",
        "maximum context length is 8192 tokens, but you requested 9500 tokens (9000 in the messages, 500 in the completion)",
        "The input token count (9000) exceeds the maximum number of tokens allowed (8192).",
        "input length (9000 tokens) exceeds the model's maximum context length (8192 tokens)",
        "request (9000 tokens) exceeds the available context size (8192 tokens), try increasing it",
        "This model's maximum prompt length is 8192 but the request contains 9000 tokens.",
        "The input (9000 tokens) is longer than the model's context length (8192 tokens).",
        "prompt token count of 9000 exceeds the limit of 8192",
        "The decoder prompt (length 9000) is longer than the maximum model length of 8192",
        "Prompt contains 9000 tokens and 0 draft tokens, too large for model with 8192 maximum context length",
        "Please reduce the length of the messages or completion. Current length is 9000 while limit is 8192",
        "input length and `max_tokens` exceed context limit: 9000 + 500 > 8192, decrease input length",
        "This endpoint's maximum context length is 8192 tokens. However, you requested about 9500 tokens (8000 of text input, 1000 of tool input, 500 in the output).",
        "maximum context length is 8192 tokens. However, you requested 9500 tokens (8700 in the messages, 300 in the functions, and 500 in the completion).",
        "Requested token count exceeds the model's maximum context length of 8192 tokens. You requested a total of 9500 tokens: 9000 tokens from the input messages and 500 tokens for the completion.",
        "'max_tokens' is too large: 500. This model's maximum context length is 8192 tokens and your request has 9000 input tokens (500 > 8192 - 9000).",
        "`inputs` tokens + `max_new_tokens` must be <= 8192. Given: 9000 `inputs` tokens and 500 `max_new_tokens`",
        "too many tokens: total number of tokens in the prompt cannot exceed 8192 - received 9000.",
    ] {
        assert_eq!(said(400, message), overflow(Some(9_000), Some(8_192)), "{message}");
    }
}

#[test]
fn llama_cpps_overflow_is_read_bare_and_inside_ollamas() {
    let error = json!({ "code": 400, "type": "exceed_context_size_error", "n_prompt_tokens": 9_000, "n_ctx": 8_192 });
    let wrapped = json!(format!("runner: {}", json!({ "error": error })));
    for error in [error, wrapped] {
        assert_eq!(sort(400, &[], error), overflow(Some(9_000), Some(8_192)));
    }
}

#[test]
fn an_overflow_has_no_number_that_is_not_the_prompts() {
    for (status, message, limit) in [
        (
            400,
            "maximum context length is 8192 tokens. However, you requested 9500 tokens.",
            Some(8_192),
        ),
        (400, "Your request exceeded model token limit: 8192 (requested: 9500)", Some(8_192)),
        (
            400,
            "This model's maximum context length is 8192 tokens. However, you requested 500 output tokens and your prompt contains 90000 characters",
            Some(8_192),
        ),
        (400, "Range of input length should be [1, 8192]", Some(8_192)),
        (400, "Input is too long for requested model.", None),
        (400, "invalid params, context window exceeds limit (2013)", None),
        (400, "Prompt too long", None),
        (
            400,
            "The number of tokens to keep from the initial prompt is greater than the context length",
            None,
        ),
        (
            400,
            "The input token count exceeds the maximum number of tokens allowed 8192.",
            Some(8_192),
        ),
        (400, "Your input exceeds the context window of this model.", None),
        (400, "the prompt is longer than the context length", None),
    ] {
        assert_eq!(said(status, message), overflow(None, limit), "{message}");
    }
}

#[test]
fn an_overflow_says_which_limit_it_broke() {
    let per_minute = "Request too large for m on tokens per min (TPM): Limit 8192, Requested 9500.";
    for (status, message, kind, limit) in [
        (429, per_minute, OverflowKind::Rate, Some(8_192)),
        (413, per_minute, OverflowKind::Rate, Some(8_192)),
        (413, "Too many bytes", OverflowKind::Bytes, None),
        (400, "Request payload size exceeds the limit: 20971520 bytes.", OverflowKind::Bytes, None),
        (413, "prompt is too long", OverflowKind::Window, None),
    ] {
        let expected = Overflow::new(None, limit.map(Tokens::new)).with_kind(kind);
        assert_eq!(said(status, message), LlmError::Overflow(expected), "{message}");
    }
}

#[test]
fn throttling_and_echoed_text_are_no_overflow() {
    let throttled = said(429, "Too many tokens: please wait before trying again.");
    assert!(matches!(throttled, LlmError::RateLimited { .. }));
    let echo = json!({ "detail": [{ "msg": "Extra field", "input": "Why: prompt is too long?" }] });
    assert!(matches!(sort(422, &[], echo), LlmError::Rejected(_)));
}

#[test]
fn an_image_that_is_refused_is_told_from_other_faults() {
    for (status, message) in [
        (400, "messages[1]: unknown variant `image_url`, expected `text` at line 1"),
        (404, "No endpoints found that support image input"),
        (400, "Could not process image"),
        (400, "messages.3.content.0.image.source.base64: image exceeds 5 MB maximum"),
        (400, "messages[1].content must be a string"),
        (500, "image input is not supported - hint: you may need to provide the mmproj"),
    ] {
        assert!(matches!(said(status, message), LlmError::RefusedMedia(_)), "{message}");
    }
    assert!(matches!(said(404, "The model `gpt-image-9` does not exist"), LlmError::Rejected(_)));
}

#[test]
fn the_cause_behind_a_gateway_is_shown_and_sorted() {
    let behind = |status, raw: Value| {
        let metadata = json!({ "raw": raw, "provider_name": "Acme" });
        sort(
            status,
            &[],
            json!({ "message": "Provider returned error", "code": status, "metadata": metadata }),
        )
    };
    let long = json!({ "error": { "message": "prompt is too long: 9000 tokens > 8192 maximum" } });
    for raw in [long.to_string().into(), long] {
        assert_eq!(behind(400, raw), overflow(Some(9_000), Some(8_192)));
    }
    assert_eq!(
        behind(400, "No such tool".into()),
        LlmError::Rejected("Acme: No such tool (HTTP 400)".into())
    );
}

#[test]
fn reasoning_that_is_refused_is_stale() {
    for error in [
        said(400, "messages.1.content.0: The block is bound to a different conversation"),
        said(400, "messages.1.content.0: Invalid `signature` in `thinking` block"),
        said(400, "messages.1.content.0: `thinking` blocks cannot be modified"),
        said(404, "Item not found. Items are not persisted when `store` is set to false."),
        said(400, "Item 'rs_1' was provided without its required following item."),
        said(400, "Corrupted thought signature."),
        said(400, "Function call is missing a `thought_signature`"),
        sort(400, &[], json!({ "code": "invalid_encrypted_content", "message": "No." })),
    ] {
        assert!(matches!(error, LlmError::StaleReasoning(_)), "{error}");
    }
}

#[test]
fn the_status_says_whether_to_try_again_unless_a_header_does() {
    for status in [408, 409, 500, 502, 503, 504, 529] {
        assert_eq!(said(status, "Oops"), LlmError::unavailable(format!("Oops (HTTP {status})")));
        assert!(matches!(
            sort(status, &[("X-Should-Retry", "false")], json!("")),
            LlmError::Rejected(_)
        ));
    }
    for status in [400, 401, 403, 404, 422, 501] {
        assert!(matches!(said(status, "Oops"), LlmError::Rejected(_)));
        assert!(matches!(
            sort(status, &[("x-should-retry", "true")], json!("")),
            LlmError::Unavailable { .. }
        ));
    }
}

#[test]
fn what_no_wait_cures_is_rejected() {
    let quota = json!({ "violations": [{ "quotaId": "RequestsPerDayPerProject" }] });
    for (status, error) in [
        (429, json!({ "details": { "error_code": "enforced_spend_limit_reached" } })),
        (429, json!({ "code": "insufficient_quota" })),
        (429, json!({ "code": "credit_balance_exhausted" })),
        (429, json!({ "code": "project_spend_limit_exceeded" })),
        (429, json!({ "code": "organization_usage_limit_exceeded" })),
        (429, json!({ "details": [quota, { "retryDelay": "1s" }] })),
        (500, json!({ "message": "tools param requires --jinja flag" })),
        (500, json!({ "message": "Failed to parse tool call arguments as JSON" })),
    ] {
        assert!(matches!(sort(status, &[], error.clone()), LlmError::Rejected(_)), "{error}");
    }
}

#[test]
fn the_wait_is_read_wherever_it_is_put() {
    let wait = |headers: &[_], error| match sort(429, headers, error) {
        LlmError::RateLimited { retry_after, .. } => retry_after.as_ref().map(Duration::as_millis),
        other => panic!("{other}"),
    };
    assert_eq!(wait(&[("Retry-After", "7")], json!("")), Some(7_000));
    assert_eq!(wait(&[("retry-after", "1"), ("retry-after-ms", "250")], json!("")), Some(250));
    let dates = [
        ("date", "Fri, 25 Dec 2026 10:00:00 GMT"),
        ("retry-after", "Fri, 25 Dec 2026 10:01:30 GMT"),
    ];
    assert_eq!(wait(&dates, json!("")), Some(90_000));
    assert_eq!(wait(&[], json!({ "details": [{}, { "retryDelay": "45.8379s" }] })), Some(45_837));
    for (text, millis) in [
        ("Please try again in 1m2.5s. Visit the site.", Some(62_500)),
        ("Please try again in 250ms.", Some(250)),
        ("Please retry after 20 seconds.", Some(20_000)),
        ("Please try again in a while.", None),
    ] {
        assert_eq!(wait(&[], json!({ "message": text })), millis, "{text}");
    }
    for nonsense in ["-1", "NaN", "1e99", "soon", ""] {
        assert_eq!(wait(&[("retry-after", nonsense)], json!("")), None);
    }
}

#[test]
fn a_message_is_one_short_line_that_cannot_steer_a_terminal() {
    let page = format!("<html>\r\n\u{1b}[2J{}</html>", "Bad gateway. ".repeat(10_000));
    let message = Dialect::Anthropic.decode_error(502, [], page.as_bytes()).to_string();
    assert!(message.len() < 600 && !message.contains(char::is_control), "{message}");
    assert_eq!(Dialect::Gemini.decode_error(502, [], b""), LlmError::unavailable("HTTP 502"));
}
