mod estimate;
#[cfg(feature = "tiktoken")]
mod o200k;

use std::{fmt, sync::Arc};

pub use estimate::Estimate;
#[cfg(feature = "tiktoken")]
pub use o200k::O200k;

use crate::{Block, Content, Image, Opaque, Request, Tokens, ToolSpec};

/// What a provider adds around a block: its role and delimiters.
const FRAME: Tokens = Tokens::new(4);

/// Says how much of a window something takes.
///
/// Only [`text`](Self::text) is required. A count need not match the provider's: ctxkit scales it
/// by the usage that replies report.
///
/// ```
/// use ctxkit_core::{TokenCounter, Tokens};
///
/// struct Words;
///
/// impl TokenCounter for Words {
///     fn text(&self, text: &str) -> Tokens {
///         Tokens::new(text.split_whitespace().count() as u64)
///     }
/// }
///
/// assert_eq!(Words.text("Why is the build red?").get(), 5);
/// ```
pub trait TokenCounter: Send + Sync {
    /// Counts text. Special tokens such as `<|endoftext|>` are ordinary text.
    fn text(&self, text: &str) -> Tokens;

    /// Counts an image by its dimensions: one token for each patch of 28 pixels square, up to the
    /// 4,784 at which providers shrink it. An image of unknown size counts as 1,600.
    fn image(&self, image: &Image) -> Tokens {
        let patches = |pixels: u32| u64::from(pixels.div_ceil(28));
        let count = image.dimensions().map(|(width, height)| patches(width) * patches(height));
        Tokens::new(count.map_or(1_600, |count| count.min(4_784)))
    }

    /// Counts a block, with the framing that a provider puts around it.
    fn block(&self, block: &Block) -> Tokens {
        let content = match block {
            Block::Text(text) => self.text(text),
            Block::Image(image) => self.image(image),
            Block::Reasoning(reasoning) => {
                let sealed = reasoning.signature.as_deref().map_or(0, signature_tokens);
                self.text(&reasoning.text).max(Tokens::new(sealed))
            }
            Block::ToolCall(call) => FRAME + self.text(&call.name) + self.text(&call.arguments),
            Block::ToolResult(result) => (result.content.iter())
                .map(|content| match content {
                    Content::Text(text) => self.text(text),
                    Content::Image(image) => self.image(image),
                    Content::Opaque(opaque) => opaque_tokens(self, opaque),
                })
                .sum(),
            Block::Opaque(opaque) => opaque_tokens(self, opaque),
        };
        FRAME + content
    }

    /// Counts a tool's definition.
    fn tool(&self, tool: &ToolSpec) -> Tokens {
        if let Some(tokens) = tool.tokens {
            return tokens;
        }
        let schema = tool.parameters.to_string();
        FRAME + FRAME + self.text(&tool.name) + self.text(&tool.description) + self.text(&schema)
    }

    /// Counts a whole request.
    fn request(&self, request: &Request) -> Tokens {
        let loose = request.system.iter().chain(&request.transient);
        let blocks = request.messages.iter().flat_map(|message| &message.blocks);
        (loose.map(|text| FRAME + self.text(text)))
            .chain(request.tools.iter().map(|tool| self.tool(tool)))
            .chain(blocks.map(|block| self.block(block)))
            .sum()
    }
}

/// A signature is the reasoning itself, encrypted and in base64.
fn signature_tokens(signature: &str) -> u64 {
    let len = signature.len() as u64;
    // OpenAI's start so, and have a large envelope. Others take about 4 bytes a token, times 4/3.
    if signature.starts_with("gAAAAA") { len.saturating_sub(600) / 8 } else { len * 3 / 16 }
}

/// Audio and documents come as base64, which providers decode and count by duration or pages. As
/// text it would count a hundred times too much, so a long run of it counts 64 bytes to a token.
fn opaque_tokens(counter: &(impl TokenCounter + ?Sized), opaque: &Opaque) -> Tokens {
    let is_encoded = |piece: &str| piece.len() > 1_024 && !piece.contains(' ');
    let count = |piece: &str| match is_encoded(piece) {
        true => Tokens::new(piece.len() as u64 / 64),
        false => counter.text(piece),
    };
    opaque.tokens.unwrap_or_else(|| opaque.json.split_inclusive('"').map(count).sum())
}

impl<T: TokenCounter + ?Sized> TokenCounter for Arc<T> {
    fn text(&self, text: &str) -> Tokens {
        (**self).text(text)
    }

    fn image(&self, image: &Image) -> Tokens {
        (**self).image(image)
    }

    fn block(&self, block: &Block) -> Tokens {
        (**self).block(block)
    }

    fn tool(&self, tool: &ToolSpec) -> Tokens {
        (**self).tool(tool)
    }

    fn request(&self, request: &Request) -> Tokens {
        (**self).request(request)
    }
}

impl fmt::Debug for dyn TokenCounter + '_ {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("TokenCounter")
    }
}
