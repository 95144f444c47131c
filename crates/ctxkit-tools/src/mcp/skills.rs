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

use ctxkit_assemble::{McpConfig, Trust, Workspace};
use ctxkit_core::{
    Access, Pin, PinKind, PinState, Target, Tool, ToolContext, ToolOutput, ToolSpec, async_trait,
    internal::fill,
};
use ctxkit_thread::Thread;
use futures::future::join_all;
use tokio::sync::Mutex;

use super::{McpConnection, McpError, McpServer};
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
/// Loading a skill pins the definitions of its servers' tools, so they stay in the context when
/// old results are cleared.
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
    /// The names of the skills that bring no server.
    plain: Arc<[String]>,
    bundled: Arc<[Bundled]>,
    root: PathBuf,
    variables: HashMap<String, String>,
    timeout: Option<Duration>,
    secrets: Secrets,
    wording: ToolWording,
}

/// One server of one skill.
struct Bundled {
    /// The key of the skill's pin.
    key: String,
    folder: Option<PathBuf>,
    declared: McpConfig,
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
            plain: skills
                .iter()
                .filter(|it| it.servers.is_empty())
                .map(|it| it.name.clone())
                .collect(),
            bundled: bundled.into(),
            root: workspace.files().root().unwrap_or(".".as_ref()).into(),
            variables: HashMap::new(),
            timeout: None,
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

    /// As [`McpServer::with_timeout`], for the servers whose settings have no `timeout`.
    #[must_use]
    pub fn with_timeout(mut self, timeout: Duration) -> Self {
        self.timeout = Some(timeout);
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
    ///
    /// A call of `skill_tools` is approved as the [tool that it reaches](Tool::target), and
    /// loading a skill that brings no server counts as reading.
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
            Some(thread) => {
                thread.view().pin(&bundled.key).is_some_and(|pin| pin.state != PinState::Withdrawn)
            }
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
        let (running, failures) = self.start(wanted).await;
        let catalog = Catalog::new(None::<Arc<dyn Tool>>).with_wording(&self.wording);
        let catalog = catalog.with_servers(running.iter().map(|(_, it)| it.clone()));
        let is_known = running.iter().any(|(_, connection)| offers(connection, name));
        let thread = context.get::<Thread>().cloned();

        let mut output = Gateway::new(SKILL_TOOLS, "", &catalog, &[]).serve(request, context).await;
        if !is_known {
            output.is_error |= running.is_empty();
            output.content.extend(failures.iter().map(|it| it.to_string().into()));
        }
        // The tools may have changed. Definitions that were unloaded to make room stay out.
        let is_held =
            |pin: &Pin| thread.as_ref().is_some_and(|it| it.view().pin(&pin.key).is_some());
        let definitions = running.iter().map(|(bundled, it)| self.definitions(bundled, it));
        output.effects.pins.extend(definitions.filter(is_held));
        output
    }

    /// Those of these servers that run or can be started, and why the others cannot.
    async fn start<'a>(
        &self,
        wanted: Vec<&'a Bundled>,
    ) -> (Vec<(&'a Bundled, McpConnection)>, Vec<McpError>) {
        let (mut running, mut failures) = (Vec::new(), Vec::new());
        let starting: Vec<_> = wanted.iter().map(|bundled| self.start_one(bundled)).collect();
        for (started, bundled) in join_all(starting).await.into_iter().zip(wanted) {
            match started {
                Ok(connection) => running.push((bundled, connection)),
                Err(failure) => failures.push(failure),
            }
        }
        (running, failures)
    }

    async fn start_one(&self, bundled: &Bundled) -> Result<McpConnection, McpError> {
        let mut slot = bundled.connection.lock().await;
        let connection = match slot.take().filter(McpConnection::is_running) {
            Some(connection) => connection,
            None => self.server(bundled)?.connect().await?,
        };
        Ok(slot.insert(connection).clone())
    }

    fn server(&self, Bundled { folder, declared, .. }: &Bundled) -> Result<McpServer, McpError> {
        let variable = |name: &str| match name {
            "SKILL_DIR" => folder.as_ref().map(|folder| folder.display().to_string()),
            name => self.variables.get(name).cloned(),
        };
        let mut server = McpServer::from_config(declared, &self.root, variable)?;
        server.timeout = declared.timeout.or(self.timeout).unwrap_or(server.timeout);
        Ok(server.with_secrets(self.secrets.clone()).with_wording(&self.wording))
    }

    fn definitions(&self, bundled: &Bundled, connection: &McpConnection) -> Pin {
        let tools = connection.tools();
        let text = gateway::describe(&tools.iter().collect::<Vec<_>>(), SKILL_TOOLS, &self.wording);
        let key = format!("the tools of the MCP server {}", bundled.declared.name);
        Pin::new(PinKind::Skill, key, text)
    }
}

impl Bundled {
    /// Whether it had the tool `name` when it last ran.
    fn offers(&self, name: Option<&str>) -> bool {
        let slot = self.connection.try_lock();
        slot.is_ok_and(|slot| slot.as_ref().is_some_and(|connection| offers(connection, name)))
    }
}

fn offers(connection: &McpConnection, name: Option<&str>) -> bool {
    connection.tools().iter().any(|tool| Some(&*tool.spec().name) == name)
}

/// The fixed tool through which the servers' tools are called.
struct SkillTools {
    spec: ToolSpec,
    servers: Arc<SkillServers>,
}

#[async_trait]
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

    async fn call(&self, arguments: &str, context: ToolContext) -> ToolOutput {
        let cancel = context.cancel.clone();
        let call = ToolOutput::serve(arguments, |request| self.servers.serve(request, context));
        let cancelled = || ToolOutput::error(&self.servers.wording.cancelled);
        cancel.guard(call).await.unwrap_or_else(cancelled)
    }
}

/// The workspace's `skill` tool, which then starts the skill's servers and tells of their tools.
struct Loader {
    inner: Arc<dyn Tool>,
    servers: Arc<SkillServers>,
}

#[async_trait]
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

    fn target(&self, arguments: &str) -> Target {
        let parsed: serde_json::Value = serde_json::from_str(arguments).unwrap_or_default();
        match self.servers.plain.iter().any(|name| parsed["name"] == **name) {
            true => self.inner.target(arguments),
            false => Target::new(self.spec().name.clone(), Access::Execute, arguments),
        }
    }

    async fn call(&self, arguments: &str, context: ToolContext) -> ToolOutput {
        let (servers, cancel) = (&self.servers, context.cancel.clone());
        let mut output = self.inner.call(arguments, context).await;
        let is_pinned = |it: &&Bundled| output.effects.pins.iter().any(|pin| *pin.key == it.key);
        let wanted: Vec<_> = servers.bundled.iter().filter(is_pinned).collect();
        wanted.iter().for_each(|bundled| bundled.loaded.store(true, Ordering::Relaxed));
        // The skill's instructions are of use even if its servers do not start.
        let (running, failures) = cancel.guard(servers.start(wanted)).await.unwrap_or_default();
        for (bundled, connection) in &running {
            let names: Vec<_> =
                connection.tools().iter().map(|it| it.spec().name.clone()).collect();
            let note = fill(&servers.wording.skill_brings, &[("names", &names.join(", "))]);
            output.content.push(note.into());
            output.effects.pins.extend(connection.instructions());
            output.effects.pins.push(servers.definitions(bundled, connection));
        }
        output.content.extend(failures.iter().map(|failure| failure.to_string().into()));
        output
    }
}

impl fmt::Debug for SkillServers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.bundled.iter().map(|bundled| &bundled.declared.name).collect();
        f.debug_struct("SkillServers").field("servers", &names).finish_non_exhaustive()
    }
}
