//! The user's own words in a summary.
//!
//! Short messages come first, since each may be a rule or a fact. Then comes the task, whole if it
//! has room, and last the other long messages, or their ends. Notices and attachments are left out.

mod rank;
mod typed;

use std::{borrow::Cow, collections::HashSet};

use ctxkit_core::{Block, Share, Tokens, quote};
use ctxkit_thread::{EntryId, PartId};
use typed::is_short;
use xxhash_rust::xxh3::xxh3_128;

use super::Composer;
use crate::excerpt;

const TAG: &str = "message";
/// The attributes of a message that lost its middle.
const CUT: &[(&str, &str)] = &[("cut", "true")];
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
/// How many of the first and of the newest messages are read from the log, besides those that are
/// in the view. Of the others, the ones that the last summary kept are considered again.
const FIRST: usize = 5;
const NEWEST: usize = 100;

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
        // Short messages leave a little room to a task, or hundreds of them would push it out.
        let reserved = ONE_OTHER.min(left * Share::percent(25));
        let reserved = if tasks.is_empty() { Tokens::ZERO } else { reserved };
        left -= self.show_short(&mut said, ALL_SHORT.min(left - reserved));
        for &at in &tasks {
            let whole = self.count_up_to(&said[at].text, left);
            let may_stay = whole < left && (whole <= FRUGAL_TASK || !self.summary.is_frugal);
            let most = if may_stay { left } else { CUT_TASK.min(left) };
            left -= self.show_long(&mut said[at], most);
        }
        if !self.summary.is_frugal {
            // The later sections need room too.
            let mut spare = left * Share::percent(25);
            for other in said.iter_mut().rev().filter(|it| !it.is_short && it.shown.is_none()) {
                if self.count_up_to(&other.text, spare) + LEAST > spare {
                    break;
                }
                let taken = self.show_long(other, spare);
                (spare, left) = (spare - taken, left - taken);
            }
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
        let mut earlier =
            earlier.skip_while(|(id, _)| *id > self.summary.through).enumerate().peekable();
        let mut said = Vec::new();
        while let Some((_, (id, blocks))) =
            earlier.next_if(|(count, (id, _))| *count < NEWEST || self.view.item(*id).is_some())
        {
            said.extend(Said::of(id, blocks));
        }
        let mut unread = 0;
        if let Some((_, (newest_unread, _))) = earlier.next() {
            let older = self.view.user_messages().take_while(|(id, _)| *id <= newest_unread);
            let first: Vec<_> = older.take(FIRST).collect();
            unread = earlier.size_hint().1.unwrap_or_default() + 1 - first.len();
            let first: Vec<_> =
                first.into_iter().filter_map(|(id, blocks)| Said::of(id, blocks)).collect();
            let carried = self.carried(said.iter().chain(&first));
            unread = unread.saturating_sub(carried.len());
            said.extend(first.into_iter().chain(carried).rev());
        }
        let mut texts = HashSet::new();
        said.retain(|it| texts.insert(xxh3_128(it.text.as_bytes())));
        said.reverse();
        (said, unread)
    }

    /// The whole messages in the last summary, oldest first, other than those that were `read` anew.
    fn carried<'b>(&self, read: impl Iterator<Item = &'b Said<'b>>) -> Vec<Said<'a>> {
        let read: HashSet<_> = read.map(|said| said.text.trim_end()).collect();
        // What was cut had no room then, and would now pass for a short message.
        let kept = self
            .last_summary()
            .iter()
            .filter(|it| it.tag == TAG && it.attributes.is_empty())
            .map(|it| it.body)
            .collect::<Vec<_>>();
        kept.into_iter()
            .filter(|text| !read.contains(text.trim_end()))
            .map(|text| Said { id: None, text: text.into(), is_short: is_short(text), shown: None })
            .collect()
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
        let room = most - self.line_count(&quote(TAG, CUT, " "));
        if self.count_up_to(&said.text, room) <= room {
            said.shown = Some(quote(TAG, &[], &said.text));
        } else {
            let note = |bytes| self.notes.shortened(said.id, bytes);
            let room = room - self.line_count(&note(said.text.len()));
            if room >= LEAST {
                let gap = excerpt::middle(&said.text, room, self.counter);
                let (head, tail) = (&said.text[..gap.range.start], &said.text[gap.range.end..]);
                let note = gap.filled(&note(gap.range.len()));
                said.shown = Some(quote(TAG, CUT, &format!("{head}\n{}\n{tail}", note.trim())));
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
    fn of(entry: EntryId, blocks: &'a [Block]) -> Option<Self> {
        let (index, text) = typed::words_of(blocks)?;
        Some(Self { id: Some(entry.part(index)), is_short: is_short(&text), text, shown: None })
    }
}
