//! Compaction, through the public API.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod asking;
mod cap;
mod clearing;
mod cuts;
mod digest;
mod failures;
mod fixture;
mod hard_limit;
mod lean;
mod names;
mod plans;
mod progress;
mod properties;
mod recall;
mod settings;
mod sizes;
mod summaries;
mod user_words;
mod working_set;
