//! Cuts a text to a count, between lines where that loses little.

use std::borrow::Cow;

use ctxkit_core::{
    TokenCounter, Tokens,
    internal::{prefix_within, suffix_within},
};

use crate::wrapper::{Gap, Wrappers};

/// How far a cut moves to fall between two lines.
const LINE_SEARCH: usize = 160;

/// As much of the start of `text` as counts at most `budget`, ending with a line if one ends near.
/// The time that it takes depends on the budget, not on the text.
pub fn head<'a>(text: &'a str, budget: Tokens, counter: &dyn TokenCounter) -> &'a str {
    let head = prefix_within(text, budget, counter);
    match head.rsplit_once('\n') {
        Some((lines, rest)) if head.len() < text.len() && is_slight(rest, head) => lines,
        _ => head,
    }
}

/// The end of `text` that counts at most `budget`.
fn tail<'a>(text: &'a str, budget: Tokens, counter: &dyn TokenCounter) -> &'a str {
    let tail = suffix_within(text, budget, counter);
    match tail.split_once('\n') {
        Some((rest, lines)) if is_slight(rest, tail) => lines,
        _ => tail,
    }
}

/// The middle that `text` has to lose for its ends to count at most `budget`.
pub(crate) fn middle<'a>(text: &'a str, budget: Tokens, counter: &dyn TokenCounter) -> Gap<'a> {
    let wrappers = Wrappers::of(text);
    let half = Tokens::new((budget - counter.text(&wrappers.longest_addition())).get() / 2);
    let start = head(text, half, counter).len();
    wrappers.gap(start..text.len() - tail(&text[start..], half, counter).len())
}

/// `text` if it counts at most `budget`, and otherwise its ends around a mark. What was
/// [quoted](ctxkit_core::quote) stays inside its wrapper.
pub fn abridge<'a>(text: &'a str, budget: Tokens, counter: &dyn TokenCounter) -> Cow<'a, str> {
    const MARK: &str = " […] ";
    if head(text, budget, counter).len() == text.len() {
        return text.into();
    }
    let gap = middle(text, budget - counter.text(MARK), counter);
    [&text[..gap.range.start], &gap.filled(MARK), &text[gap.range.end..]].concat().into()
}

fn is_slight(loss: &str, of: &str) -> bool {
    loss.len() <= LINE_SEARCH.min(of.len() / 4)
}
