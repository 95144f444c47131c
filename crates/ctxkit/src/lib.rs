//! Decides what an LLM agent's context window holds.
//!
//! There are three ways in, and all run one engine:
//!
//! | You keep | Use |
//! |---|---|
//! | your history, types and loop | [`manage`] |
//! | your loop | [`Conversation`] |
//! | your tools | [`Agent`] |
//!
//! ```
//! use ctxkit::{Conversation, Limits, Llm, Reply, ToolCall};
//! # use ctxkit_testkit::Scripted;
//!
//! # futures::executor::block_on(async {
//! # let replies = [Reply::new([ToolCall::new("1", "test", "{}")]), Reply::new(["Fixed."])];
//! # let llm = Scripted::new(Limits::new(32_000)?, replies);
//! let mut conversation = Conversation::builder(llm.clone()).system("Be careful.").build()?;
//! conversation.say("Fix the flaky test.");
//! loop {
//!     let prepared = conversation.prepare().await?;
//!     let reply = llm.complete(prepared.request()).await?;
//!     let calls = conversation.record(prepared, reply)?;
//!     if calls.is_empty() {
//!         break;
//!     }
//!     for call in calls {
//!         conversation.answer(&call, format!("the output of {}", call.name()))?;
//!     }
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! # }).unwrap();
//! ```
//!
//! Messages, models and tools are at the top of this crate. The modules are the crates that it is
//! made of, each of which is useful alone. Clients for real models are in `ctxkit-providers`, and
//! ready tools in `ctxkit-tools`.
//!
//! # Features
//!
//! By default there is no async runtime, HTTP client or database in this crate's tree.
//!
//! - `tiktoken`: the exact counter, `O200k`.
//! - `postgres`: `thread::PostgresStore`.
//! - `async-openai` and `rig`: the modules of those names, which adapt [`manage`] to those crates.

mod agent;
#[cfg(feature = "async-openai")]
pub mod async_openai;
mod conversation;
mod error;
mod manage;
mod overview;
mod paths;
#[cfg(feature = "rig")]
pub mod rig;

pub use agent::{Agent, AgentBuilder, AgentEvent, Approval, Decision, Handle, Progress};
pub use conversation::{CallWording, Conversation, ConversationBuilder, Prepared};
pub use ctxkit_assemble::{self as assemble, Draft, Trust, Workspace};
pub use ctxkit_compact::{self as compact, Policy};
pub use ctxkit_core::*;
pub use ctxkit_providers as providers;
pub use ctxkit_subagents as subagents;
pub use ctxkit_thread::{self as thread, Call, Thread};
pub use error::Error;
pub use manage::{ManageSettings, ManageState, Managed, manage, manage_body};
pub use overview::Overview;
