use std::fmt;

use ctxkit_core::LlmError;
use ctxkit_thread::{Breakdown, ThreadError};
use serde::{Deserialize, Serialize};

/// Why a thread could not be compacted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CompactError {
    /// The request is too large, and nothing more may be removed.
    #[error(transparent)]
    CannotFit(#[from] Box<CannotFit>),
    /// The plan breaks one of the thread's promises, and none of it was applied.
    #[error("the plan is invalid: {0}")]
    InvalidPlan(ThreadError),
    /// The thread has no request to make: it is empty, or calls await their results.
    #[error(transparent)]
    Thread(#[from] ThreadError),
    /// A summary that was asked for by hand failed, and changed nothing.
    #[error("no summary was made: {0}")]
    Summary(SummaryError),
}

/// Why no summary was made.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SummaryError {
    /// The model gave no reply.
    #[error(transparent)]
    Llm(#[from] LlmError),
    /// The reply had no text.
    #[error("the reply was empty")]
    Empty,
    /// The reply did not end by itself: it met the output limit, or a filter.
    #[error("the reply was cut off")]
    CutOff,
    /// The model called a tool. The call was not run.
    #[error("the model called a tool instead")]
    ToolCall,
    /// The request would not have become smaller.
    #[error("it was no smaller than what it would replace")]
    NoSmaller,
    /// There is too little before the part that has to stay.
    #[error("there is nothing to summarize yet")]
    NothingToSummarize,
}

/// A request that is above one of the model's limits.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub struct CannotFit {
    /// Which limit.
    pub unit: Unit,
    /// What the request needs.
    pub needed: u64,
    /// What the model takes.
    pub limit: u64,
    /// Our count of what could not be removed, by source.
    pub breakdown: Breakdown,
}

/// What a limit is measured in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Unit {
    /// Tokens of the prompt.
    Tokens,
    /// Bytes of the body.
    Bytes,
    /// Images in the request.
    Images,
}

impl fmt::Display for CannotFit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let unit = match self.unit {
            Unit::Tokens => "tokens",
            Unit::Bytes => "bytes",
            Unit::Images => "images",
        };
        let [needed, limit] = [self.needed, self.limit].map(crate::wording::number);
        write!(f, "the request needs {needed} {unit} and the model takes {limit}")?;
        Largest(&self.breakdown).fmt(f)
    }
}

/// Displays the largest source as the end of a sentence.
pub(crate) struct Largest<'a>(pub(crate) &'a Breakdown);

impl fmt::Display for Largest<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.iter().max_by_key(|(_, tokens)| *tokens) {
            Some((source, tokens)) => write!(f, ": the largest part is {source}, {tokens} tokens"),
            None => Ok(()),
        }
    }
}
