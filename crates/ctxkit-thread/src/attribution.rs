//! What a thread records so that its run can be told from others, and explained afterwards.

use std::collections::BTreeMap;

use ctxkit_core::Usage;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The host's own notes on a thread, by key, such as its task, its arm of an experiment or its score.
pub type Labels = BTreeMap<String, String>;

/// The policy under which a thread's requests were made.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PolicyInfo {
    /// A short name, which tables show.
    pub name: String,
    /// Whatever else it takes to build the same policy again.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub settings: Value,
    /// Whether summaries were asked of a summarizer. Otherwise code made them, as digests.
    #[serde(default)]
    pub has_summarizer: bool,
}

impl PolicyInfo {
    /// A policy with this name and these settings, which may be null.
    pub fn new(name: impl Into<String>, settings: Value) -> Self {
        Self { name: name.into(), settings, has_summarizer: false }
    }
}

/// Why the view was changed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Cause {
    /// A clause, such as "the window was 70% full".
    pub reason: String,
    /// Whether the policy chose it. Otherwise the user asked for it, or a provider forced it.
    pub is_planned: bool,
    /// What the summarizer wrote, from which a replay composes the same summary.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub narrative: Option<String>,
}

/// What went before a request and left no event of its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct LeadUp {
    /// The pause that the strategy was told of.
    pub pause_ms: u64,
    /// What summaries cost since the last reply, those that failed included.
    pub summaries: Usage,
}
