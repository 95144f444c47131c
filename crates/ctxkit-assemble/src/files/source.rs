//! A file that is shown to the model, in part or whole. Its content decides what it is, not its name.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use ctxkit_core::{Image, NotText, internal::decode};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::Files;

/// How much of a file's start decides whether it is text.
const HEAD_BYTES: u64 = 8 * 1024;
/// The most that is 5 MiB in base64, which is what the strictest provider takes.
const MAX_IMAGE_BYTES: u64 = 5 * 1024 * 1024 / 4 * 3;
/// The largest file that the file tools change. A larger one needs no [`version`].
pub const MAX_CHANGED_BYTES: usize = 16 * 1024 * 1024;

/// An open file of any size.
#[derive(Debug)]
pub struct Source<R> {
    head: Vec<u8>,
    rest: R,
}

impl<R: Read> Source<R> {
    /// Reads enough of `file` to tell what it is.
    ///
    /// # Errors
    ///
    /// If it cannot be read.
    pub fn new(mut file: R) -> io::Result<Self> {
        let mut head = Vec::new();
        file.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
        Ok(Self { head, rest: file })
    }

    /// Whether it starts as no text does.
    pub fn is_binary(&self) -> bool {
        decode(&self.head) == Err(NotText::Binary)
    }

    /// Its text without a byte order mark. UTF-16 becomes UTF-8, and other bytes are not checked.
    pub fn into_text(self) -> impl BufRead {
        let mut decoder = DecodeReaderBytesBuilder::new();
        let whole = Cursor::new(self.head).chain(self.rest);
        BufReader::new(decoder.utf8_passthru(true).strip_bom(true).build(whole))
    }

    /// The image that this file of `len` bytes is, if it is one.
    ///
    /// # Errors
    ///
    /// If it cannot be read, or is an image too large to send.
    pub fn into_image(mut self, len: u64) -> io::Result<Option<Image>> {
        if len <= MAX_IMAGE_BYTES {
            self.rest.take(MAX_IMAGE_BYTES).read_to_end(&mut self.head)?;
        }
        let image = Some(Image::from_bytes(&self.head)).filter(|it| it.dimensions().is_some());
        if image.is_some() && len > MAX_IMAGE_BYTES {
            let limit = format!("an image has at most {MAX_IMAGE_BYTES} bytes");
            return Err(io::Error::other(format!("too large: {limit}, and this one has {len}")));
        }
        Ok(image)
    }
}

/// The [`Touch::version`](ctxkit_core::Touch::version) of a file that holds `content`.
pub fn version(content: &[u8]) -> u64 {
    xxhash_rust::xxh3::xxh3_64(content)
}

/// The [`version`] of the file at `path`, unless it is unreadable or too large to be changed.
///
/// Take it before the text that is shown. A change between the two then counts as unseen.
pub fn version_of(files: &dyn Files, path: &str) -> Option<u64> {
    let limit = MAX_CHANGED_BYTES as u64;
    files.metadata(path).ok().filter(|metadata| metadata.len <= limit)?;
    let mut content = Vec::new();
    files.open(path).ok()?.take(limit).read_to_end(&mut content).ok()?;
    Some(version(&content))
}
