use bstr::ByteSlice as _;
use ctxkit_core::{ToolOutput, internal::fill};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    FileError, Job,
    change::{Change, check_size},
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Arguments {
    path: String,
    old_text: String,
    new_text: String,
    replace_all: Option<bool>,
}

pub(super) fn edit(job: &Job<'_>, arguments: Arguments) -> Result<ToolOutput, FileError> {
    let [old, new] = [&arguments.old_text, &arguments.new_text].map(|it| it.replace("\r\n", "\n"));
    if old.is_empty() {
        return Err(FileError::NothingToReplace);
    }
    if old == new {
        return Err(FileError::NoChange);
    }
    let change = Change::begin(job, &arguments.path)?;
    let path = change.path.clone();
    let Some(bytes) = &change.old else { return Err(FileError::Missing(path)) };

    // Matching is done on the text as `read` shows it, and replacing on the file's own bytes.
    let shown = bytes.replace("\r\n", "\n");
    let line = |at: usize| shown[..at].find_iter("\n").count() + 1;
    let Some(first) = shown.find(&old) else { return Err(FileError::NoMatch(path)) };
    if arguments.replace_all != Some(true)
        && let Some(gap) = shown[first + 1..].find(&old)
    {
        return Err(FileError::Ambiguous { path, lines: [line(first), line(first + 1 + gap)] });
    }
    let count = shown.find_iter(&old).count();
    check_size(&path, count.saturating_mul(new.len()))?;
    // In Shift JIS and its like, an ASCII byte can be the second half of a character.
    let may_split = |at: usize| shown[..at].last().is_some_and(|byte| !byte.is_ascii());
    let is_plain = || old.is_ascii() && new.is_ascii() && !shown.find_iter(&old).any(may_split);
    if !bytes.is_utf8() && !is_plain() {
        return Err(FileError::ForeignEdit(path));
    }
    let touch = change.edit(&splice(bytes, shown.find_iter(&old), old.len(), &new))?;
    let note =
        fill(&job.wording.edited, &[("path", &path), ("line", &line(first)), ("count", &count)]);
    Ok(ToolOutput::from(note).with_touch(touch))
}

/// Puts `new` in the place of `len` bytes at each of `starts`, where a CRLF counts as one byte.
/// The new lines end as the line that they go into does.
fn splice(bytes: &[u8], starts: impl Iterator<Item = usize>, len: usize, new: &str) -> Vec<u8> {
    let crlfs: Vec<_> = bytes.find_iter("\r\n").enumerate().map(|(nth, at)| at - nth).collect();
    let real = |at: usize| at + crlfs.partition_point(|&crlf| crlf < at);
    let new_crlf = new.replace('\n', "\r\n");
    let (mut edited, mut done) = (Vec::with_capacity(bytes.len()), 0);
    let mut breaks = bytes.find_iter("\n").peekable();
    let mut line_break = None;
    for start in starts {
        let (start, end) = (real(start), real(start + len));
        while let Some(passed) = breaks.next_if(|&at| at < start) {
            line_break = Some(passed);
        }
        let nearest = breaks.peek().copied().or(line_break);
        let is_crlf = nearest.is_some_and(|at| bytes[..at].ends_with(b"\r"));
        edited.extend(&bytes[done..start]);
        edited.extend(if is_crlf { new_crlf.as_bytes() } else { new.as_bytes() });
        done = end;
    }
    edited.extend(&bytes[done..]);
    edited
}
