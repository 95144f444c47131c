//! ctxkit's own threads.

use std::sync::Arc;

use ctxkit_core::{Message, Reply, Role, ToolResult};
use ctxkit_thread::{
    Change, FileStore, Thread, ThreadId,
    internal::{Logged, ThreadInternals as _},
};
use serde_json::Value;

use super::{Format, ReadErrorKind};
use crate::{Damage, RecordKind, Run, run::Stored};

impl Run {
    /// The run on the current branch of one of ctxkit's own threads.
    ///
    /// A replay of it has all that the real requests had, the system prompt and the tools included.
    /// If the run counted tokens with a counter of its own, [set](Thread::set_counter) that first.
    pub fn from_thread(thread: Thread) -> Self {
        let mut run = Self::of(Format::Ctxkit);
        let mut last_reply = None;
        for event in thread.branch_events() {
            let at = event.time();
            match event.logged() {
                Logged::Message(blocks) => {
                    run.push(at, RecordKind::Message(Message::new(Role::User, blocks.to_vec())));
                }
                Logged::Note(blocks) => run.push_note(at, blocks.to_vec()),
                Logged::Pin(pin) => run.push_note(at, vec![(*pin.text).into()]),
                Logged::Reply { reply, .. } => {
                    last_reply = Some((reply.blocks.len(), call_ids(reply)));
                    run.push(at, RecordKind::Reply(reply.clone()));
                }
                Logged::Result { slot, content, is_error } => {
                    let id = last_reply.as_ref().and_then(|(blocks, ids): &(usize, Vec<_>)| {
                        ids.get(slot.index().checked_sub(*blocks)?).cloned()
                    });
                    let result = ToolResult::new(id.unwrap_or_default(), content.iter().cloned());
                    run.push(at, RecordKind::Result(result.with_error(is_error)));
                }
                Logged::Changes(changes, _) => {
                    for change in changes {
                        if let Change::Summarize { text, .. } = change {
                            run.push(at, RecordKind::Compaction(text.clone()));
                        }
                    }
                }
                _ => {}
            }
        }
        run.labels = thread.labels().clone();
        run.stored = Some(Stored(Arc::new(thread)));
        run
    }
}

fn call_ids(reply: &Reply) -> Vec<Arc<str>> {
    reply.calls().map(|call| call.id.clone()).collect()
}

/// The id of the thread, if this is the first line of its file.
pub(super) fn started_by(record: &Value) -> Option<ThreadId> {
    record["event"]["started"]["id"].as_str()?.parse().ok()
}

pub(super) fn read(id: &ThreadId, text: &str) -> Result<Run, ReadErrorKind> {
    let loaded = FileStore::parse(id, text.as_bytes()).map_err(ReadErrorKind::Thread)?;
    let mut run = Run::from_thread(loaded.thread);
    run.damage.extend(loaded.torn.map(|_| Damage::TornLine { line: text.lines().count() }));
    Ok(run)
}
