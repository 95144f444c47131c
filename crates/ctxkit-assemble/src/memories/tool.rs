use ctxkit_core::{Access, FnTool, ToolOutput, internal::fill_inline, quote};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Memories, MemoryError, checked};
use crate::WorkspaceWording;

const MAX_FOUND: usize = 30;

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    text: Option<String>,
    forget: Option<u64>,
    search: Option<String>,
}

/// The tool `remember`. It searches the memories and proposes changes, but never makes one.
pub(crate) fn tool(memories: &Memories, wording: &WorkspaceWording) -> FnTool {
    let (memories, own) = (memories.clone(), wording.clone());
    let serve = move |arguments, _| std::future::ready(serve(&memories, &own, arguments));
    FnTool::new("remember", wording.remember_tool.clone(), serve).with_access(Access::Read)
}

fn serve(
    memories: &Memories,
    wording: &WorkspaceWording,
    arguments: Arguments,
) -> Result<ToolOutput, MemoryError> {
    // Some models fill in every argument, with a blank or a zero for those that they do not mean.
    let given = |text: Option<String>| text.filter(|text| !text.trim().is_empty());
    let (text, query) = (given(arguments.text), given(arguments.search));
    let forget = arguments.forget.filter(|id| *id != 0);
    if text.is_none() && forget.is_none() && query.is_none() {
        return Err(MemoryError::Blank);
    }
    let mut output = ToolOutput::default();
    if let Some(text) = text {
        output.effects.memories.push(checked(&text)?.to_owned());
        output.content.push(wording.proposed.clone().into());
    }
    if let Some(id) = forget {
        output.effects.forget.push(memories.get(id)?.id);
        output.content.push(fill_inline(&wording.forget_proposed, &[("id", &id)]).into());
    }
    if let Some(query) = query {
        output.content.push(search(memories, wording, &query)?.into());
    }
    Ok(output)
}

fn search(
    memories: &Memories,
    wording: &WorkspaceWording,
    query: &str,
) -> Result<String, MemoryError> {
    let found = memories.search(query)?;
    if found.is_empty() {
        return Ok(wording.no_memory_found.to_string());
    }
    let (older, shown) = found.split_at(found.len().saturating_sub(MAX_FOUND));
    let lines: Vec<_> = shown.iter().map(|memory| memory.line()).collect();
    let mut text = quote("memories", &[], &lines.join("\n"));
    if !older.is_empty() {
        text.extend(["\n", &fill_inline(&wording.more, &[("count", &older.len())])]);
    }
    Ok(text)
}
