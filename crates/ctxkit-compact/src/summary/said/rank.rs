//! Which of the user's short messages to keep when they cannot all stay.
//!
//! A fact or a rule has words that the other messages lack, while acknowledgements and small talk
//! repeat one another. That holds in any language. A few English words tell a little more.

use std::collections::HashMap;

/// Words that state a rule or a lasting fact.
const RULES: [&str; 12] = [
    "never",
    "always",
    "must",
    "don't",
    "avoid",
    "only",
    "remember",
    "important",
    "prefer",
    "without",
    "my",
    "i'm",
];
/// Words that take back something that was said before.
const CORRECTIONS: [&str; 11] = [
    "actually",
    "instead",
    "correction",
    "rather",
    "meant",
    "mistake",
    "wrong",
    "scratch",
    "sorry",
    "longer",
    "changed",
];
/// Words that only acknowledge.
const ACKNOWLEDGEMENTS: [&str; 30] = [
    "ok", "okay", "k", "yes", "yep", "yeah", "sure", "thanks", "thank", "thx", "you", "great",
    "good", "nice", "cool", "fine", "perfect", "got", "it", "go", "on", "ahead", "continue",
    "proceed", "please", "do", "that", "sounds", "looks", "lgtm",
];
/// A word in at most this many messages names their subject.
const RARE: usize = 3;

/// A word, and what all the messages say of it.
struct Word {
    /// How many messages have it.
    uses: usize,
    is_rule: bool,
    is_correction: bool,
    is_acknowledgement: bool,
    /// Messages of one pattern differ in a small number, which says little.
    is_small_number: bool,
    is_long: bool,
    /// The worth of the newest message so far that has it as its subject.
    last_worth: f64,
}

impl Word {
    fn new(word: &str) -> Self {
        Self {
            uses: 0,
            is_rule: RULES.contains(&word),
            is_correction: CORRECTIONS.contains(&word),
            is_acknowledgement: ACKNOWLEDGEMENTS.contains(&word),
            is_small_number: word.len() < 4 && word.bytes().all(|byte| byte.is_ascii_digit()),
            is_long: word.len() > 3,
            last_worth: 0.0,
        }
    }

    fn news(&self) -> f64 {
        if self.is_small_number { 0.1 } else { 1.0 / self.uses as f64 }
    }

    fn is_subject(&self) -> bool {
        self.uses <= RARE && self.is_long
    }
}

/// The positions of `messages`, which are oldest first, in the order in which to keep them.
pub(super) fn most_telling_first(messages: &[&str]) -> Vec<usize> {
    let (mut vocabulary, words_of) = index(messages);
    let (mut worths, mut best) = (Vec::<f64>::new(), 0.0);
    for (text, positions) in messages.iter().zip(&words_of) {
        let words = || positions.iter().map(|at| &vocabulary[*at]);
        if words().all(|word| word.is_acknowledgement) {
            worths.push(0.0);
            continue;
        }
        let mut worth = words().map(Word::news).sum::<f64>() / (20.0 + text.len() as f64).sqrt();
        worth *= if words().any(|word| word.is_rule) || worths.is_empty() { 2.0 } else { 1.0 };
        worth *= if text.trim_end().ends_with(['?', '？']) { 0.5 } else { 1.0 };

        // A later message on the same subject may correct an earlier one, so it ranks no lower.
        worth = words().map(|word| word.last_worth).fold(worth, f64::max);
        best = worth.max(best);
        if words().any(|word| word.is_correction) && words().any(Word::is_subject) {
            worth = best;
        }
        for &at in positions {
            if vocabulary[at].is_subject() {
                vocabulary[at].last_worth = worth;
            }
        }
        worths.push(worth);
    }
    let mut order: Vec<_> = (0..messages.len()).rev().collect();
    order.sort_by(|a, b| worths[*b].total_cmp(&worths[*a]));
    order
}

/// Every word of the messages, and for each message the positions of its distinct words.
fn index(messages: &[&str]) -> (Vec<Word>, Vec<Vec<usize>>) {
    let lower: Vec<_> = messages.iter().map(|text| text.to_lowercase()).collect();
    let (mut vocabulary, mut known) = (Vec::new(), HashMap::new());
    let words_of = lower.iter().map(|text| {
        let position = |word| {
            *known.entry(word).or_insert_with(|| {
                vocabulary.push(Word::new(word));
                vocabulary.len() - 1
            })
        };
        let mut positions: Vec<_> = words(text).map(position).collect();
        positions.sort_unstable();
        positions.dedup();
        positions.iter().for_each(|at| vocabulary[*at].uses += 1);
        positions
    });
    let words_of = words_of.collect();
    (vocabulary, words_of)
}

/// The words of `text`. In scripts without spaces, each character counts as a word.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let is_wide = |c: char| c >= '\u{2e80}' && !('\u{ac00}'..='\u{d7af}').contains(&c);
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '\'');
    words.flat_map(move |word| word.split_inclusive(is_wide))
}
