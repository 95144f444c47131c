use std::{fmt, str::FromStr};

use ctxkit_core::{InvalidSetting, LlmError, Model, ModelId, Reply, Request};
use serde_json::Value;

use crate::{
    Body, EncodeOptions, InvalidRequest, StreamDecoder, anthropic, chat, fault, gemini,
    known::{Facts, Host},
    ollama,
    prompt::Prompt,
    reply::{Assembler, Payload},
    responses,
};

/// A wire format. Its methods work on bytes, and do no I/O.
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

    /// Its name, which is also the [provider](ModelId::provider) of its vendor's own endpoint.
    pub fn name(self) -> &'static str {
        match self {
            Self::Anthropic => "anthropic",
            Self::OpenAiResponses => "openai",
            Self::OpenAiChat => "openai-chat",
            Self::Gemini => "gemini",
            Self::Ollama => "ollama",
        }
    }

    /// The limits and prices of a model in the built-in table, as its maker serves it.
    ///
    /// The name may be spelled as a gateway or a cloud does, such as `anthropic/claude-opus-5.5`
    /// or `us.anthropic.claude-opus-5-5`, and may end with a date.
    ///
    /// ```
    /// let model = ctxkit_providers::Dialect::Anthropic.known_model("claude-opus-5-5").unwrap();
    /// assert_eq!(model.limits.window().get(), 1_000_000);
    /// assert!(model.limits.binds_reasoning());
    /// ```
    pub fn known_model(self, name: &str) -> Option<Model> {
        let facts = Facts::of(name, Host::Maker);
        let limits = facts.limits(facts.window?).ok()?;
        Some(Model::new(ModelId::new(self.name(), name), limits).with_prices(facts.prices))
    }

    /// The JSON body, on one line, that asks `model` for a whole reply.
    ///
    /// The same request always gives the same bytes. Left out are blank text, other models'
    /// reasoning, reasoning that nothing follows, and other providers' opaque blocks.
    pub fn encode(self, request: &Request, model: &Model) -> String {
        self.encode_with(request, model, &EncodeOptions::default())
    }

    /// Like [`encode`](Self::encode), for a stream or with further fields.
    pub fn encode_with(self, request: &Request, model: &Model, options: &EncodeOptions) -> String {
        let prompt = Prompt::new(request, model, options);
        match self {
            Self::Anthropic => anthropic::encode(&prompt),
            Self::OpenAiResponses => responses::encode(&prompt),
            Self::OpenAiChat => chat::encode(&prompt),
            Self::Gemini => gemini::encode(&prompt),
            Self::Ollama => ollama::encode(&prompt),
        }
    }

    /// Reads the body of a successful response from `model`.
    ///
    /// A call that was cut off is left out, so every call in the reply is one that the model
    /// finished.
    ///
    /// # Errors
    ///
    /// The provider's error, if the body holds one in spite of its status.
    /// [`Unavailable`](LlmError::Unavailable), if it holds no reply or one that the provider aborted.
    pub fn decode_reply(self, body: &[u8], model: &ModelId) -> Result<Reply, LlmError> {
        let text = String::from_utf8_lossy(body);
        let payload = Payload::parse(&text)?;
        let reply = match self {
            Self::Anthropic => anthropic::decode_reply(&payload, model),
            Self::OpenAiResponses => responses::decode_reply(&payload.json, model),
            Self::OpenAiChat => chat::decode_reply(&payload.json, model),
            // Their whole reply is a stream of one event.
            Self::Gemini | Self::Ollama => {
                let mut assembler = self.assembler();
                assembler.add(&payload, &mut Vec::new());
                assembler.finish(model)
            }
        };
        reply.unwrap_or_else(|| {
            let body = fault::one_line(&payload.json.to_string());
            Err(LlmError::unavailable(format!(
                "the response is no finished `{self}` reply: {body}"
            )))
        })
    }

    /// Reads a response that failed: what kind of error it is, its numbers, and how long to wait.
    ///
    /// Gateways pass on one vendor's errors in another's dialect, so every dialect knows them all.
    ///
    /// ```
    /// use ctxkit_core::LlmError;
    /// use ctxkit_providers::Dialect;
    ///
    /// let body = br#"{"error":{"message":"prompt is too long: 210000 tokens > 200000 maximum"}}"#;
    /// let error = Dialect::Anthropic.decode_error(400, [], body);
    /// assert!(matches!(error, LlmError::Overflow(o) if o.used == Some(210_000.into())));
    /// ```
    pub fn decode_error<'a>(
        self,
        status: u16,
        headers: impl IntoIterator<Item = (&'a str, &'a str)>,
        body: &[u8],
    ) -> LlmError {
        fault::of_response(status, &headers.into_iter().collect::<Vec<_>>(), body)
    }

    /// A decoder for the body of one streamed response from `model`.
    pub fn stream_decoder(self, model: &ModelId) -> StreamDecoder {
        StreamDecoder::new(self, model.clone())
    }

    pub(crate) fn assembler(self) -> Box<dyn Assembler> {
        match self {
            Self::Anthropic => Box::<anthropic::Events>::default(),
            Self::OpenAiResponses => Box::<responses::Events>::default(),
            Self::OpenAiChat => Box::<chat::Chunks>::default(),
            Self::Gemini => Box::<gemini::Chunks>::default(),
            Self::Ollama => Box::<ollama::Lines>::default(),
        }
    }

    /// Reads a request body, or its bare list of messages, as one that was meant for `model`.
    ///
    /// The system messages that open the list become [`Request::system`], and each of the others
    /// gives one message. Reasoning and opaque blocks are marked as `model`'s. Settings other than
    /// the output limit are not read. To edit a body, use [`Body`].
    ///
    /// # Errors
    ///
    /// If `body` has another shape, or the dialect is Ollama's.
    pub fn decode_request(self, body: &Value, model: &ModelId) -> Result<Request, InvalidRequest> {
        Ok(Body::parse(self, body.to_string().as_bytes())?.request(model))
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
