//! Makes text from models, tools and files safe to print: none of it can drive a terminal.

use std::fmt::Display;

/// Whether a terminal might act on this, or reorder the text around it.
pub(crate) fn is_active(c: char) -> bool {
    let is_bidi = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    is_bidi || c.is_control() && !matches!(c, '\n' | '\t')
}

/// The text, with each active character spelled out, as in `\u{1b}`.
pub(crate) fn text(text: impl Display) -> String {
    let mut shown = String::new();
    for c in text.to_string().replace("\r\n", "\n").chars() {
        match is_active(c) {
            true => shown.extend(c.escape_default()),
            false => shown.push(c),
        }
    }
    shown
}

/// The name of a file, in which a line break or a tab is spelled out too.
pub(crate) fn name(name: impl Display) -> String {
    text(name.to_string().replace('\n', r"\n").replace('\t', r"\t"))
}

/// The start of the text, on one line of at most `width` columns.
pub(crate) fn brief(whole: &str, width: usize) -> String {
    let words = whole.split_whitespace().flat_map(|word| [" ", word]).skip(1);
    let start: String = words.flat_map(str::chars).take(2 * width).collect();
    console::truncate_str(&text(start), width, "…").into_owned()
}

/// The same JSON, with the active characters escaped that JSON allows in a string.
pub(crate) fn json(json: &str) -> String {
    let mut shown = String::new();
    for c in json.chars() {
        match is_active(c) {
            true => shown += &format!("\\u{:04x}", u32::from(c)),
            false => shown.push(c),
        }
    }
    shown
}
