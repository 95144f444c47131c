//! The texts that the agent wrote or was shown lately, from which excerpts are taken.

use std::{collections::HashSet, sync::Arc};

use ctxkit_core::{Block, ToolCall, ToolResult};
use ctxkit_thread::{Entry, EntryKind, PartId, Thread};
use serde_json::Value;

use crate::{
    policy::SKILL_TOOLS,
    summary::{steps, todo},
    tool_use::{self, Replaced, ToolUse},
    wrapper::Wrappers,
};

// How much of the log is read. This bounds the time that a summary takes in an endless thread.
const MAX_STEPS: u32 = 200;
const MAX_PASSAGES: usize = 1_000;
const MAX_BYTES: usize = 2_000_000;
const MAX_BYTES_OF_PASSAGE: usize = 100_000;
/// A result that is no longer than this only confirms an edit, or some other call.
const MAX_LINES_OF_RECEIPT: usize = 8;
const MAX_BYTES_OF_RECEIPT: usize = 40;

/// After this many steps, a result is old news.
const FRESH: u32 = 30;

/// One text, and where it came from.
pub(super) struct Passage {
    pub(super) id: PartId,
    /// How many steps have come after it.
    pub(super) age: u32,
    pub(super) kind: Kind,
    /// The files that its call named.
    pub(super) files: Vec<String>,
    pub(super) text: Arc<str>,
}

pub(super) enum Kind {
    /// The agent wrote it into a file, in place of something.
    Written(Replaced),
    /// A tool returned it, or the user attached it.
    Shown(Option<ToolCall>),
    /// A skill tool returned it.
    Instructions(ToolCall),
    /// A tool returned it, and it reports a failure.
    Failure(ToolCall),
}

/// The passages of the last steps, newest first.
pub(super) fn recent(thread: &Thread) -> Vec<Passage> {
    let mut passages = Vec::new();
    let (mut age, mut bytes) = (0, 0);
    for entry in thread.history() {
        let first = passages.len();
        match entry.kind {
            EntryKind::Step => add_step(&entry, age, &mut passages),
            EntryKind::Message | EntryKind::Note => add_message(&entry, age, &mut passages),
            _ => continue,
        }
        passages[first..].reverse();
        age += u32::from(entry.kind == EntryKind::Step);
        // An entry with no text counts too, so that a long run of them ends the search.
        bytes += 100 + passages[first..].iter().map(|it| it.text().len()).sum::<usize>();
        if age >= MAX_STEPS || bytes >= MAX_BYTES || passages.len() >= MAX_PASSAGES {
            break;
        }
    }
    passages.truncate(MAX_PASSAGES);
    passages
}

/// Drops the older results that have nothing to do with an edited file. They are never worth their
/// rent, and reading their lines would take most of a summary's time.
pub(super) fn drop_unlikely(passages: &mut Vec<Passage>) {
    let written = passages.iter().filter(|passage| matches!(passage.kind, Kind::Written(_)));
    let edited: HashSet<_> =
        written.flat_map(|it| &it.files).map(|file| tool_use::file_name(file).to_owned()).collect();
    passages.retain(|passage| {
        passage.age < FRESH
            || !matches!(passage.kind, Kind::Shown(_))
            || passage.files.iter().any(|file| edited.contains(tool_use::file_name(file)))
    });
}

fn add_step(entry: &Entry, age: u32, passages: &mut Vec<Passage>) {
    let blocks = || entry.blocks.iter().enumerate().map(|(at, block)| (entry.id.part(at), block));
    let mut results = blocks().filter_map(|(id, block)| Some((id, block.as_result()?)));
    for (id, block) in blocks() {
        if let Block::ToolCall(call) = block
            && let Some((result_id, result)) = results.next()
        {
            let ToolUse { files, edits, has_path } = ToolUse::of(call);
            let is_edit = !edits.is_empty();
            for edit in edits.into_iter().filter(|_| !tool_use::has_failed(result)) {
                let (kind, files) = (Kind::Written(edit.replaced), vec![edit.file]);
                passages.push(Passage { id, age, kind, files, text: edit.new.into() });
            }
            let text = output(result);
            let is_receipt = match is_edit {
                true => text.lines().nth(MAX_LINES_OF_RECEIPT).is_none(),
                false => files.is_empty() && text.len() <= MAX_BYTES_OF_RECEIPT,
            };
            let kind = if SKILL_TOOLS.iter().any(|tool| call.name.eq_ignore_ascii_case(tool)) {
                Kind::Instructions(call.clone())
            } else if age < FRESH
                && !has_path
                && (result.is_error || steps::telling_line(&text).is_some())
            {
                Kind::Failure(call.clone())
            } else if is_receipt || todo::is_planning(call) {
                continue;
            } else {
                Kind::Shown(Some(call.clone()))
            };
            passages.push(Passage { id: result_id, age, kind, files, text });
        }
    }
}

fn add_message(entry: &Entry, age: u32, passages: &mut Vec<Passage>) {
    for (index, block) in entry.blocks.iter().enumerate() {
        let (id, Block::Text(text)) = (entry.id.part(index), block) else { continue };
        let wrappers = Wrappers::of(if text.contains("\n</") { text } else { "" });
        for (path, body) in wrappers.iter().filter_map(|it| Some((it.attribute("path")?, it.body)))
        {
            let files = vec![path.into()];
            passages.push(Passage { id, age, kind: Kind::Shown(None), files, text: body.into() });
        }
    }
}

/// The text of a result. Some tools put a file or an output in a JSON object, which escapes it.
fn output(result: &ToolResult) -> Arc<str> {
    let text = result.text();
    if text.starts_with('{')
        && text.len() <= MAX_BYTES_OF_PASSAGE
        && let Ok(Value::Object(fields)) = serde_json::from_str(&text)
        && let Some(longest) = fields.values().filter_map(Value::as_str).max_by_key(|it| it.len())
        && 2 * longest.len() > text.len()
    {
        return longest.into();
    }
    text
}

impl Passage {
    pub(super) fn text(&self) -> &str {
        &self.text[..self.text.floor_char_boundary(MAX_BYTES_OF_PASSAGE)]
    }

    /// The file that it is a part of, if its call named just one.
    pub(super) fn file(&self) -> Option<&str> {
        match &*self.files {
            [file] if !file.is_empty() => Some(file),
            _ => None,
        }
    }

    /// The call that returned it.
    pub(super) fn call(&self) -> Option<&ToolCall> {
        match &self.kind {
            Kind::Shown(call) => call.as_ref(),
            Kind::Instructions(call) | Kind::Failure(call) => Some(call),
            Kind::Written(_) => None,
        }
    }
}
