//! A hash that may be stored, because it is the same on every platform and in every release.

use std::hash::Hasher;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::{Block, Content, Image};

/// A hash in two halves, since a JSON number of 64 bits does not survive JavaScript.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Fingerprint([u32; 2]);

impl Fingerprint {
    /// The hash of these blocks, in order.
    pub fn of<'a>(blocks: impl IntoIterator<Item = &'a Block>) -> Self {
        let mut chain = Chain::default();
        for block in blocks {
            feed(block, &mut chain);
        }
        chain.fingerprint()
    }
}

/// The order in which the hash of format 1 took the members of a JSON object. That depended on
/// whether any crate in the host's build turned on serde_json's `preserve_order`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyOrder {
    /// The order that the object has in this build.
    AsGiven,
    /// By name.
    Sorted,
}

/// Hashes each write on its own. A message is a few long texts among many small numbers, and a
/// streaming xxh3 would spend more on buffering those than on the texts.
#[derive(Clone, Copy, Debug, Default)]
pub struct Chain(u64);

impl Chain {
    /// Adds a number.
    #[inline]
    pub fn mix(&mut self, word: u64) {
        self.0 =
            (self.0.rotate_left(29) ^ word).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }

    /// The hash of all that was added.
    #[inline]
    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint([(self.0 >> 32) as u32, self.0 as u32])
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

/// Feeds all that a model reads of `block`. The derived `Hash` would not do: its output may change
/// with the platform and the compiler.
pub(crate) fn feed(block: &Block, hasher: &mut impl Hasher) {
    match block {
        Block::Text(words) => text(b't', words, hasher),
        Block::Image(picture) => image(picture, hasher),
        Block::Reasoning(reasoning) => {
            text(b'r', &reasoning.text, hasher);
            text(b's', reasoning.signature.as_deref().unwrap_or_default(), hasher);
        }
        Block::ToolCall(call) => {
            text(b'c', &call.id, hasher);
            text(b'n', &call.name, hasher);
            text(b'a', &call.arguments, hasher);
        }
        Block::ToolResult(result) => {
            text(if result.is_error { b'e' } else { b'o' }, &result.call_id, hasher);
            for content in result.content.iter() {
                match content {
                    Content::Text(words) => text(b'T', words, hasher),
                    Content::Image(picture) => image(picture, hasher),
                    Content::Opaque(opaque) => text(b'J', &opaque.json, hasher),
                }
            }
        }
        Block::Opaque(opaque) => text(b'j', &opaque.json, hasher),
    }
}

fn image(image: &Image, hasher: &mut impl Hasher) {
    text(b'i', image.base64().or(image.url()).unwrap_or_default(), hasher);
}

fn text(tag: u8, text: &str, hasher: &mut impl Hasher) {
    hasher.write_u8(tag);
    hasher.write(text.as_bytes());
}
