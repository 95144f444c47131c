//! What the user configured, and the engine's settings that follow from it for one body.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use ctxkit::{
    Limits, Model, Pin, PinKind, Policy, Tool as _, TouchKind, Trust, Workspace,
    compact::{Recall, Strategy},
    providers::{Body, Dialect},
};
use ctxkit_replay::{KeepLastResults, SlidingWindow, SummarizeOnly};
use pyo3::prelude::*;
use serde::Deserialize;
use serde_json::Value;

use crate::error;

#[derive(Deserialize)]
struct Given {
    window: Option<u64>,
    policy: Value,
    dialect: Option<String>,
    workspace: Option<PathBuf>,
    pins: BTreeMap<String, String>,
    path_arguments: BTreeMap<String, String>,
}

#[pyclass(frozen, module = "ctxkit_py._native")]
pub(crate) struct Options {
    limits: Option<Limits>,
    strategy: Arc<dyn Strategy>,
    dialect: Option<Dialect>,
    workspace: Option<Workspace>,
    pins: Vec<Pin>,
    path_arguments: BTreeMap<String, String>,
}

#[pymethods]
impl Options {
    #[new]
    fn new(json: &str) -> PyResult<Self> {
        let given: Value = serde_json::from_str(json).map_err(error::setting)?;
        let given: Given = serde_path_to_error::deserialize(given).map_err(error::setting)?;
        let open = |folder| Workspace::open(folder, Trust::Trusted);
        let pin = |(key, text)| Pin::new(PinKind::Rule, key, text);
        Ok(Self {
            limits: given.window.map(Limits::new).transpose().map_err(error::setting)?,
            strategy: strategy(given.policy)?,
            dialect: given.dialect.map(|name| name.parse()).transpose().map_err(error::setting)?,
            workspace: given.workspace.map(open).transpose().map_err(error::setting)?,
            pins: given.pins.into_iter().map(pin).collect(),
            path_arguments: given.path_arguments,
        })
    }

    /// Reads a body, and makes the settings for it.
    fn read(&self, py: Python<'_>, json: &str) -> PyResult<Settings> {
        py.detach(|| {
            let body = match self.dialect {
                Some(dialect) => Body::parse(dialect, json.as_bytes()),
                None => Body::detect(json.as_bytes()),
            };
            let body = body.map_err(error::body)?;
            let model = body.model(self.limits).map_err(error::setting)?;
            let engine = self.settings(model.clone()).for_body(&body).map_err(error::setting)?;
            Ok(Settings { body: Arc::new(body), limits: model.limits, engine })
        })
    }
}

impl Options {
    fn settings(&self, model: Model) -> ctxkit::ManageSettings {
        let mut settings = ctxkit::ManageSettings::new(model)
            .with_strategy(self.strategy.clone())
            .with_pins(self.pins.iter().cloned());
        for (tool, argument) in &self.path_arguments {
            settings = settings.with_path_argument(tool, argument, TouchKind::Read);
        }
        match &self.workspace {
            Some(workspace) => settings.with_workspace(workspace.clone()),
            None => settings,
        }
    }
}

/// A body that was read, with the engine's settings for it.
#[pyclass(frozen, module = "ctxkit_py._native")]
pub(crate) struct Settings {
    pub(crate) body: Arc<Body>,
    pub(crate) limits: Limits,
    pub(crate) engine: ctxkit::ManageSettings,
}

#[pymethods]
impl Settings {
    #[getter]
    fn dialect(&self) -> &'static str {
        self.body.dialect().name()
    }
}

/// The strategy that a name, or an object of a policy's settings, stands for.
pub(crate) fn strategy(policy: Value) -> PyResult<Arc<dyn Strategy>> {
    let strategy: Arc<dyn Strategy> = match policy.as_str() {
        Some("default") => Arc::new(Policy::default()),
        Some("lean") => Arc::new(Policy::lean()),
        Some("off") => Arc::new(Policy::off()),
        Some("sliding-window") => Arc::new(SlidingWindow::default()),
        Some("keep-last-results") => Arc::new(KeepLastResults::default()),
        Some("summarize-only") => Arc::new(SummarizeOnly::default()),
        Some(name) => {
            return Err(error::setting(format_args!(
                "`policy` is {name:?}, and must be default, lean, off, sliding-window, \
                keep-last-results, summarize-only, or a dict of settings"
            )));
        }
        None => Arc::new(
            serde_path_to_error::deserialize::<_, Policy>(policy)
                .map_err(|it| error::setting(format!("`policy`: {it}")))?,
        ),
    };
    strategy.check().map_err(error::setting)?;
    Ok(strategy)
}

/// The definition of the `recall` tool, as JSON.
#[pyfunction]
pub(crate) fn recall_tool() -> PyResult<String> {
    serde_json::to_string(Recall::default().spec()).map_err(error::other)
}
