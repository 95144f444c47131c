use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use ctxkit::{
    Agent, AgentBuilder, AgentEvent, Block, Error, Estimate, Limits, Progress, Reply, Request,
    TokenCounter, Tokens, Tool, ToolCall, ToolContext, ToolOutput, ToolSpec, async_trait,
    subagents::Report,
    thread::{
        Event, Loaded, MemoryStore, StoreError, ThreadId, ThreadInfo, ThreadQuery, ThreadStore,
    },
};
use ctxkit_testkit::{Scripted, Strict};
use serde_json::json;

pub(crate) fn window(tokens: u64) -> Limits {
    Limits::new(tokens).unwrap()
}

pub(crate) fn script(replies: impl IntoIterator<Item = Reply>) -> Scripted {
    Scripted::new(window(32_000), replies)
}

pub(crate) fn agent(llm: &Scripted) -> AgentBuilder {
    Agent::builder(Strict::new(llm.clone()))
}

pub(crate) fn text(text: &str) -> Reply {
    Reply::new([text])
}

pub(crate) fn call(name: &str, arguments: &str) -> Reply {
    Reply::new([ToolCall::new("call", name, arguments)])
}

/// One reply that calls these tools, without arguments.
pub(crate) fn calls(names: &[&str]) -> Reply {
    Reply::new(names.iter().map(|&name| ToolCall::new("call", name, "{}")))
}

/// Text of about so many tokens.
pub(crate) fn words(count: usize) -> String {
    "word ".repeat(count)
}

pub(crate) fn spec(name: &str) -> ToolSpec {
    ToolSpec::new(name, "A tool.", json!({ "type": "object" }))
}

pub(crate) fn last_request(llm: &Scripted) -> Request {
    llm.requests().pop().unwrap()
}

/// The text of each result, with a `!` before that of an error.
pub(crate) fn results(request: &Request) -> Vec<String> {
    let blocks = request.messages.iter().flat_map(|message| &message.blocks);
    let shown =
        |it: &ctxkit::ToolResult| format!("{}{}", ["", "!"][it.is_error as usize], it.text());
    blocks.filter_map(Block::as_result).map(shown).collect()
}

pub(crate) const INTERRUPTED: &str =
    "!The call was interrupted. It may or may not have taken effect.";

/// Whether the request asks for a summary.
pub(crate) fn wants_summary(request: &Request) -> bool {
    let last = request.messages.last().unwrap().text();
    request.transient.as_deref().unwrap_or(&last).contains("write a summary")
}

pub(crate) fn stopped(outcome: Result<Report, Error>) -> Report {
    match outcome {
        Err(Error::Stopped(report)) => *report,
        other => panic!("the run was not stopped: {other:?}"),
    }
}

pub(crate) async fn sleep(seconds: u64) {
    tokio::time::sleep(Duration::from_secs(seconds)).await;
}

struct Closure<F>(ToolSpec, F);

#[async_trait]
impl<F, O> Tool for Closure<F>
where
    F: Fn(String, ToolContext) -> O + Send + Sync,
    O: Future<Output: Into<ToolOutput>> + Send,
{
    fn spec(&self) -> &ToolSpec {
        &self.0
    }

    async fn call(&self, arguments: &str, context: ToolContext) -> ToolOutput {
        self.1(arguments.into(), context).await.into()
    }
}

pub(crate) fn tool_of<O: Future<Output: Into<ToolOutput>> + Send + 'static>(
    spec: ToolSpec,
    serve: impl Fn(String, ToolContext) -> O + Send + Sync + 'static,
) -> Arc<dyn Tool> {
    Arc::new(Closure(spec, serve))
}

pub(crate) fn tool<O: Future<Output: Into<ToolOutput>> + Send + 'static>(
    name: &str,
    serve: impl Fn(String, ToolContext) -> O + Send + Sync + 'static,
) -> Arc<dyn Tool> {
    tool_of(spec(name), serve)
}

/// A tool that always gives `output`.
pub(crate) fn giving(name: &str, output: impl Into<ToolOutput>) -> Arc<dyn Tool> {
    let output = output.into();
    tool(name, move |_, _| std::future::ready(output.clone()))
}

/// A tool that gives its own name after so many seconds.
pub(crate) fn slow(name: &'static str, seconds: u64) -> Arc<dyn Tool> {
    tool(name, move |_, _| async move {
        sleep(seconds).await;
        name
    })
}

/// A tokenizer that counts so many times what we do.
pub(crate) struct Denser(pub(crate) f64);

impl TokenCounter for Denser {
    fn text(&self, text: &str) -> Tokens {
        Estimate.text(text).scale(self.0)
    }

    fn block(&self, block: &Block) -> Tokens {
        Estimate.block(block).scale(self.0)
    }
}

/// A list that clones share.
#[derive(Clone)]
pub(crate) struct Log<T>(Arc<Mutex<Vec<T>>>);

impl<T: Clone> Log<T> {
    pub(crate) fn new() -> Self {
        Self(Arc::default())
    }

    pub(crate) fn push(&self, item: T) {
        self.0.lock().unwrap().push(item);
    }

    pub(crate) fn all(&self) -> Vec<T> {
        self.0.lock().unwrap().clone()
    }
}

impl Log<AgentEvent> {
    pub(crate) fn observer(&self) -> impl Fn(&AgentEvent) + Send + Sync + use<> {
        let log = self.clone();
        move |event| log.push(event.clone())
    }

    /// The [labels](label) that start with `prefix`.
    pub(crate) fn labels(&self, prefix: &str) -> Vec<String> {
        self.all().iter().map(label).filter(|label| label.starts_with(prefix)).collect()
    }
}

pub(crate) fn label(event: &AgentEvent) -> String {
    match &event.progress {
        Progress::Text(text) => format!("Text {text}"),
        Progress::Reasoning(text) => format!("Reasoning {text}"),
        Progress::Calling(call) => format!("Calling {}", call.name()),
        Progress::Answered(call, _) => format!("Answered {}", call.name()),
        Progress::Denied(call) => format!("Denied {}", call.name()),
        Progress::Finished(report) => format!("Finished {}", report.outcome),
        other => format!("{other:?}").split('(').next().unwrap().into(),
    }
}

/// A store whose appends take a millisecond, and fail while it is full.
#[derive(Clone, Default)]
pub(crate) struct Disk {
    store: Arc<MemoryStore>,
    is_full: Arc<Mutex<bool>>,
    hangs_once: Arc<Mutex<bool>>,
}

impl Disk {
    pub(crate) fn set_full(&self, is_full: bool) {
        *self.is_full.lock().unwrap() = is_full;
    }

    /// The next append is stored, and never acknowledged.
    pub(crate) fn hang_once(&self) {
        *self.hangs_once.lock().unwrap() = true;
    }

    /// The names of the calls that the stored thread has open.
    pub(crate) async fn pending(&self, id: &ThreadId) -> Vec<String> {
        let thread = self.load(id).await.unwrap().thread;
        thread.view().pending().iter().map(|call| call.name().into()).collect()
    }

    pub(crate) async fn request(&self, id: &ThreadId) -> Request {
        self.load(id).await.unwrap().thread.view().request().unwrap()
    }
}

#[async_trait]
impl ThreadStore for Disk {
    async fn append(
        &self,
        id: &ThreadId,
        position: usize,
        events: &[Event],
    ) -> Result<(), StoreError> {
        tokio::time::sleep(Duration::from_millis(1)).await;
        if *self.is_full.lock().unwrap() {
            return Err(StoreError::failed("write", "the disk is full"));
        }
        let appended = self.store.append(id, position, events).await;
        if std::mem::take(&mut *self.hangs_once.lock().unwrap()) {
            return std::future::pending().await;
        }
        appended
    }

    async fn load(&self, id: &ThreadId) -> Result<Loaded, StoreError> {
        self.store.load(id).await
    }

    async fn list(&self, query: &ThreadQuery) -> Result<Vec<ThreadInfo>, StoreError> {
        self.store.list(query).await
    }

    async fn delete(&self, id: &ThreadId) -> Result<(), StoreError> {
        self.store.delete(id).await
    }
}

pub(crate) fn id_of(agent: &Agent) -> ThreadId {
    agent.conversation().thread().id().clone()
}
