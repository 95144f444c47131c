use std::{collections::BTreeMap, slice, time::SystemTime};

use ctxkit_compact::{CannotFit, CompactError, Compaction, Engine, RequestRow, Situation};
use ctxkit_core::{Message, Reply, Request, Usage, internal::is_notice};
use ctxkit_thread::{Importer, RepairKind, Thread, ThreadError, ThreadWording};

use super::{
    Contender, Recorded, Replay,
    retrace::Retrace,
    scorer::{Before, Scorer},
};
use crate::{Measure, Outcome, Record, RecordKind, Run, Score, Total};

/// One run being replayed under one contender, a request at a time.
#[derive(Debug)]
pub struct Playback<'a> {
    records: slice::Iter<'a, Record>,
    /// The reply that followed the last request. It enters the thread only at the next, once the
    /// caller has let go of the request, which would otherwise have to be copied.
    reply: Option<&'a Record>,
    /// The records so far, as the history of a host.
    history: Vec<Recorded>,
    importer: Importer,
    /// For one of ctxkit's own threads, what feeds the engine in place of the importer.
    retrace: Option<Retrace<'a>>,
    engine: Engine,
    scorer: Scorer<'a>,
    pauses: bool,
    outcome: Outcome,
}

/// The request before one recorded reply.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Frame {
    /// The request, or why there is none. The replay goes on either way.
    pub request: Result<Request, Box<CannotFit>>,
    /// What it cost and kept.
    pub measure: Measure,
    /// The same as a row like a stored run's. Its sizes and its cost are the score's, so they
    /// leave out the reply.
    pub row: RequestRow,
}

/// A strategy's plan broke a rule, and the replay stopped.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("policy `{policy}`, request {request}: {cause}")]
#[non_exhaustive]
pub struct ReplayError {
    /// The contender's name.
    pub policy: String,
    /// The request that was being made, from one.
    pub request: usize,
    /// What was wrong.
    pub cause: CompactError,
}

impl<'a> Playback<'a> {
    pub(super) fn new(replay: &Replay, run: &'a Run, contender: &Contender) -> Self {
        let total = Total { policy: contender.name.clone(), score: Score::default() };
        let own = run.thread().map(|source| Retrace::new(source, &replay.model, contender));
        let (retrace, engine) = own.unzip();
        let engine = engine.unwrap_or_else(|| {
            let thread = Thread::builder(replay.model.clone()).counter(replay.counter.clone());
            Engine::new(thread.build(), contender.compactor.clone())
        });
        Self {
            records: run.records().iter(),
            reply: None,
            history: Vec::new(),
            importer: Importer::default(),
            retrace,
            engine,
            scorer: Scorer::default(),
            pauses: replay.pauses,
            outcome: Outcome {
                total,
                repairs: BTreeMap::new(),
                warnings: Vec::new(),
                by_request: Vec::new(),
            },
        }
    }

    /// Goes on to the next recorded reply, and makes the request for it. `None` after the last.
    ///
    /// # Errors
    ///
    /// If the strategy's plan breaks a rule.
    pub async fn advance(&mut self) -> Result<Option<Frame>, ReplayError> {
        let last_time = self.reply.and_then(|record| record.at);
        let Some((at, reply)) = self.catch_up() else { return Ok(None) };
        let situation = self.situation(last_time, at);

        let before = Before::new(self.engine.thread().view(), &situation);
        let position = self.engine.thread().position();
        if let Some(retrace) = &mut self.retrace {
            retrace.catch_up(&mut self.engine, &situation).await;
        }
        let (compaction, request) = match self.engine.prepare(&situation).await {
            Ok(ready) => {
                // A recording has no time to spare between its requests.
                if let Some(job) = ready.job {
                    self.engine.finish(job.run().await);
                }
                (ready.compaction, Ok(ready.request))
            }
            // A strategy that drops everything leaves an empty request, which is scored as invalid.
            Err(CompactError::Thread(ThreadError::Empty)) => {
                (Compaction::default(), Ok(Request::default()))
            }
            Err(CompactError::CannotFit(error)) => (Compaction::default(), Err(error)),
            Err(cause) => {
                let (policy, done) = (self.outcome.total.policy.clone(), &self.outcome.by_request);
                return Err(ReplayError { policy, request: done.len() + 1, cause });
            }
        };
        let view = self.engine.thread().view();
        for repair in view.repairs().filter(|repair| repair.kind == RepairKind::Turn) {
            *self.outcome.repairs.entry(repair.kind).or_default() += 1;
        }
        let score = self.scorer.score(&before, view, &compaction, request.as_ref().ok(), reply);
        let measure = Measure { score, by_source: *view.breakdown() };

        self.outcome.total.score = self.outcome.total.score + score;
        self.outcome.by_request.push(measure);
        for warning in compaction.warnings.iter().map(ToString::to_string) {
            if !self.outcome.warnings.contains(&warning) {
                self.outcome.warnings.push(warning);
            }
        }
        Ok(Some(Frame { request, measure, row: self.row(position, at, reply, &score) }))
    }

    /// The row of the request that was just scored, which was begun at `position` of the thread.
    fn row(
        &self,
        position: usize,
        at: Option<SystemTime>,
        reply: &Reply,
        score: &Score,
    ) -> RequestRow {
        let thread = self.engine.thread();
        let model = thread.view().model();
        let mut row = RequestRow::new(model, thread.events(position), reply);
        row.request = self.outcome.by_request.len();
        row.policy = Some(self.outcome.total.policy.clone());
        row.counted = Some(score.tokens);
        row.summary_cost = Some(score.summary_cost);
        let usage =
            Usage::new(score.tokens, 0).with_cache(score.cached, score.tokens - score.cached);
        row.bill(usage, score.cost, model.prices);
        row.date(at);
        row
    }

    /// The scores of the requests so far.
    pub fn into_outcome(self) -> Outcome {
        self.outcome
    }

    /// Imports all that was recorded before the next reply, and returns that with its time.
    fn catch_up(&mut self) -> Option<(Option<SystemTime>, &'a Reply)> {
        let known = self.history.len();
        if let Some(record) = self.reply.take() {
            self.push(record);
        }
        let next = loop {
            let record = self.records.next()?;
            match &record.kind {
                RecordKind::Reply(reply) => {
                    self.reply = Some(record);
                    break (record.at, reply);
                }
                _ => self.push(record),
            }
        };
        if self.retrace.is_none() {
            self.import(known);
        }
        Some(next)
    }

    /// Imports the history, of which so many messages are `known` already.
    fn import(&mut self, known: usize) {
        let thread = self.engine.thread_mut();
        self.importer.extend(thread, &self.history);
        let first = self.importer.entry_from(known);
        let repairs = first.map(|first| self.importer.repairs(thread.view(), first));
        let mut kinds: Vec<_> = repairs.into_iter().flatten().map(|repair| repair.kind).collect();
        if thread.view().items().is_empty() {
            thread.note(Message::user(ThreadWording::default().opening));
            kinds.push(RepairKind::Turn);
        }
        for kind in kinds {
            *self.outcome.repairs.entry(kind).or_default() += 1;
        }
    }

    fn push(&mut self, record: &'a Record) {
        let model = &self.engine.thread().view().model().id;
        let Some(recorded) = Recorded::new(record, model) else { return };
        match &record.kind {
            RecordKind::Message(message) if !is_notice(&message.text()) => {
                self.scorer.said(message)
            }
            _ => self.scorer.see(&recorded.message.blocks),
        }
        self.history.push(recorded);
    }

    fn situation(&self, last: Option<SystemTime>, now: Option<SystemTime>) -> Situation {
        let pause = last.zip(now).and_then(|(last, now)| now.duration_since(last).ok());
        let situation =
            Situation::default().with_pause(pause.filter(|_| self.pauses).unwrap_or_default());
        match &self.retrace {
            Some(retrace) => retrace.adjust(situation),
            None => situation,
        }
    }
}
