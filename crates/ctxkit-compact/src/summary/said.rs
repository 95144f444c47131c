//! The user's own words in a summary.
//!
//! Short messages come first, since each may be a rule or a fact. Then comes the task, whole if it
//! has room, and last the ends of other long messages. Notices and attachments are left out.

mod rank;

use std::{borrow::Cow, collections::HashSet};

use ctxkit_core::{Block, Share, Tokens, is_notice, quote};
use ctxkit_thread::{EntryId, PartId};

use super::{Composer, describe};
use crate::{excerpt, wrapper::Wrappers};

const TAG: &str = "message";
/// A message of at most this many characters is short.
const SHORT: usize = 1_000;
/// The most for all short messages.
const ALL_SHORT: Tokens = Tokens::new(10_000);
/// The longest task that a frugal summary keeps whole.
const FRUGAL_TASK: Tokens = Tokens::new(6_000);
/// The most for a task that has no room to stay whole.
const CUT_TASK: Tokens = Tokens::new(1_000);
/// The most for each of the other long messages, and for all of them.
const ONE_OTHER: Tokens = Tokens::new(200);
const ALL_OTHERS: Tokens = Tokens::new(600);
/// Less than this of a long message says nothing.
const LEAST: Tokens = Tokens::new(30);
/// How many of the first and of the newest messages are read from the log. Of those between, the
/// ones that the last summary kept are considered again.
const FIRST: usize = 5;
const NEWEST: usize = 400;

/// A message of the user's that leaves the view.
struct Said<'a> {
    /// Where `recall` finds it. One that comes from the last summary has none.
    id: Option<PartId>,
    text: Cow<'a, str>,
    is_short: bool,
    /// What the summary shows of it, wrapper included.
    shown: Option<String>,
}

impl<'a> Composer<'a> {
    /// The section of the user's earlier messages, in at most `room`.
    pub(super) fn earlier_messages(&self, room: Tokens) -> Option<String> {
        let (mut said, unread) = self.leaving();
        let frame = self.counter.text(&self.wording.earlier_messages) + Tokens::new(2);
        let mut left = room - frame - self.counter.text(&self.gap(said.len() + unread));

        let tasks = tasks(&said);
        // Short messages leave some room to a task, or hundreds of them would push it out.
        let reserved = if tasks.is_empty() { Tokens::ZERO } else { left * Share::percent(40) };
        let reserved =
            reserved.min(tasks.iter().map(|at| self.count_up_to(&said[*at].text, reserved)).sum());
        left -= self.show_short(&mut said, ALL_SHORT.min(left - reserved));
        for &at in &tasks {
            let whole = self.count_up_to(&said[at].text, left);
            let may_stay = whole < left && (whole <= FRUGAL_TASK || !self.summary.is_frugal);
            let most = if may_stay { left } else { CUT_TASK.min(left) };
            left -= self.show_long(&mut said[at], most);
        }
        left = left.min(ALL_OTHERS);
        for other in said.iter_mut().rev().filter(|it| !it.is_short && it.shown.is_none()) {
            if left < LEAST + LEAST {
                break;
            }
            left -= self.show_long(other, ONE_OTHER.min(left));
        }

        let mut lines: Vec<_> = said.iter().filter_map(|it| it.shown.as_deref()).collect();
        let left_out = said.len() + unread - lines.len();
        let gap = self.gap(left_out);
        lines.extend((left_out > 0).then_some(&*gap));
        (!lines.is_empty())
            .then(|| format!("{}\n{}", self.wording.earlier_messages, lines.join("\n")))
    }

    /// The messages that leave, oldest first and each text once, and how many others were not read.
    fn leaving(&self) -> (Vec<Said<'a>>, usize) {
        // The latest message stays in the view.
        let earlier = self.view.user_messages().rev().skip(1);
        let mut earlier = earlier.skip_while(|(id, _)| *id > self.summary.through);
        let newest: Vec<_> = earlier.by_ref().take(NEWEST).collect();
        let mut said: Vec<_> =
            newest.iter().filter_map(|(id, blocks)| Said::of(*id, blocks)).collect();
        let (mut unread, mut carried) = (0, 0..0);
        if let Some(((oldest, _), _)) = newest.last().zip(earlier.next()) {
            let older = || self.view.user_messages().take_while(|(id, _)| id < oldest);
            let first: Vec<_> = older().take(FIRST).collect();
            unread = earlier.size_hint().1.unwrap_or_default() + 1 - first.len();
            let kept = self.last_sections(TAG).into_iter().filter(|text| is_short(text)).rev();
            carried.start = said.len();
            said.extend(kept.map(|text| Said {
                id: None,
                text: text.into(),
                is_short: true,
                shown: None,
            }));
            carried.end = said.len();
            said.extend(first.iter().rev().filter_map(|(id, blocks)| Said::of(*id, blocks)));
        }
        let mut texts = HashSet::new();
        let is_newest: Vec<_> = said.iter().map(|it| texts.insert(&*it.text)).collect();
        unread = unread.saturating_sub(is_newest[carried].iter().filter(|it| **it).count());
        let distinct = said.into_iter().zip(is_newest).filter(|(_, is_newest)| *is_newest);
        (distinct.map(|(said, _)| said).rev().collect(), unread)
    }

    /// Shows the short messages, or the most telling of them, and says how much room that took.
    fn show_short(&self, said: &mut [Said<'_>], room: Tokens) -> Tokens {
        let mut short: Vec<_> = said.iter_mut().filter(|it| it.is_short).collect();
        let quoted: Vec<_> = short.iter().map(|it| quote(TAG, &[], &it.text)).collect();
        let counts: Vec<_> = quoted.iter().map(|it| self.line_count(it)).collect();
        let order = match counts.iter().copied().sum::<Tokens>() <= room {
            true => (0..short.len()).collect(),
            false => {
                rank::most_telling_first(&short.iter().map(|it| &*it.text).collect::<Vec<_>>())
            }
        };
        let mut used = Tokens::ZERO;
        for at in order {
            if used + counts[at] <= room {
                short[at].shown = Some(quoted[at].clone());
                used += counts[at];
            } else {
                // To go on could keep a message and leave out its correction.
                return used + self.show_long(short[at], room - used);
            }
        }
        used
    }

    /// Shows a message, or its ends if it counts more than `most`, and says how much room that took.
    fn show_long(&self, said: &mut Said<'_>, most: Tokens) -> Tokens {
        let room = most - self.line_count(&quote(TAG, &[], " "));
        if self.count_up_to(&said.text, room) <= room {
            said.shown = Some(quote(TAG, &[], &said.text));
        } else {
            let note = |bytes| self.notes.shortened(said.id, bytes);
            let room = room - self.line_count(&note(said.text.len()));
            if room >= LEAST {
                let gap = excerpt::middle(&said.text, room, self.counter);
                let (head, tail) = (&said.text[..gap.range.start], &said.text[gap.range.end..]);
                let note = gap.filled(&note(gap.range.len()));
                said.shown = Some(quote(TAG, &[], &format!("{head}\n{}\n{tail}", note.trim())));
            }
        }
        said.shown.as_deref().map(|shown| self.line_count(shown)).unwrap_or_default()
    }

    fn gap(&self, left_out: usize) -> String {
        let gap = self.wording.messages_left_out.replace("{count}", &left_out.to_string());
        self.notes.with_search(&gap).to_string()
    }
}

/// The positions of the long messages that may hold the task: the newest, and the first.
fn tasks(said: &[Said<'_>]) -> Vec<usize> {
    let mut long = (0..said.len()).filter(|at| !said[*at].is_short);
    let newest = long.next_back();
    newest.into_iter().chain(long.next().filter(|first| *first < FIRST)).collect()
}

impl<'a> Said<'a> {
    /// What the user typed in a message, if anything.
    fn of(entry: EntryId, blocks: &'a [Block]) -> Option<Self> {
        let texts = blocks.iter().enumerate().filter(|(_, block)| block.as_result().is_none());
        let mut texts: Vec<_> = texts
            .filter_map(|(index, block)| Some((index, without_notices(describe(block)?))))
            .filter(|(_, text)| !text.trim().is_empty())
            .collect();
        if texts.len() > 1 && texts.iter().any(|(_, text)| !is_attachment(text)) {
            texts.retain(|(_, text)| !is_attachment(text));
        }
        let mut texts = texts.into_iter();
        let (index, mut text) = texts.next()?;
        for (_, more) in texts {
            // What follows a short message must not turn it into a long one that can be cut.
            if !is_short(&text) || more.len() <= SHORT || text.len() < LEAST.get() as usize {
                text.to_mut().extend(["\n", &more]);
            }
        }
        Some(Self { id: Some(entry.part(index)), is_short: is_short(&text), text, shown: None })
    }
}

fn is_short(text: &str) -> bool {
    text.len() <= SHORT || text.len() <= 4 * SHORT && text.chars().count() <= SHORT
}

/// Whether a block is material in a wrapper, such as a mentioned file.
fn is_attachment(text: &str) -> bool {
    let text = text.trim_end();
    text.ends_with('>')
        && Wrappers::of(text)
            .iter()
            .any(|it| it.whole.end == text.len() && !it.attributes.is_empty())
}

/// `text` without the notices that a harness put before or after the user's words.
fn without_notices(text: Cow<'_, str>) -> Cow<'_, str> {
    if is_notice(&text) {
        return "".into();
    } else if !(text.trim_start().starts_with('<') || text.trim_end().ends_with('>')) {
        return text;
    }
    let (mut typed, mut from) = (String::new(), 0);
    for notice in Wrappers::of(&text).iter().filter(|it| is_notice(&text[it.whole.clone()])) {
        typed.push_str(&text[from..notice.whole.start]);
        from = notice.whole.end;
    }
    typed.push_str(&text[from..]);
    typed.trim().to_owned().into()
}
