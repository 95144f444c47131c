//! One request to a model: edits it and sends it, again if it proves too long.

use std::{ops::Range, sync::Arc, time::Duration};

use axum::{
    body::Bytes,
    http::{StatusCode, header, request::Parts},
    response::Response,
};
use ctxkit::{Edit, Limits, ManageSettings, ManageState, Managed, Model, compact::Warning};
use ctxkit_providers::{Body, Dialect};

use crate::{
    attempt::Attempt,
    caller::Caller,
    conversation::Conversation,
    conversations::Locked,
    head,
    outline::Outline,
    recall::Archive,
    refusal::Refusal,
    reply::{self, Incoming},
    route::{Purpose, Route},
    shared::{Mode, Shared},
    store::Part,
    summaries::{Answered, CallersModel, Pending},
    upstream::Target,
};

/// How often a request is made smaller and sent again before the client gets the refusal.
const MAX_RECOVERIES: usize = 6;
/// How long a request that cannot fit waits for a summary. Some clients give up after a minute.
const MAX_WAIT: Duration = Duration::from_secs(45);
/// The window of a model that ctxkit does not know, until its provider refuses a request.
const UNKNOWN_WINDOW: u64 = 1_000_000;
/// Some servers need no version in the path, so the proxy cannot add one by itself.
const NO_VERSION: &str = "the provider answered 404 to a path that names no version of its API: \
    the client's base URL probably has to end with /v1";

pub(crate) async fn answer(
    shared: &Arc<Shared>,
    route: &Route,
    request: &Parts,
    original: Bytes,
) -> Result<Response, Refusal> {
    let target = shared.upstream.target(request)?;
    let (dialect, inner) = (route.dialect, route.request_in(&original));
    let forward = async |topic: &str, why: &str| {
        let text = format!("a request to the `{dialect}` API was forwarded unchanged: {why}");
        shared.notices.tell(&format!("{dialect} {topic}"), &text);
        target.send(original.clone()).await.map(reply::pass)
    };
    let mut body = match Body::parse(dialect, &original[inner.clone()]) {
        Ok(body) => body,
        Err(_) if request.headers.contains_key(header::CONTENT_ENCODING) => {
            return forward("compressed", "it is compressed").await;
        }
        Err(error) => return forward("unreadable", &error.to_string()).await,
    };
    if body.is_held_by_server() {
        if dialect == Dialect::Anthropic && shared.mode != Mode::Observe {
            return Err(Refusal::of_threads());
        }
        return forward("held", "the provider holds its history").await;
    }
    if let Some(name) = &route.model {
        body = body.with_model_name(name);
    }
    let model = match model_of(&body, shared) {
        Ok(model) => model,
        Err(error) => return forward("limits", &error.to_string()).await,
    };

    // What was learnt of one server, or was only observed, says nothing about another's requests.
    let scope = format!("{} {}", target.origin(), shared.mode == Mode::Observe);
    let exchange = Exchange {
        shared: shared.clone(),
        target: target.clone().for_editing(),
        caller: Caller::of(request, shared.conversations.salt()),
        outline: Outline::of(&body, &scope),
        body: Arc::new(body),
        model,
        original: original.clone(),
        inner,
    };
    let answered = match route.purpose {
        Purpose::Reply => exchange.reply().await,
        Purpose::Count => exchange.count().await,
    };
    match answered {
        Ok(response) => Ok(response),
        Err(Failure::Upstream(refusal)) => {
            shared.notices.tell("upstream", &refusal.message);
            Err(refusal)
        }
        // The provider has the last word, and the client knows what to do with its errors.
        Err(Failure::Unmanaged(error)) => forward("unmanaged", &error.to_string()).await,
    }
}

fn model_of(body: &Body, shared: &Shared) -> Result<Model, ctxkit::InvalidSetting> {
    if shared.limits.is_some() {
        return body.model(shared.limits);
    }
    body.model(None).or_else(|_| {
        let text = format!(
            "the window of the model {:?} is not known, so little is removed until the provider \
            refuses a request: set the window, as with --window, to do better",
            body.model_name().unwrap_or_default()
        );
        shared.notices.tell(&text, &text);
        body.model(Some(Limits::new(UNKNOWN_WINDOW)?))
    })
}

struct Exchange {
    shared: Arc<Shared>,
    target: Target,
    caller: Caller,
    outline: Outline,
    body: Arc<Body>,
    model: Model,
    /// The client's bytes, and where `body` lies in them.
    original: Bytes,
    inner: Range<usize>,
}

#[derive(Debug)]
enum Failure {
    Upstream(Refusal),
    Unmanaged(ctxkit::Error),
}

impl Exchange {
    async fn reply(self) -> Result<Response, Failure> {
        let conversation = self.shared.conversations.open(&self.caller, &self.outline).await;
        let (mut attempt, mut bytes) =
            self.prepare(conversation).await.map_err(Failure::Unmanaged)?;
        let mut recoveries = 0;
        loop {
            let response = self.target.send(bytes.clone()).await.map_err(Failure::Upstream)?;
            if response.status() == StatusCode::NOT_FOUND && !self.target.has_version() {
                self.shared.notices.tell("version", NO_VERSION);
            }
            let incoming = Incoming::start(response, self.body.dialect(), &self.model.id).await;
            if recoveries < MAX_RECOVERIES
                && let Some(error) = incoming.error()
                && let Some(conversation) = attempt.recover(error).await
                && let Ok(next) = self.prepare(conversation).await
            {
                recoveries += 1;
                let is_same = next.1 == bytes;
                (attempt, bytes) = next;
                if !is_same {
                    continue;
                }
            }
            return Ok(incoming.relay(move |outcome| attempt.settle(outcome)));
        }
    }

    /// Counts the request as it would be sent now, and changes nothing.
    async fn count(self) -> Result<Response, Failure> {
        let nearest = self.shared.conversations.nearest(&self.caller, &self.outline).await;
        let mut state = nearest.map_or_else(ManageState::default, |nearest| nearest.state.clone());
        let managed = ctxkit::manage_body(&self.body, &mut state, &self.settings()).await;
        let bytes = self.edited(managed.map_err(Failure::Unmanaged)?.edits());
        self.target.send(bytes).await.map(reply::pass).map_err(Failure::Upstream)
    }

    /// Edits the request, and records that in its conversation.
    async fn prepare(&self, mut conversation: Locked) -> Result<(Attempt, Bytes), ctxkit::Error> {
        let conversations = &self.shared.conversations;
        if let Some(pending) = &conversation.pending
            && let Some(summarized) =
                pending.outcome(conversations.load(pending.owner, Part::Summary)).await
        {
            conversation.pending = None;
            conversation.state.finish(summarized);
        }
        let pause = head::now().saturating_sub(conversation.head.seen);
        conversation.state.paused(pause);
        let mut managed = self.manage(&mut conversation).await?;

        conversation.head.advance(&self.outline);
        conversation.bytes = self.original.len();
        let number = conversation.ledger.open(&managed, self.outline.len(), &self.model, pause);
        self.warn(&managed);
        self.keep(&mut conversation, &mut managed).await;

        let history = self.outline.marks.last().copied();
        let edits = managed.edits();
        let attempt = Attempt {
            shared: self.shared.clone(),
            slot: Locked::mutex(&conversation).clone(),
            number,
            prices: self.model.prices,
            request: history.map(|history| Answered { history, edits: edits.to_vec() }),
        };
        drop(conversation);
        Ok((attempt, self.edited(edits)))
    }

    async fn manage(&self, conversation: &mut Conversation) -> Result<Managed, ctxkit::Error> {
        if self.shared.mode == Mode::Summaries {
            let (request, answered) = ((&self.body, &self.outline), conversation.answered.as_ref());
            let totals = self.shared.totals.clone();
            let llm =
                CallersModel::new(self.target.clone(), request, &self.model, answered, totals);
            let settings = self.settings().with_summarizer(llm.into_summarizer());
            let settings = settings.with_background_summaries();
            let managed = ctxkit::manage_body(&self.body, &mut conversation.state, &settings);
            if let Ok(managed) = tokio::time::timeout(MAX_WAIT, managed).await {
                return managed;
            }
            self.shared.notices.tell("slow", "a summary took too long, so a digest took its place");
        }
        ctxkit::manage_body(&self.body, &mut conversation.state, &self.settings()).await
    }

    /// Starts any summary, and stores whatever a restart could not work out again.
    async fn keep(&self, conversation: &mut Locked, managed: &mut Managed) {
        let conversations = &self.shared.conversations;
        let mut has_changed = !managed.overview().actions.is_empty();
        let lacks_archive = !conversation.is_archived && conversation.archive.is_none();
        let has_removed = has_changed || lacks_archive && !managed.edits().is_empty();
        if has_removed && self.shared.mode != Mode::Observe {
            conversation.archive = Archive::write(&self.body, &self.model, &conversation.state);
        }
        if let Some(job) = managed.take_job() {
            let (id, conversations) = (conversation.head.id, conversations.clone());
            let (pending, work) = Pending::start(job, id);
            tokio::spawn(async move {
                if let Ok(json) = serde_json::to_string(&work.await) {
                    conversations.put(id, Part::Summary, json.into()).await;
                }
            });
            conversation.pending = Some(pending);
            has_changed = true;
        }
        if has_changed {
            conversations.save(conversation).await;
        } else {
            conversations.publish(conversation);
        }
    }

    fn warn(&self, managed: &Managed) {
        for warning in &managed.overview().warnings {
            let topic =
                if matches!(warning, Warning::SummaryFailed(_)) { "summary" } else { "window" };
            self.shared.notices.tell(topic, &warning.to_string());
        }
    }

    fn settings(&self) -> ManageSettings {
        ManageSettings::new(self.model.clone()).with_strategy(self.shared.strategy.clone())
    }

    fn edited(&self, edits: &[Edit]) -> Bytes {
        if edits.is_empty() || self.shared.mode == Mode::Observe {
            return self.original.clone();
        }
        let (before, after) =
            (&self.original[..self.inner.start], &self.original[self.inner.end..]);
        [before, &self.body.apply(edits), after].concat().into()
    }
}
