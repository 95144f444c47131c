use std::sync::Arc;

use crate::{Block, Content, Message, ModelId, Opaque};

/// The message, with its reasoning and its opaque blocks marked as those of `model`. A host's
/// history is for the model that it is sent to, whoever its blocks say they are from.
pub fn issued_by(mut message: Message, model: &ModelId) -> Message {
    let is_foreign = |opaque: &Opaque| opaque.provider != model.provider;
    let claim = |opaque: &mut Arc<Opaque>| Arc::make_mut(opaque).provider = model.provider.clone();
    for block in &mut message.blocks {
        let has_foreign = block.opaques().any(is_foreign);
        match block {
            Block::Reasoning(reasoning) if reasoning.issuer != *model => {
                Arc::make_mut(reasoning).issuer = model.clone();
            }
            Block::Opaque(opaque) if has_foreign => claim(opaque),
            Block::ToolResult(result) if has_foreign => {
                for content in Arc::make_mut(&mut result.content) {
                    if let Content::Opaque(opaque) = content {
                        claim(opaque);
                    }
                }
            }
            _ => {}
        }
    }
    message
}
