//! Finds how much of a text fits a count, without counting the rest of it.

use crate::{TokenCounter, Tokens};

/// Most text has about this many bytes to a token, which makes it the first guess.
const BYTES_PER_TOKEN: usize = 4;

/// As much of the start of `text` as counts at most `budget`.
pub fn prefix_within<'a>(text: &'a str, budget: Tokens, counter: &dyn TokenCounter) -> &'a str {
    longest(text, budget, counter, |len| &text[..text.floor_char_boundary(len)])
}

/// As much of the end of `text` as counts at most `budget`.
pub fn suffix_within<'a>(text: &'a str, budget: Tokens, counter: &dyn TokenCounter) -> &'a str {
    longest(text, budget, counter, |len| &text[text.ceil_char_boundary(text.len() - len)..])
}

/// Guesses a length, and corrects it by the count that it gives. The first guesses may grow; later
/// ones only shrink, so the search ends.
fn longest<'a>(
    text: &'a str,
    budget: Tokens,
    counter: &dyn TokenCounter,
    take: impl Fn(usize) -> &'a str,
) -> &'a str {
    let mut len =
        usize::try_from(budget.get()).unwrap_or(usize::MAX).saturating_mul(BYTES_PER_TOKEN);
    let mut may_grow = 3;
    loop {
        let piece = take(len.min(text.len()));
        let count = counter.text(piece);
        if count <= budget && (may_grow == 0 || piece.len() == text.len()) || piece.is_empty() {
            return piece;
        }
        let factor = budget.get() as f64 / count.get().max(1) as f64;
        len = (piece.len() as f64 * if count <= budget { factor } else { factor * 0.97 }) as usize;
        may_grow = u8::saturating_sub(may_grow, 1);
    }
}
