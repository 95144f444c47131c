//! Messages as plain text, for a reader that is not their model.

use std::borrow::Cow;

use ctxkit_core::{Block, Content, Message, Role};

const IMAGE: &str = "[image]";
const MEDIA: &str = "[document or recording]";

/// What a block says. Reasoning and other opaque blocks say nothing: they are for their model alone.
pub(crate) fn describe(block: &Block) -> Option<Cow<'_, str>> {
    Some(match block {
        Block::Text(text) => Cow::Borrowed(text),
        Block::Image(_) => IMAGE.into(),
        Block::Opaque(opaque) if opaque.is_media => MEDIA.into(),
        Block::ToolCall(call) => format!("{} {}", call.name, call.arguments).into(),
        Block::ToolResult(result) => match &*result.content {
            [only] => piece(only).into(),
            content => content.iter().map(piece).collect::<Vec<_>>().join("\n").into(),
        },
        _ => return None,
    })
}

fn piece(content: &Content) -> &str {
    match content {
        Content::Text(text) => text,
        Content::Image(_) => IMAGE,
        Content::Opaque(opaque) if opaque.is_media => MEDIA,
        _ => "[content for the provider]",
    }
}

/// The lines that say whose a block is.
const LABELS: [&str; 5] = ["[tool call]", "[tool error]", "[tool result]", "[agent]", "[user]"];

/// The messages as one text, each block under a line that says whose it is. Reasoning is left out.
/// A line of content that looks like such a label gets a backslash before it.
pub fn transcript(messages: &[Message]) -> String {
    let [call, error, result, agent, user] = LABELS;
    let mut record = String::new();
    for message in messages {
        for block in &message.blocks {
            let Some(text) = describe(block) else { continue };
            let label = match (block, message.role) {
                (Block::ToolCall(_), _) => call,
                (Block::ToolResult(it), _) if it.is_error => error,
                (Block::ToolResult(_), _) => result,
                (_, Role::Assistant) => agent,
                _ => user,
            };
            record.extend([label, "\n"]);
            for line in text.split('\n') {
                let is_label = LABELS.iter().any(|label| label.eq_ignore_ascii_case(line.trim()));
                record.extend([if is_label { "\\" } else { "" }, line, "\n"]);
            }
        }
    }
    record
}
