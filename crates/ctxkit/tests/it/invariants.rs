//! Valid, Fits, Stable, Faithful, Lossless and Isolated, over random sequences of operations.

mod conversation;
mod engine;
mod guidance;
mod manage;

use std::cell::Cell;

use ctxkit::{
    Limits, LlmError, Model, Policy, Reply, Share, Stop, ToolCall, compact::Strategy as _,
};
use ctxkit_testkit::{
    Scripted, Strict, arbitrary,
    script::{Subject, play},
};
use futures::executor::block_on;
use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed, TestRunner},
};

/// Seeded, with `cases` unless `PROPTEST_CASES` asks for a longer search.
pub(crate) fn config(cases: u32) -> Config {
    let cases =
        if std::env::var_os("PROPTEST_CASES").is_some() { Config::default().cases } else { cases };
    Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

/// Policies that act often in a window of 2,000 tokens, and that always have the digest.
fn policies() -> impl Strategy<Value = Policy> {
    let eager = Policy::default().keep_recent(2);
    let policies = vec![
        Policy::default(),
        Policy::lean(),
        Policy::lean().keep_recent(1),
        eager.clone().min_gain(Share::percent(0)),
        eager.clone().without_cap(),
        eager.clone().without_clearing(),
        eager.without_cap().without_summaries(),
    ];
    assert!(policies.iter().all(|policy| policy.check().is_ok()));
    prop::sample::select(policies)
}

/// A strict model that answers requests for a summary in every way that real ones do.
fn moody_summarizer(model: Model) -> Strict {
    let mut asked = 0;
    Strict::new(Scripted::from_fn(model, move |_| {
        asked += 1;
        match asked % 7 {
            2 => Ok(Reply::new([ToolCall::new("call", "read", "{}")])),
            4 => Err(LlmError::unavailable("timed out")),
            5 => Ok(Reply::new(["The goal was"]).with_stop(Stop::Length)),
            _ => Ok(Reply::new(["The build is being repaired."])),
        }
    }))
}

/// Plays scripts against subjects that start on a plain model or one that binds its reasoning, and
/// makes sure that they had enough to do.
fn holds_for<S: Subject>(start: impl Fn(Model, Policy, bool) -> S) {
    holds_in(96, start);
}

/// The flag says whether summaries are written in the background.
fn holds_in<S: Subject>(count: u32, start: impl Fn(Model, Policy, bool) -> S) {
    let (requests, rewrites, refusals) = (Cell::new(0), Cell::new(0), Cell::new(0));
    let cases = (arbitrary::script_with_faults(90), policies(), any::<[bool; 2]>());
    let outcome = TestRunner::new(config(count)).run(
        &cases,
        |(script, policy, [is_bound, is_background])| {
            let limits = Limits::new(2_000).unwrap();
            let model = Model::from(if is_bound { limits.with_bound_reasoning() } else { limits });
            let played =
                block_on(play(&script, &mut start(model.clone(), policy, is_background), model));
            let tally = played.map_err(|failure| TestCaseError::fail(failure.to_string()))?;
            // No message or rule of a script is near the window.
            prop_assert_eq!(tally.cannot_fit, 0);
            requests.set(requests.get() + tally.requests);
            rewrites.set(rewrites.get() + tally.rewrites);
            refusals.set(refusals.get() + tally.refusals);
            Ok(())
        },
    );
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
    let work = [requests, rewrites, refusals].map(|total| total.get() as u32);
    assert!(work[0] > 5 * count && work[1] > count / 2 && work[2] > count / 4, "{work:?}");
}
