//! Tells what the user typed from what a harness or a host added to the message.

use std::borrow::Cow;

use ctxkit_core::{Block, internal::is_notice};

use crate::{summary::describe, wrapper::Wrappers};

/// A message of at most this many characters is short.
const SHORT: usize = 1_000;
/// A shorter text than this, such as "Do this:", only introduces the next block.
const INTRODUCTION: usize = 30;

pub(super) fn is_short(text: &str) -> bool {
    text.len() <= SHORT || text.len() <= 4 * SHORT && text.chars().count() <= SHORT
}

/// The user's own words in a message, if it has any, and the index of the block where they start.
pub(super) fn words_of(blocks: &[Block]) -> Option<(usize, Cow<'_, str>)> {
    let texts = blocks.iter().enumerate().filter(|(_, block)| block.as_result().is_none());
    let mut texts: Vec<_> = texts
        .filter_map(|(index, block)| Some((index, without_additions(describe(block)?))))
        .filter(|(_, text)| !text.trim().is_empty())
        .collect();
    if texts.len() > 1 && texts.iter().any(|(_, text)| !is_material(text)) {
        texts.retain(|(_, text)| !is_material(text));
    }
    let mut texts = texts.into_iter();
    let (index, mut text) = texts.next()?;
    for (_, more) in texts {
        // A long block must not turn a short message into a long one, which could be left out.
        if !is_short(&text) || is_short(&more) || text.len() < INTRODUCTION {
            text.to_mut().extend(["\n", &more]);
        }
    }
    Some((index, text))
}

/// Whether a block ends with a wrapper that has attributes, as an attachment does.
fn is_material(text: &str) -> bool {
    let text = text.trim_end();
    text.ends_with('>')
        && Wrappers::of(text)
            .iter()
            .any(|it| it.whole.end == text.len() && !it.attributes.is_empty())
}

/// `text` without the notices and the attached files in it.
fn without_additions(text: Cow<'_, str>) -> Cow<'_, str> {
    if !text.contains("</") {
        return text;
    }
    let text = without_notices(&text);
    let (mut typed, mut from) = (String::new(), 0);
    for file in Wrappers::of(&text).iter().filter(|it| it.attribute("path").is_some()) {
        typed.push_str(&text[from..file.whole.start]);
        from = file.whole.end;
    }
    typed.push_str(&text[from..]);
    typed.trim().to_owned().into()
}

fn without_notices(mut rest: &str) -> String {
    let mut typed = String::new();
    while let Some(start) = rest.find('<') {
        let (before, tagged) = rest.split_at(start);
        typed.push_str(before);
        let tag = tagged[1..].split(['>', ' ', '<']).next().unwrap_or_default();
        let close = format!("</{tag}>");
        if !is_notice(&format!("<{tag}>{close}")) {
            typed.push('<');
            rest = &tagged[1..];
        } else if let Some((_, after)) = tagged.split_once(&close) {
            rest = after;
        } else {
            rest = tagged;
            break;
        }
    }
    typed + rest
}
