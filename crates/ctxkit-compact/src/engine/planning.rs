//! Asks the strategy for plans, and carries them out.

use std::{borrow::BorrowMut, mem, sync::Arc};

use ctxkit_core::{Request, Share, Tokens, Usage};
use ctxkit_thread::{
    Change, Thread, View,
    internal::{Cause, Gauge, ThreadInternals as _, ViewInternals as _},
};

use super::{Engine, SummaryJob, job::Prefix};
use crate::{
    Action, CompactError, Compaction, Plan, Reason, Situation, Summarizer, Summary, SummaryError,
    Warning,
    floor::{self, Load},
    plan::Author,
    shrink::Shrinker,
    summary::{self, Composer},
};

/// More plans than any ladder needs. With it, compaction ends whatever a strategy does.
const MAX_PLANS: usize = 64;

/// The work on one request, which lasts across the summaries that it waits for.
#[derive(Clone, Debug, Default)]
pub(super) struct Round {
    done: Compaction,
    plans: usize,
    /// The last request sent, taken before this round changed any of it.
    sent: Option<Request>,
    /// The summary that goes out with the request, to be written in the background.
    job: Option<SummaryJob>,
}

/// What a plan's summary comes to.
enum Written {
    Nothing,
    /// The summary, and what the summarizer wrote of it.
    Now(Change, Option<String>),
    ByJob(Box<SummaryJob>),
}

impl<T: BorrowMut<Thread>> Engine<T> {
    /// Applies the strategy's plans until it has no more, or one needs a summary first.
    pub(crate) fn fit(
        &mut self,
        situation: &Situation,
    ) -> Result<Option<SummaryJob>, CompactError> {
        let fitted = self.plan(situation.clone());
        self.abandon_on_error(fitted)
    }

    /// Fails unless the request fits.
    pub(crate) fn check_fit(&mut self, situation: &Situation) -> Result<(), CompactError> {
        let checked = self.check(Load::of, situation);
        self.abandon_on_error(checked)
    }

    /// All that was done for this request.
    pub(crate) fn end_round(&mut self) -> (Compaction, Option<SummaryJob>) {
        let Round { mut done, job, .. } = mem::take(&mut self.round);
        let (memory, view) = (&mut self.compactor.memory, self.thread.borrow().view());
        memory.was_refused = false;
        done.usage = mem::take(&mut memory.unreported);
        done.warnings.extend(crowding(view));
        if let Some(job) = &job {
            memory.start(job.prefix, Usage::new(job.prefix.count(view), job.span.budget));
        }
        (done, job)
    }

    /// Applies one plan, whole or not at all, unless its summary has to be written first.
    pub(crate) fn carry_out(
        &mut self,
        plan: &Plan,
        focus: Option<&str>,
    ) -> Result<Option<SummaryJob>, CompactError> {
        let is_by_model = self.summarizer_for(plan).is_some();
        let view = self.thread.borrow().view();
        if self.compactor.summarizer.is_some() && self.round.done.actions.is_empty() {
            self.round.sent = summary::last_sent(view);
        }
        let (before, shrinker) = (view.size(), Shrinker::new(view, &self.compactor.wording));
        let changes = plan.reductions.iter().filter_map(|it| shrinker.change(*it).transpose());
        let mut changes: Vec<_> =
            changes.collect::<Result<_, _>>().map_err(CompactError::InvalidPlan)?;
        let is_planned = plan.reason != Reason::Manual;
        let mut cause = Cause { reason: plan.reason.to_string(), is_planned, narrative: None };
        match self.write_summary(plan, focus)? {
            Written::Nothing => {}
            Written::Now(summary, narrative) => {
                changes.push(summary);
                cause.narrative = narrative;
            }
            Written::ByJob(job) => return Ok(Some(*job)),
        }
        if changes.is_empty() {
            return Ok(None);
        }

        let (changes, thread): (Arc<[Change]>, _) = (changes.into(), self.thread.borrow_mut());
        thread.change_because(changes.clone(), cause).map_err(CompactError::InvalidPlan)?;
        if is_by_model {
            self.compactor.memory.backoff = Default::default();
        }
        let (reason, after) = (plan.reason.clone(), thread.view().size());
        let mut action = Action { changes, reason, before, after, is_digest: false };
        action.is_digest = action.is_summary() && !is_by_model;
        tracing::debug!(thread = %thread.id(), "{action}");
        self.round.done.actions.push(action);
        Ok(None)
    }

    /// Forgets a summary that has been written but is not in the view yet.
    pub(crate) fn discard_finished(&mut self) {
        self.compactor.memory.finished = None;
    }

    pub(crate) fn abandon_on_error<O>(
        &mut self,
        outcome: Result<O, CompactError>,
    ) -> Result<O, CompactError> {
        if outcome.is_err() {
            self.round = Round::default();
            self.compactor.memory.was_refused = false;
        }
        outcome
    }

    fn plan(&mut self, mut situation: Situation) -> Result<Option<SummaryJob>, CompactError> {
        // Nothing is removed in vain. Finding that out takes a pass over the view, which has no
        // bound under a strategy that removes nothing, so such a strategy is spared it.
        let view = self.thread().view();
        if !situation.fits(view) && !self.compactor.strategy.plan(view, &situation).is_empty() {
            self.check(Load::floor, &situation)?;
        }
        if self.round.plans == 0 {
            self.compactor.memory.count_request();
        }
        situation.is_background =
            self.compactor.is_background && self.compactor.summarizer.is_some();
        while self.round.plans < MAX_PLANS {
            self.round.plans += 1;
            let plan = self.compactor.strategy.plan(self.thread().view(), &situation);
            if plan.is_empty() || situation.is_futile(&plan) {
                break;
            }
            let position = self.thread().position();
            if !self.has_to_wait(&plan) {
                match self.carry_out(&plan, None) {
                    Ok(None) => {}
                    // A request that does not fit waits, since a digest would lose more.
                    Ok(job) if situation.is_background && situation.fits(self.thread().view()) => {
                        self.round.job = job;
                    }
                    Ok(job) => return Ok(job),
                    Err(CompactError::Summary(error)) => self.failed(&plan, error),
                    Err(error) => return Err(error),
                }
            }
            if self.thread().position() == position {
                situation.futile.push(plan);
            }
        }
        Ok(None)
    }

    /// Whether the plan needs a summary while one has just failed, or one is being written.
    fn has_to_wait(&self, plan: &Plan) -> bool {
        let memory = &self.compactor.memory;
        let is_busy = memory.is_running() || self.round.job.is_some();
        self.summarizer_for(plan).is_some() && (memory.backoff.is_waiting() || is_busy)
    }

    /// Fails if `load` does not fit. What the provider has said may be wrong, though. If only that
    /// stands in the way and no request has just been refused, it is forgotten and one is tried.
    fn check(
        &mut self,
        load: fn(&View) -> Load,
        situation: &Situation,
    ) -> Result<(), CompactError> {
        let view = self.thread().view();
        if situation.fits(view) {
            return Ok(());
        }
        let load = load(view);
        let Err(error) = load.check(view, situation) else { return Ok(()) };
        let is_hearsay = load.check_by(&Gauge::default(), view, situation).is_ok();
        if !is_hearsay || self.compactor.memory.was_refused {
            return Err(error.into());
        }
        self.thread_mut().set_gauge(Gauge::default());
        Ok(())
    }

    fn write_summary(&mut self, plan: &Plan, focus: Option<&str>) -> Result<Written, CompactError> {
        let Some(mut summary) = plan.summary else { return Ok(Written::Nothing) };
        let (summarizer, thread) = (self.summarizer_for(plan).cloned(), self.thread.borrow());
        let view = thread.view();
        let trial = Change::Summarize { through: summary.through, text: "trial".into() };
        view.preview(&trial).map_err(CompactError::InvalidPlan)?;
        let nothing = CompactError::Summary(SummaryError::NothingToSummarize);
        summary.through = view.boundary_at_or_before(summary.through).ok_or(nothing)?;

        let finished = self.compactor.memory.finished.take_if(|_| summarizer.is_some());
        let finished = finished.filter(|it| it.narrative.is_err() || it.prefix.stands(view));
        let composer = |summary: Summary| Composer::new(thread, summary, &self.compactor.wording);
        let narrative = finished.as_ref().and_then(|it| it.narrative.clone().ok());
        let text = match (summarizer, finished) {
            (Some(_), Some(finished)) => finished.narrative.and_then(|narrative| {
                summary.through = finished.prefix.through;
                composer(summary)?.around(&narrative)
            }),
            (Some(summarizer), None) => {
                let composer = composer(summary).map_err(CompactError::Summary)?;
                let span = composer.span(self.round.sent.clone(), focus);
                let prefix = Prefix::of(view, summary.through);
                return Ok(Written::ByJob(Box::new(SummaryJob { span, prefix, summarizer })));
            }
            (None, _) if summary.author == Author::Summarizer => return Ok(Written::Nothing),
            (None, _) => composer(summary).and_then(|composer| composer.digest()),
        };
        let text = text.map_err(CompactError::Summary)?.into();
        Ok(Written::Now(Change::Summarize { through: summary.through, text }, narrative))
    }

    fn summarizer_for(&self, plan: &Plan) -> Option<&Arc<dyn Summarizer>> {
        let wants_one = plan.summary.is_some_and(|summary| summary.author != Author::Code);
        self.compactor.summarizer.as_ref().filter(|_| wants_one)
    }

    /// A digest that frees nothing has cost nothing, so only a summarizer's failure counts.
    fn failed(&mut self, plan: &Plan, error: SummaryError) {
        if self.summarizer_for(plan).is_some() && error != SummaryError::NothingToSummarize {
            tracing::warn!(%error, "no summary was made");
            self.compactor.memory.backoff.failed();
            self.round.done.warnings.push(Warning::SummaryFailed(error));
        }
    }
}

fn crowding(view: &View) -> Option<Warning> {
    let (fixed, window) = (floor::fixed(view), view.limits().window());
    let half: Tokens = floor::count_for(view, window * Share::percent(50));
    (fixed.total() > half).then_some(Warning::Crowded { fixed, window })
}
