use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Message, Tokens, schema};

/// Everything that a model reads for one reply. Cloning it copies no message.
///
/// ```
/// use ctxkit_core::{Message, Request};
///
/// let request = Request::new([Message::user("Hello.")]).with_system("Be brief.");
/// assert_eq!(request.system.as_deref(), Some("Be brief."));
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Request {
    /// The instructions that open the context.
    pub system: Option<Arc<str>>,
    /// The tools on offer.
    pub tools: Arc<[ToolSpec]>,
    /// The conversation. Neighbours may have the same role.
    pub messages: Arc<Vec<Message>>,
    /// Text for this request only. It goes last, as the user's, after any cache marker.
    pub transient: Option<Arc<str>>,
    /// The most that the model may write, reasoning included.
    pub max_output: Option<Tokens>,
}

impl Request {
    /// A request of these messages, with no instructions and no tools.
    pub fn new(messages: impl IntoIterator<Item = Message>) -> Self {
        Self { messages: Arc::new(messages.into_iter().collect()), ..Self::default() }
    }

    /// Sets [`system`](Self::system).
    #[must_use]
    pub fn with_system(mut self, system: impl Into<Arc<str>>) -> Self {
        self.system = Some(system.into());
        self
    }

    /// Sets [`tools`](Self::tools).
    #[must_use]
    pub fn with_tools(mut self, tools: impl IntoIterator<Item = ToolSpec>) -> Self {
        self.tools = tools.into_iter().collect();
        self
    }

    /// Sets [`max_output`](Self::max_output).
    #[must_use]
    pub fn with_max_output(mut self, max_output: impl Into<Tokens>) -> Self {
        self.max_output = Some(max_output.into());
        self
    }
}

/// A tool as the model is told of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolSpec {
    /// The name that calls use.
    pub name: Arc<str>,
    /// What the tool does and when to use it.
    pub description: Arc<str>,
    /// The JSON Schema of its arguments, which are an object.
    pub parameters: Value,
    /// What the provider bills for it, if the provider defines it, as it does a web search.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tokens: Option<Tokens>,
}

impl ToolSpec {
    /// The longest name that every provider accepts.
    pub const MAX_NAME_LEN: usize = 64;

    /// Describes a tool.
    pub fn new(
        name: impl Into<Arc<str>>,
        description: impl Into<Arc<str>>,
        parameters: Value,
    ) -> Self {
        Self { name: name.into(), description: description.into(), parameters, tokens: None }
    }

    /// Describes a tool whose arguments are the type `A`. The doc comments on its fields describe
    /// them to the model, and a field that is an `Option` may be left out.
    pub fn of<A: JsonSchema>(name: impl Into<Arc<str>>, description: impl Into<Arc<str>>) -> Self {
        Self::new(name, description, schema::of::<A>())
    }

    /// Whether every provider accepts `name`: 1 to 64 ASCII letters, digits, `_` and `-`, the
    /// first a letter or `_`.
    pub fn is_valid_name(name: &str) -> bool {
        name.len() <= Self::MAX_NAME_LEN
            && name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_' || b == b'-')
    }
}
