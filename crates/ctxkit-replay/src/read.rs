//! Turns a file into runs. The format is told from the content, never from the file's name.

mod atif;
mod blocks;
mod check;
mod claude_code;
mod cline;
mod codex;
mod copilot;
mod document;
mod error;
mod folder;
mod format;
mod inspect_ai;
mod json;
mod langchain;
mod log;
mod messages;
mod opencode;
mod pi;
mod thread;
mod variants;

use std::{borrow::Cow, fs::File, io::Read as _, path::Path};

use ctxkit_core::Stop;
pub use error::{ReadError, ReadErrorKind};
pub use folder::recordings;
pub use format::Format;
use json::Values;

use crate::{Damage, RecordKind, Run};

impl Run {
    /// The largest recording that is read: 1 GiB.
    pub const MAX_BYTES: u64 = 1 << 30;

    /// The most values and keys that one JSON document, or one line of a log, may hold.
    ///
    /// A value takes far more room in memory than in the file, so the size alone is no bound.
    pub const MAX_VALUES: usize = 10_000_000;

    /// Reads the one run in a file, whatever its [`Format`].
    ///
    /// # Errors
    ///
    /// If the file cannot be read, and as for [`parse`](Self::parse).
    pub fn open(path: impl AsRef<Path>) -> Result<Self, ReadError> {
        in_file(path.as_ref(), Self::parse)
    }

    /// Reads every run in a file, such as a benchmark's results.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, and as for [`parse_all`](Self::parse_all).
    pub fn open_all(path: impl AsRef<Path>) -> Result<Vec<Self>, ReadError> {
        in_file(path.as_ref(), Self::parse_all)
    }

    /// Reads a recording of one run, whatever its [`Format`].
    ///
    /// # Errors
    ///
    /// If it holds several runs, and as for [`parse_all`](Self::parse_all).
    pub fn parse(bytes: impl AsRef<[u8]>) -> Result<Self, ReadError> {
        match <[Self; 1]>::try_from(Self::parse_all(bytes)?) {
            Ok([run]) => Ok(run),
            Err(runs) => Err(ReadErrorKind::ManyRuns(runs.len()).into()),
        }
    }

    /// Reads every run of a recording, in order. There is at least one.
    ///
    /// A log's bookkeeping is [skipped](Self::skipped), and a torn last line is
    /// [damage](Self::damage). A recording whose messages, calls or results would be lost is
    /// refused, since its figures would be wrong.
    ///
    /// # Errors
    ///
    /// If it is not UTF-8 text, is broken JSON, is in no known format, or would be misread. Also if
    /// it is nested more than 127 deep, or is above [`MAX_BYTES`](Self::MAX_BYTES) or
    /// [`MAX_VALUES`](Self::MAX_VALUES).
    pub fn parse_all(bytes: impl AsRef<[u8]>) -> Result<Vec<Self>, ReadError> {
        let text = decode(bytes.as_ref())?;
        let mut values = Values::new(&text);
        let first = values.next().transpose()?.ok_or(ReadErrorKind::Empty)?;
        if let Some(id) = thread::started_by(&first) {
            return Ok(vec![thread::read(&id, &text)?]);
        }
        let mut runs = match document::read(first)? {
            Some(runs) => with_later_documents(runs, values)?,
            None => vec![log::read(&text)?],
        };
        runs.iter_mut().for_each(settle_stops);
        Ok(runs)
    }
}

/// Adds the runs of a file that has one on each line.
fn with_later_documents(
    mut runs: Vec<Run>,
    mut values: Values<'_>,
) -> Result<Vec<Run>, ReadErrorKind> {
    while let Some(value) = values.next() {
        let place = || format!("line {}", values.line());
        let later = document::read(value?).map_err(|error| error.within(&place()))?;
        runs.extend(later.ok_or_else(|| ReadErrorKind::no_run(place()))?);
    }
    if let (Some(last), Some(line)) = (runs.last_mut(), values.torn_line()) {
        last.damage.push(Damage::TornLine { line });
    }
    Ok(runs)
}

/// Logs give a reply block by block, so only at the end is it known whether one has calls.
fn settle_stops(run: &mut Run) {
    for record in &mut run.records {
        if let RecordKind::Reply(reply) = &mut record.kind
            && reply.stop == Stop::End
            && reply.calls().next().is_some()
        {
            reply.stop = Stop::ToolUse;
        }
    }
}

fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, ReadErrorKind> {
    check_size(bytes.len() as u64)?;
    if bytes.starts_with(b"PK\x03\x04") {
        return Err(ReadErrorKind::Archive);
    }
    Ok(json::standardized(ctxkit_core::internal::decode(bytes)?))
}

fn in_file<T>(path: &Path, parse: fn(Vec<u8>) -> Result<T, ReadError>) -> Result<T, ReadError> {
    read_file(path).map_err(ReadError::from).and_then(parse).map_err(|error| error.in_file(path))
}

fn read_file(path: &Path) -> Result<Vec<u8>, ReadErrorKind> {
    let file = File::open(path)?;
    check_size(file.metadata()?.len())?;
    // A pipe has no length to check beforehand.
    let mut bytes = Vec::new();
    file.take(Run::MAX_BYTES + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn check_size(bytes: u64) -> Result<(), ReadErrorKind> {
    if bytes > Run::MAX_BYTES { Err(ReadErrorKind::TooLarge) } else { Ok(()) }
}
