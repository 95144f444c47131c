//! A whole request body, read and edited as bytes.

mod counter;
mod detect;
mod error;
mod model;
mod parse;
mod shape;
mod splice;
mod tools;

use std::fmt;

use ctxkit_core::{
    Edit, HostMessage, Message, ModelId, Request, Role, Tokens, ToolSpec,
    internal::{is_blank, issued_by},
};
pub use error::{InvalidKind, InvalidRequest};
use serde_json::Value;

use self::splice::Container;
use crate::{
    AnthropicMessage, Dialect, GeminiMessage, OpenAiChatMessage, OpenAiResponsesMessage,
    draft::{Draft, Wire},
    editing, gemini, host, json, markers, prompt,
};

/// The body of a request to Anthropic, OpenAI Chat, OpenAI Responses or Gemini, or its bare list
/// of messages.
///
/// It finds the model, the system prompt, the tools and the messages in the JSON, and writes the
/// JSON back with edits. Whatever no edit names keeps its bytes: white space, escapes, the order of
/// keys and the digits of long numbers.
///
/// ```
/// use ctxkit_core::{Block, Edit};
/// use ctxkit_providers::{Body, Dialect};
///
/// let json = r#"{"seed": 1e2, "contents": [{"parts": [{"text": "A long log"}]}]}"#;
/// let body = Body::detect(json.as_bytes())?;
/// assert_eq!(body.dialect(), Dialect::Gemini);
///
/// let edit = Edit::Block { message: 0, block: 0, with: Some(Block::text("A log")) };
/// assert_eq!(body.apply(&[edit]), json.replace("long ", "").as_bytes());
/// # Ok::<(), ctxkit_providers::InvalidRequest>(())
/// ```
#[derive(Clone)]
pub struct Body {
    text: String,
    /// The body with null in place of its messages. It is null for a bare list.
    head: Value,
    history: History,
    model_name: Option<String>,
    places_markers: bool,
}

#[derive(Clone)]
enum History {
    Anthropic(Vec<AnthropicMessage>),
    OpenAiChat(Vec<OpenAiChatMessage>),
    OpenAiResponses(Vec<OpenAiResponsesMessage>),
    Gemini(Vec<GeminiMessage>),
}

/// The messages of a [`Body`], in the type of its dialect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Messages<'a> {
    /// The `messages` of an Anthropic request.
    Anthropic(&'a [AnthropicMessage]),
    /// The `messages` of an OpenAI Chat request.
    OpenAiChat(&'a [OpenAiChatMessage]),
    /// The `input` of an OpenAI Responses request. A string there is one message of the user's.
    OpenAiResponses(&'a [OpenAiResponsesMessage]),
    /// The `contents` of a Gemini request.
    Gemini(&'a [GeminiMessage]),
}

/// Evaluates an expression for the messages of any dialect.
macro_rules! with_messages {
    ($history:expr, $messages:ident => $then:expr) => {
        match $history {
            History::Anthropic($messages) => $then,
            History::OpenAiChat($messages) => $then,
            History::OpenAiResponses($messages) => $then,
            History::Gemini($messages) => $then,
        }
    };
}

impl Dialect {
    /// Reads a request body, or its bare list of messages, as one that was meant for `model`.
    ///
    /// The system messages that open the list become [`Request::system`], and each of the others
    /// gives one message. Reasoning and opaque blocks are marked as `model`'s. Settings other than
    /// the output limit are not read. To edit a body, use [`Body`].
    ///
    /// # Errors
    ///
    /// If `body` has another shape, or the dialect is Ollama's.
    pub fn decode_request(self, body: &Value, model: &ModelId) -> Result<Request, InvalidRequest> {
        Ok(Body::parse(self, body.to_string().as_bytes())?.request(model))
    }
}

impl Body {
    /// The largest body that is read: 512 MiB, which is the most that any provider takes.
    pub const MAX_BYTES: usize = 512 << 20;

    /// The most JSON values in a body. A request of a million tokens has about a tenth of this.
    pub const MAX_VALUES: usize = 2_000_000;

    /// Reads a body, or a bare list of messages, in this dialect.
    ///
    /// Two things that providers reject are mended at once: a byte order mark is dropped, and an
    /// escape that is half of a surrogate pair becomes `\ufffd`.
    ///
    /// # Errors
    ///
    /// If it is not JSON, does not have the dialect's shape, is nested 128 levels deep, or is above
    /// [`MAX_BYTES`](Self::MAX_BYTES) or [`MAX_VALUES`](Self::MAX_VALUES). Ollama's own requests
    /// cannot be read.
    pub fn parse(dialect: Dialect, bytes: &[u8]) -> Result<Self, InvalidRequest> {
        let (text, value) = parse::json(bytes)?;
        Self::new(dialect, text, value)
    }

    /// Like [`parse`](Self::parse), for a body of any of the four dialects.
    ///
    /// Messages of plain text are written alike in several. Unless something else in the body
    /// tells, they are taken for OpenAI Chat.
    ///
    /// # Errors
    ///
    /// As for [`parse`](Self::parse).
    pub fn detect(bytes: &[u8]) -> Result<Self, InvalidRequest> {
        let (text, value) = parse::json(bytes)?;
        Self::new(detect::dialect(&value), text, value)
    }

    fn new(dialect: Dialect, text: String, mut head: Value) -> Result<Self, InvalidRequest> {
        fn typed<M: From<Value>>(messages: Vec<Value>) -> Vec<M> {
            messages.into_iter().map(M::from).collect()
        }
        let mut take = || shape::take_messages(dialect, &mut head);
        let history = match dialect {
            Dialect::Anthropic => History::Anthropic(typed(take()?)),
            Dialect::OpenAiChat => History::OpenAiChat(typed(take()?)),
            Dialect::OpenAiResponses => History::OpenAiResponses(typed(take()?)),
            Dialect::Gemini => History::Gemini(typed(take()?)),
            Dialect::Ollama => {
                return Err(InvalidRequest::shape("body", "`ollama` requests cannot be read"));
            }
        };
        let model_name = head["model"].as_str().map(String::from);
        Ok(Self { text, head, history, model_name, places_markers: false })
    }

    /// Names the model, where the body does not. Gemini and the clouds have the name in the URL.
    /// The body itself is not changed.
    #[must_use]
    pub fn with_model_name(mut self, name: impl Into<String>) -> Self {
        self.model_name = Some(name.into());
        self
    }

    /// Has [`apply`](Self::apply) place cache markers, if the messages have none.
    ///
    /// This concerns Anthropic's API, and Claude behind a Chat gateway, which cache nothing without
    /// markers. Other providers cache by themselves, and their bodies get none.
    #[must_use]
    pub fn with_cache_markers(mut self) -> Self {
        self.places_markers = true;
        self
    }

    /// The dialect that it is written in.
    pub fn dialect(&self) -> Dialect {
        match self.history {
            History::Anthropic(_) => Dialect::Anthropic,
            History::OpenAiChat(_) => Dialect::OpenAiChat,
            History::OpenAiResponses(_) => Dialect::OpenAiResponses,
            History::Gemini(_) => Dialect::Gemini,
        }
    }

    /// The name of the model, if the body or [`with_model_name`](Self::with_model_name) gave one.
    pub fn model_name(&self) -> Option<&str> {
        self.model_name.as_deref()
    }

    /// The system prompt that stands beside the messages. System messages in the list are not in it.
    pub fn system(&self) -> Option<String> {
        let parts = match self.dialect() {
            Dialect::Gemini => &gemini::member(&self.head, "systemInstruction")?["parts"],
            Dialect::OpenAiResponses => &self.head["instructions"],
            _ => &self.head["system"],
        };
        let texts = host::parts(parts).iter().filter_map(|it| it.as_str().or(it["text"].as_str()));
        prompt::join(texts.filter(|text| !is_blank(text))).map(Into::into)
    }

    /// The tools whose definitions take room in the window.
    ///
    /// Deferred tools take none until they are found, and are left out. The provider's own tools
    /// are included, with what it [bills](ToolSpec::tokens) for them.
    pub fn tools(&self) -> Vec<ToolSpec> {
        tools::read(self.dialect(), &self.head)
    }

    /// The most that the body allows the model to write.
    pub fn max_output(&self) -> Option<Tokens> {
        let config = gemini::member(&self.head, "generationConfig").unwrap_or(&self.head);
        let names = ["max_completion_tokens", "max_tokens", "maxOutputTokens"];
        let cap = names.into_iter().find_map(|name| gemini::member(config, name)?.as_u64());
        cap.filter(|&cap| cap > 0).map(Tokens::new)
    }

    /// Whether the server holds some of the history, so that the body has only its end. Such a
    /// body cannot be measured or repaired, and should be sent as it is.
    pub fn is_held_by_server(&self) -> bool {
        let has = |name| gemini::member(&self.head, name).is_some();
        match &self.history {
            History::Anthropic(_) => has("thread"),
            History::OpenAiChat(_) => false,
            History::OpenAiResponses(items) => {
                has("previous_response_id")
                    || has("conversation")
                    || has("prompt") && items.is_empty()
                    || items.iter().any(OpenAiResponsesMessage::is_reference)
            }
            History::Gemini(_) => has("cachedContent"),
        }
    }

    /// The messages, whose indexes are those that [`apply`](Self::apply) takes.
    pub fn messages(&self) -> Messages<'_> {
        match &self.history {
            History::Anthropic(messages) => Messages::Anthropic(messages),
            History::OpenAiChat(messages) => Messages::OpenAiChat(messages),
            History::OpenAiResponses(messages) => Messages::OpenAiResponses(messages),
            History::Gemini(messages) => Messages::Gemini(messages),
        }
    }

    fn read_messages(&self) -> Vec<Message> {
        with_messages!(&self.history, messages => messages.iter().map(HostMessage::read).collect())
    }

    /// The request that the body holds, as one that was meant for `model`.
    pub(crate) fn request(&self, model: &ModelId) -> Request {
        let messages = self.read_messages().into_iter();
        let mut messages = messages.map(|message| issued_by(message, model)).peekable();
        let mut system = Vec::from_iter(self.system());
        while let Some(opening) = messages.next_if(|message| message.role == Role::System) {
            system.push(opening.text());
        }
        let mut request = Request::new(messages).with_tools(self.tools());
        request.system = prompt::join(system.iter().map(String::as_str)).map(Into::into);
        request.max_output = self.max_output();
        request
    }

    /// The body with `edits` made in its messages. With none, it is the bytes that were read.
    ///
    /// The provider's rules are kept where the edits would break them. A cache marker whose block
    /// is removed moves to the block before. Responses items lose their ids with their reasoning.
    /// A Gemini call that loses its signature gets the documented stand-in.
    pub fn apply(&self, edits: &[Edit]) -> Vec<u8> {
        with_messages!(&self.history, messages => self.write(messages, edits).into_bytes())
    }

    fn write<M: Wire>(&self, messages: &[M], edits: &[Edit]) -> String {
        let is_claude = self.model_name().is_some_and(|name| name.contains("claude"));
        let needs_markers = match self.dialect() {
            Dialect::OpenAiChat => is_claude,
            dialect => dialect == Dialect::Anthropic,
        };
        let places_markers = self.places_markers && needs_markers;
        if edits.is_empty() && !places_markers {
            return self.text.clone();
        }
        let mut drafts = editing::edited(edits, messages);
        if !places_markers {
            return self.with_list(messages, &drafts);
        }
        let (mut head, mut text) = (self.head.clone(), String::new());
        markers::place(&mut head, &mut drafts);
        splice::write(&head, &self.head, &self.with_list(messages, &drafts), &mut text);
        text
    }

    /// The text, with `drafts` in place of `messages`.
    fn with_list<M: Wire>(&self, messages: &[M], drafts: &[Draft<'_, M>]) -> String {
        let span = match self.head {
            Value::Null => Some(0..self.text.len()),
            _ => Container::new(&self.text).member(shape::list_name(self.dialect())),
        };
        let Some(span) = span else { return self.text.clone() };
        let list = match &self.text[span.clone()] {
            list if list.trim_start().starts_with('[') => list,
            // A string or a single turn has to become a list.
            turn if turn.starts_with('{') => &format!("[{turn}]"),
            _ => "[]",
        };
        let mut out = String::with_capacity(self.text.len());
        out.push_str(&self.text[..span.start]);
        let entries = drafts.iter().map(|draft| (draft.origin, draft));
        Container::new(list).write(entries, &mut out, |draft, text, out| {
            match draft.origin.zip(text) {
                Some((_, text)) if !draft.is_changed() => out.push_str(text),
                Some((at, text)) => splice::write(draft.json(), messages[at].json(), text, out),
                None => out.push_str(&json::to_string(draft.json())),
            }
        });
        out.push_str(&self.text[span.end..]);
        out
    }
}

/// Leaves out the text, which may be long and may hold keys for the provider's tools.
impl fmt::Debug for Body {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Body")
            .field("dialect", &self.dialect())
            .field("model_name", &self.model_name)
            .field("bytes", &self.text.len())
            .finish_non_exhaustive()
    }
}
