//! What to do about a request that the provider refused.

use ctxkit_core::{Limits, LlmError, Tokens};
use ctxkit_thread::{
    Change, EntryId, Item, Source, Thread, View,
    internal::{Cause, Gauge, ThreadInternals as _, ViewInternals as _},
};
use serde::{Deserialize, Serialize};

/// As much of a request as it takes to judge its refusal, with no thread at hand.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Sent {
    /// Our counts of the view, and of the transient text after it.
    pub(super) count: Tokens,
    pub(super) transient: Tokens,
    pub(super) bytes: u64,
    pub(super) gauge: Gauge,
    pub(super) declared: Limits,
    pub(super) has_reasoning: bool,
    pub(super) has_media: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Remedy {
    Calibrate(Gauge),
    DropReasoning,
    DropMedia,
}

impl Sent {
    pub(super) fn of(view: &View, transient: Tokens) -> Self {
        Self {
            count: view.count(),
            transient,
            bytes: view.bytes(),
            gauge: *view.gauge(),
            declared: view.model().limits,
            has_reasoning: !view.breakdown()[Source::Reasoning].is_zero(),
            has_media: view.has_media(),
        }
    }

    pub(super) fn remedy(&self, error: &LlmError) -> Option<Remedy> {
        match error {
            LlmError::Overflow(overflow) => {
                let (mut gauge, count) = (self.gauge, self.count + self.transient);
                let helps = gauge.overflowed(count, self.bytes, *overflow, self.declared);
                helps.then_some(Remedy::Calibrate(gauge))
            }
            LlmError::StaleReasoning(_) => self.has_reasoning.then_some(Remedy::DropReasoning),
            LlmError::RefusedMedia(_) => self.has_media.then_some(Remedy::DropMedia),
            _ => None,
        }
    }
}

impl Remedy {
    pub(super) fn apply(self, thread: &mut Thread) {
        let changes = match self {
            Self::Calibrate(gauge) => return thread.set_gauge(gauge),
            Self::DropReasoning => vec![Change::DropReasoning(EntryId::SUMMARY)],
            // The provider has taken the older media before, so the new is blamed first.
            Self::DropMedia => match without_media(thread.view().unseen()) {
                changes if changes.is_empty() => without_media(thread.view().seen()),
                changes => changes,
            },
        };
        let cause = Cause { reason: "the provider refused it".into(), ..Cause::default() };
        let changed = thread.change_because(changes.into(), cause);
        debug_assert_eq!(changed, Ok(()), "no rule protects reasoning or refused media");
    }
}

fn without_media(items: &[Item]) -> Vec<Change> {
    let parts = items.iter().flat_map(Item::parts);
    let with_media = parts.filter(|part| part.shown().is_some_and(|it| it.media_count() > 0));
    with_media.map(|part| Change::RefusedMedia(part.id())).collect()
}
