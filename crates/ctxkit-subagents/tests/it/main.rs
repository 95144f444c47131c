//! The subagents, on a runner that a host might write.

#![allow(clippy::unwrap_used, clippy::panic)]

mod finder;
mod handoff;
mod host;
mod librarian;
mod oracle;
mod reach;
mod read_thread;
mod review;
mod review_wishes;
mod runner;
