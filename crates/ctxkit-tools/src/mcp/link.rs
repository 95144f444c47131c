//! The transport to a server, and the process behind it.

use std::{collections::HashMap, ffi::OsString, io, process::Stdio, time::Duration};

use futures::{
    FutureExt as _,
    future::{BoxFuture, Shared},
};
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::{
    Peer, RoleClient, ServiceError,
    model::{ClientCapabilities, ClientConfig, Implementation, ProtocolVersion},
    service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt as _, RunningService},
    transport::{
        DynamicTransportError, StreamableHttpClientTransport,
        streamable_http_client::{StreamableHttpClientTransportConfig, StreamableHttpError},
    },
};
use tokio::{
    io::AsyncReadExt as _,
    process::{ChildStderr, ChildStdin, ChildStdout, Command},
    sync::Mutex,
    time::timeout,
};

use super::{McpError, McpServer, server::Address};
use crate::{http, process::Group};

/// How long a program has to end by itself.
const GRACE: Duration = Duration::from_secs(2);
/// How much of an error, and of the end of a program's standard error, is told.
const MAX_CAUSE_BYTES: usize = 2_000;
const INHERITED: &str = "HOME LANG LC_ALL LOGNAME PATH SHELL TERM TMPDIR USER APPDATA COMSPEC \
    HOMEDRIVE HOMEPATH LOCALAPPDATA PATHEXT PROGRAMFILES SYSTEMDRIVE SYSTEMROOT TEMP TMP USERNAME \
    USERPROFILE";

pub(super) struct Link {
    pub(super) server: McpServer,
    pub(super) peer: Peer<RoleClient>,
    service: Mutex<Service>,
    program: Option<Program>,
}

struct Program {
    group: Mutex<Group>,
    /// The end of its standard error, once that is closed.
    last_words: Shared<BoxFuture<'static, String>>,
}

type Service = RunningService<RoleClient, ClientConfig>;
type Handshake = Result<Service, ClientInitializeError>;

impl Link {
    pub(super) async fn open(server: &McpServer) -> Result<Self, McpError> {
        // Most servers want `initialize`, and some die of any other first word. One that refuses
        // it may know only the revisions of the protocol that begin with `server/discover`.
        let (mut handshake, mut program) = greet(server, ClientLifecycleMode::Initialize).await?;
        if let Err(ClientInitializeError::JsonRpcError(_)) = handshake {
            let preferred_versions = vec![ProtocolVersion::LATEST];
            let second =
                greet(server, ClientLifecycleMode::Discover { preferred_versions }).await?;
            if second.0.is_ok() {
                (handshake, program) = second;
            }
        }
        let cause = match handshake {
            Ok(service) => {
                let (peer, service) = (service.peer().clone(), Mutex::new(service));
                return Ok(Self { server: server.clone(), peer, service, program });
            }
            Err(ClientInitializeError::TransportError { error, .. }) => transport_cause(&error),
            Err(error) => error.to_string(),
        };
        Err(server.cannot_start(with_ending(cause, program.as_ref()).await))
    }

    pub(super) fn is_open(&self) -> bool {
        !self.peer.is_transport_closed()
    }

    pub(super) async fn explain(&self, error: ServiceError) -> McpError {
        let server = self.server.name.clone();
        let program = self.program.as_ref();
        let cause = match error {
            ServiceError::TransportSend(error) if program.is_none() => transport_cause(&error),
            ServiceError::TransportSend(_) | ServiceError::TransportClosed => {
                let cause = with_ending("the connection is closed".into(), program).await;
                return McpError::Stopped { server, cause };
            }
            ServiceError::McpError(error) => error.message.into_owned(),
            error => error.to_string(),
        };
        McpError::Failed { server, cause: shortened(cause) }
    }

    /// Closing the transport ends an HTTP session, and tells a program to end.
    pub(super) async fn close(&self) {
        _ = self.service.lock().await.close_with_timeout(GRACE).await;
        if let Some(program) = &self.program {
            program.end().await;
        }
    }
}

async fn greet(
    server: &McpServer,
    mode: ClientLifecycleMode,
) -> Result<(Handshake, Option<Program>), McpError> {
    let name = Implementation::new("ctxkit", env!("CARGO_PKG_VERSION"));
    let client = ClientConfig::new(ClientCapabilities::default(), name);
    match &server.address {
        Address::Program(program, arguments) => {
            let failed =
                |error| server.cannot_start(format_args!("{}: {error}", program.display()));
            let (program, pipes) = Program::spawn(server, program, arguments).map_err(failed)?;
            Ok((client.serve_with_lifecycle(pipes, mode).await, Some(program)))
        }
        Address::Url(url) => {
            let config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
            let config = config.custom_headers(headers(server)?);
            let http =
                http::client().build().map_err(|it| server.cannot_start(http::cause(&it)))?;
            let transport = StreamableHttpClientTransport::with_client(http, config);
            Ok((client.serve_with_lifecycle(transport, mode).await, None))
        }
    }
}

fn headers(server: &McpServer) -> Result<HashMap<HeaderName, HeaderValue>, McpError> {
    let parse = |name: &str, value: &str| {
        let mut value = HeaderValue::from_str(value.trim()).ok()?;
        value.set_sensitive(true);
        Some((name.parse().ok()?, value))
    };
    let invalid = |name| server.cannot_start(format_args!("the header `{name}` is invalid"));
    server.headers.iter().map(|(name, value)| parse(name, value).ok_or(invalid(name))).collect()
}

impl Program {
    fn spawn(
        server: &McpServer,
        program: &OsString,
        arguments: &[OsString],
    ) -> io::Result<(Self, (ChildStdout, ChildStdin))> {
        let inherited = std::env::vars_os().filter(|(name, _)| {
            server.secrets.passes(name)
                || INHERITED.split(' ').any(|it| name.eq_ignore_ascii_case(it))
        });
        let mut command = Command::new(program);
        command.args(arguments).env_clear().envs(inherited).envs(server.env.iter().cloned());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        if let Some(folder) = &server.folder {
            command.current_dir(folder);
        }
        let mut group = Group::spawn(command)?;
        let (stdin, stdout, stderr) = group.pipes()?;
        let last_words = tokio::spawn(tail(stderr)).map(Result::unwrap_or_default).boxed().shared();
        Ok((Self { group: Mutex::new(group), last_words }, (stdout, stdin)))
    }

    /// Gives it a moment to end, kills what is left, and says how it ended.
    async fn end(&self) -> String {
        let mut group = self.group.lock().await;
        _ = timeout(GRACE, group.wait()).await;
        group.stop().await.map_or_else(|error| error.to_string(), |status| status.to_string())
    }
}

/// Reads to the end, so that the program never blocks on a full pipe.
async fn tail(mut stderr: ChildStderr) -> String {
    let mut kept = Vec::with_capacity(8 * MAX_CAUSE_BYTES);
    while let Ok(1..) = stderr.read_buf(&mut kept).await {
        kept.drain(..kept.len().saturating_sub(MAX_CAUSE_BYTES));
    }
    String::from_utf8_lossy(&kept).trim().to_owned()
}

/// Adds how the program ended and what it said last, which is usually the real cause.
async fn with_ending(cause: String, program: Option<&Program>) -> String {
    let cause = shortened(cause);
    let Some(program) = program else { return cause };
    let status = program.end().await;
    let words = timeout(GRACE, program.last_words.clone()).await.unwrap_or_default();
    format!("{cause} ({status})\n{words}").trim_end().to_owned()
}

fn transport_cause(error: &DynamicTransportError) -> String {
    match error.error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
        Some(StreamableHttpError::Client(error)) => http::cause(error),
        _ => error.error.to_string(),
    }
}

fn shortened(mut text: String) -> String {
    text.truncate(text.floor_char_boundary(MAX_CAUSE_BYTES));
    text
}
