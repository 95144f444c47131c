//! Lines of text, known by their content wherever they turn up.

use std::collections::HashMap;

use xxhash_rust::xxh3::xxh3_64_with_seed;

/// A shorter line, such as `return None;`, stands in many places.
const DISTINCT: usize = 28;

#[derive(Clone, Copy)]
pub(super) struct Line<'a> {
    /// The line, without the number that a tool put before it.
    pub(super) text: &'a str,
    pub(super) number: Option<u32>,
    /// The same for the same line in a read, an edit and a diff. That of a short line depends on the
    /// lines before it too.
    pub(super) id: usize,
    /// Its length, leaving out indentation.
    len: usize,
}

impl Line<'_> {
    pub(super) fn is_distinct(&self) -> bool {
        self.len >= DISTINCT
    }

    /// How much it says. A blank line says nothing.
    pub(super) fn weight(&self) -> f64 {
        self.len as f64
    }
}

/// Numbers the distinct lines of many texts.
#[derive(Default)]
pub(super) struct Lines(HashMap<u64, usize>);

impl Lines {
    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn split<'a>(&mut self, text: &'a str) -> Vec<Line<'a>> {
        let mut lines = Vec::<Line<'_>>::new();
        let mut raw = text.lines().map(|line| (line, numbered(line))).peekable();
        let mut key = 0;
        while let Some((whole, split)) = raw.next() {
            // Only a run of numbers that count up is taken for line numbers.
            let before = lines.last().and_then(|line| line.number);
            let after = raw.peek().and_then(|(_, split)| Some((*split)?.0));
            let split =
                split.filter(|(n, _)| before == n.checked_sub(1) && *n > 0 || after == Some(n + 1));
            let text = split.map_or(whole, |(_, text)| text);
            let content = content(text);
            if !content.is_empty() {
                key = xxh3_64_with_seed(
                    content.as_bytes(),
                    if content.len() < DISTINCT { key } else { 0 },
                );
            }
            let unused = self.0.len();
            let id = *self.0.entry(key).or_insert(unused);
            lines.push(Line {
                text,
                number: split.map(|(number, _)| number),
                id,
                len: content.len(),
            });
        }
        lines
    }
}

fn content(line: &str) -> &str {
    line.strip_prefix('+').unwrap_or(line).trim_ascii()
}

/// Splits a line as `cat -n` and the read tools of agents print it.
fn numbered(line: &str) -> Option<(u32, &str)> {
    let line = line.trim_start_matches(' ');
    let digits = line.bytes().take_while(u8::is_ascii_digit).count();
    let (number, rest) = line.split_at(digits);
    let number = number.parse().ok().filter(|_| digits <= 7)?;
    let text = ["\t", "→", " | ", " |", "|"].iter().find_map(|mark| rest.strip_prefix(mark));
    Some((number, text.or(rest.is_empty().then_some(""))?))
}
