use ctxkit_core::{Pin, PinKind, PinState};
use serde_json::json;

#[test]
fn a_state_is_stored_whatever_the_text_says() {
    for state in [PinState::InForce, PinState::LeftOut, PinState::Withdrawn] {
        let pin = Pin::new(PinKind::Rule, "rule AGENTS.md", "Any words.").with_state(state);
        assert_eq!(serde_json::from_value::<Pin>(json!(pin)).unwrap(), pin);
    }
}

#[test]
fn a_pin_of_the_first_release_gets_its_state_from_that_releases_notes() {
    let state = |key: &str, text: &str| {
        let stored = json!({ "kind": "rule", "key": key, "text": text });
        serde_json::from_value::<Pin>(stored).unwrap().state
    };
    let withdrawn = "[Withdrawn: rule a.md was deleted or no longer applies.]";
    let left_out = "[The rules in a.md apply, but there is no room for them. Read the file.]";
    assert_eq!(state("rule a.md", withdrawn), PinState::Withdrawn);
    assert_eq!(state("rule a.md", left_out), PinState::LeftOut);
    for text in [withdrawn, left_out, "Use tabs."] {
        assert_eq!(state("house style", text), PinState::InForce);
    }
}
