//! OpenAI Responses.

use ctxkit_core::{Block, Content, Role, ToolCall, ToolResult};
use serde_json::json;

use super::{Node, Reader};
use crate::check::{
    Rule,
    standard::{Pairing, Spelling, Standard},
};

pub(super) const STANDARD: Standard = Standard {
    no_dangling_reasoning: true,
    pairing: Pairing::Later,
    ids: Spelling::any(64),
    names: Spelling::word(128),
    ..Standard::LENIENT
};
const MAX_OUTPUT_CHARS: usize = 10_485_760;

pub(super) fn read(reader: &mut Reader, body: &Node<'_>) {
    reader.string(&body.get("model"));
    if let Some(cap) = body.find("max_output_tokens") {
        reader.max_output(&cap);
    }
    if let Some(truncation) = body.find("truncation").filter(|it| it.value != "disabled") {
        reader.report(Rule::SilentTruncation, &truncation, "this must be `disabled`");
    }
    let instructions = reader.optional_string(body, "instructions");
    reader.system(instructions.unwrap_or_default());
    for tool in reader.optional_list(body, "tools") {
        if reader.string(&tool.get("type")) == Some("function") {
            reader.tool(&tool, tool.find("parameters"));
        }
    }
    let input = body.get("input");
    if let Some(text) = input.value.as_str() {
        reader.open(Role::User, &input);
        return reader.push(text, &input);
    }
    let is_stateless = body.value["store"] == false;
    for item in reader.history(&input) {
        read_item(reader, &item, is_stateless);
    }
}

fn read_item(reader: &mut Reader, item: &Node<'_>, is_stateless: bool) {
    let is_clients = item.value["execution"] == "client";
    let (role, block) = match item.kind() {
        None | Some("message") => return read_message(reader, item),
        Some("reasoning") => (Role::Assistant, Some(reasoning(reader, item, is_stateless))),
        Some("function_call") => (Role::Assistant, call(reader, item)),
        Some("custom_tool_call") => (Role::Assistant, free_call(reader, item)),
        Some("tool_search_call") if is_clients => (Role::Assistant, free_call(reader, item)),
        Some("function_call_output" | "custom_tool_call_output") => {
            (Role::User, output(reader, item))
        }
        Some("tool_search_output") if is_clients => {
            let id = reader.string(&item.get("call_id"));
            (Role::User, id.map(|id| ToolResult::new(id, [item.value["tools"].to_string()]).into()))
        }
        Some(kind) if kind.ends_with("_output") => (Role::User, reader.unknown(item)),
        Some(_) => (Role::Assistant, reader.unknown(item)),
    };
    if let Some(block) = block {
        enter(reader, role, item);
        reader.push(block, item);
    }
}

/// The model's items in a row are one reply.
fn enter(reader: &mut Reader, role: Role, item: &Node<'_>) {
    if role != Role::Assistant || reader.last_role() != Some(role) {
        reader.open(role, item);
    }
}

fn read_message(reader: &mut Reader, item: &Node<'_>) {
    let role = match item.value["role"].as_str() {
        Some("user") => Role::User,
        Some("assistant") => Role::Assistant,
        Some("system" | "developer") => Role::System,
        _ => return reader.expected("a known role", &item.get("role")),
    };
    enter(reader, role, item);
    for (block, node) in content(reader, role, item.get("content")) {
        reader.push(block, &node);
    }
    reader.lift_system();
}

fn content<'a>(reader: &mut Reader, role: Role, content: Node<'a>) -> Vec<(Block, Node<'a>)> {
    if let Some(text) = content.value.as_str() {
        return vec![(text.into(), content)];
    }
    let parts = reader.list(&content).into_iter();
    parts.filter_map(|node| Some((part(reader, role, &node)?, node))).collect()
}

fn part(reader: &mut Reader, role: Role, node: &Node<'_>) -> Option<Block> {
    match (role == Role::Assistant, node.kind()) {
        (true, Some("output_text")) | (false, Some("input_text")) => {
            reader.string(&node.get("text")).map(Block::from)
        }
        (true, Some("refusal")) => reader.string(&node.get("refusal")).map(Block::from),
        (false, Some("input_image")) if node.find("file_id").is_some() => Some(reader.opaque(node)),
        (false, Some("input_image")) => reader.image_url(&node.get("image_url")).map(Block::from),
        _ => reader.unknown(node),
    }
}

fn reasoning(reader: &mut Reader, item: &Node<'_>, is_stateless: bool) -> Block {
    let summary = reader.list(&item.get("summary"));
    let texts: Vec<_> =
        summary.iter().filter_map(|part| reader.string(&part.get("text"))).collect();
    let sealed = reader.optional_string(item, "encrypted_content");
    if is_stateless && sealed.is_none() {
        reader.report(
            Rule::BadSignature,
            item,
            "reasoning that is not stored needs its `encrypted_content`",
        );
    }
    reader.reasoning(&texts.join("\n\n"), sealed).into()
}

fn call(reader: &mut Reader, item: &Node<'_>) -> Option<Block> {
    let [id, name, arguments] =
        ["call_id", "name", "arguments"].map(|key| reader.string(&item.get(key)));
    Some(ToolCall::new(id?, name?, arguments?).into())
}

/// A call whose input need not be a JSON object.
fn free_call(reader: &mut Reader, item: &Node<'_>) -> Option<Block> {
    let name = item.value["name"].as_str().unwrap_or("tool_search");
    let arguments = json!({ "input": item.value["input"] }).to_string();
    Some(ToolCall::new(reader.string(&item.get("call_id"))?, name, arguments).into())
}

fn output(reader: &mut Reader, item: &Node<'_>) -> Option<Block> {
    let output = item.get("output");
    if output.value.as_str().is_some_and(|text| text.chars().count() > MAX_OUTPUT_CHARS) {
        reader.expected(&format!("a string of at most {MAX_OUTPUT_CHARS} characters"), &output);
    }
    let pieces =
        content(reader, Role::User, output).into_iter().filter_map(|(block, _)| match block {
            Block::Text(text) => Some(Content::Text(text)),
            Block::Image(image) => Some(Content::Image(image)),
            _ => None,
        });
    Some(ToolResult::new(reader.string(&item.get("call_id"))?, pieces).into())
}
