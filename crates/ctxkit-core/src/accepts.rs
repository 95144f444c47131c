use serde::{Deserialize, Serialize};

/// What a provider accepts beyond the form that every provider does.
///
/// ctxkit repairs a history only where its provider would reject it. The default,
/// [`COMMON`](Self::COMMON), assumes the strictest rule of each provider, so that a history can
/// move between them.
///
/// ```
/// use ctxkit_core::Accepts;
///
/// // A server that issues call ids such as `functions.read:0` needs them back unchanged.
/// let mut accepts = Accepts::COMMON;
/// accepts.any_id_character = true;
/// assert!(accepts.takes_id("functions.read:0"));
/// assert!(!Accepts::COMMON.takes_id("functions.read:0"));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Accepts {
    /// The most bytes in the id of a tool call.
    pub max_id_len: u32,
    /// A call id may be empty, or hold other characters than ASCII letters, digits, `_` and `-`.
    pub any_id_character: bool,
    /// Two calls may have the same id.
    pub repeated_ids: bool,
    /// The calls of one reply need different ids, even where ids may be repeated.
    pub distinct_ids_in_reply: bool,
    /// A call may name a tool in any way.
    pub any_name: bool,
    /// The arguments of a call need not be a JSON object.
    pub any_arguments: bool,
    /// The most calls in one reply. A longer reply is split.
    pub max_calls: u32,
    /// A block of text may be blank.
    pub blank_text: bool,
    /// A result that is no error may be empty.
    pub empty_results: bool,
    /// The most bytes in the base64 of an image.
    pub max_image_bytes: u32,
    /// The most pixels on a side of an image.
    pub max_image_side: u32,
    /// An image may have any format and size, and may stand in a reply or an error.
    pub any_image: bool,
    /// The history may start with a reply.
    pub leading_reply: bool,
    /// A reply may end with reasoning.
    pub lone_reasoning: bool,
    /// Neighbouring replies count as one, so the results of all their calls follow the last.
    pub joined_replies: bool,
    /// A result may stand anywhere after its call.
    pub late_results: bool,
    /// A system message may stand directly before a message from the user's side.
    pub system_before_user: bool,
}

impl Accepts {
    /// Only what every provider accepts.
    pub const COMMON: Self = Self {
        max_id_len: 40,
        any_id_character: false,
        repeated_ids: false,
        distinct_ids_in_reply: false,
        any_name: false,
        any_arguments: false,
        max_calls: u32::MAX,
        blank_text: false,
        empty_results: false,
        max_image_bytes: 5 << 20,
        max_image_side: 8_000,
        any_image: false,
        leading_reply: false,
        lone_reasoning: false,
        joined_replies: false,
        late_results: false,
        system_before_user: true,
    };

    /// Whether a call may have this id.
    pub fn takes_id(&self, id: &str) -> bool {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-';
        id.len() <= self.max_id_len as usize
            && (self.any_id_character || !id.is_empty() && id.bytes().all(is_plain))
    }

    pub(crate) fn is_common(&self) -> bool {
        *self == Self::COMMON
    }
}

impl Default for Accepts {
    fn default() -> Self {
        Self::COMMON
    }
}
