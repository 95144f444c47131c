//! Has a conversation's own model write its summaries, with the caller's credentials.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use ctxkit::{
    Edit, Estimate, Llm, LlmError, Message, Model, Reply, Request, Role, TokenCounter as _, Usage,
    async_trait,
    compact::{ModelSummarizer, Summarized, SummaryJob},
};
use ctxkit_providers::{Body, EncodeOptions};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{
    ledger::{RunningTotals, Totals},
    outline::{self, Mark, Outline, with_messages},
    reply::Incoming,
    upstream::Target,
};

/// A summary that takes longer has failed, or the process that was writing it has ended.
const PATIENCE: Duration = Duration::from_mins(5);

/// A request that the provider answered, as the edits that were made to its history.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Answered {
    pub(crate) history: Mark,
    pub(crate) edits: Vec<Edit>,
}

impl Answered {
    /// Whether `next` has only one more reply, so that this request holds all that a summary covers.
    fn precedes(&self, next: &Outline) -> bool {
        next.has(self.history) && next.has_one_reply_after(self.history.len)
    }
}

/// The model of one request, reached as that request would reach it.
pub(crate) struct CallersModel {
    target: Target,
    body: Arc<Body>,
    model: Model,
    /// The edits that turn `body` back into the request before it, which the provider has cached.
    rewind: Option<Vec<Edit>>,
    totals: Arc<RunningTotals>,
}

impl CallersModel {
    pub(crate) fn new(
        mut target: Target,
        (body, outline): (&Arc<Body>, &Outline),
        model: &Model,
        answered: Option<&Answered>,
        totals: Arc<RunningTotals>,
    ) -> Self {
        // With this, the provider would take the question for a repeat of the caller's request.
        target.headers.remove("idempotency-key");
        let rewind = answered.filter(|it| it.precedes(outline)).map(|answered| {
            let added = Edit::Remove(answered.history.len..outline.len());
            answered.edits.iter().cloned().chain([added]).collect()
        });
        Self { target, body: body.clone(), model: model.clone(), rewind, totals }
    }

    /// A summarizer that asks this model: on top of the last request, if that can be made again.
    pub(crate) fn into_summarizer(self) -> ModelSummarizer {
        let is_cached = self.rewind.is_some();
        let summarizer = ModelSummarizer::new(self);
        if is_cached { summarizer } else { summarizer.without_cache() }
    }

    fn encode(&self, request: &Request) -> Result<Vec<u8>, LlmError> {
        let dialect = self.body.dialect();
        let Some((rewind, question)) = self.rewind.as_ref().zip(request.transient.clone()) else {
            let options = EncodeOptions::default().with_stream(true);
            return Ok(dialect.encode_with(request, &self.model, &options).into_bytes());
        };
        let last = Body::parse(dialect, &self.body.apply(rewind));
        let last = last.map_err(|error| LlmError::Rejected(error.to_string()))?;
        // A system message at the end has to stay directly before the reply.
        let len = with_messages!(last, messages => messages.len());
        let closing = outline::roles(&last, 0..len).rev().take_while(|it| *it == Role::System);
        let (before, message) = (len - closing.count(), Message::user(question));
        Ok(last.apply(&[Edit::Insert { before, message }]))
    }

    async fn ask(&self, request: &Request) -> Result<Reply, LlmError> {
        let response = self.target.send(self.encode(request)?).await;
        let response = response.map_err(|refusal| LlmError::unavailable(refusal.message))?;
        let status = response.status();
        let reply =
            Incoming::start(response, self.body.dialect(), &self.model.id).await.whole().await;
        // A provider's own words may quote the key, and this error is stored and shown.
        let reply = reply.map_err(|error| match error {
            LlmError::Overflow(_) => error,
            LlmError::StaleReasoning(_) => LlmError::StaleReasoning(format!("HTTP {status}")),
            _ => LlmError::unavailable(format!("no whole reply came, with HTTP {status}")),
        })?;
        // An OpenAI Chat stream reports no usage unless the client has asked for it.
        let ours = || Usage::new(Estimate.request(request), Estimate.text(&reply.text()));
        let usage = reply.usage.unwrap_or_else(ours);
        self.totals.add(Totals::of_summary(usage, self.model.prices));
        Ok(reply.with_usage(usage))
    }
}

#[async_trait]
impl Llm for CallersModel {
    fn model(&self) -> &Model {
        &self.model
    }

    async fn complete(&self, request: &Request) -> Result<Reply, LlmError> {
        let reply = tokio::time::timeout(PATIENCE, self.ask(request)).await;
        reply.unwrap_or_else(|_| Err(LlmError::unavailable("it did not answer in time")))
    }
}

/// A summary that is being written in the background, by this process or another.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Pending {
    job: Uuid,
    /// The conversation under which the result is stored. Its forks wait for the same result.
    pub(crate) owner: Uuid,
    deadline: Duration,
    /// What to hand back if no result has come by the deadline.
    if_lost: Summarized,
    #[serde(skip)]
    result: Arc<OnceLock<Summarized>>,
}

/// The result of a job, as it is stored.
#[derive(Serialize, Deserialize)]
pub(crate) struct Finished {
    job: Uuid,
    summarized: Summarized,
}

impl Pending {
    /// Gives what to remember of a job, and the work that runs it.
    pub(crate) fn start(job: SummaryJob, owner: Uuid) -> (Self, impl Future<Output = Finished>) {
        let lost = LlmError::unavailable("the proxy stopped while the summary was being written");
        let pending = Self {
            job: Uuid::new_v4(),
            owner,
            deadline: crate::head::now() + PATIENCE,
            if_lost: job.clone().written(Err(lost.into()), Usage::default()),
            result: Arc::default(),
        };
        let (id, result) = (pending.job, pending.result.clone());
        let work = async move {
            let summarized = job.run().await;
            Finished { job: id, summarized: result.get_or_init(|| summarized).clone() }
        };
        (pending, work)
    }

    /// How the job ended, if it has. `stored` is read only if this process does not know.
    pub(crate) async fn outcome(
        &self,
        stored: impl Future<Output = Option<Finished>>,
    ) -> Option<Summarized> {
        if let Some(summarized) = self.result.get() {
            return Some(summarized.clone());
        }
        let stored = stored.await.filter(|finished| finished.job == self.job);
        let lost = || (crate::head::now() > self.deadline).then(|| self.if_lost.clone());
        stored.map(|finished| finished.summarized).or_else(lost)
    }
}
