use std::{fmt, str::FromStr, sync::Arc};

use serde::{Deserialize, Serialize, Serializer};

/// Names a thread: `T-`, then 1 to 64 lower-case letters, digits and hyphens.
///
/// That makes it safe in a file name or a URL. Parsing ignores letter case.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct ThreadId(Arc<str>);

impl ThreadId {
    /// A new id, made of a random UUID.
    pub fn random() -> Self {
        Self(format!("T-{}", uuid::Uuid::new_v4()).into())
    }

    /// The id as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether this is `whole`, or short for it. A short id is at least the first ten characters,
    /// as in `T-1f0c93ab`: fewer could match by accident.
    pub fn names(&self, whole: &Self) -> bool {
        self == whole || self.0.len() >= 10 && whole.0.starts_with(&*self.0)
    }
}

impl FromStr for ThreadId {
    type Err = InvalidId;

    fn from_str(text: &str) -> Result<Self, InvalidId> {
        text.strip_prefix("T-")
            .or_else(|| text.strip_prefix("t-"))
            .filter(|rest| (1..=64).contains(&rest.len()))
            .filter(|rest| rest.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-'))
            .map(|rest| Self(format!("T-{}", rest.to_ascii_lowercase()).into()))
            .ok_or_else(|| {
                InvalidId::new(text, "a thread id: `T-`, then up to 64 letters, digits and hyphens")
            })
    }
}

impl TryFrom<String> for ThreadId {
    type Error = InvalidId;

    fn try_from(text: String) -> Result<Self, InvalidId> {
        text.parse()
    }
}

impl fmt::Display for ThreadId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// Names a message, note, pin or step of a thread. Ids rise, are never reused, and survive a fork.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct EntryId(u32);

impl EntryId {
    /// The summary. A view has at most one, and it comes first.
    pub const SUMMARY: Self = Self(0);

    pub(crate) fn previous(self) -> Self {
        Self(self.0.saturating_sub(1))
    }

    pub(crate) fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }

    /// The entry's block at `index`. In a step the results are numbered after the reply's blocks.
    pub fn part(self, index: usize) -> PartId {
        PartId(self, index.try_into().unwrap_or(u32::MAX))
    }
}

impl FromStr for EntryId {
    type Err = InvalidId;

    fn from_str(text: &str) -> Result<Self, InvalidId> {
        text.parse().map(Self).map_err(|_| InvalidId::new(text, "an entry id, such as 12"))
    }
}

impl fmt::Display for EntryId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Names one block of an entry. It is written `12.3`, in its serde form too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(try_from = "String")]
pub struct PartId(EntryId, u32);

impl PartId {
    /// The entry that it is in.
    pub fn entry(self) -> EntryId {
        self.0
    }

    /// Its place among the entry's blocks.
    pub fn index(self) -> usize {
        self.1 as usize
    }
}

impl FromStr for PartId {
    type Err = InvalidId;

    fn from_str(text: &str) -> Result<Self, InvalidId> {
        text.split_once('.')
            .and_then(|(entry, index)| Some(Self(entry.parse().ok()?, index.parse().ok()?)))
            .ok_or_else(|| InvalidId::new(text, "a part id, such as 12.3"))
    }
}

impl TryFrom<String> for PartId {
    type Error = InvalidId;

    fn try_from(text: String) -> Result<Self, InvalidId> {
        text.parse()
    }
}

impl Serialize for PartId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl fmt::Display for PartId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

/// Text that is not an id.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} is not {expected}")]
pub struct InvalidId {
    text: String,
    expected: &'static str,
}

impl InvalidId {
    fn new(text: &str, expected: &'static str) -> Self {
        Self { text: text.chars().take(100).collect(), expected }
    }
}
