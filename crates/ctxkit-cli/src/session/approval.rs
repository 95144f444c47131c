//! Decides which calls run: by `--allow`, or by asking.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use console::Style;
use ctxkit::{
    Access, Approval, Decision,
    subagents::{Oracle, Task},
};
use serde_json::Value;

use crate::{
    keyboard::{Keyboard, Typed},
    screen::Screen,
    settings::{Grants, Permission},
    wording,
};

/// These do nothing but start a subagent, whose own calls are put to the approver.
const DELEGATING: [&str; 2] = [Task::NAME, Oracle::NAME];
/// Only the librarian has these, and it was approved.
const LIBRARIANS: [&str; 3] = ["repo_search", "repo_list", "repo_read"];

#[derive(Clone)]
pub(super) struct Approver {
    allowed: Arc<[Permission]>,
    keyboard: Keyboard,
    screen: Screen,
    answers: Arc<Mutex<Answers>>,
}

#[derive(Default)]
struct Answers {
    /// The tools of `--allow-tool`, and those for which the user said "always".
    always: HashSet<String>,
    denied: Vec<String>,
}

impl Approver {
    pub(super) fn new(grants: Grants, keyboard: Keyboard, screen: Screen) -> Self {
        let answers =
            Answers { always: grants.allow_tool.into_iter().collect(), denied: Vec::new() };
        let answers = Arc::new(Mutex::new(answers));
        Self { allowed: grants.allow.into(), keyboard, screen, answers }
    }

    /// The tool of each call that was denied.
    pub(super) fn denied(&self) -> Vec<String> {
        self.answers().denied.clone()
    }

    /// Goes by the tool that does the work, which may stand behind a gateway such as `more_tools`.
    pub(super) async fn decide(self, approval: Approval) -> Decision {
        let (tool, missing) = (&*approval.tool, self.missing(approval.access));
        if missing.is_empty() || is_harmless(&approval) || self.answers().always.contains(tool) {
            return Decision::Allow;
        }
        let decision = if self.keyboard.is_terminal() {
            self.ask(&approval).await
        } else {
            let reason = wording::unattended(tool, &missing.join(","));
            self.screen.warn_once(&reason);
            Decision::Deny(reason)
        };
        if decision != Decision::Allow {
            self.answers().denied.push(tool.into());
        }
        decision
    }

    /// The values of `--allow` that a call with this access still needs.
    fn missing(&self, access: Access) -> Vec<&'static str> {
        let mut needed = Vec::new();
        if access.contains(Access::Execute) {
            needed.push((Permission::Execute, "execute"));
        } else {
            needed.extend(access.contains(Access::Write).then_some((Permission::Write, "write")));
            needed
                .extend(access.contains(Access::Browse).then_some((Permission::Browse, "browse")));
        }
        let is_allowed = |it| self.allowed.contains(&it) || self.allowed.contains(&Permission::All);
        needed.into_iter().filter(|(it, _)| !is_allowed(*it)).map(|(_, name)| name).collect()
    }

    /// The answer is a whole line, so that a stray key approves nothing.
    async fn ask(&self, Approval { tool, arguments, warning, depth, .. }: &Approval) -> Decision {
        let who = if *depth == 0 { "The model" } else { "A subagent" };
        self.screen.styled(format_args!("{who} wants to call {tool}"), Style::new().bold());
        self.show_arguments(arguments);
        // It comes last, so that a long file cannot push it off the screen.
        if let Some(warning) = warning {
            self.screen.styled(warning, Style::new().yellow().bold());
        }
        let prompt = "Allow? [y]es, [n]o, [a]lways for this tool, or say why not: ";
        let Ok(Typed::Line(answer)) = self.keyboard.line(prompt, "").await else {
            self.keyboard.interrupt();
            return std::future::pending().await;
        };
        match &*answer.trim().to_lowercase() {
            "y" | "yes" => Decision::Allow,
            "a" | "always" => {
                self.answers().always.insert(tool.to_string());
                Decision::Allow
            }
            "" | "n" | "no" => Decision::Deny(wording::DECLINED.into()),
            _ => Decision::Deny(wording::declined_with(answer.trim())),
        }
    }

    /// Nothing is cut: the user approves what they see.
    fn show_arguments(&self, arguments: &str) {
        let Ok(Value::Object(arguments)) = serde_json::from_str(arguments) else {
            return self.screen.styled(format_args!("  {arguments}"), Style::new());
        };
        for (name, value) in arguments {
            let text = value.as_str().map_or_else(|| value.to_string(), Into::into);
            let (mark, style) = match &*name {
                "old_text" => ("-", Style::new().red()),
                "new_text" | "content" => ("+", Style::new().green()),
                _ => {
                    let text = text.replace('\n', "\n  │ ");
                    self.screen.styled(format_args!("  {name}: {text}"), Style::new());
                    continue;
                }
            };
            for line in text.lines() {
                self.screen.styled(format_args!("  {mark} {line}"), style.clone());
            }
        }
    }

    fn answers(&self) -> MutexGuard<'_, Answers> {
        self.answers.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn is_harmless(Approval { call, tool, .. }: &Approval) -> bool {
    // Behind a gateway these names mean other tools.
    call.name() == &**tool && DELEGATING.iter().chain(&LIBRARIANS).any(|name| *name == &**tool)
}
