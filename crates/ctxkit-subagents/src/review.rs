mod answer;
mod diff;
mod tidy;
mod verdict;
mod wishes;

use std::{collections::HashSet, fmt::Display, sync::Arc};

use ctxkit_assemble::{Check, Diagnostic, Trust, Workspace};
use ctxkit_core::{
    Access, Llm, Share, Tokens, Tool, ToolContext, ToolOutput, ToolSpec, async_trait, quote,
};
pub use diff::InvalidDiff;
use diff::{FileDiff, MAX_PARTS, Part};
use futures::{FutureExt as _, future::join_all};
use schemars::JsonSchema;
use serde::Deserialize;
pub use verdict::{CheckRun, Finding, ReviewStatus, Verdict};
use wishes::Models;

use crate::{
    Brief, Outcome, Report, SubagentWording,
    setup::{ASSUMED_WINDOW, Setup, setters},
};

/// A child's first message is never cut, so the diff must leave it room to read other files.
const DIFF_SHARE: Share = Share::percent(40);

/// Runs a workspace's review checks on a diff. As a tool it is `review {diff}`.
///
/// Each check that applies is a child. It sees the changes in its scope, with the rules for those
/// files, and has the parent's tools that read or, if it lists `tools`, only those among them.
/// Checks run in parallel, as many at once as the [`Subagents`](crate::Subagents) allow.
///
/// ```
/// use ctxkit_assemble::{MemoryFiles, Trust, Workspace};
/// use ctxkit_core::{ToolContext, async_trait};
/// use ctxkit_subagents::{Brief, Outcome, Report, Review, ReviewStatus, Runner, Subagents};
///
/// struct Reviewer;
///
/// #[async_trait]
/// impl Runner for Reviewer {
///     async fn run(&self, _: Brief, _: ToolContext) -> Report {
///         let answer = r#"{"findings": [{"file": "db.rs", "line": 1, "message": "It panics."}]}"#;
///         Report::new(Outcome::Done, answer)
///     }
/// }
///
/// let files = MemoryFiles::from_iter([
///     (".agents/checks/panics.md", "Report each call that can panic."),
///     ("db.rs", "rows.unwrap()\n"),
/// ]);
/// let diff = "--- a/db.rs\n+++ b/db.rs\n@@ -1 +1 @@\n-rows?\n+rows.unwrap()\n";
/// // With `ctxkit::Agent`, this is `agent.tool_context()`.
/// let caller = ToolContext::default().with(Subagents::new(Reviewer));
///
/// let review = Review::new(Workspace::new(files, Trust::Trusted));
/// let verdict = futures::executor::block_on(review.run(diff, &caller))?;
/// assert_eq!(verdict.status, ReviewStatus::Findings);
/// # Ok::<(), ctxkit_subagents::InvalidDiff>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Review {
    spec: ToolSpec,
    setup: Setup,
    workspace: Workspace,
    access: Access,
    models: Option<Models>,
}

impl Review {
    /// The name that the model calls it by.
    pub const NAME: &str = "review";

    /// A review by the [checks](Workspace::checks) of `workspace`.
    pub fn new(workspace: Workspace) -> Self {
        let setup = Setup::default();
        Self {
            spec: describe(&setup.wording),
            setup,
            workspace,
            access: Access::Read,
            models: None,
        }
    }

    setters!(describe);

    /// Lets a check have the parent's tools within this access if it lists them under `tools`, for
    /// example `Access::Execute` for one that runs the tests. It is then the [access](Tool::access)
    /// of this tool too. A check that lists no tools still only reads.
    pub fn permitting(self, access: Access) -> Self {
        Self { access, ..self }
    }

    /// Sets how to get the model that a check names under `model`. Without this, a check that names
    /// another model than the usual one fails, and says so.
    pub fn with_models<F, L, E>(self, connect: impl Fn(String) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<L, E>> + Send + 'static,
        L: Llm + 'static,
        E: Display,
    {
        let erase = |connected: Result<L, E>| match connected {
            Ok(llm) => Ok(Arc::new(llm) as Arc<dyn Llm>),
            Err(error) => Err(format!("{error:#}")),
        };
        let models = Models(Arc::new(move |name| connect(name).map(erase).boxed()));
        Self { models: Some(models), ..self }
    }

    /// Reviews a unified diff for `caller`, which has the [`Subagents`](crate::Subagents). Its paths
    /// start at the workspace's folder or the repository's root, after any prefix such as `a/`.
    ///
    /// # Errors
    ///
    /// If it is no diff. A check that fails is in the verdict, and the others go on.
    pub async fn run(&self, diff: &str, caller: &ToolContext) -> Result<Verdict, InvalidDiff> {
        let files = diff::parse(diff, &self.workspace)?;
        if files.is_empty() {
            return Ok(Verdict::default());
        }
        let changed: Vec<_> = files.iter().flat_map(FileDiff::paths).collect();
        let found = self.workspace.checks(&changed);
        let runs = found.items.iter().map(|check| self.run_check(check, &files, caller));
        let (mut checks, findings): (Vec<_>, Vec<_>) = join_all(runs).await.into_iter().unzip();
        // A check that could not be read is a failure: it may have had findings.
        checks.extend(found.unread.iter().map(|Diagnostic { path, message, .. }| CheckRun {
            failure: Some(Outcome::Failed(message.clone()).to_string()),
            ..CheckRun::new(path, path)
        }));
        let lacks_trust = self.workspace.trust() == Trust::Untrusted
            && (checks.is_empty() || !found.unread.is_empty());
        Ok(Verdict::new(checks, findings.concat(), found.diagnostics, lacks_trust))
    }

    async fn run_check(
        &self,
        check: &Check,
        files: &[FileDiff],
        caller: &ToolContext,
    ) -> (CheckRun, Vec<Finding>) {
        let (mut run, mut findings) = (CheckRun::new(&check.name, &check.path), Vec::new());
        run.missing_tools = wishes::missing_tools(check, self.access, caller);
        let changed: HashSet<&str> = check.changed.iter().map(String::as_str).collect();
        let is_own = |file: &&FileDiff| file.paths().any(|path| changed.contains(path));
        let own: Vec<_> = files.iter().filter(is_own).collect();
        if let Some(path) = own.iter().find_map(|file| file.hidden(&self.workspace)) {
            let cause =
                format!("the diff hides the text of {path}: make it with `git diff --text`");
            run.failure = Some(Outcome::Failed(cause).to_string());
        }
        let setup = self.setup_for(check, caller).await;
        let briefs = setup.and_then(|setup| self.briefs(check, &own, &setup, caller));
        let briefs = briefs.unwrap_or_else(|cause| {
            run.failure = Some(Outcome::Failed(cause).to_string());
            Vec::new()
        });
        for mut report in join_all(briefs.into_iter().map(|it| self.setup.run(it, caller))).await {
            let text = std::mem::take(&mut report.text);
            if report.outcome == Outcome::Done {
                match answer::parse(&text, check, &self.workspace) {
                    Ok(found) => findings.extend(found),
                    Err(cause) => report.outcome = Outcome::Failed(cause),
                }
            }
            run.add(self.setup.bound(report, caller));
        }
        (run, findings)
    }

    /// The usual setup, on the model that the check asks for.
    async fn setup_for(&self, check: &Check, caller: &ToolContext) -> Result<Setup, String> {
        let usual = self.setup.model(caller).map(|model| &model.id);
        let Some(name) = wishes::other_model(check, usual) else { return Ok(self.setup.clone()) };
        let connected = match &self.models {
            Some(Models(connect)) => connect(name.into()).await,
            None => Err("no other model is on offer".into()),
        };
        let llm = connected.map_err(|cause| format!("it asks for the model `{name}`: {cause}"))?;
        Ok(Setup { llm: Some(llm), ..self.setup.clone() })
    }

    /// One brief, or one for each part of a diff that is too large for one window.
    fn briefs(
        &self,
        check: &Check,
        files: &[&FileDiff],
        setup: &Setup,
        caller: &ToolContext,
    ) -> Result<Vec<Brief>, String> {
        let instructions = (Some(&check.body).filter(|body| !body.is_empty()))
            .or(check.description.as_ref())
            .ok_or("the check has no instructions")?;
        let limit = setup.limits(caller).map(|limits| limits.hard_limit());
        let room = limit.unwrap_or(Tokens::new(ASSUMED_WINDOW)) * DIFF_SHARE;
        let parts = diff::parts(files.iter().copied(), room).ok_or_else(|| {
            format!("the diff needs more than {MAX_PARTS} parts of {room} tokens")
        })?;

        let mut attributes = vec![("name", &*check.name)];
        attributes.extend(check.severity.as_deref().map(|it| ("default_severity", it)));
        let mut opening = quote("check", &attributes, instructions);
        if parts.len() > 1 {
            opening.extend(["\n\n", &self.setup.wording.diff_part]);
        }
        let turns = check.front_matter.get("turn-limit");
        let turns = turns.and_then(|it| it.to_string().trim_matches('"').parse().ok());
        let budget = self.setup.budget;
        let access = if check.tools.is_some() { self.access } else { Access::Read };
        let brief = |part: &Part<'_>| {
            let prompt = format!("{opening}\n\n{}", part.text);
            let mut brief = (setup.brief(format!("check: {}", check.name), prompt))
                .about(part.paths.iter().copied())
                .with_system(self.setup.wording.check.clone())
                .with_budget(budget.with_steps(budget.steps.min(turns.unwrap_or(usize::MAX))))
                .inheriting(access)
                .without_tool(Self::NAME);
            brief.grant.only = check.tools.clone();
            brief
        };
        Ok(parts.iter().map(brief).collect())
    }

    fn report(&self, verdict: &Verdict) -> Report {
        let outcome = match verdict.failures().count() {
            0 => Outcome::Done,
            failed => Outcome::Failed(format!(
                "{failed} of {} checks gave no verdict",
                verdict.checks.len()
            )),
        };
        Report {
            usage: verdict.usage,
            spending: verdict.spending(),
            ..Report::new(outcome, verdict.to_string())
        }
    }
}

fn describe(wording: &SubagentWording) -> ToolSpec {
    ToolSpec::of::<Arguments>(Review::NAME, wording.review_tool.clone())
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    diff: String,
}

#[async_trait]
impl Tool for Review {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn access(&self) -> Access {
        self.access
    }

    async fn call(&self, arguments: &str, caller: ToolContext) -> ToolOutput {
        ToolOutput::serve(arguments, async move |Arguments { diff }| {
            let report =
                self.run(&diff, &caller).await.map_or_else(Report::failed, |it| self.report(&it));
            self.setup.bound(report, &caller).into_output(&self.setup.wording)
        })
        .await
    }
}
