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
use ctxkit_compact::{Compactor, Summarizer};
use ctxkit_core::{Limits, Model};
use ctxkit_providers::Dialect;
use ctxkit_replay::{Contender, Frame, Outcome, Replay, Report, RequestTable, Run};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::{inert, output, policy, recordings, threads::RowFormat};

/// The policy that every other is shown beside.
const UNMANAGED: &str = "off";
/// The policy that compacts a stored thread as its log says.
const RECORDED: &str = "recorded";
const WINDOW: u64 = 200_000;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    recordings: recordings::Args,
    /// The model's window, in tokens [default: a stored thread's own, or 200000]
    #[arg(long, value_name = "N")]
    window: Option<u64>,
    /// A policy to replay under; repeat it to compare several [default: default, or for a stored thread `recorded`]
    #[arg(long = "policy", value_name = "NAME", long_help = policy_help())]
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
    #[arg(value_parser = clap::builder::PossibleValuesParser::new(Dialect::ALL.iter().map(|it| it.name()))
        .try_map(|name| name.parse::<Dialect>()))]
    requests: Option<Dialect>,
    /// Print instead a row for each request, as `threads requests` does for a stored run
    #[arg(long, value_name = "FORMAT", conflicts_with_all = ["json", "csv", "html", "requests"])]
    rows: Option<RowFormat>,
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
    let limits = Limits::new(args.window.unwrap_or(WINDOW))?;
    let summarizer = args.summarizer.connect().await?;
    let [for_logs, for_threads] =
        ["default", RECORDED].map(|default| contenders(args, default, summarizer.as_ref()));
    let (for_logs, for_threads) = (for_logs?, for_threads?);

    let (mut runs, mut table) = (Vec::new(), RequestTable::default());
    let mut recordings = args.recordings.open().await?;
    while let Some((name, run)) = recordings.next() {
        if args.requests.is_some() && recordings.has_more() {
            anyhow::bail!("--requests takes one run, and {name} is the first of several");
        }
        if run.thread().is_none() && args.policies.iter().any(|policy| policy == RECORDED) {
            anyhow::bail!("the policy `{RECORDED}` needs a stored thread, and {name} is none");
        }
        let replay = replay_of(&run, limits, args);
        let contenders = if run.thread().is_some() { &for_threads } else { &for_logs };
        let show = |frame: Frame| match (args.requests, frame.request) {
            (Some(dialect), Ok(request)) => {
                output::json_line(dialect.encode(&request, replay.model()))
            }
            (Some(_), Err(_)) => output::line("null"),
            (None, _) => {
                if args.rows.is_some() {
                    table.add(&name, run.labels(), frame.row);
                }
                Ok(())
            }
        };
        let progress = progress(&name, run.replies().count() * contenders.len(), args);
        let outcomes = play(&replay, &run, contenders, &progress, show).await?;
        drop(progress);
        note_faults(&name, &outcomes);
        runs.push(replay.report(&name, &run, outcomes));
    }
    if let Some(format) = args.rows {
        format.print(&table)?;
    } else if args.requests.is_none() && !runs.is_empty() {
        present(&Report::new(runs), args)?;
    }
    recordings.finish()
}

fn policy_help() -> String {
    format!(
        "{}\n  {RECORDED:<18} for a stored thread, where it is the default: what its log says",
        policy::HELP
    )
}

/// A stored thread keeps its model, and unless `--window` is given its limits too.
fn replay_of(run: &Run, limits: Limits, args: &Args) -> Replay {
    let mut model = run.thread().map_or(Model::from(limits), |it| it.view().model().clone());
    if args.window.is_some_and(|window| window != model.limits.window().get()) {
        model.limits = limits;
    }
    if args.pauses { Replay::new(model).with_pauses() } else { Replay::new(model) }
}

fn contenders(
    args: &Args,
    default: &str,
    summarizer: Option<&(impl Summarizer + Clone + 'static)>,
) -> anyhow::Result<Vec<Contender>> {
    let beside = (args.requests.is_none() && args.rows.is_none()).then_some(UNMANAGED);
    let default = args.policies.is_empty().then_some(default);
    let names = beside.into_iter().chain(args.policies.iter().map(String::as_str)).chain(default);
    let contender = |name: &str| {
        if name == RECORDED {
            return Ok(Contender::recorded());
        }
        let mut compactor = Compactor::new(policy::strategy(name)?)?;
        if let Some(summarizer) = summarizer {
            compactor = compactor.with_summarizer(summarizer.clone());
        }
        Ok(Contender::new(name, compactor))
    };
    let mut seen = BTreeSet::new();
    names.filter(|name| seen.insert(*name)).map(contender).collect()
}

async fn play(
    replay: &Replay,
    run: &Run,
    contenders: &[Contender],
    progress: &ProgressBar,
    mut show: impl FnMut(Frame) -> std::io::Result<()>,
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
