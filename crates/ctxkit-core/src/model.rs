use std::{fmt, sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{Accepts, Limits, Tokens, Usage};

/// Which model, at which provider.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ModelId {
    /// The endpoint. Two servers that speak one wire format are two providers, since neither can
    /// read the other's signed reasoning. It is stored with a thread, so it holds no secret.
    pub provider: Arc<str>,
    /// The provider's name for the model.
    pub name: Arc<str>,
}

impl ModelId {
    /// Names a model.
    pub fn new(provider: impl Into<Arc<str>>, name: impl Into<Arc<str>>) -> Self {
        Self { provider: provider.into(), name: name.into() }
    }
}

impl fmt::Display for ModelId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.provider, self.name)
    }
}

/// A model, what it accepts and what it charges.
///
/// ```
/// use ctxkit_core::{Limits, Model, ModelId};
///
/// let model = Model::new(ModelId::new("anthropic", "claude-haiku-4-5"), Limits::new(200_000)?);
/// assert_eq!(model.limits.hard_limit().get(), 191_808);
/// # Ok::<(), ctxkit_core::InvalidSetting>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Model {
    /// Which model it is.
    pub id: ModelId,
    /// What it accepts.
    pub limits: Limits,
    /// What it charges.
    #[serde(default)]
    pub prices: Prices,
    /// What its provider accepts in the parts of a history that it issued itself.
    #[serde(default, skip_serializing_if = "Accepts::is_common")]
    pub accepts: Accepts,
}

impl Model {
    /// A model at the default prices.
    pub fn new(id: ModelId, limits: Limits) -> Self {
        Self { id, limits, prices: Prices::default(), accepts: Accepts::COMMON }
    }

    /// Sets [`prices`](Self::prices).
    #[must_use]
    pub fn with_prices(mut self, prices: Prices) -> Self {
        self.prices = prices;
        self
    }

    /// Sets [`accepts`](Self::accepts).
    #[must_use]
    pub fn with_accepts(mut self, accepts: Accepts) -> Self {
        self.accepts = accepts;
        self
    }
}

/// A model known only by its limits.
impl From<Limits> for Model {
    fn from(limits: Limits) -> Self {
        Self::new(ModelId::new("host", "model"), limits)
    }
}

/// What tokens cost, as multiples of the price of one uncached input token.
///
/// ```
/// use ctxkit_core::Prices;
///
/// let prices = Prices::default().with_tier(272_000, 2.0);
/// assert_eq!(prices.factor(272_000.into()), 1.0);
/// assert_eq!(prices.factor(272_001.into()), 2.0);
/// ```
///
/// In its serde form the cache's life is `cache_life_ms`, in whole milliseconds. A price that is not
/// a finite number, which JSON cannot hold, is read back as its default.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "StoredPrices", into = "StoredPrices")]
#[non_exhaustive]
pub struct Prices {
    /// A token read from the prompt cache. By default 0.1.
    pub cache_read: f64,
    /// A token written to the prompt cache. By default 1.25.
    pub cache_write: f64,
    /// A token of output. By default 5.
    pub output: f64,
    /// How long an unused cache lasts, if that is known. By default five minutes.
    pub cache_life: Option<Duration>,
    /// The price of one uncached input token in US dollars, if that is known.
    pub input_usd: Option<f64>,
    tier: Option<PriceTier>,
}

impl Prices {
    /// For a model that charges `factor` times as much once a prompt has more than `above` tokens.
    /// A factor that is not a finite number above 1 leaves the model without a tier.
    #[must_use]
    pub fn with_tier(mut self, above: impl Into<Tokens>, factor: f64) -> Self {
        let is_dearer = factor.is_finite() && factor > 1.0;
        self.tier = is_dearer.then(|| PriceTier { above: above.into(), factor });
        self
    }

    /// The prompt size above which the model charges more, if it has one.
    pub fn tier(&self) -> Option<PriceTier> {
        self.tier
    }

    /// What one request and its reply cost, as so many uncached input tokens at the base price.
    pub fn cost(&self, usage: Usage) -> Tokens {
        let at_base_price = (usage.prompt - usage.cache_read - usage.cache_write)
            + usage.cache_read.scale(self.cache_read)
            + usage.cache_write.scale(self.cache_write)
            + usage.output.scale(self.output);
        at_base_price.scale(self.factor(usage.prompt))
    }

    /// The multiple of these prices that a request with a prompt of this size pays.
    pub fn factor(&self, prompt: Tokens) -> f64 {
        self.tier.filter(|tier| prompt > tier.above).map_or(1.0, |tier| tier.factor)
    }
}

/// A higher price for long prompts. It applies to the whole request, not only to the excess.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PriceTier {
    /// The largest prompt that pays the base price.
    pub above: Tokens,
    /// The multiple of the base price that a larger prompt pays.
    pub factor: f64,
}

impl Default for Prices {
    fn default() -> Self {
        let cache_life = Some(Duration::from_secs(300));
        Self {
            cache_read: 0.1,
            cache_write: 1.25,
            output: 5.0,
            cache_life,
            input_usd: None,
            tier: None,
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(default)]
struct StoredPrices {
    cache_read: Option<f64>,
    cache_write: Option<f64>,
    output: Option<f64>,
    cache_life_ms: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    input_usd: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tier: Option<PriceTier>,
}

impl Default for StoredPrices {
    fn default() -> Self {
        Prices::default().into()
    }
}

impl From<Prices> for StoredPrices {
    fn from(prices: Prices) -> Self {
        let finite = |price: f64| price.is_finite().then_some(price);
        let millis = |life: Duration| life.as_millis().try_into().unwrap_or(u64::MAX);
        Self {
            cache_read: finite(prices.cache_read),
            cache_write: finite(prices.cache_write),
            output: finite(prices.output),
            cache_life_ms: prices.cache_life.map(millis),
            input_usd: prices.input_usd.and_then(finite),
            tier: prices.tier,
        }
    }
}

impl From<StoredPrices> for Prices {
    fn from(stored: StoredPrices) -> Self {
        let default = Self::default();
        Self {
            cache_read: stored.cache_read.unwrap_or(default.cache_read),
            cache_write: stored.cache_write.unwrap_or(default.cache_write),
            output: stored.output.unwrap_or(default.output),
            cache_life: stored.cache_life_ms.map(Duration::from_millis),
            input_usd: stored.input_usd,
            tier: stored.tier,
        }
    }
}
