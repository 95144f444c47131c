use ctxkit_core::{Message, Request, ToolSpec};
use ctxkit_testkit::{
    Dialect::{self, *},
    check::{self, Rule, Rule::*},
};
use serde_json::{Value, Value::Null, json};

use crate::fixtures::{body, call, gif, model, places, result, set, user};

#[track_caller]
fn expect<const N: usize>(dialect: Dialect, edits: [(&str, Value); N], expected: &[(Rule, &str)]) {
    let mut body = body(dialect);
    for (path, value) in edits {
        set(&mut body, path, value);
    }
    assert_eq!(places(&check::body(dialect, &body)), expected);
}

#[test]
fn one_history_reads_the_same_from_every_dialect() {
    let question = user(["Find it".into(), gif(1, 0).into()]);
    let expected =
        Request::new([question, model([call("a"), call("b")]), user([result("a"), result("b")])])
            .with_system("Be brief.")
            .with_tools([ToolSpec::new("ls", "d", json!({"type": "object"}))]);
    for &dialect in Dialect::ALL {
        expect(dialect, [], &[]);
        let read = dialect.read(&body(dialect));
        assert_eq!(check::identical(&expected, &read), [], "{dialect:?}");
        assert_eq!(read.max_output, Some(100.into()));
    }
}

#[test]
fn no_dialect_accepts_the_body_of_another() {
    for &dialect in Dialect::ALL {
        for &other in Dialect::ALL.iter().filter(|&&other| other != dialect) {
            assert_ne!(check::body(dialect, &body(other)), [], "{other:?} as {dialect:?}");
        }
    }
}

#[test]
fn any_value_anywhere_is_checked_without_a_panic() {
    fn pointers(value: &Value, here: String, all: &mut Vec<String>) {
        let fields = value.as_object().into_iter().flatten().map(|(key, it)| (key.clone(), it));
        let items =
            value.as_array().into_iter().flatten().zip(0..).map(|(it, i)| (format!("{i}"), it));
        fields.chain(items).for_each(|(key, child)| pointers(child, format!("{here}/{key}"), all));
        all.push(here);
    }
    for &dialect in Dialect::ALL {
        let mut all = Vec::new();
        pointers(&body(dialect), String::new(), &mut all);
        let mut caught = 0;
        for pointer in &all {
            for odd in [Null, json!(-1.5), json!("é"), json!([[]]), json!({"type": 1})] {
                let mut body = body(dialect);
                *body.pointer_mut(pointer).unwrap() = odd;
                caught += usize::from(!check::body(dialect, &body).is_empty());
            }
        }
        assert!(caught > all.len() * 3, "{dialect:?}: {caught} of {}", all.len() * 5);
    }
}

#[test]
fn anthropic_pairs_calls_with_results() {
    let text = json!({"type": "text", "text": "Wait"});
    expect(Anthropic, [("messages.2.content.1", Null)], &[(MissingResult, "messages.1.content.1")]);
    expect(Anthropic, [("messages.1.content.1", Null)], &[(OrphanResult, "messages.2.content.1")]);
    expect(
        Anthropic,
        [("messages.2.content.+1", text.clone())],
        &[(MisplacedResult, "messages.2.content.2")],
    );
    expect(Anthropic, [("messages.2.content.+2", text)], &[]);
    expect(Anthropic, [("messages.+2", json!({"role": "assistant", "content": "More"}))], &[]);
    let ids = |id: &str| {
        [("messages.1.content.1.id", json!(id)), ("messages.2.content.1.tool_use_id", json!(id))]
    };
    expect(Anthropic, ids("a"), &[(RepeatedCallId, "messages.1.content.1")]);
    expect(Anthropic, ids("ls:0"), &[(BadCallId, "messages.1.content.1")]);
    expect(
        Anthropic,
        [("messages.1.content.0.input", json!("{}"))],
        &[(BadArguments, "messages.1.content.0")],
    );
}

#[test]
fn anthropic_refuses_blanks_and_turns_out_of_place() {
    let said = |role: &str| json!({"role": role, "content": "Hi"});
    expect(Anthropic, [("max_tokens", Null)], &[(Malformed, "max_tokens")]);
    expect(Anthropic, [("messages", json!([]))], &[(NoMessages, "messages")]);
    expect(Anthropic, [("tools.0.name", json!("x".repeat(128)))], &[]);
    expect(Anthropic, [("tools.0.name", json!("x".repeat(129)))], &[(BadToolName, "tools.0")]);
    expect(Anthropic, [("tools.0.input_schema", Null)], &[(BadTool, "tools.0")]);
    expect(
        Anthropic,
        [("system", json!([{"type": "text", "text": ""}]))],
        &[(BlankText, "system.0")],
    );
    expect(
        Anthropic,
        [("messages.0.content.0.text", json!(" \n"))],
        &[(BlankText, "messages.0.content.0")],
    );
    expect(Anthropic, [("messages.0.content", json!(""))], &[(EmptyMessage, "messages.0")]);
    let empty = ("messages.2.content.0.content", json!(""));
    expect(Anthropic, [empty.clone()], &[]);
    let failed = ("messages.2.content.0.is_error", json!(true));
    expect(Anthropic, [empty, failed], &[(EmptyResult, "messages.2.content.0")]);
    expect(Anthropic, [("messages.+0", said("assistant"))], &[]);
    expect(Anthropic, [("messages.+3", said("assistant"))], &[(LastTurn, "messages.3")]);
    expect(Anthropic, [("messages.+1", said("system"))], &[]);
    expect(Anthropic, [("messages.+0", said("system"))], &[(MisplacedMessage, "messages.0")]);
    let unsigned = ("messages.1.content.+0", json!({"type": "thinking", "thinking": "Hm"}));
    expect(Anthropic, [unsigned], &[(BadSignature, "messages.1.content.0.signature")]);
    expect(Anthropic, [("messages.1.content.+0", json!({"type": "something_new"}))], &[]);
}

#[test]
fn anthropic_takes_a_hundred_thousand_messages_and_no_more() {
    let messages = vec![json!({"role": "user", "content": "Hi"}); 100_001];
    expect(Anthropic, [("messages", messages.into())], &[(Malformed, "messages.100000")]);
}

#[test]
fn anthropic_limits_cache_markers() {
    let marker = |ttl: &str| json!({"type": "ephemeral", "ttl": ttl});
    let [a, b, c, d, top] = [
        "tools.0.cache_control",
        "messages.0.content.0.cache_control",
        "messages.1.content.0.cache_control",
        "messages.2.content.0.cache_control",
        "cache_control",
    ];
    expect(Anthropic, [a, b, c, d].map(|path| (path, marker("5m"))), &[]);
    expect(Anthropic, [a, b, c, d, top].map(|path| (path, marker("5m"))), &[(BadCacheMarker, top)]);
    expect(Anthropic, [(a, marker("1h")), (b, marker("5m"))], &[]);
    expect(Anthropic, [(a, marker("5m")), (b, marker("1h"))], &[(BadCacheMarker, b)]);
    expect(Anthropic, [(a, marker("2h"))], &[(BadCacheMarker, a)]);
    let thinking = ("messages.1.content.+0", json!({"type": "redacted_thinking", "data": "x"}));
    expect(Anthropic, [thinking, (c, marker("5m"))], &[(BadCacheMarker, c)]);
}

#[test]
fn anthropic_limits_images() {
    let source = "messages.0.content.1.source";
    expect(
        Anthropic,
        [(&format!("{source}.media_type"), json!("image/png"))],
        &[(BadImage, source)],
    );
    let images = |width, count| {
        let source =
            json!({"type": "base64", "media_type": "image/gif", "data": gif(width, 0).base64()});
        [("messages.0.content", vec![json!({"type": "image", "source": source}); count].into())]
    };
    expect(Anthropic, images(8_000, 20), &[]);
    expect(Anthropic, images(8_001, 1), &[(BadImage, "messages.0.content.0")]);
    expect(Anthropic, images(2_001, 21), &[(TooManyImages, "")]);
    expect(Anthropic, images(2_000, 600), &[]);
    expect(Anthropic, images(1, 601), &[(TooManyImages, "")]);
}

#[test]
fn chat_rules_fire() {
    let hi = json!({"role": "user", "content": "Hi"});
    expect(OpenAiChat, [("messages.4", Null)], &[(MissingResult, "messages.2.tool_calls.1")]);
    expect(OpenAiChat, [("messages.2.tool_calls.0", Null)], &[(OrphanResult, "messages.3")]);
    expect(OpenAiChat, [("messages.+4", hi)], &[(MisplacedResult, "messages.5")]);
    expect(
        OpenAiChat,
        [("messages.+5", json!({"role": "assistant"}))],
        &[(EmptyMessage, "messages.5")],
    );
    let no_calls = json!({"role": "assistant", "content": "Hi", "tool_calls": []});
    expect(OpenAiChat, [("messages.+5", no_calls)], &[(Malformed, "messages.5.tool_calls")]);
    let ids = |len| {
        ["messages.2.tool_calls.0.id", "messages.3.tool_call_id"]
            .map(|it| (it, json!("x".repeat(len))))
    };
    expect(OpenAiChat, ids(40), &[]);
    expect(OpenAiChat, ids(41), &[(BadCallId, "messages.2.tool_calls.0")]);
    expect(
        OpenAiChat,
        [("tools.0.function.name", json!("x".repeat(65)))],
        &[(BadToolName, "tools.0.function")],
    );
    let arguments = ("messages.2.tool_calls.0.function.arguments", json!("{\"dir"));
    expect(OpenAiChat, [arguments], &[(BadArguments, "messages.2.tool_calls.0")]);
    let image = body(OpenAiChat)["messages"][1]["content"].clone();
    expect(
        OpenAiChat,
        [("messages.3.content", image)],
        &[(MisplacedBlock, "messages.3.content.1")],
    );
    let url = "messages.1.content.1.image_url.url";
    expect(OpenAiChat, [(url, json!("a.png"))], &[(BadImage, url)]);

    let mut many = body(OpenAiChat);
    many["messages"][2]["tool_calls"] =
        vec![many["messages"][2]["tool_calls"][0].clone(); 129].into();
    assert_eq!(places(&check::body(OpenAiChat, &many))[0], (Malformed, "messages.2.tool_calls"));
}

#[test]
fn responses_rules_fire() {
    let reasoning = json!({"type": "reasoning", "summary": [], "encrypted_content": "ENC"});
    let first = || ("input.+1", reasoning.clone());
    expect(OpenAiResponses, [("input.4", Null)], &[(MissingResult, "input.2")]);
    expect(OpenAiResponses, [("input.1", Null)], &[(OrphanResult, "input.2")]);
    expect(OpenAiResponses, [("input.+3", json!({"role": "user", "content": "Hi"}))], &[]);
    expect(OpenAiResponses, [first()], &[]);
    expect(OpenAiResponses, [("input.+5", reasoning.clone())], &[(DanglingReasoning, "input.5")]);
    expect(
        OpenAiResponses,
        [first(), ("input.1.encrypted_content", Null)],
        &[(BadSignature, "input.1")],
    );
    expect(
        OpenAiResponses,
        [first(), ("input.1.summary", Null)],
        &[(Malformed, "input.1.summary")],
    );
    let reply = json!({"role": "assistant", "content": [{"type": "input_text", "text": "Hi"}]});
    expect(OpenAiResponses, [("input.+1", reply)], &[(Malformed, "input.1.content.0")]);
    let ids = |len| ["input.1.call_id", "input.3.call_id"].map(|it| (it, json!("x".repeat(len))));
    expect(OpenAiResponses, ids(64), &[]);
    expect(OpenAiResponses, ids(65), &[(BadCallId, "input.1")]);
    expect(
        OpenAiResponses,
        [("input.3.output", json!("x".repeat(10_485_761)))],
        &[(Malformed, "input.3.output")],
    );
    expect(OpenAiResponses, [("truncation", json!("auto"))], &[(SilentTruncation, "truncation")]);
}

#[test]
fn gemini_rules_fire() {
    let said = |role: &str| json!({"role": role, "parts": [{"text": "Hi"}]});
    let responses = body(Gemini)["contents"][2]["parts"].clone();
    let second = || ("contents.2.parts.1", Null);
    expect(Gemini, [second()], &[(MissingResult, "contents.1.parts.1")]);
    let apart = ("contents.+3", json!({"role": "user", "parts": [responses[1]]}));
    expect(Gemini, [second(), apart], &[(MisplacedResult, "contents.3.parts.0")]);
    let swapped =
        [(MisplacedResult, "contents.2.parts.0"), (MisplacedResult, "contents.2.parts.1")];
    expect(Gemini, [second(), ("contents.2.parts.+0", responses[1].clone())], &swapped);
    expect(Gemini, [("contents.0", Null)], &[(MisplacedMessage, "contents.0")]);
    expect(Gemini, [("contents.+3", said("model"))], &[(LastTurn, "contents.3")]);
    expect(Gemini, [("contents.+3", said("assistant"))], &[(Malformed, "contents.3.role")]);
    expect(Gemini, [("contents.0.parts", json!([]))], &[(EmptyMessage, "contents.0")]);
    expect(Gemini, [("contents.0.parts.0.text", json!(""))], &[]);
    expect(
        Gemini,
        [("contents.2.parts.+2", json!({"text": "Hi"}))],
        &[(MisplacedBlock, "contents.2.parts.2")],
    );
    let [id, response] =
        ["id", "response"].map(|key| format!("contents.2.parts.0.functionResponse.{key}"));
    expect(Gemini, [(&response, json!("a.png"))], &[(Malformed, &response)]);
    expect(Gemini, [(&id, Null)], &[(Malformed, &id)]);
    expect(Gemini, [(&id, Null), ("contents.1.parts.0.functionCall.id", Null)], &[]);
    let unsigned = || ("contents.1.parts.0.thoughtSignature", Null);
    expect(Gemini, [unsigned()], &[(BadSignature, "contents.1.parts.0")]);
    expect(Gemini, [unsigned(), ("contents.+3", said("user"))], &[]);
    let name = "tools.0.functionDeclarations.0.name";
    expect(Gemini, [(name, json!("fs.ls"))], &[]);
    expect(Gemini, [(name, json!("9ls"))], &[(BadToolName, "tools.0.functionDeclarations.0")]);
}

#[test]
fn ollama_rules_fire() {
    expect(Ollama, [("truncate", Null)], &[(SilentTruncation, "truncate")]);
    expect(Ollama, [("shift", json!(true))], &[(SilentTruncation, "shift")]);
    expect(Ollama, [("messages.1.content", json!([]))], &[(Malformed, "messages.1.content")]);
    expect(
        Ollama,
        [("messages.1.images.0", json!("data:image/gif;base64,AA"))],
        &[(BadImage, "messages.1.images.0")],
    );
    let arguments = ("messages.2.tool_calls.0.function.arguments", json!("{}"));
    expect(Ollama, [arguments], &[(BadArguments, "messages.2.tool_calls.0")]);
    expect(Ollama, [("messages.4", Null)], &[(MissingResult, "messages.2.tool_calls.1")]);
    expect(Ollama, [("messages.2.tool_calls.0.id", Null), ("messages.3.tool_call_id", Null)], &[]);
    expect(
        Ollama,
        [("messages.+5", json!({"role": "tool", "content": "x"}))],
        &[(OrphanResult, "messages.5")],
    );
}

#[test]
fn a_body_that_one_provider_takes_can_be_held_to_the_rules_of_all() {
    let body = json!({"model": "m", "messages": [{"role": "assistant", "content": "Hi"}]});
    assert_eq!(check::body(OpenAiChat, &body), []);
    let request = OpenAiChat.read(&body);
    assert_eq!(*request.messages, [Message::assistant("Hi")]);
    assert_eq!(
        places(&check::request(&request)),
        [(FirstTurn, "messages.0"), (LastTurn, "messages.0")]
    );
}

#[test]
fn what_providers_were_recorded_to_accept_passes() {
    let user = json!({"role": "user", "content": "Go"});
    let system = json!({"role": "system", "content": "Be brief"});
    let call = json!({"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "ls", "input": {}}]});
    let result = json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a"}]});
    let messages = json!([user, call, result, call, result, system, system]);
    let anthropic = json!({"model": "m", "max_tokens": 1, "messages": messages});
    assert_eq!(check::body(Anthropic, &anthropic), []);

    let call = json!({"role": "model", "parts": [{"function_call": {"name": "ls"}}]});
    let response = json!({"function_response": {"name": "ls", "response": {}}});
    let turns = json!([{"parts": [{"text": ""}]}, call, call, {"parts": [response, response]}]);
    let mut gemini = json!({"model": "gemini-2.5-pro", "contents": turns});
    assert_eq!(check::body(Gemini, &gemini), []);
    gemini["contents"][3]["parts"] = json!([response]);
    assert_eq!(places(&check::body(Gemini, &gemini)), [(MissingResult, "contents.2.parts.0")]);
}
