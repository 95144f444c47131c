//! Reads the JSON of a body, within limits.

use memchr::memmem;
use serde_json::Value;

use super::{Body, InvalidKind, InvalidRequest};

/// The text of a body, without a byte order mark or half a surrogate pair, and its value.
pub(super) fn json(bytes: &[u8]) -> Result<(String, Value), InvalidRequest> {
    let too_large = |cause| InvalidRequest::of_kind(InvalidKind::TooLarge, "body", cause);
    if bytes.len() > Body::MAX_BYTES {
        return Err(too_large(format!("it is above the limit of {} MiB", Body::MAX_BYTES >> 20)));
    }
    let text = str::from_utf8(bytes).map_err(|error| {
        let place = format!("byte {}", error.valid_up_to());
        InvalidRequest::of_kind(InvalidKind::NotJson, place, "the text is not UTF-8")
    })?;
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    // A value takes at least two bytes, so most bodies need no count.
    if text.len() / 2 > Body::MAX_VALUES && count_values(text) > Body::MAX_VALUES {
        return Err(too_large(format!("it has more than {} JSON values", Body::MAX_VALUES)));
    }
    let text = paired(text);
    let value = serde_json::from_str(&text).map_err(|error| {
        let place = format!("line {}, column {}", error.line(), error.column());
        let message = error.to_string();
        match message.split(" at line ").next().unwrap_or_default() {
            "recursion limit exceeded" => {
                let cause = "the JSON is nested 128 levels deep, which is above the limit";
                InvalidRequest::of_kind(InvalidKind::TooLarge, place, cause)
            }
            cause => InvalidRequest::of_kind(
                InvalidKind::NotJson,
                place,
                format!("broken JSON: {cause}"),
            ),
        }
    })?;
    Ok((text, value))
}

/// Counts the commas and opening brackets outside strings.
fn count_values(text: &str) -> usize {
    let (mut count, mut is_quoted) = (0, false);
    let mut bytes = text.bytes();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => is_quoted = !is_quoted,
            b',' | b'[' | b'{' if !is_quoted => count += 1,
            _ => {}
        }
    }
    count
}

/// The text with `\ufffd` for each escape that is half of a surrogate pair.
///
/// JavaScript writes such an escape when a string was cut inside an emoji. It is no character, and
/// providers reject it.
fn paired(text: &str) -> String {
    let unit = |at: usize| u16::from_str_radix(text.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let is_low = |at| matches!(unit(at), Some(0xdc00..=0xdfff));
    let (mut paired, mut next) = (text.to_owned(), 0);
    for at in memmem::find_iter(text.as_bytes(), b"\\u") {
        let is_escaped = || text[..at].bytes().rev().take_while(|&it| it == b'\\').count() % 2 == 1;
        match unit(at) {
            Some(0xd800..=0xdfff) if at < next || is_escaped() => {}
            Some(0xd800..=0xdbff) if is_low(at + 6) => next = at + 12,
            Some(0xd800..=0xdfff) => paired.replace_range(at..at + 6, "\\ufffd"),
            _ => {}
        }
    }
    paired
}
