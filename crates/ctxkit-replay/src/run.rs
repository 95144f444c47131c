use std::{collections::BTreeMap, fmt, sync::Arc, time::SystemTime};

use ctxkit_core::{Block, Message, ModelId, Reply, Role, ToolResult};
use ctxkit_thread::Thread;
use serde::Serialize;
use serde_json::Value;

use crate::Format;

/// A recorded agent run: what was said, replied and answered, in the order of the recording.
///
/// It is as the recording has it, faults included; a replay repairs them. System and developer
/// prompts and the traffic of subagents are left out.
///
/// ```
/// let log = r#"[{"role": "user", "content": "Hi."}, {"role": "assistant", "content": "Hello."}]"#;
/// // `Run::open` reads a file in the same way.
/// let run = ctxkit_replay::Run::parse(log)?;
/// assert_eq!(run.replies().count(), 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Run {
    pub(crate) format: Option<Format>,
    pub(crate) records: Vec<Record>,
    pub(crate) labels: BTreeMap<String, String>,
    pub(crate) skipped: BTreeMap<String, usize>,
    pub(crate) damage: Vec<Damage>,
    pub(crate) stored: Option<Stored>,
}

/// The thread that a run was read from. Two are equal if their logs are.
#[derive(Clone, Debug)]
pub(crate) struct Stored(pub(crate) Arc<Thread>);

impl PartialEq for Stored {
    fn eq(&self, other: &Self) -> bool {
        self.0.events(0).eq(other.0.events(0))
    }
}

impl Eq for Stored {}

impl Run {
    /// The run in which these messages were exchanged.
    pub fn from_messages(messages: impl IntoIterator<Item = Message>) -> Self {
        let mut run = Self::default();
        for message in messages {
            match message.role {
                Role::User => run.push_user(None, message.blocks),
                Role::Assistant => run.push(None, RecordKind::Reply(Reply::new(message.blocks))),
                _ => run.skip("system"),
            }
        }
        run
    }

    /// The [issuer](ctxkit_core::Reasoning::issuer) of all reasoning that is read from a file.
    pub fn recorded_model() -> ModelId {
        ModelId::new("recording", "model")
    }

    /// The format that it was read from, if it was read.
    pub fn format(&self) -> Option<Format> {
        self.format
    }

    /// The thread that it was read from, if it is one of ctxkit's own.
    pub fn thread(&self) -> Option<&Thread> {
        self.stored.as_ref().map(|stored| &*stored.0)
    }

    /// What its harness recorded about it, such as a task's id and a reward.
    pub fn labels(&self) -> &BTreeMap<String, String> {
        &self.labels
    }

    /// What happened, in order.
    pub fn records(&self) -> &[Record] {
        &self.records
    }

    /// The model's replies. A replay makes one request for each.
    pub fn replies(&self) -> impl Iterator<Item = &Reply> {
        self.records.iter().filter_map(|record| match &record.kind {
            RecordKind::Reply(reply) => Some(reply),
            _ => None,
        })
    }

    /// How many records of each type were left out, as bookkeeping or as unknown.
    pub fn skipped(&self) -> &BTreeMap<String, usize> {
        &self.skipped
    }

    /// What was wrong with the file, but did not stop the rest from being read.
    pub fn damage(&self) -> &[Damage] {
        &self.damage
    }

    pub(crate) fn of(format: Format) -> Self {
        Self { format: Some(format), ..Self::default() }
    }

    /// Keeps `value` as a label, if it is a string, a number or a boolean.
    pub(crate) fn label(&mut self, key: &str, value: &Value) {
        let text = match value {
            Value::String(text) => text.clone(),
            Value::Number(_) | Value::Bool(_) => value.to_string(),
            _ => return,
        };
        self.labels.insert(key.to_owned(), text);
    }

    pub(crate) fn push(&mut self, at: Option<SystemTime>, kind: RecordKind) {
        self.records.push(Record { at, kind });
    }

    /// Adds the results among `blocks`, then the rest as a message, unless there are only results.
    pub(crate) fn push_user(&mut self, at: Option<SystemTime>, blocks: Vec<Block>) {
        let (before, mut rest) = (self.records.len(), Vec::new());
        for block in blocks {
            match block {
                Block::ToolResult(result) => self.push(at, RecordKind::Result(result)),
                other => rest.push(other),
            }
        }
        if !rest.is_empty() || self.records.len() == before {
            self.push(at, RecordKind::Message(Message::new(Role::User, rest)));
        }
    }

    pub(crate) fn push_note(&mut self, at: Option<SystemTime>, blocks: Vec<Block>) {
        self.push(at, RecordKind::Note(Message::new(Role::User, blocks)));
    }

    /// Adds a reply that later records will fill, and returns its index.
    pub(crate) fn open_reply(&mut self, at: Option<SystemTime>) -> usize {
        self.push(at, RecordKind::Reply(Reply::new(None::<Block>)));
        self.records.len() - 1
    }

    pub(crate) fn reply_mut(&mut self, index: usize) -> Option<&mut Reply> {
        match &mut self.records.get_mut(index)?.kind {
            RecordKind::Reply(reply) => Some(reply),
            _ => None,
        }
    }

    pub(crate) fn skip(&mut self, kind: &str) {
        let kind = if kind.is_empty() { "untyped" } else { kind };
        *self.skipped.entry(kind.to_owned()).or_default() += 1;
    }
}

/// One thing that happened in a [`Run`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Record {
    /// When, if the recording says. Recorded times sometimes run backwards.
    pub at: Option<SystemTime>,
    /// What.
    pub kind: RecordKind,
}

/// What happened.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RecordKind {
    /// A message in the user's name.
    Message(Message),
    /// Something that the host put in, such as a subagent's report.
    Note(Message),
    /// A reply, with its usage if that was recorded.
    Reply(Reply),
    /// The result of a call.
    Result(ToolResult),
    /// The recorded agent compacted its context into this summary, which may be blank.
    Compaction(Arc<str>),
}

/// A fault of a file that could be read all the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case", tag = "kind")]
#[non_exhaustive]
pub enum Damage {
    /// The file ends inside a record, as when its writer is still running. That record is left out.
    TornLine {
        /// The line, from one.
        line: usize,
    },
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TornLine { line } => {
                write!(f, "the last line, {line}, is torn: its unfinished record is left out")
            }
        }
    }
}
