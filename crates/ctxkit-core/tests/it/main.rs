//! The shared vocabulary, through the public API.

#![allow(clippy::unwrap_used)]

mod counting;
#[cfg(feature = "tiktoken")]
mod exact;
mod function;
mod images;
mod models;
mod pins;
mod text;
mod tools;
