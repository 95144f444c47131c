//! The codecs on bytes, and the client against servers on the loopback interface.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod bodies;
mod body_editing;
mod body_reading;
mod caching;
#[cfg(feature = "http")]
mod client;
mod errors;
mod fixtures;
mod host;
mod items;
#[cfg(feature = "http")]
mod keys;
#[cfg(feature = "http")]
mod llama;
mod markers;
mod media;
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
mod turns;
