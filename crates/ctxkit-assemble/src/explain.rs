use std::collections::HashSet;

use ctxkit_core::{Block, Limits, Tokens};
use ctxkit_thread::{Part, Thread};
use serde::Serialize;

use crate::{
    Check, Diagnostic, RuleDialect, Skill, Workspace, WorkspaceSettings, budget, compose::compose,
    diagnostic::distinct, files, path, pins, rules::Selected,
};

/// The window of the thread that is explained: so large that it cuts no attachment.
const WINDOW: u64 = 10_000_000;
/// Where other agents keep rules or settings. Unless the settings name one, it is not read.
const OF_OTHER_AGENTS: [&str; 13] = [
    ".mcp.json",
    ".amazonq/rules",
    ".claude/agents",
    ".claude/commands",
    ".clinerules",
    ".continue/rules",
    ".cursor/mcp.json",
    ".junie/guidelines.md",
    ".kiro/steering",
    ".roo/rules",
    ".vscode/mcp.json",
    ".windsurf/rules",
    ".windsurfrules",
];

/// What would enter a new thread's context, what would not, and why.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// All that the model would read, but for images and the host's prompt and tools.
    pub text: String,
    /// The estimated size of the text.
    pub tokens: Tokens,
    /// The rule files that were found: those of the opening, and those above a touched file.
    /// Other agents' files that are not read come last.
    pub guidance: Vec<Guidance>,
    /// The skills.
    pub skills: Vec<Skill>,
    /// The checks for the touched files or, with none, for the working folder.
    pub checks: Vec<Check>,
    /// The labels of what the message attaches.
    pub attachments: Vec<String>,
    /// What was skipped or repaired.
    pub diagnostics: Vec<Diagnostic>,
}

/// How one rule file stands.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Guidance {
    /// The file: from the workspace's folder if it is the project's, and from `~` if it is the user's.
    pub path: String,
    /// Whether the model would read it.
    pub loaded: bool,
    /// Why, or why not.
    pub reason: String,
    /// Its globs, as written.
    pub globs: Vec<String>,
    /// The estimated size of what is loaded.
    pub tokens: Tokens,
    /// How its scope was read. `None` if the file was not.
    pub dialect: Option<RuleDialect>,
    /// Its declared description.
    pub description: Option<String>,
    /// The files that it mentions, in order.
    pub mentions: Vec<String>,
    /// Its `@` words that name no file, and stay as text.
    pub unresolved: Vec<String>,
}

impl Guidance {
    /// A rule that takes `tokens`, if it entered.
    pub(crate) fn of(rule: &Selected<'_>, tokens: Option<Tokens>) -> Self {
        let Selected { document, route, .. } = rule;
        let reason = match tokens {
            None if rule.applies() && document.is_blank() => "it is empty".into(),
            None if rule.applies() => "the budget for rules has no room for it".into(),
            _ => rule.reason(),
        };
        Self {
            path: route.path.clone(),
            loaded: tokens.is_some(),
            reason,
            globs: route.globs.clone(),
            tokens: tokens.unwrap_or_default(),
            dialect: Some(route.dialect),
            description: document.description.clone(),
            mentions: document.mentions.iter().map(|route| route.path.clone()).collect(),
            unresolved: document.unresolved.clone(),
        }
    }

    pub(crate) fn skipped(Diagnostic { path, message, .. }: &Diagnostic) -> Self {
        Self { path: path.clone(), reason: message.clone(), ..Self::default() }
    }
}

impl Workspace {
    /// Explains a new thread in which `message` is said, if given, and the files `reads` are read.
    pub fn explain(&self, reads: &[&str], message: Option<&str>) -> Explanation {
        #[expect(clippy::expect_used, reason = "the window is a valid constant")]
        let limits = Limits::new(WINDOW).expect("a large window is valid");
        let (mut thread, opening, scan) = (Thread::new(limits), self.opening(), self.rescan());
        let (mut diagnostics, mut attachments) = (opening.diagnostics, Vec::new());
        let mut paths = Vec::new();
        for pin in opening.pins {
            thread.pin(pin);
        }
        if let Some(message) = message {
            let composed = compose(self, &scan, message.into(), limits, |_| None);
            (paths, attachments) = (self.paths(&composed.touched), composed.labels);
            diagnostics.extend(composed.diagnostics);
            thread.say(composed.message);
        }
        for read in reads {
            match self.locate(read) {
                Some(place) => paths.push(place.path),
                None => diagnostics.push(Diagnostic::new(read, files::outside())),
            }
        }
        let mut refreshed = pins::refresh(self, &scan, &mut thread, &paths);
        refreshed.guidance.extend(self.unread());
        let mut seen = HashSet::new();
        refreshed.guidance.retain(|guidance| seen.insert(guidance.path.clone()));
        let changed: Vec<_> = paths.iter().map(|it| path::from(&self.folder.path, it)).collect();
        let checks = self.checks(&changed.iter().map(String::as_str).collect::<Vec<_>>());
        diagnostics.extend(refreshed.diagnostics.into_iter().chain(checks.diagnostics));

        let parts = thread.view().items().iter().flat_map(|item| item.parts());
        let texts: Vec<_> = parts.filter_map(Part::shown).filter_map(Block::as_text).collect();
        let text = texts.join("\n\n");
        Explanation {
            tokens: budget::count(&text),
            text,
            guidance: refreshed.guidance,
            skills: self.skills().items,
            checks: checks.items,
            attachments,
            diagnostics: distinct(diagnostics),
        }
    }

    fn unread(&self) -> impl Iterator<Item = Guidance> {
        let WorkspaceSettings { rule_names, rule_files, rule_folders, .. } = &*self.settings;
        let is_read = |name: &str| {
            [rule_names, rule_files, rule_folders].into_iter().flatten().any(|it| it == name)
        };
        let names: Vec<_> = OF_OTHER_AGENTS.into_iter().filter(|name| !is_read(name)).collect();
        let places = (self.working_folders())
            .flat_map(move |folder| names.iter().map(|it| folder.join(it)).collect::<Vec<_>>());
        places
            .filter(|place| matches!(place.probe(), Ok(Some(_))))
            .map(|place| Guidance::skipped(&place.problem("not read: it belongs to another agent")))
    }
}
