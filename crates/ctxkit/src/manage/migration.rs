//! States of format 1, which have no version field.

use ctxkit_compact::Memory;
use ctxkit_core::{HostMessage, LlmError, ModelId, Overflow, Tokens, Usage};
use ctxkit_thread::{Change, Gauge, ThreadError};
use serde::{Deserialize, Serialize};

use super::{
    marks::{Mark, Prefixes},
    mirror::Mirror,
    record::Record,
    turn::Turn,
};

/// Its hashes can be checked only against the history, so it is migrated by the first `manage`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct FormatOne {
    pub(super) model: Option<ModelId>,
    pub(super) marks: Vec<Mark>,
    pub(super) checkpoints: Vec<Checkpoint>,
    pub(super) gauge: Gauge,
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
        turn: &Turn<'_, M>,
        memory: Memory,
    ) -> Result<Record, ThreadError> {
        // A host's own type was hashed by its `fingerprint` if it had one, and else as it is read.
        let old = Prefixes::of(turn.history, |message, chain| message.fingerprint_v1(chain));
        let holds = |mark: Mark| old.has(mark) || turn.prefixes.has(mark);
        let held = self.checkpoints.iter().take_while(|checkpoint| holds(checkpoint.at)).count();
        let is_summary = |change: &Change| matches!(change, Change::Summarize { .. });
        // The checkpoints before a summary were thinned, and are of no use without it.
        let lost_summary =
            self.checkpoints[held..].iter().flat_map(|it| &it.changes).any(is_summary);

        let mut record =
            Record { model: self.model.clone(), gauge: self.gauge, memory, ..Record::default() };
        let mut mirror = Mirror::blank(&turn.source())?;
        for Checkpoint { at, changes } in &self.checkpoints[..if lost_summary { 0 } else { held }] {
            mirror.importer.extend(&mut mirror.thread, &turn.history[..at.len]);
            let view = mirror.thread.view();
            let changes: Vec<_> = changes.iter().filter_map(|it| adapted(it, view)).collect();
            mirror.thread.change(changes.iter().cloned())?;
            record.note(&changes, &mirror, &turn.prefixes, at.len);
        }

        let known = self.marks.iter().rfind(|mark| holds(**mark)).map_or(0, |mark| mark.len);
        record.mark(&turn.prefixes, known);
        // A mark that no history has says that the rest of the last one was edited.
        record.marks.extend(self.marks.last().filter(|last| last.len > known));
        mirror.importer.extend(&mut mirror.thread, &turn.history[..known]);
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

/// Format 1 never joined neighbouring replies, so it may name an entry that is now part of another.
fn adapted(change: &Change, view: &ctxkit_thread::View) -> Option<Change> {
    let mut change = change.clone();
    if let Change::Summarize { through, .. } = &mut change {
        *through = view.items().iter().map(|item| item.id()).rfind(|id| id <= through)?;
    }
    view.preview(&change).is_ok().then_some(change)
}
