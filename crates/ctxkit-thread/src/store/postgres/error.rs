//! The driver's errors as ours.

use std::error::Error;

use ctxkit_core::internal::root_cause;

use crate::StoreError;

pub(super) fn query_failed(error: tokio_postgres::Error) -> StoreError {
    failed("query PostgreSQL", &error)
}

/// The driver tells the cause only in an error's sources, and its types are not ours to hand out.
pub(super) fn failed(action: &str, error: &dyn Error) -> StoreError {
    StoreError::failed(action, root_cause(error))
}
