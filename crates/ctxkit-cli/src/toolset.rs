//! Which tools the model is offered.

use std::{
    env,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Context as _;
use clap::builder::PossibleValuesParser;
use ctxkit::{
    Estimate, Limits, Llm, Share, TokenCounter as _, Tokens, Tool, Workspace,
    subagents::{Finder, Librarian, Oracle, ReadThread, Task},
};
use ctxkit_tools::{Bitbucket, FileTools, GitHub, LocalGit, Secrets, Shell, WebFetch};
use serde::{Deserialize, Serialize};

use crate::{input, screen::Screen};

/// The most needed first. A small window gets as many as fit.
const NAMES: [&str; 14] = [
    "shell",
    "read",
    "edit",
    "write",
    "grep",
    "list",
    "glob",
    "task",
    "finder",
    "oracle",
    "handoff",
    "read_thread",
    "web_fetch",
    "librarian",
];
/// How much of the window the tools may take, unless the user chose them.
const SHARE: Share = Share::percent(20);

#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
#[group(id = "toolset")]
#[serde(rename_all = "kebab-case")]
pub(crate) struct Args {
    /// Offer just these tools [default: all but `shell`, as far as they fit the window]
    #[arg(long, value_name = "NAMES", value_delimiter = ',', ignore_case = true)]
    #[arg(value_parser = PossibleValuesParser::new(NAMES.into_iter().chain(["none"])))]
    tools: Option<Vec<String>>,
    /// Also offer `shell`, which runs commands and is no sandbox
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", hide_possible_values = true)]
    shell: Option<bool>,
    /// Let the file tools reach all of this folder above the current one, such as the repository's root [default: .]
    #[arg(long, value_name = "DIR")]
    pub(crate) root: Option<PathBuf>,
    /// Also start the MCP servers that this file declares; repeat it for several
    #[arg(long, value_name = "FILE")]
    pub(crate) mcp_config: Option<Vec<PathBuf>>,
    /// Show so many of their tools, and let the model search for the rest [default: up to 8]
    #[arg(long, value_name = "N")]
    pub(crate) mcp_tools: Option<usize>,
    /// Have the librarian research this local repository, not github.com; repeat it for several
    #[arg(long, value_name = "DIR")]
    repo: Option<Vec<PathBuf>>,
    /// Have it research GitHub Enterprise, whose API is here
    #[arg(long, value_name = "URL", conflicts_with_all = ["repo", "bitbucket_url"])]
    github_url: Option<String>,
    /// Have it research this Bitbucket Data Center
    #[arg(long, value_name = "URL", conflicts_with = "repo")]
    bitbucket_url: Option<String>,
}

impl Args {
    /// These settings, with those of `weaker` where they say nothing.
    pub(crate) fn over(self, weaker: Self) -> Self {
        let has_library =
            self.repo.is_some() || self.github_url.is_some() || self.bitbucket_url.is_some();
        let library = if has_library { self.clone() } else { weaker.clone() };
        Self {
            // A list of tools is the whole list.
            shell: self.shell.or(weaker.shell.filter(|_| self.tools.is_none())),
            tools: self.tools.or(weaker.tools),
            root: self.root.or(weaker.root),
            mcp_config: self.mcp_config.or(weaker.mcp_config),
            mcp_tools: self.mcp_tools.or(weaker.mcp_tools),
            ..library
        }
    }

    /// Lets relative paths start at `folder`.
    pub(crate) fn anchor(&mut self, folder: &Path) {
        let lists = [&mut self.mcp_config, &mut self.repo].into_iter().flatten().flatten();
        for path in lists.chain(&mut self.root) {
            *path = input::anchored(path, folder);
        }
    }

    /// Every tool of [`NAMES`] but `handoff`.
    pub(crate) fn all(
        &self,
        workspace: &Workspace,
        second: &Arc<dyn Llm>,
        secrets: &Secrets,
    ) -> anyhow::Result<Vec<Arc<dyn Tool>>> {
        let is_known =
            |name: &&String| NAMES.iter().chain(&["none"]).any(|it| it.eq_ignore_ascii_case(name));
        if let Some(name) = self.tools.iter().flatten().find(|name| !is_known(name)) {
            anyhow::bail!("`tools` names `{name}`, and the tools are {}", NAMES.join(", "));
        }
        let files = FileTools::new(workspace);
        let mut tools: Vec<_> = files.tools().into_iter().map(|it| secrets.guard(it)).collect();
        tools.extend([
            Shell::new(".").with_secrets(secrets.clone()).tool(),
            WebFetch::new().tool(),
            Arc::new(Task::new()),
            Arc::new(Finder::new(workspace.clone())),
            Arc::new(Oracle::new(workspace.clone()).with_llm(second.clone())),
            Arc::new(ReadThread::new(second.clone())),
            Arc::new(self.librarian()?),
        ]);
        Ok(tools)
    }

    /// Picks among `tools`, and tells the user of any that the window has no room for.
    pub(crate) fn choose(
        &self,
        tools: &[Arc<dyn Tool>],
        limits: Limits,
        screen: &Screen,
    ) -> Vec<Arc<dyn Tool>> {
        let (mut chosen, mut left_out) = (Vec::new(), Vec::new());
        let (room, mut used) = (limits.share(SHARE), Tokens::ZERO);
        for name in NAMES {
            let Some(tool) = tools.iter().find(|tool| &*tool.spec().name == name) else { continue };
            let is_asked_for = (name == "shell" && self.shell == Some(true))
                || self.tools.iter().flatten().any(|asked| asked.eq_ignore_ascii_case(name));
            if !is_asked_for && (self.tools.is_some() || name == "shell") {
                continue;
            }
            used += Estimate.tool(tool.spec());
            match is_asked_for || used <= room {
                true => chosen.push(tool.clone()),
                false => left_out.push(name),
            }
        }
        if !left_out.is_empty() {
            screen.warn_once(format_args!(
                "a window of {} tokens has no room for {}: choose the tools with --tools",
                limits.window(),
                left_out.join(", ")
            ));
        }
        chosen
    }

    /// Each host has a variable of its own, so that a token goes to no other.
    fn librarian(&self) -> anyhow::Result<Librarian> {
        let token = |name: &str| env::var(name).ok().filter(|token| !token.trim().is_empty());
        if let Some(url) = &self.bitbucket_url {
            let tokens = token("BITBUCKET_TOKEN").into_iter();
            return Ok(Librarian::new(
                tokens.fold(Bitbucket::at(url), |it, key| it.with_token(&key)),
            ));
        }
        if let Some(folders) = self.repo.as_ref().filter(|folders| !folders.is_empty()) {
            return Ok(Librarian::new(LocalGit::open(folders).context("--repo")?));
        }
        let (host, token) = match &self.github_url {
            Some(url) => (GitHub::at(url), token("GH_ENTERPRISE_TOKEN")),
            None => (GitHub::new(), token("GH_TOKEN").or_else(|| token("GITHUB_TOKEN"))),
        };
        Ok(Librarian::new(token.iter().fold(host, |host, token| host.with_token(token))))
    }
}
