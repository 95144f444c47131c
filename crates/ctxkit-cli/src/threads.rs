//! `ctxkit threads`: the stored threads.

mod measure;
mod show;

use std::{io, time::UNIX_EPOCH};

use ctxkit::Thread;
use ctxkit::thread::{FileStore, Origin, ThreadId, ThreadInfo, ThreadQuery, ThreadStore as _};
use ctxkit_replay::RequestTable;
use indicatif::HumanDuration;
pub(crate) use measure::{RowFormat, label};
use serde_json::json;

use crate::{data::Data, inert, output};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    data: Data,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// List them, the last changed first (the default)
    List(Filter),
    /// Print one, with what has left its window
    Show {
        id: String,
        /// Print tool results, rules and skills whole
        #[arg(long)]
        full: bool,
    },
    /// List those that have all these words in their title, messages, replies or tool results
    Search {
        #[arg(required = true)]
        words: Vec<String>,
        #[command(flatten)]
        filter: Filter,
    },
    /// Copy one, and print the copy's id
    Fork(measure::Fork),
    /// Start one from another agent's log, and print its id
    Import(measure::Import),
    /// Print one as a request's body or as ATIF
    Export(measure::Export),
    /// Set labels on one; KEY= removes a label
    Label {
        id: String,
        #[arg(required = true, value_name = "KEY=VALUE", value_parser = label)]
        labels: Vec<(String, String)>,
    },
    /// Print a row for each request: sizes, compaction, time and cost
    Requests {
        /// The threads [default: those that `list` gives]
        #[arg(conflicts_with_all = ["all", "limit", "labels"])]
        ids: Vec<String>,
        #[arg(long, default_value = "jsonl")]
        format: RowFormat,
        #[command(flatten)]
        filter: Filter,
    },
    /// Delete one, and the threads of its subagents
    Delete { id: String },
}

#[derive(Debug, Default, clap::Args)]
struct Filter {
    /// Include the threads of subagents
    #[arg(long)]
    all: bool,
    /// Only those with this label; repeat it for several
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = label)]
    labels: Vec<(String, String)>,
    /// At most so many
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
}

pub(crate) async fn run(args: &Args) -> anyhow::Result<()> {
    let (data, store) = (&args.data, args.data.store()?);
    match args.command.as_ref().unwrap_or(&Command::List(Filter::default())) {
        Command::List(filter) => list(&search(&store, "", filter).await?, args.json),
        Command::Search { words, filter } => {
            list(&search(&store, &words.join(" "), filter).await?, args.json)
        }
        Command::Show { id, .. } if args.json => show::json(&data.load(id).await?.thread),
        Command::Show { id, full } => show::text(&data.load(id).await?.thread, *full),
        Command::Fork(fork) => {
            let source = data.load(&fork.id).await?.thread;
            let fork = fork.of(&source)?;
            data.records()?.copy(source.id(), fork.id())?;
            return add(&store, &fork, args.json).await;
        }
        Command::Import(import) => return add(&store, &import.thread()?, args.json).await,
        Command::Export(export) => return export.run(data).await,
        Command::Label { id, labels } => {
            let thread = measure::set_labels(data, id, labels).await?;
            if args.json { output::json(thread.labels()) } else { Ok(()) }
        }
        Command::Requests { ids, format, filter } => {
            format.print(&requests(data, ids, filter).await?)
        }
        Command::Delete { id } => {
            let (id, records) = (data.find(id).await?, data.records()?);
            let deleted = delete(&store, id).await?;
            deleted.iter().try_for_each(|id| records.delete(id))?;
            match args.json {
                true => output::json(&json!({"deleted": deleted})),
                false => {
                    deleted.iter().try_for_each(|id| output::line(format_args!("deleted {id}")))
                }
            }
        }
    }?;
    Ok(())
}

/// Stores a new thread, and prints its id.
async fn add(store: &FileStore, thread: &Thread, as_json: bool) -> anyhow::Result<()> {
    store.save(thread, 0).await.map_err(output::flat)?;
    Ok(match as_json {
        true => output::json(&json!({"id": thread.id(), "origin": thread.origin()})),
        false => output::line(thread.id()),
    }?)
}

async fn requests(data: &Data, ids: &[String], filter: &Filter) -> anyhow::Result<RequestTable> {
    let mut ids = ids.to_vec();
    if ids.is_empty() {
        ids.extend(
            search(&data.store()?, "", filter).await?.iter().map(|info| info.id.to_string()),
        );
    }
    let mut table = RequestTable::default();
    for id in &ids {
        table.add_thread(&data.load(id).await?.thread);
    }
    Ok(table)
}

pub(crate) fn is_subagents(info: &ThreadInfo) -> bool {
    matches!(info.origin, Some(Origin::Subagent(_)))
}

async fn search(
    store: &FileStore,
    words: &str,
    filter: &Filter,
) -> anyhow::Result<Vec<ThreadInfo>> {
    let mut found = Vec::new();
    let mut query = ThreadQuery::default();
    query.labels.extend(filter.labels.iter().cloned());
    let all = store.list(&query).await.map_err(output::flat)?;
    for info in all.into_iter().filter(|info| filter.all || !is_subagents(info)) {
        if Some(found.len()) == filter.limit {
            break;
        }
        if words.is_empty() {
            found.push(info);
            continue;
        }
        match store.load(&info.id).await {
            Ok(loaded) if loaded.thread.has_words(words) => found.push(info),
            Ok(_) => {}
            Err(error) => output::note(format_args!("not searched: {error}")),
        }
    }
    Ok(found)
}

fn list(threads: &[ThreadInfo], as_json: bool) -> io::Result<()> {
    if as_json {
        let row = |ThreadInfo { id, title, origin, labels, changed, problem, .. }: &ThreadInfo| {
            let changed = changed.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
            json!({"id": id, "title": title, "origin": origin, "labels": labels, "changed": changed, "problem": problem})
        };
        return output::json(&threads.iter().map(row).collect::<Vec<_>>());
    }
    if threads.is_empty() {
        output::note("no threads were found");
    }
    threads.iter().try_for_each(|info| {
        let age = format!("{:#} ago", HumanDuration(info.changed.elapsed().unwrap_or_default()));
        let title = inert::brief(info.title.as_deref().unwrap_or("(untitled)"), 60);
        let remark = info.problem.as_deref().or(info.origin.as_ref().map(|it| show::origin(it).0));
        let remark = remark.map(|remark| format!(" ({remark})")).unwrap_or_default();
        let labels =
            info.labels.iter().map(|(key, value)| inert::brief(&format!("{key}={value}"), 40));
        let labels: String = labels.flat_map(|label| ["  ".into(), label]).collect();
        output::text(format_args!("{}  {age:>7}  {title}{remark}{labels}", info.id))
    })
}

/// Returns the ids of all that were deleted. A thread that is running is refused.
async fn delete(store: &FileStore, id: ThreadId) -> anyhow::Result<Vec<ThreadId>> {
    let all = store.list(&ThreadQuery::default()).await.map_err(output::flat)?;
    let _lease = store.lease(&id).await.map_err(output::flat)?;
    let (mut waiting, mut deleted) = (vec![id], Vec::new());
    while let Some(id) = waiting.pop() {
        store.delete(&id).await.map_err(output::flat)?;
        let below = Some(Origin::Subagent(id.clone()));
        waiting.extend(all.iter().filter(|it| it.origin == below).map(|it| it.id.clone()));
        deleted.push(id);
    }
    Ok(deleted)
}
