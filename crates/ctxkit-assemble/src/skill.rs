mod mcp;
mod tool;

use std::{
    collections::{HashMap, HashSet},
    path::PathBuf,
};

use ctxkit_core::{
    Pin, PinKind,
    internal::{fill_inline, one_line},
    quote,
};
pub use mcp::{McpConfig, McpTransport};
use serde::Serialize;
pub(crate) use tool::{TOOL_NAME, tool};

use crate::{
    Diagnostic, Found, Workspace, budget, front_matter::Markdown, path, place::Place, search,
};

/// What the key of every skill's pin starts with. The name follows.
pub(crate) const KEY_PREFIX: &str = "skill ";
const FILE_NAME: &str = "SKILL.md";
const MAX_SKILLS: usize = 2_000;
const MAX_NAME_CHARS: usize = 128;
const MAX_DESCRIPTION_CHARS: usize = 1_024;

/// Instructions for one kind of task. Only the name and description are in the context at first.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Skill {
    /// The declared name, or else the folder's. It is never used as a path.
    pub name: String,
    /// When to use it.
    pub description: Option<String>,
    /// Its `SKILL.md`: from the workspace's folder if it is the project's, and from `~` if it is the user's.
    pub path: String,
    /// Whether the model may load it. `disable-model-invocation` leaves that to the host.
    pub is_offered: bool,
    /// The MCP servers that come with it. Nothing here starts them.
    #[serde(skip)]
    pub servers: Vec<McpConfig>,
    #[serde(skip)]
    file: Place,
    #[serde(skip)]
    body: Body,
}

#[derive(Clone, Debug)]
struct Body {
    text: String,
    /// How many lines come before it.
    offset: usize,
    is_cut: bool,
}

impl Skill {
    /// The key of the pin that holds it once it is loaded: `skill NAME`.
    pub fn key(&self) -> String {
        format!("{KEY_PREFIX}{}", self.name)
    }

    /// The name of the skill whose pin has this key, if it is a skill's.
    pub fn name_in(key: &str) -> Option<&str> {
        key.strip_prefix(KEY_PREFIX)
    }

    /// Its folder, if that is on disk.
    pub fn folder(&self) -> Option<PathBuf> {
        self.file.parent().on_disk()
    }

    /// Whether it is the user's own, not the project's.
    pub fn is_users(&self) -> bool {
        self.file.is_users()
    }

    fn read(file: Place, warnings: &mut Vec<Diagnostic>) -> Result<Self, Diagnostic> {
        let text = file.read(warnings)?;
        let Markdown { front, body, offset } = Markdown::parse(&text.text, &file)?;
        let has_front = front.is_some();
        let front = front.unwrap_or_default();
        warnings.extend(front.warnings(&file));
        let mut warn = |key, cause: &str| warnings.push(file.problem(cause).at(front.line(key)));

        let folder = path::name(path::parent(&file.path));
        let name = one_line(&front.text("name").unwrap_or(folder.into()), MAX_NAME_CHARS);
        if name.is_empty() {
            return Err(file.problem("skipped: it has no name"));
        }
        if name != folder {
            warn("name", &format!("the name `{name}` differs from its folder's"));
        }
        if !is_standard(&name) {
            warn("name", &format!("the name `{name}` should be 1 to 64 of a-z, 0-9 and inner `-`"));
        }
        if path::name(&file.path) != FILE_NAME {
            warn("", &format!("other agents look for the name {FILE_NAME}"));
        }
        let description = front.text("description");
        match &description {
            None if has_front => warn("", "no `description`: the model sees only its name"),
            None => warn("", "it does not start with front matter: the model sees only its name"),
            Some(text) if text.chars().count() > MAX_DESCRIPTION_CHARS => {
                warn("description", "the list shows only the description's first 1,024 characters");
            }
            Some(_) => {}
        }
        Ok(Self {
            name,
            description,
            path: file.to_string(),
            is_offered: !front.is_true("disable-model-invocation"),
            servers: mcp::servers(&file, &front, warnings),
            body: Body { text: body.trim_end().to_owned(), offset, is_cut: text.is_cut },
            file,
        })
    }
}

fn is_standard(name: &str) -> bool {
    let is_word =
        |it: &str| !it.is_empty() && it.bytes().all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9'));
    name.len() <= 64 && name.split('-').all(is_word)
}

impl Workspace {
    /// The skills, read afresh, in the order of the search. No two have one name.
    pub fn skills(&self) -> Found<Skill> {
        let (mut items, mut unread, mut diagnostics) =
            (Vec::<Skill>::new(), Vec::new(), Vec::new());
        let (mut seen, mut names) = (HashSet::new(), HashMap::new());
        for file in self.skill_files(&mut unread) {
            if !path::name(&file.path).eq_ignore_ascii_case(FILE_NAME) {
                diagnostics.extend(misplaced(&file));
                continue;
            }
            let read = match file.file() {
                Ok(Some(real)) if !seen.insert(real.identity()) => continue,
                Ok(Some(_)) if items.len() == MAX_SKILLS => {
                    Err(file.problem(format!("skipped: there are over {MAX_SKILLS} skills")))
                }
                Ok(Some(_)) => Skill::read(file, &mut diagnostics),
                Ok(None) => continue,
                Err(diagnostic) => Err(diagnostic),
            };
            let Ok(skill) = read.map_err(|diagnostic| unread.push(diagnostic)) else {
                continue;
            };
            let position = *names.entry(skill.name.clone()).or_insert(items.len());
            match items.get(position) {
                Some(Skill { name, path, .. }) => diagnostics
                    .push(skill.file.problem(format!("skipped: {path} has the name `{name}` too"))),
                None => items.push(skill),
            }
        }
        Found::new(items, unread, diagnostics)
    }

    /// The pin that holds a skill's instructions. Pin it to load the skill at the user's command.
    pub fn load(&self, skill: &Skill) -> Pin {
        self.load_reporting(skill, &mut Vec::new())
    }

    pub(crate) fn load_reporting(&self, skill: &Skill, problems: &mut Vec<Diagnostic>) -> Pin {
        let Body { text, offset, is_cut } = &skill.body;
        let shown = budget::first_lines(text, self.settings.skill_budget);
        let folder = skill.file.parent().to_string();
        let attributes = [("name", &*skill.name), ("folder", &folder)];
        let mut pinned = quote("skill", &attributes, shown.trim_start_matches('\n'));
        if *is_cut || shown.len() < text.len() {
            let (path, line) = (path::name(&skill.path), offset + budget::next_line(shown));
            let note = fill_inline(&self.wording.guidance_cut, &[("path", &path), ("line", &line)]);
            pinned.extend(["\n", &note]);
            let cause = format!("cut here: a skill may take {} tokens", self.settings.skill_budget);
            problems.push(skill.file.problem(cause).at(line));
        }
        Pin::new(PinKind::Skill, skill.key(), pinned)
    }

    fn skill_files(&self, problems: &mut Vec<Diagnostic>) -> Vec<Place> {
        let mut files = Vec::new();
        for setting in self.settings.skill_folders.chunks(1) {
            for base in self.working_folders().chain(self.home.clone()) {
                for folder in base.each_of(setting) {
                    files.extend(search::marked(&folder, FILE_NAME, problems));
                }
            }
        }
        files
    }
}

/// A diagnostic for a file that is written like a skill, but has no folder of its own.
fn misplaced(file: &Place) -> Option<Diagnostic> {
    file.file().ok()??;
    let text = file.read(&mut Vec::new()).ok()?.text;
    Markdown::parse(&text, file).ok()?.front?.text("description")?;
    Some(file.problem(format!("skipped: move it to {}/{FILE_NAME}", path::stem(&file.path))))
}
