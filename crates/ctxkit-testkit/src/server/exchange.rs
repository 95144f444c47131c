//! One request for a reply, from its checks to its response.

use std::{io, time::Duration};

use axum::{
    Json,
    body::{Body, Bytes},
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse as _, Response},
};
use ctxkit_core::{Block, Limits, Llm as _, LlmError, Reply, Request, Tokens, ToolCall};
use futures::{StreamExt as _, future, stream};

use super::{
    Fault, Received, State, anthropic, chat,
    failure::Failure,
    gemini, ollama, responses,
    wire::{Answer, Wire},
};
use crate::{
    Dialect,
    check::{self, Findings, Rule, Violation, size},
    meter::Prompt,
    seal::Chain,
};

/// The window of an Ollama server on a small machine, for a request that asks for none.
const OLLAMA_WINDOW: u64 = 4_096;

pub(super) struct Exchange<'a> {
    state: &'a State,
    received: &'a Received,
    wire: &'static dyn Wire,
}

impl<'a> Exchange<'a> {
    pub(super) fn new(state: &'a State, received: &'a Received) -> Self {
        Self { state, received, wire: wire_of(received.dialect) }
    }

    /// Checks the key, and the model's name if one is given.
    pub(super) fn authorize(&self, model: Option<&str>) -> Result<(), Failure> {
        let given = self.wire.key(self.received).filter(|key| !key.is_empty());
        let is_open = matches!(self.received.dialect, Dialect::OpenAiChat | Dialect::Ollama);
        let is_allowed = match self.state.key.lock().as_deref() {
            Some(key) => given == Some(key),
            None => given.is_some() || is_open,
        };
        match model {
            _ if !is_allowed => Err(Failure::BadKey),
            Some(name) if name != self.model() => Err(Failure::UnknownModel(name.into())),
            _ => Ok(()),
        }
    }

    pub(super) async fn serve(&self, model: Option<&str>, bytes: usize) -> Response {
        let serial = {
            let mut all = self.state.received.lock();
            all.push(self.received.clone());
            all.len()
        };
        self.reply(model, bytes, serial).await.unwrap_or_else(|failure| self.refuse(&failure))
    }

    async fn reply(
        &self,
        model: Option<&str>,
        bytes: usize,
        serial: usize,
    ) -> Result<Response, Failure> {
        self.authorize(model)?;
        let (request, chain, prompt) = self.admit(bytes)?;
        let fault = self.state.faults.lock().pop_front();
        let half = || self.half(serial);
        let ready = |text: String| stream::iter([Ok::<_, io::Error>(text)]);
        let body = match fault {
            None | Some(Fault::Trickle) => {
                let answer = self.state.llm.inner.complete(&request).await;
                let mut reply =
                    answer.map_err(|error| self.failure(error, &request, prompt.tokens))?;
                self.wire.adapt(&mut reply.blocks);
                let text =
                    self.write(&self.state.llm.finish(reply, chain, prompt), serial).concat();
                if fault.is_some() { trickle(text) } else { text.into() }
            }
            Some(Fault::Break) => {
                // A turn of the runtime lets the first half leave before the connection is cut.
                let cut = stream::once(tokio::task::yield_now());
                let cut = cut.map(|()| Err(io::ErrorKind::ConnectionReset.into()));
                Body::from_stream(ready(half()).chain(cut))
            }
            Some(Fault::EndEarly) => half().into(),
            Some(Fault::ErrorInside) => {
                let failure = Failure::Status(500, "the server failed while it answered".into());
                match self.is_streamed() {
                    true => (half() + &self.wire.error_events(&failure)).into(),
                    false => self.wire.error(&failure).to_string().into(),
                }
            }
            Some(Fault::Stall) => future::pending().await,
            Some(Fault::StallMidway) => Body::from_stream(ready(half()).chain(stream::pending())),
            Some(Fault::RateLimit(wait)) => return Err(Failure::RateLimit(Some(wait))),
            Some(Fault::QuotaSpent) => return Err(Failure::QuotaSpent),
            Some(Fault::Status(status)) => {
                return Err(Failure::Status(status, format!("the server failed with {status}")));
            }
        };
        Ok(self.success(body))
    }

    fn admit(&self, bytes: usize) -> Result<(Request, Chain, Prompt), Failure> {
        let (dialect, limits) = (self.received.dialect, self.limits());
        let reading = dialect.reading(&self.received.body);
        let request = &reading.request;
        let prompt = self.state.llm.meter.measure(request);
        let scrutiny = self.wire.scrutiny(limits.binds_reasoning());

        let mut findings = Findings::default();
        size::body_size(bytes as u64, &limits, &mut findings);
        check::examine(dialect, self.model(), request, &mut findings);
        let chain = Chain::verify(request, dialect.issuer(self.model()), scrutiny, &mut findings);
        size::images(request, limits.max_images(), false, &mut findings);
        size::tokens(prompt.tokens, self.reserved(request), &limits, &mut findings);
        let mut violations = reading.violations(findings);
        self.wire.review(self.received, &mut violations);

        let is_silent = |violation: &&Violation| match violation.rule {
            Rule::SilentTruncation => true,
            Rule::StaleReasoning => dialect == Dialect::OpenAiResponses,
            _ => false,
        };
        let fatal = violations.iter().find(|violation| !is_silent(violation)).cloned();
        self.state.llm.violations.lock().extend(violations);
        match fatal {
            None => Ok((reading.request, chain, prompt)),
            Some(Violation { rule: Rule::TooManyTokens, .. }) => Err(Failure::Overflow {
                used: prompt.tokens.get(),
                limit: size::max_input(&limits).get(),
                output: self.reserved(request).unwrap_or_default().get(),
            }),
            Some(violation) => Err(Failure::Broken(violation)),
        }
    }

    fn limits(&self) -> Limits {
        let limits = self.state.llm.limits;
        let asked = self.received.body["options"]["num_ctx"].as_u64().unwrap_or(OLLAMA_WINDOW);
        if self.received.dialect == Dialect::Ollama {
            limits.narrowed(asked.into())
        } else {
            limits
        }
    }

    /// Only Chat Completions refuses a prompt for the output that it allows. The others stop the
    /// reply when the window is full.
    fn reserved(&self, request: &Request) -> Option<Tokens> {
        request.max_output.filter(|_| self.received.dialect == Dialect::OpenAiChat)
    }

    /// The failure that a client should read as this error of the model's.
    fn failure(&self, error: LlmError, request: &Request, prompt: Tokens) -> Failure {
        match error {
            LlmError::Overflow(overflow) => Failure::Overflow {
                used: overflow.used.unwrap_or(prompt).get(),
                limit: overflow.limit.unwrap_or(size::max_input(&self.limits())).get(),
                output: self.reserved(request).unwrap_or_default().get(),
            },
            LlmError::RateLimited { retry_after, .. } => Failure::RateLimit(retry_after),
            LlmError::Unavailable { message, .. } => Failure::Status(503, message),
            LlmError::StaleReasoning(message) => Failure::Broken(Violation::new(
                Rule::StaleReasoning,
                "messages.0.content.0",
                message,
            )),
            LlmError::Rejected(message) => Failure::Status(400, message),
            other => Failure::Status(400, other.to_string()),
        }
    }

    fn write(&self, reply: &Reply, serial: usize) -> Vec<String> {
        let usage = reply.usage.unwrap_or_default();
        let answer = Answer { to: self.received, serial, model: self.model(), reply, usage };
        match self.is_streamed() {
            true => self.wire.stream(&answer),
            false => vec![self.wire.whole(&answer).to_string()],
        }
    }

    /// Half of the events of a stock reply, or half of its body.
    fn half(&self, serial: usize) -> String {
        let call = ToolCall::new("call_unfinished", "unfinished", r#"{"never":"run"}"#);
        let events = self.write(
            &Reply::new([Block::text("This reply is never finished."), call.into()]),
            serial,
        );
        match &*events {
            [whole] => whole.chars().take(whole.len() / 2).collect(),
            events => events[..events.len().div_ceil(2)].concat(),
        }
    }

    pub(super) fn refuse(&self, failure: &Failure) -> Response {
        let dialect = self.received.dialect;
        if let (Failure::Overflow { .. }, Dialect::OpenAiResponses, true) =
            (failure, dialect, self.is_streamed())
        {
            return self.success(self.wire.error_events(failure).into());
        }
        let status =
            StatusCode::from_u16(failure.status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let mut response = (status, Json(self.wire.error(failure))).into_response();
        if let Failure::RateLimit(Some(wait)) = failure {
            response.headers_mut().extend(wait_headers(dialect, *wait));
        }
        response
    }

    fn success(&self, body: Body) -> Response {
        let kind = match (self.is_streamed(), self.received.dialect) {
            (false, _) => "application/json",
            (true, Dialect::Ollama) => "application/x-ndjson",
            (true, _) => "text/event-stream",
        };
        ([(header::CONTENT_TYPE, kind)], body).into_response()
    }

    fn is_streamed(&self) -> bool {
        self.wire.is_streamed(self.received)
    }

    fn model(&self) -> &str {
        &self.state.llm.model().id.name
    }
}

fn trickle(text: String) -> Body {
    let bytes = Bytes::from(text);
    let chunks = (0..bytes.len()).map(move |at| Ok::<_, io::Error>(bytes.slice(at..=at)));
    Body::from_stream(stream::iter(chunks))
}

/// Gemini puts the wait in the body instead.
fn wait_headers(dialect: Dialect, wait: Duration) -> Vec<(header::HeaderName, HeaderValue)> {
    let seconds = (header::RETRY_AFTER, (wait.as_secs_f64().ceil() as u64).into());
    let millis =
        (header::HeaderName::from_static("retry-after-ms"), (wait.as_millis() as u64).into());
    match dialect {
        Dialect::Gemini => Vec::new(),
        Dialect::Anthropic | Dialect::Ollama => vec![seconds],
        Dialect::OpenAiChat | Dialect::OpenAiResponses => vec![seconds, millis],
    }
}

fn wire_of(dialect: Dialect) -> &'static dyn Wire {
    match dialect {
        Dialect::Anthropic => &anthropic::Anthropic,
        Dialect::OpenAiChat => &chat::Chat,
        Dialect::OpenAiResponses => &responses::Responses,
        Dialect::Gemini => &gemini::Gemini,
        Dialect::Ollama => &ollama::Ollama,
    }
}
