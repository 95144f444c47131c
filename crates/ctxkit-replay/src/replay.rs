mod audit;
mod counter;
mod largest;
mod playback;
mod recorded;
mod rereads;
mod retrace;
mod scorer;

use std::sync::Arc;

use counter::Remembering;
use ctxkit_compact::{Compactor, Policy};
use ctxkit_core::{Model, O200k};
pub use playback::{Frame, Playback, ReplayError};
pub(crate) use recorded::Recorded;

use crate::{Outcome, Run, RunReport};

/// Replays recorded runs as if a model of a given window had made them.
///
/// Tokens are o200k, and a replay and its clones count each text once. The recording's own usage
/// and compactions are ignored, and so is reasoning that another model issued. No tool is offered.
///
/// One of ctxkit's [own threads](Run::from_thread) is replayed with its own counter, usage, system
/// prompt and tools. Give [`new`](Self::new) that thread's model to keep its limits too.
///
/// ```
/// use ctxkit_compact::Compactor;
/// use ctxkit_core::{Limits, Message};
/// use ctxkit_replay::{Contender, Replay, Report, Run};
///
/// # futures::executor::block_on(async {
/// let run = Run::from_messages([Message::user("Hello."), Message::assistant("Hello.")]);
/// let contenders = [Contender::new("default", Compactor::default())];
/// let scored = Replay::new(Limits::new(32_000)?).score("greeting", &run, &contenders).await?;
/// assert_eq!(Report::new([scored]).totals.len(), 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// # }).unwrap();
/// ```
#[derive(Clone, Debug)]
pub struct Replay {
    model: Model,
    counter: Arc<Remembering<O200k>>,
    pauses: bool,
}

impl Replay {
    /// Replays within the limits of `model` and at its prices, with a cache that never expires.
    pub fn new(model: impl Into<Model>) -> Self {
        Self { model: model.into(), counter: Arc::default(), pauses: false }
    }

    /// Lets the cache expire in the pauses between recorded replies, and tells strategies of them.
    #[must_use]
    pub fn with_pauses(mut self) -> Self {
        self.pauses = true;
        self
    }

    /// The model that the requests are for.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// Starts to replay `run`, to look at each request.
    pub fn play<'a>(&self, run: &'a Run, contender: &Contender) -> Playback<'a> {
        Playback::new(self, run, contender)
    }

    /// Replays all of `run` under each contender.
    ///
    /// # Errors
    ///
    /// If a strategy's plan breaks a rule.
    pub async fn score(
        &self,
        name: &str,
        run: &Run,
        contenders: &[Contender],
    ) -> Result<RunReport, ReplayError> {
        let mut outcomes = Vec::new();
        for contender in contenders {
            let mut playback = self.play(run, contender);
            while playback.advance().await?.is_some() {}
            outcomes.push(playback.into_outcome());
        }
        Ok(self.report(name, run, outcomes))
    }

    /// What [`score`](Self::score) gives, from the outcomes of playbacks of `run`.
    pub fn report(&self, name: &str, run: &Run, outcomes: Vec<Outcome>) -> RunReport {
        RunReport {
            run: name.to_owned(),
            window: self.model.limits.window(),
            hard_limit: self.model.limits.hard_limit(),
            outcomes,
            largest: largest::of(run, &*self.counter),
        }
    }
}

/// A strategy, and any summarizer, under the name that reports give it.
#[derive(Clone, Debug)]
pub struct Contender {
    name: String,
    compactor: Compactor,
    is_recorded: bool,
}

impl Contender {
    /// Each playback starts with a clone of `compactor`.
    pub fn new(name: impl Into<String>, compactor: Compactor) -> Self {
        Self { name: name.into(), compactor, is_recorded: false }
    }

    /// Compacts one of ctxkit's own threads just as its log says, whatever policy did that. It is
    /// named `recorded`, and removes nothing from another agent's log.
    pub fn recorded() -> Self {
        let compactor = Compactor::new(Policy::off()).unwrap_or_default();
        Self { name: "recorded".into(), compactor, is_recorded: true }
    }
}
