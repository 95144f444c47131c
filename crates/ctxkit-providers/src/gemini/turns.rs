//! Keeps Gemini's rules on the order of turns, where edits have broken them.

use std::collections::{HashMap, VecDeque};

use ctxkit_core::Role;
use serde_json::Value;

use super::{member, parts};
use crate::{
    draft::{Draft, Wire},
    host, json,
};

pub(super) fn is_reply(turn: &Value) -> bool {
    host::read_role(turn) == Role::Assistant
}

pub(super) fn parts(turn: &Value) -> &[Value] {
    host::parts(&turn["parts"])
}

fn holds(turn: &Value, name: &str) -> bool {
    parts(turn).iter().any(|part| member(part, name).is_some())
}

fn responds(turn: &Value) -> bool {
    holds(turn, "functionResponse")
}

pub(super) fn mend<M: Wire>(drafts: &mut Vec<Draft<'_, M>>, originals: &[M]) {
    join(drafts);
    for at in 1..drafts.len() {
        let (before, rest) = drafts.split_at_mut(at);
        if rest[0].is_changed() && responds(rest[0].json()) {
            sort_responses(before[at - 1].json(), &mut rest[0]);
        }
    }
    sign_open_turn(drafts, originals);
}

/// Joins the turns that the edits have brought together. A call may only follow the user's side,
/// and the responses to a turn's calls all go in the one turn after it.
fn join<M: Wire>(drafts: &mut Vec<Draft<'_, M>>) {
    let mut last_origin = None;
    for draft in std::mem::take(drafts) {
        let is_new_pair = last_origin.zip(draft.origin).is_none_or(|(last, own)| last + 1 != own);
        last_origin = draft.origin;
        let belongs_to = |last: &&mut Draft<'_, M>| {
            let (last, own) = (last.json(), draft.json());
            is_new_pair
                && (is_reply(last) && holds(own, "functionCall") || responds(own) && responds(last))
        };
        let last = drafts.last_mut().filter(belongs_to);
        match last.and_then(|last| last.json_mut().get_mut("parts")?.as_array_mut()) {
            Some(list) => list.extend_from_slice(parts(draft.json())),
            None => drafts.push(draft),
        }
    }
}

/// Puts responses in the order of their calls, if each names a call of `reply` by its id.
fn sort_responses<M: Wire>(reply: &Value, turn: &mut Draft<'_, M>) {
    let mut places: HashMap<_, VecDeque<_>> = HashMap::new();
    for (place, call) in parts(reply).iter().filter_map(|it| member(it, "functionCall")).enumerate()
    {
        places.entry(json::text(&call["id"])).or_default().push_back(place);
    }
    let place = |part| {
        let id = json::text(&member(part, "functionResponse")?["id"]);
        places.get_mut(id)?.pop_front()
    };
    let order: Option<Vec<_>> = parts(turn.json()).iter().map(place).collect();
    if let Some(order) = order.filter(|order| !order.is_sorted()) {
        let mut sorted: Vec<_> = order.into_iter().zip(parts(turn.json()).to_vec()).collect();
        sorted.sort_by_key(|(place, _)| *place);
        let sorted: Value = sorted.into_iter().map(|(_, part)| part).collect();
        json::set(turn.json_mut(), "parts", sorted);
    }
}

/// Since the user's last words, the first call of each reply needs a signature. If those words
/// were removed, that now holds of earlier replies too.
fn sign_open_turn<M: Wire>(drafts: &mut [Draft<'_, M>], originals: &[M]) {
    let is_words = |turn: &Value| !is_reply(turn) && !responds(turn);
    let opened = originals.iter().rposition(|turn| is_words(turn.json()));
    let open = drafts.iter_mut().rev().take_while(|draft| !is_words(draft.json()));
    for draft in open.filter(|draft| draft.origin.is_none() || draft.origin < opened) {
        let list = parts(draft.json());
        let first = list.iter().position(|part| member(part, "functionCall").is_some());
        if let Some(at) = first.filter(|&at| member(&list[at], "thoughtSignature").is_none())
            && let Some(part) = draft.json_mut()["parts"].get_mut(at)
        {
            parts::unsign(part);
        }
    }
}
