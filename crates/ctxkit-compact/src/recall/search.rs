//! Finds the blocks that left the view and match a query.

use std::cmp::Reverse;

use ctxkit_thread::{EntryId, PartId, PartState, Thread};

use crate::summary::describe;

/// How many bytes on each side of a match are shown.
const CONTEXT: usize = 80;
/// Later words of a query are ignored.
const MAX_WORDS: usize = 16;
/// The usual constants of BM25: how soon repeats stop counting, and how much length counts.
const SATURATION: f64 = 1.2;
const LENGTH_WEIGHT: f64 = 0.75;

/// A block that holds the query, or some of its words.
struct Hit {
    id: PartId,
    block: ctxkit_core::Block,
    bytes: usize,
    has_phrase: bool,
    /// How often it holds each word.
    counts: Vec<usize>,
}

/// A line for each match, in any letter case. Blocks that hold the whole query come first, newest
/// first, and then those that hold some of its words, ranked by BM25. Words match inside longer
/// ones, which suits names in code and scripts without spaces.
pub(super) fn matches(thread: &Thread, query: &str) -> impl Iterator<Item = String> {
    let phrase = query.trim().to_lowercase();
    let words =
        phrase.split_whitespace().map(|word| word.trim_matches(|c: char| c.is_ascii_punctuation()));
    let words: Vec<String> =
        words.filter(|word| word.len() > 1).take(MAX_WORDS).map(Into::into).collect();

    let (mut hits, mut blocks, mut bytes) = (Vec::new(), 0.0, 0.0);
    for entry in thread.history().filter(|entry| entry.id != EntryId::SUMMARY) {
        for (index, block) in entry.blocks.into_iter().enumerate().rev() {
            let id = entry.id.part(index);
            let is_whole = thread.view().part(id).is_some_and(|it| it.state() == PartState::Whole);
            let Some(text) = describe(&block).filter(|_| !is_whole) else { continue };
            let text = text.to_lowercase();
            (blocks, bytes) = (blocks + 1.0, bytes + text.len() as f64);
            let counts: Vec<_> = words.iter().map(|word| text.matches(word).count()).collect();
            let has_phrase = text.contains(&phrase);
            if has_phrase || counts.iter().any(|count| *count > 0) {
                hits.push(Hit { id, block, bytes: text.len(), has_phrase, counts });
            }
        }
    }

    let rarity = |word: usize| {
        let holders = hits.iter().filter(|hit| hit.counts[word] > 0).count() as f64;
        ((blocks - holders + 0.5) / (holders + 0.5)).ln_1p()
    };
    let rarities: Vec<_> = (0..words.len()).map(rarity).collect();
    hits.sort_by_cached_key(|hit| {
        // Scores are not negative, so their bits are in their order.
        Reverse(
            if hit.has_phrase { f64::MAX } else { hit.score(&rarities, bytes / blocks) }.to_bits(),
        )
    });
    hits.into_iter().filter_map(move |hit| {
        let held = (0..words.len()).filter(|word| hit.counts[*word] > 0 && !hit.has_phrase);
        let rarest = held.max_by(|a, b| rarities[*a].total_cmp(&rarities[*b]));
        hit.line(rarest.map_or(&phrase, |word| &words[word]))
    })
}

impl Hit {
    fn score(&self, rarities: &[f64], mean_bytes: f64) -> f64 {
        let length = 1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * self.bytes as f64 / mean_bytes;
        let counts = self.counts.iter().map(|count| *count as f64);
        counts.zip(rarities).map(|(n, rarity)| rarity * n / (n + SATURATION * length)).sum()
    }

    /// The id of the block, and the text around the first place where it holds `found`.
    fn line(&self, found: &str) -> Option<String> {
        let text = describe(&self.block)?;
        let at = find_ignoring_case(&text, found)?;
        let start = text.floor_char_boundary(at.saturating_sub(CONTEXT));
        let end = text.ceil_char_boundary(at + found.len().min(CONTEXT) + CONTEXT);
        let around: Vec<_> = text[start..end].split_whitespace().collect();
        Some(format!("id {}, offset {start}: {}", self.id, around.join(" ")))
    }
}

/// Lower case changes the length of a few letters, so the place is mapped back.
fn find_ignoring_case(text: &str, lower_query: &str) -> Option<usize> {
    let found = text.to_lowercase().find(lower_query)?;
    let mut lower_len = 0;
    text.char_indices().find_map(|(index, c)| {
        lower_len += c.to_lowercase().map(char::len_utf8).sum::<usize>();
        (lower_len > found).then_some(index)
    })
}
