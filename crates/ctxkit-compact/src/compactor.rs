use std::sync::Arc;

use ctxkit_core::{InvalidSetting, Usage};
use ctxkit_thread::{PolicyInfo, Thread};

use crate::{
    Backoff, CompactError, CompactWording, Compaction, Engine, Memory, Plan, Policy, Situation,
    Strategy, Summarizer,
};

/// A [`Strategy`] with its summarizer and wording, ready to be applied to a thread.
///
/// Give it to an [`Engine`], or call [`fit`](Self::fit) on a thread that you keep yourself. If one
/// of its futures is dropped, the thread holds whole plans only.
#[derive(Clone, Debug)]
pub struct Compactor {
    pub(crate) strategy: Arc<dyn Strategy>,
    pub(crate) summarizer: Option<Arc<dyn Summarizer>>,
    pub(crate) wording: Arc<CompactWording>,
    pub(crate) is_background: bool,
    pub(crate) memory: Memory,
}

impl Default for Compactor {
    /// A compactor with the default [`Policy`].
    fn default() -> Self {
        Self::unchecked(Arc::new(Policy::default()), Arc::default())
    }
}

impl Compactor {
    /// A compactor whose summaries are digests, which code makes without a model.
    ///
    /// # Errors
    ///
    /// If the strategy's settings cannot work.
    pub fn new(strategy: impl Strategy + 'static) -> Result<Self, InvalidSetting> {
        strategy.check()?;
        Ok(Self::unchecked(Arc::new(strategy), Arc::default()))
    }

    fn unchecked(strategy: Arc<dyn Strategy>, wording: Arc<CompactWording>) -> Self {
        Self {
            strategy,
            summarizer: None,
            wording,
            is_background: false,
            memory: Memory::default(),
        }
    }

    /// Has summaries written by `summarizer`.
    #[must_use]
    pub fn with_summarizer(mut self, summarizer: impl Summarizer + 'static) -> Self {
        self.summarizer = Some(Arc::new(summarizer));
        self
    }

    /// Uses other words for placeholders and summaries.
    #[must_use]
    pub fn with_wording(mut self, wording: impl Into<Arc<CompactWording>>) -> Self {
        self.wording = wording.into();
        self
    }

    /// Lets an [`Engine`]'s requests go out while a summary is being written.
    ///
    /// The summary then starts early, and comes as the [`job`](crate::Ready::job) of a request. If
    /// the hard limit is reached before it is back, a digest takes its place. A request waits only
    /// if it does not fit and no summary is under way.
    #[must_use]
    pub fn in_background(mut self) -> Self {
        self.is_background = true;
        self
    }

    /// Restores the retry delay after failed summaries, as an earlier compactor had it.
    #[must_use]
    pub fn with_backoff(mut self, backoff: Backoff) -> Self {
        self.memory.backoff = backoff;
        self
    }

    /// The [description](Strategy::describe) of its strategy.
    pub fn describe(&self) -> Option<PolicyInfo> {
        self.strategy.describe()
    }

    /// The delay before the next summary is tried.
    pub fn backoff(&self) -> Backoff {
        self.memory.backoff
    }

    /// Goes on from what an earlier compactor knew.
    #[doc(hidden)]
    #[must_use]
    pub fn with_memory(mut self, memory: Memory) -> Self {
        self.memory = memory;
        self
    }

    /// All that it knows beside its settings.
    #[doc(hidden)]
    pub fn into_memory(self) -> Memory {
        self.memory
    }

    /// What all its summaries have cost, those that failed included.
    pub fn usage(&self) -> Usage {
        self.memory.total()
    }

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
