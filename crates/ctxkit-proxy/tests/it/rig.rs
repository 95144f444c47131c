//! A proxy, providers for it to talk to, and an agent that talks to it.

use std::{
    net::Ipv4Addr,
    sync::{Arc, Mutex},
};

use axum::{
    Router,
    body::Bytes,
    extract::DefaultBodyLimit,
    http::request::Parts,
    response::{IntoResponse, Response},
};
use ctxkit::{
    Limits, Message, Model, ModelId, Reply, Request, Role, ToolCall, ToolResult, ToolSpec,
};
use ctxkit_providers::{Dialect, EncodeOptions};
use ctxkit_proxy::{PageAccess, Proxy, ProxyBuilder};
use ctxkit_testkit::{Scripted, Server, Strict};
use serde_json::{Value, json};
use tokio::{net::TcpListener, task::JoinHandle};

pub(crate) const DIALECTS: [Dialect; 4] =
    [Dialect::Anthropic, Dialect::OpenAiChat, Dialect::OpenAiResponses, Dialect::Gemini];
pub(crate) const WINDOW: u64 = 8_000;
pub(crate) const NARRATIVE: &str = "The logs so far show nothing wrong.";

pub(crate) fn http() -> reqwest::Client {
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]);
    client.redirect(reqwest::redirect::Policy::none()).build().unwrap()
}

async fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    (listener, url)
}

/// A proxy that listens until it is dropped.
pub(crate) struct Running {
    pub(crate) proxy: Proxy,
    pub(crate) url: String,
    task: JoinHandle<std::io::Result<()>>,
}

/// Settings for a proxy in front of `upstream`, with a small window.
pub(crate) fn builder(upstream: &str) -> ProxyBuilder {
    Proxy::builder().upstream(upstream).window(WINDOW).access(PageAccess::Loopback)
}

impl Running {
    pub(crate) async fn start(builder: ProxyBuilder) -> Self {
        let (proxy, (listener, url)) = (builder.build().unwrap(), listen().await);
        let task = tokio::spawn(proxy.clone().serve(listener, std::future::pending()));
        Self { proxy, url, task }
    }

    pub(crate) fn post(&self, path: &str) -> reqwest::RequestBuilder {
        http().post(format!("{}{path}", self.url))
    }

    pub(crate) fn get(&self, path: &str) -> reqwest::RequestBuilder {
        http().get(format!("{}{path}", self.url))
    }

    /// The call of `recall` that an MCP client would make, without credentials.
    pub(crate) fn recall(&self, arguments: &Value) -> reqwest::RequestBuilder {
        let params = json!({ "name": "recall", "arguments": arguments });
        let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
        self.post("/ctxkit/mcp").json(&call)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// A provider that checks nothing, and keeps the bytes that it gets.
pub(crate) struct Raw {
    pub(crate) url: String,
    pub(crate) received: Arc<Mutex<Vec<(Parts, Bytes)>>>,
}

impl Raw {
    /// `answer` gets the number of each request, from zero.
    pub(crate) async fn start<R: IntoResponse>(
        answer: impl Fn(usize) -> R + Send + Sync + 'static,
    ) -> Self {
        let (received, answer) = (Arc::new(Mutex::new(Vec::new())), Arc::new(answer));
        let all = Arc::clone(&received);
        let handle = async move |request: Parts, body: Bytes| -> Response {
            let mut all = all.lock().unwrap();
            all.push((request, body));
            answer(all.len() - 1).into_response()
        };
        let (listener, url) = listen().await;
        let router = Router::new().fallback(handle).layer(DefaultBodyLimit::disable());
        tokio::spawn(axum::serve(listener, router).into_future());
        Self { url, received }
    }

    pub(crate) fn bodies(&self) -> Vec<Bytes> {
        self.received.lock().unwrap().iter().map(|(_, body)| body.clone()).collect()
    }
}

fn model() -> Model {
    Model::new(ModelId::new("test", "model"), Limits::new(WINDOW).unwrap())
}

pub(crate) fn asks_for_summary(request: &Request) -> bool {
    request.messages.last().is_some_and(|last| last.text().contains("write a summary"))
}

/// A model that calls `read` for ever. It calls `recall` when the user says so, with the rest of
/// the message as the query, and writes a summary when it is asked for one.
pub(crate) fn scripted() -> Scripted {
    let mut calls = 0;
    Scripted::from_fn(model(), move |request| {
        calls += 1;
        let (id, said) = (format!("call_{calls}"), request.messages.last().unwrap().text());
        Ok(match said.split_once("Recall ") {
            _ if asks_for_summary(request) => Reply::new([NARRATIVE]),
            Some((_, query)) => {
                let arguments = json!({ "query": query }).to_string();
                Reply::new([ToolCall::new(id, "mcp__ctxkit__recall", arguments)])
            }
            // Long arguments cannot be cleared, so the window fills until there is a summary.
            None => {
                let arguments = json!({ "why": "to see the next log ".repeat(25) }).to_string();
                Reply::new([ToolCall::new(id, "read", arguments)])
            }
        })
    })
}

/// A provider that rejects what real ones reject.
pub(crate) fn provider(llm: &Scripted) -> Server {
    Server::start(Strict::new(llm.clone())).unwrap()
}

/// An agent that always sends its whole history.
#[derive(Clone)]
pub(crate) struct Agent {
    pub(crate) dialect: Dialect,
    pub(crate) key: String,
    pub(crate) name: String,
    pub(crate) history: Vec<Message>,
    pub(crate) tools: Vec<&'static str>,
    pub(crate) streams: bool,
}

impl Agent {
    /// Its task and its tool results all hold `name`.
    pub(crate) fn new(dialect: Dialect, name: &str) -> Self {
        let history = vec![Message::user(format!("Read every log of {name}."))];
        let (key, tools) = ("sk-first-key".into(), vec!["read"]);
        Self { dialect, key, name: name.into(), history, tools, streams: true }
    }

    pub(crate) fn body(&self) -> String {
        let spec = |name: &&str| ToolSpec::new(*name, "A tool.", json!({ "type": "object" }));
        let request = Request::new(self.history.clone()).with_system("Be careful.");
        let request = request.with_tools(self.tools.iter().map(spec)).with_max_output(1_000);
        let options = EncodeOptions::default().with_stream(self.streams);
        self.dialect.encode_with(&request, &model(), &options)
    }

    pub(crate) fn path(&self) -> &'static str {
        match self.dialect {
            Dialect::Anthropic => "/v1/messages",
            Dialect::OpenAiChat => "/v1/chat/completions",
            Dialect::OpenAiResponses => "/v1/responses",
            _ if self.streams => "/v1beta/models/model:streamGenerateContent?alt=sse",
            _ => "/v1beta/models/model:generateContent",
        }
    }

    pub(crate) fn request(&self, proxy: &Running, path: &str) -> reqwest::RequestBuilder {
        let request = proxy.post(path).header("content-type", "application/json");
        match self.dialect {
            Dialect::Anthropic => {
                request.header("x-api-key", &self.key).header("anthropic-version", "2023-06-01")
            }
            Dialect::Gemini => request.header("x-goog-api-key", &self.key),
            _ => request.bearer_auth(&self.key),
        }
    }

    /// Sends the history, and leaves it as it is.
    pub(crate) async fn ask(&self, proxy: &Running) -> Reply {
        let response = self.request(proxy, self.path()).body(self.body()).send().await.unwrap();
        let mut decoder = self.dialect.stream_decoder(&model().id);
        decoder.push(&response.bytes().await.unwrap());
        decoder.finish().unwrap_or_else(|error| panic!("{}: {error}", self.dialect))
    }

    /// Takes steps, each of which reads a log of about 400 tokens.
    pub(crate) async fn work(&mut self, proxy: &Running, steps: usize) {
        for _ in 0..steps {
            let reply = self.ask(proxy).await;
            let mark = format!("{}-log-{}", self.name, self.history.len());
            let log = format!("{mark} starts.\n{}", "one more line of a log\n".repeat(60));
            let results = reply.calls().map(|call| ToolResult::new(call.id.clone(), [&*log]));
            let results = Message::new(Role::User, results.collect::<Vec<_>>());
            self.history.extend([Message::new(Role::Assistant, reply.blocks), results]);
        }
    }

    pub(crate) fn say(&mut self, text: &str) {
        self.history.push(Message::user(text));
    }
}

/// Whether `later` starts with all of `earlier`.
pub(crate) fn extends(later: &Request, earlier: &Request) -> bool {
    let blocks =
        |it: &Request| it.messages.iter().flat_map(|it| it.blocks.clone()).collect::<Vec<_>>();
    (&later.system, &later.tools) == (&earlier.system, &earlier.tools)
        && blocks(later).starts_with(&blocks(earlier))
}

pub(crate) fn mentions(request: &Request, text: &str) -> bool {
    format!("{:?}", request.messages).contains(text)
}
