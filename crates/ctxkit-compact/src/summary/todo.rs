//! The agent's newest plan or to-do list.
//!
//! Each summary starts from the list in the last one and applies the calls since, so a list stays
//! however long ago it was written.

use ctxkit_core::{Tokens, ToolCall, ToolResult, quote};
use ctxkit_thread::Item;
use serde_json::Value;

use super::Composer;
use crate::{excerpt, floor};

const TAG: &str = "plan";
/// The keys under which tools take the text of an item.
const TEXT_KEYS: [&str; 6] = ["content", "step", "subject", "title", "task", "text"];
/// More items than a summary has room for.
const MAX_ITEMS: usize = 1_000;
const DONE: [&str; 4] = ["- [completed]", "- [done]", "- [x]", "- [cancelled]"];

impl Composer<'_> {
    /// The section of the plan, in at most `room`. If it is too long, what is done goes first.
    pub(super) fn plan(&self, room: Tokens) -> Option<String> {
        let last = self.last_sections(TAG).pop().unwrap_or_default();
        let mut lines: Vec<_> = last.lines().map(String::from).collect();
        for (call, result) in floor::span(self.view, self.summary.through).flat_map(Item::exchanges)
        {
            if let (Some(call), Some(result)) =
                (call.original().as_call(), result.original().as_result())
            {
                update(&mut lines, call, result);
            }
        }
        let room = room - self.frame(&self.wording.plan, TAG);
        if self.counter.text(&lines.join("\n")) > room {
            lines.retain(|line| !DONE.iter().any(|done| line.starts_with(done)));
        }
        let text = lines.join("\n");
        let text = excerpt::abridge(&text, room, self.counter);
        (!text.trim().is_empty())
            .then(|| format!("{}\n{}", self.wording.plan, quote(TAG, &[], &text)))
    }
}

/// Whether a tool's name says that it keeps a plan. Its arguments have the last word.
pub(super) fn is_planning(call: &ToolCall) -> bool {
    let name = call.name.to_ascii_lowercase();
    ["todo", "plan", "taskcreate", "taskupdate"].iter().any(|word| name.contains(word))
}

fn update(lines: &mut Vec<String>, call: &ToolCall, result: &ToolResult) -> Option<()> {
    if !is_planning(call) || result.is_error {
        return None;
    }
    let arguments: Value = serde_json::from_str(&call.arguments).ok()?;
    let list = ["todos", "plan", "items", "tasks", "steps", "todoList"]
        .iter()
        .find_map(|key| arguments.get(key));
    match list {
        Some(Value::String(text)) => *lines = text.lines().map(String::from).collect(),
        Some(Value::Array(items)) => {
            if arguments["merge"] != true {
                lines.clear();
            }
            items.iter().take(MAX_ITEMS).for_each(|item| set(lines, item, id_of(item)));
        }
        // A tool that adds one item at a time tells its number in the result.
        _ => set(lines, &arguments, Some(id_of(&arguments).or_else(|| number_in(&result.text()))?)),
    }
    Some(())
}

/// Adds an item as the line `- [status] #id text`, or changes the line that has its id.
fn set(lines: &mut Vec<String>, item: &Value, id: Option<String>) {
    let label = id.map(|id| format!("#{id} ")).unwrap_or_default();
    let known = lines.iter().enumerate().filter(|_| !label.is_empty()).find_map(|(at, line)| {
        let (status, rest) = line.strip_prefix("- [")?.split_once("] ")?;
        Some((at, status, rest.strip_prefix(&label)?))
    });
    let text = item.as_str().or_else(|| TEXT_KEYS.iter().find_map(|key| item[key].as_str()));
    let Some(text) = text.or(known.map(|known| known.2)) else { return };
    let is_done = ["done", "completed"].iter().any(|key| item[key] == true);
    let status = item["status"].as_str().or(is_done.then_some("done"));
    let status = status.or(known.map(|known| known.1)).unwrap_or("pending");
    let line = format!("- [{status}] {label}{text}").replace('\n', " ");
    match known.map(|known| known.0) {
        Some(at) if status == "deleted" => drop(lines.remove(at)),
        Some(at) => lines[at] = line,
        None => lines.push(line),
    }
}

fn id_of(item: &Value) -> Option<String> {
    let id = ["id", "taskId", "task_id"].iter().find_map(|key| item.get(key))?;
    Some(id.as_str().map_or_else(|| id.to_string(), String::from))
}

/// The 7 of "Task #7 created".
fn number_in(text: &str) -> Option<String> {
    let digits: String = text.split_once('#')?.1.chars().take_while(char::is_ascii_digit).collect();
    (!digits.is_empty()).then_some(digits)
}
