//! The first stage: new results that are too large show their ends.

use ctxkit_compact::{Policy, Reason};
use ctxkit_core::{Content, ToolOutput};
use ctxkit_thread::PartState;

use crate::fixture::*;

/// The count that a result of `tokens` is left with.
fn capped(window_size: u64, policy: Policy, count: u64) -> u64 {
    let mut thread = started_in(window(window_size));
    let result = step(&mut thread, filler(count));
    fit(&mut thread, policy);
    tokens(&thread, result)
}

#[test]
fn a_result_is_capped_just_above_a_tenth_of_the_window() {
    assert_eq!(capped(10_000, Policy::default(), 1_000), 1_000);
    assert!((990..=1_000).contains(&capped(10_000, Policy::default(), 1_001)));
}

#[test]
fn a_result_is_capped_at_25_000_tokens_however_large_the_window() {
    assert_eq!(capped(1_000_000, Policy::default(), 25_000), 25_000);
    assert!((24_990..=25_000).contains(&capped(1_000_000, Policy::default(), 30_000)));
}

#[test]
fn the_cap_can_be_set_or_turned_off() {
    let policy = Policy::default;
    assert!((290..=300).contains(&capped(10_000, policy().cap_tokens(300), 3_000)));
    assert!((490..=500).contains(&capped(10_000, policy().cap_share(percent(5)), 3_000)));
    assert!((190..=200).contains(&capped(10_000, policy().step_share(percent(2)), 3_000)));
    assert_eq!(capped(10_000, policy().without_cap(), 3_000), 3_000);
}

#[test]
fn a_capped_result_shows_whole_lines_of_its_head_and_tail_and_says_what_is_missing() {
    let mut thread = started();
    let log: String = (0..1_000).map(|n| format!("line {n:03} of the log\n")).collect();
    let result = step(&mut thread, &*log);
    assert_eq!(fit(&mut thread, Policy::default().cap_tokens(60)), [Reason::Cap]);
    insta::assert_snapshot!(shown(&thread, result));
    assert!(!thread.view().is_rewritten());
}

#[test]
fn the_results_of_one_step_share_a_quarter_of_the_window_and_small_ones_stay_whole() {
    let mut thread = started();
    let results = parallel(&mut thread, [900, 100, 900, 900, 900].map(filler).to_vec());
    fit(&mut thread, Policy::default());
    assert_eq!(which(&thread, &results, PartState::Whole), [1]);
    for index in [0, 2, 3, 4] {
        assert!((590..=600).contains(&tokens(&thread, results[index])));
    }
    assert_eq!(fit(&mut thread, Policy::default()), []);
}

#[test]
fn a_result_that_the_model_has_read_is_not_capped_afterwards() {
    let mut thread = started();
    step(&mut thread, filler(3_000));
    step(&mut thread, "ok");
    assert_eq!(fit(&mut thread, Policy::default()), []);
}

#[test]
fn an_image_above_the_cap_stays_and_does_not_crowd_out_its_caption() {
    let mut thread = started();
    let content = [Content::from(filler(100)), gif(1_000, 50).into()];
    let result = step(&mut thread, ToolOutput::new(content));
    fit(&mut thread, Policy::default());
    assert_eq!(state(&thread, result), PartState::Whole);
}

#[test]
fn a_result_of_5_mb_is_cut_in_the_request_and_whole_in_the_log() {
    let mut thread = started_in(window(32_000));
    let output = "x".repeat(5_000_000);
    let result = step(&mut thread, &*output);
    fit(&mut thread, Policy::default());

    let shown = shown(&thread, result);
    let left_out = ctxkit_core::Tokens::new((5_000_000 - shown.matches('x').count()) as u64);
    assert!(shown.contains(&format!("[{left_out} bytes left out.")));
    let logged = thread.history().next().unwrap();
    assert!(*logged.blocks[result.index()].as_result().unwrap().text() == output);
}
