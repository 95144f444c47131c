//! A strategy written in Python, and the view and the plan that it works with.

use std::sync::{Arc, Mutex, PoisonError};

use ctxkit::{
    Block, Tokens,
    compact::{self, Situation, Strategy, Summary},
    thread,
};
use pyo3::{exceptions::PyTypeError, prelude::*};

/// The first exception of a Python strategy, which the [`Strategy`] trait has no way to return.
#[derive(Clone, Default)]
pub(crate) struct Raised(Arc<Mutex<Option<PyErr>>>);

impl Raised {
    pub(crate) fn check(&self) -> PyResult<()> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take().map_or(Ok(()), Err)
    }
}

pub(crate) struct Callable {
    pub(crate) function: Py<PyAny>,
    pub(crate) raised: Raised,
}

impl Strategy for Callable {
    fn plan(&self, view: &thread::View, _: &Situation) -> compact::Plan {
        let planned = Python::attach(|py| {
            let returned = self.function.bind(py).call1((View::new(view),))?;
            let plan = returned.extract::<Option<Plan>>().map_err(|_| {
                let kind = returned.get_type();
                PyTypeError::new_err(format!("a strategy returns a Plan or None, not {kind}"))
            })?;
            Ok(plan.unwrap_or_default().0)
        });
        planned.unwrap_or_else(|error| {
            self.raised.0.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(error);
            compact::Plan::default()
        })
    }
}

/// What the next request would hold if nothing more were removed.
#[pyclass(frozen, get_all, module = "ctxkit_py.harness")]
pub(crate) struct View {
    size: u64,
    window: u64,
    items: Vec<Item>,
}

impl View {
    fn new(view: &thread::View) -> Self {
        let seen = view.seen().len();
        let item = |(index, item): (usize, &thread::Item)| {
            let result = |(call, result): (&thread::Part, &thread::Part)| Part {
                id: result.id(),
                tool: call.original().as_call().map(|it| it.name.to_string()).unwrap_or_default(),
                tokens: result.tokens().get(),
                is_cleared: result.state() == thread::PartState::Cleared,
                shown: result.shown().cloned(),
            };
            Item {
                id: item.id(),
                kind: format!("{:?}", item.kind()).to_lowercase(),
                tokens: item.tokens().get(),
                is_seen: index < seen,
                is_protected: view.is_protected(item),
                results: item.exchanges().map(result).collect(),
            }
        };
        let items = view.items().iter().enumerate().map(item).collect();
        Self { size: view.size().get(), window: view.limits().window().get(), items }
    }
}

/// A message, a note, a pin, a summary, or a step: one reply with the results of its calls.
#[pyclass(frozen, module = "ctxkit_py.harness")]
#[derive(Clone)]
pub(crate) struct Item {
    id: thread::EntryId,
    #[pyo3(get)]
    kind: String,
    #[pyo3(get)]
    tokens: u64,
    #[pyo3(get)]
    is_seen: bool,
    #[pyo3(get)]
    is_protected: bool,
    #[pyo3(get)]
    results: Vec<Part>,
}

/// The result of one tool call.
#[pyclass(frozen, module = "ctxkit_py.harness")]
#[derive(Clone)]
pub(crate) struct Part {
    id: thread::PartId,
    #[pyo3(get)]
    tool: String,
    #[pyo3(get)]
    tokens: u64,
    #[pyo3(get)]
    is_cleared: bool,
    shown: Option<Block>,
}

#[pymethods]
impl Part {
    #[getter]
    fn text(&self) -> String {
        let result = self.shown.as_ref().and_then(Block::as_result);
        result.map(|result| result.text().to_string()).unwrap_or_default()
    }
}

/// The changes that a strategy asks for. Each method returns a plan with one more.
#[pyclass(frozen, from_py_object, module = "ctxkit_py.harness")]
#[derive(Clone, Default)]
pub(crate) struct Plan(compact::Plan);

#[pymethods]
impl Plan {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    #[pyo3(signature = (*results))]
    fn clear(&self, results: Vec<PyRef<'_, Part>>) -> Self {
        Self(results.iter().fold(self.0.clone(), |plan, result| plan.clear(result.id)))
    }

    fn shorten(&self, result: &Part, tokens: u64) -> Self {
        Self(self.0.clone().shorten(result.id, Tokens::new(tokens)))
    }

    #[pyo3(signature = (*items))]
    fn drop(&self, items: Vec<PyRef<'_, Item>>) -> Self {
        Self(items.iter().fold(self.0.clone(), |plan, item| compact::Plan::drop(plan, item.id)))
    }

    fn summarize(&self, through: &Item) -> Self {
        Self(self.0.clone().summarize(Summary::through(through.id)))
    }
}
