//! Anthropic Messages.

mod encode;
mod message;
mod reply;
mod server_tools;

pub(crate) use encode::encode;
pub use message::AnthropicMessage;
pub(crate) use reply::{Events, decode_reply, read_usage};

/// The [details](ctxkit_core::Reasoning::details) of reasoning that came as `redacted_thinking`.
const REDACTED: &str = "redacted_thinking";
