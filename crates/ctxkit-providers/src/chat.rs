//! OpenAI Chat Completions, and the servers that imitate it.

mod encode;
mod flavor;
mod message;
mod reply;

pub(crate) use encode::{Tool, encode};
pub use message::OpenAiChatMessage;
pub(crate) use reply::{Chunks, decode_reply};

/// The names that servers give to readable reasoning. The one used is kept as the reasoning's
/// [details](ctxkit_core::Reasoning::details).
const REASONING_FIELDS: [&str; 3] = ["reasoning_content", "reasoning", "reasoning_text"];

/// The type of the content part that holds Mistral's reasoning, and the details of that reasoning.
const THINKING: &str = "thinking";

/// The name of structured reasoning, whose JSON is kept as the reasoning's signature.
const REASONING_DETAILS: &str = "reasoning_details";
