use std::time::Duration;

use backon::{BackoffBuilder as _, ExponentialBuilder, Retryable as _};
use ctxkit_core::{BoxStream, Delta, Llm, LlmError, Model, Reply, Request, async_trait};
use futures::{FutureExt as _, StreamExt as _, stream};

/// An [`Llm`] that asks again when another is rate limited or unavailable.
///
/// It waits as long as the server asks, and otherwise backs off with jitter. It waits on tokio's
/// timer, so it needs a tokio runtime.
///
/// A stream announces each retry with [`Delta::Retrying`]. An attempt may fail after it has given
/// text, so a reader that shows text should then discard it: the reply starts anew.
///
/// ```
/// use std::time::Duration;
///
/// use ctxkit_core::Llm;
/// use ctxkit_providers::Retry;
///
/// fn patient(llm: impl Llm) -> impl Llm {
///     Retry::new(llm).with_retries(10).with_max_wait(Duration::from_secs(600))
/// }
/// ```
#[derive(Clone, Debug)]
pub struct Retry<L> {
    inner: L,
    backoff: ExponentialBuilder,
    max_wait: Duration,
}

impl<L: Llm> Retry<L> {
    /// Retries up to four times, backing off from half a second to eight seconds.
    pub fn new(inner: L) -> Self {
        let backoff = ExponentialBuilder::new().with_jitter();
        let retry = Self { inner, backoff, max_wait: Duration::from_mins(2) };
        retry.with_retries(4).with_backoff(Duration::from_millis(500), Duration::from_secs(8))
    }

    /// How often to ask again after the first attempt.
    #[must_use]
    pub fn with_retries(mut self, retries: usize) -> Self {
        self.backoff = self.backoff.with_max_times(retries);
        self
    }

    /// The first and the longest pause when the server names none. Each pause is twice the last,
    /// and jitter adds up to as much again.
    #[must_use]
    pub fn with_backoff(mut self, first: Duration, longest: Duration) -> Self {
        self.backoff = self.backoff.with_min_delay(first).with_max_delay(longest);
        self
    }

    /// The longest wait that a server may ask for, by default two minutes. If it asks for more, its
    /// error is returned at once, since asking sooner would fail.
    #[must_use]
    pub fn with_max_wait(mut self, max_wait: Duration) -> Self {
        self.max_wait = max_wait;
        self
    }

    /// How long to wait before the next attempt, or `None` if there is to be none. `planned` is the
    /// next pause of the backoff, which has run out once all retries are used.
    fn pause(&self, error: &LlmError, planned: Option<Duration>) -> Option<Duration> {
        let (LlmError::RateLimited { retry_after, .. } | LlmError::Unavailable { retry_after, .. }) =
            error
        else {
            return None;
        };
        let planned = planned?;
        if retry_after.is_some_and(|asked| asked > self.max_wait) {
            return None;
        }
        let pause = retry_after.unwrap_or(planned);
        tracing::warn!(model = %self.inner.model().id, %error, ?pause, "retrying");
        Some(pause)
    }
}

#[async_trait]
impl<L: Llm> Llm for Retry<L> {
    fn model(&self) -> &Model {
        self.inner.model()
    }

    async fn complete(&self, request: &Request) -> Result<Reply, LlmError> {
        let attempts = (|| self.inner.complete(request)).retry(self.backoff);
        attempts.adjust(|error, planned| self.pause(error, planned)).await
    }

    fn stream<'a>(&'a self, request: &'a Request) -> BoxStream<'a, Result<Delta, LlmError>> {
        let first = (self.inner.stream(request), self.backoff.build());
        let deltas = stream::unfold(Some(first), move |open| async move {
            let (mut attempt, mut backoff) = open?;
            let error = match attempt.next().await? {
                Ok(delta) => return Some((Ok(delta), Some((attempt, backoff)))),
                Err(error) => error,
            };
            let Some(wait) = self.pause(&error, backoff.next()) else {
                return Some((Err(error), None));
            };
            let next = tokio::time::sleep(wait).map(move |()| self.inner.stream(request));
            let next = next.flatten_stream().boxed();
            Some((Ok(Delta::Retrying { error, wait }), Some((next, backoff))))
        });
        deltas.fuse().boxed()
    }
}
