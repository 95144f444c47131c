//! How an agent is set up. A flag outranks what a thread ran with, and that outranks the user's
//! settings file.

mod file;
mod record;

use std::{
    num::{NonZeroU64, NonZeroUsize},
    path::Path,
};

pub(crate) use file::SettingsFile;
pub(crate) use record::{Record, Records};
use serde::{Deserialize, Serialize};

use crate::{model, policy, toolset};

/// The settings that a thread keeps. Each is a flag, and a key of the same name in the settings file.
#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct Settings {
    /// The system prompt [default: a short one for coding]
    #[arg(long, value_name = "TEXT")]
    pub(crate) system: Option<String>,
    /// Stop a run after so many replies [default: 200]
    #[arg(long, value_name = "N")]
    pub(crate) max_steps: Option<NonZeroUsize>,
    /// Stop a run once it and its subagents have spent so many tokens
    #[arg(long, value_name = "N")]
    pub(crate) max_tokens: Option<NonZeroU64>,
    #[command(flatten, next_help_heading = "Models")]
    #[serde(flatten)]
    pub(crate) model: model::Args,
    #[command(flatten)]
    #[serde(flatten)]
    pub(crate) second: model::Second,
    #[command(flatten, next_help_heading = "Compaction")]
    #[serde(flatten)]
    pub(crate) policy: policy::Args,
    #[command(flatten, next_help_heading = "Tools")]
    #[serde(flatten)]
    pub(crate) tools: toolset::Args,
}

impl Settings {
    /// These settings, with those of `weaker` where they say nothing.
    pub(crate) fn over(self, weaker: Self) -> Self {
        Self {
            system: self.system.or(weaker.system),
            max_steps: self.max_steps.or(weaker.max_steps),
            max_tokens: self.max_tokens.or(weaker.max_tokens),
            model: self.model.over(weaker.model),
            second: self.second.over(weaker.second),
            policy: self.policy.over(weaker.policy),
            tools: self.tools.over(weaker.tools),
        }
    }

    /// The variables that the user named for keys. No command gets them, whatever they are called.
    pub(crate) fn key_variables(&self) -> impl Iterator<Item = &str> {
        self.model.key_variable().into_iter().chain(self.second.key_variable())
    }

    /// Lets relative paths start at `folder`, so that they name the same files wherever a thread
    /// is resumed.
    pub(crate) fn anchored(mut self, folder: &Path) -> Self {
        self.policy.anchor(folder);
        self.tools.anchor(folder);
        self
    }
}

/// What may happen without a question. A thread does not keep these, so that resuming one that ran
/// unattended never allows more than the user has just asked for.
#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(crate) struct Grants {
    /// Do this without asking. With no terminal, whatever is not allowed is denied
    #[arg(long, value_name = "WHAT", value_delimiter = ',', ignore_case = true)]
    pub(crate) allow: Vec<Permission>,
    /// Run these tools without asking, such as crm__whoami of an MCP server
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub(crate) allow_tool: Vec<String>,
    /// Let commands and MCP servers have these variables, although they look like secrets
    #[arg(long, value_name = "VARIABLES", value_delimiter = ',')]
    pub(crate) pass_env: Vec<String>,
}

impl Grants {
    /// All that either grants.
    pub(crate) fn and(mut self, other: Self) -> Self {
        self.allow.extend(other.allow);
        self.allow_tool.extend(other.allow_tool);
        self.pass_env.extend(other.pass_env);
        self
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Permission {
    /// Change files in this folder
    Write,
    /// Fetch pages, and research other repositories
    Browse,
    /// Run commands, and call the tools of MCP servers
    Execute,
    /// All three
    All,
}
