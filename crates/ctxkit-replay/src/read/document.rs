//! Finds the runs in one JSON document.

use serde_json::Value;

use super::{ReadErrorKind, atif, inspect_ai, json::Fields as _, langchain, messages, opencode};
use crate::Run;

/// Where harnesses keep a run's messages. The empty pointer is the document itself.
const MESSAGE_LISTS: [&str; 10] = [
    "",
    "/history",
    "/messages",
    "/traj",
    "/contents",
    "/input",
    "/values/messages",
    "/channel_values/messages",
    "/conversation",
    "/trajectory",
];

/// Where harnesses keep a list of runs.
const RUN_LISTS: [&str; 5] = ["", "/simulations", "/runs", "/results", "/trajectories"];

/// The fields beside the messages that tell one run of a benchmark from another.
const LABELS: [&str; 4] = ["task_id", "instance_id", "trial", "reward"];

/// The runs in `document`, or `None` if it is something else, such as one record of a log.
pub(super) fn read(mut document: Value) -> Result<Option<Vec<Run>>, ReadErrorKind> {
    if inspect_ai::is_log(&document) {
        return inspect_ai::read_log(&mut document).map(Some);
    }
    if let Some(run) = read_one(&mut document)? {
        return Ok(Some(vec![run]));
    }
    for pointer in RUN_LISTS {
        if let Some(Value::Array(list)) = document.pointer_mut(pointer)
            && let Some(runs) = read_many(langchain::without_older_states(list))?
        {
            return Ok(Some(runs));
        }
    }
    Ok(None)
}

/// The first entry decides whether this is a list of runs. If it is, every entry must be one.
fn read_many(list: &mut [Value]) -> Result<Option<Vec<Run>>, ReadErrorKind> {
    let mut runs = Vec::new();
    for (number, entry) in (1_usize..).zip(list) {
        let place = || format!("run {number}");
        match read_one(entry).map_err(|error| error.within(&place()))? {
            Some(run) => runs.push(run),
            None if runs.is_empty() => break,
            None => return Err(ReadErrorKind::no_run(place())),
        }
    }
    Ok((!runs.is_empty()).then_some(runs))
}

fn read_one(document: &mut Value) -> Result<Option<Run>, ReadErrorKind> {
    if document.text("schema_version").starts_with("ATIF") {
        return document["steps"].as_array().map(|steps| atif::read(steps)).transpose();
    }
    if inspect_ai::is_sample(document) {
        return inspect_ai::read_sample(document).map(Some);
    }
    let find = |pointers: &[&'static str], is_wanted: fn(&[Value]) -> bool| {
        let list = |pointer| document.pointer(pointer).and_then(Value::as_array);
        pointers.iter().copied().find(|&pointer| list(pointer).is_some_and(|list| is_wanted(list)))
    };
    // Under the less usual names, an empty list is no sign of a run.
    let pointer =
        find(&MESSAGE_LISTS, has_messages).or_else(|| find(&MESSAGE_LISTS[..4], <[_]>::is_empty));
    let Some(Value::Array(list)) = pointer.and_then(|pointer| document.pointer_mut(pointer)) else {
        return Ok(None);
    };
    let mut run = read_list(std::mem::take(list))?;
    for key in LABELS {
        run.label(key, &document[key]);
    }
    Ok(Some(run))
}

pub(super) fn has_messages(list: &[Value]) -> bool {
    let is_message = |entry: &Value| {
        entry["role"].is_string()
            || entry["parts"].is_array()
            || entry["type"] == "function_call"
            || langchain::is_own(entry)
    };
    list.iter().any(is_message)
}

pub(super) fn read_list(list: Vec<Value>) -> Result<Run, ReadErrorKind> {
    if list.iter().any(opencode::is_own) {
        opencode::read(&list)
    } else if list.iter().any(langchain::is_own) {
        langchain::read(&list)
    } else {
        messages::read(list)
    }
}
