//! The part of a text that is shown: a bounded number of lines, each of bounded length.

use std::{
    io::{self, BufRead, Read as _},
    ops::RangeInclusive,
};

use ctxkit_core::{NotText, Share, Tokens, internal::fill_inline};

use crate::{WorkspaceWording, budget};

pub(crate) const MAX_LINES: usize = 500;
const MAX_LINE_BYTES: usize = 2_048;
/// How far into a file its lines are looked for.
pub(crate) const MAX_SCANNED: u64 = 64 * 1024 * 1024;

/// The most that the [`ends`] of a text take, however large the window is.
const MAX_ENDS: Tokens = Tokens::new(50_000);

/// Some lines of a text.
#[derive(Default)]
pub(crate) struct Excerpt {
    pub(crate) text: String,
    /// Whether lines that were asked for follow it.
    pub(crate) is_cut: bool,
    /// Whether one of its lines was cut.
    pub(crate) has_long_line: bool,
}

impl Excerpt {
    /// Reads `lines`, counted from 1, of a source of `len` bytes, in constant memory.
    pub(crate) fn read(
        source: impl BufRead,
        len: u64,
        lines: RangeInclusive<usize>,
        wording: &WorkspaceWording,
    ) -> io::Result<Self> {
        let mut source = source.take(MAX_SCANNED);
        for _ in 1..*lines.start() {
            if source.skip_until(b'\n')? == 0 {
                break;
            }
        }
        let (mut text, mut line, mut shown) = (String::new(), Vec::new(), 0);
        let mut has_long_line = false;
        let wanted = lines.end().saturating_sub(*lines.start()).saturating_add(1);
        while shown < wanted.min(MAX_LINES) {
            line.clear();
            // Two more bytes hold the end of a line that is just short enough.
            let most = MAX_LINE_BYTES as u64 + 2;
            if source.by_ref().take(most).read_until(b'\n', &mut line)? == 0 {
                break;
            }
            let rest = if line.ends_with(b"\n") { 0 } else { source.skip_until(b'\n')? };
            // Our own cut may have split the last character.
            let end = match str::from_utf8(&line) {
                Err(error) if rest > 0 && error.error_len().is_none() => error.valid_up_to(),
                _ => line.len(),
            };
            let invalid = |_| io::Error::other(NotText::Invalid { line: lines.start() + shown });
            let decoded = str::from_utf8(&line[..end]).map_err(invalid)?;
            let whole = decoded.trim_end_matches(['\n', '\r']);
            let kept = &whole[..whole.floor_char_boundary(MAX_LINE_BYTES)];
            text.extend([if shown == 0 { "" } else { "\n" }, kept]);
            if rest > 0 || kept.len() < whole.len() {
                has_long_line = true;
                let more = if source.limit() == 0 { "over " } else { "" };
                let bytes = format!("{more}{}", line.len() + rest);
                text += &fill_inline(&wording.line_cut, &[("bytes", &bytes)]);
            }
            shown += 1;
        }
        let goes_on = !source.fill_buf()?.is_empty() || source.limit() == 0 && len > MAX_SCANNED;
        if shown == 0 && *lines.start() > 1 {
            let cause = match goes_on {
                true => {
                    format!("line {} is past the first {} MiB", lines.start(), MAX_SCANNED >> 20)
                }
                false => format!("it has no line {}", lines.start()),
            };
            return Err(io::Error::other(cause));
        }
        Ok(Self { text, is_cut: goes_on && shown < wanted, has_long_line })
    }

    /// The first lines of `text`.
    pub(crate) fn head(text: &str, wording: &WorkspaceWording) -> Self {
        Self::read(text.as_bytes(), text.len() as u64, 1..=usize::MAX, wording).unwrap_or_default()
    }

    /// The last lines of `text`.
    pub(crate) fn tail(text: &str, wording: &WorkspaceWording) -> Self {
        let start = text.trim_end().rmatch_indices('\n').nth(MAX_LINES - 1).map(|(at, _)| at + 1);
        Self { is_cut: start.is_some(), ..Self::head(&text[start.unwrap_or(0)..], wording) }
    }
}

/// The start and the end of `text` that fit `room` together, or `None` if all of it can be shown.
pub(crate) fn ends(text: &str, room: Tokens) -> Option<(&str, &str)> {
    let room = room.min(MAX_ENDS);
    if text.lines().nth(MAX_LINES).is_none() && budget::count(text) <= room {
        return None;
    }
    let last = MAX_LINES / 2 - 1;
    let start = text.match_indices('\n').nth(last).map_or(text, |(at, _)| &text[..at]);
    let start = budget::first_lines(start, room * Share::percent(50));
    let rest = text[start.len()..].trim_end();
    let end = rest.rmatch_indices('\n').nth(last).map_or(rest, |(at, _)| &rest[at + 1..]);
    Some((start, budget::tail(end, room - budget::count(start))))
}
