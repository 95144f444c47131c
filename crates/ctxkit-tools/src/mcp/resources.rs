//! The tool through which the model lists and reads a server's resources.

use ctxkit_core::{ToolOutput, ToolSpec, internal::fill};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{McpError, McpServer, content, link::Link};

/// The tool's name after `server__`.
pub(super) const NAME: &str = "resources";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Arguments {
    uri: Option<String>,
    cursor: Option<String>,
}

pub(super) fn spec(name: String, server: &McpServer) -> ToolSpec {
    ToolSpec::of::<Arguments>(name, fill(&server.wording.resources, &[("server", &server.name)]))
}

pub(super) async fn serve(link: &Link, arguments: Arguments) -> Result<ToolOutput, McpError> {
    let Some(uri) = arguments.uri.filter(|uri| !uri.is_empty()) else {
        return list(link, arguments.cursor.filter(|cursor| !cursor.is_empty())).await;
    };
    let result = link.ask("resources/read", json!({"uri": uri})).await?;
    let contents = result["contents"].as_array();
    let contents =
        contents.ok_or_else(|| link.server.failed(format_args!("it answered {result}")))?;
    Ok(ToolOutput::new(contents.iter().map(|it| content::resource(it, &link.server.wording))))
}

/// One page of resources, a line each. The first page also has the templates of further URIs.
async fn list(link: &Link, cursor: Option<String>) -> Result<ToolOutput, McpError> {
    let params = cursor.as_ref().map_or(json!({}), |cursor| json!({"cursor": cursor}));
    let page = link.ask("resources/list", params).await?;
    let templates = match cursor {
        // Many servers with resources have no templates, and answer with an error.
        None => link.ask("resources/templates/list", json!({})).await.unwrap_or_default(),
        Some(_) => Value::Null,
    };
    let listed = [&page["resources"], &templates["resourceTemplates"]];
    let listed = listed.into_iter().filter_map(Value::as_array).flatten();
    let mut lines: Vec<_> = listed.map(content::describe_resource).collect();
    let wording = &link.server.wording;
    if let Some(cursor) = page["nextCursor"].as_str().filter(|cursor| !cursor.is_empty()) {
        lines.push(fill(&wording.more_resources, &[("cursor", &json!(cursor))]));
    }
    Ok(if lines.is_empty() { (*wording.nothing_found).into() } else { lines.join("\n").into() })
}
