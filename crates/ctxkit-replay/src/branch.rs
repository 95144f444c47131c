use ctxkit_core::{Block, Model};
use ctxkit_thread::{Importer, Thread};

use crate::{RecordKind, Run, replay::Recorded};

/// A run has no step with the number that was asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("there is no step {step}: the run has {steps}, numbered from 1")]
#[non_exhaustive]
pub struct NoSuchStep {
    /// The number that was asked for.
    pub step: usize,
    /// How many steps the run has.
    pub steps: usize,
}

impl Run {
    /// A new thread for `model` that holds this run up to and excluding the reply numbered `step`,
    /// from one, or with `None` all of it. An agent that goes on with it takes that step anew.
    ///
    /// The recorded agent's compactions and reasoning are left out, and its faults are repaired.
    ///
    /// ```
    /// use ctxkit_core::{Limits, Message};
    /// use ctxkit_replay::Run;
    ///
    /// let run = Run::from_messages([Message::user("Fix it."), Message::assistant("I give up.")]);
    /// let thread = run.to_thread(Limits::new(32_000)?, Some(1))?;
    /// assert_eq!(*thread.view().request()?.messages, [Message::user("Fix it.")]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the run has no such step.
    pub fn to_thread(
        &self,
        model: impl Into<Model>,
        step: Option<usize>,
    ) -> Result<Thread, NoSuchStep> {
        let end = step.map_or(Ok(self.records.len()), |step| self.index_of(step))?;
        let mut thread = Thread::new(model);
        let model = &thread.view().model().id;
        let history: Vec<_> =
            self.records[..end].iter().filter_map(|record| Recorded::new(record, model)).collect();
        Importer::default().extend(&mut thread, &history);
        let first = thread.view().user_messages().flat_map(|(_, blocks)| blocks);
        let title = first.filter_map(Block::as_text).next().map(str::to_owned);
        thread.set_title(title.as_deref().unwrap_or_default());
        Ok(thread)
    }

    fn index_of(&self, step: usize) -> Result<usize, NoSuchStep> {
        let is_reply = |index: &usize| matches!(self.records[*index].kind, RecordKind::Reply(_));
        let index =
            step.checked_sub(1).and_then(|n| (0..self.records.len()).filter(is_reply).nth(n));
        index.ok_or_else(|| NoSuchStep { step, steps: self.replies().count() })
    }
}
