//! `manage_body`, on whole requests.

use base64::prelude::*;
use ctxkit::{LlmError, ManageSettings, ManageState, Managed, Overflow, Usage, providers::Body};
use ctxkit_testkit::{Dialect, check};
use futures::executor::block_on;
use serde_json::{Value, json};

use super::settings;

/// The body as it is sent, and what was done to it.
pub(super) fn fit(
    body: &Value,
    state: &mut ManageState,
    settings: &ManageSettings,
) -> (Value, Managed) {
    let body = Body::detect(body.to_string().as_bytes()).unwrap();
    let managed = block_on(ctxkit::manage_body(&body, state, settings)).unwrap();
    (serde_json::from_slice(&body.apply(managed.edits())).unwrap(), managed)
}

#[track_caller]
fn fitted(dialect: Dialect, body: &Value, window: u64) -> Value {
    let sent = fit(body, &mut ManageState::default(), &settings(window)).0;
    assert_eq!(check::body(dialect, &sent), []);
    sent
}

#[track_caller]
fn assert_unchanged(body: &Value, window: u64) {
    assert_eq!(fit(body, &mut ManageState::default(), &settings(window)).1.edits(), []);
}

fn claude(messages: impl Into<Value>) -> Value {
    json!({"model": "claude-opus-5-5", "max_tokens": 1_000, "messages": messages.into()})
}

fn said(role: &str, content: impl Into<Value>) -> Value {
    json!({"role": role, "content": content.into()})
}

fn step(id: &str, result: impl Into<Value>) -> [Value; 2] {
    let call = json!({"type": "tool_use", "id": id, "name": "read", "input": {}});
    let result = json!({"type": "tool_result", "tool_use_id": id, "content": result.into()});
    [said("assistant", [call]), said("user", [result])]
}

/// Turns that only a summary can shorten.
fn chatter(turns: usize) -> Vec<Value> {
    let turn =
        |number| [said("assistant", "word ".repeat(400)), said("user", format!("{number}?"))];
    (0..turns).flat_map(turn).collect()
}

fn pdf(pages: usize, bytes: usize) -> Value {
    let file = format!("%PDF-1.4 {} {}", "<</Type/Page>>".repeat(pages), "%".repeat(bytes));
    let data = BASE64_STANDARD.encode(file);
    json!({"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": data}})
}

fn search(id: &str, encrypted: usize) -> [Value; 2] {
    let found = json!({"type": "web_search_result", "encrypted_content": "E".repeat(encrypted)});
    [
        json!({"type": "server_tool_use", "id": id, "name": "web_search", "input": {}}),
        json!({"type": "web_search_tool_result", "tool_use_id": id, "content": [found]}),
    ]
}

fn count(body: &Value, text: &str) -> usize {
    body.to_string().matches(text).count()
}

#[test]
fn a_large_pdf_of_one_page_in_a_result_is_sent_whole() {
    let messages = [vec![said("user", "Read it.")], step("a", [pdf(1, 60_000)]).into()].concat();
    let (sent, managed) = fit(&claude(&*messages), &mut ManageState::default(), &settings(200_000));
    assert_eq!(sent, claude(messages));
    assert!(managed.overview().size.get() < 3_000);
}

#[test]
fn an_old_pdf_of_many_pages_leaves() {
    let asked = vec![said("user", [pdf(60, 54_000), json!({"type": "text", "text": "Read it."})])];
    let read = [vec![said("user", "Read it.")], step("a", [pdf(60, 54_000)]).into()].concat();
    for opening in [asked, read] {
        let sent = fitted(Dialect::Anthropic, &claude([opening, chatter(1)].concat()), 32_000);
        assert_eq!((count(&sent, "JVBER"), count(&sent, "Read it.")), (0, 1));
    }
}

#[test]
fn a_new_pdf_that_cannot_fit_is_gone_and_never_cut() {
    let messages = [vec![said("user", "Read it.")], step("a", [pdf(60, 54_000)]).into()].concat();
    let sent = fitted(Dialect::Anthropic, &claude(messages), 32_000);
    assert!(sent.to_string().len() < 1_000, "{sent}");
}

#[test]
fn old_web_searches_leave_with_their_calls() {
    let mut messages = vec![said("user", "Search.")];
    for number in 0..8 {
        let blocks = search(&format!("srvtoolu_{number}"), 30_000);
        messages.extend([said("assistant", blocks), said("user", "More.")]);
    }
    let sent = fitted(Dialect::Anthropic, &claude(messages), 32_000);
    let results = count(&sent, "\"web_search_tool_result\"");
    assert!(results < 4 && results == count(&sent, "\"server_tool_use\""), "{results}");
    assert_eq!(count(&sent, &"E".repeat(30_000)), results);
}

#[test]
fn a_server_search_and_its_result_in_the_next_reply_stay_or_leave_together() {
    let [call, result] = search("srvtoolu_1", 100);
    let mut kept = Vec::new();
    for later in 0..12 {
        let [mut first, answer] = step("a", "word ".repeat(100));
        first["content"].as_array_mut().unwrap().insert(0, call.clone());
        let long = json!({"type": "text", "text": "word ".repeat(40 * later + 1)});
        let middle =
            vec![first, answer, said("assistant", [result.clone(), long]), said("user", "So?")];
        let messages =
            [vec![said("user", "Go.")], chatter(20), middle, chatter(later / 4)].concat();
        let sent = fitted(Dialect::Anthropic, &claude(messages), 6_000);
        kept.push(count(&sent, "\"server_tool_use\""));
        assert_eq!(count(&sent, "\"web_search_tool_result\""), kept[later]);
    }
    assert!(kept.contains(&0) && kept.contains(&1), "{kept:?}");
}

#[test]
fn deferred_tools_and_long_names_are_no_reason_to_refuse() {
    let tool = |name: String, is_deferred: bool| {
        let description = "word ".repeat(300);
        json!({"name": name, "description": description, "input_schema": {}, "defer_loading": is_deferred})
    };
    let mut body = claude([said("user", "Which?")]);
    body["tools"] = (0..200).map(|number| tool(format!("tool_{number}"), true)).collect();
    assert_unchanged(&body, 32_000);

    let mut messages = [vec![said("user", "Go.")], step("a", "Done.").into()].concat();
    messages[1]["content"][0]["name"] = "n".repeat(70).into();
    body = claude(messages);
    body["tools"] = json!([tool("n".repeat(70), false)]);
    assert_unchanged(&body, 32_000);
}

#[test]
fn the_ids_and_names_that_a_provider_issued_go_back_as_they_came() {
    let function = json!({"name": "github.search", "arguments": "{}"});
    let call = json!({"id": "functions.read:0", "type": "function", "function": function});
    let reply = json!({"role": "assistant", "tool_calls": [call]});
    let result = json!({"role": "tool", "tool_call_id": "functions.read:0", "content": ""});
    let messages = json!([said("user", "Go."), reply, result, reply, result]);
    assert_unchanged(&json!({"model": "kimi-k2", "messages": messages}), 32_000);
}

#[test]
fn claude_gets_a_new_id_only_for_one_that_repeats_within_a_reply() {
    let mut messages =
        [vec![said("user", "Go.")], step("a", "1").into(), step("a", "2").into()].concat();
    assert_unchanged(&claude(&*messages), 32_000);
    for message in &mut messages[3..] {
        message["content"] = vec![message["content"][0].clone(); 2].into();
    }
    assert_eq!(count(&fitted(Dialect::Anthropic, &claude(messages), 32_000), "\"a\""), 4);
}

#[test]
fn a_system_message_that_only_adds_a_tool_stays_even_through_a_summary() {
    let addition =
        json!({"type": "tool_addition", "tool": {"type": "tool_reference", "name": "ls"}});
    let opening = vec![said("user", "Go."), said("system", [addition])];
    assert_unchanged(&claude(&*opening), 32_000);
    let sent = fitted(Dialect::Anthropic, &claude([&*opening, &chatter(30)].concat()), 8_000);
    assert_eq!(
        sent["messages"].as_array().unwrap().iter().filter(|it| **it == opening[1]).count(),
        1
    );
}

#[test]
fn an_empty_system_message_that_sets_the_effort_stays_last() {
    let effort = json!({"role": "system", "content": [], "output_config": {"effort": "high"}});
    let mut messages = vec![said("user", "Go."), effort.clone()];
    for number in 0..30 {
        messages.extend(step(&format!("c{number}"), "word ".repeat(500)));
        messages[2 + 3 * number]["content"][0]["input"] = json!({"text": "word ".repeat(200)});
        messages.push(effort.clone());
    }
    assert_unchanged(&claude(&*messages), 200_000);
    let sent = fitted(Dialect::Anthropic, &claude(messages), 6_000);
    assert_eq!(sent["messages"].as_array().unwrap().last(), Some(&effort));
}

#[test]
fn the_items_of_a_responses_step_are_left_in_their_order() {
    let call =
        |id| json!({"type": "function_call", "call_id": id, "name": "ls", "arguments": "{}"});
    let output = |id| json!({"type": "function_call_output", "call_id": id, "output": "lib.rs"});
    let reasoning =
        json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "E"});
    let opening = [said("user", "Go."), reasoning, said("assistant", "Looking.")];
    let input = [&opening[..], &[call("a"), call("b"), output("a"), output("b")]].concat();
    assert_unchanged(&json!({"model": "gpt-5.5", "input": input}), 32_000);
}

#[test]
fn stale_thinking_is_removed_for_a_claude_that_is_not_in_the_table() {
    let mut messages = vec![said("user", "Go.")];
    for number in 0..12 {
        let [mut reply, result] = step(&format!("c{number}"), "word ".repeat(3_000));
        let thinking = json!({"type": "thinking", "thinking": "", "signature": "SIGNED"});
        reply["content"].as_array_mut().unwrap().insert(0, thinking);
        messages.extend([reply, result]);
    }
    let signatures = |model: &str| {
        let mut body = claude(&*messages);
        body["model"] = model.into();
        count(&fitted(Dialect::Anthropic, &body, 32_000), "SIGNED")
    };
    assert_eq!(signatures("claude-nova-1"), signatures("claude-opus-5-5"));
    assert!(signatures("claude-nova-1") == 0 && signatures("claude-haiku-4-5") > 0);
}

#[test]
fn more_calls_than_chat_takes_in_one_reply_are_split() {
    let function = json!({"name": "ls", "arguments": "{}"});
    let call = |id| json!({"id": format!("c{id}"), "type": "function", "function": function});
    let result = |id| json!({"role": "tool", "tool_call_id": format!("c{id}"), "content": "x"});
    let reply = json!({"role": "assistant", "tool_calls": Value::from_iter((0..300).map(call))});
    let messages = [said("user", "Go."), reply].into_iter().chain((0..300).map(result));
    let body = json!({"model": "gpt-5.5", "messages": Value::from_iter(messages)});
    let sent = fitted(Dialect::OpenAiChat, &body, 200_000);
    assert_eq!((count(&sent, "tool_calls"), count(&sent, "tool_call_id")), (3, 300));
}

#[test]
fn a_history_that_the_server_holds_passes_untouched_and_teaches_nothing() {
    let (own, settings, mut state) =
        (json!({"input": "Hello."}), settings(1_000), ManageState::default());
    let size = fit(&own, &mut state, &settings).1.overview().size;
    let output =
        json!({"type": "function_call_output", "call_id": "a", "output": "word ".repeat(5_000)});
    let held = json!({"previous_response_id": "r", "input": [output]});
    assert_eq!(fit(&held, &mut state, &settings).0, held);
    assert!(!state.recover(&LlmError::Overflow(Overflow::default())));
    state.observe(Usage::new(size + size, 1));
    assert_eq!(fit(&own, &mut state, &settings).1.overview().size, size);
}

#[test]
fn a_chat_reply_that_is_empty_or_only_spoken_stays() {
    for reply in [said("assistant", ""), json!({"role": "assistant", "audio": {"id": "audio_1"}})] {
        let messages = [said("user", "Hello."), reply, said("user", "Again.")];
        assert_unchanged(&json!({"model": "gpt-5.5", "messages": messages}), 1_000);
    }
}

#[test]
fn a_request_of_instructions_alone_passes() {
    assert_unchanged(&json!({"messages": [said("system", "Write a poem.")]}), 1_000);
}
