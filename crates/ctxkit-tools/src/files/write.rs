use bstr::ByteSlice as _;
use ctxkit_core::{ToolOutput, internal::fill};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{FileError, Job, change::Change};

const BOM: &str = "\u{FEFF}";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Arguments {
    path: String,
    content: String,
}

pub(super) fn write(job: &Job<'_>, arguments: Arguments) -> Result<ToolOutput, FileError> {
    let Arguments { path, mut content } = arguments;
    let change = Change::begin(job, &path)?;
    let old = change.old.as_deref().unwrap_or_default();
    if !old.is_utf8() {
        return Err(FileError::NotUtf8(change.path));
    }
    // `read` shows neither line endings nor a byte order mark, so the model cannot keep them.
    let is_crlf = old.lines_with_terminator().next().is_some_and(|line| line.ends_with(b"\r\n"));
    if is_crlf && !content.contains('\r') {
        content = content.replace('\n', "\r\n");
    }
    if old.starts_with_str(BOM) && !content.starts_with(BOM) {
        content.insert_str(0, BOM);
    }
    let touch = change.overwrite(content.as_bytes())?;
    let note = fill(&job.wording.written, &[("path", &change.path), ("bytes", &content.len())]);
    Ok(ToolOutput::from(note).with_touch(touch))
}
