//! Walking a tree as git sees it.
//!
//! The `ignore` crate's own walker cannot read through [`Files`](crate::Files), and opens ignore
//! files wherever they lead. So only its matcher is used.

use std::collections::VecDeque;

use crate::{Diagnostic, FileKind, ignores::Ignores, place::Place};

/// What is below a folder and not ignored. Links are listed and not followed, and a folder is read
/// only when it is reached. A folder that cannot be read gives an error, and the walk goes on.
pub(crate) struct Walk {
    pending: VecDeque<Step>,
    order: Order,
    max_depth: usize,
    max_per_folder: usize,
}

#[derive(Clone, Copy)]
pub(crate) enum Order {
    /// All of one level comes before the next.
    Levels,
    /// What a folder holds comes right after it.
    Paths,
}

enum Step {
    Give(Entry, Level),
    Open(Place, Level),
}

#[derive(Clone)]
struct Level {
    depth: usize,
    ignores: Ignores,
}

/// Something that a walk found.
pub(crate) struct Entry {
    pub(crate) place: Place,
    pub(crate) kind: FileKind,
}

impl Entry {
    /// `name`, with a `/` after it if this is a folder.
    pub(crate) fn marked(&self, name: impl Into<String>) -> String {
        name.into() + if self.kind == FileKind::Folder { "/" } else { "" }
    }
}

impl Walk {
    /// Walks `folder`, even if it is ignored itself.
    pub(crate) fn new(folder: &Place, order: Order) -> Self {
        let ignores = Ignores::above(folder);
        let pending = [Step::Open(folder.clone(), Level { depth: 0, ignores })].into();
        Self { pending, order, max_depth: usize::MAX, max_per_folder: usize::MAX }
    }

    /// Goes only so many levels down. At 1, only the folder's own entries are given.
    pub(crate) fn max_depth(self, max_depth: usize) -> Self {
        Self { max_depth, ..self }
    }

    /// Reads only so many entries of each folder.
    pub(crate) fn max_per_folder(self, max_per_folder: usize) -> Self {
        Self { max_per_folder, ..self }
    }

    fn open(&mut self, folder: &Place, above: Level) -> Result<(), Diagnostic> {
        let entries = folder.entries(self.max_per_folder).map_err(|error| folder.problem(error))?;
        let level = Level { depth: above.depth + 1, ignores: above.ignores.entering(folder) };
        for (name, kind) in entries.into_iter().rev() {
            let place = folder.join(&name);
            if name != ".git" && !level.ignores.matches(&place.path, kind == FileKind::Folder) {
                self.pending.push_front(Step::Give(Entry { place, kind }, level.clone()));
            }
        }
        Ok(())
    }
}

impl Iterator for Walk {
    type Item = Result<Entry, Diagnostic>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            match self.pending.pop_front()? {
                Step::Open(folder, level) => {
                    if let Err(problem) = self.open(&folder, level) {
                        return Some(Err(problem));
                    }
                }
                Step::Give(entry, level) => {
                    if entry.kind == FileKind::Folder && level.depth < self.max_depth {
                        let open = Step::Open(entry.place.clone(), level);
                        match self.order {
                            Order::Levels => self.pending.push_back(open),
                            Order::Paths => self.pending.push_front(open),
                        }
                    }
                    return Some(Ok(entry));
                }
            }
        }
    }
}
