use std::collections::{BTreeSet, HashMap, HashSet};

use serde::Serialize;
use serde_json::{Map, Value};

use crate::{
    Diagnostic, Found, Workspace,
    front_matter::{FrontMatter, Markdown},
    globs::{Anchor, Globs},
    path,
    place::Place,
    search,
    severity::Severity,
};

const MAX_CHECKS: usize = 500;
/// The file of a check that has a folder of its own.
const FILE_NAME: &str = "CHECK.md";

/// Instructions for one reviewer of a change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Check {
    /// The declared name, or else the file's.
    pub name: String,
    /// Its file: from the workspace's folder if it is the project's, and from `~` if it is the user's.
    pub path: String,
    /// The folder that it covers. Empty if it covers all of the workspace's folder.
    pub scope: String,
    /// The changed paths that it is for: those in its scope that match any `globs` it has and
    /// that no nearer check of its name covers.
    pub changed: Vec<String>,
    /// What it looks for.
    pub description: Option<String>,
    /// Its `severity-default`, as written.
    pub severity: Option<String>,
    /// The names of the tools that it asks for, if it says.
    pub tools: Option<Vec<String>>,
    /// The model that it asks for, as written.
    pub model: Option<String>,
    /// All of its front matter. YAML scalars are strings.
    pub front_matter: Map<String, Value>,
    /// The instructions.
    #[serde(skip)]
    pub body: String,
}

impl Check {
    fn read(
        file: &Place,
        scope: &str,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<(Self, Option<Globs>), Diagnostic> {
        let text = file.read(warnings)?.text;
        let Markdown { front, body, .. } = Markdown::parse(&text, file)?;
        let front = front.unwrap_or_default();
        warnings.extend(front.warnings(file).chain(mistaken_keys(&front, file)));
        let name = front.text("name").unwrap_or_else(|| {
            let folder = path::name(path::parent(&file.path));
            let name = match path::stem(&file.path) {
                stem if stem.eq_ignore_ascii_case("check") && folder != "checks" => folder,
                stem => stem,
            };
            warnings.push(file.problem(format!("no `name` in front matter: it is called {name}")));
            name.to_owned()
        });
        let globs = Some(front.list("globs")).filter(|globs| !globs.is_empty()).map(|globs| {
            let report = |cause| warnings.push(file.problem(cause).at(front.line("globs")));
            Globs::new(globs, Anchor::Anywhere, (scope, scope), report)
        });
        let keys = ["severity-default", "severity"];
        let severity = keys.into_iter().find_map(|key| Some((key, front.text(key)?)));
        if let Some((key, word)) = &severity
            && Severity::read(word).is_none()
        {
            let cause = format!("`{key}` is not low, medium, high or critical: medium is used");
            warnings.push(file.problem(cause).at(front.line(key)));
        }
        let check = Self {
            name,
            path: file.to_string(),
            scope: String::new(),
            changed: Vec::new(),
            description: front.text("description"),
            severity: severity.map(|(_, word)| word),
            tools: front.get("tools").filter(|it| !it.is_null()).map(|_| front.list("tools")),
            model: front.text("model"),
            body: body.trim().to_owned(),
            front_matter: front.values,
        };
        Ok((check, globs))
    }
}

impl Workspace {
    /// The checks that apply to a change of these paths, nearest first. With no path, those that
    /// cover the working folder.
    pub fn checks(&self, changed: &[&str]) -> Found<Check> {
        let changed: BTreeSet<_> =
            changed.iter().filter_map(|path| Some(self.locate(path)?.path)).collect();
        let mut folders: BTreeSet<String> = match changed.is_empty() {
            true => self.working_folders().map(|folder| folder.path).collect(),
            false => {
                changed.iter().flat_map(|it| path::folders_above(it)).map(From::from).collect()
            }
        };
        folders.insert(String::new());
        // In reverse order of their paths, every folder comes before those that hold it.
        let folders = folders.into_iter().rev().map(|it| self.root.at(it)).chain(self.home.clone());

        let (mut items, mut unread, mut diagnostics) = (Vec::new(), Vec::new(), Vec::new());
        let mut covered: HashMap<String, HashSet<&str>> = HashMap::new();
        let files: Vec<_> = folders.flat_map(|it| self.check_files(&it, &mut unread)).collect();
        for (file, scope) in files {
            let name = path::name(&file.path);
            if !path::has_suffix(name, ".md") || name.eq_ignore_ascii_case("README.md") {
                if !name.starts_with('.') {
                    let cause = "skipped: a check is a .md file other than README.md";
                    diagnostics.push(file.problem(cause));
                }
                continue;
            }
            let read = match items.len() {
                MAX_CHECKS => Err(file.problem(format!("skipped: over {MAX_CHECKS} checks apply"))),
                _ => file.file().and_then(|_| Check::read(&file, &scope, &mut diagnostics)),
            };
            let Ok((mut check, globs)) = read.map_err(|it| unread.push(it)) else { continue };
            let is_for = |path: &&String| {
                path::below(&scope, path).is_some()
                    && globs.as_ref().is_none_or(|it| it.matches(path))
            };
            let own: Vec<&str> = changed.iter().filter(is_for).map(String::as_str).collect();
            if own.is_empty() && !changed.is_empty() {
                continue;
            }
            let is_first = !covered.contains_key(&check.name);
            let covered = covered.entry(check.name.clone()).or_default();
            let shown = |path: &str| path::from(&self.folder.path, path);
            check.changed = own.into_iter().filter(|it| covered.insert(it)).map(shown).collect();
            if path::below(&scope, &self.folder.path).is_none() {
                check.scope = shown(&scope);
            }
            if is_first || !check.changed.is_empty() {
                items.push(check);
            } else {
                let cause = format!("skipped: a nearer check has the name `{}`", check.name);
                diagnostics.push(file.problem(cause));
            }
        }
        Found::new(items, unread, diagnostics)
    }

    /// The files where a folder keeps its checks, each with its scope.
    fn check_files(&self, folder: &Place, problems: &mut Vec<Diagnostic>) -> Vec<(Place, String)> {
        let scope = if folder.is_users() { "" } else { &folder.path };
        let mut files = Vec::new();
        for checks in folder.each_of(&self.settings.check_folders) {
            let found = search::files(&checks, problems);
            let is_main = |file: &&Place| path::name(&file.path) == FILE_NAME;
            let mut own_folders: HashSet<_> =
                found.iter().filter(is_main).map(|file| path::parent(&file.path)).collect();
            own_folders.remove(&*checks.path);
            for file in &found {
                let is_beside = path::folders_above(&file.path).any(|it| own_folders.contains(it));
                if !is_beside || is_main(&file) || declares_itself(file) {
                    files.push((file.clone(), scope.to_owned()));
                }
            }
        }
        files
    }
}

/// Other agents add keys of their own, so only those that seem meant as one of ours are reported.
fn mistaken_keys(front: &FrontMatter, file: &Place) -> impl Iterator<Item = Diagnostic> {
    let keys = ["description", "globs", "severity-default", "severity", "tools", "model"];
    let misspelt = keys.into_iter().filter_map(|key| Some((front.misspelling(key)?, key)));
    // Claude's rules call their globs `paths`.
    let has_paths = front.get("paths").is_some() && front.get("globs").is_none();
    misspelt.chain(has_paths.then_some(("paths", "globs"))).map(|(written, key)| {
        let cause = format!("`{written}` is not read in a check: did you mean `{key}`?");
        file.problem(cause).at(front.line(written))
    })
}

/// In the folder of a `CHECK.md`, other files are its material, unless they have front matter.
fn declares_itself(file: &Place) -> bool {
    if !path::has_suffix(&file.path, ".md") {
        return false;
    }
    // One that cannot be read may be a check, and is reported when it is read as one.
    let Ok(text) = file.read(&mut Vec::new()) else { return true };
    !Markdown::parse(&text.text, file).is_ok_and(|markdown| markdown.front.is_none())
}
