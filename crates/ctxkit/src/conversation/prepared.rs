use ctxkit_compact::SummaryJob;
use ctxkit_core::Request;
use ctxkit_thread::ThreadId;

use crate::Overview;

/// A request that is valid and fits. Give it back with the reply, to
/// [`record`](crate::Conversation::record).
#[derive(Clone, Debug)]
pub struct Prepared {
    pub(super) request: Request,
    pub(super) overview: Overview,
    /// The thread, and its position.
    pub(super) made_at: (ThreadId, usize),
    pub(super) job: Option<SummaryJob>,
}

impl Prepared {
    /// What to send.
    pub fn request(&self) -> &Request {
        &self.request
    }

    /// What it holds, and what was done to it and why.
    pub fn overview(&self) -> &Overview {
        &self.overview
    }

    /// Takes the summary that should be written now, if [summaries are made in the
    /// background](crate::ConversationBuilder::background_summaries). Run it wherever you like, and
    /// give its result to [`Conversation::finish`](crate::Conversation::finish).
    pub fn take_job(&mut self) -> Option<SummaryJob> {
        self.job.take()
    }
}
