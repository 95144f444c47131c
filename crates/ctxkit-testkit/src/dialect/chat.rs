//! OpenAI Chat Completions.

use ctxkit_core::{Block, Role, ToolCall, ToolResult};

use super::{Node, Reader};
use crate::check::{
    Rule,
    standard::{Spelling, Standard},
};

pub(super) const STANDARD: Standard =
    Standard { ids: Spelling::any(40), names: Spelling::word(64), ..Standard::LENIENT };
/// A gateway takes the longer ids of the models behind it.
pub(super) const GATEWAY: Standard = Standard { ids: Spelling::any(usize::MAX), ..STANDARD };
const MAX_CALLS: usize = 128;

pub(super) fn read(reader: &mut Reader, body: &Node<'_>) {
    reader.string(&body.get("model"));
    if let Some(cap) = body.find("max_completion_tokens").or_else(|| body.find("max_tokens")) {
        reader.max_output(&cap);
    }
    read_tools(reader, body);
    for message in reader.history(&body.get("messages")) {
        match message.value["role"].as_str() {
            Some("system" | "developer") => {
                reader.open(Role::System, &message);
                push_content(reader, &message);
                reader.lift_system();
            }
            Some("user") => {
                reader.open(Role::User, &message);
                push_content(reader, &message);
            }
            Some("assistant") => read_reply(reader, &message),
            Some("tool") => read_result(reader, &message),
            _ => reader.expected("a known role", &message.get("role")),
        }
    }
}

/// Mistral takes a tool without its type, empty lists in a reply, and a part that holds thinking.
fn is_mistral(reader: &Reader) -> bool {
    ["mistral", "magistral", "ministral", "pixtral"].iter().any(|it| reader.model().starts_with(it))
}

pub(super) fn read_tools(reader: &mut Reader, body: &Node<'_>) {
    for tool in reader.optional_list(body, "tools") {
        if is_mistral(reader) || reader.string(&tool.get("type")) == Some("function") {
            let function = tool.get("function");
            reader.tool(&function, function.find("parameters"));
        }
    }
}

fn read_reply(reader: &mut Reader, message: &Node<'_>) {
    reader.open(Role::Assistant, message);
    let mut thoughts =
        ["reasoning_content", "reasoning"].into_iter().filter_map(|key| message.find(key));
    if let Some(node) = thoughts.next()
        && let Some(text) = reader.string(&node).filter(|text| !text.is_empty())
    {
        reader.push(reader.reasoning(text, None), &node);
    }
    if message.find("content").is_some() {
        push_content(reader, message);
    } else if message.find("tool_calls").is_none() {
        reader.report(Rule::EmptyMessage, message, "content can be null only beside calls");
    }
    let Some(list) = message.find("tool_calls") else { return };
    let calls = reader.list(&list);
    let least = usize::from(!is_mistral(reader));
    if list.value.is_array() && !(least..=MAX_CALLS).contains(&calls.len()) {
        reader.expected(&format!("a list of 1 to {MAX_CALLS} calls"), &list);
    }
    for call in calls {
        reader.string(&call.get("type"));
        let function = call.get("function");
        let fields = [call.get("id"), function.get("name"), function.get("arguments")];
        if let [Some(id), Some(name), Some(arguments)] = fields.map(|it| reader.string(&it)) {
            reader.push(ToolCall::new(id, name, arguments), &call);
        }
    }
}

fn read_result(reader: &mut Reader, message: &Node<'_>) {
    let mut texts = Vec::new();
    for (block, node) in content(reader, message) {
        match block {
            Block::Text(text) => texts.push(text),
            _ => reader.report(Rule::MisplacedBlock, &node, "a tool message can hold only text"),
        }
    }
    if let Some(id) = reader.string(&message.get("tool_call_id")) {
        reader.open(Role::User, message);
        reader.push(ToolResult::new(id, texts), message);
    }
}

fn push_content(reader: &mut Reader, message: &Node<'_>) {
    for (block, node) in content(reader, message) {
        reader.push(block, &node);
    }
}

fn content<'a>(reader: &mut Reader, message: &Node<'a>) -> Vec<(Block, Node<'a>)> {
    let content = message.get("content");
    if let Some(text) = content.value.as_str() {
        return Vec::from_iter((!text.is_empty()).then(|| (text.into(), content)));
    }
    if content.value.as_array().is_some_and(Vec::is_empty) && !is_mistral(reader) {
        reader.report(Rule::EmptyMessage, &content, "the list of parts is empty");
    }
    let parts = reader.list(&content).into_iter();
    parts.filter_map(|node| Some((part(reader, &node)?, node))).collect()
}

fn part(reader: &mut Reader, node: &Node<'_>) -> Option<Block> {
    match node.kind() {
        Some("text") => reader.string(&node.get("text")).map(Block::from),
        Some("image_url") => reader.image_url(&node.get("image_url").get("url")).map(Block::from),
        Some("thinking") if is_mistral(reader) => Some(reader.opaque(node)),
        _ => reader.unknown(node),
    }
}
