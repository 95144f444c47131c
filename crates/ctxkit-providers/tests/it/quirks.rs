//! What single providers want, or refuse.

use ctxkit_core::{Block, Message, Model, Opaque, Request, Role, ToolResult};
use ctxkit_providers::{
    Dialect::{self, *},
    EncodeOptions,
};
use serde_json::{Value, json};

use crate::fixtures::*;

/// The body, without the checks of its dialect, which know only what the vendor's own models take.
fn unchecked(dialect: Dialect, request: &Request, model: &Model) -> Value {
    serde_json::from_str(&dialect.encode(request, model)).unwrap()
}

#[test]
fn kimi_gets_its_call_ids_back_and_reasoning_on_every_reply() {
    let id = "functions.read:0";
    let request = Request::new([Message::user("Go"), assistant([call(id)]), results([id])]);
    let sent = body(OpenAiChat, &request, &model_at("local", "moonshotai/Kimi-K3"));
    assert_eq!(sent["messages"][1]["tool_calls"][0]["id"], id);
    assert_eq!(sent["messages"][2]["tool_call_id"], id);
    assert_eq!(sent["messages"][1]["reasoning_content"], " ");
    let at_groq =
        body(OpenAiChat, &request, &model_at("openai-chat@api.groq.com/openai/v1", "kimi-k3"));
    assert_eq!(at_groq["messages"][1].get("reasoning_content"), None);
}

#[test]
fn gemini_2_gets_a_results_images_in_a_turn_of_their_own() {
    let old = unchecked(Gemini, &conversation(), &model_at("gemini", "gemini-2.5-flash"));
    assert_eq!(old["contents"][2]["parts"][0]["functionResponse"].get("parts"), None);
    let following = &old["contents"][3]["parts"];
    assert!(following[0]["text"].as_str().unwrap().contains("result of a"), "{following}");
    assert!(following[1]["inlineData"].is_object());
}

#[test]
fn a_recent_gpt_gets_tools_on_chat_without_reasoning_unless_the_caller_chose() {
    let effort = |name, request: &Request, fields| {
        let options = EncodeOptions::default().with_fields(fields).unwrap();
        let body = OpenAiChat.encode_with(request, &model_at("gateway", name), &options);
        serde_json::from_str::<Value>(&body).unwrap()["reasoning_effort"].take()
    };
    assert_eq!(effort("gpt-5.6-sol", &conversation(), json!({})), "none");
    assert_eq!(effort("gpt-5.6-sol", &conversation(), json!({ "reasoning_effort": "low" })), "low");
    assert_eq!(effort("gpt-5.6-sol", &Request::new([Message::user("Hi")]), json!({})), Value::Null);
    for name in ["gpt-5.4", "gpt-6.2-sol", "openai/gpt-5.6-sol"] {
        assert_eq!(effort(name, &conversation(), json!({})), Value::Null, "{name}");
    }
}

#[test]
fn a_responses_message_without_its_id_is_plain_text() {
    let sent = body(OpenAiResponses, &conversation(), &model());
    assert_eq!(
        sent["input"][1],
        json!({ "type": "message", "role": "assistant", "content": "Looking." })
    );
}

#[test]
fn mistrals_thinking_is_reasoning_and_goes_back_as_it_came() {
    let thinking =
        |text| json!({ "type": "thinking", "thinking": [{ "type": "text", "text": text }] });
    let content = json!([thinking("Hm."), { "type": "text", "text": "Hi" }]);
    let whole = decode(OpenAiChat, &json!({ "choices": [{ "message": { "content": content } }] }));
    let chunks = [json!([thinking("H")]), json!([thinking("m.")]), json!("Hi")];
    let chunks = chunks.map(|content| json!({ "choices": [{ "delta": { "content": content } }] }));
    assert_eq!(decode_stream(OpenAiChat, &chunks), whole);
    assert!(matches!(&whole.blocks[0], Block::Reasoning(thought) if &*thought.text == "Hm."));
    assert_eq!(unchecked(OpenAiChat, &after(&whole), &model())["messages"][1]["content"], content);
}

#[test]
fn a_streamed_compaction_block_goes_back_whole() {
    let delta =
        json!({ "type": "compaction_delta", "content": "So far", "encrypted_content": "ENC" });
    let reply = decode_stream(
        Anthropic,
        &[
            json!({ "type": "content_block_start", "content_block": { "type": "compaction", "content": null } }),
            json!({ "type": "content_block_delta", "delta": delta }),
            json!({ "type": "message_delta", "delta": { "stop_reason": "compaction" } }),
        ],
    );
    assert_eq!(
        body(Anthropic, &after(&reply), &model())["messages"][1]["content"],
        json!([{ "type": "compaction", "content": "So far", "encrypted_content": "ENC" }])
    );
}

#[test]
fn the_halves_of_a_server_tools_call_are_sent_together_or_not_at_all() {
    let half =
        |json: Value| assistant(["Hm.".into(), Opaque::new("here", json.to_string()).into()]);
    let call = half(
        json!({ "type": "server_tool_use", "id": "srv_1", "name": "web_search", "input": {} }),
    );
    let result =
        half(json!({ "type": "web_search_tool_result", "tool_use_id": "srv_1", "content": [] }));
    let halves = |rest: &[&Message]| {
        let messages = [Message::user("Go")].into_iter().chain(rest.iter().copied().cloned());
        Anthropic.encode(&Request::new(messages), &model()).matches("srv_1").count()
    };
    let user = Message::user("Stop");
    assert_eq!(halves(&[&call, &result, &user]), 2);
    assert_eq!(halves(&[&call]), 1);
    assert_eq!(halves(&[&call, &user]), 0);
    assert_eq!(halves(&[&result, &user]), 0);
}

#[test]
fn an_opaque_piece_of_a_result_goes_back_to_its_provider_alone() {
    let result = ToolResult::new("a", [Opaque::new("here", r#"{"type":"document"}"#)]);
    let answered = Message::new(Role::User, [result]);
    let request = Request::new([Message::user("Go"), assistant([call("a")]), answered]);
    for dialect in [Anthropic, OpenAiResponses] {
        assert!(dialect.encode(&request, &model()).contains(r#"[{"type":"document"}]"#));
        assert!(!dialect.encode(&request, &model_at("there", "m")).contains("document"));
    }
}
