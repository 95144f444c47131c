//! Results go to standard output and diagnostics to standard error. Neither panics if it is closed.

use std::{
    fmt::{self, Display},
    io::{self, IsTerminal as _, Write as _},
    process::ExitCode,
};

use serde::Serialize;

use crate::inert;

/// Prints a line of the result that has only our own words. For anything else, use [`text`].
pub(crate) fn line(text: impl Display) -> io::Result<()> {
    writeln!(io::stdout().lock(), "{text}")
}

/// Prints a line of the result that has words of a model, a tool or a file.
pub(crate) fn text(text: impl Display) -> io::Result<()> {
    line(inert::text(text))
}

/// Prints the result as JSON.
pub(crate) fn json(value: &impl Serialize) -> io::Result<()> {
    json_line(serde_json::to_string_pretty(value)?)
}

/// Prints JSON that is already encoded, as it is but for escapes that keep it from driving a terminal.
pub(crate) fn json_line(json: impl Display) -> io::Result<()> {
    line(inert::json(&json.to_string()))
}

/// Like [`json_line`], for JSON that someone else laid out. Its white space is kept.
pub(crate) fn verbatim_json(json: &str) -> io::Result<()> {
    let json = json.strip_suffix('\n').unwrap_or(json);
    // In JSON a carriage return can only be white space, where an escape is not allowed.
    let pieces: Vec<_> = json.split('\r').map(inert::json).collect();
    line(pieces.join(if io::stdout().is_terminal() { "" } else { "\r" }))
}

/// Prints a diagnostic.
pub(crate) fn note(text: impl Display) {
    // There is nowhere left to report a failure.
    let _ = writeln!(io::stderr().lock(), "ctxkit: {}", inert::text(text));
}

/// An error whose message already has its causes, so that they are not printed twice.
pub(crate) fn flat(error: impl Display) -> anyhow::Error {
    anyhow::anyhow!("{error}")
}

/// Ends a command that has said all there is to say, with this status.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Exit(pub(crate) u8);

impl Exit {
    pub(crate) const FAILED: Self = Self(1);
    pub(crate) const USAGE: Self = Self(2);
    pub(crate) const UNCHECKED: Self = Self(3);
    pub(crate) const DENIED: Self = Self(4);
    pub(crate) const INTERRUPTED: Self = Self(130);
}

impl Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "status {}", self.0)
    }
}

impl std::error::Error for Exit {}

/// Reports how a command ended. A reader that has seen enough, as `head` does, is no failure.
pub(crate) fn exit_code(outcome: anyhow::Result<()>) -> ExitCode {
    let is_closed_pipe = |error: &anyhow::Error| {
        error.downcast_ref::<io::Error>().is_some_and(|it| it.kind() == io::ErrorKind::BrokenPipe)
    };
    match &outcome {
        Err(error) if let Some(Exit(status)) = error.downcast_ref() => ExitCode::from(*status),
        Err(error) if !is_closed_pipe(error) => {
            note(format_args!("{error:#}"));
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}
