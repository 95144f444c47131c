use std::{any::Any, fmt, panic::AssertUnwindSafe, sync::Arc};

use async_lock::Semaphore;
use ctxkit_core::{ToolContext, async_trait, internal::CancelOnDrop};
use ctxkit_thread::Thread;
use futures::FutureExt as _;

use crate::{
    Brief, Outcome, Report, SubagentWording,
    brief::Grant,
    report::{ChildName, counter},
    tool_names::READ_THREAD,
};

/// Something that can run a [`Brief`] in a fresh thread: `ctxkit::Agent`, or a host's own loop.
///
/// A runner keeps to the brief's steps and tokens, and stops when the context is cancelled. Depth,
/// the number running at once and the size of the report are the job of [`Subagents`].
///
/// ```
/// use ctxkit_core::{ToolContext, async_trait};
/// use ctxkit_subagents::{Brief, Outcome, Report, Runner, Subagents};
///
/// struct MyLoop;
///
/// #[async_trait]
/// impl Runner for MyLoop {
///     async fn run(&self, _brief: Brief, _context: ToolContext) -> Report {
///         // Run your own loop on the brief here, and report the model's last words.
///         Report::new(Outcome::Done, "The test waits for a lock that is never released.")
///     }
/// }
///
/// // Tools such as `Task` start their children with the runner that they find in their context.
/// let context = ToolContext::default().with(Subagents::new(MyLoop));
/// ```
#[async_trait]
pub trait Runner: Send + Sync {
    /// Runs a child to its end. A failure is a report too.
    ///
    /// `context` is the child's, to be passed on to its tools. Its `Thread` is still the parent's.
    async fn run(&self, brief: Brief, context: ToolContext) -> Report;
}

#[async_trait]
impl<T: Runner + ?Sized> Runner for Arc<T> {
    async fn run(&self, brief: Brief, context: ToolContext) -> Report {
        (**self).run(brief, context).await
    }
}

impl fmt::Debug for dyn Runner + '_ {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Runner")
    }
}

/// A [`Runner`] within limits. Tools that start children look for one in their [`ToolContext`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Subagents {
    runner: Arc<dyn Runner>,
    /// One for each depth: were they shared, parents that wait for children could hold every place.
    places: Arc<[Semaphore]>,
    /// What the child that holds this was given of the runner's tools.
    grant: Option<Arc<Grant>>,
}

impl Subagents {
    /// How deep children nest by default: a child may have children, and those may not.
    pub const DEPTH: usize = 2;
    /// How many children run at once by default, at each depth.
    pub const AT_ONCE: usize = 8;

    /// Runs children with `runner`, within the default limits.
    pub fn new(runner: impl Runner + 'static) -> Self {
        Self { runner: Arc::new(runner), places: Arc::new([]), grant: None }
            .with_limits(Self::DEPTH, Self::AT_ONCE)
    }

    /// Sets how deep children nest, up to 16, and how many run at once at each depth, at least 1.
    pub fn with_limits(self, depth: usize, at_once: usize) -> Self {
        let places = (0..depth.min(16)).map(|_| Semaphore::new(at_once.max(1))).collect();
        Self { places, ..self }
    }

    /// The same limits, shared, with another runner. A child gives this to its tools, so that its
    /// own children inherit from it and not from its parent.
    pub fn with_runner(&self, runner: impl Runner + 'static) -> Self {
        Self { runner: Arc::new(runner), places: self.places.clone(), grant: None }
    }

    /// Runs a child of the caller whose context this is, once there is a place for it.
    ///
    /// An answer over the brief's [`report`](crate::Budget::report) loses its middle, and says where
    /// `read_thread` finds all of it. A runner that panics has [failed](Outcome::Failed).
    /// Dropping the future cancels the child.
    pub async fn run(&self, brief: Brief, caller: &ToolContext) -> Report {
        let budget = brief.budget.report;
        let report = self.run_unbounded(brief, caller).await;
        report.bounded(budget, counter(caller), &SubagentWording::default())
    }

    /// Like [`run`](Self::run), for an answer that is parsed before the parent sees any of it.
    pub(crate) async fn run_unbounded(&self, mut brief: Brief, caller: &ToolContext) -> Report {
        let Some(places) = self.places.get(caller.depth) else {
            let depth = self.places.len();
            return Report::failed(format_args!("subagents may nest only {depth} deep"));
        };
        brief.grant.above = self.grant.clone();
        let grant = Some(Arc::new(brief.grant.clone()));
        let mut context = caller.clone().with(Self { grant, ..self.clone() });
        if let (None, Some(thread)) = (caller.get::<MainThread>(), caller.get::<Thread>()) {
            context = context.with(MainThread(thread.clone()));
        }
        let name = can_read_threads(caller).then(|| ChildName::of(&brief.prompt));
        (context.depth, context.cancel) = (caller.depth + 1, caller.cancel.child());
        let _leash = CancelOnDrop(context.cancel.clone());
        let Some(_place) = context.cancel.guard(places.acquire()).await else {
            return Report::new(Outcome::Cancelled, "");
        };

        // In a block, so that a panic while the runner makes its future is caught too.
        let run = AssertUnwindSafe(async { self.runner.run(brief, context).await });
        let mut report = run.catch_unwind().await.unwrap_or_else(|panic| panicked(&*panic));
        if report.outcome == Outcome::Done && report.text.trim().is_empty() {
            report.outcome = Outcome::Silent;
        }
        report.name = name.filter(|_| report.thread.is_some());
        report
    }
}

/// The user's own thread, in the context of every subagent below it.
pub(crate) struct MainThread(pub(crate) Thread);

fn can_read_threads(caller: &ToolContext) -> bool {
    let tools = caller.get::<Thread>().map(|thread| &thread.view().preamble().tools);
    tools.is_some_and(|tools| tools.iter().any(|tool| &*tool.name == READ_THREAD))
}

fn panicked(panic: &dyn Any) -> Report {
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    let message = formatted.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
    Report::failed(format_args!("the runner panicked: {message}"))
}
