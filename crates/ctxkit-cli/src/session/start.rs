//! Finds the thread that a command goes on with, and the settings to run it on.

use std::path::Path;

use anyhow::Context as _;
use ctxkit::{
    PinKind, Thread, Workspace,
    thread::{Lease, Loaded, ThreadId, ThreadQuery, ThreadStore as _},
};

use super::args::Args;
use crate::{
    data::Data,
    model, output,
    settings::{Record, Settings, SettingsFile},
};

pub(super) struct Start {
    /// What to store beside the thread.
    pub(super) record: Record,
    pub(super) stored: Option<Stored>,
}

/// A stored thread that no other command is running.
pub(super) struct Stored {
    pub(super) loaded: Loaded,
    pub(super) lease: Lease,
    /// The folder that it worked in until now, if that is another.
    pub(super) moved_from: Option<String>,
}

impl Start {
    pub(super) async fn find(args: &Args, file: &SettingsFile) -> anyhow::Result<Self> {
        let folder = Path::new(".").canonicalize()?;
        let here = folder.display().to_string();
        let (flags, defaults) = (args.settings.clone().anchored(&folder), file.defaults()?);
        let id = match &args.thread {
            Some(name) => args.data.find(name).await?,
            None if args.latest => latest(&args.data, &here).await?,
            None => {
                let record = Record::new(here, args.trust, flags.over(defaults));
                return Ok(Self { record, stored: None });
            }
        };
        let lease = args.data.store()?.lease(&id).await.map_err(output::flat)?;
        let loaded = args.data.load(id.as_str()).await?;
        let mut record = match args.data.records()?.get(&id)? {
            Some(record) => record,
            None => inferred(&loaded.thread, &here, defaults.clone()),
        };

        let moved_from = Some(record.folder.clone()).filter(|there| *there != here);
        if let Some(there) = &moved_from {
            anyhow::ensure!(
                args.move_here,
                "thread {id} works in {there}, and this is {here}: go there, or pass --move-here"
            );
            // Both were given for the other folder.
            record.trust = None;
            record.settings.tools.root = None;
        }
        let settings = record.resumed(flags, defaults)?;
        let record = Record::new(here, args.trust.or(record.trust), settings);
        Ok(Self { record, stored: Some(Stored { loaded, lease, moved_from }) })
    }
}

/// The current folder, or with `--root` a folder above it in which the current one is worked on.
pub(super) fn workspace(data: &Data, record: &Record) -> anyhow::Result<Workspace> {
    let here = Path::new(".");
    let Some(root) = &record.settings.tools.root else {
        return data.workspace_trusted_if(here, record.trust);
    };
    let root = root.canonicalize().with_context(|| format!("--root {}", root.display()))?;
    let folder = here.canonicalize()?;
    let below = folder
        .strip_prefix(&root)
        .ok()
        .with_context(|| format!("--root {} does not hold the current folder", root.display()))?;
    let workspace = data.workspace_trusted_if(&root, record.trust)?;
    let workspace = workspace.with_working_folder(below).map_err(output::flat)?;
    Ok(workspace.with_memories(data.memories(here)?))
}

/// The thread of this folder that changed last.
async fn latest(data: &Data, folder: &str) -> anyhow::Result<ThreadId> {
    let records = data.records()?;
    for info in data.store()?.list(&ThreadQuery::default()).await.map_err(output::flat)? {
        match records.get(&info.id) {
            Ok(Some(record)) if record.folder == folder => return Ok(info.id),
            Ok(_) => {}
            Err(error) => output::note(format_args!("{error:#}")),
        }
    }
    anyhow::bail!("no thread has worked in {folder}: `ctxkit threads list` shows all threads")
}

/// What a thread without a record says of itself: its model, and the folder that the model was told.
fn inferred(thread: &Thread, here: &str, mut settings: Settings) -> Record {
    let view = thread.view();
    let environment = view.pins().filter(|pin| pin.kind == PinKind::Environment);
    let mut lines = environment.flat_map(|pin| pin.text.lines());
    let told = lines.find_map(|line| line.strip_prefix("Working folder: "));
    let folder = told.filter(|folder| Path::new(folder).is_absolute()).unwrap_or(here);
    if let Some(name) = model::Name::of(&view.model().id) {
        settings.model = model::Args::named(name).over(settings.model);
    }
    Record::new(folder.into(), None, settings)
}
