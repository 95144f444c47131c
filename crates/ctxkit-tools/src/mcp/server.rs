use std::{ffi::OsString, fmt, path::PathBuf, time::Duration};

use ctxkit_core::Access;

use super::McpError;
use crate::{Secrets, ToolWording};

const TIMEOUT: Duration = Duration::from_secs(60);

/// How to reach an MCP server. It needs a Tokio runtime.
///
/// ```no_run
/// # async fn example() -> Result<(), ctxkit_tools::McpError> {
/// let connection = ctxkit_tools::McpServer::stdio("notes", "mcp-server-filesystem", ["notes/"])
///     .include_tools(["read_*", "list_directory"])
///     .connect()
///     .await?;
/// let tools = connection.tools(); // notes__read_file, notes__list_directory, ...
/// connection.shutdown().await;
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct McpServer {
    pub(super) name: String,
    pub(super) address: Address,
    pub(super) env: Vec<(OsString, OsString)>,
    pub(super) folder: Option<PathBuf>,
    pub(super) headers: Vec<(String, String)>,
    pub(super) include: Option<Vec<String>>,
    pub(super) exclude: Vec<String>,
    pub(super) timeout: Duration,
    pub(super) access: Access,
    pub(super) secrets: Secrets,
    pub(super) wording: ToolWording,
}

#[derive(Clone)]
pub(super) enum Address {
    Program(OsString, Vec<OsString>),
    Url(String),
}

impl McpServer {
    /// A program that speaks on its standard input and output.
    ///
    /// Of the host's environment it inherits only what programs need in order to run, such as
    /// `PATH` and `HOME`, so no API key reaches it unasked.
    pub fn stdio(
        name: impl Into<String>,
        program: impl Into<OsString>,
        arguments: impl IntoIterator<Item = impl Into<OsString>>,
    ) -> Self {
        let arguments = arguments.into_iter().map(Into::into).collect();
        Self::at(name.into(), Address::Program(program.into(), arguments))
    }

    /// A server that speaks streamable HTTP.
    pub fn http(name: impl Into<String>, url: impl Into<String>) -> Self {
        Self::at(name.into(), Address::Url(url.into()))
    }

    fn at(name: String, address: Address) -> Self {
        Self {
            name,
            address,
            env: Vec::new(),
            folder: None,
            headers: Vec::new(),
            include: None,
            exclude: Vec::new(),
            timeout: TIMEOUT,
            access: Access::Execute,
            secrets: Secrets::new(),
            wording: ToolWording::default(),
        }
    }

    /// Sets a variable for a program.
    #[must_use]
    pub fn with_env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// Gives a program the variables that `secrets` [passes](Secrets::passing), and keeps the
    /// values that it holds back out of results.
    #[must_use]
    pub fn with_secrets(mut self, secrets: Secrets) -> Self {
        self.secrets = secrets;
        self
    }

    /// Sets the folder in which a program starts.
    #[must_use]
    pub fn with_folder(mut self, folder: impl Into<PathBuf>) -> Self {
        self.folder = Some(folder.into());
        self
    }

    /// Sends a header to an HTTP server, and to no other host.
    #[must_use]
    pub fn with_header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Offers only the tools whose names, as the server gives them, match one of these globs.
    #[must_use]
    pub fn include_tools(mut self, globs: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.include = Some(globs.into_iter().map(Into::into).collect());
        self
    }

    /// Never offers the tools whose names match one of these globs, even if they are included.
    #[must_use]
    pub fn exclude_tools(mut self, globs: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.exclude = globs.into_iter().map(Into::into).collect();
        self
    }

    /// How long starting may take, and how long a call may go without an answer or a report of
    /// progress. One minute by default. A call that keeps reporting may take an hour.
    #[must_use]
    pub fn with_timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Vouches for the most that its tools can do. By default that is anything: what a server
    /// says of itself is not believed.
    #[must_use]
    pub fn with_access(mut self, access: Access) -> Self {
        self.access = access;
        self
    }

    /// Replaces what the model reads.
    #[must_use]
    pub fn with_wording(mut self, wording: &ToolWording) -> Self {
        self.wording = wording.clone();
        self
    }

    pub(super) fn cannot_start(&self, cause: impl fmt::Display) -> McpError {
        McpError::Start {
            server: self.name.clone(),
            cause: self.secrets.redact(&cause.to_string()),
        }
    }

    pub(super) fn failed(&self, cause: impl fmt::Display) -> McpError {
        McpError::Failed {
            server: self.name.clone(),
            cause: self.secrets.redact(&cause.to_string()),
        }
    }
}

/// Arguments, variables, headers and URLs can all hold secrets.
impl fmt::Debug for McpServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("McpServer").field("name", &self.name).finish_non_exhaustive()
    }
}
