use std::{fmt, time::Duration};

use ctxkit_core::{InvalidSetting, Limits, LlmError, Model, ModelId, Prices, Tokens};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde_json::{Value, json};

use super::{
    Client,
    endpoint::Endpoint,
    key::{Key, Source},
    output_cap::OutputCap,
    probe::probe,
    secrets::Secrets,
    transport::{Bounds, Transport},
};
use crate::{
    Dialect, EncodeOptions, StreamDecoder, WireWording, cache,
    known::{Facts, Host},
};

/// The later version rejects sampling fields, and only Anthropic's own servers know it.
const ANTHROPIC_VERSION: &str = "2023-06-01";

/// Why there is no client. No message holds a key.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ClientError {
    /// The vendor's server needs a key, and none was given or found.
    #[error("no API key for {dialect}: {advice}")]
    #[non_exhaustive]
    MissingKey {
        /// Whose key is missing.
        dialect: Dialect,
        /// How to give one.
        advice: String,
    },
    /// Neither the caller, the table nor the server gave the model's window.
    #[error("the context window of {0} is not known: check the model's name, or give its window")]
    UnknownModel(ModelId),
    /// A setting cannot work.
    #[error(transparent)]
    Invalid(#[from] InvalidSetting),
    /// The server could not be asked, or refused the key or the model.
    #[error(transparent)]
    Server(#[from] LlmError),
}

impl Client {
    /// Starts a client for the model that its provider calls `name`.
    pub fn builder(dialect: Dialect, name: impl Into<String>) -> ClientBuilder {
        ClientBuilder::new(dialect, &name.into())
    }
}

/// Sets up a [`Client`].
///
/// ```no_run
/// use ctxkit_providers::{Client, Dialect};
/// use serde_json::json;
///
/// # async fn run() -> Result<(), ctxkit_providers::ClientError> {
/// let client = Client::builder(Dialect::OpenAiChat, "local")
///     .base_url("http://localhost:8080")
///     .fields(json!({ "temperature": 0.2 }))
///     .connect()
///     .await?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
#[must_use]
pub struct ClientBuilder {
    dialect: Dialect,
    name: String,
    base_url: Option<String>,
    key: Option<String>,
    key_source: Source,
    size: Option<Size>,
    max_output: Option<Tokens>,
    prices: Option<Prices>,
    bounds: Bounds,
    headers: Vec<(String, String)>,
    options: Result<EncodeOptions, InvalidSetting>,
}

#[derive(Clone, Copy)]
enum Size {
    Window(Tokens),
    Limits(Limits),
}

impl ClientBuilder {
    pub(super) fn new(dialect: Dialect, name: &str) -> Self {
        // Gemini lists its models with this prefix, which its URLs have already.
        let prefix = if dialect == Dialect::Gemini { "models/" } else { "" };
        Self {
            dialect,
            name: name.trim().trim_start_matches(prefix).into(),
            base_url: None,
            key: None,
            key_source: Source::Nowhere,
            size: None,
            max_output: None,
            prices: None,
            bounds: Bounds {
                connect: Duration::from_secs(10),
                idle: Duration::from_mins(10),
                total: Duration::from_hours(1),
                max_bytes: StreamDecoder::MAX_BYTES,
            },
            headers: Vec::new(),
            options: Ok(EncodeOptions::default()),
        }
    }

    /// Uses this server, not the vendor's. The version, such as `/v1`, may be left out.
    ///
    /// A key is optional there. One from [`key`](Self::key) or
    /// [`key_from_variable`](Self::key_from_variable) is sent to it, but one from
    /// [`key_from_env`](Self::key_from_env) only if the server is that key's provider.
    pub fn base_url(mut self, base_url: impl Into<String>) -> Self {
        self.base_url = Some(base_url.into());
        self
    }

    /// Sends this API key.
    pub fn key(mut self, key: impl Into<String>) -> Self {
        self.key = Some(key.into());
        self
    }

    /// Reads the key, if none is given, from the usual variable of the provider that the server
    /// belongs to, such as `OPENAI_API_KEY` for OpenAI or `OPENROUTER_API_KEY` for OpenRouter.
    ///
    /// As the vendors' SDKs do, this also reads `ANTHROPIC_BASE_URL`, `OPENAI_BASE_URL`,
    /// `GOOGLE_GEMINI_BASE_URL` or `OLLAMA_HOST`. The server named there gets the vendor's key, and
    /// is used unless [`base_url`](Self::base_url) names another. No other server gets a key.
    pub fn key_from_env(mut self) -> Self {
        self.key_source = Source::Provider;
        self
    }

    /// Reads the key, if none is given, from this environment variable. It is sent to whichever
    /// server the client uses.
    pub fn key_from_variable(mut self, name: impl Into<String>) -> Self {
        self.key_source = Source::Variable(name.into());
        self
    }

    /// Sets the window, and keeps whatever else the table knows of the model.
    pub fn window(mut self, window: impl Into<Tokens>) -> Self {
        self.size = Some(Size::Window(window.into()));
        self
    }

    /// Sets all the limits. A model that is known to bind its reasoning still does.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.size = Some(Size::Limits(limits));
        self
    }

    /// Sets the most tokens of one reply, reasoning included, and keeps the other limits. A request
    /// asks for less if the window has no room for that many.
    pub fn max_output(mut self, tokens: impl Into<Tokens>) -> Self {
        self.max_output = Some(tokens.into());
        self
    }

    /// Sets how hard the model reasons, in whichever field its dialect has for that.
    ///
    /// The level is sent as it is. Most models know `low`, `medium` and `high`, and a server refuses
    /// a level that its model does not know. For a model that takes a budget of tokens instead,
    /// such as Gemini 2.5, use [`fields`](Self::fields).
    pub fn effort(self, level: &str) -> Self {
        let fields = match self.dialect {
            Dialect::Anthropic => json!({ "output_config": { "effort": level } }),
            Dialect::OpenAiResponses => json!({ "reasoning": { "effort": level } }),
            Dialect::OpenAiChat => json!({ "reasoning_effort": level }),
            Dialect::Gemini => {
                json!({ "generationConfig": { "thinkingConfig": { "thinkingLevel": level } } })
            }
            Dialect::Ollama => json!({ "think": level }),
        };
        self.fields(fields)
    }

    /// Sets the prices, in place of the table's or the defaults.
    pub fn prices(mut self, prices: Prices) -> Self {
        self.prices = Some(prices);
        self
    }

    /// How long to wait for a connection. By default 10 seconds.
    pub fn connect_timeout(mut self, timeout: Duration) -> Self {
        self.bounds.connect = timeout;
        self
    }

    /// How long the server may be silent, as it is for all of a reply that is not streamed. By
    /// default 10 minutes.
    pub fn idle_timeout(mut self, timeout: Duration) -> Self {
        self.bounds.idle = timeout;
        self
    }

    /// How long one request may take in all. By default an hour.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.bounds.total = timeout;
        self
    }

    /// The longest response that is read. By default [`StreamDecoder::MAX_BYTES`].
    pub fn max_response_bytes(mut self, max_bytes: usize) -> Self {
        self.bounds.max_bytes = max_bytes;
        self
    }

    /// Sends this header, in place of any other of its name. If the name suggests a secret, the
    /// value is hidden like the key.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Adds fields to every body, as [`EncodeOptions::with_fields`] does.
    pub fn fields(mut self, fields: Value) -> Self {
        self.options = self.options.and_then(|options| options.with_fields(fields));
        self
    }

    /// Uses other words for placeholders.
    pub fn wording(mut self, wording: WireWording) -> Self {
        self.options = self.options.map(|options| options.with_wording(wording));
        self
    }

    /// The client, with limits from the caller or the table. Nothing is sent.
    ///
    /// # Errors
    ///
    /// If a setting cannot work, a key that is needed is missing, or the window is not known.
    pub fn build(self) -> Result<Client, ClientError> {
        let transport = self.transport()?;
        let facts = self.facts(&transport.endpoint);
        self.finish(transport, facts)
    }

    /// Like [`build`](Self::build), but asks the server for the limits, unless the caller gave them
    /// or the table has them for this very endpoint.
    ///
    /// # Errors
    ///
    /// As for `build`, and if the server cannot be reached or refuses the key or the model.
    pub async fn connect(self) -> Result<Client, ClientError> {
        let transport = self.transport()?;
        let mut facts = self.facts(&transport.endpoint);
        if self.size.is_none() && !(facts.window.is_some() && transport.endpoint.is_default()) {
            facts = probe(&transport, &self.name, facts).await?;
        }
        self.finish(transport, facts)
    }

    /// What the table knows of the model at `endpoint`.
    fn facts(&self, endpoint: &Endpoint) -> Facts {
        // Ollama would allocate the whole window that the table gives for a hosted namesake.
        if self.dialect == Dialect::Ollama {
            return Facts::default();
        }
        Facts::of(&self.name, endpoint.owner().map_or(Host::Unknown, |it| Host::Known(it.name)))
    }

    fn finish(self, transport: Transport, facts: Facts) -> Result<Client, ClientError> {
        let id = ModelId::new(transport.endpoint.provider(&transport.secrets), self.name);
        let limits = match (self.size, facts.window) {
            (Some(Size::Limits(limits)), _) => facts.bind(limits),
            (Some(Size::Window(window)), _) => facts.limits(window.get())?,
            (None, Some(window)) => facts.limits(window)?,
            (None, None) => return Err(ClientError::UnknownModel(id)),
        };
        let limits = self.max_output.map_or(limits, |tokens| limits.with_max_output(tokens));
        let options = self.options?;
        let prices = cache::prices(facts.prices, self.dialect, &id, &options);
        let model = Model::new(id, limits).with_prices(self.prices.unwrap_or(prices));
        Ok(Client { model, transport, options, output_cap: OutputCap::new() })
    }

    fn transport(&self) -> Result<Transport, ClientError> {
        let (dialect, name) = (self.dialect, &self.name);
        if name.is_empty() || name.contains(char::is_control) {
            return Err(InvalidSetting::new("model", "must be a name on one line").into());
        }
        let endpoint = self.key_source.endpoint(dialect, self.base_url.as_deref())?;
        let mut secrets = endpoint.secrets();
        let key = self.key_source.key(self.key.as_deref(), &endpoint);
        let headers = self.header_map(key, &mut secrets)?;
        let key_advice = self.key_source.advice(self.key.as_deref(), &endpoint);
        let needs_key = endpoint.is_default() && dialect != Dialect::Ollama;
        if needs_key && !headers.values().any(HeaderValue::is_sensitive) {
            return Err(ClientError::MissingKey { dialect, advice: key_advice });
        }
        let model_advice = match dialect {
            Dialect::Ollama => format!("check the name, or run `ollama pull {name}`"),
            _ => format!(
                "check that {} speaks `{dialect}` and has a model named `{name}`",
                secrets.hide(&endpoint.address())
            ),
        };
        Ok(Transport::new(endpoint, headers, secrets, self.bounds, [key_advice, model_advice])?)
    }

    /// The headers of every request. Those that are secret are added to `secrets`.
    fn header_map(
        &self,
        key: Option<Key>,
        secrets: &mut Secrets,
    ) -> Result<HeaderMap, InvalidSetting> {
        let mut headers = HeaderMap::new();
        if self.dialect == Dialect::Anthropic {
            headers.insert("anthropic-version", HeaderValue::from_static(ANTHROPIC_VERSION));
        }
        if let Some(Key { header: name, text: key }) = key {
            let scheme = if name == "authorization" { "Bearer " } else { "" };
            let value = header_value(name, &format!("{scheme}{key}"), secrets);
            let value = value.filter(|_| key.bytes().all(|byte| byte.is_ascii_graphic()));
            let problem = "holds a space or a character that no key has; copy it again";
            headers.insert(name, value.ok_or(InvalidSetting::new("key", problem))?);
        }
        for (position, (name, value)) in (1..).zip(&self.headers) {
            // Neither part is shown, since a mistaken name may hold the value too.
            let invalid =
                || InvalidSetting::new("header", format!("number {position} is not valid"));
            let name = HeaderName::try_from(name.trim()).map_err(|_| invalid())?;
            let value = header_value(name.as_str(), value.trim(), secrets).ok_or_else(invalid)?;
            headers.insert(name, value);
        }
        Ok(headers)
    }
}

fn header_value(name: &str, text: &str, secrets: &mut Secrets) -> Option<HeaderValue> {
    let mut value = HeaderValue::from_str(text).ok()?;
    if Secrets::is_named(name) {
        value.set_sensitive(true);
        secrets.add(text);
    }
    Some(value)
}

impl fmt::Debug for ClientBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientBuilder")
            .field("dialect", &self.dialect)
            .field("name", &self.name)
            .finish_non_exhaustive()
    }
}
