//! The connection to a server, over which requests are made.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use ctxkit_core::internal::root_cause;
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::{
    ClientHandler, Peer, RoleClient, ServiceError,
    model::{
        CancelledNotificationParam, ClientCapabilities, ClientConfig, ClientRequest, CustomRequest,
        Implementation, ProgressNotificationParam, ProtocolVersion, SubscriptionFilter,
    },
    service::{
        ClientInitializeError, ClientLifecycleMode, ClientServiceExt as _, NotificationContext,
        PeerRequestOptions, RunningService,
    },
    transport::{
        DynamicTransportError, StreamableHttpClientTransport,
        streamable_http_client::{StreamableHttpClientTransportConfig, StreamableHttpError},
    },
};
use serde_json::Value;
use tokio::{runtime::Handle, sync::Mutex};

use super::{McpError, McpServer, program::Program, server::Address};
use crate::{http, process::GRACE};

/// How long a request may take in all while it reports progress, unless the timeout is longer.
const MAX_TOTAL: Duration = Duration::from_secs(60 * 60);

pub(super) struct Link {
    pub(super) server: McpServer,
    pub(super) peer: Peer<RoleClient>,
    client: Client,
    service: Mutex<Service>,
    program: Option<Program>,
}

type Service = RunningService<RoleClient, Client>;
type Handshake = Result<Service, ClientInitializeError>;

/// Takes the server's notifications. It declares no capability, so a server asks nothing of it.
#[derive(Clone, Default)]
struct Client {
    tools_changed: Arc<AtomicBool>,
}

impl ClientHandler for Client {
    fn get_info(&self) -> ClientConfig {
        let name = Implementation::new("ctxkit", env!("CARGO_PKG_VERSION"));
        ClientConfig::new(ClientCapabilities::default(), name)
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.tools_changed.store(true, Ordering::Relaxed);
    }

    async fn on_progress(&self, it: ProgressNotificationParam, _: NotificationContext<RoleClient>) {
        tracing::debug!(it.progress, it.total, "an MCP call reports progress");
    }
}

impl Link {
    pub(super) async fn open(server: &McpServer) -> Result<Self, McpError> {
        // The `Auto` lifecycle opens with `server/discover`, and older servers die of that, such as
        // those built on version 1.9 of the Python SDK. A newer one only refuses `initialize`.
        let client = Client::default();
        let mut greeted = greet(server, &client, ClientLifecycleMode::Initialize).await?;
        if let (Err(ClientInitializeError::JsonRpcError(_)), _) = greeted {
            let mode =
                ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] };
            if let second @ (Ok(_), _) = greet(server, &client, mode).await? {
                greeted = second;
            }
        }
        let (handshake, program) = greeted;
        let cause = match handshake {
            Ok(service) => {
                let (peer, service) = (service.peer().clone(), Mutex::new(service));
                tokio::spawn(listen(peer.clone(), client.clone()));
                return Ok(Self { server: server.clone(), peer, client, service, program });
            }
            Err(ClientInitializeError::TransportError { error, .. }) => transport_cause(&error),
            Err(error) => error.to_string(),
        };
        Err(server.cannot_start(with_ending(cause, program.as_ref()).await))
    }

    pub(super) fn is_open(&self) -> bool {
        !self.peer.is_transport_closed()
    }

    /// Whether the server has said that its tools changed since this was last asked.
    pub(super) fn take_tools_changed(&self) -> bool {
        self.client.tools_changed.swap(false, Ordering::Relaxed)
    }

    /// Makes a request. Each report of progress starts the timeout again. If the future is dropped,
    /// the server is told that the request is cancelled.
    ///
    /// The result is plain JSON, since the client's own types refuse all of a result for one part
    /// that they do not know.
    pub(super) async fn ask(&self, method: &str, params: Value) -> Result<Value, McpError> {
        let limit = self.server.timeout;
        let options = PeerRequestOptions::with_timeout(limit).reset_timeout_on_progress();
        self.ask_with(method, params, options.with_max_total_timeout(limit.max(MAX_TOTAL))).await
    }

    /// Like [`ask`](Self::ask), for a request that is answered only when long work has ended.
    pub(super) async fn await_work(&self, method: &str, params: Value) -> Result<Value, McpError> {
        let limit = self.server.timeout.max(MAX_TOTAL);
        self.ask_with(method, params, PeerRequestOptions::with_timeout(limit)).await
    }

    async fn ask_with(
        &self,
        method: &str,
        params: Value,
        options: PeerRequestOptions,
    ) -> Result<Value, McpError> {
        let asking = async {
            let handle =
                self.peer.send_request_with_option(request(method, params), options).await?;
            let cancelled = CancelledNotificationParam::new(Some(handle.id.clone()), None);
            let peer = self.peer.clone();
            let abandoned =
                IfDropped::run(async move { _ = peer.notify_cancelled(cancelled).await });
            let response = handle.await_response().await;
            abandoned.disarm();
            response
        };
        match asking.await {
            Ok(result) => Ok(serde_json::to_value(result).unwrap_or_default()),
            Err(error) => Err(self.explain(error).await),
        }
    }

    async fn explain(&self, error: ServiceError) -> McpError {
        let server = self.server.name.clone();
        let program = self.program.as_ref();
        let cause = match error {
            ServiceError::TransportSend(error) if program.is_none() => transport_cause(&error),
            ServiceError::TransportClosed if program.is_none() && self.is_open() => {
                "its answer broke off, or does not parse".into()
            }
            ServiceError::TransportSend(_) | ServiceError::TransportClosed => {
                let cause = with_ending("the connection is closed".into(), program).await;
                return McpError::Stopped { server, cause: self.server.secrets.redact(&cause) };
            }
            ServiceError::Timeout { timeout } => {
                return McpError::TimedOut { server, limit: timeout };
            }
            ServiceError::McpError(error) => match error.data {
                Some(data) => format!("{}\n{data}", error.message),
                None => error.message.into_owned(),
            },
            error => error.to_string(),
        };
        self.server.failed(cause)
    }

    /// Closing the transport ends an HTTP session, and tells a program to end.
    pub(super) async fn close(&self) {
        _ = self.service.lock().await.close_with_timeout(GRACE).await;
        if let Some(program) = &self.program {
            program.end().await;
        }
    }
}

pub(super) fn request(method: &str, params: Value) -> ClientRequest {
    ClientRequest::CustomRequest(CustomRequest::new(method, Some(params)))
}

/// Work that is started in the background if this is dropped before it is disarmed.
pub(super) struct IfDropped<F: Future<Output = ()> + Send + 'static>(Option<F>);

impl<F: Future<Output = ()> + Send + 'static> IfDropped<F> {
    pub(super) fn run(work: F) -> Self {
        Self(Some(work))
    }

    pub(super) fn disarm(mut self) {
        self.0 = None;
    }
}

impl<F: Future<Output = ()> + Send + 'static> Drop for IfDropped<F> {
    fn drop(&mut self) {
        if let (Some(work), Ok(runtime)) = (self.0.take(), Handle::try_current()) {
            runtime.spawn(work);
        }
    }
}

/// From the protocol's revision of July 2026 on, a server tells of changes only those who ask.
async fn listen(peer: Peer<RoleClient>, client: Client) {
    let must_ask = peer.peer_info().is_some_and(|info| {
        let changes = info.capabilities.tools.as_ref().and_then(|tools| tools.list_changed);
        changes == Some(true) && !info.protocol_version.has_initialize()
    });
    let filter = SubscriptionFilter::builder().tools_list_changed().build();
    if must_ask && let Ok(mut changes) = peer.listen(filter).await {
        while let Ok(Some(_)) = changes.next().await {
            client.tools_changed.store(true, Ordering::Relaxed);
        }
    }
}

async fn greet(
    server: &McpServer,
    client: &Client,
    mode: ClientLifecycleMode,
) -> Result<(Handshake, Option<Program>), McpError> {
    let client = client.clone();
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
            let http = http::client().build().map_err(|it| server.cannot_start(root_cause(&it)))?;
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

/// Adds how the program ended and what it said last, which is usually the real cause.
async fn with_ending(cause: String, program: Option<&Program>) -> String {
    match program {
        Some(program) => format!("{cause} {}", program.end().await),
        None => cause,
    }
}

fn transport_cause(error: &DynamicTransportError) -> String {
    match error.error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
        Some(StreamableHttpError::Client(error)) => root_cause(error),
        _ => error.error.to_string(),
    }
}
