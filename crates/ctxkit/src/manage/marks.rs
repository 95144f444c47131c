//! Recognises a history without keeping it.

use ctxkit_core::internal::fingerprint::{Chain, Fingerprint};
use serde::{Deserialize, Serialize};

/// Names the first `len` messages of a history.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Mark {
    pub(super) len: usize,
    hash: Fingerprint,
}

/// The hash of every start of a history.
pub(super) struct Prefixes(Vec<Fingerprint>);

impl Prefixes {
    pub(super) fn of<M>(history: &[M], feed: impl Fn(&M, &mut Chain)) -> Self {
        let mut chain = Chain::default();
        let next = |message| {
            feed(message, &mut chain);
            chain.mix(u64::MAX);
            chain.fingerprint()
        };
        Self(history.iter().map(next).collect())
    }

    pub(super) fn mark(&self, len: usize) -> Mark {
        let last = len.checked_sub(1).and_then(|last| self.0.get(last));
        Mark { len, hash: last.copied().unwrap_or_default() }
    }

    /// Whether the history starts with the one that `mark` names.
    pub(super) fn has(&self, mark: Mark) -> bool {
        mark.len <= self.0.len() && self.mark(mark.len) == mark
    }
}
