use std::{fmt, str::FromStr};

use ctxkit_core::InvalidSetting;

/// A wire format. Its methods work on bytes, and do no I/O.
///
/// ```
/// use ctxkit_core::{Limits, Message, Model, ModelId, Request};
/// use ctxkit_providers::Dialect;
///
/// let model = Model::new(ModelId::new("local", "small"), Limits::new(32_000)?);
/// let body = Dialect::OpenAiChat.encode(&Request::new([Message::user("Hi")]), &model);
/// assert!(body.contains(r#""model":"small""#));
///
/// // Post `body` with any HTTP client, and decode its answer.
/// let answer = br#"{"choices": [{"message": {"content": "Hello."}, "finish_reason": "stop"}]}"#;
/// assert_eq!(Dialect::OpenAiChat.decode_reply(answer, &model.id)?.text(), "Hello.");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Dialect {
    /// Anthropic Messages, named `anthropic`.
    Anthropic,
    /// OpenAI Responses, with nothing stored on the server, named `openai`.
    OpenAiResponses,
    /// OpenAI Chat Completions and compatible servers, named `openai-chat`.
    OpenAiChat,
    /// Gemini `generateContent`, named `gemini`.
    Gemini,
    /// Ollama's own `/api/chat`, named `ollama`.
    Ollama,
}

impl Dialect {
    /// Every dialect.
    pub const ALL: &[Self] =
        &[Self::Anthropic, Self::OpenAiResponses, Self::OpenAiChat, Self::Gemini, Self::Ollama];

    /// Its name, which is also the [provider](ctxkit_core::ModelId::provider) of its vendor's own
    /// endpoint.
    pub fn name(self) -> &'static str {
        match self {
            Self::Anthropic => "anthropic",
            Self::OpenAiResponses => "openai",
            Self::OpenAiChat => "openai-chat",
            Self::Gemini => "gemini",
            Self::Ollama => "ollama",
        }
    }
}

impl fmt::Display for Dialect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Dialect {
    type Err = InvalidSetting;

    fn from_str(name: &str) -> Result<Self, InvalidSetting> {
        let mut all = Self::ALL.iter().copied();
        all.find(|dialect| dialect.name().eq_ignore_ascii_case(name.trim())).ok_or_else(|| {
            let names: Vec<_> = Self::ALL.iter().map(|dialect| dialect.name()).collect();
            let problem = format!("is {name:?}, and must be one of {}", names.join(", "));
            InvalidSetting::new("dialect", problem)
        })
    }
}
