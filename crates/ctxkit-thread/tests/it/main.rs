//! The thread, its view and its stores, through the public API.

#![allow(clippy::expect_used, clippy::panic, clippy::print_stdout, clippy::unwrap_used)]

mod attribution;
mod branches;
mod caching;
mod changes;
mod crashes;
mod files;
mod fixture;
mod format;
mod gauge;
mod ids;
mod memory;
mod pins;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "postgres")]
mod postgres_network;
mod properties;
mod reasoning;
mod repairs;
mod sizes;
mod steps;
mod stores;
