use std::fmt::Display;

use ctxkit_assemble::{Diagnostic, FileKind, internal};
use ctxkit_core::internal::fill;

use super::Job;

type Entry = (String, FileKind);

/// A walk that stops when its call is cancelled, and keeps count of what could not be read.
pub(super) struct Walk<'a> {
    job: &'a Job<'a>,
    entries: Box<dyn Iterator<Item = Result<Entry, Diagnostic>>>,
    skipped: usize,
    first_skipped: Option<String>,
}

impl<'a> Walk<'a> {
    /// Goes `depth` levels down from `folder`, which is walked even if it is ignored itself.
    pub(super) fn new(job: &'a Job<'a>, folder: &str, depth: usize) -> Self {
        let entries = Box::new(internal::walk(job.workspace, folder, depth));
        Self { job, entries, skipped: 0, first_skipped: None }
    }

    /// Counts something that could not be read.
    pub(super) fn pass_over(&mut self, cause: impl Display) {
        self.skipped += 1;
        self.first_skipped.get_or_insert_with(|| cause.to_string());
    }

    /// Says what could not be read, so that silence is not taken for absence.
    pub(super) fn note(&self) -> String {
        let Some(first) = &self.first_skipped else { return String::new() };
        fill(&self.job.wording.skipped, &[("count", &self.skipped), ("first", first)])
    }
}

impl Iterator for Walk<'_> {
    type Item = Entry;

    fn next(&mut self) -> Option<Entry> {
        while !self.job.cancel.is_cancelled() {
            match self.entries.next()? {
                Ok(entry) => return Some(entry),
                Err(problem) => self.pass_over(problem),
            }
        }
        None
    }
}
