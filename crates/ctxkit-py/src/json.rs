//! Writes Python values as JSON.
//!
//! Python's own `json` module does not say where a bad value is, and deep nesting can overflow its
//! stack in a program that has raised the recursion limit.

use pyo3::{
    prelude::*,
    types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyList, PyMapping, PyString, PyTuple},
};
use serde_json::Value;

use crate::error;

/// Less than the 128 levels that `serde_json` reads, since a value is put inside a body.
const MAX_DEPTH: usize = 120;
/// How many steps of a path an error shows.
const SHOWN_STEPS: usize = 8;

/// The JSON of `value`, which errors call `place`. Pydantic models are written as their SDKs send
/// them, bytes as base64, and lone surrogates as replacement characters.
#[pyfunction]
pub(crate) fn dumps(value: &Bound<'_, PyAny>, place: &str) -> PyResult<String> {
    let mut json = String::new();
    write(value, 0, &mut json).map_err(|fault| {
        let path: String = fault.steps.into_iter().rev().take(SHOWN_STEPS).collect();
        match fault.cause {
            Cause::Value(cause) => error::body(format_args!("{place}{path}: {cause}")),
            Cause::Raised(raised) => raised,
        }
    })?;
    Ok(json)
}

struct Fault {
    /// The path to the value, from the inside out.
    steps: Vec<String>,
    cause: Cause,
}

enum Cause {
    Value(String),
    Raised(PyErr),
}

impl Fault {
    fn new(cause: String) -> Self {
        Self { steps: Vec::new(), cause: Cause::Value(cause) }
    }

    fn within(mut self, step: String) -> Self {
        self.steps.push(step);
        self
    }
}

impl From<PyErr> for Fault {
    fn from(raised: PyErr) -> Self {
        Self { steps: Vec::new(), cause: Cause::Raised(raised) }
    }
}

fn write(value: &Bound<'_, PyAny>, depth: usize, json: &mut String) -> Result<(), Fault> {
    if depth > MAX_DEPTH {
        return Err(Fault::new(format!("it holds itself, or is over {MAX_DEPTH} levels deep")));
    }
    let mut push = |value: Value| json.push_str(&value.to_string());
    if let Ok(text) = value.cast::<PyString>() {
        push(text.to_string_lossy().into());
    } else if value.is_none() {
        push(Value::Null);
    } else if let Ok(flag) = value.cast::<PyBool>() {
        push(flag.is_true().into());
    } else if let Ok(number) = value.cast::<PyFloat>() {
        push(number.value().into());
    } else if value.is_instance_of::<PyInt>() {
        // An integer may have any length, and an enum's own `repr` is not a number.
        let digits = value.py().get_type::<PyInt>().call_method1("__repr__", (value,))?;
        json.push_str(&digits.to_string());
    } else if value.is_instance_of::<PyList>() || value.is_instance_of::<PyTuple>() {
        json.push('[');
        for (index, item) in value.try_iter()?.enumerate() {
            json.push_str(if index > 0 { "," } else { "" });
            write(&item?, depth + 1, json).map_err(|it| it.within(format!("[{index}]")))?;
        }
        json.push(']');
    } else if let Ok(mapping) = value.cast::<PyMapping>() {
        json.push('{');
        for (index, member) in mapping.items()?.iter().enumerate() {
            let key = member.get_item(0)?.str()?.to_string_lossy().into_owned();
            json.push_str(if index > 0 { "," } else { "" });
            json.push_str(&Value::from(&*key).to_string());
            json.push(':');
            write(&member.get_item(1)?, depth + 1, json)
                .map_err(|it| it.within(format!(".{key}")))?;
        }
        json.push('}');
    } else {
        write(&plain(value)?, depth + 1, json)?;
    }
    Ok(())
}

/// What an SDK sends for a value that is not JSON itself.
fn plain<'py>(value: &Bound<'py, PyAny>) -> Result<Bound<'py, PyAny>, Fault> {
    let py = value.py();
    if value.is_instance_of::<PyBytes>() {
        let base64 = py.import("base64")?.call_method1("b64encode", (value,))?;
        return Ok(base64.call_method0("decode")?);
    }
    if !value.get_type().hasattr("model_dump")? {
        let name = value.get_type().name()?;
        return Err(Fault::new(format!("a `{name}` is not JSON: pass a dict, a list or a string")));
    }
    let options = PyDict::new(py);
    options.set_item("mode", "json")?;
    options.set_item("by_alias", true)?;
    options.set_item("exclude_unset", true)?;
    // The SDKs of OpenAI and Anthropic name here the fields that they add to a reply themselves.
    options.set_item("exclude", value.getattr_opt("__api_exclude__")?)?;
    value.call_method("model_dump", (), Some(&options)).map_err(|raised| {
        match raised.is_instance_of::<pyo3::exceptions::PyValueError>(py) {
            true => Fault::new(raised.value(py).to_string()),
            false => raised.into(),
        }
    })
}
