//! One run of an agent, from a message to the model's answer.

use std::{collections::BTreeSet, sync::Arc};

use ctxkit_assemble::Draft;
use ctxkit_compact::Totals;
use ctxkit_core::{
    Cancel, Stop, Tokens, ToolContext, Usage,
    internal::{CancelOnDrop, trace},
};
use ctxkit_subagents::{Outcome, Report};
use tracing::Instrument as _;

use super::{
    Agent, Conduct, Progress,
    event::{Events, Observer},
};
use crate::Error;

/// How many replies in a row may be cut off inside a call.
const MAX_CUT_OFF: usize = 3;

pub(super) struct Run<'a> {
    pub(super) agent: &'a mut Agent,
    pub(super) conduct: Conduct,
    pub(super) context: ToolContext,
    pub(super) events: Events,
    pub(super) changed: BTreeSet<Arc<str>>,
    /// The conversation's usage when the run began.
    spent_before: Usage,
    /// The thread's position when the run began.
    start: usize,
    pub(super) text: String,
    _stop: CancelOnDrop,
}

/// Why a run cannot go on.
pub(super) enum Halt {
    Cancelled,
    Failed(Error),
}

impl<E: Into<Error>> From<E> for Halt {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

impl<'a> Run<'a> {
    pub(super) fn new(
        agent: &'a mut Agent,
        mut context: ToolContext,
        observer: Option<Observer>,
    ) -> Self {
        let mut conduct = agent.conduct.clone();
        conduct.observers.extend(observer);
        context.cancel = context.cancel.child();
        let (spent_before, _stop) =
            (agent.conversation.usage(), CancelOnDrop(context.cancel.clone()));
        let events = Events {
            observers: conduct.observers.as_slice().into(),
            thread: agent.conversation.thread().id().clone(),
            depth: context.depth,
        };
        let start = agent.conversation.thread().position();
        let (text, changed) = Default::default();
        Self { agent, conduct, context, events, spent_before, start, text, changed, _stop }
    }

    pub(super) async fn finish(self, message: Option<Draft>) -> Result<Report, Error> {
        match self.report(message).await {
            (_, Some(error)) => Err(error),
            (report, None) => match report.outcome {
                Outcome::Done | Outcome::Silent | Outcome::CutOff => Ok(report),
                _ => Err(Error::Stopped(Box::new(report))),
            },
        }
    }

    /// Runs to the end. If that is an error, the report has its words.
    pub(super) async fn report(self, message: Option<Draft>) -> (Report, Option<Error>) {
        let thread = self.agent.conversation.thread();
        let span = trace::agent(thread.view().model(), thread.id().as_str(), self.events.depth);
        let (report, error) = self.run(message).instrument(span.clone()).await;
        match report.outcome {
            Outcome::Done | Outcome::Silent | Outcome::CutOff => {}
            Outcome::Cancelled => trace::fail(&span, "cancelled"),
            Outcome::OutOfSteps(_) => trace::fail(&span, "out_of_steps"),
            Outcome::OutOfTokens(_) => trace::fail(&span, "out_of_tokens"),
            _ => trace::fail(&span, "failed"),
        }
        (report, error)
    }

    async fn run(mut self, message: Option<Draft>) -> (Report, Option<Error>) {
        self.open(message);
        let ended = match self.agent.background.clone().beside(self.work()).await {
            Ok(outcome) => Ok(outcome),
            Err(Halt::Failed(error)) => Err(error),
            Err(Halt::Cancelled) => {
                self.agent.conversation.thread_mut().interrupt();
                Ok(Outcome::Cancelled)
            }
        };
        let saved = self.save().await;
        let (outcome, error) = match ended.and_then(|outcome| saved.map(|()| outcome)) {
            Ok(outcome) => (outcome, None),
            Err(error) => (Outcome::Failed(error.to_string()), Some(error)),
        };
        let mut report = Report::new(outcome, std::mem::take(&mut self.text));
        report.changed = self.changed.iter().cloned().collect();
        report.thread = Some(self.agent.conversation.thread().id().clone());
        report.usage = self.spent();
        report.spending = self.agent.conversation.thread().spending_since(self.start);
        report.totals = Totals::since(self.agent.conversation.thread(), self.start);
        self.events.emit(|| Progress::Finished(report.clone()));
        (report, error)
    }

    /// Saves the thread. A cancel abandons an attempt that may be stuck on a silent connection, and
    /// makes one more, since a cancelled run must be saved too.
    pub(super) async fn save(&mut self) -> Result<(), Error> {
        match self.context.cancel.guard(self.agent.conversation.save()).await {
            Some(saved) => saved,
            None => self.agent.conversation.save().await,
        }
    }

    fn open(&mut self, message: Option<Draft>) {
        if message.is_some() || self.conduct.approver.is_none() {
            self.agent.conversation.thread_mut().interrupt();
        }
        let title = self.agent.conversation.thread().title().unwrap_or_default();
        self.events.emit(|| Progress::Started(title.into()));
        self.take_messages();
        message.into_iter().for_each(|message| self.say(message));
    }

    async fn work(&mut self) -> Result<Outcome, Halt> {
        // Going back in the thread can bring back tools that this agent does not have.
        if !self.agent.conversation.offers_its_tools() {
            self.agent.conversation.rewrite_preamble()?;
        }
        self.serve_left_open().await?;
        let mut cut_off = 0;
        for _ in 0..self.conduct.max_steps {
            if self.tokens_left().is_zero() {
                return Ok(Outcome::OutOfTokens(self.conduct.max_tokens));
            }
            self.take_messages();
            let (stop, has_calls) = self.step().await?;
            cut_off = if stop == Stop::Length { cut_off + 1 } else { 0 };
            let is_unfinished = has_calls || stop == Stop::Paused;
            let goes_on = is_unfinished && stop != Stop::Refusal && cut_off < MAX_CUT_OFF;
            if !goes_on && !self.take_messages() {
                return Ok(match stop {
                    Stop::Length => Outcome::CutOff,
                    Stop::Refusal => Outcome::Failed("the model refused".into()),
                    _ if self.text.trim().is_empty() => Outcome::Silent,
                    _ => Outcome::Done,
                });
            }
        }
        Ok(Outcome::OutOfSteps(self.conduct.max_steps))
    }

    /// Says whether there were any.
    fn take_messages(&mut self) -> bool {
        self.agent.handle.take_messages().into_iter().map(|message| self.say(message)).count() > 0
    }

    fn say(&mut self, message: Draft) {
        self.agent.conversation.say(message);
        self.events.emit(|| Progress::Said(self.agent.conversation.attached().to_vec()));
    }

    /// Gets one reply and serves its calls. Returns how it ended, and whether it had any.
    async fn step(&mut self) -> Result<(Stop, bool), Halt> {
        let before = self.spent().total();
        let (prepared, reply) = self.reply().await?;
        self.events.emit(|| Progress::Replied(reply.clone()));
        self.text = reply.text();
        let ending = (reply.stop.clone(), reply.calls().next().is_some());
        let calls = self.agent.conversation.record(prepared, reply)?;
        self.conduct.purse.spend(self.spent().total() - before);
        self.serve(calls).await?;
        Ok(ending)
    }

    fn spent(&self) -> Usage {
        self.agent.conversation.usage() - self.spent_before
    }

    pub(super) fn tokens_left(&self) -> Tokens {
        (self.conduct.max_tokens - self.spent().total()).min(self.conduct.purse.left())
    }
}

/// Runs `work` until the run is cancelled. After that it is not even started.
pub(super) async fn until<T>(cancel: &Cancel, work: impl Future<Output = T>) -> Result<T, Halt> {
    cancel.guard(work).await.ok_or(Halt::Cancelled)
}
