//! How a request asks for prompt caching, and what that does to the cache's life and price.

use ctxkit_core::ModelId;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use crate::{Dialect, EncodeOptions, name::Name, prompt::Prompt};

/// The field of Anthropic's cache marker. The caller sets the marker through a top-level field of
/// this name, which the encoders move to the blocks: at the top it would mark the transient text.
pub(crate) const CONTROL: &str = "cache_control";

/// The field of OpenAI's cache marker.
pub(crate) const BREAKPOINT: &str = "prompt_cache_breakpoint";

/// The `cache_control` marker, for a model that caches nothing without it or if the caller set one.
pub(crate) fn control(dialect: Dialect, model: &ModelId, options: &EncodeOptions) -> Option<Value> {
    let name = Name::new(&model.name);
    // Most servers of Qwen's open weights do not know the marker, and some refuse it.
    let is_hosted_qwen = name.contains("qwen")
        && ["openrouter.ai", "dashscope"].iter().any(|host| model.provider.contains(host));
    let is_set = options.settings(&Value::Null).contains_key(CONTROL);
    let is_needed = match dialect {
        Dialect::Anthropic => true,
        Dialect::OpenAiChat => is_set || is_hosted_qwen || name.contains("claude"),
        _ => false,
    };
    let own = is_needed.then(|| json!({ CONTROL: { "type": "ephemeral" } }))?;
    options.settings(&own).remove(CONTROL)
}

/// The member that marks a breakpoint on a content part, for a GPT model that needs one.
///
/// These models put a breakpoint of their own at the last message. Transient text is not there in
/// the next request, so a breakpoint after it would never be read.
pub(crate) fn breakpoint(prompt: &Prompt<'_>) -> Option<Value> {
    let is_needed = prompt.transient.is_some() && Name::new(&prompt.model.id.name).is_recent_gpt();
    is_needed.then(|| json!({ BREAKPOINT: { "mode": "explicit" } }))
}

/// A list of content parts, of which one also has the members of a marker.
pub(crate) struct MarkedParts<'a, P> {
    pub(crate) parts: Vec<P>,
    /// Which part has the marker, if any can.
    pub(crate) at: Option<usize>,
    pub(crate) marker: &'a Value,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Part<'a, P> {
    Plain(&'a P),
    Marked {
        #[serde(flatten)]
        part: &'a P,
        #[serde(flatten)]
        marker: &'a Value,
    },
}

impl<P: Serialize> Serialize for MarkedParts<'_, P> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.parts.iter().enumerate().map(|(index, part)| {
            if self.at == Some(index) {
                Part::Marked { part, marker: self.marker }
            } else {
                Part::Plain(part)
            }
        }))
    }
}

/// `prices`, with the life and the write price of the cache that `options` ask for.
#[cfg(feature = "http")]
pub(crate) fn prices(
    mut prices: ctxkit_core::Prices,
    dialect: Dialect,
    model: &ModelId,
    options: &EncodeOptions,
) -> ctxkit_core::Prices {
    let marker = control(dialect, model, options).unwrap_or_default();
    let fields = Value::from(options.settings(&Value::Null));
    let lives =
        [&marker["ttl"], &fields["prompt_cache_options"]["ttl"], &fields["prompt_cache_retention"]];
    let life = lives.into_iter().find_map(|life| humantime::parse_duration(life.as_str()?).ok());
    prices.cache_life = life.or(prices.cache_life);
    if marker["ttl"] == "1h" {
        prices.cache_write = 2.0;
    } else if fields["prompt_cache_options"]["ttl"] == "12h" {
        prices.cache_write = 2.5;
    } else if marker.is_null() && Name::new(&model.name).contains("claude") {
        // Nothing is cached, so every token costs the full price each time.
        (prices.cache_read, prices.cache_write) = (1.0, 1.0);
    }
    prices
}

/// The members that mark a cache breakpoint: Anthropic's and OpenAI's.
pub(crate) const MARKERS: [&str; 2] = [CONTROL, BREAKPOINT];

pub(crate) fn is_marker(name: &str) -> bool {
    MARKERS.contains(&name)
}
