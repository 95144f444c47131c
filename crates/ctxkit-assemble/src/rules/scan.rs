//! Finding and reading rule files, and the files that they mention.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use super::{Document, Route, RuleDialect, Scan, Trigger, document::Written};
use crate::{
    Diagnostic, FileKind, Workspace, WorkspaceSettings,
    front_matter::Markdown,
    globs::{self, Anchor, Globs},
    ignores,
    mention::{self, Mention},
    path,
    place::{Identity, Place},
    search,
    walk::{Entry, Order, Walk},
};

const MAX_FILES: usize = 5_000;
const MAX_HOPS: usize = 8;
const MAX_MENTIONS: usize = 2_000;
/// How many entries the mentions that are globs may look at, together.
const MAX_GLOB_ENTRIES: usize = 50_000;

impl Scan {
    /// The rules that cover every thread: the user's, then those from the working folder up.
    pub(crate) fn opening(workspace: &Workspace) -> Self {
        let mut scanner = Scanner::new(&workspace.settings, Trigger::Always);
        for folder in workspace.home.iter().cloned().chain(workspace.working_folders()) {
            scanner.scan(&folder);
        }
        scanner.scan
    }

    /// The rules of one other folder of the project. An ignored folder has none: it holds other
    /// people's code, such as installed packages, whose rules are not the project's.
    pub(crate) fn nested(workspace: &Workspace, folder: &Place) -> Self {
        let mut scanner = Scanner::new(&workspace.settings, Trigger::Below(folder.path.clone()));
        scanner.scan(folder);
        let Self { documents, skipped, warnings, .. } = &scanner.scan;
        let is_empty = documents.is_empty() && skipped.is_empty() && warnings.is_empty();
        if is_empty || !ignores::is_ignored(folder, &workspace.working) {
            return scanner.scan;
        }
        let paths = scanner.scan.routes.iter().map(|route| &route.path);
        let ignored = paths.map(|path| Diagnostic::new(path, "skipped: its folder is ignored"));
        Self { ignored: ignored.collect(), ..Self::default() }
    }
}

struct Scanner<'a> {
    settings: &'a WorkspaceSettings,
    /// What the folders' unscoped rules wait for.
    unscoped: Trigger,
    /// The part of the project that the folder in hand covers.
    covers: String,
    scan: Scan,
    known: HashMap<Identity, usize>,
    glob_entries: usize,
}

impl<'a> Scanner<'a> {
    fn new(settings: &'a WorkspaceSettings, unscoped: Trigger) -> Self {
        let (covers, scan, known) = Default::default();
        Self { settings, unscoped, covers, scan, known, glob_entries: 0 }
    }

    fn scan(&mut self, folder: &Place) {
        self.covers = if folder.is_users() { String::new() } else { folder.path.clone() };
        let (settings, first) = (self.settings, self.scan.documents.len());
        let shadowed = self.add_named(folder);
        for place in folder.each_of(&settings.rule_files) {
            self.add(&place, RuleDialect::Agents);
        }
        for rules in folder.each_of(&settings.rule_folders) {
            let kind = path::below(&folder.path, &rules.path).unwrap_or_default();
            for place in search::files(&rules, &mut self.scan.skipped) {
                match RuleDialect::of(kind, &place.path) {
                    _ if path::name(&place.path).starts_with('.') => {}
                    Ok(dialect) => drop(self.add(&place, dialect)),
                    Err(cause) => self.scan.skipped.push(place.problem(cause)),
                }
            }
        }
        // Level by level, so that a file's hops are those of its shortest route.
        let mut level = first..self.scan.documents.len();
        for hops in 0..=MAX_HOPS {
            level.clone().for_each(|index| self.follow_mentions(index, hops));
            level = level.end..self.scan.documents.len();
        }
        for (identity, diagnostic) in shadowed {
            self.scan.skipped.extend((!self.known.contains_key(&identity)).then_some(diagnostic));
        }
    }

    /// Adds the first of the folder's names that can be read, and returns the files that it hides.
    fn add_named(&mut self, folder: &Place) -> Vec<(Identity, Diagnostic)> {
        let (mut winner, mut shadowed) = (None::<Place>, Vec::new());
        for place in folder.each_of(&self.settings.rule_names) {
            let Some(place) = self.in_any_case(place) else { continue };
            match (&winner, place.file()) {
                (Some(winner), Ok(Some(real))) => {
                    let cause =
                        format!("skipped: {winner} comes first; mention it there to load it");
                    shadowed.push((real.identity(), place.problem(cause)));
                }
                (Some(_), other) => self.scan.skipped.extend(other.err()),
                (None, _) => winner = self.add(&place, RuleDialect::Agents).then_some(place),
            }
        }
        shadowed
    }

    /// The place, or another spelling of its name, if something is there.
    fn in_any_case(&mut self, place: Place) -> Option<Place> {
        if place.probe() != Ok(None) {
            return Some(place);
        }
        let name = path::name(&place.path);
        let lower = name.to_ascii_lowercase();
        let mut capital = lower.clone();
        capital.get_mut(..1)?.make_ascii_uppercase();
        let spellings = [lower, capital, name.to_ascii_uppercase()];
        let mut others = spellings.iter().map(|it| place.parent().join(it));
        let other = others.find(|other| matches!(other.file(), Ok(Some(_))))?;
        // Further down, `docs/agents.md` is more often a page about agents.
        if matches!(self.unscoped, Trigger::Below(_)) {
            self.scan.warnings.push(other.problem(format!("skipped: as rules, name it {name}")));
            return None;
        }
        self.scan.warnings.push(other.problem(format!("other agents look for the name {name}")));
        Some(other)
    }

    /// Adds a route from the folder to the file at `place`, if it can be read.
    fn add(&mut self, place: &Place, dialect: RuleDialect) -> bool {
        let Some(document) = self.read(place) else { return false };
        let scope = &self.scan.documents[document].scope;
        let (written, anchor, key) = match dialect {
            RuleDialect::Agents => (&scope.globs, Anchor::Anywhere, "globs"),
            RuleDialect::Claude => (&scope.paths, Anchor::Folder, "paths"),
            RuleDialect::Cursor => (&scope.globs, Anchor::FolderUnlessBare, "globs"),
            RuleDialect::Copilot => (&scope.apply_to, Anchor::Folder, "applyTo"),
        };
        let (written, always) = (written.clone(), scope.always && dialect == RuleDialect::Cursor);
        let keys = [&scope.globs, &scope.paths, &scope.apply_to];
        if let Some(other) = keys.into_iter().find(|it| !it.globs.is_empty())
            && written.globs.is_empty()
            && dialect != RuleDialect::Agents
        {
            let cause = format!("these globs are ignored: this kind of rule is scoped by `{key}`");
            self.scan.warnings.push(place.problem(cause).at(other.line));
        }
        let trigger = match dialect {
            _ if always || dialect == RuleDialect::Agents => self.unscoped.clone(),
            _ if !written.globs.is_empty() => self.compile(&written, anchor, place, None),
            RuleDialect::Claude => self.unscoped.clone(),
            _ => {
                if self.scan.documents[document].description.is_none() {
                    let cause = format!("no `{key}` and no `description`: only a mention loads it");
                    self.scan.warnings.push(place.problem(cause));
                }
                Trigger::OnRequest
            }
        };
        let (path, globs) = (place.to_string(), written.globs);
        self.scan.routes.push(Route { document, path, dialect, trigger, globs });
        true
    }

    /// Compiles globs that are written in `file`. Those with `./` start at `here`, if it is given.
    fn compile(
        &mut self,
        it: &Written,
        anchor: Anchor,
        file: &Place,
        here: Option<&str>,
    ) -> Trigger {
        let here = here.filter(|_| !file.is_users()).unwrap_or(&self.covers);
        let report = |cause| self.scan.warnings.push(file.problem(cause).at(it.line));
        Trigger::Globs(Arc::new(Globs::new(it.globs.clone(), anchor, (&self.covers, here), report)))
    }

    /// The index of the document at `place`, which is read unless it is known.
    fn read(&mut self, place: &Place) -> Option<usize> {
        self.try_read(place).unwrap_or_else(|diagnostic| {
            self.scan.skipped.push(diagnostic);
            None
        })
    }

    fn try_read(&mut self, place: &Place) -> Result<Option<usize>, Diagnostic> {
        let Some(real) = place.file()? else { return Ok(None) };
        if let Some(&index) = self.known.get(&real.identity()) {
            return Ok(Some(index));
        }
        let Scan { documents, warnings, .. } = &mut self.scan;
        if documents.len() == MAX_FILES {
            return Err(place.problem(format!("skipped: there are over {MAX_FILES} rule files")));
        }
        let text = place.read(warnings)?;
        let parsed = match is_prose(&real) {
            true => Markdown::parse(&text.text, place),
            false => Ok(Markdown::plain(&text.text)),
        };
        let markdown = parsed.unwrap_or_else(|diagnostic| {
            warnings.push(diagnostic);
            Markdown::plain(&text.text)
        });
        warnings.extend(markdown.front.iter().flat_map(|front| front.warnings(place)));
        self.known.insert(real.identity(), documents.len());
        documents.push(Document::new(real, &text, markdown));
        Ok(Some(documents.len() - 1))
    }

    fn follow_mentions(&mut self, index: usize, hops: usize) {
        let Document { place: file, body, offset, .. } = &self.scan.documents[index];
        if !is_prose(file) {
            return;
        }
        let (file, body, offset) = (file.clone(), body.clone(), *offset);
        let (mut routes, mut unresolved, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        for (count, mention) in mention::find(&body).iter().enumerate() {
            let line = offset + mention.line;
            let problem =
                |cause: &str| file.problem(format!("@{} {cause}", mention.bare())).at(line);
            if count == MAX_MENTIONS {
                let cause = format!("and all after it are skipped: over {MAX_MENTIONS} mentions");
                self.scan.warnings.push(problem(&cause));
                break;
            }
            let targets = self.targets(&file.parent(), mention).unwrap_or_else(|cause| {
                self.scan.warnings.push(problem(&cause));
                Vec::new()
            });
            if targets.is_empty() {
                unresolved.push(format!("@{}", mention.bare()));
                continue;
            }
            if hops == MAX_HOPS {
                self.scan.warnings.push(problem(&format!("is skipped: over {MAX_HOPS} hops away")));
                continue;
            }
            let inline = Written::under(&body[mention.end..], line);
            let scoped = (!inline.globs.is_empty())
                .then(|| self.compile(&inline, Anchor::Anywhere, &file, Some(&file.parent().path)));
            for target in targets {
                if seen.insert((target.path.clone(), inline.globs.clone())) {
                    routes.extend(self.route_to(&target, scoped.clone()));
                }
            }
        }
        let document = &mut self.scan.documents[index];
        (document.mentions, document.unresolved) = (routes, unresolved);
    }

    /// The route of a mention. Globs under the mention override those in the file.
    fn route_to(&mut self, target: &Place, scoped: Option<Trigger>) -> Option<Route> {
        let document = self.read(target)?;
        let scope = &self.scan.documents[document].scope;
        let (own, always) = (scope.globs.clone(), scope.always);
        let trigger = match scoped {
            Some(trigger) => trigger,
            None if always || own.globs.is_empty() => Trigger::Always,
            None => self.compile(&own, Anchor::Anywhere, target, Some(&target.parent().path)),
        };
        let globs = match &trigger {
            Trigger::Globs(globs) => globs.written.clone(),
            _ => own.globs,
        };
        Some(Route {
            document,
            path: target.to_string(),
            dialect: RuleDialect::Agents,
            trigger,
            globs,
        })
    }

    /// The files that a mention in `folder` names. An error completes a sentence about it.
    fn targets(&mut self, folder: &Place, mention: &Mention) -> Result<Vec<Place>, String> {
        let outside = || "is skipped: it is outside the workspace".to_owned();
        for reading in mention.readings() {
            let place = folder.resolve(reading).ok_or_else(outside)?;
            if place.probe() != Ok(None) && !place.is_folder() {
                return Ok(vec![place]);
            }
        }
        let Some(glob) = mention.glob() else { return Ok(Vec::new()) };
        let fixed = glob.split(['*', '{', '?', '[']).next().and_then(|it| it.rfind('/'));
        let (start, glob) = glob.split_at(fixed.map_or(0, |slash| slash + 1));
        let start = folder.resolve(start).ok_or_else(outside)?;
        let matcher = globs::matcher(glob)?;
        let depth = if glob.contains("**") { usize::MAX } else { glob.matches('/').count() + 1 };
        let walk = Walk::new(&start, Order::Levels).max_depth(depth);
        let mut targets = Vec::new();
        for Entry { place, kind } in walk.max_per_folder(MAX_GLOB_ENTRIES + 1).flatten() {
            let rest = path::below(&start.path, &place.path).unwrap_or_default();
            self.glob_entries += 1;
            if self.glob_entries > MAX_GLOB_ENTRIES {
                let cause = format!("the search for {glob} stopped at {MAX_GLOB_ENTRIES} entries");
                self.scan.warnings.push(start.problem(cause));
                break;
            }
            if kind != FileKind::Folder && matcher.is_match(rest) {
                targets.push(place);
            }
        }
        Ok(targets)
    }
}

/// Whether a file can have front matter and mentions. In code and data, `---` and `@` mean otherwise.
fn is_prose(file: &Place) -> bool {
    let name = path::name(&file.path).trim_start_matches('.');
    let endings = [".md", ".mdc", ".mdx", ".markdown", ".txt"];
    !name.contains('.') || endings.iter().any(|ending| path::has_suffix(name, ending))
}
