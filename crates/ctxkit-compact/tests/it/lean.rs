//! Removing text once that pays, at a read of 0.1, a write of 1.25 and an output of 5.

use std::time::Duration;

use ctxkit_compact::{Compactor, Policy, Reason, Situation};
use ctxkit_core::{Model, Prices};
use ctxkit_thread::{EntryKind, Preamble, Thread};
use futures::executor::block_on;

use crate::fixture::*;

const WARM: Duration = Duration::ZERO;
const COLD: Duration = Duration::from_secs(3_600);

fn vast() -> Thread {
    started_in(window(1_000_000))
}

/// Adds steps with results of this count until something is done, and says after how many and why.
fn until_due(
    thread: &mut Thread,
    policy: Policy,
    count: u64,
    pause: Duration,
) -> Option<(u32, Reason)> {
    let mut compactor = Compactor::new(policy).unwrap();
    (1..=80).find_map(|steps| {
        step(thread, filler(count));
        let done = block_on(compactor.fit(thread, Situation::default().with_pause(pause))).unwrap();
        Some((steps, reasons(&done).pop()?))
    })
}

#[test]
fn a_summary_is_made_once_the_rent_has_reached_its_price_and_leaves_3_000_tokens() {
    // With steps of 1,000, 7 stay or stand for the summary. After 28 the rest has been read for
    // 0.1 * 1,000 * (1 + … + 21) = 23,100, and a summary costs 8,750 + 2,800 + 10,000.
    let mut thread = vast();
    assert_eq!(until_due(&mut thread, Policy::lean(), 990, WARM), Some((28, Reason::Rent)));
    let items = thread.view().items().iter();
    assert_eq!(items.filter(|item| item.kind() == EntryKind::Step).count(), 3);

    // The rent starts again, on top of the tail.
    assert_eq!(until_due(&mut thread, Policy::lean(), 990, WARM), Some((25, Reason::Rent)));
}

#[test]
fn instructions_pay_no_rent_and_add_only_to_what_the_summarizer_reads() {
    let mut thread = vast();
    thread.set_preamble(Preamble::new([Preamble::system(filler(20_000))], [])).unwrap();
    assert_eq!(until_due(&mut thread, Policy::lean(), 990, WARM), Some((29, Reason::Rent)));
}

#[test]
fn a_summary_is_made_sooner_between_tasks() {
    let mut thread = vast();
    steps(&mut thread, 25, 990);
    assert_eq!(fit(&mut thread, Policy::lean()), []);
    thread.say("Next task.");
    assert_eq!(fit(&mut thread, Policy::lean()), [Reason::Rent]);
}

#[test]
fn a_summary_is_made_at_once_when_the_request_would_pass_a_price_tier() {
    let prices = Prices::default().with_tier(100_000, 5.0);
    let mut thread = started_in(Model::from(window(1_000_000)).with_prices(prices));
    thread.set_preamble(Preamble::new([Preamble::system(filler(85_000))], [])).unwrap();
    assert_eq!(until_due(&mut thread, Policy::lean(), 990, WARM), Some((15, Reason::Rent)));
}

#[test]
fn a_cache_that_lasts_an_hour_is_dearer_to_write_and_outlasts_a_longer_pause() {
    let mut prices = Prices::default();
    (prices.cache_write, prices.cache_life) = (2.0, Some(COLD));
    let mut thread = started_in(Model::from(window(1_000_000)).with_prices(prices));
    assert_eq!(until_due(&mut thread, Policy::lean(), 990, COLD / 2), Some((30, Reason::Rent)));
}

#[test]
fn with_a_cold_cache_a_summary_pays_sooner() {
    let policy = Policy::lean().without_clearing();
    assert_eq!(until_due(&mut vast(), policy, 990, COLD), Some((26, Reason::ColdCache)));
}

#[test]
fn without_summaries_results_are_cleared_once_their_rent_has_reached_the_price_of_a_rewrite() {
    // Each frees 1,000. After 42 steps, 22 have been read for 0.1 * 1,000 * (1 + … + 22) = 25,300,
    // and writing what is left after them costs 1.15 * 20,312. One step before, it was 23,100.
    let policy = Policy::lean().without_summaries();
    assert_eq!(until_due(&mut vast(), policy.clone(), 1_022, WARM), Some((42, Reason::Rent)));

    // What lies before the first of them is not written again.
    let mut thread = vast();
    thread.note(filler(50_000));
    assert_eq!(until_due(&mut thread, policy, 1_022, WARM), Some((42, Reason::Rent)));
}

#[test]
fn with_a_cold_cache_results_are_cleared_at_once() {
    assert_eq!(until_due(&mut vast(), Policy::lean(), 500, COLD), Some((21, Reason::ColdCache)));
}

#[test]
fn the_default_policy_waits_for_its_thresholds_whatever_the_cache() {
    assert_eq!(until_due(&mut vast(), Policy::default(), 990, WARM), None);
    assert_eq!(until_due(&mut vast(), Policy::default(), 990, COLD), None);
}

#[test]
fn text_that_costs_nothing_to_keep_stays() {
    let mut prices = Prices::default();
    prices.cache_read = 0.0;
    for policy in [Policy::lean(), Policy::lean().without_summaries()] {
        let mut thread = started_in(Model::from(window(1_000_000)).with_prices(prices));
        assert_eq!(until_due(&mut thread, policy, 990, WARM), None);
    }
}

#[test]
fn the_cache_is_cold_once_a_pause_outlasts_it() {
    let is_cold = |thread: &Thread, seconds| {
        Situation::default().with_pause(Duration::from_secs(seconds)).is_cache_cold(thread.view())
    };
    assert!(!is_cold(&started(), 300) && is_cold(&started(), 301));
    let mut prices = Prices::default();
    prices.cache_life = None;
    assert!(!is_cold(&started_in(Model::from(window(10_000)).with_prices(prices)), 9_999));
}
