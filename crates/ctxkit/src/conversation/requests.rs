//! Makes each request with the engine, and takes what came of it.

use ctxkit_compact::{Ready, Situation, Summarized};
use ctxkit_core::{LlmError, Reply, Usage};
use ctxkit_thread::Call;

use super::{Conversation, Prepared};
use crate::{Error, Overview};

impl Conversation {
    /// Compacts the thread as far as its strategy wants, and returns the next request.
    ///
    /// # Errors
    ///
    /// [`Pending`](ctxkit_thread::ThreadError::Pending) while calls await their results, and
    /// [`CannotFit`](ctxkit_compact::CompactError::CannotFit), which names what is too large.
    pub async fn prepare(&mut self) -> Result<Prepared, Error> {
        self.prepare_in(Situation::default()).await
    }

    /// Like [`prepare`](Self::prepare), after a pause or with transient text: a reminder or the
    /// time, which is counted and sent once but never logged.
    ///
    /// # Errors
    ///
    /// Those of [`prepare`](Self::prepare).
    pub async fn prepare_in(&mut self, situation: Situation) -> Result<Prepared, Error> {
        // A summary may replace what was repaired, and the host should still hear of it.
        self.notices.repaired(self.engine.thread().view().repairs());
        let Ready { request, transient, compaction, job, .. } =
            self.engine.prepare(&situation).await?;
        self.charge_for(&compaction);

        let thread = self.engine.thread();
        self.notices.repaired(thread.view().repairs());
        let (repairs, diagnostics) = self.notices.take();
        let overview = Overview {
            repairs,
            diagnostics,
            ..Overview::new(thread.view(), transient, compaction)
        };
        Ok(Prepared { request, overview, job, made_at: (thread.id().clone(), thread.position()) })
    }

    /// Adds the model's reply to a prepared request, and returns the calls to run.
    ///
    /// The last call of a reply that was cut off, and every call of a refusal, is not among them:
    /// it gets an error result at once.
    ///
    /// # Errors
    ///
    /// [`Stale`](Error::Stale), if the thread has changed since the request was prepared.
    pub fn record(&mut self, prepared: Prepared, reply: Reply) -> Result<Vec<Call>, Error> {
        let Prepared { request, overview, made_at: (id, position), .. } = prepared;
        if (&id, position) != (self.thread().id(), self.thread().position()) {
            return Err(Error::Stale);
        }
        // While the request shares the view's messages, adding one would copy their list.
        drop(request);
        let (reported, stop) = (reply.usage, reply.stop.clone());
        let before = self.thread().view().count();
        let calls = self.engine.record(reply)?;
        let written = self.thread().view().count() - before;
        self.usage += reported.unwrap_or_else(|| Usage::new(overview.size, written));
        // A limit that a refusal showed may have been lifted.
        if self.thread().view().limits().window() != overview.limits.window() {
            self.workspace = self.setup.fit_workspace(self.engine.thread().view().limits());
        }
        self.close_cut_off(calls, &stop)
    }

    /// Learns from a provider's refusal of the last request, and says whether
    /// [preparing](Self::prepare) again will give a different one that may pass.
    ///
    /// An overflow corrects the count, or lowers a limit and the workspace's budgets for a while.
    /// Refused reasoning and refused media are removed.
    pub fn recover(&mut self, error: &LlmError) -> bool {
        let before = self.thread().view().limits().window();
        let helps = self.engine.recover(error);
        if self.thread().view().limits().window() != before {
            self.refit();
        }
        helps
    }

    /// Takes back a summary that was [written in the background](Prepared::take_job). It enters a
    /// later request, unless the thread has gone back to before what it tells of.
    pub fn finish(&mut self, summarized: Summarized) {
        self.engine.finish(summarized);
    }
}
