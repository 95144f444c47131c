//! The working set: excerpts, word for word, of the text that the agent is most likely to need.
//!
//! An agent cannot edit what it can no longer quote, so without them a summary makes it read its
//! files again. Recent texts are cut into pieces of a few lines, each piece gets a worth, and the
//! best that have room are kept.

mod evidence;
mod line;
mod passage;

use std::{cmp::Reverse, collections::HashSet, ops::Range};

use ctxkit_core::{Tokens, quote};
use ctxkit_thread::PartState;
use evidence::Evidence;
use line::Line;
use passage::{Kind, Passage};

use super::{Composer, steps};

const TAG: &str = "excerpt";
/// A skill is to be followed, so it does not share the tag of material.
const SKILL_TAG: &str = "loaded_skill";
/// A piece ends at the first blank line after this many bytes, or at twice as many.
const PIECE: usize = 550;
/// A piece is left out unless this share of it is in no newer text.
const LEAST_NEW: f64 = 0.2;
/// A frugal summary spends more than this only on pieces of at least the worth below.
const ALWAYS: Tokens = Tokens::new(2_000);
const WORTH_ITS_RENT: f64 = 1.0;
/// The most of a call that labels its output.
const LABEL: Tokens = Tokens::new(30);

/// Some lines of one passage.
struct Piece {
    /// Its passage's position, from the newest.
    passage: usize,
    lines: Range<usize>,
    worth: f64,
}

impl Composer<'_> {
    /// The section of the working set, in at most `room`.
    pub(super) fn working_set(&self, room: Tokens) -> Option<String> {
        let room =
            Some(room - self.line_count(&self.wording.working_set)).filter(|it| !it.is_zero())?;
        let mut passages = passage::recent(self.thread);
        if self.summary.is_frugal {
            passage::drop_unlikely(&mut passages);
        }
        let evidence = Evidence::of(&passages);
        let mut pieces = self.candidates(&evidence);
        pieces.sort_by(|a, b| b.worth.total_cmp(&a.worth));
        let mut pieces = self.choose(pieces, &evidence, room);

        let file = |piece: &Piece| passages[piece.passage].file();
        pieces.sort_by_key(|piece| (file(piece), Reverse(piece.passage), piece.lines.start));
        let groups = pieces
            .chunk_by(|a, b| a.passage == b.passage || file(a).is_some() && file(a) == file(b));
        let excerpts: Vec<_> = groups
            .map(|group| self.wrap(&passages[group[0].passage], &self.body(group, &evidence)))
            .collect();
        (!excerpts.is_empty())
            .then(|| format!("{}\n{}", self.wording.working_set, excerpts.join("\n")))
    }

    /// The pieces that are not mostly replaced, in the tail, or repeated by a newer text.
    fn candidates(&self, evidence: &Evidence<'_>) -> Vec<Piece> {
        let mut is_held = vec![false; evidence.distinct_lines()];
        let mut pieces = Vec::new();
        for (at, passage) in evidence.passages.iter().enumerate() {
            let lines = evidence.lines(at);
            let stays = passage.id.entry() > self.summary.through
                && self.view.part(passage.id).is_some_and(|part| part.state() == PartState::Whole);
            if stays {
                lines.iter().for_each(|line| is_held[line.id] = true);
                continue;
            } else if evidence.is_overwritten(at) {
                continue;
            }
            let first = pieces.len();
            let worth = evidence.worth_of_passage(at);
            for range in cut(lines) {
                let piece = &lines[range.clone()];
                let new = piece
                    .iter()
                    .filter(|line| !is_held[line.id] && !evidence.is_replaced(at, line));
                if new.map(Line::weight).sum::<f64>()
                    > LEAST_NEW * piece.iter().map(Line::weight).sum::<f64>()
                {
                    let worth = worth * evidence.worth_of_lines(at, range.clone());
                    pieces.push(Piece { passage: at, lines: range, worth });
                }
            }
            // Output that only quotes a file is unlikely to be chosen, so it displaces nothing.
            for piece in pieces[first..].iter().filter(|_| !passage.files.is_empty()) {
                lines[piece.lines.clone()].iter().for_each(|line| is_held[line.id] = true);
            }
        }
        pieces
    }

    /// As many of the pieces, which are in falling order of worth, as have room.
    fn choose(&self, pieces: Vec<Piece>, evidence: &Evidence<'_>, room: Tokens) -> Vec<Piece> {
        /// After this many pieces in a row were too large, the room is as good as full.
        const MAX_MISSES: usize = 8;

        let (mut chosen, mut used, mut misses) = (Vec::new(), Tokens::ZERO, 0);
        let mut wrapped = HashSet::new();
        let mut is_held = vec![false; evidence.distinct_lines()];
        for piece in pieces {
            let is_dear = self.summary.is_frugal && used >= ALWAYS && piece.worth < WORTH_ITS_RENT;
            if is_dear || misses == MAX_MISSES {
                break;
            }
            let lines = &evidence.lines(piece.passage)[piece.lines.clone()];
            if lines.iter().all(|line| is_held[line.id]) {
                continue;
            }
            let passage = &evidence.passages[piece.passage];
            let (body, group) = (
                self.body(std::slice::from_ref(&piece), evidence),
                passage.file().ok_or(piece.passage),
            );
            let count = self.line_count(&if wrapped.contains(&group) {
                body.clone()
            } else {
                self.wrap(passage, &body)
            });
            if body.is_empty() || used + count > room {
                misses += 1;
                continue;
            }
            (used, misses) = (used + count, 0);
            lines.iter().for_each(|line| is_held[line.id] = true);
            wrapped.insert(group);
            chosen.push(piece);
        }
        chosen
    }

    /// The lines of these pieces that still hold, with a label wherever they do not run on.
    fn body(&self, pieces: &[Piece], evidence: &Evidence<'_>) -> String {
        let mut body = String::new();
        let mut next = None;
        for piece in pieces {
            let lines = evidence.lines(piece.passage);
            for (index, line) in piece.lines.clone().zip(&lines[piece.lines.clone()]) {
                let runs_on = next == Some((piece.passage, index));
                if !evidence.still_holds(piece.passage, line) || !runs_on && line.weight() == 0.0 {
                    continue;
                }
                if !runs_on {
                    body.extend(["[", &self.label(piece.passage, line, evidence), "]\n"]);
                }
                body.extend([line.text, "\n"]);
                next = Some((piece.passage, index + 1));
            }
        }
        body
    }

    fn label(&self, at: usize, first: &Line<'_>, evidence: &Evidence<'_>) -> String {
        let (passage, wording) = (&evidence.passages[at], self.wording);
        let origin = match passage.kind {
            Kind::Written(_) => &wording.excerpt_written,
            _ => &wording.excerpt_shown,
        };
        let mut label = vec![origin.replace("{id}", &passage.id.to_string())];
        label.extend(
            first.number.map(|line| wording.excerpt_line.replace("{line}", &line.to_string())),
        );
        label.extend(evidence.was_edited_since(at).then(|| wording.excerpt_edited.to_string()));
        label.join(", ")
    }

    fn wrap(&self, passage: &Passage, body: &str) -> String {
        let tag = if matches!(passage.kind, Kind::Instructions(_)) { SKILL_TAG } else { TAG };
        match (passage.file(), passage.call()) {
            (Some(file), _) => quote(tag, &[("file", file)], body),
            (None, Some(call)) => {
                quote(tag, &[("call", &self.brief(&steps::label(call), LABEL))], body)
            }
            (None, None) => quote(tag, &[], body),
        }
    }
}

/// Cuts a text into pieces, at blank lines where it can.
fn cut(lines: &[Line<'_>]) -> impl Iterator<Item = Range<usize>> {
    let (mut start, mut bytes) = (0, 0);
    lines.iter().enumerate().filter_map(move |(index, line)| {
        bytes += line.text.len() + 1;
        let ends = bytes >= PIECE && line.weight() == 0.0
            || bytes >= 2 * PIECE
            || index + 1 == lines.len();
        ends.then(|| {
            bytes = 0;
            std::mem::replace(&mut start, index + 1)..index + 1
        })
    })
}
