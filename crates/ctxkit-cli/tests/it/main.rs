//! Tests that run the binary.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod binary;
mod chat;
mod compact;
mod experiments;
mod explain;
mod inspect;
#[cfg(unix)]
mod mcp;
mod memories;
mod project;
#[cfg(unix)]
mod proxy;
mod replay;
mod resume;
mod review;
mod run;
mod settings;
#[cfg(unix)]
mod signals;
#[cfg(unix)]
mod terminal;
mod threads;
mod tools;
