use std::ops;

use serde::{Deserialize, Serialize};

use crate::Tokens;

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
