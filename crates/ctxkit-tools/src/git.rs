//! The one place that runs `git`.
//!
//! A repository's settings and attributes can name programs for git to run, and the folder may come
//! from anyone. So every call here turns those off, and gets none of the host's secrets.

mod changes;

use std::{
    env, io,
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

pub use changes::GitChanges;
use tokio::{
    io::{AsyncReadExt as _, AsyncWriteExt as _},
    process::{ChildStdout, Command},
    time::timeout,
};

use crate::process::Group;

/// The most that is kept of one call's output.
pub(crate) const MAX_OUTPUT_BYTES: usize = 32 * 1024 * 1024;
const MAX_ERROR_BYTES: u64 = 2_000;
const TIMEOUT: Duration = Duration::from_secs(60);

/// The only variables that git gets, with `PATH`: what it needs to start and to find the user's own
/// settings. A key may have any name, and inside a hook git's other variables would point it at
/// another repository.
const KEPT: &str = "DEVELOPER_DIR GIT_CONFIG_GLOBAL GIT_CONFIG_NOSYSTEM GIT_CONFIG_SYSTEM HOME \
    HOMEDRIVE HOMEPATH LD_LIBRARY_PATH SUDO_UID SYSTEMROOT TMPDIR USERPROFILE XDG_CONFIG_HOME";
/// A variable that is set to nothing, for `--config-env`. Unlike `-c`, that takes a key with `=` in it.
const EMPTY: &str = "CTXKIT_EMPTY";

/// Why git gave no answer.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum GitError {
    /// Git is not installed, the folder is missing, or the call took too long.
    #[error("cannot run git: {0}")]
    Run(String),
    /// Git ended with an error, and said this.
    #[error("git says {0}")]
    Failed(String),
    /// The folder is not in the working tree of a repository, for this reason.
    #[error("the folder is not in a git repository: {0}")]
    NoRepository(String),
    /// The base of a comparison is no commit, or shares no history with `HEAD`.
    #[error("cannot compare with `{base}`: {cause}")]
    NoBase {
        /// The base, as it was given.
        base: String,
        /// What is wrong with it.
        cause: String,
    },
    /// The answer is over the limit.
    #[error("git's answer is over {} MiB", MAX_OUTPUT_BYTES >> 20)]
    TooLarge,
}

impl From<io::Error> for GitError {
    fn from(cause: io::Error) -> Self {
        Self::Run(cause.to_string())
    }
}

/// What git printed, up to [`MAX_OUTPUT_BYTES`].
pub(crate) struct Printed {
    pub(crate) bytes: Vec<u8>,
    pub(crate) is_cut: bool,
}

impl Printed {
    async fn read(stdout: ChildStdout) -> io::Result<Self> {
        let mut bytes = Vec::new();
        let size = stdout.take(MAX_OUTPUT_BYTES as u64 + 1).read_to_end(&mut bytes).await?;
        Ok(Self { bytes, is_cut: size > MAX_OUTPUT_BYTES })
    }

    fn whole(self) -> Result<Vec<u8>, GitError> {
        if self.is_cut { Err(GitError::TooLarge) } else { Ok(self.bytes) }
    }
}

/// Git in one folder. Use it only for commands that write nothing, so that no hook has a turn.
pub(crate) struct Git {
    folder: PathBuf,
    /// The folder at which the search for a repository stops.
    ceiling: Option<PathBuf>,
    /// The settings that are overridden with an empty value.
    blanked: Vec<String>,
}

impl Git {
    /// Git for the commits of the repository whose top is `folder`. It finds no repository above.
    pub(crate) fn for_commits(folder: &Path) -> Result<Self, GitError> {
        let git = Self::within(folder)?;
        Ok(Self { ceiling: git.folder.parent().map(Into::into), ..git })
    }

    /// Git for the files of a working tree, which it would otherwise pass through filter programs.
    ///
    /// The user's own filters are turned off too, since one such as Git LFS in turn runs programs
    /// that the repository names.
    async fn for_files(folder: &Path) -> Result<Self, GitError> {
        let mut git = Self::within(folder)?;
        let filters = ["config", "-z", "--name-only", "--get-regexp", r"^filter\."];
        let keys = String::from_utf8(git.run(&filters, "").await?.whole()?).map_err(|_| {
            GitError::Run("the name of a filter in its settings is not UTF-8".into())
        })?;
        git.blanked.extend(keys.split_terminator('\0').map(Into::into));
        Ok(git)
    }

    fn within(folder: &Path) -> io::Result<Self> {
        Ok(Self { folder: folder.canonicalize()?, ceiling: None, blanked: Vec::new() })
    }

    pub(crate) async fn run(&self, arguments: &[&str], input: &str) -> Result<Printed, GitError> {
        self.run_with(arguments, input, Printed::read).await
    }

    /// Runs git, and has `read` take its output. If that stops at the limit, git ends.
    async fn run_with<F: Future<Output = io::Result<Printed>>>(
        &self,
        arguments: &[&str],
        input: &str,
        read: impl FnOnce(ChildStdout) -> F,
    ) -> Result<Printed, GitError> {
        let mut group = Group::spawn(self.command(arguments))?;
        let (mut stdin, stdout, mut stderr) = group.pipes()?;
        let mut complaint = Vec::new();
        let writing = async move { stdin.write_all(input.as_bytes()).await };
        let listening = async {
            (&mut stderr).take(MAX_ERROR_BYTES).read_to_end(&mut complaint).await?;
            tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await
        };
        let running = async {
            // If git did not read its input, its status says why.
            let (_, printed, _) = futures::join!(writing, read(stdout), listening);
            io::Result::Ok((printed?, group.wait().await?))
        };
        let too_slow = |_| GitError::Run(format!("it took longer than {TIMEOUT:?}"));
        let (printed, status) = timeout(TIMEOUT, running).await.map_err(too_slow)??;
        // Git exits with 1 when it finds nothing, and with more when it fails.
        if printed.is_cut || matches!(status.code(), Some(0 | 1)) {
            return Ok(printed);
        }
        let complaint = String::from_utf8_lossy(&complaint);
        Err(GitError::Failed(format!("{} ({status})", complaint.trim())))
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new("git");
        command.env_clear();
        command.envs(KEPT.split(' ').filter_map(|name| Some((name, env::var_os(name)?))));
        // A relative entry would find a program called `git` in the folder itself.
        let path = env::var_os("PATH").and_then(|path| {
            env::join_paths(env::split_paths(&path).filter(|it| it.is_absolute())).ok()
        });
        command.envs(path.map(|path| ("PATH", path)));
        command.envs(self.ceiling.as_ref().map(|ceiling| ("GIT_CEILING_DIRECTORIES", ceiling)));
        // A partial clone fetches what it lacks, through a program that its settings can name. The
        // second variable stops that in versions of git that do not know the first.
        command.env("GIT_NO_LAZY_FETCH", "1").env("GIT_ALLOW_PROTOCOL", "").env(EMPTY, "");
        command.args(["--no-pager", "-c", "core.fsmonitor=", "-c", "core.hooksPath=/dev/null"]);
        command.args(self.blanked.iter().map(|key| format!("--config-env={key}={EMPTY}")));
        command.args(arguments).current_dir(&self.folder);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }
}
