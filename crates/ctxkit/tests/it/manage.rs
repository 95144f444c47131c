//! `manage`, on histories that a host keeps.

mod background;
mod bodies;
mod format_one;
mod guidance;
mod notes;
mod recorded;
mod recovery;
mod stored;

use std::time::Duration;

use ctxkit::{
    Edit, Error, Estimate, HostMessage, Limits, LlmError, ManageSettings, ManageState, Managed,
    Message, Model, ModelId, Overflow, Policy, Reasoning, Reply, Role, TokenCounter as _, Tokens,
    ToolCall, ToolResult, TouchKind, Usage,
    compact::{Adjusted, CompactError, ModelSummarizer, Reason},
    thread::RepairKind,
};
use ctxkit_providers::{AnthropicMessage, OpenAiChatMessage};
use ctxkit_testkit::{Dialect, Scripted, check};
use futures::executor::block_on;
use serde_json::{Value, json};

fn settings(window: u64) -> ManageSettings {
    ManageSettings::new(Limits::new(window).unwrap())
}

fn manage<M: HostMessage>(
    history: &[M],
    state: &mut ManageState,
    settings: &ManageSettings,
) -> Managed {
    block_on(ctxkit::manage(history, state, settings)).unwrap()
}

fn step(number: usize, lines: usize) -> [Message; 2] {
    let (id, arguments) = (format!("call_{number}"), format!(r#"{{"path":"file_{number}.rs"}}"#));
    let output = format!("output {number}\n").repeat(lines);
    [
        Message::new(Role::Assistant, [ToolCall::new(&*id, "read", arguments)]),
        Message::new(Role::User, [ToolResult::new(id, [output])]),
    ]
}

fn history(steps: usize, lines: usize) -> Vec<Message> {
    let opening = [Message::system("Be brief."), Message::user("Read it all.")];
    opening.into_iter().chain((0..steps).flat_map(|number| step(number, lines))).collect()
}

/// A history whose every reply opens with reasoning.
fn thoughtful(steps: usize) -> Vec<Message> {
    let mut history = history(steps, 1);
    for reply in history.iter_mut().filter(|message| message.role == Role::Assistant) {
        reply.blocks.insert(0, Reasoning::new(ModelId::new("any", "any"), "Hm.").into());
    }
    history
}

fn thoughts(managed: &Managed, history: &[Message]) -> usize {
    format!("{:?}", managed.apply_to(history.to_vec())).matches("Hm.").count()
}

fn managed_json<M>(history: Value, settings: &ManageSettings) -> (Value, Managed)
where
    M: HostMessage + serde::Serialize + serde::de::DeserializeOwned,
{
    let history: Vec<M> = serde_json::from_value(history).unwrap();
    let managed = manage(&history, &mut ManageState::default(), settings);
    (json!({ "model": "m", "max_tokens": 9, "messages": managed.apply_to(history) }), managed)
}

#[test]
fn what_ctxkit_does_not_model_survives_in_edited_and_untouched_messages() {
    let audio =
        json!({ "type": "input_audio", "input_audio": { "data": "AAAA", "format": "wav" } });
    let call =
        json!({ "id": "a", "type": "function", "function": { "name": "f", "arguments": "{}" } });
    let history = json!([
        { "role": "user", "name": "ann", "content": [audio] },
        { "role": "assistant", "tool_calls": [call], "annotations": [1] },
        { "role": "tool", "tool_call_id": "a", "content": "line\n".repeat(9_000), "trace": 7 },
    ]);
    let (body, _) = managed_json::<OpenAiChatMessage>(history.clone(), &settings(4_000));
    let messages = &body["messages"];
    assert_eq!([&messages[0], &messages[1]], [&history[0], &history[1]]);
    assert_eq!(messages[2]["trace"], 7);
    assert!(messages[2]["content"].as_str().unwrap().contains("bytes left out"));
}

#[test]
fn results_keep_their_fields_when_a_later_call_of_their_reply_has_none() {
    let call = |id| json!({ "id": id, "function": { "name": "f", "arguments": "{}" } });
    let history = json!([
        { "role": "user", "content": "Go." },
        { "role": "assistant", "tool_calls": [call("a"), call("b")] },
        { "role": "tool", "tool_call_id": "a", "name": "f", "content": "done" },
        { "role": "user", "content": "Stop." },
    ]);
    let (body, _) = managed_json::<OpenAiChatMessage>(history.clone(), &settings(4_000));
    let mut messages = body["messages"].as_array().unwrap().clone();
    assert_eq!(messages.remove(3)["tool_call_id"], "b");
    assert_eq!(Value::from(messages), history);
}

#[test]
fn a_result_without_an_id_gets_that_of_its_call_and_keeps_its_fields() {
    let mut history = json!([
        { "role": "user", "content": "Go." },
        { "role": "assistant", "tool_calls": [{ "id": "a", "function": { "name": "f", "arguments": "{}" } }] },
        { "role": "tool", "name": "f", "content": "done" },
    ]);
    let (body, managed) = managed_json::<OpenAiChatMessage>(history.clone(), &settings(4_000));
    history[2]["tool_call_id"] = "a".into();
    assert_eq!(body["messages"], history);
    let repairs: Vec<_> = managed.overview().repairs.iter().map(|repair| repair.kind).collect();
    assert_eq!(repairs, [RepairKind::CallId]);

    let mut history = json!([
        { "role": "user", "content": "Go." },
        { "role": "assistant", "content": [{ "type": "tool_use", "id": "a", "name": "f", "input": {} }] },
        { "role": "user", "content": [{ "type": "tool_result", "tool_use_id": "", "content": "done" }] },
    ]);
    let (body, _) = managed_json::<AnthropicMessage>(history.clone(), &settings(4_000));
    history[2]["content"][0]["tool_use_id"] = "a".into();
    assert_eq!(body["messages"], history);
}

#[test]
fn anthropic_gets_an_empty_result_as_it_is_and_a_note_for_one_that_is_a_blank_block() {
    let block = |text| json!([{ "type": "text", "text": text }]);
    for (content, stays) in
        [(json!(""), true), (json!([]), true), (block(""), false), (block("\n"), false)]
    {
        let history = json!([
            { "role": "user", "content": "Go." },
            { "role": "assistant", "content": [{ "type": "tool_use", "id": "a", "name": "f", "input": {} }] },
            { "role": "user", "content": [{ "type": "tool_result", "tool_use_id": "a", "content": content }] },
        ]);
        let (body, _) = managed_json::<AnthropicMessage>(history.clone(), &settings(4_000));
        assert_eq!(check::body(Dialect::Anthropic, &body), []);
        assert_eq!(body["messages"] == history, stays, "{body}");
    }
}

#[test]
fn chat_gets_an_empty_text_as_a_result_and_a_note_for_one_without_content() {
    for (content, stays) in [(json!(""), true), (json!([]), false), (Value::Null, false)] {
        let history = json!([
            { "role": "user", "content": "Go." },
            { "role": "assistant", "tool_calls": [{ "id": "a", "type": "function", "function": { "name": "f", "arguments": "{}" } }] },
            { "role": "tool", "tool_call_id": "a", "content": content },
        ]);
        let (body, _) = managed_json::<OpenAiChatMessage>(history.clone(), &settings(4_000));
        assert_eq!(check::body(Dialect::OpenAiChat, &body), []);
        assert_eq!(body["messages"] == history, stays, "{body}");
    }
}

#[test]
fn a_strategy_that_turns_down_every_summary_fails_and_does_not_drop_the_history() {
    let strategy = Adjusted::new(Policy::default(), |_, plan| plan.without_summary());
    let settings = settings(4_000).with_strategy(strategy);
    let managed = block_on(ctxkit::manage(&history(400, 50), &mut Default::default(), &settings));
    assert!(matches!(managed, Err(Error::Compact(CompactError::CannotFit(_)))), "{managed:?}");
}

#[test]
fn missing_misplaced_and_orphaned_results_are_repaired_and_reported() {
    let call = |id| json!({ "type": "tool_use", "id": id, "name": "f", "input": {} });
    let result = |id| json!({ "type": "tool_result", "tool_use_id": id, "content": "done" });
    let history = json!([
        { "role": "user", "content": "Go." },
        { "role": "assistant", "content": [call("a")] },
        { "role": "user", "content": [{ "type": "text", "text": "Wait." }, result("a"), result("x")] },
        { "role": "assistant", "content": [call("b")] },
    ]);
    let (body, managed) = managed_json::<AnthropicMessage>(history, &settings(4_000));
    assert_eq!(check::body(Dialect::Anthropic, &body), []);
    let kinds: Vec<_> = managed.overview().repairs.iter().map(|repair| repair.kind).collect();
    assert_eq!(
        kinds,
        [RepairKind::MovedResult, RepairKind::OrphanResult, RepairKind::MissingResult]
    );
}

#[test]
fn an_empty_message_moves_only_the_results_after_it() {
    for (place, is_moved) in [(3, true), (4, false)] {
        let mut history = history(1, 1);
        history.insert(place, Message::new(Role::User, None::<&str>));
        let managed = manage(&history, &mut ManageState::default(), &settings(4_000));
        let mut kinds = managed.overview().repairs.iter().map(|repair| repair.kind);
        assert_eq!(kinds.any(|kind| kind == RepairKind::MovedResult), is_moved);
        assert_eq!(managed.apply_to(history.clone())[3], self::history(1, 1)[3]);
    }
}

#[test]
fn a_result_that_comes_late_replaces_the_note_that_stood_for_it() {
    let (history, mut state, settings) = (history(1, 1), ManageState::default(), settings(4_000));
    assert!(matches!(manage(&history[..3], &mut state, &settings).edits(), [Edit::Insert { .. }]));
    assert_eq!(manage(&history, &mut state, &settings).edits(), []);
}

#[test]
fn the_stored_state_stays_small_beside_the_history() {
    let (history, mut state, settings) =
        (history(600, 60), ManageState::default(), settings(16_000));
    for len in (2..=history.len()).step_by(2) {
        assert!(manage(&history[..len], &mut state, &settings).overview().size.get() <= 12_800);
    }
    let (stored, whole) = (serde_json::to_string(&state).unwrap(), json!(history).to_string());
    assert!(stored.len() * 20 < whole.len(), "{} of {}", stored.len(), whole.len());
    assert!(!stored.contains("output 599"));
}

#[test]
fn a_summary_keeps_what_an_unknown_tool_wrote_and_a_stored_state_gives_the_same() {
    let written = "fn total(price: Money, count: u32) -> Money { price * count }";
    let arguments = json!({"target_file": "src/sum.rs", "contents": written}).to_string();
    let mut history = history(0, 0);
    history.push(Message::new(Role::Assistant, [ToolCall::new("save", "save", arguments)]));
    history.push(Message::new(Role::User, [ToolResult::new("save", ["Saved."])]));
    let (mut kept, mut stored, settings) =
        (ManageState::default(), ManageState::default(), settings(20_000));
    let mut sent = Vec::new();
    for number in 0..30 {
        history.extend(step(number, 350));
        stored = serde_json::from_value(json!(stored)).unwrap();
        sent = manage(&history, &mut kept, &settings).apply_to(history.clone());
        assert_eq!(manage(&history, &mut stored, &settings).apply_to(history.clone()), sent);
    }
    let summary = sent[1].text();
    assert!(
        summary.contains("<excerpt file=\"src/sum.rs\">") && summary.contains(written),
        "{summary}"
    );
}

#[test]
fn a_summary_is_asked_for_once_and_outlives_a_new_system_prompt() {
    let larger = ctxkit::Model::new(ModelId::new("any", "larger"), Limits::new(100_000).unwrap());
    let llm = Scripted::new(larger, [Reply::new(["Files were read."])]);
    let settings = settings(5_000)
        .with_summarizer(ModelSummarizer::new(llm.clone()))
        .with_path_argument("read", "path", TouchKind::Read);
    let (mut history, mut state) = (history(19, 70), ManageState::default());
    let first = manage(&history, &mut state, &settings).apply_to(history.clone());
    let summary = first[1].text();
    assert!(["Files were read.", "file_0.rs"].iter().all(|it| summary.contains(it)), "{summary}");

    history[0] = Message::system("Be brief. It is Tuesday.");
    let managed = manage(&history, &mut state, &settings);
    assert!(managed.overview().is_rewrite);
    assert_eq!(managed.apply_to(history)[1..], first[1..]);
    assert_eq!(llm.requests().len(), 1);
}

#[test]
fn rewinding_to_before_a_summary_undoes_it() {
    let (mut history, mut state, settings) =
        (history(19, 70), ManageState::default(), settings(8_000));
    assert!(manage(&history, &mut state, &settings).overview().actions[0].is_summary());
    history.truncate(10);
    history.push(Message::user("Stop there."));
    assert_eq!(manage(&history, &mut state, &settings).edits(), []);
}

#[test]
fn an_edit_of_the_history_removes_the_bound_reasoning_after_it_for_good() {
    let settings = ManageSettings::new(Limits::new(8_000).unwrap().with_bound_reasoning());
    let (mut history, mut state) = (thoughtful(5), ManageState::default());
    for len in [2, 4, 6, 8, 10] {
        assert_eq!(manage(&history[..len], &mut state, &settings).edits(), []);
    }
    history[7] = step(2, 3)[1].clone();
    assert_eq!(thoughts(&manage(&history[..10], &mut state, &settings), &history[..10]), 3);
    assert_eq!(thoughts(&manage(&history, &mut state, &settings), &history), 4);
}

#[test]
fn reasoning_is_removed_for_another_model_and_after_a_refusal() {
    let (history, settings) = (thoughtful(2), settings(8_000));
    let mut state = ManageState::default();
    assert_eq!(thoughts(&manage(&history, &mut state, &settings), &history), 2);

    let other =
        ManageSettings::new(Model::new(ModelId::new("b", "b"), Limits::new(8_000).unwrap()));
    assert_eq!(thoughts(&manage(&history, &mut state.clone(), &other), &history), 0);
    assert!(!state.recover(&LlmError::Rejected("no key".into())));
    assert!(state.recover(&LlmError::StaleReasoning("bound".into())));
    assert_eq!(thoughts(&manage(&history, &mut state, &settings), &history), 0);
}

#[test]
fn reported_usage_and_overflows_correct_the_size() {
    let (history, mut state, settings) =
        (history(21, 50), ManageState::default(), settings(100_000));
    let counted = manage(&history[..42], &mut state, &settings).overview().size;
    state.observe(Usage::new(counted + Tokens::new(900), 30));
    let size = manage(&history, &mut state, &settings).overview().size;
    assert_eq!(size, counted + Tokens::new(930) + Estimate.block(&history[43].blocks[0]));

    assert!(
        state.recover(&LlmError::Overflow(Overflow::new(Some(size), Some(Tokens::new(3_000)))))
    );
    assert!(manage(&history, &mut state, &settings).overview().size.get() <= 2_400);
}

#[test]
fn a_pause_counts_for_one_request() {
    let settings = settings(100_000).with_strategy(Policy::lean());
    let (history, mut state) = (history(30, 30), ManageState::default());
    assert_eq!(manage(&history[..52], &mut state, &settings).edits(), []);
    state.paused(Duration::from_secs(3_600));
    assert_eq!(
        manage(&history[..52], &mut state, &settings).overview().actions[0].reason,
        Reason::ColdCache
    );
    assert_eq!(manage(&history, &mut state, &settings).overview().actions, []);
}

#[test]
fn what_cannot_fit_is_named_and_leaves_the_state_as_it_was() {
    let (mut history, mut state, settings) =
        (history(19, 70), ManageState::default(), settings(8_000));
    let before = manage(&history, &mut state, &settings);
    history.push(Message::user("word ".repeat(9_000)));
    let error = block_on(ctxkit::manage(&history, &mut state, &settings)).unwrap_err();
    assert!(matches!(error, Error::Compact(CompactError::CannotFit(_))));
    assert!(error.to_string().contains("the user's messages"), "{error}");

    history.pop();
    let after = manage(&history, &mut state, &settings);
    assert_eq!((after.edits(), &after.overview().actions[..]), (before.edits(), &[][..]));
}

#[test]
fn the_future_can_be_sent_to_another_thread() {
    let work = async {
        let managed =
            ctxkit::manage(&history(1, 1), &mut ManageState::default(), &settings(900)).await;
        managed.unwrap().edits().len()
    };
    assert_eq!(std::thread::spawn(|| block_on(work)).join().unwrap(), 0);
}

fn reloaded(state: &ManageState) -> ManageState {
    serde_json::from_str(&serde_json::to_string(state).unwrap()).unwrap()
}

/// A summarizer with a model of its own, whose requests can be counted.
fn narrator() -> Scripted {
    let model = Model::new(ModelId::new("any", "larger"), Limits::new(1_000_000).unwrap());
    Scripted::from_fn(model, |_| Ok(Reply::new(["Files were read."]).with_usage(Usage::new(90, 9))))
}

fn text_of(history: &[Message]) -> String {
    ctxkit::compact::transcript(history)
}
