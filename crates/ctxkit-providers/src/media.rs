//! Documents, audio and video in a request, and what providers bill for them.
//!
//! The rates are fitted to the usage that providers reported for recorded requests. Where the
//! models of one provider differ, the rate is that of its newest.

mod duration;
mod pdf;

use base64::{
    Engine as _, alphabet,
    engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig},
};
use ctxkit_core::{Estimate, TokenCounter as _};
use serde_json::Value;

use crate::{gemini, json};

/// Guesses for a file that is given by its address or id. They are low, because a guess that is too
/// high removes what would have fitted, and the next usage figure corrects one that is too low.
const UNSEEN_PAGE_TEXT: u64 = 400;
const UNSEEN_SECONDS: f64 = 10.0;

/// The size of a second, for formats whose duration is not read: 128 kbit/s and 2 Mbit/s.
const AUDIO_BYTES_PER_SECOND: f64 = 16_000.0;
const VIDEO_BYTES_PER_SECOND: f64 = 250_000.0;

/// What one provider bills, in tokens.
struct Rates {
    /// For the picture of a page.
    page: u64,
    /// Whether the text of a page is billed beside its picture.
    bills_page_text: bool,
    image: u64,
    audio_second: f64,
    video_second: f64,
}

const GEMINI: Rates = Rates {
    page: 530,
    bills_page_text: false,
    image: 1_090,
    audio_second: 26.0,
    video_second: 100.0,
};
const OPENAI: Rates =
    Rates { page: 220, bills_page_text: true, image: 500, audio_second: 10.0, ..GEMINI };
const ANTHROPIC: Rates = Rates { page: 1_570, image: 1_000, ..OPENAI };
/// Mistral reads the text out of a document, and shows the model only that.
const MISTRAL: Rates = Rates { page: 0, ..OPENAI };

#[derive(Clone, Copy)]
enum Kind {
    Document,
    Image,
    Audio,
    Video,
}

/// A file in a request.
pub(crate) struct Attachment<'a> {
    kind: Kind,
    rates: &'static Rates,
    /// Its data, unless it is given by an address or an id.
    base64: Option<&'a str>,
    /// Its content, if that is given as JSON text or blocks.
    content: Option<&'a Value>,
}

impl<'a> Attachment<'a> {
    /// The file that a part of any dialect holds. No two dialects write one alike.
    pub(crate) fn of(part: &'a Value) -> Option<Self> {
        let new = |kind, rates, base64| Some(Self { kind, rates, base64, content: None });
        let source = &part["source"];
        match json::text(&part["type"]) {
            "document" if source["type"] == "text" || source["type"] == "content" => {
                let content = source.get("data").or(source.get("content"));
                Some(Self { kind: Kind::Document, rates: &ANTHROPIC, base64: None, content })
            }
            "document" => new(Kind::Document, &ANTHROPIC, source["data"].as_str()),
            "image" => new(Kind::Image, &ANTHROPIC, None),
            "input_image" | "computer_screenshot" => new(Kind::Image, &OPENAI, None),
            "file" => new(Kind::Document, &OPENAI, inline(&part["file"]["file_data"])),
            "input_file" => new(Kind::Document, &OPENAI, inline(&part["file_data"])),
            "document_url" => new(Kind::Document, &MISTRAL, inline(&part["document_url"])),
            "input_audio" => {
                let audio = &part["input_audio"];
                new(Kind::Audio, &OPENAI, inline(audio.get("data").unwrap_or(audio)))
            }
            "audio_url" => new(Kind::Audio, &OPENAI, inline(&part["audio_url"]["url"])),
            "video_url" => new(Kind::Video, &OPENAI, inline(&part["video_url"]["url"])),
            _ => {
                let file =
                    gemini::member(part, "inlineData").or(gemini::member(part, "fileData"))?;
                let media_type = gemini::member(file, "mimeType").map_or("", json::text);
                let kind = match media_type.split('/').next() {
                    Some("image") => Kind::Image,
                    Some("audio") => Kind::Audio,
                    Some("video") => Kind::Video,
                    _ => Kind::Document,
                };
                new(kind, &GEMINI, file["data"].as_str())
            }
        }
    }

    /// The content of a document that is given as JSON text or blocks, and is billed as those.
    pub(crate) fn content(&self) -> Option<&'a Value> {
        self.content
    }

    /// What the provider bills for its data.
    pub(crate) fn tokens(&self) -> u64 {
        let timed = |per_second: f64, bytes_per_second: f64| {
            let seconds = self.base64.and_then(decode).map_or(UNSEEN_SECONDS, |bytes| {
                duration::seconds(&bytes).unwrap_or(bytes.len() as f64 / bytes_per_second)
            });
            (seconds * per_second).ceil() as u64
        };
        match self.kind {
            Kind::Image => self.rates.image,
            Kind::Audio => timed(self.rates.audio_second, AUDIO_BYTES_PER_SECOND),
            Kind::Video => timed(self.rates.video_second, VIDEO_BYTES_PER_SECOND),
            Kind::Document => match self.base64.and_then(decode) {
                None => self.pages(1, UNSEEN_PAGE_TEXT),
                Some(bytes) => match (pdf::measure(&bytes), str::from_utf8(&bytes)) {
                    (Some(pdf), _) => self.pages(pdf.pages, pdf.characters / 4),
                    (None, Ok(text)) => Estimate.text(text).get(),
                    // An office document is a ZIP archive, of which the text is a small part.
                    (None, Err(_)) => bytes.len() as u64 / 16,
                },
            },
        }
    }

    fn pages(&self, pages: u64, text: u64) -> u64 {
        pages * self.rates.page + if self.rates.bills_page_text { text } else { 0 }
    }
}

/// The base64 in a field that holds either that, a `data:` URL or an address.
fn inline(field: &Value) -> Option<&str> {
    let text = field.as_str()?;
    match text.strip_prefix("data:") {
        Some(url) => Some(url.split_once(',')?.1),
        None => Some(text).filter(|text| !text.contains("://")),
    }
}

/// Decodes base64 of either alphabet, padded or not. Google's SDKs send the URL-safe one.
pub(crate) fn decode(base64: &str) -> Option<Vec<u8>> {
    const CONFIG: GeneralPurposeConfig =
        GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent);
    const STANDARD: GeneralPurpose = GeneralPurpose::new(&alphabet::STANDARD, CONFIG);
    const URL_SAFE: GeneralPurpose = GeneralPurpose::new(&alphabet::URL_SAFE, CONFIG);
    STANDARD.decode(base64).or_else(|_| URL_SAFE.decode(base64)).ok()
}
