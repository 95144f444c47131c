//! Making text fit a number of tokens.

use ctxkit_core::{
    Estimate, TokenCounter as _, Tokens,
    internal::{one_line, prefix_within, suffix_within},
};

pub(crate) fn count(text: &str) -> Tokens {
    Estimate.text(text)
}

/// The start of `text` that fits `budget`, in whole lines if one fits.
pub(crate) fn first_lines(text: &str, budget: Tokens) -> &str {
    let head = prefix_within(text, budget, &Estimate);
    match head.rsplit_once('\n') {
        Some((lines, _)) if head.len() < text.len() => lines,
        _ => head,
    }
}

/// The first line, counted from 1, that a [`head`] may not show whole.
pub(crate) fn next_line(head: &str) -> usize {
    if head.contains('\n') { head.split('\n').count() + 1 } else { 1 }
}

/// The end of `text` that fits `budget`, in whole lines if one fits.
pub(crate) fn tail(text: &str, budget: Tokens) -> &str {
    let tail = suffix_within(text, budget, &Estimate);
    match tail.split_once('\n') {
        Some((_, lines)) if tail.len() < text.len() => lines,
        _ => tail,
    }
}

/// How many of the first `lines` fit `budget` together.
pub(crate) fn lines_within<'a>(
    lines: impl IntoIterator<Item = &'a String>,
    budget: Tokens,
) -> usize {
    let mut used = Tokens::ZERO;
    let fits = |line: &&String| {
        used += count(line) + Tokens::new(1);
        used <= budget
    };
    lines.into_iter().take_while(fits).count()
}

/// A list of names with their descriptions, and how many it leaves out. Descriptions are
/// shortened, and then dropped, before any name is.
pub(crate) fn catalog(entries: &[(&str, &str)], budget: Tokens) -> (String, usize) {
    let mut lines = Vec::new();
    for max_chars in [1_024, 250, 80, 0] {
        let line = |&(name, description): &(&str, &str)| match max_chars.min(description.len()) {
            0 => format!("- {}", one_line(name, 256)),
            _ => format!("- {}: {}", one_line(name, 256), one_line(description, max_chars)),
        };
        lines = entries.iter().map(line).collect();
        lines.truncate(lines_within(&lines, budget));
        if lines.len() == entries.len() {
            break;
        }
    }
    (lines.join("\n"), entries.len() - lines.len())
}
