//! Child processes that end when they are no longer wanted, or when the host does.

use std::{
    io,
    process::{ExitStatus, Stdio},
    time::Duration,
};

use process_wrap::tokio::{ChildWrapper, CommandWrap};
use tokio::{process, time::timeout};

/// How long a process has to clean up between SIGTERM and SIGKILL.
pub(crate) const GRACE: Duration = Duration::from_secs(2);

/// What a [`Watchdog`] runs. It reads a group's number, waits for its input to close, and ends the
/// group. `$1` is the grace in seconds.
const WATCH: &str = r#"read -r group || exit; read -r _
kill -s TERM -- "-$group" && { sleep "$1"; kill -s KILL -- "-$group"; }"#;

/// A child process and all that it starts. Dropping it ends them.
///
/// On Unix they form a session, which also keeps them from prompting on the host's terminal. They
/// are ended with SIGTERM, and with SIGKILL after the [`GRACE`]. On Windows they form a job, which
/// is killed at once.
#[derive(Debug)]
pub(crate) struct Group {
    leader: Box<dyn ChildWrapper>,
    watchdog: Option<Watchdog>,
    is_ending: bool,
}

/// A small process that ends a group when a pipe from the host closes.
///
/// The system closes that pipe however the host dies, so this also works after a SIGKILL, when no
/// code of the host's can run.
#[derive(Debug)]
struct Watchdog {
    process: Box<dyn ChildWrapper>,
    pipe: io::PipeWriter,
}

impl Watchdog {
    /// There is none on Windows, or in a container that has no shell.
    fn start() -> Option<Self> {
        let spawned = cfg!(unix).then(Self::spawn)?;
        spawned.inspect_err(|error| tracing::warn!(%error, "a child has no watchdog")).ok()
    }

    fn spawn() -> io::Result<Self> {
        let (reader, pipe) = io::pipe()?;
        let mut command = process::Command::new("/bin/sh");
        command.args(["-c", WATCH, "ctxkit-watchdog", &GRACE.as_secs().to_string()]);
        command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.current_dir("/").stdin(reader).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(Self { process: spawn_apart(command)?, pipe })
    }
}

/// Starts a process out of reach of the signals that a terminal sends to the host.
fn spawn_apart(command: process::Command) -> io::Result<Box<dyn ChildWrapper>> {
    let mut command = CommandWrap::from(command);
    #[cfg(unix)]
    command.wrap(process_wrap::tokio::ProcessSession);
    #[cfg(windows)]
    command.wrap(process_wrap::tokio::KillOnDrop).wrap(process_wrap::tokio::JobObject);
    command.spawn()
}

impl Group {
    /// Starts a program that ends when its input closes, as it does if the host dies before the
    /// watchdog has learned of it. The caller has applied its [`Secrets`](crate::Secrets).
    #[cfg(any(feature = "git", feature = "mcp"))]
    pub(crate) fn spawn(command: process::Command) -> io::Result<Self> {
        use std::io::Write as _;

        let mut watchdog = Watchdog::start();
        let leader = spawn_apart(command)?;
        if let Some(id) = leader.id() {
            watchdog.take_if(|watchdog| writeln!(watchdog.pipe, "{id}").is_err());
        }
        Ok(Self { leader, watchdog, is_ending: false })
    }

    /// Starts `program` with no input. It tells the watchdog of itself before it runs, so there is
    /// no moment at which the host's death would leave it behind.
    #[cfg(feature = "shell")]
    pub(crate) fn spawn_without_input(
        program: &std::ffi::OsStr,
        configure: impl FnOnce(&mut process::Command),
    ) -> io::Result<Self> {
        let watchdog = Watchdog::start();
        let mut command = process::Command::new(program);
        command.stdin(Stdio::null());
        if let Some(watchdog) = &watchdog {
            command = process::Command::new("/bin/sh");
            command.args(["-c", r#"echo $$ >&0; exec "$@" </dev/null"#, "sh"]).arg(program);
            command.stdin(watchdog.pipe.try_clone()?);
        }
        configure(&mut command);
        Ok(Self { leader: spawn_apart(command)?, watchdog, is_ending: false })
    }

    /// Takes the leader's input, output and standard error, which must all have been piped.
    #[cfg(any(feature = "git", feature = "mcp"))]
    pub(crate) fn pipes(
        &mut self,
    ) -> io::Result<(process::ChildStdin, process::ChildStdout, process::ChildStderr)> {
        let leader = &mut self.leader;
        match (leader.stdin().take(), leader.stdout().take(), leader.stderr().take()) {
            (Some(stdin), Some(stdout), Some(stderr)) => Ok((stdin, stdout, stderr)),
            _ => Err(io::ErrorKind::BrokenPipe.into()),
        }
    }

    /// Waits for the leader to end, then ends what it left running.
    pub(crate) async fn wait(&mut self) -> io::Result<ExitStatus> {
        let status = self.leader.inner_mut().wait().await;
        self.end();
        status
    }

    /// Ends them all, and waits for the leader.
    #[cfg_attr(not(any(feature = "mcp", feature = "shell")), expect(dead_code))]
    pub(crate) async fn stop(&mut self) -> io::Result<ExitStatus> {
        self.end();
        if let Ok(status) = timeout(2 * GRACE, self.wait()).await {
            return status;
        }
        // The watchdog itself was killed or stopped.
        self.leader.start_kill()?;
        self.wait().await
    }

    /// Starts to end them all. It does so only once, since the group's number is then free to be
    /// reused.
    fn end(&mut self) {
        if std::mem::replace(&mut self.is_ending, true) {
            return;
        }
        // Dropping a live watchdog closes its pipe, and it does the rest.
        let is_alive = |mut it: Watchdog| matches!(it.process.inner_mut().try_wait(), Ok(None));
        if !self.watchdog.take().is_some_and(is_alive) {
            // This fails if none is left.
            _ = self.leader.start_kill();
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.end();
    }
}
