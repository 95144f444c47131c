//! The wire formats of model providers, and a client for them.
//!
//! A [`Dialect`] turns a request into a body, and a response into a reply or a typed error. It
//! does no I/O, so it works with any HTTP client, and on recordings.
//!
//! ```
//! use ctxkit_core::{Message, Request};
//! use ctxkit_providers::Dialect;
//!
//! let dialect: Dialect = "anthropic".parse()?;
//! let model = dialect.known_model("claude-haiku-4-5").ok_or("not in the table")?;
//! let body = dialect.encode(&Request::new([Message::user("Why is the build red?")]), &model);
//! assert!(body.contains("cache_control"));
//!
//! // Post the body, and read what comes back.
//! let response = br#"{"content":[{"type":"text","text":"A typo."}],"stop_reason":"end_turn"}"#;
//! assert_eq!(dialect.decode_reply(response, &model.id)?.text(), "A typo.");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A [`Body`] is a request that someone else wrote, which ctxkit can read and edit as bytes. A host
//! that keeps its history as a provider's JSON wraps each message in [`AnthropicMessage`],
//! [`OpenAiChatMessage`], [`OpenAiResponsesMessage`] or [`GeminiMessage`].
//!
//! # Features
//!
//! - `retry`: `Retry`, which wraps any [`Llm`](ctxkit_core::Llm). It needs a tokio runtime.
//! - `http`: `retry`, and `Client`, which is an `Llm` for every dialect.

mod anthropic;
mod body;
mod cache;
mod chat;
mod codec;
mod dialect;
mod draft;
mod editing;
mod fault;
mod fingerprint;
mod gemini;
mod host;
#[cfg(feature = "http")]
mod http;
mod json;
mod known;
mod markers;
mod media;
mod name;
mod ollama;
mod opaque;
mod options;
mod prompt;
mod provider;
mod reply;
mod responses;
#[cfg(feature = "retry")]
mod retry;
mod schema;
mod stop;
mod stream;
mod usage;
mod wording;

pub use anthropic::AnthropicMessage;
pub use body::{Body, InvalidKind, InvalidRequest, Messages};
pub use chat::OpenAiChatMessage;
pub use dialect::Dialect;
pub use gemini::GeminiMessage;
#[cfg(feature = "http")]
pub use http::{Client, ClientBuilder, ClientError};
pub use options::EncodeOptions;
pub use provider::key_variables;
pub use responses::OpenAiResponsesMessage;
#[cfg(feature = "retry")]
pub use retry::Retry;
pub use stream::StreamDecoder;
pub use wording::WireWording;
