//! Tests that send real HTTP through a proxy, to servers on loopback.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod conversations;
mod page;
mod recall;
mod recorded;
mod relay;
mod rig;
mod stores;
