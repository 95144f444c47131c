use ctxkit_core::{Limits, Tokens};
use serde::{Deserialize, Serialize};

/// For how many replies a limit holds if the provider stated it.
const STATED: u32 = 256;
/// For how many replies any other limit holds.
const GUESSED: u32 = 8;

/// The limits that refusals have shown, which are lower than the declared ones.
///
/// A refusal may come from a gateway that is in trouble for a while, so these limits expire. If one
/// was real, lifting it costs one more refused request, and it then holds four times as long.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Ceiling {
    #[serde(skip_serializing_if = "Option::is_none")]
    window: Option<Tokens>,
    #[serde(skip_serializing_if = "Option::is_none")]
    bytes: Option<u64>,
    /// How many replies have come since the last refusal.
    #[serde(skip_serializing_if = "is_zero")]
    replies: u32,
    /// Whether the provider named the window, and our count explains the refusal.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_stated: bool,
    /// How often they have been lifted.
    #[serde(skip_serializing_if = "is_zero")]
    lifts: u32,
}

impl Ceiling {
    pub(super) fn applied_to(&self, declared: Limits) -> Limits {
        let limits = self.window.map_or(declared, |window| declared.narrowed(window));
        self.bytes.map_or(limits, |bytes| limits.with_max_bytes(bytes.min(limits.max_bytes())))
    }

    /// Says whether the window is now lower than it was.
    pub(super) fn lower_window(&mut self, window: Tokens, is_stated: bool) -> bool {
        let is_lower = self.window.is_none_or(|known| window < known);
        if is_lower {
            self.window = Some(window);
            (self.replies, self.is_stated) = (0, self.is_stated || is_stated);
        }
        is_lower
    }

    /// Says whether the limit of bytes is now lower than it was.
    pub(super) fn lower_bytes(&mut self, bytes: u64) -> bool {
        let is_lower = self.bytes.is_none_or(|known| bytes < known);
        if is_lower {
            self.bytes = Some(bytes);
            self.replies = 0;
        }
        is_lower
    }

    pub(super) fn answered(&mut self) {
        if self.window.is_none() && self.bytes.is_none() {
            return;
        }
        self.replies += 1;
        let first_time = if self.is_stated { STATED } else { GUESSED };
        if self.replies >= first_time.saturating_mul(4_u32.saturating_pow(self.lifts)) {
            *self = Self { lifts: self.lifts.saturating_add(1), ..Self::default() };
        }
    }

    /// Learns that the provider took a prompt of this size, which disproves any smaller window.
    pub(super) fn passed(&mut self, prompt: Tokens) {
        self.window = self.window.filter(|window| prompt <= *window);
    }
}

fn is_zero(count: &u32) -> bool {
    *count == 0
}
