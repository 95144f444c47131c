//! A host's JSON messages while they are being edited.

use std::borrow::Cow;

use ctxkit_core::{Block, HostMessage, Message};
use serde_json::Value;

/// A message type that wraps a dialect's JSON.
pub(crate) trait Wire:
    HostMessage + Clone + From<Value> + AsRef<Value> + AsMut<Value>
{
    /// The `type` of a part of the user's text.
    const TEXT_TYPE: &str = "text";

    fn json(&self) -> &Value {
        self.as_ref()
    }

    /// Whether the parts of this message can carry a cache marker.
    fn takes_markers(_message: &Value) -> bool {
        true
    }

    /// Writes `message`, given the messages before it from the nearest backwards.
    fn write_in_context<'a>(_: impl Iterator<Item = &'a Value>, message: &Message) -> Vec<Self> {
        Self::write(message)
    }

    /// Restores the rules that hold between messages, where the edits broke them.
    fn mend<'a>(_drafts: &mut Vec<Draft<'a, Self>>, _originals: &'a [Self]) {}
}

/// Implements the conversions between a message type and the JSON that it wraps.
macro_rules! wraps_json {
    ($message:ident) => {
        impl From<Value> for $message {
            fn from(json: Value) -> Self {
                Self(json)
            }
        }

        impl From<$message> for Value {
            fn from(message: $message) -> Self {
                message.0
            }
        }

        impl AsRef<Value> for $message {
            fn as_ref(&self) -> &Value {
                &self.0
            }
        }

        impl AsMut<Value> for $message {
            fn as_mut(&mut self) -> &mut Value {
                &mut self.0
            }
        }
    };
}
pub(crate) use wraps_json;

/// A message of an edited history, which remembers where it came from.
pub(crate) struct Draft<'a, M: Wire> {
    /// Its index before the edits, unless it is new.
    pub(crate) origin: Option<usize>,
    pub(crate) message: Cow<'a, M>,
}

impl<'a, M: Wire> Draft<'a, M> {
    pub(crate) fn unchanged(origin: usize, message: &'a M) -> Self {
        Self { origin: Some(origin), message: Cow::Borrowed(message) }
    }

    fn new(message: M) -> Self {
        Self { origin: None, message: Cow::Owned(message) }
    }

    pub(crate) fn json(&self) -> &Value {
        self.message.json()
    }

    pub(crate) fn json_mut(&mut self) -> &mut Value {
        self.message.to_mut().as_mut()
    }

    pub(crate) fn is_changed(&self) -> bool {
        matches!(self.message, Cow::Owned(_))
    }
}

impl<M: Wire> HostMessage for Draft<'_, M> {
    fn read(&self) -> Message {
        self.message.read()
    }

    fn edit(&mut self, index: usize, block: Option<&Block>) {
        self.message.to_mut().edit(index, block);
    }

    fn write(message: &Message) -> Vec<Self> {
        Self::write_after(&[], message)
    }

    fn write_after(before: &[Self], message: &Message) -> Vec<Self> {
        let written = M::write_in_context(before.iter().rev().map(Self::json), message);
        written.into_iter().map(Self::new).collect()
    }
}
