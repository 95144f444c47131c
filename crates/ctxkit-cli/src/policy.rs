//! What `--policy` names, and the flags that adjust its stages.

use std::{path::Path, sync::Arc};

use anyhow::Context as _;
use ctxkit_compact::{Policy, Strategy};
use ctxkit_core::Share;
use ctxkit_replay::{KeepLastResults, SlidingWindow, SummarizeOnly};
use serde::{Deserialize, Serialize};

use crate::input;

pub(crate) const HELP: &str = "\
What leaves the window:
  default            shorten large results, clear at 50%, summarize at 70%
  lean               the same, and sooner wherever that pays
  off                nothing
  sliding-window     baseline: drop the oldest above 70%
  keep-last-results  baseline: clear all but 20 results at every step
  summarize-only     baseline: summarize at 70%
  FILE               settings in TOML or JSON, such as `clear_at = 40`";

#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
#[group(id = "compaction")]
#[serde(rename_all = "kebab-case")]
pub(crate) struct Args {
    /// The policy to compact by [default: default]
    #[arg(long, value_name = "NAME", long_help = HELP)]
    policy: Option<String>,
    /// Show only the start and the end of a tool result that has more tokens than this
    #[arg(long, value_name = "N")]
    cap_tokens: Option<u64>,
    /// Clear old tool results once the window is this full
    #[arg(long, value_name = "PERCENT")]
    clear_at: Option<u8>,
    /// Keep so many of the newest results when clearing
    #[arg(long, value_name = "N")]
    keep_recent: Option<usize>,
    /// Summarize once the window is this full
    #[arg(long, value_name = "PERCENT")]
    summarize_at: Option<u8>,
    /// Switch these stages off, or the `recall` tool
    #[arg(long, value_name = "STAGES", value_delimiter = ',', ignore_case = true)]
    without: Option<Vec<Stage>>,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Stage {
    Cap,
    Clearing,
    Summaries,
    Digest,
    Recall,
}

/// What the value of `--policy` stands for.
enum Chosen {
    /// Our own policy, whose stages can be adjusted.
    Policy(Policy),
    Baseline(Arc<dyn Strategy>),
}

impl Args {
    /// These settings, with those of `weaker` where they say nothing. Naming a policy starts afresh.
    pub(crate) fn over(self, weaker: Self) -> Self {
        if self.policy.is_some() {
            return self;
        }
        Self {
            policy: weaker.policy,
            cap_tokens: self.cap_tokens.or(weaker.cap_tokens),
            clear_at: self.clear_at.or(weaker.clear_at),
            keep_recent: self.keep_recent.or(weaker.keep_recent),
            summarize_at: self.summarize_at.or(weaker.summarize_at),
            without: self.without.or(weaker.without),
        }
    }

    /// Lets the path of a policy file start at `folder`.
    pub(crate) fn anchor(&mut self, folder: &Path) {
        if let Some(name) = self.policy.as_mut().filter(|name| built_in(name).is_none()) {
            *name = input::anchored(Path::new(name), folder).display().to_string();
        }
    }

    pub(crate) fn strategy(&self) -> anyhow::Result<Arc<dyn Strategy>> {
        let name = self.policy.as_deref().unwrap_or("default");
        match choose(name)? {
            Chosen::Policy(policy) => Ok(Arc::new(self.adjust(policy))),
            Chosen::Baseline(_) if self.adjust(Policy::default()) != Policy::default() => {
                anyhow::bail!("`{name}` is a baseline, which has no stages to adjust")
            }
            Chosen::Baseline(baseline) => Ok(baseline),
        }
    }

    pub(crate) fn offers_recall(&self) -> bool {
        !self.without.iter().flatten().any(|stage| matches!(stage, Stage::Recall))
    }

    fn adjust(&self, mut policy: Policy) -> Policy {
        if let Some(tokens) = self.cap_tokens {
            policy = policy.cap_tokens(tokens);
        }
        if let Some(percent) = self.clear_at {
            policy = policy.clear_at(Share::percent(percent));
        }
        if let Some(results) = self.keep_recent {
            policy = policy.keep_recent(results);
        }
        if let Some(percent) = self.summarize_at {
            policy = policy.summarize_at(Share::percent(percent));
        }
        self.without.iter().flatten().fold(policy, |policy, stage| match stage {
            Stage::Cap => policy.without_cap(),
            Stage::Clearing => policy.without_clearing(),
            Stage::Summaries => policy.without_summaries(),
            Stage::Digest => policy.without_digest(),
            Stage::Recall => policy,
        })
    }
}

/// The policy of this name, or in this file.
pub(crate) fn strategy(name: &str) -> anyhow::Result<Arc<dyn Strategy>> {
    Args { policy: Some(name.into()), ..Args::default() }.strategy()
}

fn choose(name: &str) -> anyhow::Result<Chosen> {
    match built_in(name) {
        Some(chosen) => Ok(chosen),
        None if Path::new(name).exists() => read(name).map(Chosen::Policy),
        None => anyhow::bail!("`{name}` is neither a policy nor a file. {HELP}"),
    }
}

fn built_in(name: &str) -> Option<Chosen> {
    Some(match &*name.to_ascii_lowercase().replace('_', "-") {
        "default" => Chosen::Policy(Policy::default()),
        "lean" => Chosen::Policy(Policy::lean()),
        "off" => Chosen::Policy(Policy::off()),
        "sliding-window" => Chosen::Baseline(Arc::new(SlidingWindow::default())),
        "keep-last-results" => Chosen::Baseline(Arc::new(KeepLastResults::default())),
        "summarize-only" => Chosen::Baseline(Arc::new(SummarizeOnly::default())),
        _ => return None,
    })
}

fn read(path: &str) -> anyhow::Result<Policy> {
    let text = input::read(Path::new(path))?;
    // No TOML document starts with a brace.
    let policy = match text.trim_start().starts_with('{') {
        true => serde_json::from_str(&text).map_err(anyhow::Error::from),
        false => toml::from_str(&text).map_err(anyhow::Error::from),
    };
    policy.context(path.to_owned())
}
