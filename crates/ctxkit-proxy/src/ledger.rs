//! What each request held and cost, beside an estimate of the other way to send it.

use std::{
    collections::{BTreeMap, VecDeque},
    fmt, ops,
    sync::{Mutex, PoisonError},
    time::Duration,
};

use ctxkit::{Managed, Model, Prices, Tokens, Usage, compact::Warning};
use ctxkit_replay::internal::drawing;
use serde::{Deserialize, Serialize};

/// How many of a conversation's requests are kept one by one. Its totals cover all of them.
const MAX_REQUESTS: usize = 300;

/// An amount of money.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Cost {
    /// The amount, as the number of uncached input tokens that it would buy.
    pub tokens: Tokens,
    /// The amount in US dollars, counting only the models whose price ctxkit knows.
    pub usd: f64,
}

impl Cost {
    fn of(usage: Usage, prices: Prices) -> Self {
        let tokens = prices.cost(usage);
        Self { tokens, usd: tokens.get() as f64 * prices.input_usd.unwrap_or_default() }
    }
}

impl ops::AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        self.tokens += other.tokens;
        self.usd += other.usd;
    }
}

/// The sums over some requests. It displays as one sentence for a person.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Totals {
    /// How many requests were answered.
    pub requests: u64,
    /// What the provider reported for them, cache hits included.
    pub usage: Usage,
    /// The cost with ctxkit, summaries included. It is an estimate if the proxy only observes.
    pub cost: Cost,
    /// The part of `cost` that paid for summaries.
    pub summaries: Cost,
    /// The cost without ctxkit, as if every request had fitted and had found the one before it in
    /// the cache. It is an estimate unless the proxy only observes.
    pub cost_without: Cost,
}

impl Totals {
    pub(crate) fn of_summary(usage: Usage, prices: Prices) -> Self {
        let cost = Cost::of(usage, prices);
        Self { cost, summaries: cost, ..Self::default() }
    }
}

impl ops::AddAssign for Totals {
    fn add_assign(&mut self, other: Self) {
        self.requests += other.requests;
        self.usage += other.usage;
        self.cost += other.cost;
        self.summaries += other.summaries;
        self.cost_without += other.cost_without;
    }
}

impl fmt::Display for Totals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.requests == 0 {
            return f.write_str("no request was managed");
        }
        let (with, without) = (self.cost.tokens, self.cost_without.tokens);
        let plural = if self.requests == 1 { "" } else { "s" };
        write!(f, "{} request{plural}: {with} input tokens' worth with ctxkit", self.requests)?;
        write!(f, ", of which {} for summaries, and {without} without", self.summaries.tokens)?;
        if self.cost.usd > 0.0 {
            write!(f, " (${:.2} and ${:.2})", self.cost.usd, self.cost_without.usd)?;
        }
        let change =
            100.0 * with.get().abs_diff(without.get()) as f64 / without.get().max(1) as f64;
        write!(f, ", or about {change:.0}% {}", if with > without { "more" } else { "less" })
    }
}

/// The totals of a proxy since it started.
#[derive(Default)]
pub(crate) struct RunningTotals(Mutex<Totals>);

impl RunningTotals {
    pub(crate) fn add(&self, totals: Totals) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) += totals;
    }

    pub(crate) fn get(&self) -> Totals {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One request: what it held, what was removed from it and why, and what it cost.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct RequestReport {
    /// Its place in the conversation, from one.
    pub number: u64,
    /// How many messages the client sent.
    pub messages: usize,
    /// The predicted size of the edited request.
    pub size: Tokens,
    /// The part of `size` that repeats the start of the request before.
    pub repeated: Tokens,
    /// How much smaller it is than the request that the client sent.
    pub removed: Tokens,
    /// Our count of it by source, such as `results`, `tools` or `summary`. Unlike `size`, this is
    /// not corrected by what the provider has reported.
    pub by_source: BTreeMap<String, Tokens>,
    /// What was done to it and why, a sentence each.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub actions: Vec<String>,
    /// Whether tool results were cleared for it.
    pub is_cleared: bool,
    /// Whether a summary or a digest entered it.
    pub is_summarized: bool,
    /// Whether the provider answered it with an error.
    pub is_refused: bool,
    /// What the provider counted, if it said.
    pub usage: Option<Usage>,
    /// As [`Totals::cost`].
    pub cost: Tokens,
    /// As [`Totals::cost_without`].
    pub cost_without: Tokens,
}

/// Which version of a request the provider got.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sent {
    Edited,
    Original,
}

/// The requests of one conversation.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Ledger {
    pub(crate) model: String,
    pub(crate) hard_limit: Tokens,
    pub(crate) totals: Totals,
    pub(crate) requests: VecDeque<RequestReport>,
    /// How much has been removed from the history so far.
    removed: Tokens,
    /// The size that the last answered request had without ctxkit, and whether it used the cache.
    last_size: Tokens,
    was_cached: bool,
}

impl Ledger {
    /// An empty ledger that goes on from where this one was at `messages` messages.
    pub(crate) fn fork(&self, messages: usize) -> Self {
        let last = self.requests.iter().rfind(|request| request.messages <= messages);
        let removed = last.map_or(self.removed, |last| last.removed);
        let last_size = last.map_or(self.last_size, |last| last.size + last.removed);
        Self { removed, last_size, was_cached: self.was_cached, ..Self::default() }
    }

    /// The number of the newest request.
    pub(crate) fn latest(&self) -> u64 {
        self.requests.back().map_or(0, |request| request.number)
    }

    /// Notes a request that is about to be sent, after a pause, and gives its number.
    pub(crate) fn open(
        &mut self,
        managed: &Managed,
        messages: usize,
        model: &Model,
        pause: Duration,
    ) -> u64 {
        let overview = managed.overview();
        self.removed += overview.actions.iter().map(|action| action.before - action.after).sum();
        if managed.edits().is_empty() {
            self.removed = Tokens::ZERO;
        }
        self.was_cached &= model.prices.cache_life.is_none_or(|life| pause <= life);
        self.model = model.id.name.chars().take(200).collect();
        self.hard_limit = overview.limits.hard_limit();
        let summaries = Totals::of_summary(overview.spent, model.prices);
        self.totals += summaries;

        let layers =
            drawing::LAYERS.iter().map(|(source, name)| (name, overview.breakdown[*source]));
        let layers = layers.filter(|(_, tokens)| !tokens.is_zero());
        let actions = overview.actions.iter().map(ToString::to_string);
        let repairs = overview.repairs.iter().map(|repair| format!("repaired: {}", repair.kind));
        let is_failure = |it: &&Warning| matches!(it, Warning::SummaryFailed(_));
        let failures = overview.warnings.iter().filter(is_failure).map(ToString::to_string);
        let number = self.latest() + 1;
        if self.requests.len() == MAX_REQUESTS {
            self.requests.pop_front();
        }
        self.requests.push_back(RequestReport {
            number,
            messages,
            size: overview.size,
            repeated: overview.cached,
            removed: self.removed,
            by_source: layers.map(|(name, tokens)| (name.to_string(), tokens)).collect(),
            actions: actions.chain(failures).chain(repairs.take(10)).collect(),
            is_cleared: overview.actions.iter().any(|action| action.is_clear()),
            is_summarized: overview.actions.iter().any(|action| action.is_summary()),
            cost: summaries.cost.tokens,
            ..RequestReport::default()
        });
        number
    }

    pub(crate) fn refused(&mut self, number: u64) {
        if let Some(request) = self.requests.iter_mut().rfind(|it| it.number == number) {
            request.is_refused = true;
        }
    }

    /// Prices a request that was answered, and gives what that adds to the totals.
    pub(crate) fn answered(
        &mut self,
        number: u64,
        reported: Option<Usage>,
        sent: Sent,
        prices: Prices,
    ) -> Totals {
        let Some(request) = self.requests.iter_mut().rfind(|it| it.number == number) else {
            return Totals::default();
        };
        let unsent = if sent == Sent::Edited { Tokens::ZERO } else { request.removed };
        let usage = reported.unwrap_or_else(|| Usage::new(request.size + unsent, 0));
        let is_cached = self.was_cached || !usage.cache_read.is_zero();
        // The version that was not sent gets the same reply, and a cache if the provider has one.
        let estimate = |prompt: Tokens, repeated: Tokens| {
            let read = if is_cached { repeated.min(prompt) } else { Tokens::ZERO };
            let written = if usage.cache_write.is_zero() { Tokens::ZERO } else { prompt - read };
            Usage::new(prompt, usage.output).with_cache(read, written)
        };
        let mut summary = Usage::default();
        let (with, without) = match sent {
            _ if request.removed.is_zero() => (usage, usage),
            Sent::Edited => (usage, estimate(usage.prompt + request.removed, self.last_size)),
            Sent::Original => {
                // The prediction has never been corrected, since no edited request was counted.
                let scale = usage.prompt.get() as f64 / (request.size + unsent).get() as f64;
                let with = estimate(request.size.scale(scale), request.repeated.scale(scale));
                if request.is_summarized {
                    let before = self.hard_limit.min(self.last_size);
                    summary = estimate(before, before);
                    summary.output = request.by_source.get("summary").copied().unwrap_or_default();
                }
                (with, usage)
            }
        };
        let mut added = Totals::of_summary(summary, prices);
        added += Totals {
            requests: 1,
            usage: reported.unwrap_or_default(),
            cost: Cost::of(with, prices),
            summaries: Cost::default(),
            cost_without: Cost::of(without, prices),
        };
        request.usage = reported;
        request.cost += added.cost.tokens;
        request.cost_without = added.cost_without.tokens;
        self.last_size = without.prompt;
        self.was_cached = !(usage.cache_read + usage.cache_write).is_zero();
        self.totals += added;
        added
    }
}
