//! Work that pauses whenever it needs a summary from Python.

use std::{
    sync::{Mutex, PoisonError},
    task::{Context, Poll, Waker},
};

use ctxkit::{BoxFuture, Limits, LlmError, Reply, compact::ModelSummarizer, providers::Dialect};
use futures::{
    FutureExt as _, StreamExt as _,
    channel::{mpsc, oneshot},
};
use pyo3::{IntoPyObjectExt as _, prelude::*};

use crate::{
    error,
    message::Place,
    relay::{Question, Relay},
};

/// What finished work hands to Python. The strings are JSON.
#[derive(IntoPyObject)]
pub(crate) enum Outcome {
    /// The edited body, unless it needs no edit, and the overview.
    Body(Option<String>, String),
    /// The messages to send, and the overview.
    Messages(Vec<Place>, String),
    /// A replay's report, its page, and the damage that was found in the recordings.
    Report(String, String, Vec<String>),
}

/// The engine's futures wait for nothing but the summarizer, so they need no runtime. Python calls
/// `advance`, gets a prompt, finds the answer by a plain or an async call, and advances again.
#[pyclass(frozen, module = "ctxkit_py._native")]
pub(crate) struct Fitting(Mutex<Option<Running>>);

struct Running {
    work: BoxFuture<'static, PyResult<Outcome>>,
    asked: mpsc::UnboundedReceiver<Question>,
    answer: Option<oneshot::Sender<Result<Reply, LlmError>>>,
}

impl Fitting {
    /// `work` is given a summarizer that asks Python, in prompts that are within `limits`.
    pub(crate) fn new<F>(limits: Limits, work: impl FnOnce(ModelSummarizer) -> F) -> Self
    where
        F: Future<Output = PyResult<Outcome>> + Send + 'static,
    {
        let (relay, asked) = Relay::new(limits);
        let work = work(ModelSummarizer::new(relay)).boxed();
        Self(Mutex::new(Some(Running { work, asked, answer: None })))
    }

    fn take(&self) -> Option<Running> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take()
    }

    fn reply(&self, reply: Result<Reply, LlmError>) {
        let mut running = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(answer) = running.as_mut().and_then(|it| it.answer.take()) {
            drop(answer.send(reply));
        }
    }
}

#[pymethods]
impl Fitting {
    /// Works until it has a prompt, which is a string, or the outcome, which is a tuple.
    fn advance(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        let mut running = self.take().ok_or_else(|| error::other("this work has ended"))?;
        let polled = py.detach(|| running.work.poll_unpin(&mut Context::from_waker(Waker::noop())));
        if let Poll::Ready(outcome) = polled {
            return outcome?.into_py_any(py);
        }
        let question = running.asked.next().now_or_never().flatten();
        let question = question.ok_or_else(|| error::other("the last prompt has no answer yet"))?;
        running.answer = Some(question.answer);
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(running);
        question.prompt.into_py_any(py)
    }

    fn answer(&self, text: &Bound<'_, pyo3::types::PyString>) {
        self.reply(Ok(Reply::new([&*text.to_string_lossy()])));
    }

    /// Answers with a provider's error, and says whether that is an overflow, after which the
    /// engine asks again in smaller pieces.
    fn fail(&self, status: u16, body: &str, exception: &str) -> bool {
        let refusal = refusal(status, body);
        let is_overflow = matches!(refusal, LlmError::Overflow(_));
        // The exception need not come from a provider, so it gets no HTTP status.
        let raised = || LlmError::unavailable(format!("the summarizer raised {exception}"));
        self.reply(Err(if is_overflow { refusal } else { raised() }));
        is_overflow
    }

    /// Gives the work up, and with it the state that it holds.
    fn close(&self) {
        drop(self.take());
    }
}

/// Every dialect reads the errors of all providers.
pub(crate) fn refusal(status: u16, body: &str) -> LlmError {
    Dialect::OpenAiChat.decode_error(status, [], body.as_bytes())
}
