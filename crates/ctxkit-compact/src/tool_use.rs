//! What a tool call did, as far as its arguments and its result show.
//!
//! A summary has to work for tools that ctxkit does not know. Their names vary, but their arguments
//! have a few shapes: a path, a pair of old and new text, a file's content, a patch, or a command.

mod patch;
mod shell;

use ctxkit_core::{ToolCall, ToolResult};
use serde_json::{Map, Value};

/// A longer string is not a path.
const MAX_PATH: usize = 400;
/// A call that names more files than this says little about any of them.
const MAX_FILES: usize = 50;
/// The keys under which tools take all the text of a file.
const CONTENT_KEYS: [&str; 4] = ["content", "contents", "file_text", "filetext"];
/// The words with which the first line of a result says that the call failed.
const FAILURES: [&str; 7] =
    ["error", "tool_use_error", "failed", "fatal", "denied", "rejected", "invalid"];

/// The files that a call names, and the changes that it makes to them.
#[derive(Debug, Default)]
pub(crate) struct ToolUse {
    /// Each file once, in the order of the arguments.
    pub(crate) files: Vec<String>,
    pub(crate) edits: Vec<Edit>,
    /// Whether a file was named by an argument of its own, and not only inside a command.
    pub(crate) has_path: bool,
}

/// One change to one file.
#[derive(Debug, PartialEq)]
pub(crate) struct Edit {
    /// The path, which is empty if the call names none.
    pub(crate) file: String,
    pub(crate) replaced: Replaced,
    pub(crate) new: String,
}

/// What an [`Edit`] takes out of its file.
#[derive(Debug, PartialEq)]
pub(crate) enum Replaced {
    /// This text, which is empty if the edit only adds.
    Text(String),
    /// The whole file.
    All,
    /// Something that the call does not quote, as with `sed -i`.
    Unknown,
}

impl ToolUse {
    pub(crate) fn of(call: &ToolCall) -> Self {
        let mut found = Self::default();
        match serde_json::from_str(&call.arguments) {
            Ok(arguments) => found.read(&arguments, "", ""),
            Err(_) => found.read_text(&call.arguments, ""),
        }
        found
    }

    /// Reads the value of the argument `key`. `file` is the nearest path around it.
    fn read(&mut self, value: &Value, key: &str, file: &str) {
        match value {
            Value::Object(fields) => self.read_object(fields, file),
            Value::Array(items) => items.iter().for_each(|item| self.read(item, key, file)),
            Value::String(text) if is_path(key, text) => {
                self.has_path |= shell::is_file_name(text);
                self.name(text);
            }
            Value::String(text) => self.read_text(text, file),
            _ => {}
        }
    }

    fn read_object(&mut self, fields: &Map<String, Value>, outer_file: &str) {
        let keys: Vec<_> = fields.keys().map(|key| key.to_ascii_lowercase()).collect();
        let strings = || {
            let pairs = keys.iter().zip(fields.values());
            pairs.filter_map(|(key, value)| Some((key.as_str(), value.as_str()?)))
        };
        let text = |is_key: fn(&str) -> bool| {
            strings().find(|(key, text)| is_key(key) && !is_path(key, text))
        };
        let file = strings().find(|(key, text)| is_path(key, text)).map_or(outer_file, |it| it.1);
        let old = text(|key| key.starts_with("old") || matches!(key, "search" | "find"));
        let new = text(|key| key.starts_with("new") || key.starts_with("replace"));
        let content = text(|key| CONTENT_KEYS.contains(&key));
        let is_partial = keys.iter().any(|key| key.contains("line") || key.contains("append"))
            || strings().any(|(_, text)| text == "append");
        let edit = match (old, new, content) {
            (Some(old), Some(new), _) => Some((Replaced::Text(old.1.into()), new)),
            _ if file.is_empty() => None,
            (_, _, Some(content)) if !is_partial => Some((Replaced::All, content)),
            (_, Some(new), _) | (_, _, Some(new)) => Some((Replaced::Unknown, new)),
            _ => None,
        };
        let Some((replaced, (_, new))) = edit else {
            keys.iter().zip(fields.values()).for_each(|(key, value)| self.read(value, key, file));
            return;
        };
        self.edit(file, replaced, new.into());
    }

    fn read_text(&mut self, text: &str, file: &str) {
        if !patch::read(text, file, self) {
            shell::read(text, self);
        }
    }

    fn name(&mut self, file: &str) {
        if shell::is_file_name(file) {
            self.add_file(file);
        }
    }

    fn add_file(&mut self, file: &str) {
        if self.files.len() < MAX_FILES && !self.files.iter().any(|known| known == file) {
            self.files.push(file.into());
        }
    }

    fn edit(&mut self, file: &str, replaced: Replaced, new: String) {
        // What is edited is a file even if its name has no extension.
        if !file.is_empty() {
            self.add_file(file);
        }
        self.edits.push(Edit { file: file.into(), replaced, new });
    }
}

fn is_path(key: &str, text: &str) -> bool {
    let is_key =
        ["path", "paths", "file", "files", "filename"].iter().any(|end| key.ends_with(end));
    is_key && text.len() <= MAX_PATH && !text.contains('\n')
}

/// Whether a call failed. Not every wire format has a flag for that, so a result whose first line
/// says so counts too. That suits an edit, but the first line of a file that was read may say anything.
pub(crate) fn has_failed(result: &ToolResult) -> bool {
    let text = result.content.first().and_then(|content| content.as_text()).unwrap_or_default();
    let start = text[..text.floor_char_boundary(200)].trim_start();
    let line = start.lines().next().unwrap_or_default().to_ascii_lowercase();
    let mut words = line.split([' ', '<', '>']).map(|word| word.trim_end_matches([':', '.']));
    result.is_error
        || words.any(|word| FAILURES.contains(&word))
        || ["not found", "could not", "no replacement"].iter().any(|it| line.contains(it))
}

/// The texts that a call replaces in files. The call fails unless the model quotes them exactly.
pub fn replaced_texts(call: &ToolCall) -> Vec<String> {
    let text = |edit: Edit| match edit.replaced {
        Replaced::Text(old) => Some(old),
        Replaced::All | Replaced::Unknown => None,
    };
    ToolUse::of(call).edits.into_iter().filter_map(text).collect()
}

/// Whether two paths can name one file: they are equal, or one is the other from a folder above.
pub(crate) fn is_same_file(a: &str, b: &str) -> bool {
    fn parts(path: &str) -> impl Iterator<Item = &str> {
        path.rsplit(['/', '\\']).filter(|part| *part != ".")
    }
    parts(a).zip(parts(b)).all(|(a, b)| a == b)
}

/// The last part of a path.
pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}
