//! The one state machine that decides what each request holds. It has no I/O and no clock.

mod job;
mod memory;
mod planning;
mod remedy;

use std::{borrow::BorrowMut, mem};

use ctxkit_core::{LlmError, Reply, Request, Tokens, Usage};
use ctxkit_thread::{
    Call, EntryId, PolicyInfo, Thread, ThreadError,
    internal::{LeadUp, ThreadInternals as _, ViewInternals as _},
};
pub use job::{Summarized, SummaryJob};
pub use memory::EngineMemory;
use planning::Round;
use remedy::Sent;

use crate::{CompactError, Compaction, Compactor, Situation};

/// Decides what each request of one thread holds.
///
/// The engine owns the thread, the strategy, the cost of summaries, the wait after a failed one,
/// and what the provider's refusals have shown. It never awaits. Asked for the
/// [next](Self::next_request) request, it gives either that or a summary that has to be written
/// first. `ctxkit::manage`, `ctxkit::Conversation`, [`Compactor::fit`] and the replay harness are
/// all loops around it.
///
/// ```
/// use ctxkit_compact::{Compactor, Engine, Next, Situation};
/// use ctxkit_core::{Limits, Reply};
/// use ctxkit_thread::Thread;
///
/// # futures::executor::block_on(async {
/// let mut engine = Engine::new(Thread::new(Limits::new(32_000)?), Compactor::default());
/// engine.thread_mut().say("Why is the build red?");
/// let ready = loop {
///     match engine.next_request(&Situation::default())? {
///         Next::Send(ready) => break ready,
///         Next::Summarize(job) => engine.finish(job.run().await),
///     }
/// };
/// assert_eq!(ready.request.messages.len(), 1);
/// engine.record(Reply::new(["A test times out."]))?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// # }).unwrap();
/// ```
#[derive(Clone, Debug)]
pub struct Engine<T = Thread> {
    thread: T,
    compactor: Compactor,
    round: Round,
    /// What the next reply records of the time before it.
    lead_up: LeadUp,
}

/// What an [`Engine`] wants done next.
#[derive(Clone, Debug)]
pub enum Next {
    /// Send this request.
    Send(Box<Ready>),
    /// Write this summary, hand it to [`Engine::finish`], and ask again.
    Summarize(Box<SummaryJob>),
}

/// A request that is valid and fits.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Ready {
    /// What to send.
    pub request: Request,
    /// Our count of its transient text.
    pub transient: Tokens,
    /// What was done to make it fit, and why.
    pub compaction: Compaction,
    /// A summary to write meanwhile, if summaries are [made in the
    /// background](Compactor::in_background). Hand it to [`Engine::finish`] whenever it is done.
    pub job: Option<SummaryJob>,
}

impl<T: BorrowMut<Thread>> Engine<T> {
    /// An engine for `thread`, which it owns or borrows, with the settings of `compactor`.
    pub fn new(thread: T, compactor: Compactor) -> Self {
        Self { thread, compactor, round: Round::default(), lead_up: LeadUp::default() }
    }

    /// Compacts the thread as far as the strategy wants, and gives the next request or a summary
    /// that it waits for.
    ///
    /// # Errors
    ///
    /// [`Thread`](CompactError::Thread), while calls await their results or there is no message.
    /// [`CannotFit`](CompactError::CannotFit), which names what is too large.
    /// [`InvalidPlan`](CompactError::InvalidPlan), if the strategy breaks a rule.
    pub fn next_request(&mut self, situation: &Situation) -> Result<Next, CompactError> {
        self.thread().view().request()?;
        self.lead_up.pause_ms = situation.pause.as_millis().try_into().unwrap_or(u64::MAX);
        self.apply_remedy();
        self.prompt(situation);
        if let Some(job) = self.fit(situation)? {
            return Ok(Next::Summarize(Box::new(job)));
        }
        // A strategy may have dropped all that followed a reply.
        self.prompt(situation);
        self.check_fit(situation)?;

        let view = self.thread.borrow().view();
        let (mut request, transient) = (view.request()?, situation.transient_count(view));
        request.transient = situation.transient().cloned();
        let size = view.gauge().predict(view.count() + transient);
        request.max_output = Some(view.limits().output_allowance(size));
        self.compactor.memory.sent = Some(Sent::of(view, transient));
        let (compaction, job) = self.end_round();
        Ok(Next::Send(Box::new(Ready { request, transient, compaction, job })))
    }

    /// Takes back a summary. It enters the next request that needs it, unless what it tells of has
    /// changed in the meantime. Its cost counts either way.
    pub fn finish(&mut self, summarized: Summarized) {
        self.lead_up.summaries += summarized.spent;
        self.compactor.memory.finish(summarized);
    }

    /// Adds the model's reply to the last request, learns from its usage, and returns its calls.
    /// The thread records under which policy that request was made.
    ///
    /// # Errors
    ///
    /// [`Pending`](ThreadError::Pending), if earlier calls await a result.
    pub fn record(&mut self, reply: Reply) -> Result<Vec<Call>, ThreadError> {
        let transient = self.compactor.memory.sent.take().map(|sent| sent.transient);
        let custom = || PolicyInfo::new("custom", serde_json::Value::Null);
        let mut policy = self.compactor.describe().unwrap_or_else(custom);
        policy.has_summarizer = self.compactor.summarizer.is_some();
        let thread = self.thread.borrow_mut();
        if thread.view().pending().is_empty() {
            thread.set_policy(policy);
        }
        thread.reply_after(reply, transient.unwrap_or_default(), mem::take(&mut self.lead_up))
    }

    /// Like [`record`](Self::record), for a reply that was imported as the entry `step`. Without
    /// that entry, only the size of the prompt is learnt.
    #[doc(hidden)]
    pub fn record_imported(&mut self, step: Option<EntryId>) {
        let (memory, thread) = (&mut self.compactor.memory, self.thread.borrow_mut());
        let usage = memory.usage.take();
        if let Some(sent) = memory.sent.take_if(|_| step.is_some() || usage.is_some()) {
            thread.observe(sent.count, sent.transient, step, usage);
            memory.remedy = None;
        }
    }

    /// Learns from a provider's refusal of the last request, and says whether the next one will be
    /// different in a way that can help.
    ///
    /// An overflow corrects the count or lowers a limit for a while. Refused reasoning and refused
    /// media are removed.
    pub fn recover(&mut self, error: &LlmError) -> bool {
        let (memory, view) = (&mut self.compactor.memory, self.thread.borrow().view());
        let transient = memory.sent.as_ref().map(|sent| sent.transient).unwrap_or_default();
        memory.sent = Some(Sent::of(view, transient));
        let helps = memory.recover(error);
        self.apply_remedy();
        helps
    }

    /// The thread.
    pub fn thread(&self) -> &Thread {
        self.thread.borrow()
    }

    /// The thread, to add messages and results to.
    pub fn thread_mut(&mut self) -> &mut Thread {
        self.thread.borrow_mut()
    }

    /// What all its summaries have cost, those that failed or came too late included. One that
    /// was never handed back counts as we estimate it.
    pub fn usage(&self) -> Usage {
        self.compactor.usage()
    }

    /// Goes on with the strategy, summarizer and wording of `compactor`.
    #[doc(hidden)]
    pub fn reconfigure(&mut self, compactor: Compactor) {
        let mut memory = mem::take(&mut self.compactor.memory);
        memory.backoff = Default::default();
        self.compactor = compactor.with_memory(memory);
    }

    /// The thread, and the compactor with all that it has learnt.
    pub fn into_parts(self) -> (T, Compactor) {
        (self.thread, self.compactor)
    }

    fn prompt(&mut self, situation: &Situation) {
        if !situation.allows_prefill {
            self.thread_mut().prompt();
        }
    }

    fn apply_remedy(&mut self) {
        if let Some(remedy) = self.compactor.memory.remedy.take() {
            remedy.apply(self.thread.borrow_mut());
        }
    }
}
