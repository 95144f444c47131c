//! The files that a shell command names and writes. This is a guess from its words, not a parse.

use super::{MAX_PATH, Replaced, ToolUse};

/// How much of a command is searched for the names of files. What follows is mostly a script.
const SEARCHED: usize = 600;

pub(super) fn read(command: &str, found: &mut ToolUse) {
    let mut lines = command.lines();
    let mut searched = 0;
    let has_document = command.contains("<<");
    while let Some(line) = lines.next().filter(|_| searched < SEARCHED || has_document) {
        let start = &line[..line.floor_char_boundary(SEARCHED.saturating_sub(searched))];
        searched += line.len();
        let is_in_place = ["sed -i", "perl -pi", "perl -i"].iter().any(|it| start.contains(it));
        for file in file_names(start) {
            match is_in_place {
                true => found.edit(file, Replaced::Unknown, String::new()),
                false => found.name(file),
            }
        }
        if has_document && let Some(end) = here_document(line) {
            let body: Vec<_> = lines.by_ref().take_while(|line| line.trim() != end).collect();
            if let Some((file, replaced)) = destination(line) {
                found.edit(file, replaced, body.join("\n"));
            }
        }
    }
}

/// The word that ends the here-document which this line opens.
fn here_document(line: &str) -> Option<&str> {
    let rest = line.split_once("<<")?.1.trim_start_matches(['-', ' ', '\'', '"']);
    let word = rest.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next()?;
    word.starts_with(|c: char| c.is_ascii_uppercase()).then_some(word)
}

/// The file to which `cat` or `tee` writes on this line.
fn destination(line: &str) -> Option<(&str, Replaced)> {
    let rest = match line.rsplit_once("tee ") {
        Some((_, rest)) => rest,
        None => line.rsplit_once("cat ")?.1.split_once('>')?.1,
    };
    let appended = rest.strip_prefix('>').or(rest.strip_prefix("-a "));
    let file = appended.unwrap_or(rest).split_whitespace().next()?.trim_matches(['\'', '"']);
    Some((file, if appended.is_some() { Replaced::Text(String::new()) } else { Replaced::All }))
}

/// The words of `text` that look like the paths of files.
fn file_names(text: &str) -> impl Iterator<Item = &str> {
    const SEPARATORS: [char; 20] = [
        ' ', '\t', '"', '\'', '`', ';', '|', '&', '(', ')', '{', '}', '[', ']', '<', '>', '=', ',',
        ':', '#',
    ];

    let words = text.split(SEPARATORS).filter(|word| word.len() > 2);
    words
        .map(|word| word.trim_start_matches('@').trim_end_matches('.'))
        .filter(|word| is_file_name(word))
}

/// Whether `word` ends in a short extension, and is neither a pattern nor the rest of a URL.
pub(super) fn is_file_name(word: &str) -> bool {
    let Some((stem, extension)) = word.rsplit_once('.') else { return false };
    (1..=5).contains(&extension.len())
        && extension.starts_with(|c: char| c.is_ascii_lowercase())
        && extension.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit())
        && stem.ends_with(|c: char| c.is_alphanumeric() || c == '_' || c == ']')
        && word.len() <= MAX_PATH
        && !word.starts_with("//")
        && !word.contains(['*', '$'])
}
