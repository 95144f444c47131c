use std::{fmt, sync::Arc};

use ctxkit_core::{Access, Pin, Tool, async_trait};

use super::{McpError, McpServer, session::Session, tool::McpTool};
use crate::{Catalog, catalog::Source};

/// A running MCP server. Clones share it.
///
/// It runs until [`shutdown`](Self::shutdown), until every clone and all its tools are dropped, or
/// until the host dies.
#[derive(Clone)]
pub struct McpConnection {
    session: Arc<Session>,
}

impl McpServer {
    /// Starts or reaches the server, and asks for its tools.
    ///
    /// # Errors
    ///
    /// If it cannot be started, fails or takes too long, or a glob or a header is invalid.
    pub async fn connect(&self) -> Result<McpConnection, McpError> {
        let opening = tokio::time::timeout(self.timeout, Session::open(self)).await;
        let timed_out = |_| McpError::TimedOut { server: self.name.clone(), limit: self.timeout };
        Ok(McpConnection { session: Arc::new(opening.map_err(timed_out)??) })
    }
}

impl McpConnection {
    /// Its tools as last listed, each named `server__tool`. If it has resources, one more tool,
    /// `server__resources`, lists and reads them.
    ///
    /// A server can change its tools while it runs. [`Catalog::with_servers`] follows that.
    ///
    /// A name that some provider would refuse is mended and ends in a hash of the original, so it
    /// is the same in every run and differs from all others.
    pub fn tools(&self) -> Vec<Arc<dyn Tool>> {
        let tool = |offered| Arc::new(McpTool { session: self.session.clone(), offered }) as _;
        self.session.offered().iter().cloned().map(tool).collect()
    }

    /// The server's advice on how to use its tools, if it gives any.
    ///
    /// Each of its tools asks for this pin, so it enters a thread with the first result. Pin it
    /// yourself to have the model read it before the first call.
    pub fn instructions(&self) -> Option<Pin> {
        self.session.instructions()
    }

    /// Whether the server is still there, as far as is known without asking it.
    pub fn is_running(&self) -> bool {
        self.session.link.is_open()
    }

    /// Asks the server to stop, by closing its input. A program that has not stopped after two
    /// seconds gets SIGTERM, and then SIGKILL. Its tools then give errors.
    pub async fn shutdown(&self) {
        self.session.link.close().await;
    }
}

#[async_trait]
impl Source for McpConnection {
    fn tools(&self) -> Vec<Arc<dyn Tool>> {
        self.tools()
    }

    fn access(&self) -> Access {
        self.session.link.server.access
    }

    async fn refresh(&self) {
        _ = self.session.refresh().await;
    }
}

impl Catalog {
    /// Adds the tools of these servers. When a server changes its tools, `more_tools` finds and
    /// calls the new ones, and the tools that the model is shown stay as they were.
    #[must_use]
    pub fn with_servers(self, servers: impl IntoIterator<Item = McpConnection>) -> Self {
        self.with_sources(servers.into_iter().map(|server| Arc::new(server) as _))
    }
}

impl fmt::Debug for McpConnection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("McpConnection")
            .field("server", &self.session.link.server.name)
            .field("tools", &self.tools())
            .finish_non_exhaustive()
    }
}
