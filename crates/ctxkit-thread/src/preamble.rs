use std::{collections::HashSet, sync::Arc};

use ctxkit_core::{Pin, PinKind, ToolSpec, internal::is_blank};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::ThreadError;

/// The key of the host's own system prompt.
pub const SYSTEM_KEY: &str = "the system prompt";

/// JSON parsers stop at about 128 levels, so a thread with a deeper schema could not be loaded.
const MAX_SCHEMA_DEPTH: usize = 100;

/// What opens every request: instructions and tool definitions.
///
/// The instructions are pins, so a later [`Thread::pin`](crate::Thread::pin) with one of their keys
/// supersedes one without touching the cached prefix.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Preamble {
    /// The instructions, strongest first. Together they are the system prompt.
    pub pins: Vec<Pin>,
    /// The tools on offer.
    pub tools: Arc<[ToolSpec]>,
    /// Whether the host sends these tools itself, so that they are counted but not checked.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_hosts: bool,
}

impl Preamble {
    /// A preamble of these instructions and tools.
    pub fn new(
        pins: impl IntoIterator<Item = Pin>,
        tools: impl IntoIterator<Item = ToolSpec>,
    ) -> Self {
        let (pins, tools) = (pins.into_iter().collect(), tools.into_iter().collect());
        Self { pins, tools, is_hosts: false }
    }

    /// The host's system prompt, as a pin.
    pub fn system(text: impl Into<Arc<str>>) -> Pin {
        Pin::new(PinKind::System, SYSTEM_KEY, text)
    }

    pub(crate) fn shown(&self) -> impl Iterator<Item = &Pin> {
        self.pins.iter().filter(|pin| !is_blank(&pin.text))
    }

    pub(crate) fn text(&self) -> Option<Arc<str>> {
        let texts: Vec<&str> = self.shown().map(|pin| &*pin.text).collect();
        (!texts.is_empty()).then(|| texts.join("\n\n").into())
    }

    pub(crate) fn check(&self) -> Result<(), ThreadError> {
        let mut names = HashSet::new();
        for tool in self.tools.iter().filter(|_| !self.is_hosts) {
            let problem = if !ToolSpec::is_valid_name(&tool.name) {
                "a name has 1 to 64 letters, digits, `_` and `-`, and starts with a letter or `_`"
            } else if !names.insert(&tool.name) {
                "two tools have this name"
            } else if !tool.parameters.is_object() {
                "its parameters must be a JSON Schema object"
            } else if is_deeper(&tool.parameters, MAX_SCHEMA_DEPTH) {
                "its parameters are nested more than 100 levels deep"
            } else {
                continue;
            };
            return Err(ThreadError::InvalidTool { name: tool.name.clone(), problem });
        }
        Ok(())
    }
}

fn is_deeper(value: &Value, levels: usize) -> bool {
    match value {
        Value::Array(_) | Value::Object(_) if levels == 0 => true,
        Value::Array(items) => items.iter().any(|item| is_deeper(item, levels - 1)),
        Value::Object(fields) => fields.values().any(|field| is_deeper(field, levels - 1)),
        _ => false,
    }
}

/// The preamble of a request that the host builds itself. Its tools are counted, and whether
/// the provider takes them is the host's concern.
pub fn host_preamble(pins: Vec<Pin>, tools: Arc<[ToolSpec]>) -> Preamble {
    Preamble { pins, tools, is_hosts: true }
}
