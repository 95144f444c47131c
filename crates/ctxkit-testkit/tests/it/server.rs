use ctxkit_core::{Estimate, Limits, Reply, Stop, TokenCounter as _, Usage};
use ctxkit_testkit::{
    Dialect::{self, *},
    Scripted, Server, Strict,
    check::Rule,
};
use serde_json::{Value, Value::Null, json};

use crate::{
    fixtures::{body, call, limits, rules, set, thought},
    http::{HEADERS, begin, open, post, read},
};

pub(crate) fn reply() -> Reply {
    Reply::new([thought("List first"), "Voilà: 日本".into(), call("c")])
}

pub(crate) fn serve(limits: Limits, reply: Reply) -> (Server, Scripted) {
    let llm = Scripted::from_fn(limits, move |_| Ok(reply.clone()));
    (Server::start(Strict::new(llm.clone())).unwrap(), llm)
}

/// The first body, the server's reply to it as a client replays it, and the result of its call.
fn second_body(server: &Server, dialect: Dialect) -> Value {
    let mut body = body(dialect);
    let reply = post(server, dialect, &body, false).json();
    let tool = json!({"role": "tool", "tool_call_id": "c", "content": "ok"});
    let (list, more) = match dialect {
        Anthropic => {
            let result = json!({"type": "tool_result", "tool_use_id": "c", "content": "ok"});
            let reply = json!({"role": "assistant", "content": reply["content"]});
            ("messages", vec![reply, json!({"role": "user", "content": [result]})])
        }
        OpenAiChat => ("messages", vec![reply["choices"][0]["message"].clone(), tool]),
        OpenAiResponses => {
            let output = json!({"type": "function_call_output", "call_id": "c", "output": "ok"});
            ("input", [reply["output"].as_array().unwrap().clone(), vec![output]].concat())
        }
        Gemini => {
            let part = json!({"functionResponse": {"id": "c", "name": "ls", "response": {"output": "ok"}}});
            (
                "contents",
                vec![
                    reply["candidates"][0]["content"].clone(),
                    json!({"role": "user", "parts": [part]}),
                ],
            )
        }
        _ => ("messages", vec![reply["message"].clone(), tool]),
    };
    body[list].as_array_mut().unwrap().extend(more);
    body
}

#[test]
fn a_reply_can_be_replayed_in_every_dialect() {
    for &dialect in Dialect::ALL {
        let (server, llm) = serve(limits(8_000).with_bound_reasoning(), reply());
        let second = second_body(&server, dialect);
        assert_eq!(post(&server, dialect, &second, false).status, 200, "{dialect:?}");
        assert_eq!(server.violations(), []);
        let messages = llm.requests()[1].messages.clone();
        let replayed = &messages[messages.len() - 2];
        assert_eq!((replayed.text(), replayed.blocks.last()), (reply().text(), Some(&call("c"))));
        let received = &server.received()[1];
        assert_eq!((received.dialect, received.header("X-Api-Key")), (dialect, Some("k")));
        assert_eq!(received.body["tools"], second["tools"]);
    }
}

#[test]
fn streams_carry_the_reply_in_pieces_and_end_as_their_provider_does() {
    let (server, _) = serve(limits(8_000), reply());
    let chat = "/choices/0/delta";
    let cases = [
        (
            Anthropic,
            &["/delta/thinking", "/delta/text", "/delta/partial_json"].map(String::from)[..],
            "\"message_stop\"}\n\n",
        ),
        (
            OpenAiChat,
            &["reasoning_content", "content", "tool_calls/0/function/arguments"]
                .map(|it| format!("{chat}/{it}")),
            "data: [DONE]\n\n",
        ),
        (OpenAiResponses, &["/delta".into()], "\"response.completed\""),
        (
            Gemini,
            &["text", "functionCall/args"].map(|it| format!("/candidates/0/content/parts/0/{it}")),
            "\"finishReason\":\"STOP\"",
        ),
        (
            Ollama,
            &["thinking", "content", "tool_calls/0/function/arguments"]
                .map(|it| format!("/message/{it}")),
            "\"done\":true",
        ),
    ];
    for (dialect, pointers, end) in cases {
        let response = post(&server, dialect, &body(dialect), true);
        let events = response.events();
        let pieces =
            events.iter().flat_map(|event| pointers.iter().filter_map(|it| event.pointer(it)));
        let pieces: Vec<_> =
            pieces.map(|it| it.as_str().map_or_else(|| it.to_string(), String::from)).collect();
        assert_eq!(pieces.concat(), r#"List firstVoilà: 日本{"dir":"."}"#, "{dialect:?}");
        assert!(pieces.len() > 6 && response.text().contains(end), "{}", response.text());
    }
}

#[test]
fn usage_and_stop_reasons_are_where_each_provider_puts_them() {
    let usage = Usage::new(1_000, 30).with_cache(900, 40).with_reasoning(20);
    let (server, _) = serve(limits(8_000), reply().with_usage(usage).with_stop(Stop::Length));
    let pick = |dialect, body: &Value, pointers: &[&str]| -> Value {
        let reply = post(&server, dialect, body, false).json();
        pointers.iter().map(|pointer| reply.pointer(pointer).cloned()).collect()
    };
    let mut marked = body(Anthropic);
    let fields = ["/usage/input_tokens", "/usage/cache_read_input_tokens", "/stop_reason"];
    assert_eq!(pick(Anthropic, &marked, &fields), json!([1_000, 0, "max_tokens"]));
    marked["cache_control"] = json!({"type": "ephemeral"});
    assert_eq!(pick(Anthropic, &marked, &fields), json!([60, 900, "max_tokens"]));
    let cases = [
        (
            OpenAiChat,
            [
                "/usage/prompt_tokens",
                "/usage/prompt_tokens_details/cached_tokens",
                "/choices/0/finish_reason",
            ],
            "length",
        ),
        (
            OpenAiResponses,
            [
                "/usage/input_tokens",
                "/usage/input_tokens_details/cached_tokens",
                "/incomplete_details/reason",
            ],
            "max_output_tokens",
        ),
        (
            Gemini,
            [
                "/usageMetadata/promptTokenCount",
                "/usageMetadata/cachedContentTokenCount",
                "/candidates/0/finishReason",
            ],
            "MAX_TOKENS",
        ),
        (Ollama, ["/prompt_eval_count", "/prompt_eval_cached_count", "/done_reason"], "length"),
    ];
    for (dialect, fields, stop) in cases {
        assert_eq!(pick(dialect, &body(dialect), &fields), json!([1_000, 900, stop]));
    }
    let mut chat = body(OpenAiChat);
    assert!(!post(&server, OpenAiChat, &chat, true).text().contains("prompt_tokens"));
    chat["stream_options"] = json!({"include_usage": true});
    assert_eq!(
        post(&server, OpenAiChat, &chat, true).events().last().unwrap()["usage"]["prompt_tokens"],
        1_000
    );
}

#[test]
fn a_broken_history_is_refused_in_the_providers_words() {
    let cases = [
        (
            Anthropic,
            "messages.2.content.1",
            "ids were found without `tool_result` blocks immediately after",
        ),
        (
            OpenAiChat,
            "messages.4",
            "must be followed by tool messages responding to each 'tool_call_id'",
        ),
        (OpenAiResponses, "input.4", "No tool output found for function call"),
        (
            Gemini,
            "contents.2.parts.1",
            "number of function response parts is equal to the number of",
        ),
        (Ollama, "messages.4", "has no result"),
    ];
    for (dialect, path, words) in cases {
        let ((server, llm), mut body) = (serve(limits(8_000), reply()), body(dialect));
        set(&mut body, path, Null);
        let response = post(&server, dialect, &body, true);
        assert!(response.status == 400 && response.text().contains(words), "{}", response.text());
        assert_eq!(
            (rules(&server.violations()), llm.requests()),
            (vec![Rule::MissingResult], vec![])
        );
    }
}

#[test]
fn overflow_comes_in_each_providers_form() {
    let (server, _) = serve(limits(8_000).with_max_input(10), reply());
    let used = Estimate.request(&Anthropic.read(&body(Anthropic)));
    let cases = [
        (Anthropic, format!("prompt is too long: {used} tokens > 10 maximum")),
        (
            OpenAiChat,
            format!("length is 10 tokens. However, your messages resulted in {used} tokens"),
        ),
        (OpenAiResponses, "context_length_exceeded".into()),
        (Gemini, format!("count ({used}) exceeds the maximum number of tokens allowed (10)")),
        (Ollama, format!(r#"\"n_prompt_tokens\":{used}"#)),
    ];
    for (dialect, words) in cases {
        let response = post(&server, dialect, &body(dialect), false);
        assert!(response.status == 400 && response.text().contains(&words), "{}", response.text());
    }
    let streamed = post(&server, OpenAiResponses, &body(OpenAiResponses), true);
    assert_eq!((streamed.status, &streamed.events()[1]["type"]), (200, &json!("response.failed")));

    let (server, _) = serve(limits(used.get() + 99), reply());
    assert!(post(&server, OpenAiChat, &body(OpenAiChat), false).text().contains("you requested"));
    assert_eq!(post(&server, Anthropic, &body(Anthropic), false).status, 200);
    let mut small = body(Ollama);
    small["options"]["num_ctx"] = 64.into();
    assert!(post(&server, Ollama, &small, false).text().contains("context size (64 tokens)"));

    let (server, _) = serve(limits(8_000).with_max_bytes(100), reply());
    assert_eq!(post(&server, Anthropic, &body(Anthropic), false).status, 413);
}

#[test]
fn signatures_are_verified_as_each_provider_does() {
    let cases = [
        (
            Anthropic,
            "system",
            json!("New"),
            "messages.3.content.0: Invalid `signature` in `thinking` block. The block is bound to a different conversation",
        ),
        (
            Anthropic,
            "messages.3.content.0.signature",
            json!("x"),
            "Invalid `signature` in `thinking` block\"",
        ),
        (Anthropic, "messages.3.content.0.thinking", json!("x"), "cannot be modified"),
        (OpenAiResponses, "input.5.encrypted_content", json!("x"), "invalid_encrypted_content"),
        (OpenAiResponses, "input.5", Null, "without its required 'reasoning' item"),
        (Gemini, "contents.3.parts.2.thoughtSignature", json!("x"), "Invalid thought signature"),
        (Gemini, "contents.3.parts.2.thoughtSignature", Null, "missing a `thought_signature`"),
    ];
    let (server, _) = serve(limits(8_000).with_bound_reasoning(), reply());
    for (dialect, path, value, words) in cases {
        let mut body = second_body(&server, dialect);
        set(&mut body, path, value);
        let response = post(&server, dialect, &body, false);
        assert!(response.status == 400 && response.text().contains(words), "{}", response.text());
    }

    let mut dropping = second_body(&server, Anthropic);
    dropping["system"] = "New".into();
    dropping["thinking"] =
        json!({"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}});
    assert_eq!(post(&server, Anthropic, &dropping, false).status, 400);
    let beta = format!("{HEADERS}anthropic-beta: a,thinking-binding-controls-2026-08-01\r\n");
    assert_eq!(read(begin(&server, Anthropic, dropping, false, &beta)).status, 200);

    let mut moved = second_body(&server, OpenAiResponses);
    moved["input"][5]["encrypted_content"] =
        second_body(&server, Anthropic)["messages"][3]["content"][0]["signature"].take();
    assert_eq!(post(&server, OpenAiResponses, &moved, false).status, 400);
}

#[test]
fn what_a_provider_lets_through_in_silence_is_answered_and_recorded() {
    let (server, _) = serve(limits(8_000).with_bound_reasoning(), reply());
    for (dialect, path, value) in
        [(OpenAiResponses, "instructions", json!("New")), (Ollama, "truncate", Null)]
    {
        let mut body = second_body(&server, dialect);
        set(&mut body, path, value);
        assert_eq!(post(&server, dialect, &body, false).status, 200);
    }
    assert_eq!(rules(&server.violations()), [Rule::StaleReasoning, Rule::SilentTruncation]);
}

#[test]
fn keys_versions_and_model_names_are_checked() {
    let status = |server: &Server, dialect, headers| {
        read(begin(server, dialect, body(dialect), false, headers)).status
    };
    let all = |server, headers| {
        Vec::from_iter(Dialect::ALL.iter().map(|&it| status(server, it, headers)))
    };
    let (server, _) = serve(limits(8_000), reply());
    let locked = serve(limits(8_000), reply()).0.with_key("other");
    assert_eq!(all(&server, ""), [401, 200, 401, 401, 200]);
    assert_eq!(all(&locked, HEADERS), [401; 5]);
    assert_eq!(status(&server, Anthropic, "x-api-key: k\r\n"), 400);
    for (path, value, status) in [("temperature", json!(0.5), 400), ("model", json!("other"), 404)]
    {
        let mut body = body(Anthropic);
        set(&mut body, path, value);
        assert_eq!(post(&server, Anthropic, &body, false).status, status);
    }
    assert_eq!(read(open(&server, "POST /v1/messages", HEADERS, "{broken")).status, 400);
}

#[test]
fn limits_and_counts_can_be_asked_for() {
    let (server, _) = serve(limits(8_000).with_max_output(2_000), reply());
    let ask = |line, body: Value| read(open(&server, line, HEADERS, &body.to_string())).json();
    let model = ask("GET /v1/models/model", Null);
    assert_eq!([&model["max_input_tokens"], &model["max_tokens"]], [8_000, 2_000]);
    assert_eq!(ask("GET /v1/models/other", Null)["error"]["type"], "not_found_error");
    assert_eq!(ask("GET /v1beta/models/model", Null)["inputTokenLimit"], 8_000);
    assert_eq!(ask("GET /props", Null)["default_generation_settings"]["n_ctx"], 8_000);
    assert_eq!(
        ask("POST /api/show", json!({"model": "model"}))["model_info"]["llama.context_length"],
        8_000
    );
    let size = Estimate.request(&Anthropic.read(&body(Anthropic))).get();
    assert_eq!(ask("POST /v1/messages/count_tokens", body(Anthropic))["input_tokens"], size);
    assert_eq!(
        ask("POST /v1/chat/completions/input_tokens", body(OpenAiChat))["input_tokens"],
        size
    );
    assert_eq!(ask("POST /v1/responses/input_tokens", body(OpenAiResponses))["input_tokens"], size);
    assert_eq!(ask("POST /v1beta/models/model:countTokens", body(Gemini))["totalTokens"], size);
}
