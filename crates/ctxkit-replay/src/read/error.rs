use std::{
    fmt, io,
    path::{Path, PathBuf},
};

use ctxkit_core::NotText;
use ctxkit_thread::StoreError;

/// Why a recording could not be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub struct ReadError {
    /// The file, if it came from one.
    pub path: Option<PathBuf>,
    /// The cause.
    pub kind: ReadErrorKind,
}

impl ReadError {
    pub(super) fn in_file(self, path: &Path) -> Self {
        Self { path: Some(path.to_owned()), ..self }
    }
}

impl From<ReadErrorKind> for ReadError {
    fn from(kind: ReadErrorKind) -> Self {
        Self { path: None, kind }
    }
}

impl fmt::Display for ReadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(path) = &self.path {
            write!(f, "{}: ", path.display())?;
        }
        self.kind.fmt(f)
    }
}

/// The cause of a [`ReadError`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReadErrorKind {
    /// The file could not be opened or read.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// It is above [`Run::MAX_BYTES`](crate::Run::MAX_BYTES).
    #[error("the input is above the limit of 1 GiB")]
    TooLarge,
    /// One JSON value in it is above [`Run::MAX_VALUES`](crate::Run::MAX_VALUES).
    #[error("line {line}: the JSON is above the limit of 10 million values and keys")]
    TooManyValues {
        /// The line on which that value starts, from one.
        line: usize,
    },
    /// It is not text.
    #[error(transparent)]
    NotText(#[from] NotText),
    /// It is a ZIP archive, as Inspect AI's `.eval` logs are.
    #[error("it is a ZIP archive; for an `.eval` log, run `inspect log convert --to json` first")]
    Archive,
    /// It is a folder, and nothing in it is named like a recording.
    #[error("the folder has no .json, .jsonl, .ndjson or .traj file")]
    EmptyFolder,
    /// It is blank.
    #[error("the input is empty")]
    Empty,
    /// It is not JSON, or is nested too deep.
    #[error("line {line}, column {column}: broken JSON: {cause}")]
    Json {
        /// The line, from one.
        line: usize,
        /// The byte in the line, from one.
        column: usize,
        /// What is wrong there.
        cause: String,
    },
    /// It is JSON, but no recording.
    #[error(
        "line 1: unknown format: expected a thread of ctxkit's, a log of Claude Code, Codex, pi, \
         Copilot CLI, opencode or Inspect AI, an ATIF trajectory, or a list of Anthropic, OpenAI, \
         Gemini or LangChain messages"
    )]
    UnknownFormat,
    /// It looks like a known format, but part of the conversation would be lost or wrong.
    #[error("{place}: {cause}")]
    Misread {
        /// Where, such as `run 3, message 12`.
        place: String,
        /// What cannot be read there.
        cause: String,
    },
    /// It is the file of a thread that cannot be loaded.
    #[error(transparent)]
    Thread(StoreError),
    /// One run was asked for, and it holds this many.
    #[error("it holds {0} runs, where one was expected")]
    ManyRuns(usize),
}

impl ReadErrorKind {
    pub(super) fn misread(place: impl Into<String>, cause: impl Into<String>) -> Self {
        Self::Misread { place: place.into(), cause: cause.into() }
    }

    /// A fault of the message at `index` of a list.
    pub(super) fn in_message(index: usize, cause: impl Into<String>) -> Self {
        Self::misread(format!("message {}", index + 1), cause)
    }

    pub(super) fn unknown_role(index: usize, role: &str) -> Self {
        let role: String = role.chars().take(60).collect();
        let problem = match &*role {
            "" => "it has no role".to_owned(),
            _ => format!("the role {role:?} is unknown"),
        };
        Self::in_message(index, problem + ", so it is neither the user's, a model's nor a tool's")
    }

    pub(super) fn no_run(place: String) -> Self {
        Self::misread(place, "it has no messages, unlike the runs before it")
    }

    /// Says in which of a file's runs the fault lies.
    pub(super) fn within(self, outer: &str) -> Self {
        match self {
            Self::Misread { place, cause } => Self::misread(format!("{outer}, {place}"), cause),
            other => other,
        }
    }
}
