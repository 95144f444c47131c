use std::{
    convert::Infallible,
    fmt, io,
    sync::Arc,
    task::{Context, Poll},
};

use axum::{
    BoxError, Json,
    body::{Body, Bytes, HttpBody},
    http::{HeaderValue, Method, Request, StatusCode, header, request::Parts},
    response::{Html, IntoResponse as _, Redirect, Response},
    serve::ListenerExt as _,
};
use ctxkit::BoxFuture;
use futures::StreamExt as _;
use tokio::net::TcpListener;

use crate::{
    PageAccess, Report, Totals, exchange, mcp, page,
    refusal::Refusal,
    reply,
    route::{self, Route},
    shared::Shared,
};

/// Edits an agent's requests on their way to a model provider. Clones share everything.
///
/// Run it with [`serve`](Self::serve), or mount it as a tower service:
///
/// ```
/// use ctxkit_proxy::Proxy;
///
/// let proxy = Proxy::builder().upstream("http://localhost:8080").build()?;
/// let gateway: axum::Router = axum::Router::new().nest_service("/llm", proxy);
/// # Ok::<(), ctxkit::InvalidSetting>(())
/// ```
#[derive(Clone)]
pub struct Proxy(Arc<Shared>);

impl Proxy {
    pub(crate) fn new(shared: Shared) -> Self {
        Self(Arc::new(shared))
    }

    /// Answers connections until `shutdown` ends, and then finishes the replies that are under way.
    ///
    /// # Errors
    ///
    /// If access is [`PageAccess::Loopback`] and other machines can reach `listener`.
    pub async fn serve(
        self,
        listener: TcpListener,
        shutdown: impl Future<Output = ()> + Send + 'static,
    ) -> io::Result<()> {
        if self.0.access == PageAccess::Loopback && !listener.local_addr()?.ip().is_loopback() {
            return Err(io::Error::other("beyond loopback, the page and recall need a token"));
        }
        // Otherwise the system would hold back small events. Without it they still arrive.
        let listener = listener.tap_io(|stream| _ = stream.set_nodelay(true));
        let service = <Self as axum::ServiceExt<Request<Body>>>::into_make_service(self);
        axum::serve(listener, service).with_graceful_shutdown(shutdown).await
    }

    /// What the proxy has done, as its page shows it.
    pub async fn report(&self) -> Report {
        Report::of(&self.0).await
    }

    /// The sums over all requests that this proxy has managed.
    pub fn totals(&self) -> Totals {
        self.0.totals.get()
    }

    /// The report's [notices](Report::notices).
    pub fn notices(&self) -> Vec<String> {
        self.0.notices.all()
    }

    async fn answer(&self, request: &Parts, body: Body) -> Result<Response, Refusal> {
        let shared = &self.0;
        let own = request.uri.path().strip_prefix("/ctxkit");
        if let Some(path) = own.filter(|path| path.is_empty() || path.starts_with('/')) {
            return self.answer_own(path.trim_matches('/'), request, body).await;
        }
        let accepted = request.headers.get(header::ACCEPT).map(HeaderValue::as_bytes);
        if request.uri.path() == "/" && accepted.is_some_and(|it| it.starts_with(b"text/html")) {
            return Ok(Redirect::to("ctxkit/").into_response());
        }
        let upgrade = request.headers.get(header::UPGRADE);
        if upgrade.is_some_and(|to| to.as_bytes().eq_ignore_ascii_case(b"websocket")) {
            return Err(Refusal::of_websockets());
        }
        if let Some(route) = Route::of(request) {
            let bytes = read(body, shared.max_body_bytes).await?;
            return exchange::answer(shared, &route, request, bytes).await;
        }
        let body = match body.size_hint().exact() {
            Some(0) => reqwest::Body::default(),
            _ => reqwest::Body::wrap_stream(body.into_data_stream()),
        };
        shared.upstream.target(request)?.send(body).await.map(reply::pass)
    }

    async fn answer_own(
        &self,
        path: &str,
        request: &Parts,
        body: Body,
    ) -> Result<Response, Refusal> {
        if path == "health" {
            return Ok("ok\n".into_response());
        }
        self.0.access.check(request)?;
        let mut response = match (path, &request.method) {
            ("", &Method::GET) => {
                Html(page::page(&self.report().await).into_string()).into_response()
            }
            ("report.json", &Method::GET) => Json(self.report().await).into_response(),
            ("mcp", &Method::POST) => {
                mcp::answer(&self.0, request, &read(body, mcp::MAX_BODY_BYTES).await?).await
            }
            ("" | "report.json" | "mcp", _) => StatusCode::METHOD_NOT_ALLOWED.into_response(),
            _ => return Err(Refusal::new(StatusCode::NOT_FOUND, "the page is at /ctxkit/")),
        };
        response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
        Ok(response)
    }
}

/// Reads a whole body. One that declares too great a length is refused before any of it is read.
async fn read(body: Body, max_bytes: usize) -> Result<Bytes, Refusal> {
    let too_large = || {
        let message = format!("the request is larger than the proxy's limit of {max_bytes} bytes");
        Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, message)
    };
    if body.size_hint().lower() > max_bytes as u64 {
        return Err(too_large());
    }
    let (mut chunks, mut bytes) = (body.into_data_stream(), Vec::new());
    while let Some(chunk) = chunks.next().await {
        let chunk =
            chunk.map_err(|_| Refusal::new(StatusCode::BAD_REQUEST, "the body broke off"))?;
        if bytes.len() + chunk.len() > max_bytes {
            return Err(too_large());
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes.into())
}

impl<B> tower::Service<Request<B>> for Proxy
where
    B: HttpBody<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    type Response = Response;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let (proxy, (request, body)) = (self.clone(), request.map(Body::new).into_parts());
        Box::pin(async move {
            let answer = proxy.answer(&request, body).await;
            Ok(answer.unwrap_or_else(|refusal| refusal.into_response(route::dialect_of(&request))))
        })
    }
}

impl fmt::Debug for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Proxy").field("mode", &self.0.mode).finish_non_exhaustive()
    }
}
