//! Where threads and memories are kept, and the workspace that shows them.

use std::path::{Path, PathBuf};

use anyhow::Context as _;
use ctxkit::{
    Trust, Workspace,
    assemble::Memories,
    thread::{FileStore, Loaded, ThreadId, ThreadStore as _},
};

use crate::{
    output,
    settings::{Records, SettingsFile},
};

#[derive(Debug, clap::Args)]
pub(crate) struct Data {
    /// Where threads and memories are kept [default: `ctxkit` in your data folder]
    #[arg(long, value_name = "DIR", env = "CTXKIT_DATA_DIR", global = true)]
    data_dir: Option<PathBuf>,
    /// Your defaults and trusted folders [default: ctxkit/settings.toml in your config folder]
    #[arg(long = "settings", value_name = "FILE", env = "CTXKIT_SETTINGS", global = true)]
    settings_file: Option<PathBuf>,
}

impl Data {
    fn folder(&self) -> anyhow::Result<PathBuf> {
        let folder = self.data_dir.clone().or_else(|| Some(dirs::data_dir()?.join("ctxkit")));
        folder.context("you have no data folder: name one with --data-dir")
    }

    pub(crate) fn store(&self) -> anyhow::Result<FileStore> {
        Ok(FileStore::new(self.folder()?.join("threads")))
    }

    pub(crate) fn proxy_folder(&self) -> anyhow::Result<PathBuf> {
        Ok(self.folder()?.join("proxy"))
    }

    pub(crate) fn records(&self) -> anyhow::Result<Records> {
        Ok(Records(self.folder()?.join("thread-settings")))
    }

    pub(crate) fn settings(&self) -> anyhow::Result<SettingsFile> {
        SettingsFile::open(self.settings_file.as_deref())
    }

    pub(crate) fn memories(&self, dir: &Path) -> anyhow::Result<Memories> {
        Memories::open(self.folder()?.join("memories"), dir).map_err(output::flat)
    }

    /// The folder `dir`, with the user's own guidance and memories. Without `--trust`, it is trusted
    /// only if the settings file says so.
    pub(crate) fn workspace(&self, dir: &Path, has_trust_flag: bool) -> anyhow::Result<Workspace> {
        self.workspace_trusted_if(dir, has_trust_flag.then_some(true))
    }

    /// Like [`workspace`](Self::workspace), for a flag that can also deny trust.
    pub(crate) fn workspace_trusted_if(
        &self,
        dir: &Path,
        flag: Option<bool>,
    ) -> anyhow::Result<Workspace> {
        let open = |trust| Workspace::open(dir, trust).map_err(output::flat);
        let (mut workspace, file) = (open(Trust::Untrusted)?, self.settings()?);
        if flag.unwrap_or_else(|| workspace.root().is_some_and(|root| file.trusts(root))) {
            workspace = open(Trust::Trusted)?;
        }
        if let Some(home) = dirs::home_dir().filter(|home| home.is_dir()) {
            workspace = workspace.with_home(home).map_err(output::flat)?;
        }
        Ok(workspace.with_memories(self.memories(dir)?))
    }

    /// The thread that has this id, or is the only one whose id starts so.
    pub(crate) async fn find(&self, name: &str) -> anyhow::Result<ThreadId> {
        const ADVICE: &str = "`ctxkit threads list` shows the ids";
        let wanted: ThreadId =
            name.parse().ok().with_context(|| format!("`{name}` is no thread id: {ADVICE}"))?;
        let store = self.store()?;
        if store.path(&wanted).exists() {
            return Ok(wanted);
        }
        store.find(&wanted).await.map_err(|error| anyhow::anyhow!("{error}: {ADVICE}"))
    }

    /// Loads what [`find`](Self::find) finds.
    pub(crate) async fn load(&self, name: &str) -> anyhow::Result<Loaded> {
        let id = self.find(name).await?;
        let loaded = self.store()?.load(&id).await.map_err(output::flat)?;
        if loaded.torn.is_some() {
            output::note(format_args!("{id}: its last write did not finish, and is left out"));
        }
        Ok(loaded)
    }
}
