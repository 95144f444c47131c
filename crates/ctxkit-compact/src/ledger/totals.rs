use std::iter::Sum;

use ctxkit_core::Tokens;
use ctxkit_thread::Thread;
use serde::Serialize;

use super::{RequestRow, gather};

/// The sum of some [`RequestRow`]s. A figure that none of them has is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Totals {
    /// How many requests were answered.
    pub requests: usize,
    /// How many of them have no reported usage, and are therefore missing from the sizes and costs.
    pub unreported: usize,
    /// The largest prompt.
    pub peak: Option<Tokens>,
    /// The prompts' sizes.
    pub prompt: Option<Tokens>,
    /// The part of them that was read from the cache.
    pub cache_read: Option<Tokens>,
    /// The replies' sizes.
    pub output: Option<Tokens>,
    /// Blocks that were cleared.
    pub cleared: usize,
    /// Blocks that were shortened.
    pub shortened: usize,
    /// Entries that were dropped.
    pub dropped: usize,
    /// Summaries and digests.
    pub summaries: usize,
    /// Tool calls.
    pub tool_calls: usize,
    /// Calls of [`Recall`](crate::Recall).
    pub recalls: usize,
    /// The steps' time in milliseconds.
    pub ms: Option<u64>,
    /// The price, summaries included, as so many uncached input tokens.
    pub cost: Option<Tokens>,
    /// The price in millionths of a US dollar.
    pub micro_usd: Option<u64>,
}

impl Totals {
    /// The totals of what `thread` has logged since it was at `position`, with its present model.
    #[doc(hidden)]
    pub fn since(thread: &Thread, position: usize) -> Self {
        gather(thread, thread.events(position).collect()).iter().sum()
    }
}

impl<'a> Sum<&'a RequestRow> for Totals {
    fn sum<I: Iterator<Item = &'a RequestRow>>(rows: I) -> Self {
        let tokens = |a: Option<Tokens>, b| a.into_iter().chain(b).reduce(|a, b| a + b);
        let number = |a: Option<u64>, b| a.into_iter().chain(b).reduce(u64::saturating_add);
        rows.fold(Self::default(), |sum, row| Self {
            requests: sum.requests + 1,
            unreported: sum.unreported + usize::from(row.prompt.is_none()),
            peak: sum.peak.max(row.prompt),
            prompt: tokens(sum.prompt, row.prompt),
            cache_read: tokens(sum.cache_read, row.cache_read),
            output: tokens(sum.output, row.output),
            cleared: sum.cleared + row.cleared,
            shortened: sum.shortened + row.shortened,
            dropped: sum.dropped + row.dropped,
            summaries: sum.summaries + row.summaries,
            tool_calls: sum.tool_calls + row.tool_calls,
            recalls: sum.recalls + row.recalls,
            ms: number(sum.ms, row.step_ms),
            cost: tokens(sum.cost, row.cost),
            micro_usd: number(sum.micro_usd, row.micro_usd),
        })
    }
}
