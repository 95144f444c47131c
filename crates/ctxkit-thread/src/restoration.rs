//! What a state of `manage` keeps of a view, so that it can be made again.

use std::{ops::RangeInclusive, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::{Change, EntryId};

/// Changes that the provider has already seen. Making them again is no rewrite, so it costs no
/// reasoning and no cache. A change that no longer applies is skipped.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Restoration {
    /// The summary.
    pub summary: Option<RestoredSummary>,
    /// Changes to parts, and entries to drop.
    pub changes: Vec<Change>,
    /// The entries whose reasoning was removed.
    pub without_reasoning: Vec<RangeInclusive<EntryId>>,
    /// What [`has_cleared`](crate::internal::ViewInternals::has_cleared) said.
    pub has_cleared: bool,
}

/// A summary, with all that decided what it left in the view.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RestoredSummary {
    /// All that the model reads of it.
    pub text: Arc<str>,
    /// The last entry that it replaces.
    pub through: EntryId,
    /// The entries up to that one, other than pins, that stay.
    pub kept: Vec<EntryId>,
    /// The newest reply at the time that it was made.
    pub made_after: Option<EntryId>,
}
