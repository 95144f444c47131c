//! The native half of the Python package `ctxkit_py`.
//!
//! It converts values and drives the engine behind [`ctxkit::manage`]. The classes that users see
//! are in `python/ctxkit_py`, and `_native.pyi` there describes this module.

mod error;
mod fitting;
mod json;
mod message;
mod options;
mod relay;
mod replay;
mod state;
mod strategy;
mod testing;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        fitting::Fitting,
        json::dumps,
        message::Message,
        options::{Options, Settings, recall_tool},
        replay::replay,
        state::State,
        strategy::{Item, Part, Plan, View},
        testing::{Server, check},
    };
}
