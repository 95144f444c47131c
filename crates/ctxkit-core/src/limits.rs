use serde::{Deserialize, Serialize};

use crate::{Share, Tokens};

/// What a model accepts in one request: its context window, and the most bytes and images.
///
/// The prompt and the reply share the window. A part of it, the *reply's room*, is kept free, and
/// what remains is the *hard limit* of the prompt.
///
/// ```
/// use ctxkit_core::Limits;
///
/// let limits = Limits::new(128_000)?.with_reply_room(64_000)?;
/// assert_eq!(limits.hard_limit().get(), 64_000);
/// assert!(Limits::new(0).is_err());
/// # Ok::<(), ctxkit_core::InvalidSetting>(())
/// ```
///
/// In its serde form only `window` is required, and impossible limits are refused there too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "StoredLimits")]
pub struct Limits {
    window: Tokens,
    reply_room: Tokens,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_input: Option<Tokens>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_output: Option<Tokens>,
    max_bytes: u64,
    max_images: usize,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    binds_reasoning: bool,
}

impl Limits {
    /// The smallest window that leaves room for a message and a reply.
    pub const MIN_WINDOW: Tokens = Tokens::new(64);

    /// The limits of a model whose prompt and reply share `window` tokens.
    ///
    /// The reply's room is a fifth of the window, at most 8,192 tokens. A request may have 32 MB
    /// and 100 images, which every provider accepts.
    ///
    /// # Errors
    ///
    /// If the window is below [`MIN_WINDOW`](Self::MIN_WINDOW).
    pub fn new(window: impl Into<Tokens>) -> Result<Self, InvalidSetting> {
        let window = window.into();
        if window < Self::MIN_WINDOW {
            let problem = format!("is {window} tokens, and must be at least {}", Self::MIN_WINDOW);
            return Err(InvalidSetting::new("window", problem));
        }
        Ok(Self {
            window,
            reply_room: default_reply_room(window),
            max_input: None,
            max_output: None,
            max_bytes: 32_000_000,
            max_images: 100,
            binds_reasoning: false,
        })
    }

    /// Keeps this much of the window free for the reply.
    ///
    /// # Errors
    ///
    /// If the room is zero, or leaves nothing for the prompt.
    pub fn with_reply_room(mut self, room: impl Into<Tokens>) -> Result<Self, InvalidSetting> {
        self.reply_room = room.into();
        if self.reply_room.is_zero() || self.reply_room >= self.window {
            let (room, window) = (self.reply_room, self.window);
            let problem = format!("is {room} tokens, and must lie between 0 and {window}");
            return Err(InvalidSetting::new("reply_room", problem));
        }
        Ok(self)
    }

    /// Lowers the hard limit, for a model that has a separate limit on its input.
    #[must_use]
    pub fn with_max_input(mut self, max_input: impl Into<Tokens>) -> Self {
        self.max_input = Some(max_input.into());
        self
    }

    /// Sets the longest reply that the model can write. Without this, it is the reply's room.
    #[must_use]
    pub fn with_max_output(mut self, max_output: impl Into<Tokens>) -> Self {
        self.max_output = Some(max_output.into().max(Tokens::new(1)));
        self
    }

    /// Sets the largest request body that the provider accepts, in bytes.
    #[must_use]
    pub fn with_max_bytes(mut self, max_bytes: u64) -> Self {
        self.max_bytes = max_bytes;
        self
    }

    /// Sets the most images in one request. Zero suits a model that reads only text.
    #[must_use]
    pub fn with_max_images(mut self, max_images: usize) -> Self {
        self.max_images = max_images;
        self
    }

    /// Marks a model that accepts its signed reasoning back only if all before it is unchanged.
    /// When earlier text is cleared or summarized, the reasoning after it is then removed too.
    #[must_use]
    pub fn with_bound_reasoning(mut self) -> Self {
        self.binds_reasoning = true;
        self
    }

    /// The same limits with a window of at most `window`, for a model that proves smaller than it
    /// was declared.
    #[must_use]
    pub fn narrowed(mut self, window: Tokens) -> Self {
        if window < self.window {
            self.window = window.max(Self::MIN_WINDOW);
            self.reply_room = self.reply_room.min(default_reply_room(self.window));
        }
        self
    }

    /// The tokens that prompt and reply share.
    pub fn window(&self) -> Tokens {
        self.window
    }

    /// The tokens kept free for the reply.
    pub fn reply_room(&self) -> Tokens {
        self.reply_room.min(self.max_output.unwrap_or(Tokens::MAX))
    }

    /// The largest prompt that may be sent.
    pub fn hard_limit(&self) -> Tokens {
        (self.window - self.reply_room()).min(self.max_input.unwrap_or(Tokens::MAX))
    }

    /// A share of the window, or of 1.25 times the hard limit where that is less, so that 70%
    /// always lies below the hard limit.
    pub fn share(&self, share: Share) -> Tokens {
        self.window.min(self.hard_limit() * Share::percent(125)) * share
    }

    /// How much the model may write after a prompt of this size: at least the reply's room and,
    /// if the model can write more, up to half of what is free. The other half covers a miscount.
    pub fn output_allowance(&self, prompt: Tokens) -> Tokens {
        let free = (self.window - prompt) * Share::percent(50);
        free.min(self.max_output.unwrap_or_default()).max(self.reply_room())
    }

    /// The largest body that may be sent.
    pub fn max_bytes(&self) -> u64 {
        self.max_bytes
    }

    /// The most images that may be sent.
    pub fn max_images(&self) -> usize {
        self.max_images
    }

    /// Whether [`with_bound_reasoning`](Self::with_bound_reasoning) was set.
    pub fn binds_reasoning(&self) -> bool {
        self.binds_reasoning
    }
}

fn default_reply_room(window: Tokens) -> Tokens {
    (window * Share::percent(20)).min(Tokens::new(8_192))
}

#[derive(Deserialize)]
struct StoredLimits {
    window: Tokens,
    reply_room: Option<Tokens>,
    max_input: Option<Tokens>,
    max_output: Option<Tokens>,
    max_bytes: Option<u64>,
    max_images: Option<usize>,
    #[serde(default)]
    binds_reasoning: bool,
}

impl TryFrom<StoredLimits> for Limits {
    type Error = InvalidSetting;

    fn try_from(stored: StoredLimits) -> Result<Self, InvalidSetting> {
        let default = Self::new(stored.window)?;
        let limits = Self {
            max_input: stored.max_input,
            max_bytes: stored.max_bytes.unwrap_or(default.max_bytes),
            max_images: stored.max_images.unwrap_or(default.max_images),
            binds_reasoning: stored.binds_reasoning,
            ..default.with_reply_room(stored.reply_room.unwrap_or(default.reply_room))?
        };
        Ok(stored.max_output.map_or(limits, |max| limits.with_max_output(max)))
    }
}

/// A setting that cannot work.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{name}` {problem}")]
#[non_exhaustive]
pub struct InvalidSetting {
    /// The setting.
    pub name: &'static str,
    /// What is wrong with it, as the rest of a sentence that starts with its name.
    pub problem: String,
}

impl InvalidSetting {
    /// Says what is wrong with the setting `name`.
    pub fn new(name: &'static str, problem: impl Into<String>) -> Self {
        Self { name, problem: problem.into() }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn shares_shrink_when_the_reply_takes_much_of_the_window() {
        let limits = Limits::new(128_000).unwrap().with_reply_room(64_000).unwrap();
        assert_eq!(limits.share(Share::percent(70)), Tokens::new(56_000));
    }

    #[test]
    fn a_reply_room_that_fills_the_window_is_refused() {
        let error = Limits::new(1_000).unwrap().with_reply_room(1_000).unwrap_err();
        assert_eq!(error.name, "reply_room");
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn prompt_and_allowance_never_exceed_the_window(
            window in 64_u64..2_000_000,
            max_output in 1_u64..200_000,
            used in 0_u8..=100,
        ) {
            let limits = Limits::new(window).unwrap().with_max_output(max_output);
            let prompt = limits.hard_limit() * Share::percent(used);
            let allowance = limits.output_allowance(prompt);
            prop_assert!(prompt + allowance <= limits.window());
            prop_assert!((1..=max_output).contains(&allowance.get()));
        }
    }
}
