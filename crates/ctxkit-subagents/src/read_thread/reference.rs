//! How a model names a thread.

use std::fmt;

use ctxkit_thread::ThreadId;

use crate::report::ChildName;

/// Ids are random, and would make the requests of every run differ. So a model is told of its
/// parent and its subagents by other names.
pub(super) enum Reference {
    /// An id, or its first ten or more characters.
    Id(ThreadId),
    /// The thread that the caller's came from.
    Parent,
    /// A subagent, by the name in its report.
    Child(ChildName),
}

impl Reference {
    const PARENT: &str = "parent";

    /// Reads a name, or finds the id in `T-…`, `@T-…` or a URL.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        if text.eq_ignore_ascii_case(Self::PARENT) {
            return Some(Self::Parent);
        }
        if let Some(name) = ChildName::parse(text) {
            return Some(Self::Child(name));
        }
        let after_host = match text.split_once("://") {
            Some((_, rest)) => rest.split_once('/').map_or(rest, |(_, path)| path),
            None => text,
        };
        // Of several, one that is written as ids are comes first.
        let written = words(after_host).filter(|word| word.starts_with('T'));
        written.chain(words(after_host)).find_map(|word| word.parse().ok()).map(Self::Id)
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Id(id) => id.fmt(f),
            Self::Parent => f.write_str(Self::PARENT),
            Self::Child(name) => name.fmt(f),
        }
    }
}

pub(super) fn ids_in(text: &str) -> impl Iterator<Item = ThreadId> {
    words(text).filter_map(|word| word.parse().ok())
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-')
}
