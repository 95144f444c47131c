//! Turns ctxkit's errors into the exceptions of `ctxkit_py.errors`.

use std::fmt::Display;

use ctxkit::{Error as Failure, compact::CompactError, thread::ThreadError};
use pyo3::{PyErr, import_exception};

import_exception!(ctxkit_py.errors, Error);
import_exception!(ctxkit_py.errors, CannotFit);
import_exception!(ctxkit_py.errors, InvalidBody);
import_exception!(ctxkit_py.errors, InvalidSetting);

pub(crate) fn other(cause: impl Display) -> PyErr {
    Error::new_err(cause.to_string())
}

pub(crate) fn body(cause: impl Display) -> PyErr {
    InvalidBody::new_err(cause.to_string())
}

pub(crate) fn setting(cause: impl Display) -> PyErr {
    InvalidSetting::new_err(cause.to_string())
}

pub(crate) fn of_engine(failure: Failure) -> PyErr {
    match failure {
        Failure::Setting(cause) => setting(cause),
        Failure::Thread(ThreadError::Empty) => body("messages: there is none to answer"),
        Failure::Compact(CompactError::CannotFit(cause)) => {
            CannotFit::new_err(format!("{cause}. Shorten that part, or use a larger window."))
        }
        failure => other(failure),
    }
}
