use std::fmt;

use serde::Serialize;

/// How much a finding of a review matters, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Severity {
    /// Also written `info`, `nit`, `minor` or `P3`.
    Low,
    /// Also written `warning` or `P2`. It is the default.
    Medium,
    /// Also written `error`, `major` or `P1`.
    High,
    /// Also written `blocker` or `P0`.
    Critical,
}

impl Severity {
    /// The severity that `word` names, in any letter case.
    #[doc(hidden)]
    pub fn read(word: &str) -> Option<Self> {
        Some(match &*word.trim().to_ascii_lowercase() {
            "low" | "info" | "nit" | "minor" | "p3" => Self::Low,
            "medium" | "warning" | "p2" => Self::Medium,
            "high" | "error" | "major" | "p1" => Self::High,
            "critical" | "blocker" | "p0" => Self::Critical,
            _ => return None,
        })
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Low => "low",
            Self::Medium => "medium",
            Self::High => "high",
            Self::Critical => "critical",
        })
    }
}
