//! The tool definitions of a body that take room in the window.

use ctxkit_core::ToolSpec;
use serde_json::{Value, json};

use crate::{Dialect, gemini, host, json};

/// What the definition of a provider's own tool adds to a prompt, by the start of its type. The
/// figures are from recorded usage and, for the editor, shell and computer, from Anthropic's docs.
const ANTHROPIC: [(&str, u64); 9] = [
    ("code_execution", 1_700),
    ("web_search", 1_600),
    ("memory", 1_000),
    ("computer", 735),
    ("text_editor", 700),
    ("advisor", 600),
    ("web_fetch", 450),
    ("bash", 245),
    ("tool_search", 150),
];
const OPENAI: [(&str, u64); 4] =
    [("code_interpreter", 600), ("file_search", 400), ("web_search", 300), ("tool_search", 200)];

pub(super) fn read(dialect: Dialect, body: &Value) -> Vec<ToolSpec> {
    let mut tools = Vec::new();
    for tool in host::parts(&body["tools"]) {
        match dialect {
            // Gemini's own tools add nothing to the prompt that it reports.
            Dialect::Gemini => {
                let functions = gemini::member(tool, "functionDeclarations");
                tools.extend(functions.map_or(&[][..], host::parts).iter().filter_map(function));
            }
            Dialect::Anthropic => add(tool, &ANTHROPIC, &mut tools),
            _ => add(tool, &OPENAI, &mut tools),
        }
    }
    // Chat's older form.
    tools.extend(json::items(&body["functions"]).iter().filter_map(function));
    tools
}

fn add(tool: &Value, built_in: &[(&str, u64)], tools: &mut Vec<ToolSpec>) {
    let kind = json::text(&tool["type"]);
    // Chat nests a definition under the name of its type.
    let definition = tool.get("function").or(tool.get("custom")).unwrap_or(tool);
    if tool["defer_loading"] == true || definition["defer_loading"] == true {
        return;
    }
    match kind {
        "" | "function" | "custom" => tools.extend(function(definition)),
        "namespace" => {
            let first = tools.len();
            json::items(&tool["tools"]).iter().for_each(|inner| add(inner, built_in, tools));
            for inner in &mut tools[first..] {
                inner.name = format!("{}__{}", json::text(&tool["name"]), inner.name).into();
            }
        }
        _ => {
            let name = tool["name"].as_str().or(tool["server_label"].as_str()).unwrap_or(kind);
            let parameters = tool.get("parameters").cloned().unwrap_or_else(|| json!({}));
            let mut spec = ToolSpec::new(name, json::text(&tool["description"]), parameters);
            let known = built_in.iter().find(|(start, _)| kind.starts_with(start));
            // A tool with a description is the client's own, and is counted as it is written.
            spec.tokens = known.filter(|_| spec.description.is_empty()).map(|it| it.1.into());
            tools.push(spec);
        }
    }
}

fn function(tool: &Value) -> Option<ToolSpec> {
    // A custom tool of OpenAI's has the `format` of its text in place of a schema.
    let names = ["input_schema", "parameters", "parametersJsonSchema", "format"];
    let schema = names.into_iter().find_map(|name| gemini::member(tool, name));
    let schema = schema.filter(|schema| schema.is_object()).cloned();
    let schema = schema.unwrap_or_else(|| json!({ "type": "object" }));
    Some(ToolSpec::new(tool["name"].as_str()?, json::text(&tool["description"]), schema))
}
