use std::hash::Hasher;

use ctxkit_core::{
    Accepts, Block, Edit, HostMessage, Image, Message, ModelId, Reasoning, ToolCall, ToolResult,
    internal::fingerprint::KeyOrder,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{REASONING_DETAILS, REASONING_FIELDS};
use crate::{
    Dialect,
    draft::{self, Wire},
    editing, fingerprint,
    host::{self, Parts},
    json,
    prompt::Picture,
};

/// One entry of an OpenAI Chat request's `messages`, which ctxkit can read and edit in place.
///
/// It serializes as the JSON that it wraps. A `system` or `developer` message reads as
/// [`Role::System`](ctxkit_core::Role::System), and a `tool` message as the user's, with one result. The blocks of a reply are
/// its reasoning, its content, its refusal and its calls, in that order.
///
/// ```
/// use ctxkit_core::{HostMessage, ToolResult};
/// use ctxkit_providers::OpenAiChatMessage;
/// use serde_json::json;
///
/// let json = json!({ "role": "tool", "tool_call_id": "a", "name": "ls", "content": "lib.rs" });
/// let mut message = OpenAiChatMessage(json);
/// message.edit(0, Some(&ToolResult::new("a", ["[cleared]"]).into()));
/// assert_eq!(message.0["content"], "[cleared]");
/// assert_eq!(message.0["name"], "ls");
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct OpenAiChatMessage(pub Value);

draft::wraps_json!(OpenAiChatMessage);

impl HostMessage for OpenAiChatMessage {
    const ACCEPTS: Accepts = {
        let mut accepts = host::LENIENT;
        accepts.max_calls = 128;
        accepts.empty_results = false;
        accepts.joined_replies = false;
        accepts
    };

    fn read(&self) -> Message {
        read(&self.0, &ModelId::new(Dialect::OpenAiChat.name(), ""))
    }

    fn edit(&mut self, index: usize, block: Option<&Block>) {
        let message = &mut self.0;
        let Some(slot) = slot(message, index) else { return };
        match (slot, block) {
            (Slot::Result, Some(Block::ToolResult(result))) => edit_result(message, result),
            // What no longer holds a result is no longer a tool's message.
            (Slot::Result, _) => {
                json::remove(message, "tool_call_id");
                json::set(message, "role", "user");
                json::set(message, "content", content(block));
            }
            (Slot::Reasoning, _) => edit_reasoning(message, block),
            (Slot::Content(index), _) => {
                Pieces::edit(&mut message["content"], index, block);
                if message["role"] == "assistant" && message["content"] == json!([]) {
                    json::set(message, "content", Value::Null);
                }
            }
            (Slot::Refusal, _) => json::set(message, "refusal", block.and_then(Block::as_text)),
            (Slot::Audio, Some(_)) => {}
            (Slot::Audio, None) => _ = json::remove(message, "audio"),
            (Slot::Function, Some(Block::ToolCall(call))) => {
                edit_function(&mut message["function_call"], call);
            }
            (Slot::Function, _) => _ = json::remove(message, "function_call"),
            (Slot::Call(index), Some(Block::ToolCall(call))) => {
                edit_call(&mut message["tool_calls"][index], call);
            }
            (Slot::Call(index), _) => match message["tool_calls"].as_array_mut() {
                Some(calls) if calls.len() > 1 => _ = calls.remove(index),
                _ => _ = json::remove(message, "tool_calls"),
            },
        }
    }

    fn write(message: &Message) -> Vec<Self> {
        let results = message.blocks.iter().filter_map(Block::as_result).map(|result| {
            let mut tool = json!({ "role": "tool", "content": "" });
            edit_result(&mut tool, result);
            tool
        });
        let role = host::write_role(message.role);
        let mut rest = json!({ "role": role, "content": content(&message.blocks) });
        let calls: Vec<_> = message.calls().map(write_call).collect();
        if !calls.is_empty() {
            if rest["content"] == json!([]) {
                json::set(&mut rest, "content", Value::Null);
            }
            json::set(&mut rest, "tool_calls", calls);
        }
        let is_empty = slots(&rest).next().is_none();
        results.chain((!is_empty).then_some(rest)).map(Self).collect()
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

impl Wire for OpenAiChatMessage {}

/// Where in a message a block lies.
#[derive(Clone, Copy)]
enum Slot {
    Result,
    Reasoning,
    Content(usize),
    Refusal,
    /// The id of a reply that the model spoke.
    Audio,
    /// The one call of the API's older form, which has no id.
    Function,
    Call(usize),
}

/// Gives the slot of one kind at an index.
type SlotAt = fn(usize) -> Slot;

/// How many slots of each kind a message has, in order.
fn layout(message: &Value) -> [(SlotAt, usize); 7] {
    let is_result = message["role"] == "tool" || message["role"] == "function";
    let refuses = !json::text(&message["refusal"]).is_empty();
    // Some servers send this member in every reply, with empty strings.
    let has_function = !json::text(&message["function_call"]["name"]).is_empty();
    let calls = json::items(&message["tool_calls"]).len();
    // Many hosts write an empty string where a reply has only calls.
    let is_silent = message["content"] == "" && (calls > 0 || has_function || refuses);
    let parts = if is_result || is_silent { 0 } else { host::parts(&message["content"]).len() };
    // A response holds the recording itself, which cannot be sent back.
    let has_audio = message["audio"]["id"].is_string() && message["audio"]["data"].is_null();
    [
        (|_| Slot::Result, is_result.into()),
        (|_| Slot::Reasoning, reasoning_field(message).is_some().into()),
        (Slot::Content, parts),
        (|_| Slot::Refusal, refuses.into()),
        (|_| Slot::Audio, has_audio.into()),
        (|_| Slot::Function, has_function.into()),
        (Slot::Call, calls),
    ]
}

fn slots(message: &Value) -> impl Iterator<Item = Slot> + use<> {
    layout(message).into_iter().flat_map(|(slot, count)| (0..count).map(slot))
}

/// The slot at this index. It is found without a walk, since a reply can have thousands of calls.
fn slot(message: &Value, mut index: usize) -> Option<Slot> {
    for (slot, count) in layout(message) {
        match index.checked_sub(count) {
            Some(rest) => index = rest,
            None => return Some(slot(index)),
        }
    }
    None
}

pub(super) fn read(message: &Value, model: &ModelId) -> Message {
    let content = &message["content"];
    let blocks = slots(message).map(|slot| match slot {
        Slot::Result => read_result(message, model).into(),
        Slot::Reasoning => read_reasoning(message, model).into(),
        Slot::Content(index) => Pieces::read(&host::parts(content)[index], model),
        Slot::Refusal => json::text(&message["refusal"]).into(),
        Slot::Audio => host::opaque(&message["audio"], model),
        Slot::Function => read_function("", &message["function_call"]).into(),
        Slot::Call(index) => read_call(&message["tool_calls"][index]).into(),
    });
    Message::new(host::read_role(message), blocks)
}

fn reasoning_field(message: &Value) -> Option<&'static str> {
    let readable = REASONING_FIELDS.into_iter().find(|name| !json::text(&message[name]).is_empty());
    readable.or((!json::items(&message[REASONING_DETAILS]).is_empty()).then_some(REASONING_DETAILS))
}

fn read_reasoning(message: &Value, model: &ModelId) -> Reasoning {
    let field = reasoning_field(message).unwrap_or(REASONING_DETAILS);
    let reasoning = Reasoning::new(model.clone(), json::text(&message[field])).with_details(field);
    match &message[REASONING_DETAILS] {
        details if json::items(details).is_empty() => reasoning,
        details => reasoning.with_signature(details.to_string()),
    }
}

fn edit_reasoning(message: &mut Value, block: Option<&Block>) {
    if let Some(Block::Reasoning(reasoning)) = block {
        if let Some(field) = reasoning_field(message).filter(|field| *field != REASONING_DETAILS) {
            json::set(message, field, &*reasoning.text);
        }
        return;
    }
    for name in REASONING_FIELDS.into_iter().chain([REASONING_DETAILS]) {
        // DeepSeek rejects a reply without this field, but takes it empty.
        if json::remove(message, name).is_some() && name == REASONING_FIELDS[0] {
            json::set(message, name, "");
        }
    }
}

fn read_call(call: &Value) -> ToolCall {
    let id = json::text(&call["id"]);
    match &call["custom"] {
        custom @ Value::Object(_) => {
            ToolCall::new(id, json::text(&custom["name"]), host::custom_arguments(custom))
        }
        _ => read_function(id, &call["function"]),
    }
}

fn read_function(id: &str, function: &Value) -> ToolCall {
    ToolCall::new(id, json::text(&function["name"]), host::read_arguments(&function["arguments"]))
}

fn edit_function(function: &mut Value, call: &ToolCall) {
    json::set(function, "name", &*call.name);
    json::set(function, "arguments", &*call.arguments);
}

fn write_call(call: &ToolCall) -> Value {
    let function = json!({ "name": call.name, "arguments": call.arguments });
    json!({ "id": call.id, "type": "function", "function": function })
}

fn edit_call(json: &mut Value, call: &ToolCall) {
    json::set(json, "id", &*call.id);
    if let Some(custom @ Value::Object(_)) = json.get_mut("custom") {
        host::edit_custom_call(custom, call);
    } else if let Some(function @ Value::Object(_)) = json.get_mut("function") {
        edit_function(function, call);
    } else {
        *json = write_call(call);
    }
}

/// The API accepts `""` as a tool's output, but rejects `[]` and null. So `""` is read as a piece of
/// text, and only the other two as an empty result, which is then repaired.
fn read_result(message: &Value, model: &ModelId) -> ToolResult {
    let id = &message["tool_call_id"];
    match message["content"].as_str() {
        Some(text) => ToolResult::new(json::text(id), [text]),
        None => Pieces::read_result(id, message, model),
    }
}

fn edit_result(message: &mut Value, result: &ToolResult) {
    if message["role"] == "tool" {
        json::set(message, "tool_call_id", &*result.call_id);
    }
    Pieces::edit_result(message, result);
}

fn content<'a>(blocks: impl IntoIterator<Item = &'a Block>) -> Value {
    let pieces: Vec<_> = blocks.into_iter().filter_map(Pieces::write).collect();
    match &*pieces {
        [piece] if piece["type"] == "text" => piece["text"].clone(),
        _ => pieces.into(),
    }
}

struct Pieces;

impl Parts for Pieces {
    fn read(part: &Value, model: &ModelId) -> Block {
        let image = &part["image_url"];
        match (host::read_text(part), image["url"].as_str().or(image.as_str())) {
            (Some(text), _) => text.into(),
            (None, Some(url)) => Image::from_url(url).into(),
            (None, None) => host::opaque(part, model),
        }
    }

    fn write(block: &Block) -> Option<Value> {
        match block {
            Block::Text(text) => Some(json!({ "type": "text", "text": text })),
            Block::Image(image) => {
                Some(json!({ "type": "image_url", "image_url": { "url": Picture::new(image)? } }))
            }
            Block::Opaque(opaque) => serde_json::from_str(&opaque.json).ok(),
            _ => None,
        }
    }
}
