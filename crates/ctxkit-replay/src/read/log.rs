//! Files with one record on each line.

use serde_json::Value;

use super::{
    Format, ReadErrorKind, claude_code, codex, copilot, document,
    json::{Fields as _, Values},
    pi,
};
use crate::{Damage, Run};

/// Reads one record at a time, since most of a log is bookkeeping that need not be held.
pub(super) fn read(text: &str) -> Result<Run, ReadErrorKind> {
    let mut values = Values::new(text);
    let mut run = match format_of(text)? {
        Some(format) => read_records(format, &mut values)?,
        None => read_messages(&mut values)?,
    };
    run.damage.extend(values.torn_line().map(|line| Damage::TornLine { line }));
    Ok(run)
}

/// The format that only such a record can be of. It is rarely the first of its log.
fn format_of(text: &str) -> Result<Option<Format>, ReadErrorKind> {
    for record in Values::new(text) {
        let record = record?;
        return Ok(Some(match record.text("type") {
            _ if claude_code::is_own(&record) => Format::ClaudeCode,
            "session_meta" => Format::Codex,
            "session" => Format::Pi,
            "session.start" | "user.message" | "assistant.message" => Format::CopilotCli,
            _ => continue,
        }));
    }
    Ok(None)
}

fn read_records(format: Format, records: &mut Values<'_>) -> Result<Run, ReadErrorKind> {
    let mut run = Run::of(format);
    let (mut claude_code, mut codex) = (claude_code::Reader::default(), codex::Reader::default());
    for record in records {
        match format {
            Format::ClaudeCode => claude_code.read(&record?, &mut run),
            Format::Codex => codex.read(&record?, &mut run),
            Format::CopilotCli => copilot::read(&record?, &mut run),
            _ => pi::read(&record?, &mut run),
        }
    }
    claude_code.finish(&mut run);
    run.checked()
}

/// Reads a list of messages that was written with one on each line.
fn read_messages(values: &mut Values<'_>) -> Result<Run, ReadErrorKind> {
    values.limit_in_all()?;
    let list: Vec<Value> = values.collect::<Result<_, _>>()?;
    if !document::has_messages(&list) {
        return Err(ReadErrorKind::UnknownFormat);
    }
    document::read_list(list)
}
