//! Where and how each thread ran, so that it resumes the same way.

use std::{
    fs,
    io::{self, Write as _},
    path::PathBuf,
};

use anyhow::Context as _;
use ctxkit::thread::ThreadId;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tempfile::NamedTempFile;

use super::Settings;

/// The flags whose values can hold a secret, each with the signs that one does.
const MAY_BE_SECRET: [(&str, &[&str]); 3] = [
    ("base-url", &["@", "?"]),
    ("second-base-url", &["@", "?"]),
    ("header", &["auth", "bearer", "cookie", "credential", "key", "password", "secret", "token"]),
];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Record {
    /// The folder that the thread works in. A name that is not Unicode is stored lossily.
    pub(crate) folder: String,
    /// What `--trust` said, if it was given.
    pub(crate) trust: Option<bool>,
    pub(crate) settings: Settings,
    /// The flags that are missing from `settings`, because their values may hold a secret.
    #[serde(default)]
    withheld: Vec<String>,
}

impl Record {
    pub(crate) fn new(folder: String, trust: Option<bool>, settings: Settings) -> Self {
        Self { folder, trust, settings, withheld: Vec::new() }
    }

    /// The settings to resume with. `defaults` may only supply what was withheld: a later change
    /// to the settings file must not send a thread to another server.
    pub(crate) fn resumed(&self, flags: Settings, defaults: Settings) -> anyhow::Result<Settings> {
        let mut own = self.settings.clone();
        if !self.withheld.is_empty() {
            own.model = own.model.over(defaults.model);
            own.second = own.second.over(defaults.second);
        }
        let names_a_model = flags.model.names_a_model();
        let settings = flags.over(own);
        let given = serde_json::to_value(&settings)?;
        match self.withheld.iter().find(|flag| given[flag].is_null()) {
            Some(flag) if !names_a_model => anyhow::bail!(
                "this thread ran with a --{flag} that may hold a secret, so it was not stored: \
                 give it again"
            ),
            _ => Ok(settings),
        }
    }

    fn without_secrets(&self) -> serde_json::Result<Value> {
        let mut stored = serde_json::to_value(self)?;
        let mut withheld = Vec::new();
        for (flag, signs) in MAY_BE_SECRET {
            let value = &mut stored["settings"][flag];
            let text = value.to_string().to_lowercase();
            if signs.iter().any(|sign| text.contains(sign)) {
                *value = Value::Null;
                withheld.push(flag);
            }
        }
        stored["withheld"] = withheld.into();
        Ok(stored)
    }
}

/// A folder with one file for each thread, private to the user.
#[derive(Clone, Debug)]
pub(crate) struct Records(pub(crate) PathBuf);

impl Records {
    /// `None` for a thread of release 0.1.0, of a subagent or of another program.
    pub(crate) fn get(&self, id: &ThreadId) -> anyhow::Result<Option<Record>> {
        let path = self.path(id);
        let read = || match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            bytes => anyhow::Ok(Some(serde_json::from_slice(&bytes?)?)),
        };
        read().with_context(|| format!("cannot read the settings of {id} in {}", path.display()))
    }

    pub(crate) fn put(&self, id: &ThreadId, record: &Record) -> anyhow::Result<()> {
        let bytes = serde_json::to_vec(&record.without_secrets()?)?;
        self.write(id, &bytes)
    }

    /// Gives a fork the record of its source.
    pub(crate) fn copy(&self, source: &ThreadId, fork: &ThreadId) -> anyhow::Result<()> {
        match fs::read(self.path(source)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            bytes => self.write(fork, &bytes?),
        }
    }

    pub(crate) fn delete(&self, id: &ThreadId) -> anyhow::Result<()> {
        match fs::remove_file(self.path(id)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed.with_context(|| format!("cannot delete the settings of {id}")),
        }
    }

    fn write(&self, id: &ThreadId, bytes: &[u8]) -> anyhow::Result<()> {
        let write = || {
            let mut folders = fs::DirBuilder::new();
            #[cfg(unix)]
            std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
            folders.recursive(true).create(&self.0)?;
            let mut file = NamedTempFile::new_in(&self.0)?;
            file.write_all(bytes)?;
            file.as_file().sync_all()?;
            file.persist(self.path(id)).map(drop).map_err(io::Error::from)
        };
        write().with_context(|| format!("cannot write to {}", self.0.display()))
    }

    fn path(&self, id: &ThreadId) -> PathBuf {
        self.0.join(format!("{id}.json"))
    }
}
