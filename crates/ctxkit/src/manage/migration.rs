//! States of format 1, which have no version field.

use ctxkit_compact::{Backoff, internal::EngineMemory};
use ctxkit_core::{
    HostMessage, LlmError, ModelId, Overflow, Tokens, Usage, internal::fingerprint::KeyOrder,
};
use ctxkit_thread::{
    Change, EntryId, ThreadError,
    internal::{Gauge, ThreadInternals as _},
};
use serde::{Deserialize, Serialize};

use super::{
    marks::{Mark, Prefixes},
    mirror::{Mirror, Source},
    record::Record,
};

/// Its hashes can be checked only against the history, so it is migrated by the first `manage`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct FormatOne {
    pub(super) model: Option<ModelId>,
    pub(super) marks: Vec<Mark>,
    pub(super) checkpoints: Vec<Checkpoint>,
    pub(super) gauge: Gauge,
    pub(super) backoff: Backoff,
    /// Our count of the last request, and what came of it.
    pub(super) sent: Tokens,
    pub(super) outcome: Option<Outcome>,
}

/// Changes that were made when the history was the one that `at` names.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Checkpoint {
    at: Mark,
    changes: Vec<Change>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Outcome {
    Answered(Usage),
    Overflowed { used: Option<Tokens>, limit: Option<Tokens> },
    StaleReasoning,
}

impl FormatOne {
    /// Notes a refusal of the last request, and says whether it is of a kind that has a remedy.
    pub(super) fn recover(&mut self, error: &LlmError) -> bool {
        let outcome = match *error {
            LlmError::Overflow(Overflow { used, limit, .. }) => Outcome::Overflowed { used, limit },
            LlmError::StaleReasoning(_) => Outcome::StaleReasoning,
            _ => return false,
        };
        self.outcome = Some(outcome);
        true
    }

    /// Makes the changes of each checkpoint in its place, and records the result in today's form.
    pub(super) fn migrate<M: HostMessage>(
        &self,
        source: &Source<'_, M>,
        prefixes: &Prefixes,
        memory: EngineMemory,
    ) -> Result<Record, ThreadError> {
        // A host's own type was hashed by its `fingerprint` if it had one, and else as it is read.
        let old = [KeyOrder::AsGiven, KeyOrder::Sorted].map(|order| {
            Prefixes::of(source.history, |message, chain| message.fingerprint_v1(chain, order))
        });
        let holds = |mark: Mark| old.iter().chain([prefixes]).any(|it| it.has(mark));
        let held = self.checkpoints.iter().take_while(|checkpoint| holds(checkpoint.at)).count();
        let is_summary = |change: &Change| matches!(change, Change::Summarize { .. });
        // The checkpoints before a summary were thinned, and are of no use without it.
        let lost_summary =
            self.checkpoints[held..].iter().flat_map(|it| &it.changes).any(is_summary);
        let (standing, undone) = self.checkpoints.split_at(if lost_summary { 0 } else { held });

        let mut record =
            Record { model: self.model.clone(), gauge: self.gauge, memory, ..Record::default() };
        record.memory.backoff = self.backoff;
        let mut mirror = Mirror::blank(source)?;
        for Checkpoint { at, changes } in standing {
            mirror.importer.extend(&mut mirror.thread, &source.history[..at.len]);
            let view = mirror.thread.view();
            let changes: Vec<_> = changes.iter().filter_map(|it| adapted(it, view)).collect();
            mirror.thread.change(changes.iter().cloned())?;
            record.note(&changes, mirror.thread.view(), &mirror.importer, prefixes, at.len);
        }

        let known = self.marks.iter().rfind(|mark| holds(**mark)).map_or(0, |mark| mark.len);
        record.mark(prefixes, known);
        // A mark that no history has says that the rest of the last one was edited.
        record.marks.extend(self.marks.last().filter(|last| last.len > known));
        mirror.importer.extend(&mut mirror.thread, &source.history[..known]);
        let stale = stale_reasoning(undone, source.model.limits.binds_reasoning());
        mirror.thread.change(stale.clone())?;
        record.note(&stale, mirror.thread.view(), &mirror.importer, prefixes, known);
        mirror.thread.set_gauge(self.gauge);
        record.memory.assume_sent(mirror.thread.view(), self.sent);
        match self.outcome {
            Some(Outcome::Answered(usage)) => record.memory.observe(Some(usage)),
            Some(Outcome::Overflowed { used, limit }) => {
                record.memory.recover(&LlmError::Overflow(Overflow::new(used, limit)));
            }
            Some(Outcome::StaleReasoning) => {
                record.memory.recover(&LlmError::StaleReasoning(String::new()));
            }
            None => {}
        }
        Ok(record)
    }
}

/// Removes the reasoning that cannot be sent once these checkpoints are undone. Reasoning that was
/// removed never comes back, and reasoning that is bound to its prefix fails after any change there.
fn stale_reasoning(undone: &[Checkpoint], is_bound: bool) -> Option<Change> {
    let start = |change: &Change| match change {
        Change::DropReasoning(from) => Some(*from),
        Change::Summarize { .. } => is_bound.then_some(EntryId::SUMMARY),
        _ => is_bound.then(|| change.entry()),
    };
    undone.iter().flat_map(|it| &it.changes).filter_map(start).min().map(Change::DropReasoning)
}

/// Format 1 never joined neighbouring replies, so it may name an entry that is now part of another.
fn adapted(change: &Change, view: &ctxkit_thread::View) -> Option<Change> {
    let mut change = change.clone();
    if let Change::Summarize { through, .. } = &mut change {
        *through = view.items().iter().map(|item| item.id()).rfind(|id| id <= through)?;
    }
    view.preview(&change).is_ok().then_some(change)
}
