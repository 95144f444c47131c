//! The user's settings file. It is never read from a project, which could otherwise trust itself.

use std::{
    collections::BTreeMap,
    env,
    path::{self, Path, PathBuf},
};

use anyhow::{Context as _, anyhow};
use serde::{Deserialize, Serialize};
use toml::Spanned;

use super::{Grants, Settings};
use crate::{input, model};

const MODEL_VARIABLE: &str = "CTXKIT_MODEL";

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct SettingsFile {
    /// The folders that need no `--trust`, with all below them.
    #[serde(default)]
    trusted: Vec<PathBuf>,
    #[serde(flatten)]
    pub(crate) grants: Grants,
    #[serde(flatten)]
    defaults: Settings,
    /// The `mcp.json` beside the file, if there is one.
    #[serde(skip)]
    pub(crate) servers: Option<PathBuf>,
}

impl SettingsFile {
    /// Reads the file that the user named, or else the usual one, which may be missing.
    pub(crate) fn open(named: Option<&Path>) -> anyhow::Result<Self> {
        let usual = || Some(dirs::config_dir()?.join("ctxkit").join("settings.toml"));
        let Some(path) = named.map(Into::into).or_else(usual) else { return Ok(Self::default()) };
        let file = match named.is_some() || path.exists() {
            true => Self::parse(&input::read(&path)?, &path)?,
            false => Self::default(),
        };
        let path = path::absolute(path)?;
        let folder = path.parent().unwrap_or(&path);
        Ok(Self {
            trusted: file.trusted.iter().map(|it| input::anchored(it, folder)).collect(),
            grants: file.grants,
            defaults: file.defaults.anchored(folder),
            servers: Some(folder.join("mcp.json")).filter(|it| it.exists()),
        })
    }

    /// The settings of a new thread, where no flag says otherwise.
    pub(crate) fn defaults(&self) -> anyhow::Result<Settings> {
        let mut defaults = self.defaults.clone();
        if let Some(name) = env::var(MODEL_VARIABLE).ok().filter(|it| !it.trim().is_empty()) {
            let name = name.parse().map_err(|advice| anyhow!("{MODEL_VARIABLE}: {advice}"))?;
            defaults.model = model::Args::named(name).over(defaults.model);
        }
        Ok(defaults)
    }

    /// Whether the project whose root has this canonical path is trusted.
    pub(crate) fn trusts(&self, root: &Path) -> bool {
        self.trusted.iter().filter_map(|it| it.canonicalize().ok()).any(|it| root.starts_with(it))
    }

    /// An error names its line and never quotes it, since a header may hold a key.
    fn parse(text: &str, path: &Path) -> anyhow::Result<Self> {
        let place = |offset: usize| {
            let line = text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1;
            format!("{}:{line}", path.display())
        };
        let entries: BTreeMap<Spanned<String>, toml::Value> =
            toml::from_str(text).map_err(|error| {
                anyhow!("{}: {}", place(error.span().map_or(0, |it| it.start)), error.message())
            })?;

        // Serde can neither refuse an unknown key of a flattened struct nor name a faulty one.
        let known = serde_json::to_value(Self::default())?;
        let mut table = toml::Table::new();
        for (key, value) in entries {
            let (place, written) = (place(key.span().start), key.get_ref());
            let name = written.to_ascii_lowercase().replace('_', "-");
            anyhow::ensure!(
                known.get(&name).is_some(),
                "{place}: `{written}` is no setting: a key is `trusted`, or is named as a flag of \
                 `ctxkit chat --help`"
            );
            let alone = toml::Table::from_iter([(name, value)]);
            if let Err(error) = alone.clone().try_into::<Self>() {
                anyhow::bail!("{place}: `{written}`: {}", error.message());
            }
            table.extend(alone);
        }
        table.try_into().with_context(|| path.display().to_string())
    }
}
