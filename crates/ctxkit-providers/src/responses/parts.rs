//! The parts of an item's content.

use ctxkit_core::{Block, Image, ModelId};
use serde_json::{Value, json};

use crate::{
    host::{self, Parts},
    prompt::Picture,
};

pub(super) struct Pieces;

impl Parts for Pieces {
    const RESULT: &str = "output";

    fn read(part: &Value, model: &ModelId) -> Block {
        match (host::read_text(part), part["image_url"].as_str()) {
            (Some(text), _) => text.into(),
            (None, Some(url)) => Image::from_url(url).into(),
            (None, None) => host::opaque(part, model),
        }
    }

    fn write(block: &Block) -> Option<Value> {
        match block {
            Block::Text(text) => Some(json!({ "type": "input_text", "text": text })),
            Block::Image(image) => {
                let url = Picture::new(image)?;
                Some(json!({ "type": "input_image", "image_url": url, "detail": "auto" }))
            }
            Block::Opaque(opaque) => serde_json::from_str(&opaque.json).ok(),
            _ => None,
        }
    }
}
