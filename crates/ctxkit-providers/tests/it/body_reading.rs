//! What a `Body` finds in a request, and what it refuses.

use ctxkit_core::{Limits, Tokens, Usage};
use ctxkit_providers::{Body, Dialect, Dialect::*, InvalidKind, Messages};
use serde_json::{Value, json};

use crate::fixtures::*;

const FOUR: [Dialect; 4] = [Anthropic, OpenAiChat, OpenAiResponses, Gemini];

fn detected(body: &Value) -> Dialect {
    Body::detect(body.to_string().as_bytes()).unwrap().dialect()
}

fn limits(dialect: Dialect, mut body: Value, window: u64) -> Limits {
    body["messages"] = json!([]);
    parsed(dialect, &body).model(Some(Limits::new(window).unwrap())).unwrap().limits
}

#[test]
fn each_dialect_is_told_from_a_body_and_from_its_bare_list() {
    for dialect in FOUR {
        let body = body(dialect, &conversation(), &model());
        assert_eq!((detected(&body), detected(&history(&body).into())), (dialect, dialect));
    }
    let plain = json!([{ "role": "user", "content": "Hi" }]);
    assert_eq!(detected(&plain), OpenAiChat);
    let opened = json!([{ "role": "system", "content": "Be brief." }, plain[0]]);
    assert_eq!(
        detected(&json!({ "model": "claude-x", "max_tokens": 9, "messages": opened })),
        OpenAiChat
    );
    assert_eq!(detected(&json!({ "input": plain })), OpenAiResponses);
    assert_eq!(
        detected(&json!({ "model": "claude-x", "max_tokens": 9, "messages": plain })),
        Anthropic
    );
}

#[test]
fn the_system_prompt_the_tools_and_the_output_limit_are_found() {
    let request = conversation();
    for dialect in FOUR {
        let read = dialect.decode_request(&body(dialect, &request, &model()), &model().id).unwrap();
        assert_eq!((&read.system, &read.tools), (&request.system, &request.tools), "{dialect}");
        assert_eq!(read.max_output, request.max_output, "{dialect}");
    }
}

#[test]
fn gemini_is_read_in_snake_case_and_with_single_objects_for_lists() {
    let body = json!({
        "system_instruction": { "parts": { "text": "Be brief." } },
        "generation_config": { "max_output_tokens": 7 },
        "tools": { "function_declarations": [{ "name": "ls", "parameters_json_schema": { "a": 1 } }] },
        "contents": { "parts": { "text": "Hi" } },
    });
    let read = parsed(Gemini, &body);
    assert_eq!((read.system().as_deref(), read.max_output()), (Some("Be brief."), Some(7.into())));
    assert_eq!(read.tools()[0].parameters, json!({ "a": 1 }));
    assert!(matches!(read.messages(), Messages::Gemini([_])));
    let edited = applied(Gemini, &body, &[replace(0, 0, "Bye")]);
    assert_eq!(edited["contents"], json!([{ "parts": [{ "text": "Bye" }] }]));
}

#[test]
fn deferred_tools_take_no_room_and_the_servers_own_do() {
    let tools = json!([
        { "name": "later", "input_schema": {}, "defer_loading": true },
        { "name": "web_search", "type": "web_search_20250305" },
    ]);
    let tools = parsed(Anthropic, &json!({ "tools": tools, "messages": [] })).tools();
    assert_eq!(tools.iter().map(|tool| &*tool.name).collect::<Vec<_>>(), ["web_search"]);
    assert!(tools[0].tokens > Some(1_000.into()));

    let inner =
        json!([{ "type": "custom", "name": "exec" }, { "name": "x", "defer_loading": true }]);
    let body = json!({ "tools": [{ "type": "namespace", "name": "js", "tools": inner }] });
    let tools = parsed(OpenAiResponses, &body).tools();
    assert_eq!(tools.iter().map(|tool| &*tool.name).collect::<Vec<_>>(), ["js__exec"]);
}

#[test]
fn a_history_that_the_server_holds_is_recognised() {
    let held = [
        (OpenAiResponses, json!({ "previous_response_id": "r", "input": "Go on" })),
        (OpenAiResponses, json!({ "conversation": { "id": "c" } })),
        (OpenAiResponses, json!({ "input": [{ "type": "item_reference", "id": "m" }] })),
        (Anthropic, json!({ "thread": { "type": "continue" }, "messages": [] })),
        (Gemini, json!({ "cached_content": "c", "contents": [] })),
    ];
    for (dialect, body) in held {
        assert!(parsed(dialect, &body).is_held_by_server(), "{body}");
    }
    let own = json!({ "previous_response_id": null, "store": true, "input": "Hi" });
    assert!(!parsed(OpenAiResponses, &own).is_held_by_server());
}

#[test]
fn the_output_limit_is_the_replys_room_unless_it_fills_the_window() {
    let room = |model, cap| {
        limits(Anthropic, json!({ "model": model, "max_tokens": cap }), 30_000).reply_room().get()
    };
    assert_eq!((room("m", 20_000), room("m", 30_000), room("m", 128_000)), (20_000, 6_000, 6_000));
    assert_eq!(room("claude-opus-5-5", 20_000), 15_000);
}

#[test]
fn a_model_has_the_tables_limits_unless_others_are_given() {
    let body = parsed(Gemini, &json!({ "contents": [] }));
    assert_eq!(body.model(None).unwrap_err().name, "window");
    let limits = body.with_model_name("gemini-2.5-pro").model(None).unwrap().limits;
    assert!(limits.window() > Tokens::new(1_000_000) && limits.max_images() > 100);
}

#[test]
fn a_claude_that_is_not_in_the_table_binds_its_reasoning() {
    let binds = |model| limits(Anthropic, json!({ "model": model }), 9_000).binds_reasoning();
    assert!(binds("claude-opus-9") && binds("claude-nova-1") && binds("claude-opus-5-5"));
    assert!(!binds("claude-haiku-4-5") && !binds("glm-5"));
}

#[test]
fn claude_takes_more_than_twenty_images_only_if_none_is_large() {
    let max_images = |gif: &str| {
        let image = json!({ "type": "image", "source": { "type": "base64", "data": gif } });
        let body = json!({ "messages": [{ "role": "user", "content": vec![image; 21] }] });
        parsed(Anthropic, &body).model(Limits::new(200_000).ok()).unwrap().limits.max_images()
    };
    let wide = ctxkit_core::Image::from_bytes(b"GIF89a\0\x10\x01\0\x80\0\0\0\0\0\xff\xff\xff;");
    assert_eq!(
        (max_images(pixel().base64().unwrap()), max_images(wide.base64().unwrap())),
        (100, 20)
    );
}

#[test]
fn what_cannot_be_read_is_refused_with_its_kind_and_place() {
    let deep = "[".repeat(200);
    let cases: [(&[u8], _, _); 7] = [
        (br#"[{"role":"Model","parts":[]}]"#, InvalidKind::Shape, "contents[0].role"),
        (b"{\n]", InvalidKind::NotJson, "line 2, column 1"),
        (b"[\"\xff\"]", InvalidKind::NotJson, "byte 2"),
        (deep.as_bytes(), InvalidKind::TooLarge, "line 1, column 128"),
        (b"7", InvalidKind::Shape, "messages"),
        (br#"{"contents":[{"parts":[]},{"parts":7}]}"#, InvalidKind::Shape, "contents[1].parts"),
        (br#"{"input":[{"content":"Hi"}]}"#, InvalidKind::Shape, "input[0]"),
    ];
    for (bytes, kind, place) in cases {
        let error = Body::detect(bytes).unwrap_err();
        assert_eq!((error.kind, &*error.place), (kind, place));
    }
}

#[test]
fn millions_of_tiny_values_are_refused_before_they_are_parsed() {
    let zeros = "0,".repeat(Body::MAX_VALUES + 1);
    assert_eq!(
        Body::detect(format!("[{zeros}").as_bytes()).unwrap_err().kind,
        InvalidKind::TooLarge
    );
    assert!(Body::detect(format!(r#"{{"input":"\"{zeros}"}}"#).as_bytes()).is_ok());
}

#[test]
fn usage_is_read_from_a_reply_a_stream_and_a_bare_object() {
    let expected = Some(Usage::new(109, 30).with_cache(100, 0));
    let details = json!({ "cached_tokens": 100 });
    let anthropic =
        json!({ "input_tokens": 9, "cache_read_input_tokens": 100, "output_tokens": 30 });
    let chat =
        json!({ "prompt_tokens": 109, "prompt_tokens_details": details, "completion_tokens": 30 });
    let responses =
        json!({ "input_tokens": 109, "input_tokens_details": details, "output_tokens": 30 });
    let gemini = json!({ "promptTokenCount": 109, "cachedContentTokenCount": 100, "candidatesTokenCount": 30 });
    let snake = json!({ "prompt_token_count": 109, "cached_content_token_count": 100, "candidates_token_count": 30 });
    let cases = [
        (Anthropic, json!({ "usage": anthropic }), anthropic.clone()),
        (OpenAiChat, json!({ "usage": chat }), chat),
        (OpenAiResponses, json!({ "response": { "usage": responses } }), responses),
        (Gemini, json!({ "usageMetadata": gemini }), snake),
    ];
    for (dialect, reply, bare) in cases {
        let stream = events(dialect, &[json!({ "usage": null }), reply.clone()]);
        for bytes in [format!("{reply:#}"), bare.to_string(), stream] {
            assert_eq!(dialect.decode_usage(bytes.as_bytes()), expected, "{bytes}");
        }
        assert_eq!(dialect.decode_usage(b"Bad gateway"), None);
    }
    let last = json!({ "usage": { "input_tokens": null, "output_tokens": 77 } });
    let stream = events(Anthropic, &[json!({ "message": { "usage": anthropic } }), last]);
    assert_eq!(
        Anthropic.decode_usage(stream.as_bytes()),
        Some(Usage::new(109, 77).with_cache(100, 0))
    );
}
