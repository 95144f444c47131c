//! The small part of a conversation by which requests find it.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{
    caller::Caller,
    outline::{Mark, Outline},
};

/// With more marks than this, every second one of the older half is dropped.
const MAX_MARKS: usize = 32;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Head {
    pub(crate) id: Uuid,
    pub(crate) caller: Caller,
    /// Rises with every change, so that a replica can tell that its copy is old.
    pub(crate) revision: u64,
    /// When the last request came, as the time since 1970.
    pub(crate) seen: Duration,
    /// The arguments of the last reply's calls of `recall`.
    pub(crate) recalls: String,
    setup: u64,
    requests: u64,
    /// Starts of earlier requests, in rising order of length. The last is all of the newest.
    pub(crate) marks: Vec<Mark>,
}

/// Which conversations to look for.
#[derive(Clone, Copy)]
pub(crate) enum Wanted<'a> {
    /// Those of a caller that share a start with a request.
    Related(&'a Caller, &'a Outline),
    /// The newest of a caller, or of all.
    Newest(Option<&'a Caller>),
}

impl Wanted<'_> {
    /// How many of the newest conversations are found.
    pub(crate) const NEWEST: usize = 50;

    /// Keeps the heads that are wanted, the newest first.
    pub(crate) fn select<'h>(self, heads: impl Iterator<Item = &'h Head>) -> Vec<Head> {
        let mut heads: Vec<_> = match self {
            Self::Related(caller, outline) => {
                heads.filter(|it| it.caller == *caller && it.matched(outline) > 0).collect()
            }
            Self::Newest(caller) => {
                heads.filter(|it| caller.is_none_or(|c| it.caller == *c)).collect()
            }
        };
        heads.sort_by_key(|head| std::cmp::Reverse(head.seen));
        if matches!(self, Self::Newest(_)) {
            heads.truncate(Self::NEWEST);
        }
        heads.into_iter().cloned().collect()
    }
}

impl Head {
    pub(crate) fn new(caller: Caller) -> Self {
        Self {
            id: Uuid::new_v4(),
            caller,
            revision: 0,
            seen: now(),
            recalls: String::new(),
            setup: 0,
            requests: 0,
            marks: Vec::new(),
        }
    }

    /// The head of a new conversation that branches off this one.
    pub(crate) fn fork(&self) -> Self {
        Self { seen: self.seen, marks: self.marks.clone(), ..Self::new(self.caller.clone()) }
    }

    /// How many messages at the start of a request this conversation has had too.
    pub(crate) fn matched(&self, request: &Outline) -> usize {
        self.marks.iter().rfind(|mark| request.has(**mark)).map_or(0, |mark| mark.len)
    }

    /// Whether a request repeats or extends the last one. Any other request that matches is a fork.
    pub(crate) fn is_continued_by(&self, request: &Outline) -> bool {
        let (matched, last) = (self.matched(request), self.marks.last().map_or(0, |it| it.len));
        // Some clients end each request with a line, such as the time, that they then drop.
        let drops_last = matched + 1 == last && request.len() > last;
        self.setup == request.setup && matched > 0 && (matched == last || drops_last)
    }

    /// A request takes its state from the conversation that ranks highest.
    pub(crate) fn rank(&self, request: &Outline) -> impl Ord + use<> {
        let has_same_setup = self.setup == request.setup;
        // What a side request did to fit another model or other tools must not reach the main line.
        let is_side_request = !has_same_setup && self.requests <= 1;
        let (matched, is_continued) = (self.matched(request), self.is_continued_by(request));
        // The conversation that is one step behind wins, even if another matches more messages. When
        // a run is repeated, the first run matches more, but its summary covers later messages too.
        let is_next_step = is_continued && request.has_one_reply_after(matched);
        (!is_side_request, is_next_step, matched, is_continued, has_same_setup, self.seen)
    }

    /// Takes `request` as the conversation's newest.
    pub(crate) fn advance(&mut self, request: &Outline) {
        let Some((whole, before)) = request.marks.split_last() else { return };
        self.marks.retain(|mark| mark.len < before.len() && request.has(*mark));
        self.marks.extend(before.last());
        self.marks.retain(|mark| mark.len > request.opening);
        self.marks.push(*whole);
        if self.marks.len() > MAX_MARKS {
            let mut index = 0;
            self.marks.retain(|_| {
                index += 1;
                index > MAX_MARKS / 2 || index % 2 == 1
            });
        }
        self.setup = request.setup;
        self.requests += 1;
        self.seen = now();
        self.recalls.clear();
    }
}

/// The time since 1970.
pub(crate) fn now() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}
