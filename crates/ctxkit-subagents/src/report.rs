use std::{fmt, sync::Arc};

use ctxkit_compact::{Totals, internal::abridge};
use ctxkit_core::{
    Estimate, Spending, TokenCounter, Tokens, ToolContext, ToolOutput, Touch, Usage,
    internal::fill_inline, quote,
};
use ctxkit_thread::{Thread, ThreadId};
use serde::Serialize;
use xxhash_rust::xxh3::xxh3_64;

use crate::SubagentWording;

/// How many changed files the parent's model is told of by name.
const MAX_NAMED: usize = 50;
/// The most of a failure's cause that is kept. A provider may send a whole page.
const MAX_CAUSE: Tokens = Tokens::new(300);
/// Texts that are joined can count a little more than they did apart.
const SEAMS: Tokens = Tokens::new(8);

/// What came of a run. It is all that a parent learns of its child.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// How it ended.
    pub outcome: Outcome,
    /// The last thing that the model said. Unless the outcome is [`Done`](Outcome::Done), this is
    /// no answer.
    pub text: String,
    /// The files that were changed, from the workspace's root.
    pub changed: Vec<Arc<str>>,
    /// The thread that has the whole run, if one was started. Its id is random, so no model is told it.
    pub thread: Option<ThreadId>,
    /// What the run spent, with its summaries and its children.
    pub usage: Usage,
    /// The same by purpose and by model, and in money.
    pub spending: Spending,
    /// The run's own requests, compaction, time and cost. Its children's are in their threads.
    pub totals: Totals,
    /// What the parent's model can call that thread, if it has a tool that reads threads.
    #[serde(skip)]
    pub(crate) name: Option<ChildName>,
}

/// A name for a child's thread that is the same in every run: a hash of its prompt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ChildName(u32);

impl ChildName {
    const PREFIX: &str = "subagent-";

    pub(crate) fn of(prompt: &str) -> Self {
        Self(xxh3_64(prompt.as_bytes()) as u32)
    }

    pub(crate) fn parse(text: &str) -> Option<Self> {
        u32::from_str_radix(text.strip_prefix(Self::PREFIX)?, 16).ok().map(Self)
    }
}

impl fmt::Display for ChildName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:08x}", Self::PREFIX, self.0)
    }
}

impl Report {
    /// A report of a run that changed and spent nothing.
    pub fn new(outcome: Outcome, text: impl Into<String>) -> Self {
        let (text, usage) = (text.into(), Usage::default());
        Self {
            outcome,
            text,
            changed: Vec::new(),
            spending: Spending::default(),
            totals: Totals::default(),
            thread: None,
            usage,
            name: None,
        }
    }

    /// What the parent's model reads, in other words than those of `ToolOutput::from`.
    ///
    /// It is an error unless the outcome is [`Done`](Outcome::Done). Either way the changed files
    /// and the usage are among its effects.
    pub fn into_output(self, wording: &SubagentWording) -> ToolOutput {
        let is_done = self.outcome == Outcome::Done;
        let mut sections = vec![match is_done {
            true => wording.report.to_string(),
            false => fill_inline(&wording.unfinished, &[("outcome", &self.outcome)]),
        }];
        let name = self.name.map(|name| name.to_string());
        let thread = name.as_deref().map(|name| ("thread", name));
        if thread.is_some() || !self.text.trim().is_empty() {
            let tag = if is_done { "report" } else { "unfinished" };
            sections.push(quote(tag, thread.as_slice(), &self.text));
        }
        if !self.changed.is_empty() {
            let named = &self.changed[..self.changed.len().min(MAX_NAMED)];
            sections.push(fill_inline(&wording.changed, &[("count", &self.changed.len())]));
            sections.push(quote("files", &[], &named.join("\n")));
        }
        let mut output = ToolOutput::from(sections.join("\n"));
        output.is_error = !is_done;
        output.effects.touched = self.changed.into_iter().map(Touch::changed).collect();
        output.effects.usage = self.usage;
        output.effects.spending = self.spending;
        output
    }

    pub(crate) fn having_spent(self, spending: Spending) -> Self {
        Self { usage: spending.usage(), spending, ..self }
    }

    pub(crate) fn failed(cause: impl fmt::Display) -> Self {
        Self::new(Outcome::Failed(cause.to_string()), "")
    }

    /// Keeps the two ends of a text that is over `budget`, and says where the whole of it is.
    pub(crate) fn bounded(
        mut self,
        budget: Tokens,
        counter: &dyn TokenCounter,
        wording: &SubagentWording,
    ) -> Self {
        if let Outcome::Failed(cause) = &mut self.outcome {
            *cause = abridge(cause, MAX_CAUSE, counter).into_owned();
        }
        if ctxkit_compact::internal::head(&self.text, budget, counter).len() < self.text.len() {
            let mut marker = fill_inline(&wording.shortened, &[("bytes", &self.text.len())]);
            marker
                .extend(self.name.map(|name| fill_inline(&wording.whole_in, &[("thread", &name)])));
            let room = budget - counter.text(&marker) - SEAMS;
            self.text = format!("{}\n{marker}", abridge(&self.text, room, counter));
        }
        self
    }
}

impl From<Report> for ToolOutput {
    fn from(report: Report) -> Self {
        report.into_output(&SubagentWording::default())
    }
}

/// A run that gave no answer. It displays as its [`Outcome`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", report.outcome)]
#[non_exhaustive]
pub struct Unfinished {
    /// Why not, and what the run spent.
    pub report: Box<Report>,
}

impl From<Report> for Unfinished {
    fn from(report: Report) -> Self {
        Self { report: Box::new(report) }
    }
}

/// How a run ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outcome {
    /// The model gave its answer.
    Done,
    /// The model ended without saying anything.
    Silent,
    /// The model's answer was cut off by its output limit.
    CutOff,
    /// It was stopped at its limit of so many steps.
    OutOfSteps(usize),
    /// It was stopped at its limit of so many tokens.
    OutOfTokens(Tokens),
    /// It was cancelled.
    Cancelled,
    /// It could not start or go on, for this cause.
    Failed(String),
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Done => f.write_str("done"),
            Self::Silent => f.write_str("failed: the model ended without an answer"),
            Self::CutOff => f.write_str("incomplete: the answer was cut off"),
            Self::OutOfSteps(limit) => {
                write!(f, "incomplete: stopped at the limit of {limit} steps")
            }
            Self::OutOfTokens(limit) => {
                write!(f, "incomplete: stopped at the limit of {limit} tokens")
            }
            Self::Cancelled => f.write_str("cancelled"),
            Self::Failed(cause) => write!(f, "failed: {cause}"),
        }
    }
}

/// The token counter of the caller's thread.
pub(crate) fn counter(caller: &ToolContext) -> &dyn TokenCounter {
    match caller.get::<Thread>() {
        Some(thread) => &**thread.view().counter(),
        None => &Estimate,
    }
}
