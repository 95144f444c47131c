use std::sync::Arc;

use ctxkit_core::{
    Tokens, Usage,
    internal::{fingerprint::Fingerprint, trace},
};
use ctxkit_thread::{EntryId, Item, Part, View};
use serde::{Deserialize, Serialize};
use tracing::Instrument as _;

use crate::{Span, Summarizer, SummaryError};

/// A summary that has to be written. It owns all that it needs, so it can run on any task or thread.
#[derive(Clone, Debug)]
#[must_use = "the summary is written only if the job is run"]
pub struct SummaryJob {
    pub(super) span: Span,
    pub(super) prefix: Prefix,
    pub(super) summarizer: Arc<dyn Summarizer>,
}

impl SummaryJob {
    /// What the summary will replace.
    pub fn span(&self) -> &Span {
        &self.span
    }

    /// Has the configured [`Summarizer`] write it.
    pub async fn run(self) -> Summarized {
        let mut spent = Usage::default();
        let traced = trace::summary(self.span.messages.len());
        let narrative =
            self.summarizer.summarize(&self.span, &mut spent).instrument(traced.clone()).await;
        if narrative.is_err() {
            trace::fail(&traced, "summary_failed");
        }
        self.written(narrative, spent)
    }

    /// The result of this job, for a host that has written the narrative by other means.
    pub fn written(self, narrative: Result<String, SummaryError>, spent: Usage) -> Summarized {
        Summarized { prefix: self.prefix, narrative, spent }
    }
}

/// The result of a [`SummaryJob`]. It can be stored, or sent to another process.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[must_use = "hand it back, or the summary is lost"]
pub struct Summarized {
    pub(super) prefix: Prefix,
    pub(super) narrative: Result<String, SummaryError>,
    pub(super) spent: Usage,
}

/// The start of the view that a summary tells of.
///
/// It is known by what was logged and not by what is shown, so a narrative stays true when results
/// are cleared while it is being written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Prefix {
    pub(super) through: EntryId,
    hash: Fingerprint,
}

impl Prefix {
    pub(super) fn of(view: &View, through: EntryId) -> Self {
        let told = Self::items(view, through).filter(|item| item.pin().is_none());
        Self { through, hash: Fingerprint::of(told.flat_map(Item::parts).map(Part::original)) }
    }

    pub(super) fn stands(&self, view: &View) -> bool {
        view.item(self.through).is_some() && *self == Self::of(view, self.through)
    }

    pub(super) fn count(&self, view: &View) -> Tokens {
        Self::items(view, self.through).map(Item::tokens).sum()
    }

    fn items(view: &View, through: EntryId) -> impl Iterator<Item = &Item> {
        view.items().iter().take_while(move |item| item.id() <= through)
    }
}
