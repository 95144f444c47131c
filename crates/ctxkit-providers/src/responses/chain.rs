//! Keeps the items of a reply valid when its reasoning is removed.
//!
//! OpenAI knows by an item's id which reasoning it followed, and rejects the id without that.

use ctxkit_core::Role;
use serde_json::Value;

use super::kind::{Kind, role};
use crate::{
    draft::{Draft, Wire},
    host, json, prompt,
};

/// Drops the ids of the items whose reasoning is gone. The items of the server's own tools cannot
/// do without their ids, so their reasoning is put back.
pub(super) fn mend<'a, M: Wire>(drafts: &mut Vec<Draft<'a, M>>, originals: &'a [M]) {
    let mut is_kept = vec![false; originals.len()];
    for draft in drafts.iter().filter(|draft| Kind::of(draft.json()) == Kind::Reasoning) {
        if let Some(origin) = draft.origin {
            is_kept[origin] = true;
        }
    }
    // For each item, the index of the reasoning that it followed in its reply.
    let follows = originals.iter().enumerate().scan(None, |reasoning, (index, item)| {
        if Kind::of(item.json()) == Kind::Reasoning {
            *reasoning = Some(index);
        } else if role(item.json()) != Role::Assistant {
            *reasoning = None;
        }
        Some(*reasoning)
    });
    let follows: Vec<_> = follows.collect();

    for mut draft in std::mem::take(drafts) {
        let lost = draft.origin.and_then(|origin| follows[origin]).filter(|&at| !is_kept[at]);
        if let Some(reasoning) = lost.filter(|_| !draft.json()["id"].is_null()) {
            if !needs_id(draft.json()) {
                drop_id(draft.json_mut());
            } else if draft.origin == Some(reasoning + 1) {
                is_kept[reasoning] = true;
                drafts.push(Draft::unchanged(reasoning, &originals[reasoning]));
            }
        }
        drafts.push(draft);
    }
}

fn needs_id(item: &Value) -> bool {
    match json::text(&item["type"]) {
        "computer_call" | "local_shell_call" => true,
        kind => Kind::of(item) == Kind::Other && !kind.starts_with("tool_search"),
    }
}

fn drop_id(item: &mut Value) {
    json::remove(item, "id");
    // Servers that check by OpenAI's types take `output_text` parts only beside an id.
    let parts = json::items(&item["content"]).iter();
    let texts: Option<Vec<_>> = parts.map(host::read_text).collect();
    if let Some(text) = texts.and_then(|texts| prompt::join(texts.into_iter())) {
        let text = text.into_owned();
        json::set(item, "content", text);
    }
}
