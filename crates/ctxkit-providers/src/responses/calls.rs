//! The items of a call that the client runs, and of its output.
//!
//! Beside functions and custom tools there are the built-in shell, patch, computer and search tools. Each
//! has a shape of its own, and keeps it when it is edited.

use std::borrow::Cow;

use ctxkit_core::{Content, ModelId, ToolCall, ToolResult};
use serde_json::{Value, json};

use super::parts::Pieces;
use crate::{
    host::{self, Parts as _},
    json, opaque, prompt,
};

/// A PNG of one pixel. The output of a computer call has to be an image, even when it is cleared.
const BLANK_SCREEN: &str = "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAQAAAC1HAwCAAAAC\
    0lEQVR42mNkYAAAAAYAAjCB0C8AAAAASUVORK5CYII=";

const BUILT_IN: [&str; 4] = ["local_shell_call", "shell_call", "apply_patch_call", "computer_call"];

/// Whether the client runs a call of this type. `item` is the call or its output.
pub(super) fn is_clients(kind: &str, item: &Value) -> bool {
    match kind {
        "function_call" | "custom_tool_call" => true,
        "tool_search_call" | "tool_search" => item["execution"] == "client",
        kind => BUILT_IN.contains(&kind),
    }
}

/// The member of a built-in tool's call that says what to do.
fn action_name(item: &Value) -> &'static str {
    ["operation", "actions", "arguments"]
        .into_iter()
        .find(|name| !item[name].is_null())
        .unwrap_or("action")
}

pub(super) fn read_call(item: &Value) -> ToolCall {
    let name = json::text(&item["name"]);
    let (name, arguments) = match json::text(&item["type"]) {
        "function_call" => (name, host::read_arguments(&item["arguments"])),
        "custom_tool_call" => (name, host::custom_arguments(item)),
        kind => {
            let action = action_name(item);
            (kind.trim_end_matches("_call"), json!({ action: item[action] }).to_string())
        }
    };
    ToolCall::new(json::text(&item["call_id"]), name, arguments)
}

pub(super) fn edit_call(item: &mut Value, call: &ToolCall) {
    json::set(item, "call_id", &*call.id);
    match json::text(&item["type"]) {
        "function_call" => {
            json::set(item, "name", &*call.name);
            json::set(item, "arguments", &*call.arguments);
        }
        "custom_tool_call" => host::edit_custom_call(item, call),
        _ => {
            let name = action_name(item);
            if let Some(action) = json::remove(&mut host::arguments_object(call), name) {
                json::set(item, name, action);
            }
        }
    }
}

/// The output of the older shell tool names its call by `id`.
fn call_id(output: &Value) -> &Value {
    output.get("call_id").unwrap_or(&output["id"])
}

/// What the commands of a shell call printed.
fn printed(output: &Value) -> Option<Cow<'_, str>> {
    let commands = output["output"].as_array()?.iter();
    let streams = commands.flat_map(|it| [json::text(&it["stdout"]), json::text(&it["stderr"])]);
    Some(prompt::join(streams.filter(|text| !text.is_empty())).unwrap_or_default())
}

pub(super) fn read_output(item: &Value, model: &ModelId) -> ToolResult {
    let id = call_id(item);
    match json::text(&item["type"]) {
        "tool_search_output" => {
            let tools = json::items(&item["tools"]).iter();
            ToolResult::new(json::text(id), tools.map(|tool| opaque::read(tool, model)))
        }
        "shell_call_output" => ToolResult::new(json::text(id), printed(item).as_deref()),
        _ => Pieces::read_result(id, item, model),
    }
}

pub(super) fn edit_output(item: &mut Value, result: &ToolResult) {
    if json::text(call_id(item)) != &*result.call_id {
        json::set(item, "call_id", &*result.call_id);
    }
    match json::text(&item["type"]) {
        "shell_call_output" if printed(item).as_deref() == Some(&*result.text()) => {}
        "shell_call_output" => {
            let exit = json!({ "type": "exit", "exit_code": i32::from(result.is_error) });
            let last = json::items(&item["output"]).last();
            let outcome = last.and_then(|it| it.get("outcome")).unwrap_or(&exit);
            let output = json!([{ "stdout": result.text(), "stderr": "", "outcome": outcome }]);
            json::set(item, "output", output);
        }
        "tool_search_output" => {
            let tools = result.content.iter().filter(|it| matches!(it, Content::Opaque(_)));
            let tools = Pieces::write_content(tools, json::items(&item["tools"]));
            json::set(item, "tools", tools);
        }
        "computer_call_output" => {
            let screen = result.content.iter().find(|it| !matches!(it, Content::Text(_)));
            let old = host::parts(&item["output"]);
            let mut screen = Pieces::write_content(screen.into_iter(), old)
                .pop()
                .unwrap_or_else(|| json!({ "image_url": BLANK_SCREEN }));
            json::set(&mut screen, "type", "computer_screenshot");
            json::set(item, "output", screen);
        }
        _ => Pieces::edit_result(item, result),
    }
}

/// The output of a call of this type, or of a function.
pub(super) fn write_output(call_type: Option<&str>, result: &ToolResult) -> Value {
    let call_type = call_type.unwrap_or("function_call");
    let kind = format!("{call_type}_output");
    let mut item = match call_type {
        "tool_search_call" => json!({ "type": "tool_search_output", "execution": "client" }),
        _ => json!({ "type": kind, "output": "" }),
    };
    json::set(&mut item, "call_id", &*result.call_id);
    if call_type == "apply_patch_call" {
        json::set(&mut item, "status", if result.is_error { "failed" } else { "completed" });
    }
    edit_output(&mut item, result);
    item
}
