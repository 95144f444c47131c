//! Relays a provider's reply byte for byte, and reads it on the way.

use std::{collections::VecDeque, io, time::Duration};

use axum::{
    body::{Body, Bytes},
    http::header,
    response::Response,
};
use ctxkit::{LlmError, ModelId, Reply};
use ctxkit_providers::{Dialect, StreamDecoder};
use futures::{TryStreamExt as _, stream};

use crate::upstream;

/// OpenAI Responses starts a stream with these events, and only then says that the prompt is too
/// long. They are held back until another event comes, but for no longer than `MAX_HOLD`.
const PRELUDE: [&str; 3] =
    ["\"response.created\"", "\"response.in_progress\"", "\"response.queued\""];
const MAX_HOLD: Duration = Duration::from_secs(2);
/// No more than this is held back, of a prelude or of an error.
const MAX_HELD_BYTES: usize = 4 << 20;

/// Relays a response without reading it.
pub(crate) fn pass(response: reqwest::Response) -> Response {
    let head = head_of(&response);
    head.map(|()| Body::from_stream(response.bytes_stream().map_err(broken)))
}

/// A response from a model, of which the client has seen nothing yet.
pub(crate) struct Incoming {
    response: reqwest::Response,
    /// What has been read and not yet relayed.
    held: VecDeque<io::Result<Bytes>>,
    /// How many bytes are still to come, if the response says.
    remaining: Option<u64>,
    has_ended: bool,
    decoder: Option<StreamDecoder>,
    /// What the response came to, from when that is known until it is taken.
    outcome: Option<Result<Reply, LlmError>>,
}

impl Incoming {
    /// Reads as much as it takes to tell whether the provider has refused the request.
    pub(crate) async fn start(
        response: reqwest::Response,
        dialect: Dialect,
        model: &ModelId,
    ) -> Self {
        let (status, remaining) = (response.status(), response.content_length());
        let kind = response.headers().get(header::CONTENT_TYPE).and_then(|it| it.to_str().ok());
        let is_stream = !kind.is_some_and(|kind| kind.contains("json"));
        let decoder = status.is_success().then(|| dialect.stream_decoder(model));
        let held = VecDeque::new();
        let mut this = Self { response, held, remaining, has_ended: false, decoder, outcome: None };
        if !status.is_success() {
            let body = this.hold(|_| false).await;
            this.outcome = Some(Err(dialect.decode_error(status.as_u16(), [], &body)));
        } else if is_stream {
            // Running out of time only ends the wait.
            let _ = tokio::time::timeout(MAX_HOLD, this.hold(has_begun)).await;
        }
        this
    }

    /// The provider's refusal, if that is what the response is.
    pub(crate) fn error(&self) -> Option<&LlmError> {
        self.outcome.as_ref()?.as_ref().err()
    }

    /// Reads the whole reply, for the proxy's own use.
    pub(crate) async fn whole(mut self) -> Result<Reply, LlmError> {
        loop {
            if let Some(outcome) = self.outcome {
                return outcome;
            }
            self.held.clear();
            self.read().await;
        }
    }

    /// The response for the client. `settle` gets the outcome before the client gets the last byte,
    /// so the client's next request finds it recorded. It is not called if the client hangs up.
    pub(crate) fn relay<F: Future<Output = ()> + Send>(
        self,
        settle: impl FnOnce(Result<Reply, LlmError>) -> F + Send + 'static,
    ) -> Response {
        let head = head_of(&self.response);
        let chunks = stream::unfold((self, Some(settle)), |(mut this, mut settle)| async move {
            if this.held.is_empty() && !this.has_ended {
                this.read().await;
            }
            if let Some(outcome) = this.outcome.take()
                && let Some(settle) = settle.take()
            {
                settle(outcome).await;
            }
            Some((this.held.pop_front()?, (this, settle)))
        });
        head.map(|()| Body::from_stream(chunks))
    }

    /// Reads until the bytes so far are enough, and gives a copy of them.
    async fn hold(&mut self, is_enough: impl Fn(&[u8]) -> bool) -> Vec<u8> {
        let mut bytes = Vec::new();
        while !self.has_ended && bytes.len() < MAX_HELD_BYTES && !is_enough(&bytes) {
            bytes.extend(self.read().await.unwrap_or_default());
        }
        bytes
    }

    /// Reads one more chunk into `held`.
    async fn read(&mut self) -> Option<Bytes> {
        let next = self.response.chunk().await.map_err(broken).transpose();
        let chunk = next.as_ref().and_then(|next| next.as_ref().ok()).cloned();
        self.held.extend(next);
        if let Some(chunk) = &chunk {
            self.remaining = self.remaining.map(|left| left.saturating_sub(chunk.len() as u64));
            if let Some(decoder) = &mut self.decoder {
                decoder.push(chunk);
            }
        }
        self.has_ended = chunk.is_none() || self.remaining == Some(0);
        if let Some(decoder) = self.decoder.take_if(|it| it.is_done() || self.has_ended) {
            self.outcome = Some(decoder.finish());
        }
        chunk
    }
}

/// Whether a stream has a whole event that is not part of a prelude.
fn has_begun(stream: &[u8]) -> bool {
    let stream = String::from_utf8_lossy(stream);
    let end = ["\n\n", "\r\n\r\n"].into_iter().filter_map(|blank| stream.rfind(blank)).max();
    let mut data = stream[..end.unwrap_or_default()].lines().filter(|it| it.starts_with("data:"));
    data.any(|line| !PRELUDE.iter().any(|kind| line.contains(kind)))
}

fn head_of(response: &reqwest::Response) -> Response<()> {
    let mut head = Response::new(());
    *head.status_mut() = response.status();
    *head.headers_mut() = upstream::end_to_end(response.headers());
    head
}

fn broken(error: reqwest::Error) -> io::Error {
    io::Error::other(upstream::cause(error))
}
