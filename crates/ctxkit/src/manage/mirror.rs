//! A host's history as a thread, with a record's changes made to it.

use ctxkit_core::{HostMessage, Model};
use ctxkit_thread::{
    EntryId, Importer, Preamble, Thread, ThreadError,
    internal::{Restoration, ThreadInternals as _},
};

use super::{ManageSettings, record::Record};

#[derive(Clone, Debug)]
pub(super) struct Mirror {
    pub(super) thread: Thread,
    pub(super) importer: Importer,
    pub(super) depth: Depth,
}

/// How much of a history a mirror has read. Its view is the same either way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Depth {
    /// Only what the summary has left in the view. That is enough for most requests.
    InView,
    /// All of it, as a new summary and `recall` need.
    Whole,
}

/// All that a mirror is made from.
pub(super) struct Source<'a, M> {
    pub(super) history: &'a [M],
    pub(super) model: &'a Model,
    pub(super) preamble: Preamble,
    pub(super) settings: &'a ManageSettings,
}

impl Mirror {
    /// A mirror that has read nothing yet.
    pub(super) fn blank<M>(source: &Source<'_, M>) -> Result<Self, ThreadError> {
        let counter = source.settings.counter.clone();
        let mut thread = Thread::builder(source.model.clone()).counter(counter).build();
        thread.set_preamble(source.preamble.clone())?;
        let paths = source.settings.paths.clone();
        let importer = Importer::default().with_touches(move |call| paths.named_by(call));
        Ok(Self { thread, importer, depth: Depth::Whole })
    }

    /// Reads the history, whose first `known` messages are as they were, and makes the changes of
    /// `record` that still hold. It removes the others from `record`, and returns the first entry
    /// that one of those named.
    pub(super) fn restored<M: HostMessage>(
        source: &Source<'_, M>,
        record: &mut Record,
        known: usize,
        depth: Depth,
    ) -> Result<(Self, Option<EntryId>), ThreadError> {
        let (Self { mut thread, mut importer, .. }, history) =
            (Self::blank(source)?, source.history);
        importer.plan_pins(record.pins.iter().cloned());
        let undone = thread.batch(|thread| {
            if let Some(summary) = &record.summary {
                for stretch in summary.stretches.iter().filter(|_| depth == Depth::InView) {
                    importer.extend_by(thread, history, *stretch);
                }
                importer.extend(thread, history.get(..summary.span.len).unwrap_or(history));
                let summary = Some(summary.restored.clone());
                thread.reapply(Restoration { summary, ..Restoration::default() });
            }
            importer.extend(thread, history);

            let view = thread.view();
            let undone = record.changes.extract_if(.., |it| !it.stands(view, history.len(), known));
            let undone = undone.map(|made| made.change().entry()).min();
            thread.reapply(Restoration {
                summary: None,
                changes: record.changes.iter().map(|made| made.change().clone()).collect(),
                without_reasoning: record.without_reasoning.clone(),
                has_cleared: record.has_cleared,
            });
            undone
        });
        thread.set_gauge(record.gauge);
        importer.drop_planned_pins();
        record.pins = importer.pins().to_vec();
        let depth = if record.summary.is_some() { depth } else { Depth::Whole };
        let mirror = Self { thread, importer, depth };

        // The user's latest message is in every request, even if it was once summarized.
        let view = mirror.thread.view();
        let latest = view.user_messages().next_back().map(|(id, _)| id);
        if let (Some(latest), Some(summary)) = (latest, &mut record.summary)
            && latest <= summary.restored.through
            && !summary.restored.kept.contains(&latest)
        {
            summary.restored.kept.push(latest);
            let (mirror, _) = Self::restored(source, record, known, depth)?;
            return Ok((mirror, Some(latest)));
        }
        Ok((mirror, undone))
    }
}
