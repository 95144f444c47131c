//! The driver's errors as ours.

use std::error::Error;

use crate::StoreError;

pub(super) fn query_failed(error: tokio_postgres::Error) -> StoreError {
    failed("query PostgreSQL", &error)
}

/// The driver tells the cause only in an error's sources, and its types are not ours to hand out.
pub(super) fn failed(action: &str, error: &dyn Error) -> StoreError {
    let root = std::iter::successors(Some(error), |&error| error.source()).last();
    StoreError::failed(action, root.unwrap_or(error).to_string())
}
