//! Anthropic Messages.

use ctxkit_core::{Block, Content, Image, Role, ToolCall, ToolResult};

use super::{Node, REDACTED, Reader};
use crate::check::{
    Rule,
    standard::{Pairing, Spelling, Standard, System, Unique},
};

pub(super) const STANDARD: Standard = Standard {
    user_first: false,
    system: System::AfterUser,
    unique_ids: Unique::InReply,
    no_empty_results: false,
    no_dangling_reasoning: false,
    pairing: Pairing::Merged,
    ids: Spelling::word(usize::MAX),
    names: Spelling::word(128),
    image: (8_000, 10 << 20),
    ..Standard::COMMON
};
const MAX_MESSAGES: usize = 100_000;
const MAX_MARKERS: usize = 4;

pub(super) fn read(reader: &mut Reader, body: &Node<'_>) {
    reader.string(&body.get("model"));
    reader.max_output(&body.get("max_tokens"));
    let mut markers = Markers::default();
    for tool in reader.optional_list(body, "tools") {
        markers.note(reader, &tool);
        // Tools of other types are the provider's own, and have no schema.
        if tool.kind().is_none_or(|kind| kind == "custom") {
            reader.tool(&tool, Some(tool.get("input_schema")));
        }
    }
    if let Some(system) = body.find("system") {
        read_system(reader, &system, &mut markers);
    }
    let messages = reader.history(&body.get("messages"));
    if let Some(excess) = messages.get(MAX_MESSAGES) {
        reader.report(Rule::Malformed, excess, format!("there can be {MAX_MESSAGES} messages"));
    }
    for message in messages {
        read_message(reader, &message, &mut markers);
    }
    markers.note(reader, body);
}

fn read_system(reader: &mut Reader, system: &Node<'_>, markers: &mut Markers) {
    if let Some(text) = system.value.as_str() {
        return reader.system(text);
    }
    for block in reader.list(system) {
        markers.note(reader, &block);
        match reader.string(&block.get("text")) {
            Some(text) if text.trim_start().is_empty() => {
                reader.report(Rule::BlankText, &block, "the text is blank");
            }
            text => reader.system(text.unwrap_or_default()),
        }
    }
}

fn read_message(reader: &mut Reader, message: &Node<'_>, markers: &mut Markers) {
    let role = match message.value["role"].as_str() {
        Some("user") => Role::User,
        Some("assistant") => Role::Assistant,
        Some("system") => Role::System,
        _ => return reader.expected("`user`, `assistant` or `system`", &message.get("role")),
    };
    reader.open(role, message);
    let content = message.get("content");
    // A system message may change only a setting.
    if let Some(setting) = message.find("output_config").filter(|_| role == Role::System) {
        reader.push(reader.opaque(&setting), &setting);
    }
    match content.value.as_str() {
        Some("") => {}
        Some(text) => reader.push(text, &content),
        None => {
            for node in reader.list(&content) {
                if let Some(block) = block(reader, &node, markers) {
                    reader.push(block, &node);
                }
                markers.note(reader, &node);
            }
        }
    }
}

fn block(reader: &mut Reader, node: &Node<'_>, markers: &mut Markers) -> Option<Block> {
    Some(match node.kind() {
        Some("text") => reader.string(&node.get("text"))?.into(),
        Some("image") => image(reader, &node.get("source"))?.into(),
        Some("thinking") => {
            let text = reader.string(&node.get("thinking"))?;
            let signature = signature(reader, &node.get("signature"))?;
            reader.reasoning(text, Some(signature)).into()
        }
        Some(REDACTED) => {
            let data = signature(reader, &node.get("data"))?;
            reader.reasoning("", Some(data)).with_details(REDACTED).into()
        }
        Some("tool_use") => {
            let (id, name) = (reader.string(&node.get("id")), reader.string(&node.get("name")));
            ToolCall::new(id?, name?, node.value["input"].to_string()).into()
        }
        Some("tool_result") => result(reader, node, markers)?.into(),
        _ => reader.unknown(node)?,
    })
}

fn signature<'a>(reader: &mut Reader, node: &Node<'a>) -> Option<&'a str> {
    let signature = node.value.as_str().filter(|signature| !signature.is_empty());
    if signature.is_none() {
        reader.report(Rule::BadSignature, node, "thinking needs its signature");
    }
    signature
}

fn result(reader: &mut Reader, node: &Node<'_>, markers: &mut Markers) -> Option<ToolResult> {
    let mut content: Vec<Content> = Vec::new();
    if let Some(text) = node.value["content"].as_str() {
        content.extend((!text.is_empty()).then(|| text.into()));
    } else {
        for piece in reader.optional_list(node, "content") {
            markers.note(reader, &piece);
            content.extend(match piece.kind() {
                Some("text") => reader.string(&piece.get("text")).map(Content::from),
                Some("image") => image(reader, &piece.get("source")).map(Content::from),
                _ => reader.unknown(&piece).and(None),
            });
        }
    }
    let id = reader.string(&node.get("tool_use_id"))?;
    Some(ToolResult::new(id, content).with_error(node.value["is_error"] == true))
}

fn image(reader: &mut Reader, source: &Node<'_>) -> Option<Image> {
    match source.kind() {
        Some("base64") => {
            let declared = reader.string(&source.get("media_type"))?;
            let data = reader.string(&source.get("data"))?;
            Some(reader.image(source, declared, data))
        }
        Some("url") => reader.image_url(&source.get("url")),
        Some("file") => reader.string(&source.get("file_id")).map(Image::from_url),
        _ => {
            reader.expected("`base64`, `url` or `file`", &source.get("type"));
            None
        }
    }
}

/// The cache markers so far, in the order of the prefix.
#[derive(Default)]
struct Markers {
    count: usize,
    any_short: bool,
}

impl Markers {
    fn note(&mut self, reader: &mut Reader, holder: &Node<'_>) {
        let Some(marker) = holder.find("cache_control") else { return };
        let ttl = marker.value["ttl"].as_str().unwrap_or("5m");
        self.count += 1;
        self.any_short |= ttl == "5m";
        let problem = if marker.kind() != Some("ephemeral") || !matches!(ttl, "5m" | "1h") {
            "a marker is `ephemeral`, for `5m` or `1h`".into()
        } else if matches!(holder.kind(), Some("thinking" | REDACTED)) {
            "thinking cannot carry a marker".into()
        } else if self.count > MAX_MARKERS {
            format!("a request can have {MAX_MARKERS} markers")
        } else if ttl == "1h" && self.any_short {
            "a marker for an hour cannot follow one for five minutes".into()
        } else {
            return;
        };
        reader.report(Rule::BadCacheMarker, &marker, problem);
    }
}
