//! Tests of the public API.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::print_stdout)]

mod bad_input;
mod formats;
mod harnesses;
mod misreads;
mod own_runs;
mod prediction;
mod real_requests;
mod recordings;
mod repairs;
mod reports;
mod samples;
mod scores;

use proptest::test_runner::{Config, RngSeed};

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
