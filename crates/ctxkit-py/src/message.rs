//! A framework's message as the engine sees it, and the way back.
//!
//! An adapter describes each message once, with the content blocks of Anthropic's API. It gets back
//! the places of the messages to send, so that it can pass on its own objects.

use std::{hash::Hasher, sync::Arc};

use ctxkit::{
    Accepts, Block, HostMessage, Managed,
    internal::fingerprint::Chain,
    providers::{AnthropicMessage, OpenAiChatMessage},
};
use pyo3::prelude::*;
use serde_json::json;

use crate::error;

#[pyclass(frozen, from_py_object, module = "ctxkit_py._native")]
#[derive(Clone)]
pub(crate) struct Message {
    content: Arc<ctxkit::Message>,
    /// The engine asks for every message's hash at every request.
    hash: u64,
    /// Its index in the history, unless the engine added it.
    origin: Option<usize>,
    /// The blocks that the engine replaced or removed, by their index.
    edits: Vec<(usize, Option<Block>)>,
}

#[pymethods]
impl Message {
    #[new]
    fn parse(json: &str) -> PyResult<Self> {
        let message: AnthropicMessage = serde_json::from_str(json).map_err(error::body)?;
        Ok(Self::new(message.read()))
    }
}

impl Message {
    fn new(content: ctxkit::Message) -> Self {
        let mut hash = Chain::default();
        content.fingerprint(&mut hash);
        Self { content: Arc::new(content), hash: hash.finish(), origin: None, edits: Vec::new() }
    }
}

impl HostMessage for Message {
    /// A framework makes its messages acceptable to its provider, so only the pairing of calls and
    /// results needs repair.
    const ACCEPTS: Accepts = OpenAiChatMessage::ACCEPTS;

    fn read(&self) -> ctxkit::Message {
        (*self.content).clone()
    }

    fn edit(&mut self, index: usize, block: Option<&Block>) {
        self.edits.push((index, block.cloned()));
    }

    fn write(message: &ctxkit::Message) -> Vec<Self> {
        vec![Self::new(message.clone())]
    }

    fn fingerprint(&self, hasher: &mut impl Hasher) {
        hasher.write(&self.hash.to_le_bytes());
    }
}

/// One message to send: its index in the history unless it is new, and JSON unless it is untouched.
/// The JSON is a new message, or a list of edits of blocks.
pub(crate) type Place = (Option<usize>, Option<String>);

pub(crate) fn places(managed: &Managed, mut history: Vec<Message>) -> Vec<Place> {
    for (index, message) in history.iter_mut().enumerate() {
        message.origin = Some(index);
    }
    let place = |message: Message| match message.origin {
        None => (None, Some(json!(message.content).to_string())),
        origin if message.edits.is_empty() => (origin, None),
        origin => (origin, Some(json!(message.edits).to_string())),
    };
    managed.apply_to(history).into_iter().map(place).collect()
}
