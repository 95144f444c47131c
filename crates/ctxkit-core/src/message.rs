use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Block, ToolCall, block};

/// Who a message is from. Tool results are blocks of a user message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    /// The host's instructions. Only a host's own history has such messages: requests that ctxkit
    /// builds carry instructions in [`Request::system`](crate::Request::system).
    System,
    /// The user, the host or a tool.
    User,
    /// The model.
    Assistant,
}

/// One turn of a conversation.
///
/// ```
/// use ctxkit_core::{Message, Role, ToolCall, ToolResult};
///
/// // A tool's result goes in the user's role, and names the call that it answers.
/// let history = [
///     Message::user("What is in src?"),
///     Message::new(Role::Assistant, [ToolCall::new("call_1", "ls", r#"{"dir": "src"}"#)]),
///     Message::new(Role::User, [ToolResult::new("call_1", ["lib.rs"])]),
/// ];
/// assert_eq!(history[1].calls().count(), 1);
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Message {
    /// Who it is from.
    pub role: Role,
    /// What it holds, in order.
    pub blocks: Vec<Block>,
}

impl Message {
    /// A message of any blocks.
    pub fn new(role: Role, blocks: impl IntoIterator<Item = impl Into<Block>>) -> Self {
        Self { role, blocks: blocks.into_iter().map(Into::into).collect() }
    }

    /// The host's instructions.
    pub fn system(text: impl Into<Arc<str>>) -> Self {
        Self::new(Role::System, [Block::text(text)])
    }

    /// Text from the user.
    pub fn user(text: impl Into<Arc<str>>) -> Self {
        Self::new(Role::User, [Block::text(text)])
    }

    /// Text from the model.
    pub fn assistant(text: impl Into<Arc<str>>) -> Self {
        Self::new(Role::Assistant, [Block::text(text)])
    }

    /// The text blocks, joined by line breaks.
    pub fn text(&self) -> String {
        block::join_text(self.blocks.iter().filter_map(Block::as_text))
    }

    /// The tool calls, in order.
    pub fn calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.blocks.iter().filter_map(Block::as_call)
    }
}

impl From<&str> for Message {
    fn from(text: &str) -> Self {
        Self::user(text)
    }
}

impl From<String> for Message {
    fn from(text: String) -> Self {
        Self::user(text)
    }
}
