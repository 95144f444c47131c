//! Thresholds apply to what the provider counts.

use ctxkit_compact::{Policy, Reason};
use ctxkit_core::{Message, Reply, Role, Usage};
use ctxkit_thread::Thread;

use crate::fixture::*;

/// Adds a step for which the provider reports `times` our count.
fn billed(thread: &mut Thread, times: u64, text: u64, output: String) -> ctxkit_thread::PartId {
    let usage = Usage::new(thread.view().count().get() * times, (text + 10) * times);
    let reply = Reply::new([filler(text).into(), call(thread, 0, "{}")]).with_usage(usage);
    let calls = thread.reply(reply).unwrap();
    thread.answer(&calls[0], output).unwrap();
    calls[0].slot()
}

#[test]
fn a_provider_that_counts_double_halves_the_cap_and_the_thresholds() {
    let mut thread = started();
    let mut results: Vec<_> = (0..22).map(|_| billed(&mut thread, 2, 10, filler(80))).collect();
    assert_eq!(fit(&mut thread, Policy::default()), []);
    results.push(billed(&mut thread, 2, 10, filler(900)));
    assert_eq!(fit(&mut thread, Policy::default()), [Reason::Cap, Reason::Threshold(percent(50))]);
    assert!((490..=500).contains(&tokens(&thread, results[22])));
}

#[test]
fn usage_from_before_a_summary_does_not_start_another() {
    let mut thread = started_in(window(200_000));
    (0..19).for_each(|_| _ = billed(&mut thread, 1, 9_985, "ok".into()));
    let llm = narrator(window(200_000));
    assert_eq!(fit_by(&mut thread, &mut asking(&llm)).actions.len(), 1);
    for mut thread in [reloaded(&thread), thread] {
        thread.say("And the tests?");
        assert!((20_000..31_000).contains(&size(&thread)));
        assert_eq!(thread.view().size(), thread.view().count());
        assert_eq!(fit_by(&mut thread, &mut asking(&llm)).actions, []);
    }
    assert_eq!(llm.requests().len(), 1);
}

#[test]
fn the_input_and_the_allowance_for_output_never_exceed_the_window() {
    let reserved = window(128_000).with_reply_room(64_000).unwrap();
    for (limits, is_reduced) in [(reserved, true), (window(128_000).with_max_output(64_000), false)]
    {
        let mut thread = started_in(limits);
        talk(&mut thread, 14, 5_000);
        assert_eq!(!fit(&mut thread, Policy::default()).is_empty(), is_reduced);
        assert!(size(&thread) + request(&thread).max_output.unwrap().get() <= 128_000);
    }
}

#[test]
fn an_image_counts_by_its_dimensions_and_its_bytes_start_no_compaction() {
    let [small, large] = [50_000, 3_000_000].map(|len| {
        let mut thread = empty(window(200_000));
        thread.say(Message::new(Role::User, [gif(1_000, len)]));
        assert_eq!(fit(&mut thread, Policy::default()), []);
        size(&thread)
    });
    assert!(small == large && (1..=5_000).contains(&small));
}
