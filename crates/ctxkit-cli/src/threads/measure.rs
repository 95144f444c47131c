//! The subcommands of `ctxkit threads` that serve experiments: labels, rows, exports and imports.

use std::path::PathBuf;

use anyhow::Context as _;
use ctxkit::{
    Limits, Thread,
    compact::RequestRow,
    thread::{EntryId, ThreadStore as _},
};
use ctxkit_providers::Dialect;
use ctxkit_replay::RequestTable;

use crate::{data::Data, output, recordings};

/// A model that goes on with an imported thread brings its own window.
const IMPORT_WINDOW: u64 = 200_000;

#[derive(Debug, clap::Args)]
pub(super) struct Fork {
    pub(super) id: String,
    /// Copy only what comes before this entry, as `show` numbers it
    #[arg(long, value_name = "ENTRY")]
    at: Option<EntryId>,
    /// Copy only what comes before the model's Nth reply, as `requests` numbers it
    #[arg(long, value_name = "N", conflicts_with = "at")]
    step: Option<usize>,
    /// Undo all clearing and summaries in the copy
    #[arg(long)]
    uncompacted: bool,
}

#[derive(Debug, clap::Args)]
pub(super) struct Import {
    /// Another agent's log; FILE#3 is the third run of a file
    file: PathBuf,
    /// Take only what comes before the model's Nth reply
    #[arg(long, value_name = "N")]
    step: Option<usize>,
}

#[derive(Debug, clap::Args)]
pub(super) struct Export {
    id: String,
    /// `atif` for the whole run, or a dialect for the next request's body
    #[arg(long, value_name = "FORMAT", value_parser = formats())]
    format: String,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub(crate) enum RowFormat {
    Jsonl,
    Csv,
}

impl RowFormat {
    pub(crate) fn print(self, table: &RequestTable) -> std::io::Result<()> {
        match self {
            Self::Jsonl => table.to_json_lines().lines().try_for_each(output::json_line),
            Self::Csv => output::text(table.to_csv().trim_end_matches('\n')),
        }
    }
}

impl Fork {
    pub(super) fn of(&self, source: &Thread) -> anyhow::Result<Thread> {
        let at = match self.step {
            Some(step) => {
                let rows = RequestRow::all(source);
                let row = rows.iter().find(|row| row.request == step);
                row.with_context(|| {
                    format!("there is no step {step}: the thread has {}", rows.len())
                })?
                .entry
            }
            None => self.at,
        };
        Ok(match at {
            _ if self.uncompacted => source.fork_uncompacted(at)?,
            Some(at) => source.fork_at(at)?,
            None => source.fork()?,
        })
    }
}

impl Import {
    pub(super) fn thread(&self) -> anyhow::Result<Thread> {
        let (runs, file) = (recordings::read(&self.file)?, self.file.display());
        let [(name, run)] = &*runs else {
            anyhow::bail!("{file} has {} runs: name one, such as {file}#1", runs.len());
        };
        let mut thread = run.to_thread(Limits::new(IMPORT_WINDOW)?, self.step)?;
        thread.set_label("source", name);
        Ok(thread)
    }
}

impl Export {
    pub(super) async fn run(&self, data: &Data) -> anyhow::Result<()> {
        let thread = data.load(&self.id).await?.thread;
        Ok(match self.format.parse() {
            Ok(dialect) => output::json_line(ctxkit_replay::to_body(&thread, dialect)?),
            Err(_) => output::json(&ctxkit_replay::to_atif(&thread)),
        }?)
    }
}

fn formats() -> clap::builder::PossibleValuesParser {
    Dialect::ALL.iter().map(|dialect| dialect.name()).chain(["atif"]).collect::<Vec<_>>().into()
}

/// Reads `KEY=VALUE`.
pub(crate) fn label(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) =
        text.split_once('=').filter(|(key, _)| !key.is_empty()).ok_or("write KEY=VALUE")?;
    Ok((key.into(), value.into()))
}

pub(super) async fn set_labels(
    data: &Data,
    name: &str,
    labels: &[(String, String)],
) -> anyhow::Result<Thread> {
    let (store, id) = (data.store()?, data.find(name).await?);
    // The command that is running the thread could no longer save it.
    let _lease = store.lease(&id).await.map_err(output::flat)?;
    let mut thread = data.load(id.as_str()).await?.thread;
    let saved = thread.position();
    labels.iter().for_each(|(key, value)| thread.set_label(key, value));
    store.save(&thread, saved).await.map_err(output::flat)?;
    Ok(thread)
}
