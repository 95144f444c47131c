use std::{
    hash::{Hash, Hasher},
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use crate::{Image, ModelId, Tokens};

/// One piece of a message.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Block {
    /// Plain text.
    Text(Arc<str>),
    /// A picture.
    Image(Image),
    /// What the model thought before it answered.
    Reasoning(Arc<Reasoning>),
    /// The model's request to run a tool.
    ToolCall(ToolCall),
    /// What a tool gave back.
    ToolResult(ToolResult),
    /// A provider's block that ctxkit does not model.
    Opaque(Arc<Opaque>),
}

impl Block {
    /// A block of text.
    pub fn text(text: impl Into<Arc<str>>) -> Self {
        Self::Text(text.into())
    }

    /// The text, if this is a block of text.
    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    /// The call, if this is one.
    pub fn as_call(&self) -> Option<&ToolCall> {
        match self {
            Self::ToolCall(call) => Some(call),
            _ => None,
        }
    }

    /// The result, if this is one.
    pub fn as_result(&self) -> Option<&ToolResult> {
        match self {
            Self::ToolResult(result) => Some(result),
            _ => None,
        }
    }

    /// The block itself if it is an image, or the images of a result.
    pub fn images(&self) -> impl Iterator<Item = &Image> {
        let (own, content) = match self {
            Self::Image(image) => (Some(image), &[][..]),
            Self::ToolResult(result) => (None, &*result.content),
            _ => (None, &[][..]),
        };
        own.into_iter().chain(content.iter().filter_map(|content| match content {
            Content::Image(image) => Some(image),
            _ => None,
        }))
    }

    /// The block itself if it is opaque, or the opaque pieces of a result.
    #[doc(hidden)]
    pub fn opaques(&self) -> impl Iterator<Item = &Opaque> {
        let (own, content) = match self {
            Self::Opaque(opaque) => (Some(&**opaque), &[][..]),
            Self::ToolResult(result) => (None, &*result.content),
            _ => (None, &[][..]),
        };
        own.into_iter().chain(content.iter().filter_map(|content| match content {
            Content::Opaque(opaque) => Some(&**opaque),
            _ => None,
        }))
    }

    /// How many images, documents and recordings it holds.
    #[doc(hidden)]
    pub fn media_count(&self) -> usize {
        self.images().count() + self.opaques().filter(|opaque| opaque.is_media).count()
    }
}

impl From<&str> for Block {
    fn from(text: &str) -> Self {
        Self::text(text)
    }
}

impl From<String> for Block {
    fn from(text: String) -> Self {
        Self::text(text)
    }
}

impl From<Image> for Block {
    fn from(image: Image) -> Self {
        Self::Image(image)
    }
}

impl From<Reasoning> for Block {
    fn from(reasoning: Reasoning) -> Self {
        Self::Reasoning(Arc::new(reasoning))
    }
}

impl From<ToolCall> for Block {
    fn from(call: ToolCall) -> Self {
        Self::ToolCall(call)
    }
}

impl From<ToolResult> for Block {
    fn from(result: ToolResult) -> Self {
        Self::ToolResult(result)
    }
}

impl From<Opaque> for Block {
    fn from(opaque: Opaque) -> Self {
        Self::Opaque(Arc::new(opaque))
    }
}

/// A model's reasoning. It goes back unchanged to the model that issued it, and to no other.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Reasoning {
    /// The model that wrote it.
    pub issuer: ModelId,
    /// The readable part. Often empty: the reasoning is then inside the signature.
    pub text: Arc<str>,
    /// The provider's signature or encrypted form.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signature: Option<Arc<str>>,
    /// Whatever else the provider's codec needs to send it back, such as an item id.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub details: Option<Arc<str>>,
}

impl Reasoning {
    /// Unsigned reasoning.
    pub fn new(issuer: ModelId, text: impl Into<Arc<str>>) -> Self {
        Self { issuer, text: text.into(), signature: None, details: None }
    }

    /// Sets [`signature`](Self::signature).
    #[must_use]
    pub fn with_signature(mut self, signature: impl Into<Arc<str>>) -> Self {
        self.signature = Some(signature.into());
        self
    }

    /// Sets [`details`](Self::details).
    #[must_use]
    pub fn with_details(mut self, details: impl Into<Arc<str>>) -> Self {
        self.details = Some(details.into());
        self
    }
}

/// The model's request to run a tool.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolCall {
    /// The provider's id. Providers repeat ids, so this is no key.
    pub id: Arc<str>,
    /// The tool's name.
    pub name: Arc<str>,
    /// The arguments as the model wrote them: usually a JSON object, but not always.
    pub arguments: Arc<str>,
}

impl ToolCall {
    /// A call of the tool `name`.
    pub fn new(
        id: impl Into<Arc<str>>,
        name: impl Into<Arc<str>>,
        arguments: impl Into<Arc<str>>,
    ) -> Self {
        Self { id: id.into(), name: name.into(), arguments: arguments.into() }
    }
}

/// What a tool gave back, as the model sees it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolResult {
    /// The id of the call that this answers.
    pub call_id: Arc<str>,
    /// Text, images and pieces that ctxkit does not model.
    pub content: Arc<[Content]>,
    /// Whether the tool failed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_error: bool,
}

impl ToolResult {
    /// A successful result.
    pub fn new(
        call_id: impl Into<Arc<str>>,
        content: impl IntoIterator<Item = impl Into<Content>>,
    ) -> Self {
        let content = content.into_iter().map(Into::into).collect();
        Self { call_id: call_id.into(), content, is_error: false }
    }

    /// Sets [`is_error`](Self::is_error).
    #[must_use]
    pub fn with_error(mut self, is_error: bool) -> Self {
        self.is_error = is_error;
        self
    }

    /// The text, joined by line breaks. A single piece is shared, not copied.
    pub fn text(&self) -> Arc<str> {
        match &*self.content {
            [Content::Text(text)] => text.clone(),
            content => join_text(content.iter().filter_map(Content::as_text)).into(),
        }
    }
}

/// One piece of a tool's result.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Content {
    /// Plain text.
    Text(Arc<str>),
    /// A picture.
    Image(Image),
    /// A provider's piece that ctxkit does not model, such as a document. It is never cut.
    Opaque(Arc<Opaque>),
}

impl Content {
    /// The text, if this is text.
    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }
}

impl From<&str> for Content {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Content {
    fn from(text: String) -> Self {
        Self::Text(text.into())
    }
}

impl From<Arc<str>> for Content {
    fn from(text: Arc<str>) -> Self {
        Self::Text(text)
    }
}

impl From<Image> for Content {
    fn from(image: Image) -> Self {
        Self::Image(image)
    }
}

impl From<Opaque> for Content {
    fn from(opaque: Opaque) -> Self {
        Self::Opaque(Arc::new(opaque))
    }
}

/// A provider's block that ctxkit does not model. It goes back unchanged to that provider, and to
/// no other.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Opaque {
    /// The [provider](ModelId::provider) that understands it.
    pub provider: Arc<str>,
    /// The block, as JSON text.
    pub json: Arc<str>,
    /// What the provider bills for it, where that does not follow from its length.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tokens: Option<Tokens>,
    /// Whether it is a document or a recording, which a note can stand in for.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_media: bool,
    /// Blocks with the same link stay or leave together, as a server's tool call and its result do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub link: Option<Arc<str>>,
}

impl Opaque {
    /// A block for `provider` alone.
    pub fn new(provider: impl Into<Arc<str>>, json: impl Into<Arc<str>>) -> Self {
        let (provider, json) = (provider.into(), json.into());
        Self { provider, json, tokens: None, is_media: false, link: None }
    }
}

/// The other fields follow from the JSON.
impl Hash for Opaque {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.provider.hash(hasher);
        self.json.hash(hasher);
    }
}

pub(crate) fn join_text<'a>(pieces: impl Iterator<Item = &'a str>) -> String {
    pieces.collect::<Vec<_>>().join("\n")
}
