//! `ctxkit memories`: what is remembered for a project.

use std::{io, path::PathBuf};

use ctxkit::assemble::{Memory, MemoryError};

use crate::{data::Data, inert, output};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// A folder of the project whose memories these are
    #[arg(long, default_value = ".", global = true)]
    dir: PathBuf,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    data: Data,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// List them, oldest first (the default)
    List,
    /// Print one in full
    Show { id: u64 },
    /// List those that have all these words
    Search {
        #[arg(required = true)]
        words: Vec<String>,
    },
    /// Remember something
    Add {
        #[arg(required = true)]
        text: Vec<String>,
    },
    /// Forget one
    Delete { id: u64 },
}

pub(crate) fn run(args: &Args) -> anyhow::Result<()> {
    let memories = args.data.memories(&args.dir)?;
    let (deed, memory) = match args.command.as_ref().unwrap_or(&Command::List) {
        Command::List => return Ok(list(&memories.list().map_err(advise)?, args.json)?),
        Command::Search { words } => {
            let found = memories.search(&words.join(" ")).map_err(advise)?;
            return Ok(list(&found, args.json)?);
        }
        &Command::Show { id } => (None, memories.get(id)),
        Command::Add { text } => (Some("saved"), memories.save(&text.join(" "))),
        &Command::Delete { id } => (Some("deleted"), memories.delete(id)),
    };
    let memory = memory.map_err(advise)?;
    Ok(match deed {
        _ if args.json => output::json(&memory),
        Some(deed) => output::text(format_args!("{deed} {}: {}", memory.id, memory.text)),
        None => output::text(&memory.text),
    }?)
}

fn list(memories: &[Memory], as_json: bool) -> io::Result<()> {
    if as_json {
        return output::json(&memories);
    }
    if memories.is_empty() {
        output::note("no memories were found for this project");
    }
    for Memory { id, text, saved, folder, .. } in memories {
        let day = saved.as_deref().unwrap_or("undated");
        let place = folder.as_ref().map(|it| format!("(in {it}) ")).unwrap_or_default();
        output::line(format_args!("{id:>3}  {day:<10}  {}", inert::brief(&(place + text), 100)))?;
    }
    Ok(())
}

fn advise(error: MemoryError) -> anyhow::Error {
    match error {
        MemoryError::NotFound(_) => anyhow::anyhow!("{error}: `ctxkit memories` shows the ids"),
        _ => output::flat(error),
    }
}
