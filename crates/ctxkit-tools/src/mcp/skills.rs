use std::{
    collections::HashMap,
    fmt,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use ctxkit_assemble::{McpTransport, Trust, Workspace};
use ctxkit_core::{Access, BoxFuture, Target, Tool, ToolContext, ToolOutput, ToolSpec};
use ctxkit_thread::Thread;
use futures::future::join_all;
use tokio::sync::Mutex;

use super::{McpConnection, McpError, McpServer, server::TIMEOUT, variables::expand};
use crate::{
    Catalog, Secrets, ToolWording,
    catalog::gateway::{self, Gateway, Request},
};

/// The name of the fixed tool.
const SKILL_TOOLS: &str = "skill_tools";

/// The MCP servers that a workspace's skills bring, for one thread. It needs a Tokio runtime.
///
/// A server starts when its skill is loaded, or when one of its tools is wanted after the thread
/// was resumed or the server died. It stops at [`shutdown`](Self::shutdown), or when this and its
/// tools are dropped. In an untrusted workspace none ever starts.
///
/// The servers' settings are read once, here, so a model that can write files cannot change what
/// a skill runs.
///
/// ```no_run
/// # async fn example() -> Result<(), Box<dyn std::error::Error>> {
/// use ctxkit_assemble::{Trust, Workspace};
///
/// let servers = ctxkit_tools::SkillServers::new(&Workspace::open(".", Trust::Trusted)?);
/// let tools = servers.tools(); // Offer these after the workspace's own.
/// servers.shutdown().await;
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct SkillServers {
    /// The workspace's own `skill` tool.
    loader: Option<Arc<dyn Tool>>,
    bundled: Arc<[Bundled]>,
    root: Option<PathBuf>,
    variables: HashMap<String, String>,
    timeout: Duration,
    secrets: Secrets,
    wording: ToolWording,
}

/// One server of one skill.
struct Bundled {
    /// The key of the skill's pin.
    key: String,
    folder: Option<PathBuf>,
    declared: ctxkit_assemble::McpConfig,
    /// Whether the skill was loaded here. It counts only for a caller that gives no thread.
    loaded: AtomicBool,
    connection: Mutex<Option<McpConnection>>,
}

impl SkillServers {
    /// Reads which servers the skills of `workspace` bring, and starts none.
    pub fn new(workspace: &Workspace) -> Self {
        let trusted = workspace.trust() == Trust::Trusted;
        let skills = if trusted { workspace.skills().items } else { Vec::new() };
        let mut bundled = Vec::<Bundled>::new();
        for skill in &skills {
            for mut declared in skill.servers.iter().cloned() {
                while bundled.iter().any(|earlier| earlier.declared.name == declared.name) {
                    declared.name = format!("{}-{}", skill.name, declared.name);
                }
                let (key, folder, (loaded, connection)) =
                    (skill.key(), skill.folder(), Default::default());
                bundled.push(Bundled { key, folder, declared, loaded, connection });
            }
        }
        Self {
            loader: workspace.tools().into_iter().find(|tool| &*tool.spec().name == "skill"),
            bundled: bundled.into(),
            root: workspace.root().map(Into::into),
            variables: HashMap::new(),
            timeout: TIMEOUT,
            secrets: Secrets::new(),
            wording: ToolWording::default(),
        }
    }

    /// Gives values to the `${NAME}` in servers' settings. Without this there is only
    /// `${SKILL_DIR}`, the skill's folder: the host's environment is not read.
    #[must_use]
    pub fn with_variables(
        mut self,
        variables: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        self.variables.extend(variables.into_iter().map(|(name, it)| (name.into(), it.into())));
        self
    }

    /// As [`McpServer::with_secrets`], for every server.
    #[must_use]
    pub fn with_secrets(mut self, secrets: Secrets) -> Self {
        self.secrets = secrets;
        self
    }

    /// How long starting a server may take, and each call. One minute by default.
    #[must_use]
    pub fn with_timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Replaces what the model reads.
    #[must_use]
    pub fn with_wording(mut self, wording: &ToolWording) -> Self {
        self.wording = wording.clone();
        self
    }

    /// A `skill` tool to replace the workspace's, and the fixed tool `skill_tools`. Both start
    /// programs, so both have [`Access::Execute`]. If no skill brings a server there is neither.
    pub fn tools(&self) -> Vec<Arc<dyn Tool>> {
        if self.bundled.is_empty() {
            return Vec::new();
        }
        let servers = Arc::new(self.clone());
        let loader = (self.loader.clone())
            .map(|inner| Arc::new(Loader { inner, servers: servers.clone() }) as Arc<dyn Tool>);
        let spec = ToolSpec::of::<Request>(SKILL_TOOLS, &*self.wording.skill_tools);
        loader.into_iter().chain([Arc::new(SkillTools { spec, servers }) as _]).collect()
    }

    /// Stops every server that runs. A later call can start it again.
    pub async fn shutdown(&self) {
        let stop = async |bundled: &Bundled| {
            let connection = bundled.connection.lock().await.take();
            if let Some(connection) = connection {
                connection.shutdown().await;
            }
        };
        join_all(self.bundled.iter().map(stop)).await;
    }

    async fn serve(&self, request: Request, context: ToolContext) -> ToolOutput {
        let is_loaded = |bundled: &&Bundled| match context.get::<Thread>() {
            Some(thread) => thread.view().pin(&bundled.key).is_some(),
            None => bundled.loaded.load(Ordering::Relaxed),
        };
        let mut wanted: Vec<_> = self.bundled.iter().filter(is_loaded).collect();
        if wanted.is_empty() {
            return ToolOutput::error("no loaded skill brings tools: load one with `skill` first");
        }
        // A call of one server's tool does not wait for another that is slow to start.
        let name = request.call().map(|(name, _)| name);
        let owner = wanted.iter().copied().find(|bundled| bundled.offers(name));
        wanted = owner.map_or(wanted, |owner| vec![owner]);
        let (tools, failures) = self.start(wanted).await;
        let is_known = tools.iter().any(|tool| Some(&*tool.spec().name) == name);
        let is_failure = tools.is_empty() && !failures.is_empty();

        let catalog = Catalog::new(tools).with_wording(&self.wording);
        let gateway = Gateway::new(SKILL_TOOLS, "", &catalog, &[]);
        let mut output = gateway.serve(request, context).await;
        output.is_error |= is_failure;
        output
            .content
            .extend(failures.iter().filter(|_| !is_known).map(|it| it.to_string().into()));
        output
    }

    /// The tools of these servers, which are started if they do not run.
    async fn start(&self, wanted: Vec<&Bundled>) -> (Vec<Arc<dyn Tool>>, Vec<McpError>) {
        let (mut tools, mut failures) = (Vec::new(), Vec::new());
        let starting: Vec<_> = wanted.into_iter().map(|bundled| self.start_one(bundled)).collect();
        for started in join_all(starting).await {
            match started {
                Ok(started) => tools.extend(started),
                Err(failure) => failures.push(failure),
            }
        }
        (tools, failures)
    }

    async fn start_one(&self, bundled: &Bundled) -> Result<Vec<Arc<dyn Tool>>, McpError> {
        let mut slot = bundled.connection.lock().await;
        let connection = match slot.take().filter(McpConnection::is_running) {
            Some(connection) => connection,
            None => {
                let server = bundled.declared.name.clone();
                let settings = self.settings(bundled);
                settings.map_err(|cause| McpError::Start { server, cause })?.connect().await?
            }
        };
        Ok(slot.insert(connection).tools())
    }

    fn settings(&self, Bundled { folder, declared, .. }: &Bundled) -> Result<McpServer, String> {
        let value = |name: &str| match name {
            "SKILL_DIR" => folder.as_ref().map(|folder| folder.display().to_string()),
            name => self.variables.get(name).cloned(),
        };
        let expanded = |text: &String| expand(text, value);
        let mut server = match &declared.transport {
            McpTransport::Stdio { command, args, env, .. } => {
                let args: Vec<_> = args.iter().map(expanded).collect::<Result<_, _>>()?;
                let mut server = McpServer::stdio(&declared.name, expanded(command)?, args);
                for (name, value) in env {
                    server = server.with_env(name, expanded(value)?);
                }
                server
            }
            McpTransport::Http { url, headers, .. } => {
                let mut server = McpServer::http(&declared.name, expanded(url)?);
                for (name, value) in headers {
                    server = server.with_header(name, expanded(value)?);
                }
                server
            }
            _ => return Err("its transport is not supported".into()),
        };
        server.folder.clone_from(&self.root);
        server.include.clone_from(&declared.include_tools);
        Ok(server
            .with_secrets(self.secrets.clone())
            .with_timeout(self.timeout)
            .with_wording(&self.wording))
    }
}

impl Bundled {
    /// Whether it had the tool `name` when it last ran.
    fn offers(&self, name: Option<&str>) -> bool {
        let slot = self.connection.try_lock();
        let mut tools = slot.iter().flat_map(|slot| slot.iter()).flat_map(McpConnection::tools);
        tools.any(|tool| Some(&*tool.spec().name) == name)
    }
}

/// The fixed tool through which the servers' tools are called.
struct SkillTools {
    spec: ToolSpec,
    servers: Arc<SkillServers>,
}

impl Tool for SkillTools {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn needs_approver(&self) -> bool {
        true
    }

    fn target(&self, arguments: &str) -> Target {
        let request = serde_json::from_str::<Request>(arguments).ok();
        match request.as_ref().and_then(Request::call) {
            Some((name, arguments)) => Target::new(name, Access::Execute, arguments),
            None => Target::new(SKILL_TOOLS, Access::Execute, arguments),
        }
    }

    fn call<'a>(&'a self, arguments: &'a str, context: ToolContext) -> BoxFuture<'a, ToolOutput> {
        Box::pin(async move {
            let cancel = context.cancel.clone();
            let call = ToolOutput::serve(arguments, |request| self.servers.serve(request, context));
            let cancelled = || ToolOutput::error(&self.servers.wording.cancelled);
            cancel.guard(call).await.unwrap_or_else(cancelled)
        })
    }
}

/// The workspace's `skill` tool, which then starts the skill's servers and tells of their tools.
struct Loader {
    inner: Arc<dyn Tool>,
    servers: Arc<SkillServers>,
}

impl Tool for Loader {
    fn spec(&self) -> &ToolSpec {
        self.inner.spec()
    }

    fn access(&self) -> Access {
        Access::Execute
    }

    fn needs_approver(&self) -> bool {
        true
    }

    fn call<'a>(&'a self, arguments: &'a str, context: ToolContext) -> BoxFuture<'a, ToolOutput> {
        Box::pin(async move {
            let (servers, cancel) = (&self.servers, context.cancel.clone());
            let mut output = self.inner.call(arguments, context).await;
            let is_pinned =
                |it: &&Bundled| output.effects.pins.iter().any(|pin| *pin.key == it.key);
            let wanted: Vec<_> = servers.bundled.iter().filter(is_pinned).collect();
            wanted.iter().for_each(|bundled| bundled.loaded.store(true, Ordering::Relaxed));
            // The skill's instructions are of use even if its servers do not start.
            let (tools, failures) = cancel.guard(servers.start(wanted)).await.unwrap_or_default();
            if !tools.is_empty() {
                let tools: Vec<_> = tools.iter().collect();
                output
                    .content
                    .push(gateway::describe(&tools, SKILL_TOOLS, &servers.wording).into());
            }
            output.content.extend(failures.iter().map(|failure| failure.to_string().into()));
            output
        })
    }
}

impl fmt::Debug for SkillServers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.bundled.iter().map(|bundled| &bundled.declared.name).collect();
        f.debug_struct("SkillServers").field("servers", &names).finish_non_exhaustive()
    }
}
