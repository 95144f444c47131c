mod session;

use std::sync::Arc;

use ctxkit_compact::{Action, Policy, Reason, Strategy};
use ctxkit_core::{Limits, Tokens};
use serde_json::Value;
use session::Workload;

use crate::conformance::Failure;

/// Tests a compaction [`Strategy`] on simulated sessions, with no agent and no model.
///
/// In each session a model calls your tools in a seeded random order, often with the same
/// arguments again, until it has read about three windows of results. The test fails if a plan
/// breaks a rule of the thread, if the same view gives two different plans, or if a request is
/// invalid. It also fails if the strategy never acted, or did only what the default [`Policy`]
/// does, because such a test has not reached your rule.
///
/// ```
/// use ctxkit_compact::{Plan, Situation};
/// use ctxkit_testkit::StrategyTest;
/// use ctxkit_thread::{Item, View};
/// use serde_json::json;
///
/// fn forget_files(view: &View, _: &Situation) -> Plan {
///     (view.seen().iter().flat_map(Item::exchanges))
///         .filter(|(call, _)| call.original().as_call().is_some_and(|it| &*it.name == "open"))
///         .fold(Plan::default(), |plan, (_, result)| plan.clear(result.id()))
/// }
///
/// StrategyTest::new(forget_files)
///     .tool("open", [json!({ "path": "a.rs" }), json!({ "path": "b.rs" })])
///     .tool("test", [json!({})])
///     .run()?;
///
/// let never_reached = StrategyTest::new(forget_files).tool("cat", [json!({})]).run();
/// assert!(never_reached.is_err());
/// # Ok::<(), ctxkit_testkit::conformance::Failure>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "nothing is tested until it is run"]
pub struct StrategyTest {
    strategy: Arc<dyn Strategy>,
    calls: Vec<(Arc<str>, Value)>,
    window: Tokens,
    must_fit: bool,
    reasons: Vec<Reason>,
}

const SESSIONS: u64 = 8;

impl StrategyTest {
    /// A test of `strategy` in a window of 16,000 tokens.
    pub fn new(strategy: impl Strategy + 'static) -> Self {
        Self {
            strategy: Arc::new(strategy),
            calls: Vec::new(),
            window: Tokens::new(16_000),
            must_fit: false,
            reasons: Vec::new(),
        }
    }

    /// Adds a tool, and the arguments that the model calls it with. If you add none, the model
    /// calls `read` with three paths.
    pub fn tool(mut self, name: &str, arguments: impl IntoIterator<Item = Value>) -> Self {
        self.calls.extend(arguments.into_iter().map(|arguments| (name.into(), arguments)));
        self
    }

    /// Sets the size of the context window. Results grow with it.
    pub fn window(mut self, window: impl Into<Tokens>) -> Self {
        self.window = window.into();
        self
    }

    /// Also fails if the strategy lets a request outgrow the window. Otherwise that only ends the
    /// session, since a single rule cannot be expected to make everything fit.
    pub fn must_fit(mut self) -> Self {
        self.must_fit = true;
        self
    }

    /// Also fails unless a plan with this reason changed something. Use it for each of your rules
    /// if the strategy has several, or falls back on another strategy.
    pub fn must_act_because(mut self, reason: Reason) -> Self {
        self.reasons.push(reason);
        self
    }

    /// Plays the sessions, and returns every plan that changed something.
    ///
    /// # Errors
    ///
    /// The first promise that is broken.
    pub fn run(self) -> Result<Vec<Action>, Failure> {
        let limits = Limits::new(self.window).map_err(session::unusable)?;
        let workload = Workload::new(&self.calls, limits, self.must_fit);
        let play = |strategy: &Arc<dyn Strategy>| -> Result<_, Failure> {
            let sessions = (0..SESSIONS).map(|seed| workload.play(strategy, seed));
            Ok(sessions.collect::<Result<Vec<_>, _>>()?.concat())
        };
        let actions = play(&self.strategy)?;
        let idle = |what: &str| Failure {
            promise: "the strategy acts",
            problem: format!("{what} in {SESSIONS} sessions that called {workload}"),
        };
        if actions.is_empty() {
            return Err(idle("it changed nothing"));
        }
        let is_unused = |reason: &&Reason| actions.iter().all(|action| action.reason != **reason);
        if let Some(reason) = self.reasons.iter().find(is_unused) {
            return Err(idle(&format!("nothing changed for the reason \"{reason}\"")));
        }
        let default: Arc<dyn Strategy> = Arc::new(Policy::default());
        if play(&default).is_ok_and(|default| default == actions) {
            return Err(idle("it did only what the default policy does"));
        }
        Ok(actions)
    }
}
