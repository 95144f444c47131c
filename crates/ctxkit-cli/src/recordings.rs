//! The recorded runs that the user names: files, folders, and single runs of a file.

use std::{
    collections::VecDeque,
    io,
    path::{Path, PathBuf},
};

use anyhow::Context as _;
use ctxkit_replay::Run;

use crate::{
    data::Data,
    output::{self, Exit},
};

#[derive(Debug, clap::Args)]
#[group(id = "recordings")]
pub(crate) struct Args {
    /// Agents' logs, folders of them, or ids of stored threads; FILE#3 is the third run of a file
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    data: Data,
}

/// Reads one file at a time, so that a large folder is never in memory whole.
pub(crate) struct Recordings {
    files: VecDeque<PathBuf>,
    /// What is left of the file that was read last, by name.
    runs: VecDeque<(String, Run)>,
    has_refused: bool,
}

impl Args {
    pub(crate) fn are_several(&self) -> bool {
        self.paths.len() > 1
    }

    pub(crate) async fn open(&self) -> anyhow::Result<Recordings> {
        let mut files = VecDeque::new();
        for path in &self.paths {
            // A mistyped name should not cost a long replay of the files before it.
            if let (None, Err(error)) = (numbered(path), path.metadata()) {
                files.push_back(self.thread_file(path, error).await?);
                continue;
            }
            files.extend(ctxkit_replay::recordings(path)?);
        }
        Ok(Recordings { files, runs: VecDeque::new(), has_refused: false })
    }

    /// The file of the thread that `path` names, since no file has that name.
    async fn thread_file(&self, path: &Path, missing: io::Error) -> anyhow::Result<PathBuf> {
        let name = path.display().to_string();
        match self.data.find(&name).await {
            Ok(id) => Ok(self.data.store()?.path(&id)),
            Err(error) if name.starts_with("T-") => Err(error),
            Err(_) => Err(missing).context(name),
        }
    }
}

impl Recordings {
    /// The next run and its name. A file that is refused is reported, and passed over.
    pub(crate) fn next(&mut self) -> Option<(String, Run)> {
        while self.runs.is_empty() {
            match read(&self.files.pop_front()?) {
                Ok(runs) => self.runs = runs.into(),
                Err(error) => {
                    output::note(format_args!("{error:#}"));
                    self.has_refused = true;
                }
            }
        }
        self.runs.pop_front()
    }

    pub(crate) fn has_more(&self) -> bool {
        !(self.runs.is_empty() && self.files.is_empty())
    }

    /// Fails if any file was refused, since the figures then cover less than was asked for.
    pub(crate) fn finish(self) -> anyhow::Result<()> {
        if self.has_refused { Err(Exit::FAILED.into()) } else { Ok(()) }
    }
}

/// The runs that `path` names, each with a name that names it again.
pub(crate) fn read(path: &Path) -> anyhow::Result<Vec<(String, Run)>> {
    let name = path.display().to_string();
    let runs = match numbered(path) {
        Some((file, number)) => {
            let runs = Run::open_all(file)?;
            let problem = format!("{name}: the file has runs 1 to {}", runs.len());
            vec![number.checked_sub(1).and_then(|at| runs.into_iter().nth(at)).context(problem)?]
        }
        None => Run::open_all(path)?,
    };
    for damage in runs.iter().flat_map(Run::damage) {
        output::note(format_args!("{name}: {damage}"));
    }
    let is_alone = runs.len() == 1;
    let name_of = |number: usize| if is_alone { name.clone() } else { format!("{name}#{number}") };
    Ok((1..).map(name_of).zip(runs).collect())
}

/// The file and the number in a name such as `results.json#3`, unless a file has that very name.
fn numbered(path: &Path) -> Option<(&str, usize)> {
    let (file, number) = path.to_str()?.rsplit_once('#').filter(|_| !path.exists())?;
    Some((file, number.parse().ok()?))
}
