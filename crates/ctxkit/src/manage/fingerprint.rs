//! Recognises a history without keeping it.

use std::hash::{Hash, Hasher};

use ctxkit_core::HostMessage;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

/// Names the first `len` messages of a history.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Mark {
    pub(super) len: usize,
    hash: Digest,
}

/// A hash in two halves, since a JSON number of 64 bits does not survive JavaScript.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Digest([u32; 2]);

impl Digest {
    pub(super) fn of(value: impl Hash) -> Self {
        let mut chain = Chain::default();
        value.hash(&mut chain);
        chain.digest()
    }
}

/// The hash of every start of a history.
pub(super) struct Prefixes(Vec<Digest>);

impl Prefixes {
    pub(super) fn of(history: &[impl HostMessage]) -> Self {
        let mut chain = Chain::default();
        let next = |message: &_| {
            HostMessage::fingerprint_v1(message, &mut chain);
            chain.mix(u64::MAX);
            chain.digest()
        };
        Self(history.iter().map(next).collect())
    }

    pub(super) fn whole(&self) -> Mark {
        Mark { len: self.0.len(), hash: self.0.last().copied().unwrap_or_default() }
    }

    /// Whether the history starts with the one that `mark` names.
    pub(super) fn has(&self, mark: Mark) -> bool {
        mark.len.checked_sub(1).is_none_or(|last| self.0.get(last) == Some(&mark.hash))
    }
}

/// Hashes each write on its own. A message is a few long texts among many small numbers, and a
/// streaming xxh3 would spend more on buffering those than on the texts.
#[derive(Default)]
struct Chain(u64);

impl Chain {
    #[inline]
    fn mix(&mut self, word: u64) {
        self.0 =
            (self.0.rotate_left(29) ^ word).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }

    #[inline]
    fn digest(&self) -> Digest {
        Digest([(self.0 >> 32) as u32, self.0 as u32])
    }
}

impl Hasher for Chain {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        self.mix(xxh3_64(bytes));
    }

    #[inline]
    fn write_u8(&mut self, value: u8) {
        self.mix(value.into());
    }

    #[inline]
    fn write_usize(&mut self, value: usize) {
        self.mix(value as u64);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
