//! Runs an engine's summary jobs in place, for hosts that can await.

use std::borrow::BorrowMut;

use ctxkit_core::Share;
use ctxkit_thread::Thread;

use crate::{
    CompactError, Compaction, Engine, Next, Plan, Ready, Reason, Situation, Summary, SummaryError,
    floor, policy,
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
