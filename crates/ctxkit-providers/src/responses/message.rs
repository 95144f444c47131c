use std::{collections::HashMap, hash::Hasher};

use ctxkit_core::{Accepts, Block, Edit, HostMessage, Message, ModelId, Reasoning, Role, ToolCall};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    calls, chain,
    kind::{Kind, role},
    parts::Pieces,
};
use crate::{
    Dialect,
    draft::{self, Draft, Wire},
    editing,
    fingerprint::fingerprint,
    host::{self, Parts as _},
    json, prompt,
};

/// One item of an OpenAI Responses request's `input`, which ctxkit can read and edit in place.
///
/// It serializes as the JSON that it wraps. Reasoning, calls and the items of the server's own tools
/// read as messages of the assistant, and a call's output as a message of the user with one result.
///
/// ```
/// use ctxkit_core::{HostMessage, ToolResult};
/// use ctxkit_providers::OpenAiResponsesMessage;
/// use serde_json::json;
///
/// let json = json!({ "type": "function_call_output", "call_id": "a", "output": "lib.rs" });
/// let mut item = OpenAiResponsesMessage(json);
/// item.edit(0, Some(&ToolResult::new("a", ["[cleared]"]).into()));
/// assert_eq!(item.0["output"], "[cleared]");
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct OpenAiResponsesMessage(pub Value);

draft::wraps_json!(OpenAiResponsesMessage);

impl OpenAiResponsesMessage {
    /// Whether it only names an item that the server holds.
    pub(crate) fn is_reference(&self) -> bool {
        self.0["type"] == "item_reference" || self.0["type"].is_null() && self.0["role"].is_null()
    }
}

impl HostMessage for OpenAiResponsesMessage {
    const ACCEPTS: Accepts = {
        let mut accepts = host::LENIENT;
        accepts.lone_reasoning = false;
        accepts.late_results = true;
        accepts
    };

    fn read(&self) -> Message {
        let (item, model) = (&self.0, &ModelId::new(Dialect::OpenAiResponses.name(), ""));
        let block = match Kind::of(item) {
            Kind::Message => {
                let parts = host::parts(&item["content"]).iter();
                return Message::new(role(item), parts.map(|part| Pieces::read(part, model)));
            }
            Kind::Reasoning => read_reasoning(item, model).into(),
            Kind::Call => calls::read_call(item).into(),
            Kind::Output => calls::read_output(item, model).into(),
            Kind::Other => host::opaque(item, model),
        };
        Message::new(role(item), [block])
    }

    fn edit(&mut self, index: usize, block: Option<&Block>) {
        let item = &mut self.0;
        match (Kind::of(item), block) {
            (Kind::Message, _) => {
                let content = item.get_mut("content");
                if let Some(content) = content.filter(|it| index < host::parts(it).len()) {
                    Pieces::edit(content, index, block);
                }
            }
            _ if index > 0 => {}
            (Kind::Call, Some(Block::ToolCall(call))) => calls::edit_call(item, call),
            (Kind::Output, Some(Block::ToolResult(result))) => calls::edit_output(item, result),
            // Reasoning and unknown items are whole or gone.
            (_, Some(Block::Reasoning(_) | Block::Opaque(_))) => {}
            _ => *item = said(role(item), block),
        }
    }

    fn write(message: &Message) -> Vec<Self> {
        Self::write_after(&[], message)
    }

    fn write_after(before: &[Self], message: &Message) -> Vec<Self> {
        Self::write_in_context(before.iter().rev().map(Self::json), message)
    }

    fn apply(edits: &[Edit], history: Vec<Self>) -> Vec<Self> {
        editing::apply(edits, history)
    }

    fn fingerprint(&self, hasher: &mut impl Hasher) {
        fingerprint(&self.0, hasher);
    }
}

impl Wire for OpenAiResponsesMessage {
    const TEXT_TYPE: &str = "input_text";

    fn takes_markers(item: &Value) -> bool {
        match Kind::of(item) {
            Kind::Message => role(item) != Role::Assistant,
            _ => item["type"] == "function_call_output",
        }
    }

    /// An output has the type of its call, which is among the items before it.
    fn write_in_context<'a>(
        before: impl Iterator<Item = &'a Value>,
        message: &Message,
    ) -> Vec<Self> {
        let mut before = before.filter(|item| Kind::of(item) == Kind::Call);
        let mut types = HashMap::new();
        let mut items = Vec::new();
        for result in message.blocks.iter().filter_map(Block::as_result) {
            while !types.contains_key(&*result.call_id)
                && let Some(call) = before.next()
            {
                types.entry(json::text(&call["call_id"])).or_insert(json::text(&call["type"]));
            }
            items.push(calls::write_output(types.get(&*result.call_id).copied(), result));
        }
        if message.blocks.iter().any(|block| Pieces::write(block).is_some()) {
            items.push(said(message.role, &message.blocks));
        }
        items.extend(message.calls().map(write_call));
        items.into_iter().map(Self).collect()
    }

    fn mend<'a>(drafts: &mut Vec<Draft<'a, Self>>, originals: &'a [Self]) {
        chain::mend(drafts, originals);
    }
}

fn read_reasoning(item: &Value, model: &ModelId) -> Reasoning {
    let parts = ["summary", "content"].into_iter().flat_map(|name| json::items(&item[name]));
    let text = prompt::join(parts.filter_map(|part| part["text"].as_str())).unwrap_or_default();
    let mut reasoning = Reasoning::new(model.clone(), text);
    reasoning.signature = item["encrypted_content"].as_str().map(Into::into);
    reasoning
}

fn write_call(call: &ToolCall) -> Value {
    let mut item = json!({ "type": "function_call" });
    calls::edit_call(&mut item, call);
    item
}

/// A message item. The assistant's text is a string, since its parts would need an id.
fn said<'a>(role: Role, blocks: impl IntoIterator<Item = &'a Block>) -> Value {
    let parts: Vec<_> = blocks.into_iter().filter_map(Pieces::write).collect();
    let text = prompt::join(parts.iter().filter_map(host::read_text));
    let text = text.filter(|_| role == Role::Assistant).map(Value::from);
    let content = text.unwrap_or_else(|| parts.into());
    json!({ "type": "message", "role": host::write_role(role), "content": content })
}
