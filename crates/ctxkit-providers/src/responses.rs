//! OpenAI Responses, with nothing stored on the server.
//!
//! An item may be sent with its id only after the reasoning that it followed. So those ids are kept
//! inside the reasoning, and leave with it. A message's `phase` must go back in any case, and is
//! kept as an opaque block before the message's text.

mod calls;
mod chain;
mod encode;
mod kind;
mod message;
mod parts;
mod reply;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub(crate) use encode::encode;
pub use message::OpenAiResponsesMessage;
pub(crate) use reply::{Events, decode_reply};

/// The API rejects a lower limit on the output.
pub(crate) const MIN_OUTPUT: u64 = 16;

/// The [details](ctxkit_core::Reasoning::details) of reasoning. Threads store this form.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Details {
    /// The reasoning item, but for its encrypted content.
    item: Map<String, Value>,
    /// The ids of the messages, and of the calls, up to the next reasoning.
    messages: Vec<Option<String>>,
    calls: Vec<Option<String>>,
}

/// The opaque block that gives the phase of the next text. Threads store this form.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Phase {
    phase: String,
}
