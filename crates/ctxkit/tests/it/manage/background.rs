//! Summaries that are written while requests go on.

use std::collections::VecDeque;

use ctxkit::compact::{Action, SummaryJob};

use super::*;

fn in_background(window: u64) -> ManageSettings {
    settings(window).with_summarizer(ModelSummarizer::new(narrator())).with_background_summaries()
}

/// The first job of a growing history, and how long that history is by then.
fn first_job(
    history: &[Message],
    state: &mut ManageState,
    settings: &ManageSettings,
) -> (SummaryJob, usize) {
    let mut lens = (2..history.len()).step_by(2);
    lens.find_map(|len| Some((manage(&history[..len], state, settings).take_job()?, len))).unwrap()
}

#[test]
fn no_request_of_500_waits_for_a_summary_that_takes_five_steps() {
    for policy in [Policy::default(), Policy::lean()] {
        let llm = narrator();
        let settings = in_background(32_000).with_summarizer(ModelSummarizer::new(llm.clone()));
        let (settings, history) = (settings.with_strategy(policy), history(500, 220));
        let (mut state, mut jobs, mut actions) =
            (ManageState::default(), VecDeque::new(), Vec::new());
        for (number, len) in (2..=history.len()).step_by(2).enumerate() {
            if let Some((_, job)) =
                jobs.pop_front_if(|(due, _): &mut (usize, SummaryJob)| *due == number)
            {
                state.finish(block_on(job.run()));
            }
            let asked = llm.requests().len();
            let mut managed = manage(&history[..len], &mut state, &settings);
            assert_eq!(llm.requests().len(), asked, "request {number} waited");
            jobs.extend(managed.take_job().map(|job| (number + 5, job)));
            actions.extend(managed.overview().actions.iter().filter(|it| it.is_summary()).cloned());
        }
        assert!(actions.len() > 10 && actions.iter().all(|action| !action.is_digest));
        assert!(llm.requests().len() <= actions.len() + 1, "a summary was paid for and not used");
    }
}

#[test]
fn a_summary_of_messages_that_were_edited_meanwhile_is_paid_for_and_not_used() {
    let (mut history, mut state, settings) =
        (history(60, 220), ManageState::default(), in_background(32_000));
    let (job, len) = first_job(&history, &mut state, &settings);
    history[1] = Message::user("Read only the first.");
    state.finish(block_on(job.run()));

    let mut managed = manage(&history[..len], &mut reloaded(&state), &settings);
    assert!(!managed.overview().actions.iter().any(Action::is_summary));
    assert_eq!(managed.overview().spent, Usage::new(90, 9));
    assert!(managed.take_job().is_some());
}

#[test]
fn a_job_that_never_comes_back_is_charged_and_a_digest_takes_its_place() {
    let (history, mut state, settings) =
        (history(90, 220), ManageState::default(), in_background(32_000));
    let settings = settings.with_strategy(Policy::default().without_clearing());
    let (_, start) = first_job(&history, &mut state, &settings);
    let (mut has_digest, mut spent) = (false, Usage::default());
    for len in (start..=history.len()).step_by(2) {
        let managed = manage(&history[..len], &mut state, &settings);
        assert!(managed.overview().size <= managed.overview().limits.hard_limit());
        has_digest |= managed.overview().actions.iter().any(|action| action.is_digest);
        spent += managed.overview().spent;
    }
    assert!(has_digest && spent.prompt.get() > 10_000, "{spent:?}");
}

#[test]
fn a_finished_summary_outlasts_a_request_whose_history_the_server_holds() {
    let (history, mut state, settings) =
        (history(60, 220), ManageState::default(), in_background(32_000));
    let (job, len) = first_job(&history, &mut state, &settings);
    state.finish(block_on(job.run()));

    let held = br#"{"model": "m", "previous_response_id": "resp_1", "input": "Hi."}"#;
    let held = ctxkit::providers::Body::detect(held).unwrap();
    block_on(ctxkit::manage_body(&held, &mut state, &settings)).unwrap();

    let managed = manage(&history[..len + 2], &mut state, &settings);
    assert!(managed.overview().actions.iter().any(|it| it.is_summary() && !it.is_digest));
}
