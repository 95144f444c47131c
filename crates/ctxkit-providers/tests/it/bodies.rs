//! Encoding requests.

use std::sync::Arc;

use ctxkit_core::{Block, Image, Limits, Message, Model, Request, Role, ToolCall, ToolResult};
use ctxkit_providers::{Dialect, EncodeOptions, WireWording};
use ctxkit_testkit::arbitrary;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::fixtures::*;

const MARKER: &str = r#","cache_control":{"type":"ephemeral"}"#;

fn encode_with(dialect: Dialect, fields: Value) -> Value {
    let options = EncodeOptions::default().with_fields(fields).unwrap();
    serde_json::from_str(&dialect.encode_with(&conversation(), &model(), &options)).unwrap()
}

#[test]
fn each_dialect_has_its_documented_shape() {
    let mut request = conversation();
    request.transient = Some("It is noon.".into());
    for &dialect in Dialect::ALL {
        let mut body = body(dialect, &request, &model());
        body.sort_all_objects();
        let messages: String = history(&body).iter().map(|it| format!("\n{it}")).collect();
        body.as_object_mut()
            .unwrap()
            .retain(|name, _| !["messages", "input", "contents"].contains(&&**name));
        insta::assert_snapshot!(dialect.name(), format!("{body}\n{messages}"));
    }
}

#[test]
fn the_default_wording_is_pinned() {
    insta::assert_debug_snapshot!(WireWording::default());
}

#[test]
fn dialects_parse_from_their_names() {
    for &dialect in Dialect::ALL {
        assert_eq!(dialect.to_string().to_uppercase().parse(), Ok(dialect));
    }
    let error = "claude".parse::<Dialect>().unwrap_err().to_string();
    assert!(error.contains("anthropic, openai, openai-chat, gemini, ollama"), "{error}");
}

#[test]
fn anthropic_marks_the_system_prompt_and_the_ends_of_this_request_and_the_last() {
    let mut request = conversation();
    request.transient = Some("It is noon.".into());
    let body = body(Dialect::Anthropic, &request, &model());
    for marked in ["/system/0", "/messages/2/content/1", "/messages/4/content/0"] {
        assert!(body.pointer(marked).unwrap()["cache_control"].is_object(), "{marked}");
    }
    assert_eq!(body.to_string().matches("cache_control").count(), 3);
    assert_eq!(body["messages"][5]["content"][0]["text"], "It is noon.");
}

#[test]
fn anthropics_markers_can_be_lengthened_or_turned_off() {
    let mut hour = encode_with(Dialect::Anthropic, json!({ "cache_control": { "ttl": "1h" } }));
    hour.sort_all_objects();
    assert_eq!(hour.to_string().matches(r#"{"ttl":"1h","type":"ephemeral"}"#).count(), 3);
    let none = encode_with(Dialect::Anthropic, json!({ "cache_control": null }));
    assert!(!none.to_string().contains("cache_control"));
}

#[test]
fn a_chat_reply_of_more_than_128_calls_is_split() {
    for (count, expected) in [(128, vec![128]), (129, vec![128, 1]), (300, vec![128, 128, 44])] {
        let ids: Vec<_> = (0..count).map(|n| format!("c{n}")).collect();
        let request = Request::new([
            Message::user("Go"),
            assistant(
                [Block::text("All at once.")].into_iter().chain(ids.iter().map(|id| call(id))),
            ),
            results(ids.iter().rev().map(String::as_str)),
        ]);
        let body = body(Dialect::OpenAiChat, &request, &model());
        let calls = history(&body).iter().filter_map(|message| message["tool_calls"].as_array());
        assert_eq!(calls.map(Vec::len).collect::<Vec<_>>(), expected);
        assert_eq!(body.to_string().matches("All at once.").count(), 1);
    }
}

#[test]
fn no_dialect_sends_blank_text_or_an_empty_message() {
    let request = Request::new([
        Message::user("Go"),
        Message::assistant(""),
        assistant([Block::text(" \n"), call("a")]),
        Message::new(Role::User, [ToolResult::new("a", [""]).with_error(true)]),
    ]);
    for &dialect in Dialect::ALL {
        let body = body(dialect, &request.clone().with_system(" "), &model());
        assert_eq!(history(&body).len(), 3, "{body}");
        assert!(body.to_string().contains("(no output)"), "{body}");
    }
}

#[test]
fn arguments_go_out_as_an_object_on_one_line() {
    for arguments in ["{\n  \"z\": 1,\r\n  \"a\": 2\n}", "{\"cut", "[1]", ""] {
        let call = ToolCall::new("a", "ls", arguments).into();
        let request = Request::new([Message::user("Go"), assistant([call]), results(["a"])]);
        for &dialect in Dialect::ALL {
            let sent = checked(dialect).read(&body(dialect, &request, &model()));
            let arguments = &sent.messages[1].calls().next().unwrap().arguments;
            assert!(serde_json::from_str::<Value>(arguments).unwrap().is_object());
            assert_eq!(dialect.encode(&request, &model()).lines().count(), 1);
        }
    }
}

#[test]
fn gemini_gets_one_turn_of_responses_in_the_order_of_the_calls() {
    let mut last = results(["a"]);
    last.blocks.push("And then?".into());
    let reply = [Message::assistant("First."), assistant([call("a"), call("b")])];
    let request =
        Request::new([Message::user("Go")].into_iter().chain(reply).chain([results(["b"]), last]));
    let body = body(Dialect::Gemini, &request, &model());
    let sizes: Vec<_> =
        history(&body).iter().map(|it| it["parts"].as_array().unwrap().len()).collect();
    assert_eq!(sizes, [1, 3, 2, 1]);
    assert_eq!(body["contents"][2]["parts"][0]["functionResponse"]["id"], "a");
}

#[test]
fn gemini_4_is_asked_for_less_when_it_does_not_stream() {
    let (request, model) =
        (conversation().with_max_output(65_536), model_at("gemini", "gemini-4-argon"));
    let streamed = EncodeOptions::default().with_stream(true);
    assert!(Dialect::Gemini.encode(&request, &model).contains(r#""maxOutputTokens":32768"#));
    assert!(Dialect::Gemini.encode_with(&request, &model, &streamed).contains(":65536"));
}

#[test]
fn chat_servers_get_their_own_flavor() {
    let encode =
        |provider, name| body(Dialect::OpenAiChat, &conversation(), &model_at(provider, name));
    assert_eq!(encode("openai-chat", "m")["max_completion_tokens"], 500);
    assert_eq!(encode("gateway", "gpt-6-luna")["max_completion_tokens"], 500);
    assert_eq!(encode("local", "gpt-oss-20b")["max_tokens"], 500);
    assert_eq!(encode("gateway", "DeepSeek-V4")["messages"][2]["reasoning_content"], "");
    let mistral = encode("openai-chat@api.mistral.ai/v1", "m");
    let id = mistral["messages"][3]["tool_call_id"].as_str().unwrap();
    assert!(id.len() == 9 && id.chars().all(|c| c.is_ascii_alphanumeric()), "{id}");
}

#[test]
fn an_image_that_cannot_be_sent_leaves_a_note() {
    let mut wording = WireWording::default();
    wording.bad_image = "GONE".into();
    let options = EncodeOptions::default().with_wording(wording);
    let images = [Image::from_bytes(b"no image"), Image::from_url("https://example.com/a.png")];
    let request = Request::new([Message::new(Role::User, images)]);
    for &dialect in Dialect::ALL {
        let notes = dialect.encode_with(&request, &model(), &options).matches("GONE").count();
        assert_eq!(notes, if dialect == Dialect::Ollama { 2 } else { 1 }, "{dialect}");
    }
}

#[test]
fn system_messages_open_the_prompt_or_stay_in_place() {
    let messages = [Message::system("Two."), Message::user("Hi"), Message::system("Three.")];
    let request =
        Request::new(messages.into_iter().chain([Message::user("Go")])).with_system("One.");
    for &dialect in Dialect::ALL {
        let body: Value = serde_json::from_str(&dialect.encode(&request, &model())).unwrap();
        assert!(body.to_string().contains(r#""One.\nTwo.""#), "{body}");
        assert!(
            history(&body).iter().nth_back(1).unwrap().to_string().contains("Three."),
            "{body}"
        );
    }
}

#[test]
fn fields_are_merged_into_the_codecs_own() {
    let body = encode_with(
        Dialect::Ollama,
        json!({ "think": true, "options": { "seed": 1, "num_predict": null } }),
    );
    assert_eq!(body["options"], json!({ "num_ctx": 32_000, "seed": 1 }));
    assert_eq!(body["think"], true);
}

#[test]
fn fields_cannot_replace_the_request() {
    for fields in [json!({ "messages": [] }), json!({ "stream": true }), json!("hot")] {
        assert_eq!(EncodeOptions::default().with_fields(fields).unwrap_err().name, "fields");
    }
}

/// The text of the list of messages, without its brackets and cache markers.
fn history_text(dialect: Dialect, request: &Request, model: &Model) -> String {
    let body = dialect.encode(request, model);
    let fields: std::collections::HashMap<&str, &serde_json::value::RawValue> =
        serde_json::from_str(&body).unwrap();
    let list = ["messages", "input", "contents"].iter().find_map(|name| fields.get(name)).unwrap();
    list.get().strip_suffix(']').unwrap().replace(MARKER, "")
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn a_valid_request_is_valid_in_every_dialect(request in arbitrary::history(8)) {
        for &dialect in Dialect::ALL {
            body(dialect, &request, &Limits::new(32_000).unwrap().into());
        }
    }

    #[test]
    fn a_broken_request_still_gives_json((request, _) in arbitrary::broken_history(6)) {
        for &dialect in Dialect::ALL {
            let body = dialect.encode(&request, &Limits::new(32_000).unwrap().into());
            prop_assert!(serde_json::from_str::<Value>(&body).unwrap().is_object());
        }
    }

    #[test]
    fn a_body_starts_with_the_messages_of_every_earlier_one(request in arbitrary::history(8)) {
        let model = Limits::new(32_000).unwrap().into();
        for &dialect in Dialect::ALL {
            let whole = history_text(dialect, &request, &model);
            for (end, pair) in (1..).zip(request.messages.windows(2)) {
                if pair[0].role == Role::User && pair[1].role == Role::Assistant {
                    let mut earlier = request.clone();
                    Arc::make_mut(&mut earlier.messages).truncate(end);
                    prop_assert!(whole.starts_with(&history_text(dialect, &earlier, &model)));
                }
            }
        }
    }
}
