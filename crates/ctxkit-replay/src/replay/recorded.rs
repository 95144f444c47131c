use ctxkit_core::{Block, HostMessage, Message, ModelId, Role};

use crate::{Record, RecordKind};

/// A record of a run, as a message for the importer.
#[derive(Debug)]
pub(crate) struct Recorded {
    pub(super) message: Message,
    is_note: bool,
}

impl Recorded {
    /// The record as `model` could get it. The recorded agent's own compactions give `None`.
    pub(crate) fn new(record: &Record, model: &ModelId) -> Option<Self> {
        let mut message = match &record.kind {
            RecordKind::Message(message) | RecordKind::Note(message) => message.clone(),
            RecordKind::Reply(reply) => Message::new(Role::Assistant, reply.blocks.iter().cloned()),
            RecordKind::Result(result) => Message::new(Role::User, [result.clone()]),
            RecordKind::Compaction(_) => return None,
        };
        message.blocks.retain(|block| match block {
            Block::Reasoning(reasoning) => reasoning.issuer == *model,
            Block::Opaque(opaque) => opaque.provider == model.provider,
            _ => true,
        });
        Some(Self { message, is_note: matches!(record.kind, RecordKind::Note(_)) })
    }
}

impl HostMessage for Recorded {
    fn read(&self) -> Message {
        self.message.clone()
    }

    fn edit(&mut self, index: usize, block: Option<&Block>) {
        self.message.edit(index, block);
    }

    fn write(message: &Message) -> Vec<Self> {
        vec![Self { message: message.clone(), is_note: true }]
    }

    fn is_note(&self) -> bool {
        self.is_note
    }
}
