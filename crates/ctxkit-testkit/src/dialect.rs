//! Reads the request bodies of five APIs.

mod anthropic;
mod chat;
mod gemini;
mod node;
mod ollama;
mod reader;
mod responses;

use ctxkit_core::{ModelId, Request};
pub(crate) use reader::Reading;
use serde_json::Value;

use self::{node::Node, reader::Reader};
use crate::check::standard::Standard;

/// The [details](ctxkit_core::Reasoning::details) of reasoning that is Anthropic's block of this
/// type.
pub(crate) const REDACTED: &str = "redacted_thinking";

/// The wire format of a provider's API.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Dialect {
    /// Anthropic Messages.
    Anthropic,
    /// OpenAI Chat Completions, which many other servers speak too.
    OpenAiChat,
    /// OpenAI Responses, with the whole history in each request.
    OpenAiResponses,
    /// Gemini `generateContent`.
    Gemini,
    /// Ollama `/api/chat`.
    Ollama,
}

impl Dialect {
    /// Every dialect.
    pub const ALL: &[Self] =
        &[Self::Anthropic, Self::OpenAiChat, Self::OpenAiResponses, Self::Gemini, Self::Ollama];

    /// The request that a body holds, for the [checks](crate::check) that take one.
    ///
    /// Cache markers are left out, and so is whatever [`check::body`](crate::check::body) finds
    /// [malformed](crate::check::Rule::Malformed).
    pub fn read(self, body: &Value) -> Request {
        self.reading(body).request
    }

    pub(crate) fn reading(self, body: &Value) -> Reading {
        let mut reader = Reader::new(self.issuer(body["model"].as_str().unwrap_or_default()));
        let read = match self {
            Self::Anthropic => anthropic::read,
            Self::OpenAiChat => chat::read,
            Self::OpenAiResponses => responses::read,
            Self::Gemini => gemini::read,
            Self::Ollama => ollama::read,
        };
        let body = Node::root(body);
        if reader.object(&body) {
            read(&mut reader, &body);
        }
        reader.finish()
    }

    /// Each dialect is a provider of its own, so that none accepts another's signatures.
    pub(crate) fn issuer(self, model: &str) -> ModelId {
        ModelId::new(format!("{self:?}"), model)
    }

    pub(crate) fn standard(self, model: &str) -> &'static Standard {
        match self {
            Self::Anthropic => &anthropic::STANDARD,
            Self::OpenAiChat if model.contains('/') => &chat::GATEWAY,
            Self::OpenAiChat => &chat::STANDARD,
            Self::OpenAiResponses => &responses::STANDARD,
            Self::Gemini => &gemini::STANDARD,
            Self::Ollama => &Standard::LENIENT,
        }
    }
}
