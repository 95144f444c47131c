//! A model whose replies come from Python, for the engine's summarizer.

use ctxkit::{Limits, Llm, LlmError, Message, Model, ModelId, Reply, Request, async_trait};
use futures::channel::{mpsc, oneshot};

/// A prompt, and the way to answer it.
pub(crate) struct Question {
    pub(crate) prompt: String,
    pub(crate) answer: oneshot::Sender<Result<Reply, LlmError>>,
}

/// Sends each request away as a [`Question`], and is pending until that is answered.
pub(crate) struct Relay {
    model: Model,
    questions: mpsc::UnboundedSender<Question>,
}

impl Relay {
    pub(crate) fn new(limits: Limits) -> (Self, mpsc::UnboundedReceiver<Question>) {
        let (questions, asked) = mpsc::unbounded();
        // Under a name of its own it is sent the history as text, which any callable can take.
        let model = Model::new(ModelId::new("python", "summarizer"), limits);
        (Self { model, questions }, asked)
    }
}

#[async_trait]
impl Llm for Relay {
    fn model(&self) -> &Model {
        &self.model
    }

    async fn complete(&self, request: &Request) -> Result<Reply, LlmError> {
        let system = request.system.as_deref().map(String::from);
        let texts: Vec<_> =
            system.into_iter().chain(request.messages.iter().map(Message::text)).collect();
        let (answer, answered) = oneshot::channel();
        // A question that nobody receives is dropped, which cancels its answer.
        drop(self.questions.unbounded_send(Question { prompt: texts.join("\n\n"), answer }));
        answered.await.unwrap_or_else(|_| Err(LlmError::unavailable("no answer was given")))
    }
}
