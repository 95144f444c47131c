//! Which paths git would ignore.

use std::{io::Read as _, sync::Arc};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::{files::Source, path, place::Place, repository};

/// Where a folder keeps its ignore rules, weakest first.
const IGNORE_FILES: [&str; 3] = [".git/info/exclude", ".gitignore", ".ignore"];
const MAX_BYTES: u64 = 1024 * 1024;

/// The ignore rules in force in a folder, each with the folder that it starts at, weakest first.
#[derive(Clone, Debug, Default)]
pub(crate) struct Ignores(Vec<Arc<(String, Gitignore)>>);

impl Ignores {
    /// The rules that reach `folder` from above: git's global ones, and those of its parents.
    pub(crate) fn above(folder: &Place) -> Self {
        let root = folder.files.root().filter(|_| !folder.is_users());
        let files = root.map(repository::exclude_files).unwrap_or_default();
        let outer = Self::default().with("", files.iter().filter_map(|it| repository::read(it)));
        let parents = path::folders_above(&folder.path).filter(|it| *it != folder.path);
        parents.fold(outer, |ignores, parent| ignores.entering(&folder.at(parent)))
    }

    /// Adds the rules of `folder` itself.
    pub(crate) fn entering(self, folder: &Place) -> Self {
        self.with(&folder.path, IGNORE_FILES.iter().filter_map(|name| read(&folder.join(name))))
    }

    /// Whether the rules match `path` itself. Its parents are not looked at.
    pub(crate) fn matches(&self, path: &str, is_folder: bool) -> bool {
        let mut verdicts = self.0.iter().rev().filter_map(|rules| {
            let (folder, matcher) = &**rules;
            Some(matcher.matched(path::below(folder, path)?, is_folder))
        });
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }

    fn with(mut self, folder: &str, files: impl Iterator<Item = String>) -> Self {
        for file in files {
            let mut builder = GitignoreBuilder::new(".");
            for line in file.trim_start_matches('\u{feff}').lines() {
                // As in git, a bad line matches nothing.
                let _ = builder.add_line(None, line);
            }
            match builder.build() {
                Ok(matcher) => self.0.push(Arc::new((folder.to_owned(), matcher))),
                Err(error) => tracing::warn!(folder, %error, "an ignore file cannot be used"),
            }
        }
        self
    }
}

/// Whether `folder` is ignored or lies in an ignored folder. `working` and its parents never are,
/// since the user chose to work there.
pub(crate) fn is_ignored(folder: &Place, working: &Place) -> bool {
    let mut ignores = Ignores::above(&folder.at(""));
    let mut parent = "";
    for step in path::folders_above(&folder.path).skip(1).chain([&*folder.path]) {
        ignores = ignores.entering(&folder.at(parent));
        let is_chosen = step == working.path || path::below(step, &working.path).is_some();
        if !is_chosen && ignores.matches(step, true) {
            return true;
        }
        parent = step;
    }
    false
}

/// Refusing an ignore file for one bad byte would reveal all that it hides, so this is not strict.
fn read(place: &Place) -> Option<String> {
    let file = place.file().ok()??;
    let source = Source::new(file.files.open(&file.path).ok()?).ok()?;
    let mut bytes = Vec::new();
    source.into_text().take(MAX_BYTES).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
