use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// Instructions that compaction never removes.
///
/// Pins with one key are versions of one thing, and the newest is in every request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Stored")]
#[non_exhaustive]
pub struct Pin {
    /// What kind of instructions these are.
    pub kind: PinKind,
    /// What this is a version of, such as `rule src/AGENTS.md`.
    pub key: Arc<str>,
    /// All that the model reads.
    pub text: Arc<str>,
    /// Whether the text is the instructions themselves, or a note that stands in their place.
    #[serde(skip_serializing_if = "PinState::is_in_force")]
    pub state: PinState,
}

impl Pin {
    /// A version of the pin `key`.
    pub fn new(kind: PinKind, key: impl Into<Arc<str>>, text: impl Into<Arc<str>>) -> Self {
        Self { kind, key: key.into(), text: text.into(), state: PinState::InForce }
    }

    /// Sets [`state`](Self::state).
    #[must_use]
    pub fn with_state(self, state: PinState) -> Self {
        Self { state, ..self }
    }
}

/// What the text of a [`Pin`] stands for. Code goes by this, so the notes can be reworded freely.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum PinState {
    /// The text is the instructions.
    InForce,
    /// The instructions apply, but their budget had no room for them. The text says so.
    LeftOut,
    /// The instructions were deleted or no longer apply. The text says so.
    Withdrawn,
}

impl PinState {
    fn is_in_force(&self) -> bool {
        *self == Self::InForce
    }
}

/// A pin as any release stored it.
#[derive(Deserialize)]
struct Stored {
    kind: PinKind,
    key: Arc<str>,
    text: Arc<str>,
    state: Option<PinState>,
}

impl From<Stored> for Pin {
    fn from(Stored { kind, key, text, state }: Stored) -> Self {
        let state = state.unwrap_or_else(|| state_in_format_1(&key, &text));
        Self { kind, key, text, state }
    }
}

/// Release 0.1.0 stored no state, only these two notes. They are part of its format, and must stay
/// as they are when today's notes are reworded.
fn state_in_format_1(key: &str, text: &str) -> PinState {
    let between = |start, end| text.strip_prefix::<&str>(start)?.strip_suffix::<&str>(end);
    let withdrawn = between("[Withdrawn: ", " was deleted or no longer applies.]");
    let left_out =
        between("[The rules in ", " apply, but there is no room for them. Read the file.]");
    if withdrawn == Some(key) {
        PinState::Withdrawn
    } else if left_out.is_some() && left_out == key.strip_prefix("rule ") {
        PinState::LeftOut
    } else {
        PinState::InForce
    }
}

/// What a [`Pin`] holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum PinKind {
    /// The host's system prompt.
    System,
    /// The user's or the project's rules.
    Rule,
    /// The names and descriptions of the skills on offer.
    SkillList,
    /// The body of a loaded skill. It alone may be unloaded when nothing else makes room.
    Skill,
    /// What the user agreed to have remembered.
    Memory,
    /// The operating system, the working folder and the like.
    Environment,
}
