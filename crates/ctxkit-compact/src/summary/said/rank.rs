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
const ACKNOWLEDGEMENTS: &str = "ok okay k yes yep yeah sure thanks thank thx you great good nice \
    cool fine perfect got it go on ahead continue proceed please do that sounds looks lgtm right all";
/// A word in at most this many messages names their subject.
const RARE: usize = 3;

/// The positions of `messages`, which are oldest first, in the order in which to keep them.
pub(super) fn most_telling_first(messages: &[&str]) -> Vec<usize> {
    let lower: Vec<_> = messages.iter().map(|text| text.to_lowercase()).collect();
    let words: Vec<_> = lower.iter().map(|text| words(text)).collect();
    let mut uses = HashMap::<&str, usize>::new();
    words.iter().flatten().for_each(|word| *uses.entry(word).or_default() += 1);

    let mut worths = Vec::<f64>::new();
    // For each rare word, the worth of the newest message so far that has it.
    let mut subjects = HashMap::<&str, f64>::new();
    for (at, (text, words)) in lower.iter().zip(&words).enumerate() {
        let has = |cues: &[&str]| words.iter().any(|word| cues.contains(word));
        let is_acknowledgement = |word: &&str| ACKNOWLEDGEMENTS.split(' ').any(|it| it == *word);
        let news = words.iter().map(|word| {
            // Messages of one pattern differ in a small number, which says little.
            let is_slight = word.len() < 4 && word.bytes().all(|byte| byte.is_ascii_digit());
            if is_slight { 0.1 } else { 1.0 / uses[word] as f64 }
        });
        let mut worth = news.sum::<f64>() / (20.0 + text.len() as f64).sqrt();
        worth *= if has(&RULES) || at == 0 { 2.0 } else { 1.0 };
        worth *= if text.trim_end().ends_with(['?', '？']) { 0.5 } else { 1.0 };
        if words.iter().all(is_acknowledgement) {
            worth = 0.0;
        } else {
            // A later message on the same subject may correct an earlier one, so it ranks no lower.
            let rare = || words.iter().filter(|word| uses[*word] <= RARE && word.len() > 3);
            worth = rare().filter_map(|word| subjects.get(word).copied()).fold(worth, f64::max);
            if has(&CORRECTIONS) && rare().next().is_some() {
                worth = worths.iter().copied().fold(worth, f64::max);
            }
            subjects.extend(rare().map(|word| (*word, worth)));
        }
        worths.push(worth);
    }
    let mut order: Vec<_> = (0..messages.len()).rev().collect();
    order.sort_by(|a, b| worths[*b].total_cmp(&worths[*a]));
    order
}

/// The distinct words of `text`. In scripts without spaces, each character counts as a word.
fn words(text: &str) -> Vec<&str> {
    let is_wide = |c: char| c >= '\u{2e80}' && !('\u{ac00}'..='\u{d7af}').contains(&c);
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '\'');
    let mut words: Vec<_> = words.flat_map(|word| word.split_inclusive(is_wide)).collect();
    words.sort_unstable();
    words.dedup();
    words
}
