//! The stored part of a state: what stands in place of parts of a history.

use std::{ops::RangeInclusive, sync::Arc};

use ctxkit_compact::internal::EngineMemory;
use ctxkit_core::{ModelId, Pin, internal::fingerprint::Fingerprint};
use ctxkit_thread::{
    Change, EntryId, EntryKind, Importer, View,
    internal::{Gauge, RestoredSummary, Stretch, ViewInternals as _},
};
use serde::{Deserialize, Serialize};

use super::marks::{Mark, Prefixes};

/// How many marks are kept. An edit that lies before them all is taken to change the whole history.
const MARKS: usize = 16;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Record {
    /// The model and the preamble of the last request.
    pub(super) model: Option<ModelId>,
    pub(super) preamble: Fingerprint,
    /// Starts of the last histories, in rising order of length. The last is all of the newest.
    pub(super) marks: Vec<Mark>,
    pub(super) summary: Option<Summary>,
    pub(super) changes: Vec<Made>,
    pub(super) without_reasoning: Vec<RangeInclusive<EntryId>>,
    pub(super) has_cleared: bool,
    /// Whether the last request changed something that the one before it had sent.
    pub(super) was_rewrite: bool,
    /// The pins that were added, by id. One that has left the view keeps only its id.
    pub(super) pins: Vec<(EntryId, Option<Pin>)>,
    pub(super) gauge: Gauge,
    pub(super) memory: EngineMemory,
}

/// The summary in force. It stands for as long as the history starts with `span`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Summary {
    pub(super) span: Mark,
    pub(super) restored: RestoredSummary,
    /// The messages of the span that have to be read again, in rising order.
    pub(super) stretches: Vec<Stretch>,
}

/// A change, the length of the history when it was made, and the hash of the block that it names.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Made(Change, usize, Fingerprint);

impl Made {
    pub(super) fn change(&self) -> &Change {
        &self.0
    }

    /// Whether it still holds for a history of `len` messages, of which the first `known` are as
    /// they were. Going back to before a change undoes it.
    pub(super) fn stands(&self, view: &View, len: usize, known: usize) -> bool {
        let Self(change, at, hash) = self;
        let is_same = || change.part().is_some() && *at <= len && *hash == target(view, change);
        *at <= known || is_same()
    }
}

impl Record {
    /// How many messages at the start of the history an earlier request had too.
    pub(super) fn known(&self, prefixes: &Prefixes) -> usize {
        self.marks.iter().rfind(|mark| prefixes.has(**mark)).map_or(0, |mark| mark.len)
    }

    /// The length of the last history.
    pub(super) fn last_len(&self) -> usize {
        self.marks.last().map_or(0, |mark| mark.len)
    }

    /// Notes a request for a history of `len` messages. Some hosts end each request with a line
    /// that they then drop, so the history without its last message gets a mark too.
    pub(super) fn mark(&mut self, prefixes: &Prefixes, len: usize) {
        let shorter = len.saturating_sub(1);
        self.marks.retain(|mark| mark.len < shorter && prefixes.has(*mark));
        self.marks.extend([prefixes.mark(shorter), prefixes.mark(len)]);
        self.marks.drain(..self.marks.len().saturating_sub(MARKS));
    }

    /// Notes changes that were just made to the view of a history of `len` messages. Says whether
    /// the view now differs from one that is built from this record.
    pub(super) fn note<'a>(
        &mut self,
        changes: impl IntoIterator<Item = &'a Change>,
        view: &View,
        importer: &Importer,
        prefixes: &Prefixes,
        len: usize,
    ) -> bool {
        let mut has_removed = false;
        for change in changes {
            match change {
                Change::DropReasoning(_) => {}
                Change::Summarize { through, text } => {
                    // A message that the last summary kept may be all that this one adds. What
                    // that summary replaced after the message is still gone.
                    let earlier = self.summary.as_ref().map(|it| it.restored.through);
                    let through = earlier.map_or(*through, |earlier| earlier.max(*through));
                    self.summary = Summary::of(view, importer, through, text.clone(), prefixes);
                    let is_kept = |id| id != EntryId::SUMMARY && view.item(id).is_some();
                    let stays = |id: EntryId| id > through || is_kept(id);
                    self.changes.retain(|made| stays(made.change().entry()));
                    has_removed = true;
                }
                _ => {
                    self.changes.push(Made(change.clone(), len, target(view, change)));
                    has_removed |= change.part().is_none();
                }
            }
        }
        self.without_reasoning = view.without_reasoning();
        self.has_cleared = view.has_cleared();
        // Which of two calls with one id is renamed depends on what else is in the view.
        let has_repairs = || view.items().iter().any(|item| !item.repairs().is_empty());
        self.note_pins(view) || has_removed && has_repairs()
    }

    /// Says whether a pin has left the view.
    fn note_pins(&mut self, view: &View) -> bool {
        let mut has_left = false;
        for (id, pin) in &mut self.pins {
            has_left |= pin.take_if(|_| view.item(*id).is_none()).is_some();
        }
        has_left
    }
}

impl Summary {
    fn of(
        view: &View,
        importer: &Importer,
        through: EntryId,
        text: Arc<str>,
        prefixes: &Prefixes,
    ) -> Option<Self> {
        let covered = view.items().iter().take_while(|item| item.id() <= through);
        let kept =
            covered.filter(|item| matches!(item.kind(), EntryKind::Message | EntryKind::Note));
        let kept: Vec<_> = kept.map(|item| item.id()).collect();
        // If the user's later messages are taken back, this one is the latest again.
        let last_said = view.user_messages().map(|(id, _)| id).rfind(|id| *id <= through);

        let entries = kept.iter().copied().chain(last_said).chain([through]);
        let mut stretches: Vec<_> = entries.filter_map(|id| importer.stretch_of(id)).collect();
        stretches.sort_by_key(|stretch| (stretch.start, stretch.end));
        stretches.dedup();
        let newest = view.unseen().first().filter(|item| item.kind() == EntryKind::Step);
        let made_after = newest.map(|step| step.id());
        let span = prefixes.mark(stretches.last()?.end);
        Some(Self {
            span,
            restored: RestoredSummary { text, through, kept, made_after },
            stretches,
        })
    }
}

/// The hash of the block that `change` names.
fn target(view: &View, change: &Change) -> Fingerprint {
    Fingerprint::of(change.part().and_then(|id| view.part(id)).map(|part| part.original()))
}
