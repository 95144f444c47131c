//! One simulated session of an agent that calls tools.

use std::{fmt, sync::Arc};

use ctxkit_compact::{Action, CompactError, Compactor, Engine, Next, Situation, Strategy};
use ctxkit_core::{Limits, Reply, ToolCall};
use ctxkit_thread::Thread;
use fastrand::Rng;
use serde_json::{Value, json};

use crate::{check, conformance::Failure};

const STEPS: usize = 48;
/// How many steps the model takes for each message of the user's.
const STEPS_PER_TASK: usize = 12;

pub(super) struct Workload {
    /// Each tool's name, with one set of arguments. It is never empty.
    calls: Vec<(Arc<str>, Value)>,
    limits: Limits,
    must_fit: bool,
}

impl Workload {
    pub(super) fn new(calls: &[(Arc<str>, Value)], limits: Limits, must_fit: bool) -> Self {
        let read = |path| ("read".into(), json!({ "path": path }));
        let calls = match calls {
            [] => ["src/lib.rs", "src/main.rs", "README.md"].map(read).to_vec(),
            calls => calls.to_vec(),
        };
        Self { calls, limits, must_fit }
    }

    /// Plays one session, and returns what the strategy did in it.
    pub(super) fn play(
        &self,
        strategy: &Arc<dyn Strategy>,
        seed: u64,
    ) -> Result<Vec<Action>, Failure> {
        let compactor = Compactor::new(strategy.clone()).map_err(unusable)?;
        let mut engine = Engine::new(Thread::new(self.limits), compactor);
        let (mut rng, situation) = (Rng::with_seed(seed), Situation::default());
        let mut actions = Vec::new();
        for step in 0..STEPS {
            let broken = |promise, problem: &dyn fmt::Display| Failure {
                promise,
                problem: format!("session {seed}, request {}: {problem}", step + 1),
            };
            if step % STEPS_PER_TASK == 0 {
                engine.thread_mut().say(format!("Now do task {}.", step / STEPS_PER_TASK + 1));
            }
            let view = engine.thread().view();
            let (first, second) =
                (strategy.plan(view, &situation), strategy.plan(view, &situation));
            if first != second {
                let plans = format!("{first:?}, then {second:?}");
                return Err(broken("the same view gives the same plan", &plans));
            }
            let ready = match engine.next_request(&situation) {
                Ok(Next::Send(ready)) => ready,
                Ok(Next::Summarize(_)) => return Err(unusable("there is no summarizer")),
                Err(CompactError::CannotFit(_)) if !self.must_fit => break,
                Err(error @ CompactError::CannotFit(_)) => {
                    return Err(broken("every request fits", &error));
                }
                Err(error) => return Err(broken("every plan keeps the thread's rules", &error)),
            };
            if let Some(violation) = check::request(&ready.request).first() {
                return Err(broken("every request is valid", violation));
            }
            actions.extend(ready.compaction.actions);
            for call in engine.record(self.reply(step, &mut rng)).map_err(unusable)? {
                engine.thread_mut().answer(&call, self.result(step, &mut rng)).map_err(unusable)?;
            }
        }
        Ok(actions)
    }

    /// One call, or now and then two at once.
    fn reply(&self, step: usize, rng: &mut Rng) -> Reply {
        let count = if rng.u8(..4) == 0 { 2 } else { 1 };
        Reply::new((0..count).map(|index| {
            let (name, arguments) = &self.calls[rng.usize(..self.calls.len())];
            ToolCall::new(format!("call_{step}_{index}"), name.clone(), arguments.to_string())
        }))
    }

    /// Up to a tenth of the window, at about ten tokens a line.
    fn result(&self, step: usize, rng: &mut Rng) -> String {
        let lines = 1..=rng.u64(1..=(self.limits.window().get() / 100).max(1));
        lines.map(|line| format!("line {line} of the output of step {step}\n")).collect()
    }
}

/// The names of its tools.
impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut names: Vec<_> = self.calls.iter().map(|(name, _)| format!("`{name}`")).collect();
        names.dedup();
        f.write_str(&names.join(", "))
    }
}

pub(super) fn unusable(cause: impl fmt::Display) -> Failure {
    Failure { promise: "a session can be played", problem: cause.to_string() }
}
