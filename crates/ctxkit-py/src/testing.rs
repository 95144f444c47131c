//! The testkit's check of a body, and its strict provider.

use std::sync::{Mutex, PoisonError};

use ctxkit::{Block, Limits, LlmError, Model, ModelId, Reply, Request, providers};
use ctxkit_testkit::{Dialect, Scripted, Strict};
use pyo3::prelude::*;
use serde_json::json;

use crate::error;

/// The rule, the path and the message of a violation.
type Violation = (String, String, String);

fn violations(found: Vec<ctxkit_testkit::check::Violation>) -> Vec<Violation> {
    found.into_iter().map(|it| (format!("{:?}", it.rule), it.path, it.message)).collect()
}

#[pyfunction]
pub(crate) fn check(py: Python<'_>, json: &str, dialect: &str) -> PyResult<Vec<Violation>> {
    let dialect = match dialect.parse().map_err(error::setting)? {
        providers::Dialect::Anthropic => Dialect::Anthropic,
        providers::Dialect::OpenAiChat => Dialect::OpenAiChat,
        providers::Dialect::OpenAiResponses => Dialect::OpenAiResponses,
        providers::Dialect::Gemini => Dialect::Gemini,
        other => return Err(error::setting(format_args!("`{other}` bodies cannot be checked"))),
    };
    py.detach(|| {
        let body = serde_json::from_str(json).map_err(error::body)?;
        Ok(violations(ctxkit_testkit::check::body(dialect, &body)))
    })
}

#[pyclass(frozen, module = "ctxkit_py._native")]
pub(crate) struct Server {
    #[pyo3(get)]
    url: String,
    llm: Strict,
    running: Mutex<Option<ctxkit_testkit::Server>>,
}

#[pymethods]
impl Server {
    /// `answer` is given each request that passes, and returns the reply's blocks. Both are JSON.
    #[new]
    fn new(model: &str, window: u64, answer: Py<PyAny>) -> PyResult<Self> {
        let limits = Limits::new(window).map_err(error::setting)?;
        let model = Model::new(ModelId::new("strict", model), limits);
        let llm = Strict::new(Scripted::from_fn(model, move |request| {
            ask(&answer, request).map_err(|raised| LlmError::Rejected(raised.to_string()))
        }));
        let server = ctxkit_testkit::Server::start(llm.clone())?;
        Ok(Self { url: server.url().into(), llm, running: Mutex::new(Some(server)) })
    }

    fn violations(&self, py: Python<'_>) -> Vec<Violation> {
        py.detach(|| violations(self.llm.violations()))
    }

    /// The server's thread may be waiting for the interpreter, so that is released.
    fn close(&self, py: Python<'_>) {
        py.detach(|| drop(self.running.lock().unwrap_or_else(PoisonError::into_inner).take()));
    }
}

fn ask(answer: &Py<PyAny>, request: &Request) -> PyResult<Reply> {
    let text = |block: &Block| match block {
        Block::ToolResult(result) => Some(result.text().to_string()),
        block => block.as_text().map(String::from),
    };
    let blocks = request.messages.iter().flat_map(|message| &message.blocks);
    let texts: Vec<_> = blocks.filter_map(text).collect();
    let tools: Vec<_> = request.tools.iter().map(|tool| &tool.name).collect();
    let request = json!({ "system": request.system, "texts": texts, "tools": tools }).to_string();
    let blocks: String = Python::attach(|py| answer.bind(py).call1((request,))?.extract())?;
    Ok(Reply::new(serde_json::from_str::<Vec<Block>>(&blocks).map_err(error::other)?))
}
