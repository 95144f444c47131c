//! `ctxkit replay`: replays recorded runs under policies.

mod summarizer;
mod table;

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::PathBuf,
};

use anyhow::Context as _;
use clap::{builder::TypedValueParser as _, error::ErrorKind};
use ctxkit_compact::Compactor;
use ctxkit_core::Limits;
use ctxkit_providers::Dialect;
use ctxkit_replay::{Contender, Frame, Outcome, Replay, Report, Run};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::{inert, output, policy, recordings};

/// The policy that every other is shown beside.
const UNMANAGED: &str = "off";

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    recordings: recordings::Args,
    /// The model's window, in tokens
    #[arg(long, value_name = "N", default_value_t = 200_000)]
    window: u64,
    /// A policy to replay under; repeat it to compare several
    #[arg(long = "policy", value_name = "NAME", default_value = "default", long_help = policy::HELP)]
    policies: Vec<String>,
    /// Print JSON, by request and in total
    #[arg(long)]
    json: bool,
    /// Also write a CSV file, by request and in total
    #[arg(long, value_name = "OUT")]
    csv: Option<PathBuf>,
    /// Also write a page that draws each run
    #[arg(long, value_name = "OUT")]
    html: Option<PathBuf>,
    /// Print instead the request before each recorded reply, one a line; `null` if it cannot fit
    #[arg(long, value_name = "DIALECT", conflicts_with_all = ["json", "csv", "html"])]
    #[arg(value_parser = clap::builder::PossibleValuesParser::new(["openai-chat", "anthropic"])
        .try_map(|name| name.parse::<Dialect>()))]
    requests: Option<Dialect>,
    /// Let the prompt cache expire in recorded pauses of over five minutes
    #[arg(long)]
    pauses: bool,
    #[command(flatten)]
    summarizer: summarizer::Args,
}

pub(crate) async fn run(args: &Args) -> anyhow::Result<()> {
    if args.requests.is_some() && (args.recordings.are_several() || args.policies.len() > 1) {
        clap::Error::raw(ErrorKind::ArgumentConflict, "--requests takes one run and one policy\n")
            .exit();
    }
    let replay = Replay::new(Limits::new(args.window)?);
    let replay = if args.pauses { replay.with_pauses() } else { replay };
    let contenders = contenders(args).await?;

    let mut runs = Vec::new();
    let mut recordings = args.recordings.open()?;
    while let Some((name, run)) = recordings.next().await {
        if args.requests.is_some() && recordings.has_more() {
            anyhow::bail!("--requests takes one run, and {name} is the first of several");
        }
        let show = |frame: Frame| match (args.requests, frame.request) {
            (Some(dialect), Ok(request)) => {
                output::json_line(dialect.encode(&request, replay.model()))
            }
            (Some(_), Err(_)) => output::line("null"),
            (None, _) => Ok(()),
        };
        let progress = progress(&name, run.replies().count() * contenders.len(), args);
        let outcomes = play(&replay, &run, &contenders, &progress, show).await?;
        drop(progress);
        note_faults(&name, &outcomes);
        runs.push(replay.report(&name, &run, outcomes));
    }
    if args.requests.is_none() && !runs.is_empty() {
        present(&Report::new(runs), args)?;
    }
    recordings.finish()
}

async fn contenders(args: &Args) -> anyhow::Result<Vec<Contender>> {
    let beside = args.requests.is_none().then_some(UNMANAGED);
    let mut seen = BTreeSet::new();
    let names = beside.into_iter().chain(args.policies.iter().map(String::as_str));
    let compactors: Vec<_> = (names.filter(|name| seen.insert(*name)))
        .map(|name| anyhow::Ok((name, Compactor::new(policy::strategy(name)?)?)))
        .collect::<Result<_, _>>()?;
    let summarizer = args.summarizer.connect().await?;
    let contenders = compactors.into_iter().map(|(name, compactor)| match &summarizer {
        Some(summarizer) => Contender::new(name, compactor.with_summarizer(summarizer.clone())),
        None => Contender::new(name, compactor),
    });
    Ok(contenders.collect())
}

async fn play(
    replay: &Replay,
    run: &Run,
    contenders: &[Contender],
    progress: &ProgressBar,
    show: impl Fn(Frame) -> std::io::Result<()>,
) -> anyhow::Result<Vec<Outcome>> {
    let mut outcomes = Vec::new();
    for contender in contenders {
        let mut playback = replay.play(run, contender);
        while let Some(frame) = playback.advance().await? {
            show(frame)?;
            progress.inc(1);
        }
        outcomes.push(playback.into_outcome());
    }
    Ok(outcomes)
}

/// A bar on standard error, if that is a terminal and no requests are being printed over it.
fn progress(name: &str, requests: usize, args: &Args) -> ProgressBar {
    if args.requests.is_some() && std::io::IsTerminal::is_terminal(&std::io::stdout()) {
        return ProgressBar::hidden();
    }
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} requests  {wide_msg}");
    ProgressBar::new(requests as u64)
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_message(inert::name(name))
        .with_finish(ProgressFinish::AndClear)
}

/// Every policy meets much the same faults of a recording, so each is told once.
fn note_faults(name: &str, outcomes: &[Outcome]) {
    let mut repairs = BTreeMap::new();
    for (&kind, &times) in outcomes.iter().flat_map(|outcome| &outcome.repairs) {
        repairs.entry(kind).and_modify(|most| *most = times.max(*most)).or_insert(times);
    }
    for (kind, times) in repairs {
        output::note(format_args!("{name}: repaired: {kind} ({times})"));
    }
    for Outcome { total, warnings, .. } in outcomes {
        for warning in warnings {
            output::note(format_args!("{name}: policy `{}`: {warning}", total.policy));
        }
    }
}

fn present(report: &Report, args: &Args) -> anyhow::Result<()> {
    let write = |path: &PathBuf, text: String| {
        fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))
    };
    args.csv.iter().try_for_each(|path| write(path, report.to_csv()))?;
    args.html.iter().try_for_each(|path| write(path, report.to_html()))?;
    Ok(if args.json { output::json(report) } else { table::print(report) }?)
}
