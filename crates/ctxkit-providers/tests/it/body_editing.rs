//! Whatever no edit names keeps its bytes.

use ctxkit_core::{Block, Edit, HostMessage, Message, ToolCall};
use ctxkit_providers::{Body, Dialect, Dialect::*, Messages};
use ctxkit_testkit::arbitrary;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::fixtures::*;

const ODD: &str = r#" {
  "seed" : 123456789012345678901234567890, "top_p": 1.0e0,
  "messages": [
    {"content": "caf\u00e9 \ufffd \\ud83d \ud83d\ude00", "role": "user"},
    {"role": "assistant", "content": [
      {"type": "thinking", "thinking": "", "signature": "S"},
      {"text": "a\/b", "type": "text"},
      {"type": "tool_use", "n\u0061me": "ls", "id": "a", "input": {"z": 123456789012345678901234567890, "a": "long"}}
    ]},
    {"role": "user", "content": [ {"type": "tool_result", "x": 1E2, "content": "of a", "tool_use_id": "a"} ]}
  ]
}
"#;

fn text(source: &str, edits: &[Edit]) -> String {
    String::from_utf8(Body::detect(source.as_bytes()).unwrap().apply(edits)).unwrap()
}

#[test]
fn without_edits_the_input_comes_back() {
    assert_eq!(text(ODD, &[]), ODD);
    assert_eq!(text(&format!("\u{feff}{ODD}"), &[]), ODD);
}

#[test]
fn an_edited_message_keeps_the_bytes_of_all_else() {
    assert_eq!(text(ODD, &[replace(2, 0, cleared("a"))]), ODD.replace("of a", "[cleared]"));

    let shorter = r#"{"a":"short","z":123456789012345678901234567890}"#;
    let edits = [replace(1, 2, ToolCall::new("a", "ls", shorter)), remove(1, 0)];
    let thinking = "{\"type\": \"thinking\", \"thinking\": \"\", \"signature\": \"S\"},\n      ";
    assert_eq!(text(ODD, &edits), ODD.replace("long", "short").replace(thinking, ""));
}

#[test]
fn half_a_surrogate_pair_becomes_the_replacement_character() {
    for half in [r"\ud83d", r"\uDE00"] {
        assert_eq!(text(&ODD.replace(r"\ufffd", half), &[]), ODD);
    }
}

#[test]
fn of_two_members_with_one_name_the_last_is_edited() {
    let list = r#"[{"content":7,"role":"user","content":[{"type":"text","text":"long"}]}]"#;
    let edited = r#"[{"role":"user","content":[{"type":"text","text":"short"}]}]"#;
    assert_eq!(text(list, &[replace(0, 0, "short")]), edited);
}

#[test]
fn messages_leave_and_enter_a_bare_list() {
    let list = r#"[ {"role":"user","content":"1"}, {"role":"user", "content":"2"} ]"#;
    let summary = Edit::Insert { before: 0, message: Message::user("0") };
    let edited: Value = serde_json::from_str(&text(list, &[summary, Edit::Remove(0..1)])).unwrap();
    assert_eq!(edited, json!([{"role": "user", "content": "0"}, {"role": "user", "content": "2"}]));
    assert_eq!(text(list, &[Edit::Remove(0..1)]), r#"[ {"role":"user", "content":"2"} ]"#);
    assert_eq!(text(list, &[Edit::Remove(0..9)]), "[  ]");
}

#[test]
fn an_input_that_is_a_string_becomes_a_list_only_when_it_is_edited() {
    let body = json!({ "input": "A long log" });
    assert_eq!(applied(OpenAiResponses, &body, &[]), body);
    let edited = applied(OpenAiResponses, &body, &[replace(0, 0, "A log")]);
    assert_eq!(edited, json!({ "input": [{ "role": "user", "content": "A log" }] }));
}

#[test]
fn chats_older_function_calls_are_calls_without_ids() {
    let mut body = json!([
        { "role": "assistant", "function_call": { "name": "ls", "arguments": "{}" } },
        { "role": "function", "name": "ls", "content": "lib.rs" },
    ]);
    assert_eq!(
        read(&parsed(OpenAiChat, &body))[0],
        assistant([ToolCall::new("", "ls", "{}").into()])
    );
    let edited = applied(OpenAiChat, &body, &[replace(1, 0, cleared(""))]);
    body[1]["content"] = "[cleared]".into();
    assert_eq!(edited, body);

    body[0]["function_call"]["name"] = "".into();
    assert_eq!(read(&parsed(OpenAiChat, &body))[0].blocks, []);
}

#[test]
fn ten_thousand_results_in_one_message_are_all_edited() {
    let ids: Vec<_> = (0..10_000).map(|index| format!("c{index}")).collect();
    let reply = assistant(ids.iter().map(|id| call(id)));
    let request =
        ctxkit_core::Request::new(["Go".into(), reply, results(ids.iter().map(|id| &**id))]);
    let edits = ids.iter().enumerate().rev().map(|(at, id)| replace(2, at, cleared(id)));
    let edits: Vec<_> = edits.collect();
    for dialect in [Anthropic, Gemini] {
        let edited = text(&dialect.encode(&request.clone().with_system("S"), &model()), &edits);
        assert_eq!(edited.matches("[cleared]").count(), ids.len());
    }
}

fn read(body: &Body) -> Vec<Message> {
    match body.messages() {
        Messages::Anthropic(messages) => messages.iter().map(HostMessage::read).collect(),
        Messages::OpenAiChat(messages) => messages.iter().map(HostMessage::read).collect(),
        Messages::OpenAiResponses(messages) => messages.iter().map(HostMessage::read).collect(),
        Messages::Gemini(messages) => messages.iter().map(HostMessage::read).collect(),
    }
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn editing_a_body_is_editing_its_messages(
        request in arbitrary::history(5),
        dialect in prop::sample::select(&Dialect::ALL[..4]),
        chosen: u64,
    ) {
        let pretty = format!("{:#}", body(dialect, &request, &model()));
        let body = Body::parse(dialect, pretty.as_bytes()).unwrap();
        let messages = read(&body);
        let mut edits = Vec::new();
        for (at, message) in messages.iter().enumerate() {
            for (index, block) in message.blocks.iter().enumerate().rev() {
                edits.extend(match block {
                    _ if chosen >> ((at * 3 + index) % 64) & 1 == 0 => None,
                    Block::ToolResult(result) => Some(replace(at, index, cleared(&result.call_id))),
                    Block::Text(_) if index > 0 => Some(remove(at, index)),
                    Block::Text(_) | Block::Image(_) => Some(replace(at, index, "[short]")),
                    _ => None,
                });
            }
        }
        let edited = Body::parse(dialect, &body.apply(&edits)).unwrap();
        prop_assert_eq!(read(&edited), Edit::apply(&edits, messages));
    }
}
