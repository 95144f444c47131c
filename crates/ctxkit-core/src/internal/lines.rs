//! Short texts: templates, and values that have to stay on one line.

use std::fmt::Display;

/// Puts each value in the place of its `{name}`. A value is never itself searched for names.
pub fn fill(template: &str, values: &[(&str, &dyn Display)]) -> String {
    substitute(template, values, |value| value)
}

/// Like [`fill`], for values that must not start a line of their own.
pub fn fill_inline(template: &str, values: &[(&str, &dyn Display)]) -> String {
    substitute(template, values, |value| value.replace(char::is_control, " "))
}

fn substitute(
    template: &str,
    values: &[(&str, &dyn Display)],
    clean: fn(String) -> String,
) -> String {
    let mut pieces = template.split('{');
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let known = piece.split_once('}').and_then(|(name, rest)| {
            Some((values.iter().find(|(known, _)| *known == name)?.1.to_string(), rest))
        });
        match known {
            Some((value, rest)) => filled.extend([&clean(value), rest]),
            None => filled.extend(["{", piece]),
        }
    }
    filled
}

/// `text` with single spaces between its words and no control characters. If that has more than
/// `max_chars` characters, it is cut there and ends with an ellipsis.
pub fn one_line(text: &str, max_chars: usize) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control());
    let spaced = words.filter(|word| !word.is_empty()).flat_map(|word| [" ", word]).skip(1);
    let mut chars = spaced.flat_map(str::chars);
    let line: String = chars.by_ref().take(max_chars).collect();
    if chars.next().is_some() { format!("{}…", line.trim_end()) } else { line }
}

/// Whether a provider may take `text` to be empty. They differ on what white space is, so control
/// characters and the byte order mark count too.
pub fn is_blank(text: &str) -> bool {
    text.chars().all(|c| c.is_whitespace() || c.is_control() || c == '\u{feff}')
}
