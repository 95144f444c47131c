//! What a running server offers, kept up to date.

use std::{
    collections::{BTreeMap, HashSet},
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
};

use ctxkit_core::{Pin, PinKind, ToolSpec, internal::fill, quote};
use globset::{Glob, GlobSet};
use serde_json::{Value, json};

use super::{McpError, McpServer, link::Link, name, resources};

/// The most pages of a list that are asked for.
const MAX_PAGES: usize = 100;
/// How much of a tool's description, or of a server's instructions, is kept.
const MAX_TEXT_BYTES: usize = 8_000;

pub(super) struct Session {
    pub(super) link: Link,
    /// Whether a caller has learned that this server is new.
    is_introduced: AtomicBool,
    include: Option<GlobSet>,
    exclude: GlobSet,
    /// In order of name, so that a server that lists in another order leaves the preamble as it was.
    offered: Mutex<Arc<[Offered]>>,
    /// Held while the tools are listed, so that an older list never replaces a newer one.
    listing: tokio::sync::Mutex<()>,
}

/// A tool that the model is offered.
#[derive(Clone)]
pub(super) struct Offered {
    pub(super) spec: ToolSpec,
    pub(super) action: Action,
}

#[derive(Clone, PartialEq)]
pub(super) enum Action {
    /// Calls the tool that the server knows by this name.
    Call(String),
    /// Lists or reads the server's resources.
    Resources,
}

impl Session {
    pub(super) async fn open(server: &McpServer) -> Result<Self, McpError> {
        let globs = |patterns: &[String]| {
            let globs = patterns.iter().map(|it| Glob::new(it)).collect::<Result<Vec<_>, _>>();
            globs.and_then(GlobSet::new).map_err(|error| server.cannot_start(error))
        };
        let session = Self {
            include: server.include.as_deref().map(globs).transpose()?,
            exclude: globs(&server.exclude)?,
            link: Link::open(server).await?,
            is_introduced: AtomicBool::new(false),
            offered: Mutex::default(),
            listing: tokio::sync::Mutex::default(),
        };
        session.list_tools().await?;
        Ok(session)
    }

    pub(super) fn offered(&self) -> Arc<[Offered]> {
        self.offered.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Lists the tools again if the server said that they changed. The result tells the model how.
    pub(super) async fn refresh(&self) -> Option<String> {
        // The notification that came just before a reply is handled by a task of its own.
        tokio::task::yield_now().await;
        let _listing = self.listing.lock().await;
        if !self.link.take_tools_changed() {
            return None;
        }
        let before = self.offered();
        if let Err(error) = self.list_tools().await {
            tracing::warn!(%error, "keeping an MCP server's earlier tools");
        }
        let after = self.offered();
        let changed = after.iter().filter(|new| !before.iter().any(|old| old.spec == new.spec));
        let gone =
            before.iter().filter(|old| !after.iter().any(|new| new.spec.name == old.spec.name));
        let changed: Vec<_> = changed.map(|tool| &*tool.spec.name).collect();
        let gone: Vec<_> = gone.map(|tool| &*tool.spec.name).collect();
        let note = &self.link.server.wording.tools_changed;
        (!changed.is_empty() || !gone.is_empty())
            .then(|| fill(note, &[("changed", &json!(changed)), ("gone", &json!(gone))]))
    }

    /// True only the first time.
    pub(super) fn introduce(&self) -> bool {
        !self.is_introduced.swap(true, Ordering::Relaxed)
    }

    pub(super) fn instructions(&self) -> Option<Pin> {
        let (info, server) = (self.link.peer.peer_info()?, &self.link.server);
        let text = self.shortened(info.instructions.as_deref()?.trim());
        let quoted = quote("mcp_instructions", &[("server", &server.name)], &text);
        let key = format!("the instructions of the MCP server {}", server.name);
        let pinned = format!("{}\n{quoted}", server.wording.server_instructions);
        (!text.is_empty()).then(|| Pin::new(PinKind::Skill, key, pinned))
    }

    async fn list_tools(&self) -> Result<(), McpError> {
        let server = &self.link.server;
        let mut tools = BTreeMap::new();
        let can =
            self.link.peer.peer_info().map(|info| info.capabilities.clone()).unwrap_or_default();
        // A server that declares nothing may have tools all the same.
        if can.tools.is_some() || can.resources.is_none() {
            for tool in self.list_all_tools().await? {
                let Some(remote) = tool["name"].as_str() else { continue };
                let about = ["description", "title"].iter().find_map(|key| tool[key].as_str());
                let mut parameters = tool["inputSchema"].as_object().cloned().unwrap_or_default();
                parameters.entry("type").or_insert("object".into());
                let name = name::qualified(&server.name, remote);
                let spec =
                    ToolSpec::new(name, self.shortened(about.unwrap_or(remote)), parameters.into());
                tools.insert(
                    remote.to_owned(),
                    Offered { spec, action: Action::Call(remote.into()) },
                );
            }
        }
        if can.resources.is_some() {
            let mut own = resources::NAME.to_owned();
            while tools.contains_key(&own) {
                own.push('_');
            }
            let spec = resources::spec(name::qualified(&server.name, &own), server);
            tools.insert(own, Offered { spec, action: Action::Resources });
        }
        tools.retain(|name, _| {
            self.include.as_ref().is_none_or(|it| it.is_match(name)) && !self.exclude.is_match(name)
        });
        *self.offered.lock().unwrap_or_else(PoisonError::into_inner) =
            tools.into_values().collect();
        Ok(())
    }

    async fn list_all_tools(&self) -> Result<Vec<Value>, McpError> {
        let (mut tools, mut params, mut cursors) = (Vec::new(), json!({}), HashSet::new());
        for _ in 0..MAX_PAGES {
            let page = self.link.ask("tools/list", params).await?;
            let no_list = || self.link.server.failed("its answer to `tools/list` has no `tools`");
            tools.extend_from_slice(page["tools"].as_array().ok_or_else(no_list)?);
            // Servers also end a list with an empty cursor, or with the last one again.
            match page["nextCursor"].as_str() {
                Some(cursor) if !cursor.is_empty() && cursors.insert(cursor.to_owned()) => {
                    params = json!({"cursor": cursor});
                }
                _ => return Ok(tools),
            }
        }
        Err(self.link.server.failed(format_args!("it has more than {MAX_PAGES} pages of tools")))
    }

    fn shortened(&self, text: &str) -> String {
        let mut text = self.link.server.secrets.redact(text);
        text.truncate(text.floor_char_boundary(MAX_TEXT_BYTES));
        text
    }
}
