//! Reading and editing a host's own JSON.

use std::hash::Hasher;

use ctxkit_core::{
    Block, Content, HostMessage, Limits, Message, Model, Role, ToolCall, ToolResult,
    internal::fingerprint::KeyOrder,
};
use ctxkit_providers::{AnthropicMessage, Dialect, OpenAiChatMessage};
use ctxkit_testkit::arbitrary;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::fixtures::*;

/// Keeps what it is given, write by write.
#[derive(Default)]
struct Recorder(Vec<Vec<u8>>);

impl Hasher for Recorder {
    fn finish(&self) -> u64 {
        self.0.len() as u64
    }

    fn write(&mut self, bytes: &[u8]) {
        self.0.push(bytes.into());
    }
}

fn writes(message: Value) -> Vec<Vec<u8>> {
    let mut recorder = Recorder::default();
    AnthropicMessage(message).fingerprint(&mut recorder);
    recorder.0
}

fn edited<M: HostMessage + From<Value> + Into<Value>>(
    json: &Value,
    index: usize,
    block: Option<Block>,
) -> Value {
    let mut message = M::from(json.clone());
    message.edit(index, block.as_ref());
    message.into()
}

#[test]
fn chat_roles_read_as_ours() {
    let read = |json| OpenAiChatMessage(json).read();
    assert_eq!(read(json!({ "role": "developer", "content": "Hi" })), Message::system("Hi"));
    assert_eq!(read(json!({ "role": "system", "content": "Hi" })), Message::system("Hi"));
    assert_eq!(
        read(json!({ "role": "tool", "tool_call_id": "a", "content": "of a" })),
        results(["a"])
    );
    let function = json!({ "id": "a", "function": { "name": "ls", "arguments": { "dir": "." } } });
    let silent = json!({ "role": "assistant", "content": "", "tool_calls": [function] });
    assert_eq!(read(silent), assistant([call("a")]));
}

#[test]
fn an_edit_of_a_chat_message_keeps_all_else() {
    let audio = json!({ "type": "input_audio", "input_audio": { "data": "AAAA" } });
    let image = json!({ "type": "image_url", "image_url": { "url": "https://example.com/a" }, "cache_control": {} });
    let mut json = json!({ "role": "user", "name": "kim", "content": [audio, image] });
    assert!(matches!(
        *OpenAiChatMessage(json.clone()).read().blocks,
        [Block::Opaque(_), Block::Image(_)]
    ));
    let after = edited::<OpenAiChatMessage>(&json, 1, Some("[gone]".into()));
    json["content"][1] = json!({ "type": "text", "text": "[gone]", "cache_control": {} });
    assert_eq!(after, json);
}

#[test]
fn a_chat_reply_stays_valid_as_its_blocks_go() {
    let function =
        json!({ "id": "a", "function": { "name": "ls", "arguments": "{}" }, "extra": 1 });
    let json = json!({ "role": "assistant", "reasoning_content": "Hm", "content": "Hi", "tool_calls": [function] });
    assert_eq!(edited::<OpenAiChatMessage>(&json, 0, None)["reasoning_content"], "");
    assert_eq!(edited::<OpenAiChatMessage>(&json, 1, None)["content"], Value::Null);
    assert_eq!(edited::<OpenAiChatMessage>(&json, 2, None).get("tool_calls"), None);
    assert_eq!(edited::<OpenAiChatMessage>(&json, 2, Some(call("b")))["tool_calls"][0]["extra"], 1);
    assert_eq!(edited::<OpenAiChatMessage>(&json, 3, None), json);
}

#[test]
fn a_custom_tools_call_stays_one() {
    let custom =
        json!({ "id": "a", "type": "custom", "custom": { "name": "patch", "input": "long" } });
    let mut json = json!({ "role": "assistant", "tool_calls": [custom] });
    let shorter = ToolCall::new("a", "patch", r#"{"input":"short"}"#);
    let after = edited::<OpenAiChatMessage>(&json, 0, Some(shorter.clone().into()));
    json["tool_calls"][0]["custom"]["input"] = "short".into();
    assert_eq!(after, json);
    assert_eq!(OpenAiChatMessage(after).read(), assistant([shorter.into()]));
}

#[test]
fn an_edit_of_an_anthropic_result_keeps_its_marker_and_its_unknown_parts() {
    let image =
        json!({ "type": "image", "source": { "type": "base64", "data": pixel().base64() } });
    let found = json!({ "type": "search_result", "title": "Docs" });
    let result = json!({ "type": "tool_result", "tool_use_id": "a", "content": [found, image], "cache_control": {} });
    let mut json = json!({ "role": "user", "content": [result, { "type": "document" }] });
    let read = AnthropicMessage(json.clone()).read();
    let kept = read.blocks[0].as_result().unwrap().content[0].clone();
    let without_image = ToolResult::new("a", [kept, Content::from("[gone]")]);
    let after = edited::<AnthropicMessage>(&json, 0, Some(without_image.into()));
    json["content"][0]["content"][1] = json!({ "type": "text", "text": "[gone]" });
    assert_eq!(after, json);
}

#[test]
fn added_results_come_before_text_and_read_back() {
    let mut message = results(["a", "b"]);
    message.blocks.push("Go on".into());
    let chat: Vec<_> = OpenAiChatMessage::write(&message).iter().map(HostMessage::read).collect();
    assert_eq!(chat, [results(["a"]), results(["b"]), Message::user("Go on")]);
    assert_eq!(AnthropicMessage::write(&message)[0].read(), message);
}

#[test]
fn a_fingerprint_ignores_cache_markers_but_not_content() {
    let user = |content| writes(json!({ "role": "user", "content": content })).concat();
    let marked =
        json!([{ "type": "text", "text": "Hi", "cache_control": { "type": "ephemeral" } }]);
    assert_eq!(user(json!("Hi")), user(marked));
    let all = [
        json!("Hi"),
        json!(["H", "i"]),
        json!(["Hi", ""]),
        json!([{ "type": "text", "text": "Hi", "citations": [] }]),
        json!([{ "type": "tool_use", "input": { "cache_control": 1 } }]),
        json!([{ "type": "tool_use", "input": { "cache_control": "1" } }]),
    ];
    let distinct: std::collections::HashSet<_> = all.iter().cloned().map(user).collect();
    assert_eq!(distinct.len(), all.len());
}

#[test]
fn a_fingerprint_ignores_the_nulls_that_an_sdk_adds_when_it_stores_a_message() {
    let block = json!({ "type": "text", "text": "Hi", "citations": null });
    assert_eq!(
        writes(json!({ "role": "assistant", "content": [block], "refusal": null })),
        writes(json!({ "role": "assistant", "content": "Hi" }))
    );
}

#[test]
fn a_fingerprint_ignores_the_order_of_keys_and_is_the_same_everywhere() {
    let of = |text: &str| writes(serde_json::from_str(text).unwrap()).concat();
    let hash = of(r#"{"role":"user","content":[{"type":"tool_use","input":{"a":1,"b":2}}]}"#);
    assert_eq!(
        of(r#"{"content":[{"input":{"b":2.0,"a":1},"type":"tool_use"}],"role":"user"}"#),
        hash
    );
    assert_ne!(
        of(r#"{"role":"user","content":[{"type":"tool_use","input":{"a":2,"b":1}}]}"#),
        hash
    );
    assert_eq!(hash, [51, 226, 251, 77, 47, 31, 222, 222]);
}

#[test]
fn the_fingerprint_of_the_first_release_stays_as_it_was() {
    let mut recorder = Recorder::default();
    AnthropicMessage(json!({ "content": "Hi", "role": "user" }))
        .fingerprint_v1(&mut recorder, KeyOrder::AsGiven);
    assert_eq!(recorder.0, [b"{:content\xff\"Hi\xff:role\xff\"user\xff}"]);
}

#[test]
fn a_request_of_the_wrong_shape_is_refused_with_the_place() {
    let place =
        |dialect: Dialect, body| dialect.decode_request(&body, &model().id).unwrap_err().place;
    assert_eq!(place(Dialect::OpenAiChat, json!({ "input": [] })), "messages");
    assert_eq!(
        place(Dialect::Anthropic, json!([{ "role": "user" }, { "role": "tool" }])),
        "messages[1].role"
    );
    assert_eq!(
        place(Dialect::OpenAiChat, json!([{ "role": "user", "content": 7 }])),
        "messages[0].content"
    );
    assert_eq!(place(Dialect::Ollama, json!([])), "body");
}

#[test]
fn a_request_reads_back_with_its_system_prompt_tools_and_limit() {
    let request = conversation();
    let read = |dialect: Dialect| {
        dialect.decode_request(&body(dialect, &request, &model()), &model().id).unwrap()
    };
    assert_eq!(read(Dialect::Anthropic), request);
    let chat = read(Dialect::OpenAiChat);
    assert_eq!(
        (chat.system, chat.tools, chat.max_output),
        (request.system, request.tools, request.max_output)
    );
}

/// An edit of the JSON must read as the same edit of what the JSON read as.
fn edits_agree<M: HostMessage + From<Value>>(json: &Value, remove: bool) {
    let mut message = M::from(json.clone());
    let mut expected = message.read();
    for (index, block) in expected.blocks.clone().iter().enumerate().rev() {
        let new = match block {
            Block::ToolCall(_) => Some(call("new")),
            Block::ToolResult(_) => Some(ToolResult::new("new", ["[cleared]"]).into()),
            Block::Text(_) | Block::Image(_) => Some("[short]".into()),
            _ => None,
        };
        let new = new.filter(|_| !remove);
        message.edit(index, new.as_ref());
        expected.edit(index, new.as_ref());
        assert_eq!(message.read(), expected, "{json}");
    }
}

fn any_json() -> impl Strategy<Value = Value> {
    let words = [
        "role",
        "content",
        "type",
        "text",
        "tool",
        "assistant",
        "tool_calls",
        "function",
        "custom",
        "tool_result",
        "tool_use",
        "reasoning",
        "",
    ];
    let word = prop::sample::select(words.to_vec());
    let leaf = prop_oneof![Just(json!(null)), Just(json!(1)), word.clone().prop_map(Value::from)];
    leaf.prop_recursive(4, 40, 6, move |inner| {
        let members = prop::collection::vec((word.clone(), inner.clone()), 0..6);
        prop_oneof![
            prop::collection::vec(inner, 0..3).prop_map(Value::from),
            members.prop_map(Value::from_iter)
        ]
    })
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn editing_json_is_editing_the_message(request in arbitrary::history(5), remove: bool) {
        let model = Model::from(Limits::new(32_000).unwrap());
        for json in history(&body(Dialect::Anthropic, &request, &model)) {
            edits_agree::<AnthropicMessage>(json, remove);
        }
        for json in history(&body(Dialect::OpenAiChat, &request, &model)) {
            edits_agree::<OpenAiChatMessage>(json, remove);
        }
    }

    #[test]
    fn a_body_that_is_read_encodes_to_itself(request in arbitrary::history(5)) {
        let model = Model::from(Limits::new(32_000).unwrap());
        for dialect in [Dialect::Anthropic, Dialect::OpenAiChat] {
            let first = body(dialect, &request, &model);
            let read = dialect.decode_request(&first, &model.id).unwrap();
            prop_assert_eq!(body(dialect, &read, &model), first);
        }
    }

    #[test]
    fn no_json_makes_an_edit_panic_or_change_who_replied(json in any_json(), index in 0..3_usize) {
        let is_reply = |message: Message| message.role == Role::Assistant;
        for block in [None, Some("new".into()), Some(call("a")), results(["a"]).blocks.pop()] {
            let chat = OpenAiChatMessage(edited::<OpenAiChatMessage>(&json, index, block.clone()));
            let anthropic = AnthropicMessage(edited::<AnthropicMessage>(&json, index, block));
            prop_assert_eq!(is_reply(chat.read()), json["role"] == "assistant");
            prop_assert_eq!(is_reply(anthropic.read()), json["role"] == "assistant");
        }
    }
}
