//! A digest's account of the last steps, and of how each ended.

use ctxkit_core::{Tokens, ToolCall, ToolResult, quote};
use ctxkit_thread::{EntryKind, Item};
use serde_json::Value;

use super::{Composer, todo};
use crate::{
    excerpt, floor,
    tool_use::{self, ToolUse},
};

const TAG: &str = "steps";
/// The most of one thing that the model said, of a call, and of its outcome.
const SAID: Tokens = Tokens::new(80);
const CALL: Tokens = Tokens::new(40);
const OUTCOME: Tokens = Tokens::new(40);
/// What the names of tools that only read a file contain.
const READING: [&str; 3] = ["read", "view", "open"];
/// How many bytes at each end of a result are searched for how it ended.
const SEARCHED: usize = 2_000;

impl Composer<'_> {
    /// The section of the last steps, in at most `room`.
    pub(super) fn last_steps(&self, room: Tokens) -> Option<String> {
        let steps = floor::span(self.view, self.summary.through);
        let steps = steps.filter(|item| item.kind() == EntryKind::Step);
        let lines = steps.rev().flat_map(|step| self.account(step).into_iter().rev());
        let mut lines = self.fitting(&self.wording.last_steps, TAG, lines, room)?;
        lines.reverse();
        lines.dedup();
        Some(format!("{}\n{}", self.wording.last_steps, quote(TAG, &[], &lines.concat())))
    }

    /// A line for each text of the step, and one for each call.
    fn account(&self, step: &Item) -> Vec<String> {
        let texts = step.parts().iter().filter_map(|part| part.original().as_text());
        let said = texts.filter(|text| !text.trim().is_empty()).map(|text| self.brief(text, SAID));
        let done = step.exchanges().filter_map(|(call, result)| {
            self.exchange(call.original().as_call()?, result.original().as_result()?)
        });
        said.chain(done).map(|line| format!("- {line}\n")).collect()
    }

    /// A call and its outcome, unless another section says it all.
    fn exchange(&self, call: &ToolCall, result: &ToolResult) -> Option<String> {
        let (used, text) = (ToolUse::of(call), result.text());
        let is_edit = !used.edits.is_empty();
        let name = call.name.to_ascii_lowercase();
        let is_read = used.has_path && !is_edit && READING.iter().any(|verb| name.contains(verb));
        // A file that was read may begin with any words, but a refusal is short.
        let has_failed =
            result.is_error || tool_use::has_failed(result) && (!is_read || text.len() < 500);
        if !has_failed && (is_read || todo::is_planning(call)) {
            return None;
        }
        let subject = match is_edit && !used.files.is_empty() {
            true => {
                let names = used.files.iter().map(|path| tool_use::file_name(path));
                format!("{} {}", call.name, names.collect::<Vec<_>>().join(" "))
            }
            false => label(call),
        };
        let outcome = self.brief(&outcome(&text), OUTCOME);
        let outcome = match (has_failed, is_edit) {
            (true, _) => format!("{} {outcome}", self.wording.step_failed),
            (false, true) if telling_line(&text).is_none() => self.wording.step_done.to_string(),
            (false, _) if outcome.is_empty() => self.wording.step_done.to_string(),
            (false, _) => outcome,
        };
        Some(format!("{} → {}", self.brief(&subject, CALL), outcome.trim_end()))
    }

    /// `text` on one line, in at most `most`.
    pub(super) fn brief(&self, text: &str, most: Tokens) -> String {
        excerpt::abridge(text, most, self.counter).split_whitespace().collect::<Vec<_>>().join(" ")
    }
}

/// A call in a few words: the tool's name, and its command or else its arguments.
pub(super) fn label(call: &ToolCall) -> String {
    let arguments: Value = serde_json::from_str(&call.arguments).unwrap_or_default();
    let command = ["command", "cmd"].iter().find_map(|key| arguments[key].as_str());
    format!("{} {}", call.name, command.filter(|it| it.contains(' ')).unwrap_or(&call.arguments))
}

/// The first line of a result that reports a failure, and its last line.
fn outcome(text: &str) -> String {
    let last = text.lines().rfind(|line| line.contains(char::is_alphanumeric)).unwrap_or_default();
    match telling_line(text) {
        Some(line) if line != last => format!("{line} … {last}"),
        _ => last.into(),
    }
}

/// The first line that reports a failure, near either end of a result.
pub(super) fn telling_line(text: &str) -> Option<&str> {
    const SIGNS: [&str; 7] = ["error:", "error[", "Error:", "FAIL", " failed", "panic", "fatal:"];
    const CODES: [&str; 4] = ["xit code ", "xit code: ", "xited with code ", "<returncode>"];

    let (head, rest) = text.split_at(text.floor_char_boundary(SEARCHED));
    let tail = &rest[rest.ceil_char_boundary(rest.len().saturating_sub(SEARCHED))..];
    [head, tail].into_iter().find_map(|text| {
        let found = |marks: &'static [&str]| {
            marks
                .iter()
                .filter(|mark| text.contains(**mark))
                .flat_map(|mark| text.match_indices(*mark))
        };
        let codes = found(&CODES).filter(|(at, mark)| !text[at + mark.len()..].starts_with('0'));
        let signs = found(&SIGNS).filter(|(at, _)| !text[..*at].ends_with(" 0"));
        let (at, _) = codes.chain(signs).min()?;
        let start = text[..at].rfind('\n').map_or(0, |newline| newline + 1);
        text[start..].lines().next()
    })
}
