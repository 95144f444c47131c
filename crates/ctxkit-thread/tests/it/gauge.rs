//! From our counts to the provider's.

use ctxkit_core::{Block, Overflow, Reply, Tokens, Usage};
use ctxkit_thread::{
    Thread,
    internal::{Gauge, ThreadInternals as _, ViewInternals as _},
};

use crate::fixture::*;

/// A gauge that has seen requests, as (our count, the provider's), each with an empty reply.
fn gauge(readings: &[(u64, u64)]) -> Gauge {
    let mut gauge = Gauge::default();
    for &(counted, reported) in readings {
        gauge.observe(counted.into(), Tokens::ZERO, &Usage::new(reported, 0));
    }
    gauge
}

fn predict(gauge: &Gauge, count: u64) -> u64 {
    gauge.predict(count.into()).get()
}

#[test]
fn without_a_report_a_size_is_its_count() {
    assert_eq!((predict(&gauge(&[]), 70), gauge(&[]).ratio()), (70, 1.0));
    assert_eq!(gauge(&[]).limits(limits()), limits());
}

#[test]
fn what_is_added_is_scaled_as_earlier_additions_were() {
    let gauge = gauge(&[(1_000, 5_000), (1_500, 6_000), (2_500, 7_500)]);
    assert_eq!(predict(&gauge, 2_500), 7_500);
    assert_eq!(predict(&gauge, 2_700), 7_500 + 300);
}

#[test]
fn one_odd_step_cannot_set_the_ratio() {
    assert_eq!(predict(&gauge(&[(1_000, 1_000), (1_100, 9_000)]), 1_200), 9_000 + 150);
    assert_eq!(predict(&gauge(&[(1_000, 1_000), (2_000, 900)]), 2_100), 900 + 100);
    assert_eq!(predict(&gauge(&[(1_000, 1_000), (900, 2_000)]), 1_000), 2_000 + 100);
}

#[test]
fn the_ratio_stays_between_a_quarter_and_four() {
    assert_eq!(gauge(&[(100, 8_000)]).ratio(), 4.0);
    assert_eq!(predict(&gauge(&[(1_000, 9_000), (21_000, 9_001)]), 21_400), 9_001 + 100);
}

#[test]
fn a_prompt_size_too_small_to_be_true_is_ignored() {
    assert_eq!(gauge(&[(1_000, 250)]), Gauge::default());
    assert_eq!(predict(&gauge(&[(1_000, 251)]), 1_000), 251);
}

#[test]
fn an_output_size_too_small_to_be_true_gives_way_to_our_count() {
    for (output, size) in [(25, 1_100), (26, 1_026)] {
        let mut gauge = Gauge::default();
        gauge.observe(1_000.into(), 100.into(), &Usage::new(1_000, output));
        assert_eq!(predict(&gauge, 1_100), size);
    }
}

#[test]
fn after_a_removal_what_we_never_see_is_still_there() {
    // The provider counts 3,000 that we do not, and twice what we do.
    let size = |counted| (counted, 3_000 + 2 * counted);
    let far_apart = gauge(&[size(4_000), size(1_000), size(1_500), size(2_001)]);
    assert_eq!((predict(&far_apart, 500), far_apart.ratio()), (4_000, 2.0));
    assert_eq!(predict(&gauge(&[size(1_000), size(2_000)]), 500), 1_750);
    assert_eq!(predict(&gauge(&[size(1_000), (1_000, 900), size(3_000)]), 500), 4_000);
}

#[test]
fn after_any_overflow_the_same_request_does_not_fit() {
    for (used, limit, window) in [
        (Some(40_000), Some(32_000), 32_000),
        (None, Some(16_000), 16_000),
        (Some(30_000), None, 33_750),
        (Some(0), None, 22_500),
        (None, None, 22_500),
        (Some(250_000), None, 22_500),
    ] {
        let overflow = Overflow::new(used.map(Tokens::new), limit.map(Tokens::new));
        let mut thread = thread();
        thread.say("x".repeat(19_996));
        let mut gauge = *thread.view().gauge();
        gauge.overflowed(thread.view().count(), 0, overflow, limits());
        thread.set_gauge(gauge);
        let thread = reloaded(&thread);
        assert!(!thread.view().fits(), "{overflow}");
        assert_eq!(thread.view().limits().window().get(), window, "{overflow}");
    }
}

#[test]
fn a_guessed_window_is_lifted_after_eight_replies_and_holds_longer_the_next_time() {
    let mut thread = started();
    for replies in [8, 32] {
        let mut gauge = *thread.view().gauge();
        assert!(gauge.overflowed(20_000.into(), 0, Overflow::default(), limits()));
        thread.set_gauge(gauge);
        for _ in 0..replies {
            assert!(reloaded(&thread).view().limits().window() < limits().window());
            step(&mut thread, "a", "ok");
        }
        assert_eq!(reloaded(&thread).view().limits(), limits());
    }
}

#[test]
fn a_report_far_above_our_count_is_believed_only_if_the_next_agrees() {
    let mut gauge = Gauge::default();
    for predicted in [500, 30_000] {
        gauge.observe(500.into(), 0.into(), &Usage::new(30_000, 0));
        assert_eq!(gauge.predict(500.into()).get(), predicted);
    }
    gauge.observe(2_000.into(), 0.into(), &Usage::new(2_000, 0));
    assert_eq!(gauge.predict(1_000.into()).get(), 1_000);
}

#[test]
fn a_later_overflow_never_widens_the_window() {
    let mut gauge = Gauge::default();
    for limit in [8_000, 16_000] {
        gauge.overflowed(20_000.into(), 0, Overflow::new(None, Some(limit.into())), limits());
    }
    assert!(gauge.limits(limits()).window().get() <= 8_000);
}

#[test]
fn usage_from_before_a_summary_or_an_edit_is_not_the_size_after_it() {
    let mut thread = started();
    let old = step(&mut thread, "a", "x".repeat(160_000));
    let message = thread.say("more");
    step(&mut thread, "b", "x".repeat(20_000));
    thread.reply(Reply::new(["kept"]).with_usage(Usage::new(180_000, 8))).unwrap();
    assert_eq!(thread.view().size().get(), 180_008);

    thread.change([summarize(old.entry())]).unwrap();
    thread.say("next");
    assert!((20_000..20_100).contains(&thread.view().size().get()));
    assert_eq!(reloaded(&thread).view().size(), thread.view().size());
    thread.edit(message, "less").unwrap();
    assert_eq!(thread.view().size(), thread.view().count());
}

#[test]
fn what_the_next_request_will_not_hold_is_not_in_its_size() {
    let size = |blocks: &[Block], transient: u64| {
        let mut thread: Thread = thread();
        thread.say("x".repeat(996));
        let usage = Usage::new(1_000 + transient, 500).with_reasoning(490);
        thread
            .reply_after(
                Reply::new(blocks.to_vec()).with_usage(usage),
                transient.into(),
                Default::default(),
            )
            .unwrap();
        assert_eq!(reloaded(&thread).view().size(), thread.view().size());
        thread.view().size().get()
    };
    let blocks = [thought("a", "hm"), "text".into()];
    assert_eq!(size(&blocks, 0), 1_500);
    assert_eq!(size(&blocks, 70), 1_500);
    assert_eq!(size(&blocks[1..], 0), 1_010);
    assert_eq!(size(&blocks[..1], 0), 1_000);
}
