use std::sync::Arc;

use ctxkit_core::{InvalidSetting, Usage};
use ctxkit_thread::PolicyInfo;

use crate::{Backoff, CompactWording, Policy, Strategy, Summarizer, engine::EngineMemory};

/// A [`Strategy`] with its summarizer and wording, ready to be applied to a thread.
///
/// Give it to an [`Engine`](crate::Engine), or call [`fit`](Self::fit) on a thread that you keep
/// yourself. If one of its futures is dropped, the thread holds whole plans only.
///
/// ```
/// use ctxkit_compact::{Compactor, Policy, Situation};
/// use ctxkit_core::{Limits, Reply, ToolCall};
/// use ctxkit_thread::Thread;
///
/// # futures::executor::block_on(async {
/// let mut thread = Thread::new(Limits::new(8_000)?);
/// thread.say("Why is the build red?");
/// let calls = thread.reply(Reply::new([ToolCall::new("call_1", "read_log", "{}")]))?;
/// thread.answer(&calls[0], "a line of the log\n".repeat(10_000))?;
/// assert!(!thread.view().fits());
///
/// Compactor::new(Policy::default())?.fit(&mut thread, Situation::default()).await?;
/// assert!(thread.view().fits());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// # }).unwrap();
/// ```
#[derive(Clone, Debug)]
pub struct Compactor {
    pub(crate) strategy: Arc<dyn Strategy>,
    pub(crate) summarizer: Option<Arc<dyn Summarizer>>,
    pub(crate) wording: Arc<CompactWording>,
    pub(crate) is_background: bool,
    pub(crate) memory: EngineMemory,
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
            memory: EngineMemory::default(),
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

    /// Lets an [`Engine`](crate::Engine)'s requests go out while a summary is being written.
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
    pub fn with_memory(mut self, memory: EngineMemory) -> Self {
        self.memory = memory;
        self
    }

    /// All that it knows beside its settings.
    #[doc(hidden)]
    pub fn into_memory(self) -> EngineMemory {
        self.memory
    }

    /// What all its summaries have cost, those that failed included.
    pub fn usage(&self) -> Usage {
        self.memory.total()
    }
}
