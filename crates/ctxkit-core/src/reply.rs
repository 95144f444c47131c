use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Block, ToolCall, Usage, block};

/// What a model answered.
///
/// ```
/// use ctxkit_core::{Reply, Stop, ToolCall, Usage};
///
/// let reply = Reply::new([ToolCall::new("call_1", "ls", "{}")]).with_usage(Usage::new(1_200, 15));
/// assert_eq!(reply.stop, Stop::ToolUse);
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Reply {
    /// Reasoning, text and calls, in the order written.
    pub blocks: Vec<Block>,
    /// Why it ended.
    pub stop: Stop,
    /// What the provider counted, if it said.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
}

impl Reply {
    /// A finished reply: it stops for [`Stop::ToolUse`] if it has calls, else for [`Stop::End`].
    pub fn new(blocks: impl IntoIterator<Item = impl Into<Block>>) -> Self {
        let blocks: Vec<Block> = blocks.into_iter().map(Into::into).collect();
        let has_calls = blocks.iter().any(|block| block.as_call().is_some());
        Self { blocks, stop: if has_calls { Stop::ToolUse } else { Stop::End }, usage: None }
    }

    /// Sets [`stop`](Self::stop).
    #[must_use]
    pub fn with_stop(mut self, stop: Stop) -> Self {
        self.stop = stop;
        self
    }

    /// Sets [`usage`](Self::usage).
    #[must_use]
    pub fn with_usage(mut self, usage: Usage) -> Self {
        self.usage = Some(usage);
        self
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

/// Why a reply ended.
///
/// A reply that the provider aborted has no value here. It is an [`LlmError`](crate::LlmError), so
/// it is never stored and its tool calls never run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Stop {
    /// The model had no more to say.
    End,
    /// The model waits for the results of its calls.
    ToolUse,
    /// It was cut off by the output limit or a full window.
    Length,
    /// The model or a filter refused.
    Refusal,
    /// The provider paused a long turn, such as one that uses its own tools. Send the conversation
    /// again, with this reply at its end, and the model goes on.
    Paused,
    /// Another reason, in the provider's words.
    Other(Arc<str>),
}
