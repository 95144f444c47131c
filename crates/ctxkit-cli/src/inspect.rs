//! `ctxkit inspect`: counts what recorded runs hold.

use std::collections::BTreeMap;

use ctxkit_replay::{Counts, Damage, Format, Run};
use serde::Serialize;
use serde_json::Value;

use crate::{inert, output, recordings};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    recordings: recordings::Args,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// One run, or the total of several.
#[derive(Default, Serialize)]
struct Inspection {
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<String>,
    /// Null for runs of different formats.
    format: Option<Format>,
    runs: usize,
    #[serde(flatten)]
    counts: Counts,
    skipped_records: usize,
    skipped: BTreeMap<String, usize>,
    damage: Vec<Damage>,
    labels: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    by_run: Vec<Self>,
}

impl Inspection {
    fn of(name: String, run: &Run) -> Self {
        Self {
            file: Some(name),
            format: run.format(),
            runs: 1,
            counts: run.counts(),
            skipped_records: run.skipped().values().sum(),
            skipped: run.skipped().clone(),
            damage: run.damage().to_vec(),
            labels: run.labels().clone(),
            by_run: Vec::new(),
        }
    }

    fn total(by_run: Vec<Self>) -> Self {
        let mut skipped = BTreeMap::<String, usize>::new();
        for (kind, count) in by_run.iter().flat_map(|run| &run.skipped) {
            *skipped.entry(kind.clone()).or_default() += count;
        }
        let format = by_run.first().and_then(|first| first.format);
        Self {
            format: format.filter(|_| by_run.iter().all(|run| run.format == format)),
            runs: by_run.len(),
            counts: by_run.iter().map(|run| run.counts).sum(),
            skipped_records: skipped.values().sum(),
            skipped,
            damage: by_run.iter().flat_map(|run| run.damage.clone()).collect(),
            by_run,
            ..Self::default()
        }
    }
}

pub(crate) async fn run(args: &Args) -> anyhow::Result<()> {
    let (mut recordings, mut by_run) = (args.recordings.open().await?, Vec::new());
    while let Some((name, run)) = recordings.next() {
        by_run.push(Inspection::of(name, &run));
    }
    let inspection = if by_run.len() > 1 { Some(Inspection::total(by_run)) } else { by_run.pop() };
    match inspection {
        Some(inspection) if args.json => output::json(&inspection)?,
        Some(inspection) => print(&inspection)?,
        None => {}
    }
    recordings.finish()
}

fn print(inspection: &Inspection) -> std::io::Result<()> {
    for (key, value) in serde_json::to_value(inspection)?.as_object().into_iter().flatten() {
        let label = key.replace('_', " ");
        match value {
            Value::String(text) => output::line(format_args!("{label:<22} {}", inert::name(text)))?,
            Value::Number(number) => output::line(format_args!("{label:<22} {number}"))?,
            _ => {}
        }
    }
    for (kind, count) in &inspection.skipped {
        output::line(format_args!("  {:<20} {count}", inert::name(kind)))?;
    }
    for (key, value) in &inspection.labels {
        output::line(format_args!("label {:<16} {}", inert::name(key), inert::name(value)))?;
    }
    Ok(())
}
