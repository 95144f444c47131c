//! Runs an engine's summary jobs in place, for hosts that can await: those that hold an `Engine`,
//! and those that hold a thread and a `Compactor`.

use std::borrow::BorrowMut;

use ctxkit_core::Share;
use ctxkit_thread::Thread;

use crate::{
    CompactError, Compaction, Compactor, Engine, Next, Plan, Ready, Reason, Situation, Summary,
    SummaryError, floor, policy,
};

/// If one of these futures is dropped, the thread holds whole plans only.
impl<T: BorrowMut<Thread>> Engine<T> {
    /// Gives the [next request](Self::next_request), and first writes any summary that it waits for.
    ///
    /// # Errors
    ///
    /// Those of [`next_request`](Self::next_request).
    pub async fn prepare(&mut self, situation: &Situation) -> Result<Ready, CompactError> {
        loop {
            match self.next_request(situation)? {
                Next::Send(ready) => return Ok(*ready),
                Next::Summarize(job) => self.finish(job.run().await),
            }
        }
    }

    /// Summarizes now, as a user's `/compact` does, keeping the newest step and a short tail.
    /// `focus` is what the summary should dwell on.
    ///
    /// # Errors
    ///
    /// [`Summary`](CompactError::Summary), if the summary fails or would be no smaller.
    pub async fn summarize(&mut self, focus: Option<&str>) -> Result<Compaction, CompactError> {
        let view = self.thread().view();
        let tail = floor::count_for(view, view.size().min(view.limits().window()));
        let through = policy::before_tail(view, tail * Share::percent(15))
            .ok_or(CompactError::Summary(SummaryError::NothingToSummarize))?;
        self.apply(&Plan::because(Reason::Manual).summarize(Summary::through(through)), focus).await
    }

    pub(crate) async fn apply(
        &mut self,
        plan: &Plan,
        focus: Option<&str>,
    ) -> Result<Compaction, CompactError> {
        self.discard_finished();
        loop {
            let carried_out = self.carry_out(plan, focus);
            match self.abandon_on_error(carried_out)? {
                Some(job) => self.finish(job.run().await),
                None => return Ok(self.end_round().0),
            }
        }
    }

    /// Compacts without making a request, so calls may still await their results.
    pub(crate) async fn compact(
        &mut self,
        situation: &Situation,
    ) -> Result<Compaction, CompactError> {
        while let Some(job) = self.fit(situation)? {
            self.finish(job.run().await);
        }
        self.check_fit(situation)?;
        Ok(self.end_round().0)
    }
}

impl Compactor {
    /// Applies the strategy's plans until it has no more. Call it before each request.
    ///
    /// A summary that fails changes nothing, and is a [`Warning`](crate::Warning).
    ///
    /// # Errors
    ///
    /// [`CannotFit`](CompactError::CannotFit), if the request is then too large. If the
    /// instructions and the latest message alone exceed the limit, this fails at once and changes
    /// nothing. [`InvalidPlan`](CompactError::InvalidPlan), if a plan breaks a rule.
    pub async fn fit(
        &mut self,
        thread: &mut Thread,
        situation: Situation,
    ) -> Result<Compaction, CompactError> {
        let mut engine = self.engine(thread);
        let fitted = engine.compact(&situation).await;
        self.learn_from(engine);
        fitted
    }

    /// Applies one plan, whole or not at all.
    ///
    /// # Errors
    ///
    /// [`InvalidPlan`](CompactError::InvalidPlan), with the rule that it breaks, and
    /// [`Summary`](CompactError::Summary), if its summary fails.
    pub async fn apply(
        &mut self,
        thread: &mut Thread,
        plan: &Plan,
    ) -> Result<Compaction, CompactError> {
        let mut engine = self.engine(thread);
        let applied = engine.apply(plan, None).await;
        self.learn_from(engine);
        applied
    }

    /// Summarizes now, as a user's `/compact` does, keeping the newest step and a short tail.
    /// `focus` is what the summary should dwell on.
    ///
    /// # Errors
    ///
    /// [`Summary`](CompactError::Summary), if the summary fails or would be no smaller.
    pub async fn summarize(
        &mut self,
        thread: &mut Thread,
        focus: Option<&str>,
    ) -> Result<Compaction, CompactError> {
        let mut engine = self.engine(thread);
        let summarized = engine.summarize(focus).await;
        self.learn_from(engine);
        summarized
    }

    /// These methods have no way to hand out a job, so their engine waits for its summaries.
    fn engine<'a>(&self, thread: &'a mut Thread) -> Engine<&'a mut Thread> {
        Engine::new(thread, Self { is_background: false, ..self.clone() })
    }

    fn learn_from(&mut self, engine: Engine<&mut Thread>) {
        self.memory = engine.into_parts().1.memory;
    }
}
