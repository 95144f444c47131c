//! Estimates the pages and the text of a PDF.
//!
//! This searches the file and its compressed streams, and follows no reference. It therefore works
//! on a damaged file too, in time that is linear in the file's size.

use memchr::memmem;
use miniz_oxide::inflate::decompress_to_vec_zlib_with_limit;

/// The most that the streams of one file are inflated to, as a multiple of its size.
const MAX_INFLATION: usize = 32;

/// The size of a page, for an encrypted file whose pages cannot be found.
const BYTES_PER_PAGE: usize = 50_000;

#[derive(Default)]
pub(super) struct Measure {
    pub(super) pages: u64,
    pub(super) characters: u64,
}

/// Measures `file`, if it is a PDF.
pub(super) fn measure(file: &[u8]) -> Option<Measure> {
    memmem::find(file.get(..1_024).unwrap_or(file), b"%PDF-")?;
    let mut measure = Measure::default();
    let mut budget = file.len().saturating_mul(MAX_INFLATION);
    let mut rest = file;
    while let Some((objects, tail)) = split(rest, b"stream") {
        let (data, tail) = split(tail, b"endstream").unwrap_or((tail, &[]));
        rest = tail;
        measure.pages += pages(objects);
        let dictionary = memmem::rfind(objects, b"obj").map_or(objects, |at| &objects[at..]);
        let has = |name: &str| memmem::find(dictionary, name.as_bytes()).is_some();
        // Images and fonts hold neither pages nor text, and are most of a file.
        if has("/BitsPerComponent") || has("/Length1") || has("/Type1C") || has("/CIDFontType0C") {
            continue;
        }
        let inflated = has("/FlateDecode").then(|| {
            decompress_to_vec_zlib_with_limit(data.trim_ascii_start(), budget)
                .unwrap_or_else(|error| error.output)
        });
        let data = inflated.as_deref().unwrap_or(data);
        budget = budget.saturating_sub(data.len());
        if has("/ObjStm") {
            measure.pages += pages(data);
        } else if memmem::find(data, b"Tf").is_some() {
            measure.characters += characters(data);
        }
    }
    measure.pages += pages(rest);
    if measure.pages == 0 {
        measure.pages = file.len().div_ceil(BYTES_PER_PAGE) as u64;
    }
    Some(measure)
}

fn split<'a>(bytes: &'a [u8], word: &[u8]) -> Option<(&'a [u8], &'a [u8])> {
    memmem::find(bytes, word).map(|at| (&bytes[..at], &bytes[at + word.len()..]))
}

/// Counts the objects of type `/Page`.
fn pages(objects: &[u8]) -> u64 {
    let is_page = |&at: &usize| {
        let name = objects[at + "/Type".len()..].trim_ascii_start().strip_prefix(b"/Page");
        name.is_some_and(|rest| !rest.first().is_some_and(u8::is_ascii_alphanumeric))
    };
    memmem::find_iter(objects, b"/Type").filter(is_page).count() as u64
}

/// Counts the characters that a page's content shows. They are written as `(text)`, or as `<hex>`
/// with mostly four digits for each.
fn characters(content: &[u8]) -> u64 {
    let (mut literal, mut digits) = (0, 0);
    let mut bytes = content.iter().copied().peekable();
    while let Some(byte) = bytes.next() {
        match byte {
            b'(' => literal += bytes.by_ref().take_while(|&byte| byte != b')').count(),
            b'<' if bytes.next_if_eq(&b'<').is_none() => {
                digits += bytes.by_ref().take_while(u8::is_ascii_hexdigit).count();
            }
            _ => {}
        }
    }
    (literal + digits / 4) as u64
}
