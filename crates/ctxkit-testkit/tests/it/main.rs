//! The tests of `ctxkit-testkit`.
#![allow(clippy::unwrap_used, clippy::panic)]

mod bodies;
mod fixtures;
#[cfg(feature = "server")]
mod http;
mod invariants;
mod llm_conformance;
mod models;
mod requests;
#[cfg(feature = "proptest")]
mod scripts;
#[cfg(feature = "server")]
mod server;
#[cfg(feature = "server")]
mod server_faults;
mod strategies;
#[cfg(feature = "proptest")]
mod subjects;
