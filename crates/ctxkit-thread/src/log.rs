use std::sync::Arc;

use crate::event::{Event, Kind};

const CHUNK: usize = 512;

/// The events of a thread, in shared chunks, so that a snapshot for a tool copies next to nothing.
///
/// They form a tree. An event follows the one before it, except that [`Kind::Moved`] follows the
/// one that it names. The last event is the tip of the current branch.
#[derive(Clone, Debug, Default)]
pub(crate) struct Log {
    chunks: Vec<Arc<Vec<Event>>>,
}

impl Log {
    pub(crate) fn len(&self) -> usize {
        self.chunks.last().map_or(0, |last| (self.chunks.len() - 1) * CHUNK + last.len())
    }

    pub(crate) fn push(&mut self, event: Event) {
        match self.chunks.last_mut() {
            Some(last) if last.len() < CHUNK => Arc::make_mut(last).push(event),
            _ => self.chunks.push(Arc::new(vec![event])),
        }
    }

    pub(crate) fn since(&self, position: usize) -> impl Iterator<Item = &Event> {
        let chunks = self.chunks.iter().skip(position / CHUNK);
        chunks.flat_map(|chunk| chunk.iter()).skip(position % CHUNK)
    }

    /// The events that lead to the one at `tip`, with their positions, newest first.
    pub(crate) fn back_from(&self, tip: usize) -> impl Iterator<Item = (usize, &Kind)> {
        let at = |position: usize| Some((position, &self.get(position)?.kind));
        std::iter::successors(at(tip), move |&(position, kind)| at(parent(position, kind)?))
    }

    /// The events of the current branch, with their positions, newest first.
    pub(crate) fn back(&self) -> impl Iterator<Item = (usize, &Kind)> {
        self.back_from(self.len().saturating_sub(1))
    }

    /// The events that lead to the one at `tip`, with their positions, oldest first.
    pub(crate) fn path_to(&self, tip: usize) -> Vec<(usize, &Kind)> {
        let mut path: Vec<_> = self.back_from(tip).collect();
        path.reverse();
        path
    }

    /// Like [`path_to`](Self::path_to), with whole events and without positions.
    pub(crate) fn events_to(&self, tip: usize) -> Vec<&Event> {
        self.path_to(tip).into_iter().filter_map(|(position, _)| self.get(position)).collect()
    }

    fn get(&self, position: usize) -> Option<&Event> {
        self.chunks.get(position / CHUNK)?.get(position % CHUNK)
    }
}

/// The position of the event that this one follows.
pub(crate) fn parent(position: usize, kind: &Kind) -> Option<usize> {
    match kind {
        Kind::Moved { to } => Some(*to),
        _ => position.checked_sub(1),
    }
}
