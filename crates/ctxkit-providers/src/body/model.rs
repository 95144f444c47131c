//! The model that a body is meant for: its limits, and what its provider accepts.

use ctxkit_core::{Accepts, HostMessage, InvalidSetting, Limits, Model, ModelId, Share, Tokens};

use super::{Body, Messages};
use crate::{
    AnthropicMessage, Dialect, GeminiMessage, OpenAiChatMessage, OpenAiResponsesMessage,
    known::{Facts, Host},
    name::Name,
};

/// Claude takes more images than this only if none is larger than `LARGE_SIDE` pixels a side.
const FEW_IMAGES: usize = 20;
const LARGE_SIDE: u32 = 2_000;

impl Body {
    /// The model that the request is for, with `limits` or else those of the built-in table.
    ///
    /// The body's output limit becomes the room for the reply. A limit above three quarters of the
    /// window is taken to mean "as much as fits", and leaves the usual room. Where `limits` has the
    /// default for bytes or images, the provider's real limit replaces it.
    ///
    /// # Errors
    ///
    /// If no limits are given and the table does not have the model.
    pub fn model(&self, limits: Option<Limits>) -> Result<Model, InvalidSetting> {
        let spelled = self.model_name().unwrap_or_default();
        let (name, facts) = (Name::new(spelled), Facts::of(spelled, Host::Maker));
        let mut limits = match (limits, facts.window) {
            (Some(limits), _) => limits,
            (None, Some(window)) => Facts { max_images: None, ..facts }.limits(window)?,
            (None, None) => {
                let problem = format!("must be given, since the model {spelled:?} is not known");
                return Err(InvalidSetting::new("window", problem));
            }
        };
        if let Some(room) = self.reply_room(limits.window(), &name) {
            limits = limits.with_reply_room(room)?;
        }
        // Taking a model as bound costs some reasoning; the opposite mistake fails requests.
        if facts.binds_reasoning || name.contains("claude") && facts.window.is_none() {
            limits = limits.with_bound_reasoning();
        }
        let (default, (max_bytes, max_images)) =
            (Limits::new(limits.window())?, self.capacity(limits.window(), &name));
        if limits.max_bytes() == default.max_bytes() {
            limits = limits.with_max_bytes(max_bytes);
        }
        if limits.max_images() == default.max_images() {
            limits = limits.with_max_images(max_images);
        }
        let model = Model::new(ModelId::new(self.dialect().name(), spelled), limits);
        Ok(model.with_prices(facts.prices).with_accepts(self.accepts(spelled)))
    }

    fn reply_room(&self, window: Tokens, name: &Name) -> Option<Tokens> {
        let cap = self.max_output().filter(|cap| *cap <= window * Share::percent(75))?;
        // These models take a prompt and an output limit that together exceed the window.
        let is_lenient = name.version("claude").is_some_and(|version| version >= (4, 5));
        Some(if is_lenient { cap.min(window * Share::percent(50)) } else { cap })
    }

    /// The most bytes and images that the provider takes in one request.
    fn capacity(&self, window: Tokens, name: &Name) -> (u64, usize) {
        match self.dialect() {
            Dialect::Gemini => (100_000_000, 3_000),
            dialect if dialect == Dialect::Anthropic || name.contains("claude") => {
                let many = if window.get() > 200_000 { 600 } else { 100 };
                (128_000_000, if self.has_many_and_large_images() { FEW_IMAGES } else { many })
            }
            _ => (512_000_000, 1_500),
        }
    }

    fn has_many_and_large_images(&self) -> bool {
        // Reading images is slow, and most bodies are seen to have few without that.
        let mentions = memchr::memmem::find_iter(self.text.as_bytes(), b"\"image");
        if mentions.take(FEW_IMAGES + 1).count() <= FEW_IMAGES {
            return false;
        }
        let messages = self.read_messages();
        let blocks = messages.iter().flat_map(|message| &message.blocks);
        let sizes: Vec<_> = blocks.flat_map(|it| it.images()).map(|it| it.dimensions()).collect();
        sizes.len() > FEW_IMAGES
            && sizes.iter().flatten().any(|(width, height)| *width.max(height) > LARGE_SIDE)
    }

    fn accepts(&self, model: &str) -> Accepts {
        let model = model.to_ascii_lowercase();
        let is_openai = model.starts_with("gpt-") && !model.contains("oss")
            || model.strip_prefix('o').is_some_and(|rest| rest.starts_with(char::is_numeric));
        match self.messages() {
            Messages::Anthropic(_) => {
                let mut accepts = AnthropicMessage::ACCEPTS;
                // Other makers serve this API too, and want the ids back that they issued.
                let is_other = !model.is_empty() && !model.contains("claude");
                accepts.any_id_character |= is_other;
                accepts
            }
            Messages::OpenAiChat(_) => {
                let mut accepts = OpenAiChatMessage::ACCEPTS;
                if is_openai {
                    accepts.max_id_len = 40;
                    accepts.any_image = false;
                }
                accepts
            }
            Messages::OpenAiResponses(_) => {
                let mut accepts = OpenAiResponsesMessage::ACCEPTS;
                if is_openai {
                    accepts.max_id_len = 64;
                    accepts.any_image = false;
                }
                accepts
            }
            Messages::Gemini(turns) => {
                let mut accepts = GeminiMessage::ACCEPTS;
                // A history may open with the model's text, but not with its call.
                let first = turns.first().filter(|turn| turn.0["role"] == "model");
                accepts.leading_reply = first.is_none_or(|it| it.read().calls().next().is_none());
                accepts
            }
        }
    }
}
