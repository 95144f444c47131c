use std::{fmt, sync::Arc, time::Duration};

use futures::{FutureExt as _, StreamExt as _, TryFutureExt as _};
use serde::{Deserialize, Serialize};

use crate::{BoxStream, Model, Reply, Request, Tokens, async_trait};

/// A language model.
///
/// An implementation sends the request as it is: it neither trims nor repairs it. Behaviour such
/// as retrying or caching is added by an `Llm` that wraps another.
///
/// Callers recover by the kind of [`LlmError`], so choose it with care. A request that is too large
/// must give [`Overflow`](LlmError::Overflow), or nothing will make it smaller. A reply that the
/// provider aborted must give [`Unavailable`](LlmError::Unavailable) and not a [`Reply`], or its
/// tool calls will run.
///
/// ```
/// use ctxkit_core::{Llm, LlmError, Model, Reply, Request, async_trait};
///
/// struct Echo(Model);
///
/// #[async_trait]
/// impl Llm for Echo {
///     fn model(&self) -> &Model {
///         &self.0
///     }
///
///     async fn complete(&self, request: &Request) -> Result<Reply, LlmError> {
///         Ok(Reply::new(request.messages.last().map(|last| last.text())))
///     }
/// }
/// ```
#[async_trait]
pub trait Llm: Send + Sync {
    /// The model's name, limits and prices.
    fn model(&self) -> &Model;

    /// Asks for a whole reply. Dropping the future abandons the request.
    async fn complete(&self, request: &Request) -> Result<Reply, LlmError>;

    /// Asks for a reply piece by piece. The stream's last item is [`Delta::Done`] or an error.
    ///
    /// The default calls [`complete`](Self::complete), and gives its result as the only item.
    fn stream<'a>(&'a self, request: &'a Request) -> BoxStream<'a, Result<Delta, LlmError>> {
        self.complete(request).map_ok(Delta::Done).into_stream().boxed()
    }
}

#[async_trait]
impl<T: Llm + ?Sized> Llm for Arc<T> {
    fn model(&self) -> &Model {
        (**self).model()
    }

    async fn complete(&self, request: &Request) -> Result<Reply, LlmError> {
        (**self).complete(request).await
    }

    fn stream<'a>(&'a self, request: &'a Request) -> BoxStream<'a, Result<Delta, LlmError>> {
        (**self).stream(request)
    }
}

impl fmt::Debug for dyn Llm + '_ {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Llm({})", self.model().id)
    }
}

/// A piece of a streamed reply. Only [`Done`](Self::Done) may be stored or acted on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Delta {
    /// More text, for display.
    Text(String),
    /// More reasoning, for display.
    Reasoning(String),
    /// This attempt failed, and the request will be sent again. Discard the text and reasoning
    /// that the stream has given so far: the reply starts anew.
    Retrying {
        /// Why the attempt failed.
        error: LlmError,
        /// How long it is until the next attempt.
        wait: Duration,
    },
    /// The provider has sent nothing for this long. The stream is still waiting for it.
    Stalled(Duration),
    /// The whole reply.
    Done(Reply),
}

/// Why a model gave no reply.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum LlmError {
    /// The request is too large. A smaller one may succeed.
    #[error(transparent)]
    Overflow(Overflow),
    /// Too many requests. The same one may succeed later.
    #[error("rate limited: {message}")]
    RateLimited {
        /// What the provider said.
        message: String,
        /// How long the provider asked to wait.
        retry_after: Option<Duration>,
    },
    /// No connection, a timeout, a broken stream, an aborted reply or a fault of the server. The
    /// same request may succeed later.
    #[error("the model is unavailable: {message}")]
    Unavailable {
        /// What happened.
        message: String,
        /// How long the provider asked to wait.
        retry_after: Option<Duration>,
    },
    /// The provider no longer accepts reasoning that it signed. The request may succeed without.
    #[error("the provider refused replayed reasoning: {0}")]
    StaleReasoning(String),
    /// The provider refused an image or a document, because it is damaged, its format is not
    /// supported or the model reads only text. The request may succeed without its media.
    #[error("the provider refused an image or a document: {0}")]
    RefusedMedia(String),
    /// The request, key or account was refused. Sending it again will not help.
    #[error("the request was rejected: {0}")]
    Rejected(String),
}

impl LlmError {
    /// [`Unavailable`](Self::Unavailable), with no wait asked for.
    pub fn unavailable(message: impl Into<String>) -> Self {
        Self::Unavailable { message: message.into(), retry_after: None }
    }
}

/// A provider's refusal of a request as too large, with its numbers if it gave any.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(default)]
#[non_exhaustive]
pub struct Overflow {
    /// Which limit the request exceeds.
    pub kind: OverflowKind,
    /// The size of the prompt by the provider's count, without the room asked for the reply.
    pub used: Option<Tokens>,
    /// The most that the provider takes.
    pub limit: Option<Tokens>,
}

impl Overflow {
    /// An overflow of the context window, with the numbers that the provider gave.
    pub fn new(used: Option<Tokens>, limit: Option<Tokens>) -> Self {
        Self { kind: OverflowKind::Window, used, limit }
    }

    /// Sets [`kind`](Self::kind).
    #[must_use]
    pub fn with_kind(mut self, kind: OverflowKind) -> Self {
        self.kind = kind;
        self
    }
}

impl fmt::Display for Overflow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.kind {
            OverflowKind::Window => "the request is too large for the model",
            OverflowKind::Bytes => "the request's body has more bytes than the server accepts",
            OverflowKind::Rate => {
                "the request has more tokens than the account may use in a minute"
            }
        })?;
        if let Some(used) = self.used {
            write!(f, "; it has {used} tokens")?;
        }
        if let Some(limit) = self.limit {
            write!(f, "; the limit is {limit} tokens")?;
        }
        Ok(())
    }
}

/// The limit that a request exceeds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum OverflowKind {
    /// The model's context window.
    #[default]
    Window,
    /// The size of body that the server accepts. This says nothing about the context window.
    Bytes,
    /// The tokens that the account may use in a minute. This one request is above that, so waiting
    /// will not help.
    Rate,
}
