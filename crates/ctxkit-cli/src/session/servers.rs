//! The MCP servers of one command: those that skills bring, and those that the user configured.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use ctxkit::{
    Block, Draft, Estimate, Limits, Share, Thread, TokenCounter as _, Tokens, Tool, Workspace,
    assemble::McpConfig,
};
use ctxkit_tools::{Catalog, McpConnection, McpError, McpServer, Secrets, SkillServers};
use futures::future::join_all;

use crate::screen::Screen;

/// How many of the configured servers' tools a thread is shown, unless the user chose a number.
const SHOWN: usize = 8;
/// How much of the window those may take.
const SHARE: Share = Share::percent(10);

pub(super) struct Servers {
    skills: SkillServers,
    connections: Vec<McpConnection>,
    /// The tools of all the connections.
    catalog: Catalog,
}

impl Servers {
    /// Starts the servers that the files `configs` declare. Of two with one name, the later
    /// counts. The user is told of one that fails, and the work goes on without it.
    pub(super) async fn start(
        workspace: &Workspace,
        configs: &[&PathBuf],
        secrets: &Secrets,
        screen: &Screen,
    ) -> anyhow::Result<Self> {
        // A secret that a skill asks for is not one that the user has named.
        let skills = SkillServers::new(workspace)
            .with_variables(secrets.inherited())
            .with_secrets(secrets.clone());
        let mut declared = BTreeMap::new();
        for path in configs {
            let found = McpConfig::read(path);
            if let ([], [cause, ..]) = (&*found.items, &*found.unread) {
                anyhow::bail!("{cause}");
            }
            found.diagnostics.iter().for_each(|diagnostic| screen.warn(diagnostic));
            declared.extend(found.items.into_iter().map(|config| (config.name.clone(), config)));
        }
        let mut connections = Vec::new();
        for started in join_all(declared.values().map(|it| connect(it, secrets, screen))).await {
            match started {
                Ok(connection) => connections.push(connection),
                Err(error) => screen.warn(error),
            }
        }
        let catalog = Catalog::new(Vec::<Arc<dyn Tool>>::new()).with_servers(connections.clone());
        Ok(Self { skills, connections, catalog })
    }

    pub(super) fn skill_tools(&self) -> Vec<Arc<dyn Tool>> {
        self.skills.tools()
    }

    /// The configured tools that best suit a thread's first message, and `more_tools` for the rest.
    pub(super) async fn select(
        &self,
        message: &Draft,
        count: Option<usize>,
        limits: Limits,
    ) -> Vec<Arc<dyn Tool>> {
        let task: Vec<_> = message.blocks.iter().filter_map(Block::as_text).collect();
        let task = task.join("\n");
        if let Some(count) = count {
            return self.catalog.select(&task, count).await;
        }
        for count in (1..=SHOWN).rev() {
            let tools = self.catalog.select(&task, count).await;
            let size: Tokens = tools.iter().map(|tool| Estimate.tool(tool.spec())).sum();
            if size <= limits.share(SHARE) {
                return tools;
            }
        }
        self.catalog.select(&task, 0).await
    }

    /// The configured tools that a thread was shown already. Any others would cost it its cache.
    pub(super) fn shown_in(&self, thread: &Thread) -> Vec<Arc<dyn Tool>> {
        self.catalog.showing(thread.view().preamble().tools.iter().map(|tool| &*tool.name))
    }

    /// Stops the servers that skills have started, which belong to one thread.
    pub(super) async fn forget_skills(&self) {
        self.skills.shutdown().await;
    }

    pub(super) async fn shutdown(&self) {
        let configured = join_all(self.connections.iter().map(McpConnection::shutdown));
        futures::join!(self.skills.shutdown(), configured);
    }
}

async fn connect(
    config: &McpConfig,
    secrets: &Secrets,
    screen: &Screen,
) -> Result<McpConnection, McpError> {
    screen.progress(&format!("starting the MCP server {}", config.name));
    let variable =
        |wanted: &str| secrets.nameable().find(|(name, _)| name == wanted).map(|it| it.1);
    McpServer::from_config(config, ".", variable)?.with_secrets(secrets.clone()).connect().await
}
