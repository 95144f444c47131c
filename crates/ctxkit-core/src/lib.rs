//! The vocabulary that the ctxkit crates share.
//!
//! A [`Request`] is a list of [`Message`]s made of [`Block`]s. An [`Llm`] turns it into a
//! [`Reply`], within the [`Limits`] of its [`Model`]. A [`Tool`] answers the model's calls, and a
//! [`TokenCounter`] says how much room something takes.
//!
//! Depend on this crate alone to write a model client, a tool or a counter. Applications use
//! `ctxkit`, which re-exports it.
//!
//! ```
//! use ctxkit_core::{Estimate, Limits, Message, Request, TokenCounter};
//!
//! let request = Request::new([Message::user("Why is the build red?")]).with_system("Be brief.");
//! let limits = Limits::new(32_000)?;
//! assert!(Estimate.request(&request) < limits.hard_limit());
//! # Ok::<(), ctxkit_core::InvalidSetting>(())
//! ```
//!
//! Text is held as `Arc<str>`, so cloning a message or a request copies none of it.
//!
//! # Features
//!
//! - `tiktoken`: the exact counter, `O200k`.

mod accepts;
mod access;
mod block;
mod cancel;
mod count;
mod edit;
mod function;
mod host;
mod image;
#[doc(hidden)]
pub mod internal;
mod limits;
mod llm;
mod message;
mod model;
mod notice;
mod pin;
mod quote;
mod reply;
mod request;
mod schema;
mod spending;
mod text;
mod tokens;
mod tool;
mod usage;

pub use accepts::Accepts;
pub use access::Access;
pub use async_trait::async_trait;
pub use block::{Block, Content, Opaque, Reasoning, ToolCall, ToolResult};
pub use cancel::Cancel;
#[cfg(feature = "tiktoken")]
pub use count::O200k;
pub use count::{Estimate, TokenCounter};
pub use edit::Edit;
pub use function::{FnTool, FnWording};
pub use futures::{future::BoxFuture, stream::BoxStream};
pub use host::HostMessage;
pub use image::Image;
pub use limits::{InvalidSetting, Limits};
pub use llm::{Delta, Llm, LlmError, Overflow, OverflowKind};
pub use message::{Message, Role};
pub use model::{Model, ModelId, PriceTier, Prices};
pub use pin::{Pin, PinKind, PinState};
pub use quote::quote;
pub use reply::{Reply, Stop};
pub use request::{Request, ToolSpec};
pub use spending::{Charge, Purpose, Spending};
pub use text::NotText;
pub use tokens::{Share, Tokens};
pub use tool::{Effects, Target, Tool, ToolContext, ToolOutput, Touch, TouchKind};
pub use usage::Usage;
