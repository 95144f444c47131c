//! What the mentions in the user's own text name.

use std::{collections::HashSet, ops::RangeInclusive};

use ctxkit_thread::ThreadId;

use crate::{
    Diagnostic, Editor, Workspace,
    attachment::Material,
    files,
    mention::{self, Mention},
    path,
    rules::{Document, Scan},
};

/// How many distinct `@` words of a message are looked up, and how many threads it may name.
const MAX_WORDS: usize = 1_000;
const MAX_THREADS: usize = 100;

pub(super) struct Expansion<'a, 'e> {
    workspace: &'a Workspace,
    scan: &'a Scan,
    editor: &'e Editor,
    words: HashSet<String>,
    pub(super) materials: Vec<Material>,
    pub(super) rules: Vec<&'a Document>,
    pub(super) threads: Vec<ThreadId>,
    pub(super) diagnostics: Vec<Diagnostic>,
}

impl<'a, 'e> Expansion<'a, 'e> {
    pub(super) fn new(workspace: &'a Workspace, scan: &'a Scan, editor: &'e Editor) -> Self {
        let (words, materials, rules, threads, diagnostics) = Default::default();
        Self { workspace, scan, editor, words, materials, rules, threads, diagnostics }
    }

    pub(super) fn read(&mut self, text: &str) {
        for mention in mention::find(text) {
            if self.words.len() == MAX_WORDS {
                let cause = format!("this and later mentions are skipped: over {MAX_WORDS}");
                self.diagnostics.push(Diagnostic::new(mention.bare(), cause));
                break;
            }
            if self.words.insert(mention.readings().take(1).collect()) {
                self.expand(&mention);
            }
        }
        // Without an `@`, only a whole UUID tells a thread's id from "T-shirt".
        let prose = mention::prose(text).into_iter().map(|range| &text[range]);
        let words = prose.flat_map(|it| it.split(|c: char| !c.is_ascii_alphanumeric() && c != '-'));
        for word in words.filter(|word| word.split('-').map(str::len).eq([1, 8, 4, 4, 4, 12])) {
            self.refer_to(word);
        }
    }

    fn expand(&mut self, mention: &Mention) {
        for reading in mention.readings() {
            let material = match &*reading.to_ascii_lowercase() {
                "workspace" => Material::Path { path: String::new(), lines: None },
                "problems" if *self.editor == Editor::default() => {
                    return self.report("@problems", "there is no editor to report problems");
                }
                "problems" => Material::Problems(self.editor.problems.clone()),
                "terminal" => match &self.editor.terminal {
                    Some(terminal) => Material::Terminal(terminal.clone()),
                    None => {
                        return self.report("@terminal", "there is no terminal output to attach");
                    }
                },
                _ => match self.find_path(reading) {
                    Some(material) => material,
                    None => continue,
                },
            };
            return self.materials.push(material);
        }
        self.expand_other(mention.bare());
    }

    /// A word that names no file: a rule, a thread, a mistake, or nothing at all.
    fn expand_other(&mut self, word: &str) {
        let is_named = |rule: &&Document| {
            let name = path::name(&rule.place.path);
            name == word || name.split('.').next() == Some(word)
        };
        if let Some(rule) = self.scan.on_request().find(is_named) {
            if !self.rules.iter().any(|known| known.key == rule.key) {
                self.rules.push(rule);
            }
        } else if word.starts_with("T-") && word.parse::<ThreadId>().is_ok() {
            self.refer_to(word);
        } else if word.contains("://") {
            word.split(['/', '?', '#'])
                .filter(|it| it.starts_with("T-"))
                .for_each(|it| self.refer_to(it));
        } else if self.workspace.working.resolve(word).is_none() {
            self.report(word, files::outside());
        } else if word.contains(['/', '.']) && word.contains(char::is_alphanumeric) {
            self.report(word, "no such file: the mention stays as text");
        }
    }

    /// The file or folder that `reading` names, from the working folder, the workspace's folder or
    /// the root.
    fn find_path(&self, reading: &str) -> Option<Material> {
        let find = |written: &str, lines: Option<RangeInclusive<usize>>| {
            let Workspace { working, folder, root, .. } = self.workspace;
            let places = [working, folder, root].into_iter().filter_map(|it| it.resolve(written));
            let place = places.map(|it| it.as_spelled()).find(|it| it.probe() != Ok(None))?;
            Some(Material::Path { path: path::from(&folder.path, &place.path), lines })
        };
        find(reading, None).or_else(|| {
            let (written, lines) = reading.rsplit_once(['#', ':'])?;
            find(Some(written).filter(|it| !it.is_empty())?, Some(parse_lines(lines)?))
        })
    }

    fn refer_to(&mut self, word: &str) {
        let Some(id) = word.parse().ok().filter(|id| !self.threads.contains(id)) else { return };
        if self.threads.len() < MAX_THREADS {
            self.threads.push(id);
        } else {
            self.report(word, format!("skipped: a message names at most {MAX_THREADS} threads"));
        }
    }

    fn report(&mut self, word: &str, cause: impl std::fmt::Display) {
        self.diagnostics.push(Diagnostic::new(word, cause));
    }
}

/// Parses `12`, `12-40` or `L12-L40`.
fn parse_lines(text: &str) -> Option<RangeInclusive<usize>> {
    let number = |it: &str| Some(it.trim_start_matches(['L', 'l']).parse::<usize>().ok()?.max(1));
    let (first, last) = text.split_once(['-', '–']).unwrap_or((text, text));
    let (first, last) = (number(first)?, number(last)?);
    Some(first.min(last)..=first.max(last))
}
