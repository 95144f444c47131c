//! Turns a download into the text or the image that the model reads.

use ctxkit_core::{Cancel, Content, Image};
use encoding_rs::{Encoding, UTF_8};

use super::{
    fetch::{Download, MAX_PAGE_BYTES, WebError},
    html::Document,
    markdown,
};

/// A page is refused if more than one character in this many could not be decoded.
const GARBLED_ONE_IN: usize = 20;

#[derive(Clone)]
pub(super) struct Page {
    /// Where the redirects ended.
    pub(super) url: String,
    pub(super) content: Content,
    pub(super) cut: bool,
}

impl Page {
    /// This blocks. It gives up early if `cancel` is given.
    pub(super) fn new(download: &Download, cancel: &Cancel) -> Result<Self, WebError> {
        let Download { url, kind, bytes, cut } = download;
        let charset = kind.as_ref().and_then(|kind| kind.get_param(mime::CHARSET));
        let declared = charset.and_then(|label| Encoding::for_label(label.as_str().as_bytes()));
        let kind = kind.as_ref().map_or("of no declared type", |kind| kind.essence_str());
        // A byte order mark outranks the header, which outranks a `<meta>`.
        let (text, encoding, _) = declared.unwrap_or(UTF_8).decode(bytes);
        let (mut text, encoding) = if matches!(kind, "text/html" | "application/xhtml+xml") {
            markdown::on_large_stack(|| {
                let (mut document, mut encoding) = (Document::parse(&text, cancel)?, encoding);
                let meta = document.encoding.map(Encoding::output_encoding);
                if let Some(meta) = meta.filter(|&meta| declared.is_none() && meta != encoding) {
                    let (text, used, _) = meta.decode(bytes);
                    (document, encoding) = (Document::parse(&text, cancel)?, used);
                }
                document.tidy(url)?;
                Ok((markdown::convert(&document)?, encoding))
            })?
        } else if !text.contains('\0') && kind != "application/pdf" {
            (text.into_owned(), encoding)
        } else {
            let image = Some(Image::from_bytes(bytes));
            let image = image.filter(|image| !cut && image.media_type().is_some());
            let content = image.ok_or_else(|| WebError::Binary(kind.into()))?.into();
            return Ok(Self { url: url.to_string(), content, cut: false });
        };
        if text.matches(char::REPLACEMENT_CHARACTER).count() * GARBLED_ONE_IN > text.chars().count()
        {
            return Err(WebError::Garbled(encoding.name()));
        }
        let cut = *cut || text.len() > MAX_PAGE_BYTES;
        text.truncate(text.floor_char_boundary(MAX_PAGE_BYTES));
        Ok(Self { url: url.to_string(), content: text.into(), cut })
    }
}
