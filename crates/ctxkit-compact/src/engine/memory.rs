use ctxkit_core::{LlmError, Tokens, Usage};
use ctxkit_thread::View;
use serde::{Deserialize, Serialize};

use super::{
    Summarized,
    job::Prefix,
    remedy::{Remedy, Sent},
};
use crate::backoff::Backoff;

/// How many requests go by before a summary in the background is taken to be lost.
const PATIENCE: u32 = 32;

/// What an engine knows beside its thread. A stateless host stores it between requests.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct EngineMemory {
    /// The wait after a failed summary.
    pub backoff: Backoff,
    /// The last request, until it is answered.
    pub(super) sent: Option<Sent>,
    /// What the provider reported for it, until its reply is imported.
    pub(super) usage: Option<Usage>,
    /// What has to change because it was refused.
    pub(super) remedy: Option<Remedy>,
    /// Whether the request that is being made follows a refusal.
    pub(super) was_refused: bool,
    running: Option<Running>,
    pub(super) finished: Option<Summarized>,
    /// What summaries have cost in all, and since the last request.
    spent: Usage,
    pub(super) unreported: Usage,
}

/// A summary that is being written in the background.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Running {
    prefix: Prefix,
    /// What it is taken to cost until it says so itself.
    estimate: Usage,
    requests_left: u32,
}

impl EngineMemory {
    /// Takes back a summary.
    pub fn finish(&mut self, summarized: Summarized) {
        self.running.take_if(|running| running.prefix == summarized.prefix);
        self.spend(summarized.spent);
        self.finished = Some(summarized);
    }

    /// Takes the usage that the provider reported for the last request.
    pub fn observe(&mut self, usage: Option<Usage>) {
        (self.usage, self.remedy, self.was_refused) = (usage, None, false);
    }

    /// Plans a remedy for a refusal of the last request, and says whether there is one.
    pub fn recover(&mut self, error: &LlmError) -> bool {
        self.usage = None;
        self.remedy = self.sent.as_ref().and_then(|sent| sent.remedy(error));
        self.was_refused = self.remedy.is_some();
        self.was_refused
    }

    /// Whether the last request ended with transient text.
    pub fn sent_transient(&self) -> bool {
        self.sent.as_ref().is_some_and(|sent| !sent.transient.is_zero())
    }

    /// Forgets the last request, so that the next usage or refusal is not taken to be about it.
    pub fn forget_request(&mut self) {
        self.sent = None;
        self.observe(None);
    }

    /// Forgets all that holds for one model only.
    pub fn change_model(&mut self) {
        *self = Self { spent: self.total(), unreported: self.unreported, ..Self::default() };
    }

    /// Takes the last request to have been `view`, at this count.
    pub fn assume_sent(&mut self, view: &View, count: Tokens) {
        self.sent = Some(Sent { count, ..Sent::of(view, Tokens::ZERO) });
    }

    pub(crate) fn total(&self) -> Usage {
        let mut total = self.spent;
        total += self.running.map(|running| running.estimate).unwrap_or_default();
        total
    }

    pub(super) fn start(&mut self, prefix: Prefix, estimate: Usage) {
        self.running = Some(Running { prefix, estimate, requests_left: PATIENCE });
    }

    pub(super) fn is_running(&self) -> bool {
        self.running.is_some()
    }

    pub(super) fn count_request(&mut self) {
        self.backoff.count_request();
        if let Some(running) = &mut self.running {
            running.requests_left = running.requests_left.saturating_sub(1);
        }
        if let Some(lost) = self.running.take_if(|running| running.requests_left == 0) {
            self.spend(lost.estimate);
        }
    }

    fn spend(&mut self, usage: Usage) {
        self.spent += usage;
        self.unreported += usage;
    }
}
