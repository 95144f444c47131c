//! Which version of each file the model knows, so that `write` loses no change that it has not seen.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
};

use ctxkit_core::{ToolContext, Touch};
use ctxkit_thread::Thread;

/// The versions that one set of tools has reported, by path.
pub(super) type Reported = Mutex<HashMap<Arc<str>, u64>>;

pub(super) enum Seen<'a> {
    /// The calling thread has logged every touch. So the answer holds after a resume or a rewind,
    /// and what a subagent has read does not count for its parent.
    Thread(&'a Thread),
    /// The host gives its tools no thread, so they remember what they have shown.
    Reported(&'a Reported),
}

impl<'a> Seen<'a> {
    pub(super) fn new(context: &'a ToolContext, reported: &'a Reported) -> Self {
        context.get().map_or(Self::Reported(reported), Self::Thread)
    }

    /// The version of the file that the model last read or wrote, if any.
    pub(super) fn version(&self, path: &str) -> Option<u64> {
        match self {
            Self::Thread(thread) => {
                let touches = thread.history().flat_map(|entry| entry.touched.into_iter().rev());
                touches.filter(|touch| &*touch.path == path).find_map(|touch| touch.version)
            }
            Self::Reported(reported) => {
                reported.lock().unwrap_or_else(PoisonError::into_inner).get(path).copied()
            }
        }
    }

    /// Makes `touch` tell that the model now knows this `version` of its file.
    pub(super) fn record(&self, touch: Touch, version: Option<u64>) -> Touch {
        if let (Self::Reported(reported), Some(version)) = (self, version) {
            let mut reported = reported.lock().unwrap_or_else(PoisonError::into_inner);
            reported.insert(touch.path.clone(), version);
        }
        touch.with_version(version)
    }
}
