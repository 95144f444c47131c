//! Counts as the model of a body does.

use ctxkit_core::{Image, TokenCounter, Tokens, ToolSpec};

use super::Body;
use crate::{Dialect, name::Name};

/// An image that is given by its address. Those in recorded requests cost 200 to 1,100 tokens.
const UNSEEN_IMAGE: u64 = 600;

impl Body {
    /// A counter for this body's model, given one that counts text as OpenAI's models do, such as
    /// [`Estimate`](ctxkit_core::Estimate).
    ///
    /// It adds what is known of the model's family: Claude's smaller tokens, the instructions that
    /// Claude gets with its tools, and what each family bills for an image. That matters until the
    /// first reply has reported its usage.
    pub fn counter<C: TokenCounter>(&self, text: C) -> impl TokenCounter + use<C> {
        let name = Name::new(self.model_name().unwrap_or_default());
        let is_before = |family, version| name.version(family).is_some_and(|own| own < version);
        let (scale, tool_prompt, images) = if is_before("claude", (4, 7)) {
            (1.12, 480, Images::Patches { side: 28, most: 1_568, price: 1.0 })
        } else if name.contains("claude") {
            (1.33, 360, Images::Patches { side: 28, most: 4_784, price: 1.0 })
        } else if is_before("gemini", (3, 0)) {
            (1.0, 0, Images::Flat(258))
        } else if name.contains("gemini") || self.dialect() == Dialect::Gemini {
            (1.0, 0, Images::Flat(1_090))
        } else {
            (1.0, 0, Images::Patches { side: 32, most: 2_500, price: 1.2 })
        };
        // Only tools are counted one by one, so each carries a share of their instructions.
        let tools = if tool_prompt > 0 { self.tools().len() as u64 } else { 0 };
        let per_tool = u64::div_ceil(tool_prompt, tools.max(1)).into();
        Counter { family: Family { text, scale, images }, per_tool }
    }
}

enum Images {
    Flat(u64),
    /// So many tokens for each square of `side` pixels, after shrinking to at most `most` squares.
    Patches {
        side: u32,
        most: u64,
        price: f64,
    },
}

struct Family<C> {
    text: C,
    scale: f64,
    images: Images,
}

impl<C: TokenCounter> TokenCounter for Family<C> {
    fn text(&self, text: &str) -> Tokens {
        self.text.text(text).scale(self.scale)
    }

    fn image(&self, image: &Image) -> Tokens {
        match (&self.images, image.dimensions()) {
            (Images::Flat(tokens), _) => Tokens::new(*tokens),
            (Images::Patches { .. }, None) => Tokens::new(UNSEEN_IMAGE),
            (&Images::Patches { side, most, price }, Some((width, height))) => {
                let patches = u64::from(width.div_ceil(side)) * u64::from(height.div_ceil(side));
                Tokens::new(patches.min(most)).scale(price)
            }
        }
    }
}

struct Counter<C> {
    family: Family<C>,
    per_tool: Tokens,
}

impl<C: TokenCounter> TokenCounter for Counter<C> {
    fn text(&self, text: &str) -> Tokens {
        self.family.text(text)
    }

    fn image(&self, image: &Image) -> Tokens {
        self.family.image(image)
    }

    fn tool(&self, tool: &ToolSpec) -> Tokens {
        self.family.tool(tool) + self.per_tool
    }
}
