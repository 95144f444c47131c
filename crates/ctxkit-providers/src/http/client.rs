use std::{fmt, time::Duration};

use ctxkit_core::{BoxStream, Delta, Llm, LlmError, Model, Reply, Request, Stop, async_trait};
use futures::{FutureExt as _, Stream, StreamExt as _, stream};
use reqwest::Response;

use super::{output_cap::OutputCap, stall, transport::Transport};
use crate::{Dialect, EncodeOptions, reply::drop_cut_call, responses::MIN_OUTPUT};

/// How long a stream is silent before its reader is told.
const STALL: Duration = Duration::from_secs(30);

/// What one piece of a response gives. It is empty if the piece completes nothing to show.
type Batch = Vec<Result<Delta, LlmError>>;

/// A model behind HTTP, in any [`Dialect`].
///
/// It does not retry a request that failed: wrap it in [`Retry`](crate::Retry) for that. Only if the
/// server refuses the output limit does it ask again, with a lower one that it then keeps. A stream
/// gives [`Delta::Stalled`] for every 30 seconds of silence. Clones share their connections.
///
/// ```no_run
/// use ctxkit_core::{Llm, Message, Request};
/// use ctxkit_providers::{Client, Dialect, Retry};
///
/// # async fn run() -> Result<(), Box<dyn std::error::Error>> {
/// let client = Client::builder(Dialect::Anthropic, "claude-haiku-4-5").key_from_env().build()?;
/// let reply = Retry::new(client).complete(&Request::new([Message::user("Hello")])).await?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Client {
    pub(super) model: Model,
    pub(super) transport: Transport,
    pub(super) options: EncodeOptions,
    pub(super) output_cap: OutputCap,
}

impl Client {
    /// The dialect that it speaks.
    pub fn dialect(&self) -> Dialect {
        self.transport.endpoint.dialect
    }

    async fn send(&self, request: &Request, stream: bool) -> Result<Response, LlmError> {
        let options = self.options.clone().with_stream(stream);
        let url = self.transport.endpoint.reply_url(&self.model.id.name, stream);
        loop {
            let request = self.output_cap.apply(request);
            let body = self.dialect().encode_with(&request, &self.model, &options);
            tracing::debug!(model = %self.model.id, bytes = body.len(), stream, "request");
            match self.transport.send(url.clone(), Some(body)).await {
                Err(failure) if self.output_cap.lower(&request, &failure.error) => {}
                sent => return sent.map_err(|failure| failure.error),
            }
        }
    }

    /// The last steps for a reply or an error, streamed or not.
    fn settle(&self, request: &Request, end: Result<Reply, LlmError>) -> Result<Reply, LlmError> {
        let mut reply = end.map_err(|error| self.transport.secrets.hide_in(error))?;
        if self.dialect() == Dialect::OpenAiResponses && !self.transport.endpoint.is_default() {
            notice_cut(&mut reply, &self.output_cap.apply(request), &self.model);
        }
        Ok(reply)
    }

    fn batches(&self, request: &Request, response: Response) -> impl Stream<Item = Batch> {
        let transport = &self.transport;
        let decoder = self.dialect().stream_decoder(&self.model.id);
        let open = (response, decoder.with_max_bytes(transport.bounds.max_bytes));
        stream::unfold(Some(open), move |open| async move {
            let (mut response, mut decoder) = open?;
            let chunk = if decoder.is_done() { Ok(None) } else { response.chunk().await };
            let last = match chunk {
                Ok(Some(bytes)) => {
                    let deltas = decoder.push(&bytes).into_iter().map(Ok).collect();
                    return Some((deltas, Some((response, decoder))));
                }
                Ok(None) => self.settle(request, decoder.finish()),
                // The connection may break after the reply has come whole.
                Err(error) => {
                    self.settle(request, decoder.finish()).map_err(|_| transport.broken(error))
                }
            };
            Some((vec![last.map(Delta::Done)], None))
        })
    }
}

/// Marks a reply that used up its output or the window as cut off. llama.cpp's Responses
/// route reports it as completed, and half a summary must not pass for a whole one.
fn notice_cut(reply: &mut Reply, request: &Request, model: &Model) {
    let allowed = request.max_output.map(|tokens| tokens.max(MIN_OUTPUT.into()));
    let is_full = reply.usage.is_some_and(|usage| {
        Some(usage.output) == allowed || usage.total() == model.limits.window()
    });
    if is_full && matches!(reply.stop, Stop::End | Stop::ToolUse) {
        reply.stop = Stop::Length;
        drop_cut_call(&mut reply.blocks, &reply.stop);
    }
}

#[async_trait]
impl Llm for Client {
    fn model(&self) -> &Model {
        &self.model
    }

    async fn complete(&self, request: &Request) -> Result<Reply, LlmError> {
        let body = self.transport.read(self.send(request, false).await?).await?;
        self.settle(request, self.dialect().decode_reply(&body, &self.model.id))
    }

    fn stream<'a>(&'a self, request: &'a Request) -> BoxStream<'a, Result<Delta, LlmError>> {
        let batches = self.send(request, true).map(move |sent| match sent {
            Ok(response) => self.batches(request, response).boxed(),
            Err(error) => stream::iter([vec![Err(error)]]).boxed(),
        });
        let notice = |silence| vec![Ok(Delta::Stalled(silence))];
        let batches = stall::watch(batches.flatten_stream().boxed(), STALL, notice);
        batches.flat_map(stream::iter).fuse().boxed()
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("model", &self.model).finish_non_exhaustive()
    }
}
