//! The codecs on bytes, and the client against servers on the loopback interface.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod bodies;
mod caching;
#[cfg(feature = "http")]
mod client;
mod errors;
mod fixtures;
mod host;
#[cfg(feature = "http")]
mod keys;
#[cfg(feature = "http")]
mod llama;
#[cfg(feature = "http")]
mod mock;
mod models;
mod quirks;
mod reasoning;
mod recorded;
mod replies;
#[cfg(feature = "http")]
mod retry;
mod schemas;
mod streams;
