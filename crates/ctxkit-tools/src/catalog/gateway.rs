//! One fixed tool through which others are found and called.

use std::sync::{Arc, Mutex, PoisonError};

use ctxkit_core::{
    Access, Target, Tool, ToolContext, ToolOutput, ToolSpec, async_trait, internal::fill,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::Catalog;
use crate::ToolWording;

/// How many tools a search gives.
const MATCHES: usize = 5;
/// A list of tools stops before this size, though it always has its first.
const MAX_LIST_BYTES: usize = 20_000;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Request {
    search: Option<String>,
    name: Option<String>,
    // Models also send an object as a string of JSON.
    #[schemars(with = "Option<Map<String, Value>>")]
    arguments: Option<Value>,
}

impl Request {
    /// The name and the arguments of the tool to call, if this is a call and not a search.
    pub(crate) fn call(&self) -> Option<(&str, String)> {
        // Some models fill what they do not need with `""`.
        let name = self.name.as_deref().filter(|name| !name.is_empty())?;
        let arguments = match &self.arguments {
            Some(Value::String(json)) => json.clone(),
            Some(other) => other.to_string(),
            None => "{}".into(),
        };
        Some((name, arguments))
    }
}

pub(crate) struct Gateway {
    spec: ToolSpec,
    /// The catalog as of the latest call.
    catalog: Mutex<Catalog>,
    /// The catalog's tools that are offered directly. They are not reached through this one,
    /// whose access does not cover them.
    shown: Vec<Arc<str>>,
}

#[async_trait]
impl Tool for Gateway {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn access(&self) -> Access {
        let catalog = self.catalog();
        let hidden = catalog.tools.iter().filter(|tool| !self.shown.contains(&tool.spec().name));
        hidden.map(Tool::access).chain(catalog.sources.iter().map(|it| it.access())).collect()
    }

    fn needs_approver(&self) -> bool {
        let catalog = self.catalog();
        let mut hidden = catalog.tools.iter().filter(|it| !self.shown.contains(&it.spec().name));
        hidden.any(Tool::needs_approver)
            || catalog.sources.iter().any(|source| source.access().contains(Access::Write))
    }

    fn target(&self, arguments: &str) -> Target {
        let request = serde_json::from_str::<Request>(arguments).ok();
        let catalog = self.catalog();
        if let Some((name, arguments)) = request.as_ref().and_then(Request::call) {
            if let Some(tool) = self.hidden(&catalog, name) {
                return tool.target(&arguments);
            }
            // A source may have a tool of this name by the time that the call runs.
            if !catalog.sources.is_empty() {
                return Target::new(name, self.access(), arguments);
            }
        }
        // Any other call is a search or a mistake, and runs no tool.
        Target::new(self.spec.name.clone(), Access::Read, arguments)
    }

    async fn call(&self, arguments: &str, context: ToolContext) -> ToolOutput {
        ToolOutput::serve(arguments, |request| self.serve(request, context)).await
    }
}

impl Gateway {
    pub(crate) fn new(
        name: &str,
        description: &str,
        catalog: &Catalog,
        shown: &[Arc<dyn Tool>],
    ) -> Self {
        Self {
            spec: ToolSpec::of::<Request>(name, description),
            catalog: Mutex::new(catalog.clone()),
            shown: shown.iter().map(|tool| tool.spec().name.clone()).collect(),
        }
    }

    fn catalog(&self) -> Catalog {
        self.catalog.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    async fn refreshed(&self) -> Catalog {
        let mut catalog = self.catalog();
        if !catalog.sources.is_empty() {
            futures::future::join_all(catalog.sources.iter().map(|it| it.refresh())).await;
            catalog = catalog.indexed();
            *self.catalog.lock().unwrap_or_else(PoisonError::into_inner) = catalog.clone();
        }
        catalog
    }

    fn hidden<'a>(&self, catalog: &'a Catalog, name: &str) -> Option<&'a Arc<dyn Tool>> {
        let tool = catalog.tools.iter().find(|tool| &*tool.spec().name == name)?;
        (!self.shown.contains(&tool.spec().name)).then_some(tool)
    }

    pub(crate) async fn serve(&self, request: Request, context: ToolContext) -> ToolOutput {
        let cancelled = || ToolOutput::error(&self.catalog().wording.cancelled);
        let Some(catalog) = context.cancel.guard(self.refreshed()).await else {
            return cancelled();
        };
        let Some((name, arguments)) = request.call() else {
            let search = request.search.as_deref().filter(|search| !search.is_empty());
            let found = context.cancel.guard(self.find(&catalog, search)).await;
            return found.map_or_else(cancelled, Into::into);
        };
        if self.shown.iter().any(|shown| &**shown == name) {
            return ToolOutput::error(format_args!("`{name}` is listed: call it directly"));
        }
        let Some(tool) = self.hidden(&catalog, name) else {
            let similar = context.cancel.guard(self.find(&catalog, Some(name))).await;
            let similar = similar.unwrap_or_default();
            return ToolOutput::error(format_args!("there is no tool `{name}`. {similar}"));
        };
        tool.call(&arguments, context).await
    }

    /// Describes the best matches for `search`, or with none, all the tools that fit in a list.
    async fn find(&self, catalog: &Catalog, search: Option<&str>) -> String {
        let (mut found, count) = match search {
            Some(search) => (catalog.rank(search).await, MATCHES),
            None => (catalog.tools.iter().collect(), usize::MAX),
        };
        found.retain(|tool| !self.shown.contains(&tool.spec().name));
        found.truncate(count);
        describe(&found, &self.spec.name, &catalog.wording)
    }
}

/// Tells the model of `tools`, one a line, and that they are called through `gateway`.
pub(crate) fn describe(tools: &[&Arc<dyn Tool>], gateway: &str, wording: &ToolWording) -> String {
    if tools.is_empty() {
        return wording.nothing_found.to_string();
    }
    let mut text = fill(&wording.tools_found, &[("tool", &gateway)]);
    for (index, tool) in tools.iter().enumerate() {
        let ToolSpec { name, description, parameters, .. } = tool.spec();
        let (name, description) = (json!(name), json!(description));
        let line =
            format!(r#"{{"name":{name},"description":{description},"arguments":{parameters}}}"#);
        text.push('\n');
        if index > 0 && text.len() + line.len() > MAX_LIST_BYTES {
            return text + &fill(&wording.tools_left, &[("count", &(tools.len() - index))]);
        }
        text += &line;
    }
    text
}
