use std::sync::Arc;

use serde::Serialize;

use crate::{Call, EntryId, PartId, Rule};

/// Why a thread refused an operation. The thread is unchanged.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ThreadError {
    /// These calls have no result yet.
    #[error("{} tool call(s) await a result: answer, deny or interrupt them", .0.len())]
    Pending(Vec<Call>),
    /// The call has a result already, or is not on this branch.
    #[error("call {0} does not await a result")]
    NotPending(PartId),
    /// There is nothing for the model to answer.
    #[error("the thread is empty: say something first")]
    Empty,
    /// The entry is not a message of the user's on this branch.
    #[error("entry {0} is not a message of the user's on this branch")]
    NoSuchMessage(EntryId),
    /// The current branch has no entry with this id.
    #[error("entry {0} is not on the current branch")]
    NoSuchEntry(EntryId),
    /// No abandoned branch ends at the entry.
    #[error("no abandoned branch ends at entry {0}")]
    NoSuchBranch(EntryId),
    /// A change would break one of the thread's promises.
    #[error("the change to entry {entry} is refused: {rule}")]
    Refused {
        /// What it would change.
        entry: EntryId,
        /// The rule that it breaks.
        rule: Rule,
    },
    /// A provider would reject a tool's definition.
    #[error("the tool {name:?} cannot be offered: {problem}")]
    InvalidTool {
        /// The tool's name.
        name: Arc<str>,
        /// What is wrong with it.
        problem: &'static str,
    },
    /// Stored events do not form a thread.
    #[error("event {position} of the log is damaged: {cause}")]
    Damaged {
        /// The place of the first bad event, from zero.
        position: usize,
        /// What is wrong with it.
        cause: String,
    },
}
