use std::{fmt, sync::Arc};

use ctxkit_core::{Llm, LlmError, Model, Reply, Request, async_trait};

use crate::shared::Shared;

type Answer = Box<dyn FnMut(&Request) -> Result<Reply, LlmError> + Send>;

/// A model that says what you tell it to, and keeps the requests that it got.
///
/// It checks nothing: wrap it in [`Strict`](crate::Strict) for that. Clones share the script and
/// the requests, so a test can give one away and question another.
///
/// ```
/// use ctxkit_core::{Limits, Llm, Message, Reply, Request};
/// use ctxkit_testkit::Scripted;
/// use futures::executor::block_on;
///
/// let llm = Scripted::from_fn(Limits::new(8_000)?, |request| {
///     Ok(Reply::new([format!("{} messages", request.messages.len())]))
/// });
/// let request = Request::new([Message::user("Hi")]);
/// assert_eq!(block_on(llm.complete(&request))?.text(), "1 messages");
/// assert_eq!(llm.requests(), [request]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Scripted {
    model: Arc<Model>,
    answer: Shared<Answer>,
    requests: Shared<Vec<Request>>,
}

impl Scripted {
    /// Gives these replies in turn, and then [`Rejected`](LlmError::Rejected).
    pub fn new(model: impl Into<Model>, replies: impl IntoIterator<Item = Reply>) -> Self {
        Self::from_results(model, replies.into_iter().map(Ok))
    }

    /// Gives these replies and errors in turn, and then [`Rejected`](LlmError::Rejected).
    pub fn from_results(
        model: impl Into<Model>,
        results: impl IntoIterator<Item = Result<Reply, LlmError>>,
    ) -> Self {
        let results: Vec<_> = results.into_iter().collect();
        let spent = format!("the script has no answer for request {}", results.len() + 1);
        let mut results = results.into_iter();
        Self::from_fn(model, move |_| {
            results.next().unwrap_or_else(|| Err(LlmError::Rejected(spent.clone())))
        })
    }

    /// Gives whatever `answer` makes of each request.
    pub fn from_fn(
        model: impl Into<Model>,
        answer: impl FnMut(&Request) -> Result<Reply, LlmError> + Send + 'static,
    ) -> Self {
        let (model, answer) = (Arc::new(model.into()), Shared::<Answer>::new(Box::new(answer)));
        Self { model, answer, requests: Shared::default() }
    }

    /// The requests so far, oldest first.
    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().clone()
    }
}

#[async_trait]
impl Llm for Scripted {
    fn model(&self) -> &Model {
        &self.model
    }

    async fn complete(&self, request: &Request) -> Result<Reply, LlmError> {
        // Held throughout, so that the requests are kept in the order of their answers.
        let mut answer = self.answer.lock();
        self.requests.lock().push(request.clone());
        answer(request)
    }
}

impl fmt::Debug for Scripted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Scripted({})", self.model.id)
    }
}
