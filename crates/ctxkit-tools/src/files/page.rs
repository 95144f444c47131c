use std::fmt::Display;

use ctxkit_core::internal::fill;

use crate::ToolWording;

/// The most text that one call gives, notes aside.
const MAX_BYTES: usize = 50_000;

/// One call's share of a long run of lines.
pub(super) struct Page {
    text: String,
    offset: usize,
    end: usize,
    /// How many lines were passed over or taken.
    seen: usize,
    full: bool,
}

impl Page {
    /// A page that passes over `offset` lines and takes at most `max_lines`.
    pub(super) fn new(offset: usize, max_lines: usize) -> Self {
        let end = offset.saturating_add(max_lines);
        Self { text: String::new(), offset, end, seen: 0, full: false }
    }

    /// Offers a line, and says whether the page shows it.
    pub(super) fn push(&mut self, line: impl Display) -> bool {
        if self.seen < self.offset {
            self.seen += 1;
            return false;
        }
        let line = format!("{line}\n");
        self.full |= self.seen == self.end || self.text.len() + line.len() > MAX_BYTES;
        if !self.full {
            self.text += &line;
            self.seen += 1;
        }
        !self.full
    }

    /// Whether a line was turned away.
    pub(super) fn is_full(&self) -> bool {
        self.full
    }

    pub(super) fn into_text(self) -> String {
        self.text
    }

    /// The text, with the offset of the next page if there is one.
    pub(super) fn finish(self, wording: &ToolWording) -> String {
        match (self.full, self.text.is_empty()) {
            (true, _) => self.text + &fill(&wording.more, &[("offset", &self.seen)]) + "\n",
            (false, true) => format!("{}\n", wording.nothing_found),
            (false, false) => self.text,
        }
    }
}

/// At most `len` bytes of `line` from `start`, in whole characters, and where they end. A
/// byte that is not text is shown as `�`, or `␀` if it is a NUL.
pub(super) fn excerpt(line: &[u8], start: usize, len: usize) -> (String, usize) {
    let boundary = |at: usize| {
        let inside = |at: &usize| line.get(*at).is_some_and(|byte| byte & 0xC0 == 0x80);
        let at = at.min(line.len());
        (at.saturating_sub(3)..=at).rev().find(|at| !inside(at)).unwrap_or(at)
    };
    let end = boundary(start.saturating_add(len));
    let text = String::from_utf8_lossy(&line[boundary(start).min(end)..end]);
    (text.replace('\0', "\u{2400}"), end)
}
