//! States that are stored and loaded.

use std::collections::BTreeSet;

use ctxkit::{
    Estimate, ManageState, Message, TokenCounter, Tokens, Tool as _,
    compact::{Action, Plan, Recall, Situation, Strategy, Summary},
    thread::View,
};
use ctxkit_providers::OpenAiChatMessage;
use futures::executor::block_on;
use serde_json::json;

use super::*;

#[test]
fn recall_reads_what_was_cleared_or_summarized_from_a_state_that_was_just_loaded() {
    let settings = settings(16_000).with_tools([Recall::default().spec().clone()]);
    for (steps, sign) in [(30, "2.1"), (300, "summary")] {
        let (history, mut state) = (history(steps, 60), ManageState::default());
        let sent = text_of(&manage(&history, &mut state, &settings).apply_to(history.clone()));
        assert!(sent.contains(sign) && !sent.contains("output 0\n"), "{sent}");

        let recalled = block_on(reloaded(&state).recall(&history, &settings, r#"{"id":"2.1"}"#));
        assert!(recalled.unwrap().text().contains("output 0\n"));
    }
}

#[test]
fn a_loaded_state_counts_only_what_is_in_view() {
    struct NoOldOutput;
    impl TokenCounter for NoOldOutput {
        fn text(&self, text: &str) -> Tokens {
            assert!(!text.starts_with("output 7\n"));
            Estimate.text(text)
        }
    }
    let (history, mut state) = (history(300, 60), ManageState::default());
    let before = manage(&history, &mut state, &settings(16_000));
    let after =
        manage(&history, &mut reloaded(&state), &settings(16_000).with_counter(NoOldOutput));
    assert_eq!(after.edits(), before.edits());
}

#[test]
fn a_version_from_a_later_release_is_refused() {
    let mut stored = json!(ManageState::default());
    assert_eq!(stored["version"], 2);
    (stored["version"], stored["view"]) = (3.into(), "of another shape".into());
    let error = serde_json::from_value::<ManageState>(stored).unwrap_err().to_string();
    assert!(error.contains("version 3"), "{error}");
}

#[test]
fn a_summary_outlasts_reordered_keys_and_moved_cache_markers() {
    let llm = narrator();
    let settings = settings(5_000).with_summarizer(ModelSummarizer::new(llm.clone()));
    let mut history: Vec<_> = history(19, 70).iter().flat_map(OpenAiChatMessage::write).collect();
    let mut state = ManageState::default();
    manage(&history, &mut state, &settings);

    for OpenAiChatMessage(message) in &mut history {
        let members = message.as_object().unwrap().clone().into_iter().rev();
        *message = members.chain([("cache_control".into(), json!({}))]).collect();
    }
    assert_eq!(manage(&history, &mut reloaded(&state), &settings).overview().actions, []);
    assert_eq!(llm.requests().len(), 1);
}

/// The samples were stored by the releases that brought in their formats, and are never made anew.
#[test]
fn a_state_of_each_format_still_holds_its_summary() {
    for sample in [include_str!("state-1.json"), include_str!("state-2.json")] {
        let mut state = reloaded(&serde_json::from_str(sample).unwrap());
        let history = history(19, 70);
        for _ in 0..2 {
            let managed = manage(&history, &mut state, &settings(100_000));
            let sent = text_of(&managed.apply_to(history.clone()));
            assert!(
                sent.contains("replaced by this summary") && sent.contains("421 bytes left out")
            );
            assert_eq!(managed.overview().actions, []);
            state = reloaded(&state);
        }
    }
}

#[test]
fn what_is_reported_serializes() {
    let (mut history, settings) = (history(19, 70), settings(8_000));
    let managed = json!(manage(&history, &mut ManageState::default(), &settings));
    assert_eq!(managed["overview"]["actions"][0]["reason"], json!({ "threshold": 70 }));
    assert_eq!(managed["edits"][0]["insert"]["before"], 1);

    history.push(Message::user("word ".repeat(9_000)));
    let error =
        block_on(ctxkit::manage(&history, &mut ManageState::default(), &settings)).unwrap_err();
    assert_eq!(json!(error)["details"]["cannot_fit"]["limit"], 6_400);
}

#[test]
fn steps_stay_summarized_when_a_later_summary_adds_only_the_message_before_them() {
    let mut history = history(20, 70);
    history[1] = Message::user("Read it all. ".repeat(500));
    let (mut state, settings) = (ManageState::default(), settings(5_000));
    assert!(
        manage(&history, &mut state, &settings).overview().actions.iter().any(Action::is_summary)
    );

    history.extend([Message::assistant("Done."), Message::user("Now write it. ".repeat(20))]);
    let settings = settings.with_strategy(FirstMessage);
    let sent = manage(&history, &mut state, &settings).apply_to(history.clone());
    assert!(!text_of(&sent).contains(&"Read it all. ".repeat(500)));
    assert_eq!(manage(&history, &mut reloaded(&state), &settings).apply_to(history), sent);
}

/// Summarizes up to the user's first message.
struct FirstMessage;

impl Strategy for FirstMessage {
    fn plan(&self, view: &View, _: &Situation) -> Plan {
        let first = view.user_messages().next().and_then(|(id, _)| view.item(id));
        first.map_or_else(Plan::default, |first| {
            Plan::because(Reason::Manual).summarize(Summary::digest(first.id()))
        })
    }
}

#[test]
fn a_loaded_state_pairs_calls_and_results_without_ids_as_one_in_memory_does() {
    const IDS: [&str; 3] = ["", "a", "b"];
    let settings = settings(4_000);
    // Each case gives two calls and three results an id or none. The results come one at a time.
    for case in 0..IDS.len().pow(5) {
        let id = |place| IDS[case / IDS.len().pow(place) % IDS.len()];
        let calls = [0, 1].map(|place| ToolCall::new(id(place), "read", "{}"));
        let mut history = vec![Message::user("Go."), Message::new(Role::Assistant, calls)];
        let mut state = ManageState::default();
        for place in 2..5 {
            let result = ToolResult::new(id(place), [format!("output {place}")]);
            history.push(Message::new(Role::User, [result]));
            let sent = |state: &mut _| manage(&history, state, &settings).apply_to(history.clone());
            let (from_storage, sent) = (sent(&mut reloaded(&state)), sent(&mut state));
            assert_eq!(from_storage, sent, "{history:?}");

            let blocks = sent.iter().flat_map(|message| &message.blocks);
            let results: BTreeSet<_> =
                blocks.filter_map(|block| Some(&block.as_result()?.call_id)).collect();
            let calls: BTreeSet<_> = sent[1].calls().map(|call| &call.id).collect();
            assert_eq!(results, calls, "{history:?}");
        }
    }
}
