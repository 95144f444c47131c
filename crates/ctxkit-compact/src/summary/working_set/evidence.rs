//! What the last steps say about which text the agent will need, and which no longer holds.
//!
//! A worth is proportional to the odds that the agent will soon quote the text in an edit. The
//! factors were fitted to recorded runs of coding agents, and then rounded.

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
};

use super::{
    line::{Line, Lines},
    passage::{Kind, Passage},
};
use crate::tool_use::{self, Replaced};

/// After this many steps, an edit counts half.
const HALF_LIFE: f64 = 35.0;
/// The same for what was read since the last edit, and for a failure.
const SHORT_HALF_LIFE: f64 = 15.0;
/// An edit makes it likely that another follows within this many lines.
const NEAR: usize = 15;

pub(super) struct Evidence<'a> {
    /// Newest first, so a lower position is a later event.
    pub(super) passages: &'a [Passage],
    lines: Vec<Vec<Line<'a>>>,
    /// For each distinct line.
    facts: Vec<LineFacts>,
    /// The edits of the files that have each name, newest first.
    edits: HashMap<&'a str, Vec<EditFacts<'a>>>,
    /// How many edits there were lately, and the position of the newest.
    editing: f64,
    newest_edit: usize,
}

#[derive(Clone, Default)]
struct LineFacts {
    /// How often it came up lately.
    sightings: f64,
    /// How lately an edit quoted or wrote it, from 0 to 1.
    touched: f64,
    /// The position of the newest edit that took it out.
    removed_by: Option<usize>,
}

struct EditFacts<'a> {
    at: usize,
    /// What it took out of its first and last lines, where it may have quoted only a part.
    fragments: Vec<&'a str>,
}

impl<'a> Evidence<'a> {
    pub(super) fn of(passages: &'a [Passage]) -> Self {
        let mut known = Lines::default();
        let (lines, facts, edits) = Default::default();
        let mut evidence =
            Self { passages, lines, facts, edits, editing: 0.0, newest_edit: usize::MAX };
        for (at, passage) in passages.iter().enumerate() {
            let lines = known.split(passage.text());
            let old = match &passage.kind {
                Kind::Written(Replaced::Text(old)) => known.split(old),
                _ => Vec::new(),
            };
            evidence.facts.resize(known.len(), LineFacts::default());
            let weight = decay(passage.age, 2.0 * HALF_LIFE);
            for line in lines.iter().filter(|line| line.is_distinct()) {
                evidence.facts[line.id].sightings += weight;
            }
            if matches!(passage.kind, Kind::Written(_)) {
                evidence.add_edit(at, &old, &lines);
            }
            evidence.lines.push(lines);
        }
        evidence
    }

    fn add_edit(&mut self, at: usize, old: &[Line<'a>], new: &[Line<'a>]) {
        let passage = &self.passages[at];
        self.editing += decay(passage.age, HALF_LIFE);
        self.newest_edit = self.newest_edit.min(at);
        let weight = decay(passage.age, 2.0 * HALF_LIFE);
        for line in old.iter().chain(new).filter(|_| !old.is_empty()) {
            let touched = &mut self.facts[line.id].touched;
            *touched = touched.max(weight);
        }
        let kept: HashSet<_> = new.iter().map(|line| line.id).collect();
        for line in old.iter().filter(|line| !kept.contains(&line.id) && line.weight() > 0.0) {
            self.facts[line.id].removed_by.get_or_insert(at);
        }
        // The text that an edit quotes stands only once in its file, but a few characters of it may
        // stand anywhere.
        let ends = old.first().into_iter().chain(old.last().filter(|_| old.len() > 1));
        let ends = ends
            .map(|line| line.text.trim())
            .filter(|end| end.len() >= if old.len() == 1 { 3 } else { 16 });
        let fragments = ends.filter(|end| !passage.text().contains(end)).collect();
        let name = tool_use::file_name(passage.file().unwrap_or_default());
        self.edits.entry(name).or_default().push(EditFacts { at, fragments });
    }

    pub(super) fn lines(&self, at: usize) -> &[Line<'a>] {
        &self.lines[at]
    }

    pub(super) fn distinct_lines(&self) -> usize {
        self.facts.len()
    }

    /// The edits of any file of a passage, newest first for each file.
    fn edits_of(&self, at: usize) -> impl Iterator<Item = &EditFacts<'a>> {
        self.passages[at].files.iter().flat_map(|file| {
            let namesakes = self.edits.get(tool_use::file_name(file)).into_iter().flatten();
            namesakes.filter(|edit| tool_use::is_same_file(file, &self.passages[edit.at].files[0]))
        })
    }

    /// Whether a file of the passage was edited in a later step.
    pub(super) fn was_edited_since(&self, at: usize) -> bool {
        self.edits_of(at).any(|edit| self.passages[edit.at].age < self.passages[at].age)
    }

    /// Whether the passage's one file was written anew since.
    pub(super) fn is_overwritten(&self, at: usize) -> bool {
        let is_whole = |edit: &EditFacts<'_>| {
            matches!(self.passages[edit.at].kind, Kind::Written(Replaced::All))
        };
        self.passages[at].file().is_some()
            && self.edits_of(at).any(|edit| edit.at < at && is_whole(edit))
    }

    /// Whether a later edit took this whole line out of the passage's file.
    pub(super) fn is_replaced(&self, at: usize, line: &Line<'_>) -> bool {
        let files = &self.passages[at].files;
        self.facts[line.id].removed_by.is_some_and(|edit| {
            let edited = &self.passages[edit].files[0];
            let is_its_file = |file: &String| tool_use::is_same_file(file, edited);
            edit < at && (files.is_empty() || edited.is_empty() || files.iter().any(is_its_file))
        })
    }

    /// Whether no later edit replaced the line or a part of it. This is the slower, fuller check.
    pub(super) fn still_holds(&self, at: usize, line: &Line<'_>) -> bool {
        let mut fragments =
            self.edits_of(at).filter(|edit| edit.at < at).flat_map(|edit| &edit.fragments);
        !self.is_replaced(at, line) && !fragments.any(|fragment| line.text.contains(fragment))
    }

    /// The part of a piece's worth that all the pieces of its passage share.
    pub(super) fn worth_of_passage(&self, at: usize) -> f64 {
        let passage = &self.passages[at];
        let (age, fresh) = (3.0 + f64::from(passage.age), decay(passage.age, SHORT_HALF_LIFE));
        let by_kind = match &passage.kind {
            Kind::Instructions(_) => return 100.0,
            // An agent comes back to its own text, even after a long time.
            Kind::Written(Replaced::Text(_)) => 3.5 * age.powf(-0.12),
            Kind::Written(_) => 2.0 * age.powf(-0.12),
            Kind::Failure(_) if at < self.newest_edit => {
                (0.25 + 4.0 * fresh * fresh) * age.powf(-0.35)
            }
            _ if passage.files.is_empty() => 0.25 * age.powf(-0.35),
            // What it has read since its last edit is what it is about to edit.
            _ if at < self.newest_edit => 3.0_f64.powf(fresh) * age.powf(-0.35),
            _ => age.powf(-0.35),
        };
        let edits: f64 =
            self.edits_of(at).map(|edit| decay(self.passages[edit.at].age, HALF_LIFE)).sum();
        by_kind * (0.1 + edits).powf(0.3) * (0.3 + 0.6 * self.editing).powf(0.35)
    }

    /// The part of a piece's worth that depends on its lines: those near an edit, and those that
    /// keep coming up, are worth more.
    pub(super) fn worth_of_lines(&self, at: usize, piece: Range<usize>) -> f64 {
        let lines = &self.lines[at];
        let facts = |range: Range<usize>| {
            lines[range].iter().filter(|line| line.is_distinct()).map(|line| &self.facts[line.id])
        };
        let around = piece.start.saturating_sub(NEAR)..lines.len().min(piece.end + NEAR);
        let touched = facts(around).map(|facts| facts.touched).fold(0.0, f64::max);
        let sightings = facts(piece.clone()).map(|facts| facts.sightings).sum::<f64>();
        let sightings = sightings / facts(piece).count().max(1) as f64;
        2.2_f64.powf(touched) * (0.1 + sightings).powf(0.2)
    }
}

fn decay(age: u32, half_life: f64) -> f64 {
    (-f64::from(age) / half_life).exp2()
}
