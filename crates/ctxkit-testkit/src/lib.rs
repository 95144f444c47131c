//! Test an LLM agent without a provider, whether or not it is built on ctxkit.
//!
//! [`Scripted`] is a model that says what you tell it to. [`Strict`] wraps a model and rejects what
//! providers reject. The functions of [`check`] list all that is wrong with a request, or with
//! its JSON body in any [`Dialect`]. A [`script`] plays user, model and tools against an agent and
//! checks every request that it builds. [`conformance`] tests a store of threads or a model
//! client, and [`StrategyTest`] tests a compaction strategy.
//!
//! ```
//! use ctxkit_core::{Limits, Llm, Message, Reply, Request, Role, ToolResult};
//! use ctxkit_testkit::{Scripted, Strict, check::Rule};
//! use futures::executor::block_on;
//!
//! let llm = Strict::new(Scripted::new(Limits::new(8_000)?, [Reply::new(["Hello."])]));
//! assert_eq!(block_on(llm.complete(&Request::new([Message::user("Hi")])))?.text(), "Hello.");
//!
//! let orphan = Message::new(Role::User, [ToolResult::new("call_1", ["done"])]);
//! assert!(block_on(llm.complete(&Request::new([orphan]))).is_err());
//! assert_eq!(llm.violations()[0].rule, Rule::OrphanResult);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Features
//!
//! - `proptest` (default): `arbitrary`, with strategies for histories and scripts.
//! - `server`: `Server`, the strict model behind five providers' HTTP APIs.

#[cfg(feature = "proptest")]
pub mod arbitrary;
pub mod check;
pub mod conformance;
mod dialect;
mod meter;
pub mod script;
mod scripted;
mod seal;
#[cfg(feature = "server")]
mod server;
mod shared;
mod strategy_test;
mod strict;

pub use dialect::Dialect;
pub use scripted::Scripted;
#[cfg(feature = "server")]
pub use server::{Fault, Received, Server};
pub use strategy_test::StrategyTest;
pub use strict::Strict;
