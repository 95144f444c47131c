//! What the engine remembers of one conversation, and the calls that use it.

use std::{sync::Arc, time::Duration};

use ctxkit::{Managed, Usage, compact::ModelSummarizer, providers::Dialect};
use futures::{
    executor::block_on,
    lock::{Mutex, OwnedMutexGuard},
};
use pyo3::prelude::*;

use crate::{
    error,
    fitting::{self, Fitting, Outcome},
    message::{self, Message},
    options::Settings,
};

#[pyclass(frozen, module = "ctxkit_py._native")]
pub(crate) struct State(Arc<Mutex<ctxkit::ManageState>>);

#[pymethods]
impl State {
    #[new]
    #[pyo3(signature = (json=None))]
    fn new(json: Option<&str>) -> PyResult<Self> {
        let state = json.map(serde_json::from_str).transpose().map_err(|cause| {
            error::setting(format_args!("`state` is not one that ctxkit can read: {cause}"))
        })?;
        Ok(Self(Arc::new(Mutex::new(state.unwrap_or_default()))))
    }

    fn to_json(&self) -> PyResult<String> {
        serde_json::to_string(&*self.lock()?).map_err(error::other)
    }

    fn fit_body(&self, settings: &Settings, has_summarizer: bool) -> PyResult<Fitting> {
        let (mut state, body) = (self.lock()?, settings.body.clone());
        Ok(Fitting::new(settings.limits, |summarizer| {
            let settings = with_summarizer(settings, has_summarizer.then_some(summarizer));
            async move {
                let managed = ctxkit::manage_body(&body, &mut state, &settings).await;
                let managed = managed.map_err(error::of_engine)?;
                let edited = (!managed.edits().is_empty()).then(|| body.apply(managed.edits()));
                let edited = edited.map(String::from_utf8).transpose().map_err(error::other)?;
                Ok(Outcome::Body(edited, overview(&managed)))
            }
        }))
    }

    fn fit_messages(
        &self,
        settings: &Settings,
        history: Vec<Message>,
        has_summarizer: bool,
    ) -> PyResult<Fitting> {
        let mut state = self.lock()?;
        Ok(Fitting::new(settings.limits, |summarizer| {
            let settings = with_summarizer(settings, has_summarizer.then_some(summarizer));
            async move {
                let managed = ctxkit::manage(&history, &mut state, &settings).await;
                let managed = managed.map_err(error::of_engine)?;
                Ok(Outcome::Messages(message::places(&managed, history), overview(&managed)))
            }
        }))
    }

    fn observe_counts(&self, prompt: u64, output: u64, reasoning: u64) -> PyResult<()> {
        let usage = (prompt > 0).then(|| Usage::new(prompt, output).with_reasoning(reasoning));
        self.lock()?.observe(usage);
        Ok(())
    }

    /// Takes a response or its usage, and says whether it has the size of the prompt.
    fn observe(&self, json: &str, dialect: Option<&str>) -> PyResult<bool> {
        // Messages of plain text do not show their dialect, but the usage does.
        let likely = dialect.and_then(|name| name.parse::<Dialect>().ok());
        let mut dialects = likely.iter().chain(Dialect::ALL);
        let usage = dialects.find_map(|dialect| dialect.decode_usage(json.as_bytes()));
        self.lock()?.observe(usage);
        Ok(usage.is_some())
    }

    fn recover(&self, status: u16, body: &str) -> PyResult<bool> {
        Ok(self.lock()?.recover(&fitting::refusal(status, body)))
    }

    fn paused(&self, pause: Duration) -> PyResult<()> {
        self.lock()?.paused(pause);
        Ok(())
    }

    /// Answers a call of `recall` about `history`, or else about the messages of the body.
    fn recall(
        &self,
        py: Python<'_>,
        settings: &Settings,
        history: Option<Vec<Message>>,
        arguments: &str,
    ) -> PyResult<String> {
        // Calls may run in parallel, so each reads a copy.
        let mut state = self.lock()?.clone();
        let engine = &settings.engine;
        let output = py.detach(|| match &history {
            Some(history) => block_on(state.recall(history, engine, arguments)),
            None => block_on(state.recall_body(&settings.body, engine, arguments)),
        });
        Ok(output.map_err(error::of_engine)?.text())
    }
}

impl State {
    fn lock(&self) -> PyResult<OwnedMutexGuard<ctxkit::ManageState>> {
        self.0.try_lock_owned().ok_or_else(|| {
            error::other("this context is fitting a request: give each conversation its own")
        })
    }
}

fn with_summarizer(
    settings: &Settings,
    summarizer: Option<ModelSummarizer>,
) -> ctxkit::ManageSettings {
    match summarizer {
        Some(summarizer) => settings.engine.clone().with_summarizer(summarizer),
        None => settings.engine.clone(),
    }
}

fn overview(managed: &Managed) -> String {
    fn lines(items: &[impl ToString]) -> Vec<String> {
        items.iter().map(ToString::to_string).collect()
    }
    let overview = managed.overview();
    let repairs: Vec<_> = overview.repairs.iter().map(|repair| repair.kind).collect();
    let json = serde_json::json!({
        "size": overview.size,
        "window": overview.limits.window(),
        "max_output": overview.max_output(),
        "cached": overview.cached,
        "is_rewrite": overview.is_rewrite,
        "breakdown": overview.breakdown,
        "actions": lines(&overview.actions),
        "repairs": lines(&repairs),
        "warnings": ([lines(&overview.warnings), lines(&overview.diagnostics)].concat()),
    });
    json.to_string()
}
