//! Plays the agent that has to read a text again before it can edit it.
//!
//! An edit must quote the text that it replaces. Texts are compared by their *phrases*, six words
//! in a row, which line numbers, diff markers and indentation do not disturb.

use std::{collections::HashMap, sync::Arc};

use ctxkit_compact::internal::replaced_texts;
use ctxkit_core::{Block, Content, Reply, TokenCounter, Tokens};
use xxhash_rust::xxh3::xxh3_64;

const WORDS_OF_PHRASE: usize = 6;
/// An agent would read only the part that it needs of a larger text.
const LARGEST_READ: Tokens = Tokens::new(10_000);

#[derive(Debug, Default)]
pub(super) struct Reader {
    /// Every text of the unmanaged history, with the sorted hashes of its phrases.
    texts: Vec<(Arc<str>, Vec<u64>)>,
    /// Positions in `texts`: of the newest text that has each phrase, and of each text's address.
    sources: HashMap<u64, usize>,
    by_address: HashMap<usize, usize>,
    /// The same for texts that only a view has, such as a summary, since the last rewrite.
    made: HashMap<usize, (Arc<str>, Vec<u64>)>,
    /// The texts that were read again since the last rewrite, and their size.
    fetched: Vec<usize>,
    fetched_size: Tokens,
}

/// What the edits of one reply need beyond the request.
#[derive(Default)]
pub(super) struct Reading {
    /// Whether the reply replaces text that had come up before.
    pub(super) is_edit: bool,
    /// The size of what was read again for earlier replies, which every request now carries.
    pub(super) carried: Tokens,
    /// The size of what has to be read again now, if anything.
    pub(super) fetched: Option<Tokens>,
}

impl Reader {
    /// Adds a block to the unmanaged history.
    pub(super) fn see(&mut self, block: &Block) {
        for text in texts(block) {
            let (position, phrases) = (self.texts.len(), phrases(text));
            self.sources.extend(phrases.iter().map(|phrase| (*phrase, position)));
            // Holding the text keeps its address from being used again.
            self.by_address.insert(text.as_ptr().addr(), position);
            self.texts.push((text.clone(), phrases));
        }
    }

    /// Forgets what was read again, as the policy would at a rewrite.
    pub(super) fn rewritten(&mut self) {
        self.made.clear();
        self.fetched.clear();
        self.fetched_size = Tokens::ZERO;
    }

    /// Reads whatever the edits of `reply` quote and the `shown` blocks lack. What is needed is
    /// mostly recent, so give the newest blocks first.
    pub(super) fn read_for<'a>(
        &mut self,
        reply: &Reply,
        shown: impl Iterator<Item = &'a Block>,
        counter: &dyn TokenCounter,
    ) -> Reading {
        let replaced = reply.calls().flat_map(replaced_texts);
        let mut missing: Vec<_> = replaced.flat_map(|text| phrases(&text)).collect();
        missing.retain(|phrase| self.sources.contains_key(phrase));
        let mut reading =
            Reading { is_edit: !missing.is_empty(), carried: self.fetched_size, fetched: None };

        self.fetched.iter().for_each(|text| remove(&mut missing, &self.texts[*text].1));
        for text in shown.flat_map(texts) {
            if missing.is_empty() {
                break;
            }
            remove(&mut missing, self.phrases_of(text));
        }
        while let Some(source) = self.best_source(&missing) {
            let (text, phrases) = &self.texts[source];
            let size = counter.text(text).min(LARGEST_READ);
            remove(&mut missing, phrases);
            *reading.fetched.get_or_insert_default() += size;
            self.fetched.push(source);
            self.fetched_size += size;
        }
        reading
    }

    fn phrases_of(&mut self, text: &Arc<str>) -> &[u64] {
        let address = text.as_ptr().addr();
        match self.by_address.get(&address) {
            Some(position) => &self.texts[*position].1,
            None => &self.made.entry(address).or_insert_with(|| (text.clone(), phrases(text))).1,
        }
    }

    /// The text that is the newest source of most of these phrases.
    fn best_source(&self, phrases: &[u64]) -> Option<usize> {
        let mut sources: Vec<_> = phrases.iter().filter_map(|it| self.sources.get(it)).collect();
        sources.sort_unstable();
        sources.chunk_by(|a, b| a == b).max_by_key(|same| same.len()).map(|same| *same[0])
    }
}

fn remove(missing: &mut Vec<u64>, held: &[u64]) {
    missing.retain(|phrase| held.binary_search(phrase).is_err());
}

fn texts(block: &Block) -> impl Iterator<Item = &Arc<str>> {
    let (own, content) = match block {
        Block::Text(text) => (Some(text), &[][..]),
        Block::ToolCall(call) => (Some(&call.arguments), &[][..]),
        Block::ToolResult(result) => (None, &*result.content),
        _ => (None, &[][..]),
    };
    own.into_iter().chain(content.iter().filter_map(|content| match content {
        Content::Text(text) => Some(text),
        _ => None,
    }))
}

fn phrases(text: &str) -> Vec<u64> {
    let words: Vec<_> = words(text).map(|word| xxh3_64(word.as_bytes()).to_le_bytes()).collect();
    let hashes = words.windows(WORDS_OF_PHRASE).map(|phrase| xxh3_64(phrase.as_flattened()));
    let mut phrases: Vec<_> = hashes.collect();
    phrases.sort_unstable();
    phrases.dedup();
    phrases
}

/// The words of `text`. A number is none, since line numbers would break up phrases.
fn words(text: &str) -> impl Iterator<Item = &str> {
    // Arguments are JSON, in which the `n` of an escaped line break is no part of the next word.
    let unescaped = text.split('\\').enumerate().map(|(index, piece)| match index {
        0 => piece,
        _ => piece.strip_prefix(['n', 'r', 't']).unwrap_or(piece),
    });
    unescaped
        .flat_map(|piece| piece.split(|c: char| !c.is_alphanumeric() && c != '_'))
        .map(|word| word.trim_start_matches(|c: char| c.is_ascii_digit()))
        .filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_phrase_is_the_same_in_a_numbered_read_and_in_json() {
        let read = phrases("  12\tlet größe = read(path);\n  13\t    return größe;");
        assert_eq!(read, phrases(r"let größe = read(path);\n\treturn größe;"));
        assert_eq!(read.len(), 1);
    }
}
