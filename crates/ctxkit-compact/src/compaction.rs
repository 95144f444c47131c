use std::{fmt, sync::Arc};

use ctxkit_core::{Tokens, Usage};
use ctxkit_thread::{Breakdown, Change};
use serde::Serialize;

use crate::{Reason, SummaryError, error::Largest};

/// What a [`Compactor`](crate::Compactor) did, and why.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Compaction {
    /// The plans that changed something, in order.
    pub actions: Vec<Action>,
    /// What the host may want to show or log.
    pub warnings: Vec<Warning>,
    /// What summaries cost, failed ones included.
    pub usage: Usage,
}

/// A plan that was applied. It displays as one line for a person.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Action {
    /// What changed.
    pub changes: Arc<[Change]>,
    /// Why.
    pub reason: Reason,
    /// The request's size before.
    pub before: Tokens,
    /// The request's size after.
    pub after: Tokens,
    /// Whether it has a summary that was made without a model.
    pub is_digest: bool,
}

impl Action {
    /// Whether it clears anything.
    pub fn is_clear(&self) -> bool {
        self.changes.iter().any(|change| matches!(change, Change::Clear { .. }))
    }

    /// Whether it has a summary, by a model or not.
    pub fn is_summary(&self) -> bool {
        self.changes.iter().any(|change| matches!(change, Change::Summarize { .. }))
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let deed = |change: &Change| match change {
            Change::Clear { .. } => "cleared",
            Change::Shorten { .. } | Change::Arguments { .. } => "shortened",
            Change::DropImages { .. } => "dropped the images of",
            Change::Summarize { .. } => "",
            _ => "dropped",
        };
        for alike in self.changes.chunk_by(|a, b| deed(a) == deed(b)) {
            match (deed(&alike[0]), alike.len()) {
                ("", _) if self.is_digest => f.write_str("made a digest, ")?,
                ("", _) => f.write_str("summarized, ")?,
                (deed, 1) => write!(f, "{deed} 1 item, ")?,
                (deed, count) => write!(f, "{deed} {count} items, ")?,
            }
        }
        write!(f, "from {} to {} tokens: {}", self.before, self.after, self.reason)
    }
}

/// Something that did not stop the request, but makes the thread worse or dearer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Warning {
    /// A summary failed and changed nothing. The next try waits.
    SummaryFailed(SummaryError),
    /// Instructions and tool definitions, which no compaction removes, fill over half the window.
    #[non_exhaustive]
    Crowded {
        /// Their count, by source.
        fixed: Breakdown,
        /// The window.
        window: Tokens,
    },
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::SummaryFailed(error) => write!(f, "no summary was made: {error}"),
            Self::Crowded { fixed, window } => write!(
                f,
                "instructions and tools take {} of the window's {window} tokens{}",
                fixed.total(),
                Largest(fixed)
            ),
        }
    }
}
