//! Cache markers in a host's JSON: keeping those that it has, and placing new ones.

use std::mem;

use ctxkit_core::internal::is_blank;
use serde_json::{Value, json};

use crate::{
    cache::{CONTROL, MARKERS},
    draft::{Draft, Wire},
    host, json,
};

/// The most markers that Anthropic takes in one request.
const MAX: usize = 4;

/// The types of part that can carry a marker. Reasoning is not among them.
const MARKABLE: [&str; 10] = [
    "text",
    "image",
    "document",
    "search_result",
    "tool_use",
    "tool_result",
    "image_url",
    "input_text",
    "input_image",
    "input_file",
];

/// The name of the member that holds the parts of a message, a result or an item.
fn content_name(holder: &Value) -> &'static str {
    if json::text(&holder["type"]).ends_with("_call_output") { "output" } else { "content" }
}

/// The markers on `holder` and inside it, in order, each with its name.
fn find(holder: &Value) -> Vec<(&'static str, &Value)> {
    let parts = json::items(&holder[content_name(holder)]);
    let own = MARKERS.into_iter().map(|name| (name, &holder[name])).filter(|(_, it)| !it.is_null());
    parts.iter().flat_map(find).chain(own).collect()
}

fn is_markable(part: &Value) -> bool {
    match host::read_text(part) {
        Some(text) => !is_blank(text),
        None => MARKABLE.contains(&json::text(&part["type"])),
    }
}

/// Puts a marker on the last part of `content` that can carry one, unless that has one already.
fn mark(content: &mut Value, text_type: &str, name: &str, marker: &Value) {
    if content.is_string() {
        *content = json!([{ "type": text_type, "text": mem::take(content) }]);
    }
    let parts = content.as_array_mut().into_iter().flatten();
    if let Some(part) = parts.rev().find(|part| is_markable(part)).filter(|it| it[name].is_null()) {
        json::set(part, name, marker.clone());
    }
}

/// The index of the last of `drafts` that can carry a marker.
fn last_markable<M: Wire>(drafts: &[Draft<'_, M>]) -> Option<usize> {
    drafts.iter().rposition(|draft| {
        let message = draft.json();
        M::takes_markers(message)
            && host::parts(&message[content_name(message)]).iter().any(is_markable)
    })
}

fn mark_message<M: Wire>(draft: &mut Draft<'_, M>, name: &str, marker: &Value) {
    let content = content_name(draft.json());
    if let Some(content) = draft.json_mut().get_mut(content) {
        mark(content, M::TEXT_TYPE, name, marker);
    }
}

/// Moves each marker that an edit removed to the nearest place before it that is left.
///
/// No marker passes another and none is added, so their number and the order of their lifetimes
/// stay valid.
pub(crate) fn keep<M: Wire>(drafts: &mut [Draft<'_, M>], originals: &[M]) {
    let mut places = vec![None; originals.len()];
    for (place, draft) in drafts.iter().enumerate() {
        if let Some(slot) = draft.origin.and_then(|origin| places.get_mut(origin)) {
            *slot = Some(place);
        }
    }
    // The drafts before `end` stand for the messages so far, and `target` is the last markable one.
    let (mut end, mut searched, mut target) = (0, 0, None);
    for (original, place) in originals.iter().zip(places) {
        let draft = place.map(|place| &drafts[place]);
        let is_whole = draft.is_some_and(|draft| !draft.is_changed());
        let kept = draft.filter(|_| !is_whole).map_or(0, |draft| find(draft.json()).len());
        end = place.map_or(end, |place| end.max(place + 1));
        if is_whole {
            continue;
        }
        let markers = find(original.json());
        let Some((name, marker)) = markers.last().filter(|_| markers.len() > kept) else {
            continue;
        };
        // What was added here, such as a summary, stands for what was removed.
        end += drafts[end..].iter().take_while(|draft| draft.origin.is_none()).count();
        target = last_markable(&drafts[searched..end]).map(|at| searched + at).or(target);
        searched = end;
        if let Some(target) = target {
            mark_message(&mut drafts[target], name, marker);
        }
    }
}

/// Places `cache_control` markers in a request whose messages have none.
///
/// They go on the last message, on the message that ended the request before, and on the system
/// prompt. `head` is the body without its messages.
pub(crate) fn place<M: Wire>(head: &mut Value, drafts: &mut [Draft<'_, M>]) {
    if !head[CONTROL].is_null() || drafts.iter().any(|draft| !find(draft.json()).is_empty()) {
        return;
    }
    let marker = json!({ "type": "ephemeral" });
    let fixed = json::items(&head["tools"]).iter().chain(json::items(&head["system"]));
    let used = fixed.flat_map(find).count();
    let role = |draft: &Draft<'_, M>, role: &str| draft.json()["role"] == role;
    // A read looks back only 20 blocks, so the entry that the last request wrote is named too.
    let last_reply = drafts.iter().rposition(|draft| role(draft, "assistant"));
    let opening = drafts.iter().take_while(|draft| role(draft, "system")).count();
    let ends = [Some(drafts.len()), last_reply, Some(opening)];
    for end in ends.into_iter().flatten().take(MAX.saturating_sub(used)) {
        if let Some(target) = last_markable(&drafts[..end]) {
            mark_message(&mut drafts[target], CONTROL, &marker);
        }
    }
    if used == 0
        && let Some(system) = head.get_mut("system")
        && host::parts(system).iter().any(is_markable)
    {
        mark(system, M::TEXT_TYPE, CONTROL, &marker);
    }
}
