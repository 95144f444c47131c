//! Replays one of ctxkit's own threads, by going through its events again.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
    vec,
};

use ctxkit_compact::{Compactor, Engine, Situation, Span, Summarizer, SummaryError};
use ctxkit_core::{LlmError, Model, Usage, async_trait};
use ctxkit_thread::{
    Event, Thread,
    internal::{Logged, ThreadInternals as _},
};

use super::Contender;

/// Feeds an engine with all that a thread logged, but for what its policy did.
#[derive(Debug)]
pub(super) struct Retrace<'a> {
    events: vec::IntoIter<&'a Event>,
    /// The reply to the last request.
    reply: Option<&'a Event>,
    mode: Mode,
    /// Whether the replay is for the run's own model, so that changes of the model are repeated.
    keeps_model: bool,
    /// Whether the run has recorded a policy so far. Before that, changes have no recorded cause.
    has_causes: bool,
}

#[derive(Debug)]
enum Mode {
    /// The logged changes are made again.
    Recorded,
    /// The run's own policy decides again, and gets the summaries that its summarizer wrote.
    Own(Narratives),
    /// Another policy decides.
    Other,
}

impl<'a> Retrace<'a> {
    pub(super) fn new(source: &'a Thread, model: &Model, contender: &Contender) -> (Self, Engine) {
        let (events, keeps_model) = (source.branch_events(), model == source.view().model());
        let mut thread = source.emptied();
        if !keeps_model {
            thread.set_model(model.clone());
        }
        let mut compactor = contender.compactor.clone();
        let mode = if contender.is_recorded {
            Mode::Recorded
        } else if keeps_model && is_own(&compactor, &events) {
            let narratives = Narratives::default();
            if source.policy().is_some_and(|policy| policy.has_summarizer) {
                compactor = compactor.with_summarizer(narratives.clone());
            }
            Mode::Own(narratives)
        } else {
            Mode::Other
        };
        let events = events.into_iter();
        let retrace = Self { events, reply: None, mode, keeps_model, has_causes: false };
        (retrace, Engine::new(thread, compactor))
    }

    /// `situation`, with what the log says of the next request.
    pub(super) fn adjust(&self, situation: Situation) -> Situation {
        match (&self.mode, self.pause()) {
            // Any note that asked the model to go on is in the log, and no other was sent.
            (Mode::Recorded, None) => situation.with_prefill(),
            (Mode::Recorded, Some(pause)) => situation.with_prefill().with_pause(pause),
            (Mode::Own(_), Some(pause)) => situation.with_pause(pause),
            _ => situation,
        }
    }

    /// The pause that the run's strategy was told of before the next reply, if there was one.
    fn pause(&self) -> Option<Duration> {
        let lead_up = self.events.as_slice().iter().find_map(|event| match event.logged() {
            Logged::Reply { lead_up, .. } => Some(lead_up),
            _ => None,
        });
        Some(Duration::from_millis(lead_up??.pause_ms)).filter(|pause| !pause.is_zero())
    }

    /// Adds the last reply and all that was logged between it and the next.
    pub(super) async fn catch_up(&mut self, engine: &mut Engine, situation: &Situation) {
        if let Mode::Own(narratives) = &self.mode {
            narratives.queue().clear();
        }
        if let Some(reply) = self.reply.take() {
            repeat(engine, reply);
        }
        let mut was_compacting = false;
        for event in &mut self.events {
            match event.logged() {
                Logged::Reply { .. } => {
                    self.reply = Some(event);
                    return;
                }
                Logged::Policy(_) => self.has_causes = true,
                Logged::Model(_) | Logged::Calibration if !self.keeps_model => {}
                Logged::Changes(_, cause) if cause.map_or(!self.has_causes, |it| it.is_planned) => {
                    match &self.mode {
                        Mode::Recorded => repeat(engine, event),
                        Mode::Own(narratives) => {
                            narratives.queue().extend(cause.and_then(|it| it.narrative.clone()));
                            was_compacting = true;
                        }
                        Mode::Other => {}
                    }
                }
                _ => {
                    // The run compacted for a request that was never answered, as after an overflow.
                    if std::mem::take(&mut was_compacting) {
                        _ = engine.prepare(situation).await;
                    }
                    repeat(engine, event);
                }
            }
        }
    }
}

/// A change of the host's may name what another policy has already removed. It is then left out.
fn repeat(engine: &mut Engine, event: &Event) {
    if let Err(error) = engine.thread_mut().repeat(event) {
        tracing::debug!(%error, "a logged change does not apply under this policy");
    }
}

/// Whether the whole run was made under the strategy of `compactor`.
fn is_own(compactor: &Compactor, events: &[&Event]) -> bool {
    let Some(ours) = compactor.describe() else { return false };
    let mut policies = events
        .iter()
        .filter_map(|event| match event.logged() {
            Logged::Policy(policy) => Some(policy),
            _ => None,
        })
        .peekable();
    policies.peek().is_some()
        && policies.all(|it| it.name == ours.name && it.settings == ours.settings)
}

/// Answers with what the run's summarizer wrote before this request, and fails where that failed.
#[derive(Clone, Debug, Default)]
struct Narratives(Arc<Mutex<VecDeque<String>>>);

impl Narratives {
    fn queue(&self) -> MutexGuard<'_, VecDeque<String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl Summarizer for Narratives {
    async fn summarize(&self, _: &Span, _: &mut Usage) -> Result<String, SummaryError> {
        let missing = || LlmError::unavailable("the recorded run got no summary here").into();
        self.queue().pop_front().ok_or_else(missing)
    }
}
