use std::{iter::Sum, ops};

use ctxkit_core::Tokens;
use serde::{Serialize, Serializer};

/// What one request, or a sum of many, cost and lost.
///
/// A request that cannot fit is priced as if it were sent, so that failing saves nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Score {
    /// How many requests this covers.
    pub requests: usize,
    /// Their size, summed.
    pub tokens: Tokens,
    /// The size of the largest.
    pub peak: Tokens,
    /// The part of `tokens` that was read from the prompt cache.
    pub cached: Tokens,
    /// The price, summaries and re-reads included, as so many uncached input tokens.
    pub cost: Tokens,
    /// The part of `cost` that paid for summaries.
    pub summary_cost: Tokens,
    /// The part of `cost` that paid for re-reads: one more request for each, and the text that it
    /// fetches, which stays in the requests until the next rewrite.
    pub reread_cost: Tokens,
    /// Recorded replies with an edit, which has to quote a text that had come up before.
    pub edits: usize,
    /// The `edits` whose text had left the request, so that the agent would have had to read it
    /// again. This guards against saving money by forgetting, and says nothing of task success.
    pub rereads: usize,
    /// Requests that do not start with the whole of the one before.
    pub rewrites: usize,
    /// Requests before which results were cleared.
    pub clears: usize,
    /// Requests before which a summary or a digest was made.
    pub summaries: usize,
    /// Summaries that were asked of the summarizer, in vain.
    pub failed_summaries: usize,
    /// Requests that the strategy could not bring within the model's limits.
    pub cannot_fit: usize,
    /// Requests that a provider would reject for their shape, such as a call without its result.
    pub invalid: usize,
    /// Requests without the user's latest message, word for word.
    pub task_lost: usize,
}

impl Score {
    /// How often a request could not fit, was invalid or lost the task.
    pub fn violations(&self) -> usize {
        self.cannot_fit + self.invalid + self.task_lost
    }

    /// Every figure with its name, in the order of the JSON and the CSV.
    pub(crate) fn columns(&self) -> [(&'static str, serde_json::Value); 17] {
        [
            ("requests", self.requests.into()),
            ("tokens", self.tokens.get().into()),
            ("peak", self.peak.get().into()),
            ("cached", self.cached.get().into()),
            ("cost", self.cost.get().into()),
            ("summary_cost", self.summary_cost.get().into()),
            ("reread_cost", self.reread_cost.get().into()),
            ("edits", self.edits.into()),
            ("rereads", self.rereads.into()),
            ("rewrites", self.rewrites.into()),
            ("clears", self.clears.into()),
            ("summaries", self.summaries.into()),
            ("failed_summaries", self.failed_summaries.into()),
            ("violations", self.violations().into()),
            ("cannot_fit", self.cannot_fit.into()),
            ("invalid", self.invalid.into()),
            ("task_lost", self.task_lost.into()),
        ]
    }
}

impl Serialize for Score {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.columns())
    }
}

impl ops::Add for Score {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self {
            requests: self.requests + other.requests,
            tokens: self.tokens + other.tokens,
            peak: self.peak.max(other.peak),
            cached: self.cached + other.cached,
            cost: self.cost + other.cost,
            summary_cost: self.summary_cost + other.summary_cost,
            reread_cost: self.reread_cost + other.reread_cost,
            edits: self.edits + other.edits,
            rereads: self.rereads + other.rereads,
            rewrites: self.rewrites + other.rewrites,
            clears: self.clears + other.clears,
            summaries: self.summaries + other.summaries,
            failed_summaries: self.failed_summaries + other.failed_summaries,
            cannot_fit: self.cannot_fit + other.cannot_fit,
            invalid: self.invalid + other.invalid,
            task_lost: self.task_lost + other.task_lost,
        }
    }
}

impl Sum for Score {
    fn sum<I: Iterator<Item = Self>>(scores: I) -> Self {
        scores.fold(Self::default(), ops::Add::add)
    }
}
