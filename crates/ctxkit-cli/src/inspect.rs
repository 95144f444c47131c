//! `ctxkit inspect`: counts what a recorded run holds.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use ctxkit_replay::{Counts, Damage, Format, ReadError, Run};
use serde::Serialize;
use serde_json::Value;

use crate::{inert, output};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// A log of Claude Code, Codex or pi, an ATIF trajectory, or OpenAI Chat or Anthropic messages
    file: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Inspection<'a> {
    file: String,
    format: Option<Format>,
    #[serde(flatten)]
    counts: Counts,
    skipped_records: usize,
    skipped: &'a BTreeMap<String, usize>,
    damage: &'a [Damage],
}

pub(crate) fn run(args: &Args) -> anyhow::Result<()> {
    let run = open(&args.file)?;
    let inspection = serde_json::to_value(Inspection {
        file: args.file.display().to_string(),
        format: run.format(),
        counts: run.counts(),
        skipped_records: run.skipped().values().sum(),
        skipped: run.skipped(),
        damage: run.damage(),
    })?;
    if args.json {
        return Ok(output::json(&inspection)?);
    }
    for (key, value) in inspection.as_object().into_iter().flatten() {
        let label = key.replace('_', " ");
        match value {
            Value::String(text) => output::line(format_args!("{label:<22} {}", inert::name(text)))?,
            Value::Number(number) => output::line(format_args!("{label:<22} {number}"))?,
            _ => {}
        }
    }
    for (kind, count) in run.skipped() {
        output::line(format_args!("  {:<20} {count}", kind.escape_debug().to_string()))?;
    }
    Ok(())
}

/// Reads a recording, and warns of any damage.
pub(crate) fn open(file: &Path) -> Result<Run, ReadError> {
    let run = Run::open(file)?;
    for damage in run.damage() {
        output::note(format_args!("{}: {damage}", file.display()));
    }
    Ok(run)
}
