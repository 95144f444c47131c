//! Finding `@` words in Markdown. What they name is decided by whoever reads them.

use std::ops::Range;

use pulldown_cmark::{Event, Parser, Tag};

/// A longer word is no path.
const MAX_WORD_BYTES: usize = 1_024;
/// How many marks may close a sentence after a mention.
const MAX_CLOSING: usize = 8;
/// At how many places a word may end in text that has no spaces.
const MAX_ENDINGS: usize = 64;
/// It is part of the name of a screenshot on macOS, and stands before `?` or `:` in French.
const NARROW_SPACE: char = '\u{202f}';

/// An `@` word outside code.
pub(crate) struct Mention {
    /// What follows the `@`, without quotes or escapes.
    word: String,
    is_quoted: bool,
    /// Counted from 1.
    pub(crate) line: usize,
    /// Where the word ends in the text.
    pub(crate) end: usize,
}

impl Mention {
    /// What may be meant, longest first. The first that names something is the mention.
    pub(crate) fn readings(&self) -> impl Iterator<Item = &str> {
        self.punctuated().chain(self.run_on().into_iter().rev())
    }

    /// The starts of the word, where the sentence may go on without a space: `@a.txt然后修改`.
    fn run_on(&self) -> Vec<&str> {
        let cuts = self.word.match_indices(|c| is_unspaced(c) || c == NARROW_SPACE);
        let splits = cuts.map(|(at, _)| self.word.split_at(at)).filter(|_| !self.is_quoted);
        // `@docs/不存在.md` names a missing file, not the folder `docs/`.
        let can_end = |(start, rest): &(&str, &str)| {
            start.ends_with(|c: char| c.is_ascii_alphanumeric()) || !rest.contains(['.', '/'])
        };
        let starts = splits.filter(can_end).map(|(start, _)| start.trim_end_matches(is_closing));
        starts.filter(|start| start.contains(char::is_alphanumeric)).take(MAX_ENDINGS).collect()
    }

    /// The word, then with less and less closing punctuation.
    fn punctuated(&self) -> impl Iterator<Item = &str> {
        let readings = std::iter::successors(Some(&*self.word), |word| {
            let shorter = word.strip_suffix(is_closing).or_else(|| word.strip_suffix("'s"))?;
            // `@...` does not mean the folder above.
            (!self.is_quoted && shorter.contains(char::is_alphanumeric)).then_some(shorter)
        });
        readings.take(MAX_CLOSING + 1)
    }

    /// The word without any closing punctuation.
    pub(crate) fn bare(&self) -> &str {
        self.punctuated().last().unwrap_or(&self.word)
    }

    /// The word as a glob, if it is one.
    pub(crate) fn glob(&self) -> Option<&str> {
        let is_closed = |word: &str, open, close| {
            word.matches(open).count() == word.matches(close).count() && word.ends_with(close)
        };
        let glob = self.punctuated().find(|word| {
            word.ends_with("/*")
                || word.ends_with("/**")
                || word.ends_with(".*")
                || is_closed(word, '{', '}')
                || !word.ends_with(is_closing)
        })?;
        glob.contains(['*', '{']).then_some(glob)
    }
}

fn is_closing(c: char) -> bool {
    ".,;:!?)]}>\"'*_~|”’»…".contains(c)
}

/// Whether `c` is of a script in which the next word can follow a name without a space: Thai,
/// Japanese, Chinese or Korean.
fn is_unspaced(c: char) -> bool {
    matches!(c,
        '\u{0e00}'..='\u{0e7f}'
        | '\u{3001}'..='\u{9fff}'
        | '\u{ac00}'..='\u{d7af}'
        | '\u{f900}'..='\u{faff}'
        | '\u{ff00}'..='\u{ffef}'
        | '\u{20000}'..='\u{3ffff}')
}

/// The stretches of `text` that are neither code nor comment.
pub(crate) fn prose(text: &str) -> Vec<Range<usize>> {
    let (mut stretches, mut start) = (Vec::new(), 0);
    for (event, range) in Parser::new(text).into_offset_iter() {
        let is_skipped = match event {
            Event::Code(_) | Event::Start(Tag::CodeBlock(_)) => true,
            Event::InlineHtml(_) | Event::Start(Tag::HtmlBlock) => {
                text[range.clone()].trim_start().starts_with("<!--")
            }
            _ => false,
        };
        if is_skipped && range.start >= start {
            stretches.push(start..range.start);
            start = range.end;
        }
    }
    stretches.push(start..text.len());
    stretches
}

/// The mentions in `text`, in order.
pub(crate) fn find(text: &str) -> Vec<Mention> {
    if !text.contains('@') {
        return Vec::new();
    }
    let (mut mentions, mut line, mut counted) = (Vec::new(), 1, 0);
    for Range { mut start, end } in prose(text) {
        while let Some(at) = text[start..end].find('@').map(|at| start + at) {
            start = at + 1;
            // An address or a path has an `@` inside it.
            if text[..at].ends_with(|c: char| c.is_ascii_alphanumeric() || "/\\.-+@".contains(c)) {
                continue;
            }
            let (word, is_quoted, len) = read_word(&text[start..end]);
            start += len;
            if !word.is_empty() && word.len() <= MAX_WORD_BYTES {
                line += text[counted..at].matches('\n').count();
                counted = at;
                mentions.push(Mention { word, is_quoted, line, end: start });
            }
        }
    }
    mentions
}

/// The word that `text` starts with, whether it is in quotes, and how many bytes it takes.
fn read_word(text: &str) -> (String, bool, usize) {
    let near = &text[..text.floor_char_boundary(MAX_WORD_BYTES)];
    for (open, close) in [('"', '"'), ('\'', '\''), ('“', '”')] {
        if let Some((inside, after)) = near.strip_prefix(open).and_then(|it| it.split_once(close))
            && !inside.contains('\n')
        {
            // A range of lines may follow the quotes.
            let is_range = |c: char| c.is_ascii_digit() || "#L-".contains(c);
            let rest =
                if after.starts_with('#') { after.trim_start_matches(is_range) } else { after };
            let range = &after[..after.len() - rest.len()];
            return (format!("{inside}{range}"), true, near.len() - rest.len());
        }
    }
    let ends_word = |&(at, c): &(usize, char)| match c {
        ' ' => !text[..at].ends_with('\\'),
        ',' | ';' => text[at + 1..].starts_with('@'),
        '@' => text[..at].ends_with(is_unspaced),
        NARROW_SPACE => false,
        ']' => text[at + 1..].starts_with('('),
        _ => c.is_whitespace() || "`<—，。、；：！？）」』".contains(c),
    };
    let len = text.char_indices().find(ends_word).map_or(text.len(), |(at, _)| at);
    (text[..len].replace("\\ ", " "), false, len)
}
