//! The checksum that ends each stored JSON object from format 2 on.
//!
//! It is the object's last field, and covers every byte before it. So it is checked without
//! parsing, and the text is still JSON for other programs.

use serde::Serialize;
use xxhash_rust::xxh3::xxh3_64;

/// The one format that was stored without checksums.
const FORMAT_WITHOUT: u32 = 1;
const KEY: &str = r#","xxh3":""#;
/// The key, 16 hexadecimal digits, a quote and the object's closing brace.
const LENGTH: usize = KEY.len() + 16 + 2;

/// Why stored text cannot be trusted.
#[derive(Debug, thiserror::Error)]
pub(super) enum BadChecksum {
    #[error("it has changed since it was written: its checksum does not match")]
    Wrong,
    #[error("it has changed since it was written: its checksum is missing")]
    Missing,
}

/// `object` as JSON, with a checksum as its last field. It must have at least one field.
pub(super) fn to_json(object: &impl Serialize) -> serde_json::Result<String> {
    let mut json = serde_json::to_string(object)?;
    json.pop();
    json += &ending(json.as_bytes());
    Ok(json)
}

/// What the checksum of `json` covers, if it has one: the object without its closing brace.
pub(super) fn verify(json: &[u8]) -> Result<Option<&[u8]>, BadChecksum> {
    let (covered, end) = json.split_at(json.len().saturating_sub(LENGTH));
    if end.len() < LENGTH || !end.starts_with(KEY.as_bytes()) {
        Ok(None)
    } else if end == ending(covered).as_bytes() {
        Ok(Some(covered))
    } else {
        Err(BadChecksum::Wrong)
    }
}

/// Checks that a record of this `format` may come without a checksum.
pub(super) fn excuse(format: u32) -> Result<(), BadChecksum> {
    if format == FORMAT_WITHOUT { Ok(()) } else { Err(BadChecksum::Missing) }
}

fn ending(covered: &[u8]) -> String {
    format!("{KEY}{:016x}\"}}", xxh3_64(covered))
}
