use ctxkit_core::{Limits, Share, Tokens};
use serde::{Deserialize, Serialize};

/// Where a workspace looks for guidance, and how much of it may enter.
///
/// In a list of paths, one that starts with `~/` is the user's, and is used only if the workspace
/// was given a [home](crate::Workspace::with_home). The others are looked for in folders of the
/// project. Budgets are counted by [`Estimate`](ctxkit_core::Estimate).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct WorkspaceSettings {
    /// The names of a folder's rule file. Only the first that it has is loaded.
    pub rule_names: Vec<String>,
    /// Further rule files. All of them are loaded.
    pub rule_files: Vec<String>,
    /// Folders of scoped rules. A file's [dialect](crate::RuleDialect) follows from its name.
    pub rule_folders: Vec<String>,
    /// Folders of skills. Of two skills with one name, the one found first is used.
    pub skill_folders: Vec<String>,
    /// Folders of review checks.
    pub check_folders: Vec<String>,
    /// The budget for all rules together. One file may take half of it.
    pub rules_budget: Tokens,
    /// The budget for the list of skills, and again for the list of rules on request.
    pub list_budget: Tokens,
    /// The budget for the body of one skill.
    pub skill_budget: Tokens,
    /// The budget for all memories together.
    pub memories_budget: Tokens,
}

impl Default for WorkspaceSettings {
    fn default() -> Self {
        let list = |paths: &[&str]| paths.iter().map(|&path| path.to_owned()).collect();
        Self {
            rule_names: list(&[
                "AGENTS.override.md",
                "AGENTS.md",
                "AGENT.md",
                "CLAUDE.md",
                ".claude/CLAUDE.md",
                "GEMINI.md",
                ".cursorrules",
            ]),
            rule_files: list(&[
                "~/.astracode/rules.md",
                "~/.agents/AGENTS.md",
                "~/.config/AGENTS.md",
                "~/.config/amp/AGENTS.md",
                "~/.claude/CLAUDE.md",
                ".astracode/rules.md",
                ".github/copilot-instructions.md",
                "CLAUDE.local.md",
            ]),
            rule_folders: list(&[
                "~/.claude/rules",
                "~/.copilot/instructions",
                ".claude/rules",
                ".cursor/rules",
                ".github/instructions",
            ]),
            skill_folders: list(&[
                ".agents/skills",
                ".claude/skills",
                ".github/skills",
                "~/.agents/skills",
                "~/.config/agents/skills",
                "~/.config/amp/skills",
                "~/.claude/skills",
            ]),
            check_folders: list(&[
                ".agents/checks",
                "~/.config/agents/checks",
                "~/.config/amp/checks",
            ]),
            rules_budget: Tokens::new(80_000),
            list_budget: Tokens::new(8_000),
            skill_budget: Tokens::new(25_000),
            memories_budget: Tokens::new(4_000),
        }
    }
}

impl WorkspaceSettings {
    pub(crate) fn within(mut self, limits: Limits) -> Self {
        let share = |percent| limits.hard_limit() * Share::percent(percent);
        self.rules_budget = self.rules_budget.min(share(35));
        self.list_budget = self.list_budget.min(share(5));
        self.skill_budget = self.skill_budget.min(share(25));
        self.memories_budget = self.memories_budget.min(share(5));
        self
    }
}
