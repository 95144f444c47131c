//! The second stage: old results become placeholders, in batches.

use ctxkit_compact::{CompactWording, Compactor, Plan, Policy, Reason, Summary};
use ctxkit_core::{Content, Pin, PinKind, ToolOutput};
use ctxkit_testkit::check;
use ctxkit_thread::{PartId, PartState, Thread};

use crate::fixture::*;

const HALF_FULL: Reason = Reason::Threshold(ctxkit_core::Share::percent(50));

/// Thirty results, in a view of this count.
fn filled_to(count: u64) -> (Thread, Vec<PartId>) {
    let mut thread = started();
    let results = steps(&mut thread, 30, 122);
    pad_to(&mut thread, count);
    (thread, results)
}

/// The same after its first clear, and still above half. Each further result frees about 100.
fn cleared_once() -> (Thread, Vec<PartId>) {
    let (mut thread, results) = filled_to(6_100);
    assert_eq!(fit(&mut thread, Policy::default()), [HALF_FULL]);
    assert!(size(&thread) > 5_000);
    (thread, results)
}

#[test]
fn at_half_the_window_all_but_the_20_newest_results_are_cleared() {
    assert_eq!(fit(&mut filled_to(4_999).0, Policy::default()), []);
    let (mut thread, results) = filled_to(5_000);
    assert_eq!(fit(&mut thread, Policy::default()), [HALF_FULL]);
    assert_eq!(cleared(&thread, &results), 10);
}

#[test]
fn clearing_can_be_set_or_turned_off() {
    let count = |policy, size| {
        let (mut thread, results) = filled_to(size);
        fit(&mut thread, policy);
        cleared(&thread, &results)
    };
    assert_eq!(count(Policy::default().keep_recent(5), 5_000), 25);
    assert_eq!(count(Policy::default().keep_recent(30), 5_000), 0);
    assert_eq!(count(Policy::default().clear_at(percent(40)), 4_000), 10);
    assert_eq!(count(Policy::default().clear_at(percent(60)), 5_999), 0);
    assert_eq!(count(Policy::default().without_clearing(), 6_999), 0);
}

#[test]
fn results_the_model_has_not_seen_are_never_cleared() {
    let (mut thread, mut results) = filled_to(5_000);
    results.extend(parallel(&mut thread, vec![filler(60); 25]));
    fit(&mut thread, Policy::default().keep_recent(0));
    assert_eq!(cleared(&thread, &results), 30);
}

#[test]
fn a_result_about_as_small_as_a_placeholder_stays() {
    let mut thread = started();
    let results = [48, 49, 5].map(|count| step(&mut thread, filler(count)));
    pad_to(&mut thread, 5_000);
    fit(&mut thread, Policy::default().keep_recent(0));
    assert_eq!(which(&thread, &results, PartState::Cleared), [1]);
}

#[test]
fn a_placeholder_gives_the_tool_and_the_size_and_names_recall_only_if_it_is_offered() {
    let mut thread = started();
    let result =
        step(&mut thread, ToolOutput::new([Content::from(filler(304)), gif(9, 300).into()]));
    let note = thread.note(filler(104)).part(0);
    let mut with_recall = thread.clone();
    offer_recall(&mut with_recall);
    for thread in [&mut thread, &mut with_recall] {
        apply(thread, Plan::default().clear(result).clear(note)).unwrap();
    }
    assert_eq!(shown(&thread, result), "[Cleared: `read` was called and returned 1,500 bytes.]");
    assert_eq!(shown(&thread, note), "[Cleared: 400 bytes.]");
    assert_eq!(
        shown(&with_recall, result),
        "[Cleared: `read` was called and returned 1,500 bytes. Use recall with id 2.1.]"
    );
}

#[test]
fn placeholders_can_be_worded_otherwise() {
    let (mut thread, results) = filled_to(5_000);
    let mut wording = CompactWording::default();
    wording.cleared_result = "{bytes} Bytes entfernt.".into();
    fit_by(&mut thread, &mut Compactor::default().with_wording(wording));
    assert_eq!(shown(&thread, results[0]), "[472 Bytes entfernt.]");
}

#[test]
fn a_later_clear_waits_until_it_frees_a_tenth_of_the_window() {
    let (mut thread, results) = cleared_once();
    steps(&mut thread, 9, 5);
    assert_eq!(fit(&mut thread, Policy::default()), []);
    steps(&mut thread, 1, 5);
    assert_eq!(fit(&mut thread, Policy::default()), [HALF_FULL]);
    assert_eq!(cleared(&thread, &results), 20);
}

#[test]
fn without_a_least_gain_results_are_cleared_at_every_step() {
    let (mut thread, results) = cleared_once();
    for expected in 11..14 {
        step(&mut thread, filler(122));
        fit(&mut thread, Policy::default().min_gain(percent(0)));
        assert_eq!(cleared(&thread, &results), expected);
    }
}

#[test]
fn a_smaller_clear_is_made_if_it_ends_below_65_percent_and_so_averts_a_summary() {
    let reasons_at = |size, policy| {
        let (mut thread, _) = cleared_once();
        steps(&mut thread, 6, 5);
        pad_to(&mut thread, size);
        fit(&mut thread, policy)
    };
    assert_eq!(reasons_at(6_999, Policy::default()), []);
    assert_eq!(reasons_at(7_099, Policy::default()), [Reason::AvertsSummary]);
    assert_eq!(reasons_at(7_100, Policy::default()), [Reason::Threshold(percent(70))]);
    assert_eq!(reasons_at(7_099, Policy::default().without_summaries()), []);
}

#[test]
fn the_first_clear_after_a_summary_does_not_wait() {
    let (mut thread, results) = cleared_once();
    apply(&mut thread, Plan::default().summarize(Summary::digest(results[9].entry()))).unwrap();
    step(&mut thread, filler(500));
    assert_eq!(fit(&mut thread, Policy::default()), [HALF_FULL]);
    assert_eq!(cleared(&thread, &results[10..]), 1);
}

#[test]
fn after_a_clear_each_request_starts_with_the_one_before() {
    let mut thread = started();
    let results = steps(&mut thread, 40, 100);
    pad_to(&mut thread, 6_900);
    assert_eq!(fit(&mut thread, Policy::default()), [HALF_FULL]);
    for _ in 0..5 {
        let before = request(&thread);
        step(&mut thread, filler(60));
        assert!(size(&thread) > 5_000);
        fit(&mut thread, Policy::default());
        assert_eq!(check::stable(&before, &request(&thread)), []);
    }
    assert_eq!(cleared(&thread, &results), 20);
}

#[test]
fn a_loaded_skill_is_there_once_after_a_clear_and_after_a_summary() {
    let mut thread = started();
    let body = marked("ZEBRA", 200);
    let skill = Pin::new(PinKind::Skill, "skill:deploy", &*body);
    step(&mut thread, ToolOutput::from("Loaded.").with_pin(skill));
    let results = steps(&mut thread, 25, 200);
    let mut compactor = asking(&narrator(window(10_000)));

    fit_by(&mut thread, &mut compactor);
    assert_eq!(cleared(&thread, &results), 5);
    assert_eq!(check::faithful(&request(&thread), [&*body, TASK]), []);

    talk(&mut thread, 6, 900);
    fit_by(&mut thread, &mut compactor);
    assert!(summary(&thread).contains(STORY));
    assert_eq!(check::faithful(&request(&thread), [&*body, "ZEBRA", TASK]), []);
}

#[test]
fn results_of_protected_tools_and_of_skill_tools_are_not_cleared() {
    let mut thread = started();
    let tools = ["Skill", "mcp__bank__pay", "repay", "read"];
    let results = tools.map(|tool| use_tool(&mut thread, tool, "{}", filler(500)));
    steps(&mut thread, 1, 100);
    pad_to(&mut thread, 5_000);
    fit(&mut thread, Policy::default().keep_recent(1).protect_tool("pay"));
    assert_eq!(which(&thread, &results, ctxkit_thread::PartState::Cleared), [2, 3]);
}
