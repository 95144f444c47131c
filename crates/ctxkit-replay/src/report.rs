mod chart;
pub mod drawing;
mod page;
mod table;

use std::collections::BTreeMap;

use ctxkit_core::Tokens;
use ctxkit_thread::{Breakdown, RepairKind, Source};
use serde::Serialize;
pub(crate) use table::{as_text, csv_of};

use crate::Score;

/// The scores of some runs under some policies.
///
/// It serializes as JSON, and can be written as CSV or as a page. All three are the same bytes
/// every time.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// Each policy's score over all runs, in the order in which the policies first appear.
    pub totals: Vec<Total>,
    /// The runs.
    pub runs: Vec<RunReport>,
}

impl Report {
    /// Sums up these runs.
    pub fn new(runs: impl IntoIterator<Item = RunReport>) -> Self {
        let runs: Vec<_> = runs.into_iter().collect();
        let mut totals = Vec::<Total>::new();
        for Outcome { total, .. } in runs.iter().flat_map(|run| &run.outcomes) {
            match totals.iter_mut().find(|known| known.policy == total.policy) {
                Some(known) => known.score = known.score + total.score,
                None => totals.push(total.clone()),
            }
        }
        Self { totals, runs }
    }

    /// A table with a row for each request, then a total for each run and policy, then a total for
    /// each policy. No cell is one that a spreadsheet would take for a formula.
    pub fn to_csv(&self) -> String {
        table::csv(self)
    }

    /// One page that draws the window over each run and compares the costs. It has no script and
    /// loads nothing. It quotes the start of each run's largest items.
    pub fn to_html(&self) -> String {
        page::page(self).into_string()
    }
}

/// A policy's score over many requests.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Total {
    /// The policy's name.
    pub policy: String,
    /// Its score.
    #[serde(flatten)]
    pub score: Score,
}

/// One run under each policy.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct RunReport {
    /// The run's name.
    pub run: String,
    /// The window that it was replayed in.
    pub window: Tokens,
    /// The largest prompt that this window takes.
    pub hard_limit: Tokens,
    /// How each policy did.
    pub outcomes: Vec<Outcome>,
    /// The ten largest blocks that were recorded, the largest first.
    pub largest: Vec<LargeItem>,
}

/// One run under one policy.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Outcome {
    /// The score of the whole run.
    #[serde(flatten)]
    pub total: Total,
    /// How often each fault of the recording was repaired.
    pub repairs: BTreeMap<RepairKind, usize>,
    /// Each different warning of the compactor's, such as why a summary failed.
    pub warnings: Vec<String>,
    /// The request before each recorded reply.
    pub by_request: Vec<Measure>,
}

/// One request under one policy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Measure {
    /// Its score.
    #[serde(flatten)]
    pub score: Score,
    /// Where its tokens come from.
    pub by_source: Breakdown,
}

/// A block that takes much of the window.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct LargeItem {
    /// Its size, whole.
    pub tokens: Tokens,
    /// The first request that could hold it, from one.
    pub request: usize,
    /// What kind of block it is.
    pub source: Source,
    /// The tool, for a call or a result.
    pub tool: Option<String>,
    /// The start of its text or, for a call or a result, of the arguments.
    pub excerpt: String,
}
