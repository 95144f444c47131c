use ctxkit_compact::CompactError;
use ctxkit_core::{InvalidSetting, LlmError};
use ctxkit_subagents::Report;
use ctxkit_thread::{StoreError, ThreadError};
use serde::{Serialize, Serializer, ser::SerializeStruct as _};

/// Why ctxkit could not go on.
///
/// It serializes as its `kind`, its `message`, and the `details` of the kinds that have any.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting cannot work.
    #[error(transparent)]
    Setting(#[from] InvalidSetting),
    /// The thread refused an operation, as when calls still await their results.
    #[error(transparent)]
    Thread(#[from] ThreadError),
    /// The request cannot fit, a plan is invalid, or a summary that was asked for failed.
    #[error(transparent)]
    Compact(CompactError),
    /// The thread could not be saved. It is whole in memory, and saving can be tried again.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// The model gave no reply.
    #[error(transparent)]
    Llm(#[from] LlmError),
    /// The reply answers a request that the conversation has moved on from.
    #[error("the conversation has changed since this request was prepared: prepare it again")]
    Stale,
    /// An agent was cancelled, met one of its limits, or was refused an answer. It can
    /// [go on](crate::Agent::proceed).
    #[error("{}", .0.outcome)]
    Stopped(Box<Report>),
}

impl From<CompactError> for Error {
    fn from(error: CompactError) -> Self {
        match error {
            CompactError::Thread(error) => Self::Thread(error),
            error => Self::Compact(error),
        }
    }
}

impl Serialize for Error {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("Error", 3)?;
        let kind = match self {
            Self::Setting(_) => "setting",
            Self::Thread(_) => "thread",
            Self::Compact(_) => "compact",
            Self::Store(_) => "store",
            Self::Llm(_) => "llm",
            Self::Stale => "stale",
            Self::Stopped(_) => "stopped",
        };
        fields.serialize_field("kind", kind)?;
        fields.serialize_field("message", &self.to_string())?;
        match self {
            Self::Thread(error) => fields.serialize_field("details", error)?,
            Self::Compact(error) => fields.serialize_field("details", error)?,
            Self::Llm(error) => fields.serialize_field("details", error)?,
            _ => fields.skip_field("details")?,
        }
        fields.end()
    }
}
