//! `ctxkit review`: runs the review checks on a diff.

use std::path::{Path, PathBuf};

use ctxkit::{
    Agent, Trust, Workspace,
    subagents::{Review, ReviewStatus, Subagents, Verdict},
};
use ctxkit_tools::{FileTools, GitChanges, GitError, Secrets};
use serde::Serialize;

use crate::{
    data::Data,
    inert, input, model,
    output::{self, Exit},
    screen::Screen,
};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Review all since this branch or commit and HEAD parted, committed or not
    #[arg(long, value_name = "REF", default_value = "HEAD")]
    base: String,
    /// Review this unified diff instead, or for `-` standard input
    #[arg(long, value_name = "FILE", conflicts_with = "base")]
    diff: Option<PathBuf>,
    /// Run the checks of this folder's whole repository, and let its rules instruct the model
    #[arg(long)]
    trust: bool,
    /// How many checks run at once
    #[arg(long, value_name = "N", default_value_t = Subagents::AT_ONCE)]
    jobs: usize,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Show no progress
    #[arg(long, short)]
    quiet: bool,
    #[command(flatten)]
    data: Data,
    #[command(flatten, next_help_heading = "Model")]
    model: model::Args,
}

#[derive(Serialize)]
struct Printed<'a> {
    #[serde(flatten)]
    verdict: &'a Verdict,
    untracked: &'a [String],
}

pub(crate) async fn run(args: &Args) -> anyhow::Result<()> {
    let workspace = args.data.workspace(Path::new("."), args.trust)?;
    let is_trusted = workspace.trust() == Trust::Trusted;
    let (diff, untracked) = match &args.diff {
        Some(file) => (input::read(file)?, Vec::new()),
        None => changes(&args.base).await.map(|it| (it.diff, it.untracked))?,
    };
    if !untracked.is_empty() {
        let paths = inert::brief(&untracked.join(", "), 200);
        output::note(format_args!("not reviewed until you `git add` them: {paths}"));
    }
    // With nothing to review, no model is needed.
    let has_changes = !diff.trim().is_empty();
    let verdict =
        if has_changes { review(&diff, workspace, args).await? } else { Verdict::default() };
    verdict.diagnostics.iter().for_each(output::note);

    let printed = match args.json {
        true => output::json(&Printed { verdict: &verdict, untracked: &untracked }),
        false => output::text(&verdict),
    };
    if has_changes && !is_trusted {
        output::note("this folder is not trusted, so its checks did not run: pass --trust");
    }
    // The status outranks a failure to print: a closed pipe must not pass for a clean review.
    match verdict.status {
        ReviewStatus::Clean | ReviewStatus::NoChanges => Ok(printed?),
        ReviewStatus::Untrusted => Err(Exit::UNCHECKED.into()),
        ReviewStatus::NoChecks => {
            output::note(
                "no check applies to these changes: write one in .agents/checks/, \
                or widen the `globs` of one that is there",
            );
            Err(Exit::UNCHECKED.into())
        }
        _ => Err(Exit::FAILED.into()),
    }
}

/// The changes below the current folder.
async fn changes(base: &str) -> anyhow::Result<GitChanges> {
    GitChanges::read(".", base).await.map_err(|error| {
        let advice = match error {
            GitError::NoBase { .. } => "name a commit with --base",
            _ => "you can give a diff with --diff instead",
        };
        anyhow::anyhow!("{}; {advice}", inert::brief(&error.to_string(), 400))
    })
}

async fn review(diff: &str, workspace: Workspace, args: &Args) -> anyhow::Result<Verdict> {
    let screen = Screen::new(false, args.quiet);
    let showing = screen.clone();
    let model = args.model.clone().over(args.data.settings()?.defaults()?.model);
    let secrets = Secrets::new().hiding(model.key_variable());
    let tools = FileTools::new(&workspace).read_only();
    let mut agent = Agent::builder(model.connect().await?)
        .workspace(workspace.clone())
        .tools(tools.into_iter().map(|tool| secrets.guard(tool)))
        .store(args.data.store()?)
        .subagent_limits(1, args.jobs)
        .on_event(move |event| showing.show(event))
        .build()?;
    let review = Review::new(workspace).with_models(move |name| {
        let model = model.for_check(&name);
        async move { model.connect().await }
    });
    let verdict = review.run(diff, &agent.tool_context()).await;
    screen.clear();
    for memory in agent.conversation_mut().take_proposals() {
        output::note(format_args!(
            "a check proposes a memory (`ctxkit memories add` saves it): {memory}"
        ));
    }
    Ok(verdict?)
}
