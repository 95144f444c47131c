//! What `--model` names, and how it is reached.

use std::{fmt, num::NonZeroU64, str::FromStr, sync::Arc};

use anyhow::anyhow;
use ctxkit::{Llm, ModelId};
use ctxkit_providers::{Client, ClientError, Dialect, Retry};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::output::{self, Exit};

const RETRIES: usize = 4;

#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
#[group(id = "models")]
#[serde(rename_all = "kebab-case")]
pub(crate) struct Args {
    /// The model. PROVIDER is anthropic, openai, openai-chat, gemini or ollama [env: CTXKIT_MODEL]
    #[arg(long, short, value_name = "PROVIDER/NAME")]
    model: Option<Name>,
    /// Its server, if not the provider's own. A provider's key is sent only to that provider
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// The environment variable that holds the key for its server
    #[arg(long, value_name = "VARIABLE")]
    key_env: Option<String>,
    /// Its window in tokens [default: what ctxkit or the server knows]
    #[arg(long, value_name = "N")]
    window: Option<u64>,
    /// The most tokens of one reply, reasoning included
    #[arg(long, value_name = "N")]
    max_output: Option<NonZeroU64>,
    /// How hard it reasons, in the provider's word, such as low, medium or high
    #[arg(long, value_name = "LEVEL")]
    effort: Option<String>,
    /// More fields for the body of each request, such as '{"temperature": 0.2}'
    #[arg(long, value_name = "JSON", value_parser = |text: &str| serde_json::from_str::<Map<String, Value>>(text))]
    body: Option<Map<String, Value>>,
    /// Send this header with each request; repeat it for several
    #[arg(long, value_name = "NAME: VALUE")]
    header: Option<Vec<String>>,
    /// How often to ask again when the server is busy or down [default: 4]
    #[arg(long, value_name = "N")]
    retries: Option<usize>,
}

#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct Second {
    /// The model of the oracle, handoffs and read_thread [default: --model]
    #[arg(long, value_name = "PROVIDER/NAME")]
    second_model: Option<Name>,
    /// Its server [default: --base-url, if the provider is the same]
    #[arg(long, value_name = "URL")]
    second_base_url: Option<String>,
    /// The environment variable that holds the key for that server
    #[arg(long, value_name = "VARIABLE")]
    second_key_env: Option<String>,
    /// Its window in tokens
    #[arg(long, value_name = "N")]
    second_window: Option<u64>,
}

/// A model as the user writes it: `PROVIDER/NAME`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct Name(Dialect, String);

impl Args {
    pub(crate) fn named(model: Name) -> Self {
        Self { model: Some(model), ..Self::default() }
    }

    pub(crate) fn names_a_model(&self) -> bool {
        self.model.is_some()
    }

    /// These settings for the model that a review check names. A name alone, or any name with
    /// `--base-url`, stays on this server.
    pub(crate) fn for_check(&self, name: &str) -> Self {
        let usual = self.model.as_ref().map(|model| model.0);
        let is_reachable = |named: &Name| self.base_url.is_none() || Some(named.0) == usual;
        let named = name.parse().ok().filter(is_reachable);
        let model = named.or_else(|| Some(Name(usual?, name.into())));
        Self { model, window: self.window, ..Self::default() }.over(self.clone())
    }

    /// These settings, with those of `weaker` where they say nothing.
    ///
    /// What `weaker` says of its model does not carry over to another model, and its key and
    /// headers do not carry over to another server.
    pub(crate) fn over(self, mut weaker: Self) -> Self {
        if let (Some(ours), Some(theirs)) = (&self.model, weaker.model.clone()) {
            if *ours != theirs {
                weaker =
                    Self { window: None, max_output: None, effort: None, body: None, ..weaker };
            }
            if ours.0 != theirs.0 {
                weaker = Self { base_url: None, key_env: None, header: None, ..weaker };
            }
        }
        if self.base_url.is_some() && self.base_url != weaker.base_url {
            weaker = Self { key_env: None, header: None, ..weaker };
        }
        Self {
            model: self.model.or(weaker.model),
            base_url: self.base_url.or(weaker.base_url),
            key_env: self.key_env.or(weaker.key_env),
            window: self.window.or(weaker.window),
            max_output: self.max_output.or(weaker.max_output),
            effort: self.effort.or(weaker.effort),
            body: self.body.or(weaker.body),
            header: self.header.or(weaker.header),
            retries: self.retries.or(weaker.retries),
        }
    }

    pub(crate) fn key_variable(&self) -> Option<&str> {
        self.key_env.as_deref()
    }

    pub(crate) async fn connect(&self) -> anyhow::Result<Arc<dyn Llm>> {
        self.connect_as("--").await
    }

    /// `flags` is how the names of this model's flags start, for advice.
    async fn connect_as(&self, flags: &str) -> anyhow::Result<Arc<dyn Llm>> {
        let Some(Name(dialect, name)) = &self.model else {
            output::note(format_args!(
                "name a model with {flags}model PROVIDER/NAME, or in the settings file"
            ));
            return Err(Exit::USAGE.into());
        };
        let mut builder = match &self.key_env {
            Some(variable) => Client::builder(*dialect, name).key_from_variable(variable),
            None => Client::builder(*dialect, name).key_from_env(),
        };
        if let Some(base_url) = &self.base_url {
            builder = builder.base_url(base_url);
        }
        if let Some(window) = self.window {
            builder = builder.window(window);
        }
        if let Some(tokens) = self.max_output {
            builder = builder.max_output(tokens.get());
        }
        if let Some(level) = &self.effort {
            builder = builder.effort(level);
        }
        if let Some(fields) = &self.body {
            builder = builder.fields(fields.clone().into());
        }
        for header in self.header.iter().flatten() {
            // The error does not quote the header, which may be a key.
            let advice = || anyhow!("write each --header as 'NAME: VALUE'");
            let (name, value) = header.split_once(':').ok_or_else(advice)?;
            builder = builder.header(name, value);
        }
        let client = builder.connect().await.map_err(|error| match error {
            ClientError::UnknownModel(_) => anyhow!("{error} with {flags}window"),
            _ => output::flat(with_flags(error)),
        })?;
        Ok(Arc::new(Retry::new(client).with_retries(self.retries.unwrap_or(RETRIES))))
    }
}

impl Second {
    /// These settings, with those of `weaker` where they say nothing, as [`Args::over`] has it.
    pub(crate) fn over(self, weaker: Self) -> Self {
        let Args { model, base_url, key_env, window, .. } = self.args().over(weaker.args());
        Self {
            second_model: model,
            second_base_url: base_url,
            second_key_env: key_env,
            second_window: window,
        }
    }

    pub(crate) fn key_variable(&self) -> Option<&str> {
        self.second_key_env.as_deref()
    }

    /// The second model, if one is set. It shares the first one's server if it has the same provider.
    pub(crate) async fn connect(&self, first: &Args) -> anyhow::Result<Option<Arc<dyn Llm>>> {
        let Self { second_model, second_base_url, second_key_env, second_window } = self;
        if second_model.is_none() {
            let has_details =
                second_base_url.is_some() || second_key_env.is_some() || second_window.is_some();
            anyhow::ensure!(!has_details, "the other --second-… flags need --second-model");
            return Ok(None);
        }
        self.args().over(first.clone()).connect_as("--second-").await.map(Some)
    }

    fn args(&self) -> Args {
        let Self { second_model, second_base_url, second_key_env, second_window } = self.clone();
        Args {
            model: second_model,
            base_url: second_base_url,
            key_env: second_key_env,
            window: second_window,
            ..Args::default()
        }
    }
}

/// A client's error, whose advice on a missing key names the flag for that.
pub(crate) fn with_flags(error: impl fmt::Display) -> String {
    const ADVICE: &str = "name a key for this server";
    error.to_string().replace(ADVICE, &format!("{ADVICE} with --key-env"))
}

impl Name {
    /// The name of a thread's model, unless it ran on a server other than its provider's.
    pub(crate) fn of(id: &ModelId) -> Option<Self> {
        Some(Self(id.provider.parse().ok()?, id.name.to_string()))
    }
}

impl FromStr for Name {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts = text.trim().split_once('/').filter(|(_, name)| !name.trim().is_empty());
        let parsed = parts.and_then(|(it, name)| Some(Self(it.parse().ok()?, name.into())));
        parsed.ok_or_else(|| {
            let providers: Vec<_> = Dialect::ALL.iter().map(|dialect| dialect.name()).collect();
            format!("write PROVIDER/NAME, where PROVIDER is one of {}", providers.join(", "))
        })
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.0, self.1)
    }
}

impl TryFrom<String> for Name {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Name> for String {
    fn from(name: Name) -> Self {
        name.to_string()
    }
}
