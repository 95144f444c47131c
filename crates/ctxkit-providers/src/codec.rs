//! Passes each job of a [`Dialect`] on to that dialect's own module.

use ctxkit_core::{LlmError, Model, ModelId, Reply, Request};

use crate::{
    Dialect, EncodeOptions, anthropic, chat, fault, gemini,
    known::{Facts, Host},
    ollama,
    prompt::Prompt,
    reply::{Assembler, Payload},
    responses,
};

impl Dialect {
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
            let body = fault::excerpt(&payload.json.to_string());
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

    pub(crate) fn assembler(self) -> Box<dyn Assembler> {
        match self {
            Self::Anthropic => Box::<anthropic::Events>::default(),
            Self::OpenAiResponses => Box::<responses::Events>::default(),
            Self::OpenAiChat => Box::<chat::Chunks>::default(),
            Self::Gemini => Box::<gemini::Chunks>::default(),
            Self::Ollama => Box::<ollama::Lines>::default(),
        }
    }
}
