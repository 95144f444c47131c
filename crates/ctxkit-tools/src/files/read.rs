use std::io::{self, BufRead, Read as _};

use bstr::ByteSlice as _;
use ctxkit_assemble::internal::{Source, version_of};
use ctxkit_core::{ToolOutput, Touch, internal::fill};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    FileError, Job,
    page::{Page, excerpt},
};

const MAX_LINES: usize = 2_000;
const MAX_LINE_BYTES: usize = 2_000;
/// How much of a line is read at once.
const CHUNK_BYTES: u64 = 8_192;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Arguments {
    path: String,
    start_line: Option<u64>,
    end_line: Option<u64>,
    column: Option<usize>,
}

pub(super) fn read(job: &Job<'_>, arguments: Arguments) -> Result<ToolOutput, FileError> {
    let path = job.resolve(&arguments.path)?;
    let failed = |error| FileError::io(&path, error);
    let version = version_of(job.files(), &path);
    let (file, len) = job.open(&path)?;
    let source = Source::new(file).map_err(failed)?;
    let output = if !source.is_binary() {
        numbered(job, &path, source.into_text(), &arguments)?.into()
    } else if let Some(image) = source.into_image(len).map_err(failed)? {
        ToolOutput::new([image])
    } else {
        fill(&job.wording.binary_file, &[("path", &path), ("bytes", &len)]).into()
    };
    Ok(ToolOutput::with_touch(output, job.seen.record(Touch::read(&*path), version)))
}

fn numbered(
    job: &Job<'_>,
    path: &str,
    mut text: impl BufRead,
    arguments: &Arguments,
) -> Result<String, FileError> {
    let failed = |error| FileError::io(path, error);
    let first = arguments.start_line.unwrap_or(1).max(1);
    let last = arguments.end_line.unwrap_or(u64::MAX);
    if last < first {
        return Err(FileError::Backwards);
    }
    let mut lines = 0;
    while lines + 1 < first && text.skip_until(b'\n').map_err(failed)? > 0 {
        lines += 1;
    }
    if text.fill_buf().map_err(failed)?.is_empty() {
        return match lines {
            0 => Ok(job.wording.empty_file.to_string()),
            _ => Err(FileError::PastTheEnd { path: path.into(), lines }),
        };
    }
    let column = arguments.column.unwrap_or(0);
    let mut page = Page::new(0, MAX_LINES);
    let (mut foreign, mut more) = (None, None);
    for number in first..=last {
        let Some((kept, bytes)) = next_line(&mut text, column).map_err(failed)? else { break };
        let (mut line, shown) = excerpt(&kept, 0, MAX_LINE_BYTES);
        if shown < kept.len() {
            let column = column + shown;
            line += &fill(&job.wording.long_line, &[("bytes", &bytes), ("column", &column)]);
        }
        if !page.push(format_args!("{number}\t{line}")) {
            more = Some(fill(&job.wording.more_lines, &[("line", &number)]));
            break;
        }
        // A `column` may lie inside a character, which says nothing of the file.
        if foreign.is_none() && column == 0 && !kept[..shown].is_utf8() {
            foreign = Some(fill(&job.wording.not_utf8, &[("line", &number)]) + "\n");
        }
    }
    Ok([Some(page.into_text()), foreign, more].into_iter().flatten().collect())
}

/// Reads a line of any length in bounded memory. Gives a little more than can be shown of it,
/// from `column` on, and its whole length. Its line break is part of neither.
fn next_line(text: &mut impl BufRead, column: usize) -> io::Result<Option<(Vec<u8>, usize)>> {
    let (mut kept, mut chunk, mut length, mut last) = (Vec::new(), Vec::new(), 0, None);
    loop {
        chunk.clear();
        if text.by_ref().take(CHUNK_BYTES).read_until(b'\n', &mut chunk)? == 0 {
            return Ok((length > 0).then_some((kept, length)));
        }
        let ended = chunk.pop_if(|byte| *byte == b'\n').is_some();
        let wanted = chunk.get(column.saturating_sub(length)..).unwrap_or_default();
        kept.extend(wanted.iter().take(MAX_LINE_BYTES + 4 - kept.len()));
        length += chunk.len();
        last = chunk.last().copied().or(last);
        if ended {
            length -= usize::from(last == Some(b'\r'));
            kept.truncate(length.saturating_sub(column));
            return Ok(Some((kept, length)));
        }
    }
}
