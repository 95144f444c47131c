//! Keeps [quoted](ctxkit_core::quote) material inside its wrapper when a text loses its middle.

use std::{collections::HashMap, ops::Range};

/// A longer name is content that only looks like a tag.
const MAX_TAG_LEN: usize = 32;

/// The outermost wrappers of a text. What looks like one inside another is content.
pub(crate) struct Wrappers<'a> {
    text: &'a str,
    found: Vec<Wrapper<'a>>,
}

#[derive(PartialEq)]
struct Wrapper<'a> {
    tag: &'a str,
    whole: Range<usize>,
    body: Range<usize>,
}

/// The middle that a text loses.
pub(crate) struct Gap<'a> {
    pub(crate) range: Range<usize>,
    /// The wrapper that loses its end, and the one that loses its start.
    close: Option<&'a str>,
    reopen: Option<&'a str>,
}

/// One of the outermost wrappers of a text.
pub(crate) struct Wrapped<'a> {
    pub(crate) tag: &'a str,
    /// Where it stands in the text, with its tags.
    pub(crate) whole: Range<usize>,
    pub(crate) body: &'a str,
    /// What follows the name in the opening tag.
    pub(crate) attributes: &'a str,
}

impl<'a> Wrapped<'a> {
    pub(crate) fn attribute(&self, name: &str) -> Option<&'a str> {
        self.attributes.split_once(&format!(" {name}=\""))?.1.split('"').next()
    }
}

impl<'a> Wrappers<'a> {
    pub(crate) fn of(text: &'a str) -> Self {
        let last_closing: HashMap<_, _> =
            lines(text).filter_map(|(at, line)| Some((closing_tag(line)?, at))).collect();
        let (mut found, mut lines) = (Vec::new(), lines(text));
        while let Some((start, line)) = lines.next() {
            if let Some(tag) = opening_tag(line)
                && last_closing.get(tag) > Some(&start)
                && let Some((end, closing)) = lines.find(|(_, it)| closing_tag(it) == Some(tag))
            {
                let (whole, body) = (start..end + closing.len(), start + line.len() + 1..end);
                found.push(Wrapper { tag, whole, body });
            }
        }
        Self { text, found }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = Wrapped<'a>> {
        self.found.iter().map(|Wrapper { tag, whole, body }| {
            let text = &self.text[body.clone()];
            let attributes = &self.text[whole.start + 1 + tag.len()..body.start - ">\n".len()];
            let body = text.strip_suffix('\n').unwrap_or(text);
            Wrapped { tag, whole: whole.clone(), body, attributes }
        })
    }

    /// As much as a gap can add to its note.
    pub(crate) fn longest_addition(&self) -> String {
        let tag = self.found.iter().map(|wrapper| wrapper.tag).max_by_key(|tag| tag.len());
        Gap { range: 0..0, close: tag, reopen: tag }.filled("")
    }

    /// The gap that covers `range`, widened so that it neither splits a tag nor makes one.
    pub(crate) fn gap(&self, Range { mut start, mut end }: Range<usize>) -> Gap<'a> {
        let (mut close, mut reopen) = (self.around(start), self.around(end));
        if let Some(Wrapper { tag, whole, body }) = close {
            start = start.min(body.end);
            // `</files` may stand inside `<file>`, and must not be cut to `</file`.
            while ends_with_ignoring_case(&self.text[..start], tag) {
                start -= 1;
            }
            if start <= body.start {
                (start, close) = (whole.start, None);
            }
        }
        if let Some(Wrapper { whole, body, .. }) = reopen {
            end = end.max(body.start);
            if end >= body.end {
                (end, reopen) = (whole.end, None);
            }
        }
        let tag = |wrapper: Option<&Wrapper<'a>>| Some(wrapper.filter(|_| close != reopen)?.tag);
        Gap { range: start..end, close: tag(close), reopen: tag(reopen) }
    }

    fn around(&self, at: usize) -> Option<&Wrapper<'a>> {
        self.found.iter().find(|wrapper| wrapper.whole.start < at && at < wrapper.whole.end)
    }
}

impl Gap<'_> {
    /// What stands in the gap: `note`, between the tags that the gap takes away.
    pub(crate) fn filled(&self, note: &str) -> String {
        let close = self.close.map(|tag| format!("\n</{tag}>\n")).unwrap_or_default();
        let reopen = self.reopen.map(|tag| format!("\n<{tag}>\n")).unwrap_or_default();
        format!("{close}{note}{reopen}")
    }
}

/// Each line, after its offset.
fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.split('\n').scan(0, |next, line| {
        let start = std::mem::replace(next, *next + line.len() + 1);
        Some((start, line))
    })
}

fn opening_tag(line: &str) -> Option<&str> {
    line.strip_prefix('<')?.strip_suffix('>')?.split(' ').next()
}

fn closing_tag(line: &str) -> Option<&str> {
    let tag = line.strip_prefix("</")?.strip_suffix('>')?;
    let is_name = tag.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    (is_name && (1..=MAX_TAG_LEN).contains(&tag.len())).then_some(tag)
}

fn ends_with_ignoring_case(text: &str, end: &str) -> bool {
    let last = text.get(text.len().saturating_sub(end.len())..);
    last.is_some_and(|last| last.eq_ignore_ascii_case(end))
}
