use std::{ops, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::{Block, Tokens, ToolCall, block};

/// What a model answered.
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

/// What a provider counted for a request and its reply, or a sum of several.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Usage {
    /// The size of the whole prompt, cached or not.
    pub prompt: Tokens,
    /// The part of the prompt that was read from the cache.
    #[serde(skip_serializing_if = "Tokens::is_zero")]
    pub cache_read: Tokens,
    /// The part of the prompt that was written to the cache.
    #[serde(skip_serializing_if = "Tokens::is_zero")]
    pub cache_write: Tokens,
    /// The size of the whole reply, reasoning included.
    pub output: Tokens,
    /// The part of the reply that was reasoning, where the provider says.
    #[serde(skip_serializing_if = "Tokens::is_zero")]
    pub reasoning: Tokens,
}

impl Usage {
    /// The sizes of a whole prompt and a whole reply.
    pub fn new(prompt: impl Into<Tokens>, output: impl Into<Tokens>) -> Self {
        Self { prompt: prompt.into(), output: output.into(), ..Self::default() }
    }

    /// Sets [`cache_read`](Self::cache_read) and [`cache_write`](Self::cache_write).
    #[must_use]
    pub fn with_cache(mut self, read: impl Into<Tokens>, write: impl Into<Tokens>) -> Self {
        (self.cache_read, self.cache_write) = (read.into(), write.into());
        self
    }

    /// Sets [`reasoning`](Self::reasoning).
    #[must_use]
    pub fn with_reasoning(mut self, reasoning: impl Into<Tokens>) -> Self {
        self.reasoning = reasoning.into();
        self
    }

    /// Prompt and output together.
    pub fn total(&self) -> Tokens {
        self.prompt + self.output
    }
}

impl ops::Sub for Usage {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self {
            prompt: self.prompt - other.prompt,
            cache_read: self.cache_read - other.cache_read,
            cache_write: self.cache_write - other.cache_write,
            output: self.output - other.output,
            reasoning: self.reasoning - other.reasoning,
        }
    }
}

impl ops::AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.prompt += other.prompt;
        self.cache_read += other.cache_read;
        self.cache_write += other.cache_write;
        self.output += other.output;
        self.reasoning += other.reasoning;
    }
}
