//! Gemini `generateContent`.
//!
//! Gemini signs ordinary parts, and wants each signature back on its part. A signature is kept as
//! reasoning without text, just before the block that it belongs to, so that it is withheld and
//! removed as reasoning is.

mod encode;
mod message;
mod parts;
mod reply;
mod turns;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) use encode::encode;
pub use message::GeminiMessage;
pub(crate) use reply::{Chunks, read_usage};

/// Stands for the signature of a call that Gemini did not make.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";

/// Where a signature goes, relative to the next block. Threads store this form, as the
/// [details](ctxkit_core::Reasoning::details) of reasoning. Reasoning without it is a thought.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Place {
    /// On the block.
    On,
    /// On these bytes of its text. A stream splits text anywhere, and signs one piece.
    Span(usize, usize),
    /// On an empty part after it.
    After,
}

/// The key under which `object` has the member `name`. Gemini takes each name in snake case too.
fn spelling<'a>(object: &'a Value, name: &'a str) -> &'a str {
    fn letters(name: &str) -> impl Iterator<Item = u8> {
        name.bytes().filter(|&byte| byte != b'_').map(|byte| byte.to_ascii_lowercase())
    }
    let mut members = object.as_object().into_iter().flatten();
    let own = members.find(|(key, value)| !value.is_null() && letters(key).eq(letters(name)));
    own.map_or(name, |(key, _)| key)
}

/// The member of this name in either case, unless it is null.
pub(crate) fn member<'a>(object: &'a Value, name: &str) -> Option<&'a Value> {
    object.get(spelling(object, name)).filter(|member| !member.is_null())
}
