//! No answer of a provider ruins a history.

use ctxkit::{Image, OverflowKind, Request};

use super::*;

fn overflow(kind: OverflowKind, used: Option<u64>, limit: Option<u64>) -> LlmError {
    LlmError::Overflow(Overflow::new(used.map(Into::into), limit.map(Into::into)).with_kind(kind))
}

#[test]
fn a_limit_that_a_small_prompt_cannot_have_exceeded_is_lifted_after_some_replies() {
    for kind in [OverflowKind::Rate, OverflowKind::Window] {
        let (history, mut state, settings) =
            (history(20, 3), ManageState::default(), settings(32_000));
        manage(&history[..4], &mut state, &settings);
        let refusal = overflow(kind, Some(32_286), Some(30_000));
        assert!(state.recover(&refusal));
        let managed = manage(&history[..4], &mut state, &settings);
        assert_eq!((managed.edits(), managed.overview().limits.window().get()), (&[][..], 30_000));
        assert!(!state.clone().recover(&refusal), "nothing more can be learnt from it");

        for len in (6..=history.len()).step_by(2) {
            state = reloaded(&state);
            assert_eq!(manage(&history[..len], &mut state, &settings).edits(), []);
        }
        assert_eq!(
            manage(&history, &mut state, &settings).overview().limits.window().get(),
            32_000
        );
    }
}

#[test]
fn a_request_that_is_made_again_keeps_its_transient_text() {
    let (history, mut state, settings) =
        (history(30, 200), ManageState::default(), settings(200_000));
    let ending = |state: &mut _| {
        manage(&history, state, &settings).apply_to(history.clone()).pop().unwrap().text()
    };
    let refusal = overflow(OverflowKind::Bytes, None, None);
    state.transient("It is noon.");
    assert_eq!(ending(&mut state), "It is noon.");
    assert!(state.recover(&refusal));
    assert_eq!(ending(&mut state), "It is noon.");

    state.transient("It is late.");
    assert!(state.recover(&refusal));
    assert_eq!(ending(&mut state), "It is late.");
    assert!(!state.recover(&LlmError::unavailable("down")));
    assert_eq!(ending(&mut state), "");
}

#[test]
fn a_limit_of_bytes_is_no_window() {
    let (history, mut state, settings) =
        (history(30, 200), ManageState::default(), settings(200_000));
    let before = manage(&history, &mut state, &settings);
    assert!(state.recover(&overflow(OverflowKind::Bytes, None, None)));
    let after = manage(&history, &mut state, &settings);
    assert!(after.overview().size < before.overview().size * ctxkit::Share::percent(60));
    assert_eq!(after.overview().limits.window().get(), 200_000);
}

#[test]
fn any_refusal_that_goes_on_ends_the_retries_and_not_the_history() {
    let refusals = [
        overflow(OverflowKind::Bytes, None, None),
        overflow(OverflowKind::Window, None, None),
        overflow(OverflowKind::Window, Some(9_000), Some(70)),
        overflow(OverflowKind::Rate, None, Some(30_000)),
        LlmError::StaleReasoning("bound".into()),
        LlmError::RefusedMedia("damaged".into()),
    ];
    for refusal in refusals {
        let (mut history, mut state, settings) =
            (thoughtful(9), ManageState::default(), settings(32_000));
        history.push(Message::user("word ".repeat(200)));
        let mut tries = 0;
        while block_on(ctxkit::manage(&history, &mut state, &settings)).is_ok()
            && state.recover(&refusal)
        {
            (state, tries) = (reloaded(&state), tries + 1);
            assert!(tries < 64, "{refusal}");
        }
        let sent = manage(&history, &mut reloaded(&state), &settings).apply_to(history.clone());
        assert_eq!(sent.last(), history.last(), "{refusal}");
    }
}

#[test]
fn refused_reasoning_cannot_be_recovered_from_once_there_is_none() {
    let (history, mut state, settings) = (thoughtful(2), ManageState::default(), settings(8_000));
    let refusal = LlmError::StaleReasoning("bound".into());
    manage(&history, &mut state, &settings);
    assert!(reloaded(&state).recover(&refusal) && state.recover(&refusal));
    manage(&history, &mut state, &settings);
    assert!(!state.recover(&refusal));
}

#[test]
fn one_report_that_is_far_too_large_changes_nothing() {
    let (history, mut state, settings) = (history(3, 40), ManageState::default(), settings(32_000));
    manage(&history[..4], &mut state, &settings);
    state.observe(Usage::new(30_000, 20));
    let managed = manage(&history[..6], &mut state, &settings);
    assert!(managed.edits().is_empty() && managed.overview().size.get() < 1_000);
}

#[test]
fn reports_that_leave_no_room_do_not_stop_a_request_from_being_tried() {
    let (history, mut state, settings) = (history(6, 40), ManageState::default(), settings(32_000));
    for len in (2..=history.len()).step_by(2) {
        manage(&history[..len], &mut state, &settings);
        state.observe(Usage::new(30_000, 20));
    }
}

#[test]
fn refused_media_leaves_even_the_latest_message_and_stays_out() {
    let photo = |name: &str| Image::from_url(&format!("https://example.com/{name}.png"));
    let (mut state, settings) = (ManageState::default(), settings(32_000));
    let mut history = vec![
        Message::new(Role::User, [photo("sound")]),
        Message::assistant("A cat."),
        Message::new(Role::User, [ctxkit::Block::from("And this?"), photo("broken").into()]),
    ];
    manage(&history, &mut state, &settings);
    assert!(state.recover(&LlmError::RefusedMedia("could not process the image".into())));
    for _ in 0..2 {
        state = reloaded(&state);
        let sent = manage(&history, &mut state, &settings).apply_to(history.clone());
        assert_eq!(sent[0], history[0]);
        assert!(sent[2].text().starts_with("And this?\n[An attachment is left out"));
        history.extend(step(1, 1));
    }
}

#[test]
fn a_reply_that_becomes_several_steps_does_not_skew_the_count() {
    let call = |id| Message::new(Role::Assistant, [ToolCall::new(id, "read", "{}")]);
    let (mut state, settings) = (ManageState::default(), settings(100_000));
    let mut history = vec![Message::user("Go.")];
    for ids in [["a", "b", "c"], ["d", "e", "f"], ["g", "h", "i"]] {
        let managed = manage(&history, &mut state, &settings);
        let count = Estimate.request(&Request::new(managed.apply_to(history.clone())));
        assert_eq!(managed.overview().size, count);

        let reply = ids.map(call);
        state.observe(Usage::new(count, Estimate.request(&Request::new(reply.clone()))));
        history.extend(reply);
    }
}
