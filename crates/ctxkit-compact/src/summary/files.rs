//! The lists of the files that were changed and read.

use std::collections::HashMap;

use ctxkit_core::TouchKind;
use ctxkit_thread::{EntryId, Item, View};

use crate::{
    floor,
    tool_use::{self, ToolUse},
};

pub(super) const CHANGED: &str = "files_changed";
pub(super) const READ: &str = "files_read";
/// More than either list has room for.
const MAX_FILES: usize = 200;

/// Each file once, the most recently used first.
#[derive(Default)]
pub(super) struct Files {
    paths: Vec<(String, TouchKind)>,
    /// The positions in `paths` of the files that have each name.
    by_name: HashMap<String, Vec<usize>>,
}

impl Files {
    pub(super) fn of_kind(&self, kind: TouchKind) -> impl Iterator<Item = &str> {
        self.paths.iter().filter(move |file| file.1 == kind).map(|file| &*file.0)
    }

    fn add(&mut self, path: &str, kind: TouchKind) {
        let namesakes = self.by_name.entry(tool_use::file_name(path).into()).or_default();
        match namesakes.iter().find(|at| tool_use::is_same_file(&self.paths[**at].0, path)) {
            Some(&at) if kind == TouchKind::Changed => self.paths[at].1 = kind,
            Some(_) => {}
            None if namesakes.len() < MAX_FILES => {
                namesakes.push(self.paths.len());
                self.paths.push((path.replace('\n', " "), kind));
            }
            None => {}
        }
    }

    /// The files that tools reported, then those that calls name, then those of the last summary,
    /// whose sections `last_sections` gives by their tag.
    pub(super) fn gather<'a>(
        view: &View,
        through: EntryId,
        last_sections: impl Fn(&str) -> Vec<&'a str>,
    ) -> Self {
        let mut files = Self::default();
        view.touched().iter().for_each(|touch| files.add(&touch.path, touch.kind));
        for item in floor::span(view, through).rev() {
            for (call, result) in Item::exchanges(item) {
                let Some((call, result)) =
                    call.original().as_call().zip(result.original().as_result())
                else {
                    continue;
                };
                let used = ToolUse::of(call);
                if !tool_use::has_failed(result) {
                    let changed = used.edits.iter().filter(|edit| !edit.file.is_empty());
                    changed.for_each(|edit| files.add(&edit.file, TouchKind::Changed));
                }
                // In a command, `self.name` looks like a file, and only a folder tells them apart.
                let is_sure = |path: &&String| used.has_path || path.contains('/');
                let read = used.files.iter().filter(is_sure).filter(|_| !result.is_error);
                read.for_each(|path| files.add(path, TouchKind::Read));
            }
        }
        for (tag, kind) in [(CHANGED, TouchKind::Changed), (READ, TouchKind::Read)] {
            let listed = last_sections(tag).into_iter().flat_map(str::lines);
            listed.for_each(|path| files.add(path, kind));
        }
        files
    }
}
