//! Puts a summary together: a narrative, and the facts that a narrative tends to drop.

use std::sync::Arc;

use ctxkit_core::{Message, Request, Share, TokenCounter, Tokens, TouchKind, quote};
use ctxkit_thread::{EntryId, Item, Thread, View, internal::ViewInternals as _};

use super::{Span, SummaryError, files, names};
use crate::{CompactWording, Summary, excerpt, floor, note::Notes, wrapper::Wrappers};

// A summary is paid for in every later request, so its sections stay this small however large the
// window is.
const NARRATIVE: Tokens = Tokens::new(2_000);
const PLAN: Tokens = Tokens::new(1_000);
const NOTICE: Tokens = Tokens::new(400);
const FILES: Tokens = Tokens::new(300);
const STEPS: Tokens = Tokens::new(800);
/// Less than this of a narrative says nothing.
const LEAST: Tokens = Tokens::new(12);

const NARRATIVE_TAG: &str = "summary";

pub(crate) struct Composer<'a> {
    pub(super) thread: &'a Thread,
    pub(super) view: &'a View,
    pub(super) counter: &'a dyn TokenCounter,
    pub(super) wording: &'a Arc<CompactWording>,
    pub(super) notes: Notes<'a>,
    pub(super) summary: Summary,
    /// Our count of what the summary replaces.
    replaced: Tokens,
    /// The largest count that the summary may have.
    budget: Tokens,
}

impl<'a> Composer<'a> {
    pub(crate) fn new(
        thread: &'a Thread,
        summary: Summary,
        wording: &'a Arc<CompactWording>,
    ) -> Result<Self, SummaryError> {
        let view = thread.view();
        let replaced = floor::span(view, summary.through).map(Item::tokens).sum();
        let tenth = || floor::count_for(view, view.limits().share(Share::percent(10)));
        let budget = summary.at_most.unwrap_or_else(tenth);
        let (counter, notes) = (&**view.counter(), Notes::new(view, wording));
        let composer = Self { thread, view, counter, wording, notes, summary, replaced, budget };
        match composer.count(&composer.opening()) < replaced.min(budget) {
            true => Ok(composer),
            false => Err(SummaryError::NothingToSummarize),
        }
    }

    pub(crate) fn span(&self, sent: Option<Request>, focus: Option<&str>) -> Span {
        let through = self.summary.through;
        let kept = self.view.items().iter().find(|item| item.id() > through);
        let messages: Vec<Message> = match kept {
            Some(kept) => self.view.messages_before(kept.id()).to_vec(),
            None => self.view.request().map(|all| all.messages.to_vec()).unwrap_or_default(),
        };
        let covers = self.view.unseen().first().is_some_and(|newest| through < newest.id());
        Span {
            messages,
            budget: NARRATIVE.min(self.budget.min(self.replaced) * Share::percent(50)),
            focus: focus.map(str::to_owned),
            model: self.view.model().id.clone(),
            limits: self.view.limits(),
            sent: sent.filter(|_| covers),
            wording: self.wording.clone(),
        }
    }

    /// The summary that has this narrative.
    pub(crate) fn around(&self, narrative: &str) -> Result<String, SummaryError> {
        let narrative = narrative.trim();
        if narrative.is_empty() {
            return Err(SummaryError::Empty);
        } else if self.count(&self.opening()) + self.counter.text(narrative) >= self.replaced {
            return Err(SummaryError::NoSmaller);
        }
        let mut draft = self.draft();
        let room = self.room_for_narrative(&draft, 0.8);
        if !self.add(&mut draft, |_| self.narrative(narrative, room)) {
            return Err(SummaryError::NoSmaller);
        }
        self.finish(draft, Tokens::ZERO)
    }

    /// The summary without a model: it keeps the last narrative, and lists the last steps.
    pub(crate) fn digest(&self) -> Result<String, SummaryError> {
        let mut draft = self.draft();
        if let Some(narrative) = self.last_sections(NARRATIVE_TAG).pop() {
            let room = self.room_for_narrative(&draft, 0.5);
            self.add(&mut draft, |_| self.narrative(narrative, room));
        }
        self.finish(draft, STEPS)
    }

    /// A narrative may take this share of the room. It gives way to the user's words, down to 40%.
    fn room_for_narrative(&self, draft: &Draft, share: f64) -> Tokens {
        let room = draft.budget - draft.count;
        if room.scale(0.4) >= NARRATIVE {
            return room.scale(0.4);
        }
        let said = self.earlier_messages(room.scale(0.6));
        room.scale(share).min(room - said.map(|it| self.line_count(&it)).unwrap_or_default())
    }

    /// Adds the facts, the most needed first. They never take back more than half of what the
    /// summary frees, except that the user's words may take three quarters.
    fn finish(&self, mut draft: Draft, steps: Tokens) -> Result<String, SummaryError> {
        let (taken, freed) = (draft.count, self.replaced - draft.count);
        draft.budget = self.budget.min(taken + freed * Share::percent(75));
        // The open items and the last steps get a little room even beside many messages.
        let has_calls =
            floor::span(self.view, self.summary.through).any(|it| !it.results().is_empty());
        self.add(&mut draft, |room| {
            self.earlier_messages(room.scale(if has_calls { 0.85 } else { 0.97 }))
        });

        draft.budget = self.budget.min(taken + freed * Share::percent(50));
        self.add(&mut draft, |room| self.plan(PLAN.min(room.scale(0.6))));
        self.add(&mut draft, |room| self.newest_notice(NOTICE.min(room.scale(0.3))));
        let files =
            files::Files::gather(self.view, self.summary.through, |tag| self.last_sections(tag));
        for (kind, heading, tag) in [
            (TouchKind::Changed, &self.wording.files_changed, files::CHANGED),
            (TouchKind::Read, &self.wording.files_read, files::READ),
        ] {
            let paths = files.of_kind(kind).map(|path| format!("{path}\n"));
            self.add(&mut draft, |room| self.list(heading, tag, paths, FILES.min(room.scale(0.4))));
        }
        self.add(&mut draft, |room| self.last_steps(steps.min(room.scale(0.7))));
        if !self.summary.names.is_zero() {
            let names = names::most_used(self.thread, self.summary.through, &draft.text);
            let names = names.iter().map(|name| format!(" {name}"));
            let most = self.summary.names;
            self.add(&mut draft, |room| {
                self.list(&self.wording.names, "names", names, most.min(room.scale(0.9)))
            });
        }
        self.add(&mut draft, |room| {
            self.working_set(self.summary.working_set.min(room.scale(0.97)))
        });
        if draft.count < self.replaced { Ok(draft.text) } else { Err(SummaryError::NoSmaller) }
    }

    fn draft(&self) -> Draft {
        let text = self.opening();
        Draft { count: self.count(&text), text, budget: self.budget }
    }

    /// Appends the section that `write` makes for the room that is left, and says whether it did.
    /// It does not if the section takes more.
    fn add(&self, draft: &mut Draft, write: impl FnOnce(Tokens) -> Option<String>) -> bool {
        let Some(section) = write(draft.budget - draft.count) else { return false };
        let text = format!("{}\n\n{section}", draft.text);
        let count = self.count(&text);
        let fits = count <= draft.budget;
        if fits {
            *draft = Draft { text, count, budget: draft.budget };
        }
        fits
    }

    fn count(&self, text: &str) -> Tokens {
        self.counter.block(&text.into())
    }

    /// The count of `text` and a line break.
    pub(super) fn line_count(&self, text: &str) -> Tokens {
        self.counter.text(text) + Tokens::new(1)
    }

    /// The count of `text` if it is at most `most`, and otherwise a count above `most`. A huge text
    /// is not read to its end.
    pub(super) fn count_up_to(&self, text: &str, most: Tokens) -> Tokens {
        match excerpt::head(text, most, self.counter).len() == text.len() {
            true => self.counter.text(text),
            false => most + Tokens::new(1),
        }
    }

    /// The count of a section without its content.
    pub(super) fn frame(&self, heading: &str, tag: &str) -> Tokens {
        self.line_count(heading) + self.line_count(&quote(tag, &[], " "))
    }

    fn opening(&self) -> String {
        self.notes.with_search(&self.wording.summary).to_string()
    }

    fn narrative(&self, narrative: &str, room: Tokens) -> Option<String> {
        let room = room - self.counter.text(&quote(NARRATIVE_TAG, &[], ""));
        (room >= LEAST)
            .then(|| quote(NARRATIVE_TAG, &[], &excerpt::abridge(narrative, room, self.counter)))
    }

    /// The content of each section of the last summary that has this tag. Text that only looks like
    /// a section, inside another, is not one.
    pub(super) fn last_sections(&self, tag: &str) -> Vec<&'a str> {
        self.last_summary().iter().filter(|it| it.tag == tag).map(|it| it.body).collect()
    }

    pub(super) fn last_summary(&self) -> Wrappers<'a> {
        let last = self.view.part(EntryId::SUMMARY.part(0));
        Wrappers::of(last.and_then(|it| it.original().as_text()).unwrap_or_default())
    }

    fn list(
        &self,
        heading: &str,
        tag: &str,
        pieces: impl Iterator<Item = String>,
        room: Tokens,
    ) -> Option<String> {
        let pieces = self.fitting(heading, tag, pieces, room)?;
        Some(format!("{heading}\n{}", quote(tag, &[], pieces.concat().trim_start())))
    }

    /// As many of the pieces as have room in a section, if any has.
    pub(super) fn fitting(
        &self,
        heading: &str,
        tag: &str,
        pieces: impl Iterator<Item = String>,
        room: Tokens,
    ) -> Option<Vec<String>> {
        let mut used = self.frame(heading, tag);
        let has_room = |piece: &String| {
            used += self.counter.text(piece);
            used <= room
        };
        Some(pieces.take_while(has_room).collect::<Vec<_>>()).filter(|pieces| !pieces.is_empty())
    }
}

/// A summary as far as it is written.
struct Draft {
    text: String,
    count: Tokens,
    /// The largest count that it may reach with its next section.
    budget: Tokens,
}
