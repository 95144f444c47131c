//! JSON as logs have it: many values in a row, the last perhaps unfinished, with loose fields.

use std::{
    borrow::Cow,
    time::{Duration, SystemTime},
};

use serde_json::{Deserializer, StreamDeserializer, Value, de::StrRead};

use super::ReadErrorKind;
use crate::Run;

/// The values in a text, however they are spread over its lines.
pub(super) struct Values<'a> {
    text: &'a str,
    stream: StreamDeserializer<'a, StrRead<'a>, Value>,
    /// The text from the start of the value that was given last.
    current: &'a str,
    torn_line: Option<usize>,
}

impl<'a> Values<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        let text = text.trim_end();
        let stream = Deserializer::from_str(text).into_iter();
        Self { text, stream, current: text, torn_line: None }
    }

    /// The line on which the last value starts.
    pub(super) fn line(&self) -> usize {
        self.place(self.current).0
    }

    /// Applies the limit on one value to all of them together, for a reader that holds them all.
    pub(super) fn limit_in_all(&self) -> Result<(), ReadErrorKind> {
        let marks = outside_strings(self.text).filter(|(_, byte)| b"[{,:\n".contains(byte));
        match marks.count() > Run::MAX_VALUES {
            true => Err(ReadErrorKind::TooManyValues { line: 1 }),
            false => Ok(()),
        }
    }

    /// The last line, if the values ended early because it is unfinished.
    pub(super) fn torn_line(&self) -> Option<usize> {
        self.torn_line
    }

    fn rest(&self) -> &'a str {
        self.text.get(self.stream.byte_offset()..).unwrap_or_default().trim_start()
    }

    /// The line and column at which `rest` starts.
    fn place(&self, rest: &str) -> (usize, usize) {
        let before = &self.text[..self.text.len() - rest.len()];
        (before.split('\n').count(), before.rsplit('\n').next().map_or(0, str::len) + 1)
    }

    fn broken(&self, error: &serde_json::Error, rest: &str) -> ReadErrorKind {
        let message = error.to_string();
        let mut cause = match message.rsplit_once(" at line ").map_or(&*message, |split| split.0) {
            "recursion limit exceeded" => "it is nested deeper than the limit of 127".to_owned(),
            cause => cause.to_owned(),
        };
        // A record that is cut short shows only when the parser meets the next.
        let (start, _) = self.place(rest);
        if start > 1 && start != error.line() {
            cause = format!("{cause}, in the record that starts on line {start}");
        }
        ReadErrorKind::Json { line: error.line(), column: error.column().max(1), cause }
    }
}

impl Iterator for Values<'_> {
    type Item = Result<Value, ReadErrorKind>;

    fn next(&mut self) -> Option<Self::Item> {
        let (is_first, rest) = (self.stream.byte_offset() == 0, self.rest());
        self.current = rest;
        if has_too_many_values(rest) {
            return Some(Err(ReadErrorKind::TooManyValues { line: self.line() }));
        }
        match self.stream.next()? {
            Err(error) if error.is_eof() && !is_first && !rest.contains('\n') => {
                self.torn_line = Some(error.line());
                None
            }
            value => Some(value.map_err(|error| self.broken(&error, rest))),
        }
    }
}

/// Whether the value that starts `text` is above [`Run::MAX_VALUES`]. Nothing is allocated.
fn has_too_many_values(text: &str) -> bool {
    if text.len() <= Run::MAX_VALUES || !text.starts_with(['[', '{']) {
        return false;
    }
    let (mut depth, mut values) = (0_usize, 0);
    for (_, byte) in outside_strings(text) {
        match byte {
            b'[' | b'{' => (depth, values) = (depth + 1, values + 1),
            b',' | b':' => values += 1,
            b']' | b'}' if depth == 1 => break,
            b']' | b'}' => depth -= 1,
            _ => {}
        }
    }
    values > Run::MAX_VALUES
}

/// The bytes of JSON text that are not in a string, with their offsets.
fn outside_strings(text: &str) -> impl Iterator<Item = (usize, u8)> {
    let (mut is_quoted, mut is_escaped) = (false, false);
    text.bytes().enumerate().filter(move |&(_, byte)| {
        if byte == b'"' && !is_escaped {
            is_quoted = !is_quoted;
        }
        is_escaped = byte == b'\\' && !is_escaped;
        !is_quoted
    })
}

/// Mends what Python and JavaScript write but JSON forbids. Every byte keeps its line and column.
pub(super) fn standardized(text: Cow<'_, str>) -> Cow<'_, str> {
    without_lone_surrogates(without_non_numbers(text))
}

/// Replaces Python's `NaN` and `Infinity`, as in the score of a failed run, by an empty string.
fn without_non_numbers(mut text: Cow<'_, str>) -> Cow<'_, str> {
    for word in ["NaN", "-Infinity", "Infinity"] {
        if !text.contains(word) {
            continue;
        }
        let is_word = |at: &usize| text.as_bytes()[*at..].starts_with(word.as_bytes());
        let starts: Vec<usize> = outside_strings(&text).map(|(at, _)| at).filter(is_word).collect();
        let blank = format!("{:1$}", "\"\"", word.len());
        for at in starts {
            text.to_mut().replace_range(at..at + word.len(), &blank);
        }
    }
    text
}

/// Replaces each escape of half a surrogate pair by that of U+FFFD, which is as long.
///
/// JavaScript and Python write such escapes when they cut text inside an emoji, and `serde_json`
/// refuses them.
fn without_lone_surrogates(mut text: Cow<'_, str>) -> Cow<'_, str> {
    const LEN: usize = r"\u0000".len();
    let unit = |text: &str, at: usize| {
        u16::from_str_radix(text.get(at..at + LEN)?.strip_prefix(r"\u")?, 16).ok()
    };
    let mut from = 0;
    while let Some(at) = text.get(from..).and_then(|rest| Some(from + rest.find('\\')?)) {
        from = match unit(&text, at) {
            Some(0xD800..0xDC00) if matches!(unit(&text, at + LEN), Some(0xDC00..0xE000)) => {
                at + 2 * LEN
            }
            Some(0xD800..0xE000) => {
                text.to_mut().replace_range(at..at + LEN, r"\ufffd");
                at + LEN
            }
            _ => at + 2,
        };
    }
    text
}

/// Reads fields that may be missing or of another type, as every writer's next release may have it.
pub(super) trait Fields {
    /// A string, or the empty one.
    fn text(&self, key: &str) -> &str;
    /// A list, or the empty one.
    fn list(&self, key: &str) -> &[Value];
    /// A whole number, or zero.
    fn number(&self, key: &str) -> u64;
    /// A time in RFC 3339.
    fn time(&self, key: &str) -> Option<SystemTime>;
    /// A time as so many `unit`s since 1970.
    fn unix_time(&self, key: &str, unit: Duration) -> Option<SystemTime>;
    /// The first of these fields that is there, or null.
    fn first(&self, keys: &[&str]) -> &Value;
}

impl Fields for Value {
    fn text(&self, key: &str) -> &str {
        self[key].as_str().unwrap_or_default()
    }

    fn list(&self, key: &str) -> &[Value] {
        self[key].as_array().map_or(&[], Vec::as_slice)
    }

    fn number(&self, key: &str) -> u64 {
        let number = self[key].as_f64().or_else(|| self.text(key).parse().ok());
        number.unwrap_or_default() as u64
    }

    fn time(&self, key: &str) -> Option<SystemTime> {
        let millis = self.text(key).parse::<jiff::Timestamp>().ok()?.as_millisecond();
        SystemTime::UNIX_EPOCH.checked_add(Duration::from_millis(millis.try_into().ok()?))
    }

    fn unix_time(&self, key: &str, unit: Duration) -> Option<SystemTime> {
        let seconds = self[key].as_f64()? * unit.as_secs_f64();
        SystemTime::UNIX_EPOCH.checked_add(Duration::try_from_secs_f64(seconds).ok()?)
    }

    fn first(&self, keys: &[&str]) -> &Value {
        keys.iter().map(|key| &self[key]).find(|value| !value.is_null()).unwrap_or(&Value::Null)
    }
}
