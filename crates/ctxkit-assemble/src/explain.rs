use std::collections::HashSet;

use ctxkit_core::{Block, Limits, Tokens};
use ctxkit_thread::{Part, Thread};
use serde::Serialize;

use crate::{
    Check, Diagnostic, Guidance, Skill, Workspace, WorkspaceSettings, budget, compose::compose,
    diagnostic::distinct, files, path, pins,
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
