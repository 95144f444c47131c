//! One fixed tool through which others are found and called.

use std::sync::Arc;

use ctxkit_core::{Access, BoxFuture, Target, Tool, ToolContext, ToolOutput, ToolSpec};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::Catalog;
use crate::{ToolWording, wording::fill};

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
    catalog: Catalog,
    /// The catalog's tools that are offered directly. They are not reached through this one,
    /// whose access does not cover them.
    shown: Vec<Arc<str>>,
}

impl Tool for Gateway {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn access(&self) -> Access {
        self.hidden().map(Tool::access).collect()
    }

    fn needs_approver(&self) -> bool {
        self.hidden().any(Tool::needs_approver)
    }

    fn target(&self, arguments: &str) -> Target {
        let request = serde_json::from_str::<Request>(arguments).ok();
        if let Some((name, arguments)) = request.as_ref().and_then(Request::call)
            && let Some(tool) = self.tool(name)
        {
            return tool.target(&arguments);
        }
        // Any other call is a search or a mistake, and runs no tool.
        Target::new(self.spec.name.clone(), Access::Read, arguments)
    }

    fn call<'a>(&'a self, arguments: &'a str, context: ToolContext) -> BoxFuture<'a, ToolOutput> {
        Box::pin(ToolOutput::serve(arguments, |request| self.serve(request, context)))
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
            catalog: catalog.clone(),
            shown: shown.iter().map(|tool| tool.spec().name.clone()).collect(),
        }
    }

    fn hidden(&self) -> impl Iterator<Item = &Arc<dyn Tool>> {
        self.catalog.tools.iter().filter(|tool| !self.shown.contains(&tool.spec().name))
    }

    fn tool(&self, name: &str) -> Option<&Arc<dyn Tool>> {
        self.hidden().find(|tool| &*tool.spec().name == name)
    }

    pub(crate) async fn serve(&self, request: Request, context: ToolContext) -> ToolOutput {
        let Some((name, arguments)) = request.call() else {
            let search = request.search.as_deref().filter(|search| !search.is_empty());
            return self.find(search, &context).await.into();
        };
        if self.shown.iter().any(|shown| &**shown == name) {
            return ToolOutput::error(format_args!("`{name}` is listed: call it directly"));
        }
        let Some(tool) = self.tool(name) else {
            let similar = self.find(Some(name), &context).await;
            return ToolOutput::error(format_args!("there is no tool `{name}`. {similar}"));
        };
        tool.call(&arguments, context).await
    }

    /// Describes the best matches for `search`, or with none, all the tools that fit in a list.
    async fn find(&self, search: Option<&str>, context: &ToolContext) -> String {
        let Catalog { tools, wording, .. } = &self.catalog;
        let (mut found, count) = match search {
            Some(search) => match context.cancel.guard(self.catalog.rank(search)).await {
                Some(ranked) => (ranked, MATCHES),
                None => return wording.cancelled.to_string(),
            },
            None => (tools.iter().collect(), usize::MAX),
        };
        found.retain(|tool| !self.shown.contains(&tool.spec().name));
        found.truncate(count);
        describe(&found, &self.spec.name, wording)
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
