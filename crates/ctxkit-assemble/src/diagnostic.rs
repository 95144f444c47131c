use std::{collections::HashSet, fmt};

use serde::Serialize;

/// Why a file was skipped, or was read otherwise than it is written. It is for the user.
///
/// It displays as ``AGENTS.md:14: glob `src/{a,b` has an unclosed brace``.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[non_exhaustive]
pub struct Diagnostic {
    /// The file: from the workspace's folder if it is the project's, and from `~` if it is the user's.
    pub path: String,
    /// The line, counted from 1, if one is to blame.
    pub line: Option<usize>,
    /// The cause.
    pub message: String,
}

impl Diagnostic {
    pub(crate) fn new(path: impl fmt::Display, message: impl fmt::Display) -> Self {
        Self { path: path.to_string(), line: None, message: message.to_string() }
    }

    pub(crate) fn at(self, line: impl Into<Option<usize>>) -> Self {
        Self { line: line.into(), ..self }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}: {}", self.path, self.message),
            None => write!(f, "{}: {}", self.path, self.message),
        }
    }
}

/// The skills or checks that a search found, and what it skipped or repaired.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Found<T> {
    /// What can be used.
    pub items: Vec<T>,
    /// What the user should know.
    pub diagnostics: Vec<Diagnostic>,
    /// Those of the diagnostics whose file or folder was not read, and may have held an item.
    pub unread: Vec<Diagnostic>,
}

impl<T> Found<T> {
    pub(crate) fn new(items: Vec<T>, unread: Vec<Diagnostic>, others: Vec<Diagnostic>) -> Self {
        let diagnostics = distinct(unread.iter().cloned().chain(others).collect());
        let unread: HashSet<_> = unread.into_iter().collect();
        let unread = diagnostics.iter().filter(|it| unread.contains(it)).cloned().collect();
        Self { items, diagnostics, unread }
    }
}

/// Drops repeats, which come of reaching one file by several routes, and logs the rest.
pub(crate) fn distinct(mut diagnostics: Vec<Diagnostic>) -> Vec<Diagnostic> {
    let mut seen = HashSet::new();
    diagnostics.retain(|diagnostic| seen.insert(diagnostic.clone()));
    diagnostics.iter().for_each(|diagnostic| tracing::debug!(%diagnostic));
    diagnostics
}
