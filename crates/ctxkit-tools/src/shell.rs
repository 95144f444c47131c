mod output;
mod screen;

use std::{
    ffi::OsString,
    io,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use ctxkit_core::{Cancel, Tool, ToolOutput, internal::fill};
use output::Output;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::time::timeout;

use crate::{
    FnTool, Secrets, ToolWording,
    process::{GRACE, Group},
};

/// The `shell` tool, which runs commands. It needs a Tokio runtime.
///
/// It is no sandbox: a command can do whatever the host's user can. A command has no input and no
/// terminal, and gets none of the host's [`Secrets`]. Its whole process group is ended when it
/// finishes, times out or is cancelled, when its future is dropped, and when the host dies. The
/// processes get SIGTERM, and SIGKILL two seconds later.
///
/// The result is the text that a terminal would show, whole up to 8 MiB. A conversation's policy
/// shortens it for the model, which can `recall` the rest.
///
/// ```
/// use std::time::Duration;
///
/// let shell = ctxkit_tools::Shell::new(".")
///     .with_timeout(Duration::from_secs(30))
///     .with_secrets(ctxkit_tools::Secrets::new().passing(["NPM_TOKEN"]))
///     .tool();
/// assert_eq!(shell.access(), ctxkit_core::Access::Execute);
/// ```
#[derive(Clone, Debug)]
pub struct Shell {
    folder: PathBuf,
    program: OsString,
    options: Vec<OsString>,
    timeout: Duration,
    max_timeout: Duration,
    secrets: Secrets,
    wording: ToolWording,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    command: String,
    timeout_seconds: Option<u64>,
}

impl Shell {
    /// Commands start in `folder`, and are run by `sh`, or on Windows by PowerShell.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        let (program, options): (_, &[_]) = match cfg!(windows) {
            true => ("powershell", &["-NoProfile", "-NonInteractive", "-Command"]),
            false => ("sh", &["-c"]),
        };
        Self {
            folder: folder.into(),
            program: program.into(),
            options: options.iter().map(Into::into).collect(),
            timeout: Duration::from_secs(120),
            max_timeout: Duration::from_secs(600),
            secrets: Secrets::new(),
            wording: ToolWording::default(),
        }
    }

    /// Runs commands with another program, such as `bash` with `-c`. The command follows `options`.
    #[must_use]
    pub fn with_interpreter(
        mut self,
        program: impl Into<OsString>,
        options: impl IntoIterator<Item = impl Into<OsString>>,
    ) -> Self {
        self.program = program.into();
        self.options = options.into_iter().map(Into::into).collect();
        self
    }

    /// How long a command runs if the model does not say. Two minutes by default.
    #[must_use]
    pub fn with_timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// The longest that the model can ask for. Ten minutes by default.
    #[must_use]
    pub fn with_max_timeout(mut self, timeout: Duration) -> Self {
        self.max_timeout = timeout;
        self
    }

    /// Chooses which variables commands do not get. By default, all that look like secrets. This
    /// replaces any earlier choice.
    #[must_use]
    pub fn with_secrets(mut self, secrets: Secrets) -> Self {
        self.secrets = secrets;
        self
    }

    /// Keeps these variables from commands too, whatever they look like.
    #[must_use]
    pub fn without_env(mut self, names: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.secrets = self.secrets.hiding(names);
        self
    }

    /// Replaces what the model reads.
    #[must_use]
    pub fn with_wording(mut self, wording: &ToolWording) -> Self {
        self.wording = wording.clone();
        self
    }

    /// The tool.
    pub fn tool(&self) -> Arc<dyn Tool> {
        let (program, seconds) = (self.program.display(), self.timeout.as_secs_f32());
        let description = fill(&self.wording.shell, &[("shell", &program), ("seconds", &seconds)]);
        let shell = Arc::new(self.clone());
        let tool = FnTool::new("shell", description, move |arguments, context| {
            let shell = shell.clone();
            async move {
                shell.run(arguments, &context.cancel).await.map_err(|error| {
                    let (program, folder) = (Path::new(&shell.program), &shell.folder);
                    format!("cannot run {} in {}: {error}", program.display(), folder.display())
                })
            }
        });
        // A cancelled command still has its output so far to give.
        Arc::new(tool.with_wording(&self.wording).uninterrupted().needing_approver())
    }

    async fn run(&self, arguments: Arguments, cancel: &Cancel) -> io::Result<ToolOutput> {
        let asked = arguments.timeout_seconds.filter(|&it| it > 0).map(Duration::from_secs);
        let limit = asked.map_or(self.timeout, |asked| asked.min(self.max_timeout));
        let (mut group, pipe) = self.spawn(&arguments.command)?;
        let mut output = Output::default();
        // Given when the output ends, or is waited for no longer.
        let ended = Cancel::new();
        let running = async {
            let ending = cancel.guard(timeout(limit, group.wait())).await;
            _ = group.stop().await;
            // A process that left the group can hold the pipe open for ever.
            _ = timeout(GRACE, ended.cancelled()).await;
            ended.cancel();
            ending
        };
        let reading = async {
            ended.guard(output.read(pipe)).await;
            ended.cancel();
        };
        let (ending, ()) = futures::join!(running, reading);
        let (secrets, wording) = (self.secrets.clone(), self.wording.clone());
        let text = blocking::unblock(move || secrets.redact(&output.text(&wording))).await;
        let note = match ending {
            Some(Ok(status)) => match status? {
                status if status.success() => return Ok(text.into()),
                status => fill(&self.wording.failed, &[("status", &status)]),
            },
            Some(Err(_)) => fill(&self.wording.timed_out, &[("seconds", &limit.as_secs_f32())]),
            None => self.wording.cancelled.to_string(),
        };
        Ok(ToolOutput::error(format!("{}\n{note}", text.trim_end()).trim_start_matches('\n')))
    }

    /// Both outputs go down one pipe, which keeps them in the order in which they were written.
    fn spawn(&self, line: &str) -> io::Result<(Group, io::PipeReader)> {
        let (reader, writer) = io::pipe()?;
        let second = writer.try_clone()?;
        let group = Group::spawn_without_input(&self.program, |command| {
            command.args(&self.options).arg(line).current_dir(&self.folder);
            command.stdout(writer).stderr(second);
            self.secrets.withhold(command.as_std_mut());
        })?;
        Ok((group, reader))
    }
}
