//! Hashes a host's JSON message where it lies.
//!
//! The hash is stored, so it is the same on every platform. It ignores cache markers, which hosts
//! move at every request. It also ignores what changes when a host stores its history: the order of
//! keys, and the nulls that an SDK writes for fields that were absent.

pub(crate) mod v1;

use std::hash::Hasher;

use serde_json::{Map, Value};
use xxhash_rust::xxh3::xxh3_64;

use crate::cache;

pub(crate) fn fingerprint(message: &Value, hasher: &mut impl Hasher) {
    hasher.write(&hash(message, true).to_le_bytes());
}

/// Inside a call's arguments, which are not `markable`, a marker's name is just data.
fn hash(value: &Value, markable: bool) -> u64 {
    match value {
        Value::Null => 1,
        Value::Bool(flag) => 2 + u64::from(*flag),
        Value::Number(number) => {
            // JavaScript writes 1.0 as 1, so whole numbers are hashed as floats too.
            let float = number.as_f64().unwrap_or_default();
            let whole = number.as_u64().unwrap_or(float as u64);
            mix(mix(4, float.to_bits()), whole)
        }
        Value::String(text) => xxh3_64(text.as_bytes()),
        Value::Array(items) => items.iter().fold(5, |sum, item| mix(sum, hash(item, markable))),
        Value::Object(members) => {
            let hashes = significant(members, markable).map(|(name, value)| {
                let is_content = markable && (name == "content" || name == "output");
                let value = if is_content { plain(value) } else { value };
                mix(xxh3_64(name.as_bytes()), hash(value, is_content))
            });
            // A sum does not depend on the order of its terms.
            hashes.fold(6, u64::wrapping_add)
        }
    }
}

fn significant(
    members: &Map<String, Value>,
    markable: bool,
) -> impl Iterator<Item = (&String, &Value)> {
    let is_marker = move |name| markable && cache::is_marker(name);
    members.iter().filter(move |(name, value)| !value.is_null() && !is_marker(name.as_str()))
}

/// Combines two hashes, so that their order matters and every bit of each reaches all of the result.
fn mix(first: u64, second: u64) -> u64 {
    const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
    let word = (first.wrapping_mul(ODD).rotate_left(31) ^ second).wrapping_mul(ODD);
    (word ^ word >> 32).wrapping_mul(ODD)
}

/// The text of a lone text block, which is what a host turns a string into to mark it.
fn plain(content: &Value) -> &Value {
    if let Some([Value::Object(block)]) = content.as_array().map(Vec::as_slice)
        && significant(block, true).all(|(name, _)| name == "type" || name == "text")
        && block.get("type").is_some_and(|kind| kind == "text" || kind == "input_text")
    {
        return block.get("text").unwrap_or(content);
    }
    content
}
