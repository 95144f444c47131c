use serde::Serialize;

/// A request body that cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
#[error("{place}: {cause}")]
#[non_exhaustive]
pub struct InvalidRequest {
    /// The kind of fault.
    pub kind: InvalidKind,
    /// Where it is, such as `messages[3].role` or `line 2, column 7`.
    pub place: String,
    /// What is wrong there.
    pub cause: String,
}

/// Why a request body cannot be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum InvalidKind {
    /// It is above one of the limits of [`Body`](crate::Body).
    TooLarge,
    /// It is not JSON in UTF-8.
    NotJson,
    /// It is JSON, but does not have the shape of a request in its dialect.
    Shape,
}

impl InvalidRequest {
    pub(super) fn shape(place: impl Into<String>, cause: impl Into<String>) -> Self {
        Self::of_kind(InvalidKind::Shape, place, cause)
    }

    pub(super) fn of_kind(
        kind: InvalidKind,
        place: impl Into<String>,
        cause: impl Into<String>,
    ) -> Self {
        Self { kind, place: place.into(), cause: cause.into() }
    }
}
