//! States that release 0.1.0 stored. It wrote the samples itself, and they are never made anew.

use super::*;

const ANTHROPIC: &str = include_str!("state-1-anthropic.json");

fn state(sample: &str) -> ManageState {
    serde_json::from_str(sample).unwrap()
}

fn binding() -> ManageSettings {
    ManageSettings::new(Limits::new(100_000).unwrap().with_bound_reasoning())
}

/// The history of the JSON samples, in which `step` writes a call and its result.
fn json_history<M: From<Value>>(step: impl Fn(String, String) -> [Value; 2]) -> Vec<M> {
    let steps = (0..19).flat_map(|n| step(format!("call_{n}"), format!("output {n}\n").repeat(70)));
    let opening = json!({ "role": "user", "content": "Read it all." });
    [opening].into_iter().chain(steps).map(M::from).collect()
}

fn anthropic_history() -> Vec<AnthropicMessage> {
    json_history(|id, output| {
        let thought = json!({ "type": "thinking", "thinking": "Hm.", "signature": "c2ln" });
        let call = json!({ "type": "tool_use", "id": id, "name": "read", "input": {} });
        let result = json!({ "type": "tool_result", "tool_use_id": id, "content": output });
        [
            json!({ "role": "assistant", "content": [thought, call] }),
            json!({ "role": "user", "content": [result] }),
        ]
    })
}

fn sent<M: HostMessage + serde::Serialize>(sample: &str, history: Vec<M>) -> String {
    let managed = manage(&history, &mut state(sample), &binding());
    assert_eq!(managed.overview().actions, []);
    json!(managed.apply_to(history)).to_string()
}

#[test]
fn a_state_of_a_chat_history_keeps_its_summary() {
    let history: Vec<OpenAiChatMessage> = json_history(|id, output| {
        let function = json!({ "name": "read", "arguments": "{}" });
        let call = json!({ "id": id, "type": "function", "function": function });
        [
            json!({ "role": "assistant", "tool_calls": [call] }),
            json!({ "role": "tool", "tool_call_id": id, "content": output }),
        ]
    });
    let sent = sent(include_str!("state-1-chat.json"), history);
    assert!(sent.contains("replaced by this summary") && !sent.contains("output 12"), "{sent}");
}

#[test]
fn a_state_of_an_anthropic_history_keeps_its_summary_and_the_reasoning_since() {
    let sent = sent(ANTHROPIC, anthropic_history());
    assert!(sent.contains("replaced by this summary") && !sent.contains("output 12"), "{sent}");
    assert_eq!(sent.matches("Hm.").count(), 4);
}

#[test]
fn a_state_loses_its_summary_if_the_span_was_edited() {
    let mut history = history(19, 70);
    history[1] = Message::user("Read only the first.");
    let mut state = state(include_str!("state-1.json"));
    assert_eq!(manage(&history, &mut state, &settings(100_000)).edits(), []);
}

#[test]
fn reasoning_that_was_signed_over_a_lost_summary_is_not_sent() {
    let mut history = anthropic_history();
    history.truncate(29);
    let sent = sent(ANTHROPIC, history);
    assert!(sent.contains("output 0") && !sent.contains("Hm."), "{sent}");
}

#[test]
fn the_wait_after_a_failed_summary_goes_on() {
    let asks_for_a_summary = |left: u32| {
        let stored = json!({ "backoff": { "wait": 4, "left": left } });
        let llm = narrator();
        let settings = settings(5_000).with_summarizer(ModelSummarizer::new(llm.clone()));
        let stored = serde_json::to_string(&state(&stored.to_string())).unwrap();
        manage(&history(14, 70), &mut state(&stored), &settings);
        !llm.requests().is_empty()
    };
    assert!(asks_for_a_summary(0) && !asks_for_a_summary(4));
}
