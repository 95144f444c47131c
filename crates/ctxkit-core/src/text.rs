use std::borrow::Cow;

/// Why some bytes are not text. It displays as the cause alone, to follow the name of the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum NotText {
    /// They hold a NUL, as almost every binary format does.
    #[error("it is binary, not text")]
    Binary,
    /// They are in another encoding, or damaged.
    #[error("line {line} is not valid UTF-8: save the file as UTF-8")]
    Invalid {
        /// The first line with a bad byte, counted from 1.
        line: usize,
    },
}

/// Turns the bytes of a user's file into text, or refuses them. No character is ever replaced.
///
/// The bytes are read as UTF-8, unless a byte order mark says that they are UTF-16. The mark is
/// dropped, and line endings stay as they are.
///
/// ```
/// use ctxkit_core::{NotText, internal::decode};
///
/// assert_eq!(decode("\u{feff}Müller".as_bytes())?, "Müller");
/// assert_eq!(decode(b"Latin-1:\nM\xFCller"), Err(NotText::Invalid { line: 2 }));
/// # Ok::<(), NotText>(())
/// ```
///
/// # Errors
///
/// If the bytes hold a NUL character, or are not valid in their encoding.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, NotText> {
    let (text, _, has_bad_bytes) = encoding_rs::UTF_8.decode(bytes);
    if text.contains('\0') {
        return Err(NotText::Binary);
    }
    if has_bad_bytes {
        let lines = text.lines().take_while(|line| !line.contains(char::REPLACEMENT_CHARACTER));
        return Err(NotText::Invalid { line: lines.count() + 1 });
    }
    Ok(text)
}
