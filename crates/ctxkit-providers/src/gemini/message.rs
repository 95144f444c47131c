use std::{
    collections::{HashMap, VecDeque},
    hash::Hasher,
};

use ctxkit_core::{Accepts, Block, Edit, HostMessage, Message, ModelId, Reasoning, Role};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    member,
    parts::{self, Pieces},
    turns,
};
use crate::{
    Dialect,
    draft::{self, Draft, Wire},
    editing,
    fingerprint::fingerprint,
    host::{self, Parts as _},
    json,
};

/// Only the first of a turn's calls is signed, so signatures are looked for in this many parts. A
/// later one stays with its part. The bound lets an edit find its part in constant time.
const SIGNED_PARTS: usize = 32;

/// One entry of a Gemini request's `contents`, which ctxkit can read and edit in place.
///
/// It serializes as the JSON that it wraps, whose names may be in camel case or snake case. The
/// signature on a call or a text reads as reasoning just before that block.
///
/// ```
/// use ctxkit_core::{HostMessage, ToolResult};
/// use ctxkit_providers::GeminiMessage;
/// use serde_json::json;
///
/// let part = json!({ "functionResponse": { "name": "ls", "response": { "files": "lib.rs" } } });
/// let mut turn = GeminiMessage(json!({ "role": "user", "parts": [part] }));
/// turn.edit(0, Some(&ToolResult::new("", ["[cleared]"]).into()));
/// assert_eq!(turn.0["parts"][0]["functionResponse"]["response"]["files"], "[cleared]");
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct GeminiMessage(pub Value);

draft::wraps_json!(GeminiMessage);

/// Where in a turn a block lies.
#[derive(Clone, Copy)]
enum Slot {
    Signature(usize),
    Part(usize),
}

/// The slots of the part at this index. A part that holds only a signature has one.
fn slots(index: usize, part: &Value) -> impl Iterator<Item = Slot> + use<> {
    let is_signed = index < SIGNED_PARTS && parts::signature(part).is_some();
    let is_bare = is_signed && part["text"] == "";
    let signature = is_signed.then_some(Slot::Signature(index));
    signature.into_iter().chain((!is_bare).then_some(Slot::Part(index)))
}

fn slot(parts: &[Value], index: usize) -> Option<Slot> {
    let early = parts.iter().take(SIGNED_PARTS).enumerate();
    let early: Vec<_> = early.flat_map(|(index, part)| slots(index, part)).collect();
    let late = || SIGNED_PARTS.checked_add(index - early.len()).filter(|&at| at < parts.len());
    early.get(index).copied().or_else(|| late().map(Slot::Part))
}

impl HostMessage for GeminiMessage {
    const ACCEPTS: Accepts = {
        let mut accepts = host::LENIENT;
        accepts.any_arguments = false;
        accepts
    };

    fn read(&self) -> Message {
        let model = ModelId::new(Dialect::Gemini.name(), "");
        let mut blocks = Vec::new();
        for (index, part) in host::parts(&self.0["parts"]).iter().enumerate() {
            blocks.extend(slots(index, part).map(|slot| match slot {
                Slot::Part(_) => Pieces::read(part, &model),
                Slot::Signature(_) => {
                    let signature = parts::signature(part).unwrap_or_default();
                    Reasoning::new(model.clone(), "").with_signature(signature).into()
                }
            }));
        }
        Message::new(host::read_role(&self.0), blocks)
    }

    fn edit(&mut self, index: usize, block: Option<&Block>) {
        let Some(list) = self.0.get_mut("parts") else { return };
        let Some(slot) = slot(host::parts(list), index) else { return };
        if !list.is_array() {
            *list = json!([list.take()]);
        }
        let Some(list) = list.as_array_mut() else { return };
        match (slot, block) {
            (Slot::Signature(_), Some(_)) => {}
            (Slot::Signature(at), None) if list[at]["text"] == "" => _ = list.remove(at),
            (Slot::Signature(at), None) => parts::unsign(&mut list[at]),
            (Slot::Part(at), Some(block)) => parts::edit(&mut list[at], block),
            // A signature is a block of its own, and stays until it is removed too.
            (Slot::Part(at), None) => match parts::signature(&list[at]) {
                Some(signature) if at < SIGNED_PARTS => {
                    list[at] = json!({ "text": "", "thoughtSignature": signature });
                }
                _ => _ = list.remove(at),
            },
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

impl Wire for GeminiMessage {
    fn takes_markers(_: &Value) -> bool {
        false
    }

    /// A response repeats the name of its call, and nothing else may share its turn.
    fn write_in_context<'a>(
        before: impl Iterator<Item = &'a Value>,
        message: &Message,
    ) -> Vec<Self> {
        let mut results = message.blocks.iter().filter_map(Block::as_result).peekable();
        let mut names = if results.peek().is_some() { unanswered(before) } else { HashMap::new() };
        let responses = results.map(|result| {
            let name = names.get_mut(&*result.call_id).and_then(VecDeque::pop_front);
            parts::write_response(name.unwrap_or("tool"), result)
        });
        let responses: Vec<_> = responses.collect();
        let role = if message.role == Role::Assistant { "model" } else { "user" };
        let rest = message.blocks.iter().filter_map(Pieces::write).collect();
        let turns = [("user", responses), (role, rest)].into_iter();
        let turns = turns.filter(|(_, parts)| !parts.is_empty());
        turns.map(|(role, parts)| Self(json!({ "role": role, "parts": parts }))).collect()
    }

    fn mend<'a>(drafts: &mut Vec<Draft<'a, Self>>, originals: &'a [Self]) {
        turns::mend(drafts, originals);
    }
}

/// The names of the last reply's calls that have no response yet, by their ids and in order. The
/// turns are given from the last backwards.
fn unanswered<'a>(turns: impl Iterator<Item = &'a Value>) -> HashMap<&'a str, VecDeque<&'a str>> {
    let mut turns = turns.peekable();
    let mut run = |of_model: bool, name: &'static str| {
        let run = std::iter::from_fn(|| turns.next_if(|turn| turns::is_reply(turn) == of_model));
        let parts = run.collect::<Vec<_>>().into_iter().rev().flat_map(turns::parts);
        parts.filter_map(|part| member(part, name)).collect::<Vec<_>>()
    };
    let responses = run(false, "functionResponse");
    let mut names: HashMap<_, VecDeque<_>> = HashMap::new();
    for call in run(true, "functionCall") {
        names.entry(json::text(&call["id"])).or_default().push_back(json::text(&call["name"]));
    }
    for response in responses {
        names.get_mut(json::text(&response["id"])).and_then(VecDeque::pop_front);
    }
    names
}
