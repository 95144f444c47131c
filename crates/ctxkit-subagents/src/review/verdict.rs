use std::{cmp::Reverse, collections::HashMap, fmt};

use ctxkit_assemble::{Diagnostic, internal::Severity};
use ctxkit_core::{Spending, Usage, internal};
use ctxkit_thread::ThreadId;
use serde::Serialize;

use crate::{Outcome, Report};

/// What came of a review. It displays as a line for each failure and finding, and a count.
///
/// Ask [`is_clean`](Self::is_clean), not whether there are findings: a check may have failed, or
/// none may have applied.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Verdict {
    /// The outcome in one word.
    pub status: ReviewStatus,
    /// The findings of all checks, each once: the most severe first, then by file and line.
    pub findings: Vec<Finding>,
    /// Every check that applied, or that could not be read.
    pub checks: Vec<CheckRun>,
    /// What was skipped or repaired among the checks' files.
    pub diagnostics: Vec<Diagnostic>,
    /// What all the checks spent.
    pub usage: Usage,
}

/// The outcome of a review in one word. Only `Clean` says that changes were checked and passed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ReviewStatus {
    /// At least one check applied, and all that did gave a verdict without findings.
    Clean,
    /// The diff is empty.
    #[default]
    NoChanges,
    /// A check has a finding. Others may have failed.
    Findings,
    /// There is no finding, but a check gave no verdict.
    Failed,
    /// The workspace is not trusted, so the project's own checks did not run.
    Untrusted,
    /// No check applies to the changed files.
    NoChecks,
}

impl Verdict {
    /// `lacks_trust` says that there may be checks which only a trusted workspace would run.
    pub(super) fn new(
        checks: Vec<CheckRun>,
        findings: Vec<Finding>,
        diagnostics: Vec<Diagnostic>,
        lacks_trust: bool,
    ) -> Self {
        let status = if !findings.is_empty() {
            ReviewStatus::Findings
        } else if lacks_trust {
            ReviewStatus::Untrusted
        } else if checks.iter().any(|check| check.failure.is_some()) {
            ReviewStatus::Failed
        } else if checks.is_empty() {
            ReviewStatus::NoChecks
        } else {
            ReviewStatus::Clean
        };
        let mut usage = Usage::default();
        checks.iter().for_each(|check| usage += check.usage);
        Self { status, findings: merge(findings), checks, diagnostics, usage }
    }

    /// What all the checks spent, by model and in money.
    pub fn spending(&self) -> Spending {
        let mut spending = Spending::default();
        spending.extend(self.checks.iter().flat_map(|check| check.spending.clone()));
        spending
    }

    /// Whether the changes were checked and passed. It is false if no check applied, and for an
    /// empty diff: [`status`](Self::status) tells those apart.
    pub fn is_clean(&self) -> bool {
        self.status == ReviewStatus::Clean
    }

    /// The checks that gave no verdict on some or all of the diff.
    pub fn failures(&self) -> impl Iterator<Item = &CheckRun> {
        self.checks.iter().filter(|check| check.failure.is_some())
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for CheckRun { name, failure, missing_tools, .. } in &self.checks {
            if !missing_tools.is_empty() {
                let tools = missing_tools.join(", ");
                writeln!(f, "{}", printable(&format!("check {name}: not on offer: {tools}")))?;
            }
            if let Some(failure) = failure {
                writeln!(f, "{}", printable(&format!("check {name}: {failure}")))?;
            }
        }
        self.findings.iter().try_for_each(|finding| writeln!(f, "{finding}"))?;
        let (all, failed) = (self.checks.len(), self.failures().count());
        match all {
            0 if self.status == ReviewStatus::NoChanges => {
                f.write_str("there are no changes to review")
            }
            0 => f.write_str("nothing was reviewed: no check applies"),
            _ => write!(f, "checks: {all}, failed: {failed}, findings: {}", self.findings.len()),
        }
    }
}

/// How one check went.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CheckRun {
    /// Its name or, if it could not be read, its path.
    pub name: String,
    /// Its file.
    pub path: String,
    /// Why it gave no verdict, as an [`Outcome`] displays.
    pub failure: Option<String>,
    /// The tools that it lists under `tools` and ran without, since they were not on offer.
    pub missing_tools: Vec<String>,
    /// The threads of its children: one for each part of the diff.
    pub threads: Vec<ThreadId>,
    /// What they spent.
    pub usage: Usage,
    #[serde(skip)]
    pub(super) spending: Spending,
}

impl CheckRun {
    pub(super) fn new(name: &str, path: &str) -> Self {
        let (failure, missing_tools, threads, usage, spending) = Default::default();
        Self {
            name: name.into(),
            path: path.into(),
            failure,
            missing_tools,
            threads,
            usage,
            spending,
        }
    }

    pub(super) fn add(&mut self, report: Report) {
        self.threads.extend(report.thread);
        self.usage += report.usage;
        self.spending.extend(report.spending);
        if report.outcome != Outcome::Done {
            self.failure.get_or_insert_with(|| report.outcome.to_string());
        }
    }
}

/// A problem that a check reports. It displays as `src/db.rs:12: high: the message (the check)`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// The file, from the workspace's root, unless it is about the change as a whole.
    pub file: Option<String>,
    /// The line in the new file, counted from 1.
    pub line: Option<usize>,
    /// The highest that any check gave it.
    pub severity: Severity,
    /// The name of the check that gave it that severity.
    pub check: String,
    /// The names of other checks that said the same of the same line.
    pub also: Vec<String>,
    /// What is wrong.
    pub message: String,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = match (&self.file, self.line) {
            (Some(file), Some(line)) => format!("{file}:{line}: "),
            (Some(file), None) => format!("{file}: "),
            (None, _) => String::new(),
        };
        let checks = [std::slice::from_ref(&self.check), &self.also].concat().join(", ");
        f.write_str(&printable(&format!("{place}{}: {} ({checks})", self.severity, self.message)))
    }
}

/// A model wrote the text, and a terminal will show it.
fn printable(text: &str) -> String {
    internal::one_line(text, usize::MAX)
}

/// Makes one of findings that say the same of one line. Those worded differently stay apart, since
/// a wrong merge would hide a problem.
fn merge(mut findings: Vec<Finding>) -> Vec<Finding> {
    findings.sort_by_cached_key(|it| (Reverse(it.severity), it.file.clone(), it.line));
    let (mut merged, mut places) = (Vec::<Finding>::new(), HashMap::new());
    for finding in findings {
        let plain = finding.message.to_lowercase().replace(['`', '"', '\''], "");
        let words = plain.trim_end_matches('.').split_whitespace().collect::<Vec<_>>().join(" ");
        let at = *places.entry((finding.file.clone(), finding.line, words)).or_insert(merged.len());
        match merged.get_mut(at) {
            None => merged.push(finding),
            Some(first) if first.check == finding.check || first.also.contains(&finding.check) => {}
            Some(first) => first.also.push(finding.check),
        }
    }
    merged
}
