//! How much room blocks take: in tokens, in bytes of a body, and as images.

use ctxkit_core::{Block, Content, Image, TokenCounter, Tokens};

use crate::{Breakdown, Source};

/// More than any dialect's keys and punctuation around one block.
const FRAME_BYTES: u64 = 160;
/// Above `MANY_IMAGES` in a request, none may have a side above `LARGE_SIDE` pixels.
const MANY_IMAGES: usize = 20;
const LARGE_SIDE: u32 = 2_000;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Size {
    pub(crate) tokens: Tokens,
    pub(crate) bytes: u64,
    images: u32,
    large_images: u32,
    /// Images, documents and recordings.
    pub(super) media: u32,
}

impl Size {
    pub(super) fn of(block: &Block, counter: &dyn TokenCounter) -> Self {
        let is_large =
            |image: &&Image| image.dimensions().is_some_and(|(w, h)| w.max(h) > LARGE_SIDE);
        Self {
            tokens: counter.block(block),
            bytes: FRAME_BYTES + block_bytes(block),
            images: block.images().count() as u32,
            large_images: block.images().filter(is_large).count() as u32,
            media: block.media_count() as u32,
        }
    }

    pub(super) fn of_text(tokens: Tokens, texts: &[&str]) -> Self {
        let bytes = FRAME_BYTES + texts.iter().copied().map(json_len).sum::<u64>();
        Self { tokens, bytes, ..Self::default() }
    }

    pub(super) fn excess_images(&self, max: usize) -> usize {
        let max = if self.large_images > 0 { max.min(MANY_IMAGES) } else { max };
        (self.images as usize).saturating_sub(max)
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Totals {
    pub(super) size: Size,
    pub(super) breakdown: Breakdown,
}

impl Totals {
    pub(super) fn add(&mut self, source: Source, size: Size) {
        self.breakdown[source] += size.tokens;
        self.size.tokens += size.tokens;
        self.size.bytes += size.bytes;
        self.size.images += size.images;
        self.size.large_images += size.large_images;
        self.size.media += size.media;
    }

    /// Takes back an earlier [`add`](Self::add).
    pub(super) fn remove(&mut self, source: Source, size: Size) {
        self.breakdown[source] -= size.tokens;
        self.size.tokens -= size.tokens;
        self.size.bytes -= size.bytes;
        self.size.images -= size.images;
        self.size.large_images -= size.large_images;
        self.size.media -= size.media;
    }
}

fn block_bytes(block: &Block) -> u64 {
    let optional = |text: &Option<std::sync::Arc<str>>| text.as_deref().map_or(0, json_len);
    match block {
        Block::Text(text) => json_len(text),
        Block::Image(image) => image_bytes(image),
        Block::Reasoning(it) => {
            json_len(&it.text) + optional(&it.signature) + optional(&it.details)
        }
        Block::ToolCall(call) => {
            (call.id.len() + call.name.len()) as u64 + json_len(&call.arguments)
        }
        Block::ToolResult(result) => (result.content.iter())
            .map(|content| match content {
                Content::Image(image) => FRAME_BYTES + image_bytes(image),
                Content::Opaque(opaque) => opaque.json.len() as u64,
                _ => FRAME_BYTES + content.as_text().map_or(0, json_len),
            })
            .sum(),
        Block::Opaque(opaque) => opaque.json.len() as u64,
        _ => 0,
    }
}

fn image_bytes(image: &Image) -> u64 {
    image.base64().or(image.url()).map_or(0, str::len) as u64
}

/// The length of `text` as a JSON string.
fn json_len(text: &str) -> u64 {
    let extra = |byte: &u8| {
        let short = matches!(byte, b'"' | b'\\' | b'\n' | b'\r' | b'\t');
        if short { 1 } else { u8::from(*byte < 0x20) * 5 }
    };
    // Sums that fit a byte let the compiler use vector instructions.
    let escapes = text.as_bytes().chunks(48).map(|chunk| chunk.iter().map(extra).sum::<u8>());
    text.len() as u64 + escapes.map(u64::from).sum::<u64>()
}
