use std::hash::Hasher;

use ctxkit_core::{
    Accepts, Block, Edit, HostMessage, Image, Message, ModelId, Reasoning, ToolCall, ToolResult,
    internal::fingerprint::KeyOrder,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{REDACTED, encode};
use crate::{
    Dialect,
    draft::{self, Wire},
    editing, fingerprint,
    host::{self, Parts},
    json,
    prompt::{Part, Picture},
};

/// One entry of an Anthropic request's `messages`, which ctxkit can read and edit in place.
///
/// It serializes as the JSON that it wraps. Moving a cache marker does not change its
/// [fingerprint](HostMessage::fingerprint).
///
/// ```
/// use ctxkit_core::{Block, HostMessage};
/// use ctxkit_providers::AnthropicMessage;
/// use serde_json::json;
///
/// let block = json!({ "type": "text", "text": "A long log", "citations": [] });
/// let mut message = AnthropicMessage(json!({ "role": "user", "content": [block] }));
/// message.edit(0, Some(&Block::text("A log")));
/// assert_eq!(message.0["content"][0], json!({ "type": "text", "text": "A log", "citations": [] }));
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct AnthropicMessage(pub Value);

draft::wraps_json!(AnthropicMessage);

impl HostMessage for AnthropicMessage {
    const ACCEPTS: Accepts = {
        let mut accepts = Accepts::COMMON;
        accepts.max_id_len = u32::MAX;
        accepts.repeated_ids = true;
        accepts.distinct_ids_in_reply = true;
        accepts.max_image_bytes = 10 << 20;
        accepts.any_name = true;
        accepts.empty_results = true;
        accepts.leading_reply = true;
        accepts.lone_reasoning = true;
        accepts.joined_replies = true;
        accepts.system_before_user = false;
        accepts
    };

    fn read(&self) -> Message {
        read(&self.0, &ModelId::new(Dialect::Anthropic.name(), ""))
    }

    fn edit(&mut self, index: usize, block: Option<&Block>) {
        let content = self.0.get_mut("content");
        let Some(content) = content.filter(|content| index < host::parts(content).len()) else {
            return;
        };
        match (content.get_mut(index), block) {
            (Some(part), Some(Block::ToolCall(call))) if part["type"] == "tool_use" => {
                json::set(part, "id", &*call.id);
                json::set(part, "name", &*call.name);
                json::set(part, "input", host::arguments_object(call));
            }
            (Some(part), Some(Block::ToolResult(result))) if part["type"] == "tool_result" => {
                edit_result(part, result);
            }
            _ => Blocks::edit(content, index, block),
        }
    }

    fn write(message: &Message) -> Vec<Self> {
        let role = host::write_role(message.role);
        let content: Value = message.blocks.iter().filter_map(Blocks::write).collect();
        vec![Self(json!({ "role": role, "content": content }))]
    }

    fn apply(edits: &[Edit], history: Vec<Self>) -> Vec<Self> {
        editing::apply(edits, history)
    }

    fn fingerprint(&self, hasher: &mut impl Hasher) {
        fingerprint::fingerprint(&self.0, hasher);
    }

    fn fingerprint_v1(&self, hasher: &mut impl Hasher, order: KeyOrder) {
        fingerprint::v1::fingerprint(&self.0, hasher, order);
    }
}

impl Wire for AnthropicMessage {}

fn read(message: &Value, model: &ModelId) -> Message {
    let blocks = host::parts(&message["content"]).iter().map(|part| Blocks::read(part, model));
    Message::new(host::read_role(message), blocks)
}

fn edit_result(part: &mut Value, result: &ToolResult) {
    json::set(part, "tool_use_id", &*result.call_id);
    Blocks::edit_result(part, result);
    if result.is_error != (part["is_error"] == true) {
        json::set(part, "is_error", result.is_error);
    }
}

pub(super) struct Blocks;

impl Parts for Blocks {
    fn read(part: &Value, model: &ModelId) -> Block {
        if let Some(text) = host::read_text(part) {
            return text.into();
        }
        let (field, source) = (|name| json::text(&part[name]), &part["source"]);
        match (field("type"), json::text(&source["type"])) {
            ("image", "base64") => Image::from_base64(json::text(&source["data"])).into(),
            ("image", "url") => Image::from_url(json::text(&source["url"])).into(),
            ("thinking", _) => {
                let mut reasoning = Reasoning::new(model.clone(), field("thinking"));
                reasoning.signature = part["signature"].as_str().map(Into::into);
                reasoning.into()
            }
            (REDACTED, _) => {
                let reasoning = Reasoning::new(model.clone(), "");
                reasoning.with_signature(field("data")).with_details(REDACTED).into()
            }
            ("tool_use", _) => {
                let arguments = part.get("input").map(Value::to_string).unwrap_or_default();
                ToolCall::new(field("id"), field("name"), arguments).into()
            }
            ("tool_result", _) => {
                let result = Self::read_result(&part["tool_use_id"], part, model);
                result.with_error(part["is_error"] == true).into()
            }
            _ => host::opaque(part, model),
        }
    }

    fn write(block: &Block) -> Option<Value> {
        let part = match block {
            Block::Text(text) => Part::Text(text),
            Block::Image(image) => Part::Image(Picture::new(image)?),
            Block::Reasoning(reasoning) => Part::Reasoning(reasoning),
            Block::ToolCall(call) => Part::Call(call),
            Block::ToolResult(result) => {
                let mut part = json!({ "type": "tool_result" });
                edit_result(&mut part, result);
                return Some(part);
            }
            Block::Opaque(opaque) => return serde_json::from_str(&opaque.json).ok(),
            _ => return None,
        };
        serde_json::to_value(encode::block(&part)?).ok()
    }
}
