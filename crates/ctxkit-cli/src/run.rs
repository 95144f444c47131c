//! `ctxkit run`: works on one prompt until the model answers.

mod message;

use std::{
    io::{self, IsTerminal as _},
    path::PathBuf,
};

use ctxkit::subagents::{Outcome, Report};
use serde_json::{Value, json};

use crate::{
    output::{self, Exit},
    screen::Screen,
    session::{self, Session},
};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// What to do; what is piped in is attached to it [default: standard input, or just go on]
    prompt: Option<String>,
    /// Attach this text file or image, or for `-` standard input; repeat it for several
    #[arg(long, value_name = "FILE", requires = "prompt")]
    attach: Vec<PathBuf>,
    /// Print JSON when the run ends
    #[arg(long)]
    json: bool,
    /// Show no progress
    #[arg(long, short)]
    quiet: bool,
    #[command(flatten)]
    session: session::Args,
}

pub(crate) async fn run(args: &Args) -> anyhow::Result<()> {
    let message = message::read(args.prompt.as_deref(), &args.attach, args.session.resumes())?;
    // A pipe gets the answer alone, without what the model said on the way.
    let streams = !args.json && io::stdout().is_terminal();
    let screen = Screen::new(streams, args.quiet);
    let mut session = Session::open(&args.session, screen, Vec::new()).await?;
    session.screen.progress(&format!("thread {}", session.thread().id()));
    let report = session.turn(message).await;
    session.close().await;
    let report = report?;

    let failure = session::failure(&report.outcome).or_else(|| denials(&session));
    let printed = if args.json {
        output::json(&describe(&report, failure.as_deref(), &session))
    } else if !streams && matches!(report.outcome, Outcome::Done | Outcome::CutOff) {
        output::text(report.text.trim_end())
    } else {
        Ok(())
    };
    if report.outcome == Outcome::Done {
        session.finish_summary().await;
    }
    // The status outranks a failure to print: a closed pipe must not pass for success.
    let Some(failure) = failure else { return Ok(printed?) };
    match report.outcome {
        Outcome::Failed(_) => output::note(failure),
        _ => output::note(format_args!("{failure}; --thread {} goes on", session.thread().id())),
    }
    let status = match report.outcome {
        Outcome::Done => Exit::DENIED,
        Outcome::Cancelled => session.keyboard.terminated().unwrap_or(Exit::INTERRUPTED),
        _ => Exit::FAILED,
    };
    Err(status.into())
}

/// A model that was denied a call answers all the same, and its work may be undone.
fn denials(session: &Session) -> Option<String> {
    let mut tools = session.denied();
    tools.sort();
    tools.dedup();
    (!tools.is_empty()).then(|| format!("incomplete: calls of {} were denied", tools.join(", ")))
}

fn describe(report: &Report, failure: Option<&str>, session: &Session) -> Value {
    let outcome = match report.outcome {
        Outcome::Done if failure.is_some() => "denied",
        Outcome::Done => "done",
        Outcome::Silent => "silent",
        Outcome::CutOff => "cut_off",
        Outcome::OutOfSteps(_) => "out_of_steps",
        Outcome::OutOfTokens(_) => "out_of_tokens",
        Outcome::Cancelled => "cancelled",
        _ => "failed",
    };
    let view = session.thread().view();
    json!({
        "thread": session.thread().id(),
        "outcome": outcome,
        "error": failure,
        "text": report.text,
        "changed": report.changed,
        "denied": session.denied(),
        "proposed_memories": session.proposals.to_remember,
        "proposed_forgetting": session.proposals.to_forget,
        "handoffs": session.handoffs,
        "usage": report.usage,
        "totals": report.totals,
        "size": view.size(),
        "window": view.limits().window(),
    })
}
