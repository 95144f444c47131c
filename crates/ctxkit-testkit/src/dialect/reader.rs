//! Builds a request from a body, noting where each piece came from and what is malformed.

use std::{collections::VecDeque, sync::Arc};

use ctxkit_core::{
    Block, Image, Message, ModelId, Opaque, Reasoning, Request, Role, Tokens, ToolCall, ToolSpec,
};
use serde_json::{Value, json};

use super::node::Node;
use crate::check::{At, Findings, Rule, Violation};

/// The types of block that some dialect has. Any other is taken for one that is newer than we are.
const KNOWN_TYPES: &str = "text image tool_use tool_result thinking redacted_thinking image_url \
    input_text input_image output_text reasoning function_call function_call_output";

/// A body as a request.
pub(crate) struct Reading {
    pub(crate) request: Request,
    paths: Paths,
    violations: Vec<Violation>,
}

impl Reading {
    /// What was found while reading, then `findings` at their paths in the body.
    pub(crate) fn violations(&self, findings: Findings) -> Vec<Violation> {
        let mut violations = self.violations.clone();
        violations.extend(findings.spell(|at| self.paths.spell(at)));
        violations
    }
}

#[derive(Default)]
struct Paths {
    list: String,
    tools: Vec<String>,
    /// The path of each message, and of each of its blocks.
    messages: Vec<(String, Vec<String>)>,
}

impl Paths {
    fn spell(&self, at: At) -> String {
        let path = match at {
            At::Field("messages") => Some(&self.list),
            At::Tool(tool) => self.tools.get(tool),
            At::Message(message) => self.messages.get(message).map(|(path, _)| path),
            At::Block(message, block) => self.messages.get(message).and_then(|it| it.1.get(block)),
            At::Whole | At::Field(_) => None,
        };
        path.map_or_else(|| at.to_string(), String::clone)
    }
}

pub(super) struct Awaited {
    pub(super) call: ToolCall,
    /// Whether the id is the body's, and not one that we made up.
    pub(super) has_id: bool,
}

pub(super) struct Reader {
    issuer: ModelId,
    system: Vec<Arc<str>>,
    tools: Vec<ToolSpec>,
    messages: Vec<Message>,
    max_output: Option<Tokens>,
    /// The newest calls that no result has followed, for dialects whose ids are optional.
    pub(super) awaited: VecDeque<Awaited>,
    paths: Paths,
    violations: Vec<Violation>,
}

impl Reader {
    pub(super) fn new(issuer: ModelId) -> Self {
        Self {
            issuer,
            system: Vec::new(),
            tools: Vec::new(),
            messages: Vec::new(),
            max_output: None,
            awaited: VecDeque::new(),
            paths: Paths::default(),
            violations: Vec::new(),
        }
    }

    pub(super) fn finish(self) -> Reading {
        let mut request = Request::new(self.messages).with_tools(self.tools);
        request.system = (!self.system.is_empty()).then(|| self.system.join("\n\n").into());
        request.max_output = self.max_output;
        Reading { request, paths: self.paths, violations: self.violations }
    }

    pub(super) fn report(&mut self, rule: Rule, node: &Node<'_>, problem: impl Into<String>) {
        self.violations.push(Violation::new(rule, &node.path, problem));
    }

    /// Reports that `node` is not what it should be.
    pub(super) fn expected(&mut self, what: &str, node: &Node<'_>) {
        let problem = if node.value.is_null() { "is required" } else { "is expected" };
        self.report(Rule::Malformed, node, format!("{what} {problem}"));
    }

    pub(super) fn string<'a>(&mut self, node: &Node<'a>) -> Option<&'a str> {
        if !node.value.is_string() {
            self.expected("a string", node);
        }
        node.value.as_str()
    }

    pub(super) fn optional_string<'a>(&mut self, node: &Node<'a>, key: &str) -> Option<&'a str> {
        self.string(&node.find(key)?)
    }

    pub(super) fn list<'a>(&mut self, node: &Node<'a>) -> Vec<Node<'a>> {
        if !node.value.is_array() {
            self.expected("a list", node);
        }
        node.items()
    }

    pub(super) fn optional_list<'a>(&mut self, node: &Node<'a>, key: &str) -> Vec<Node<'a>> {
        node.find(key).map(|list| self.list(&list)).unwrap_or_default()
    }

    pub(super) fn object(&mut self, node: &Node<'_>) -> bool {
        if !node.value.is_object() {
            self.expected("an object", node);
        }
        node.value.is_object()
    }

    /// The list that holds the history.
    pub(super) fn history<'a>(&mut self, node: &Node<'a>) -> Vec<Node<'a>> {
        self.paths.list.clone_from(&node.path);
        self.list(node)
    }

    pub(super) fn max_output(&mut self, node: &Node<'_>) {
        self.max_output = node.value.as_u64().filter(|&count| count > 0).map(Tokens::new);
        if self.max_output.is_none() {
            self.expected("a whole number above zero", node);
        }
    }

    pub(super) fn system(&mut self, text: &str) {
        self.system.extend((!text.is_empty()).then(|| text.into()));
    }

    /// Adds the tool that `node` defines. One without parameters takes any object.
    pub(super) fn tool(&mut self, node: &Node<'_>, parameters: Option<Node<'_>>) {
        let Some(name) = self.string(&node.get("name")) else { return };
        let description = self.optional_string(node, "description").unwrap_or_default();
        let parameters =
            parameters.map_or_else(|| json!({"type": "object"}), |it| it.value.clone());
        self.tools.push(ToolSpec::new(name, description, parameters));
        self.paths.tools.push(node.path.clone());
    }

    pub(super) fn model(&self) -> &str {
        &self.issuer.name
    }

    pub(super) fn last_role(&self) -> Option<Role> {
        self.messages.last().map(|message| message.role)
    }

    /// Starts a message.
    pub(super) fn open(&mut self, role: Role, node: &Node<'_>) {
        if role == Role::Assistant && self.last_role() != Some(role) {
            self.awaited.clear();
        }
        self.messages.push(Message::new(role, None::<Block>));
        self.paths.messages.push((node.path.clone(), Vec::new()));
    }

    /// Adds a block to the open message.
    pub(super) fn push(&mut self, block: impl Into<Block>, node: &Node<'_>) {
        if let (Some(message), Some((_, paths))) =
            (self.messages.last_mut(), self.paths.messages.last_mut())
        {
            message.blocks.push(block.into());
            paths.push(node.path.clone());
        }
    }

    /// Makes the open message part of the system prompt, if it is instructions and the first.
    pub(super) fn lift_system(&mut self) {
        if let [Message { role: Role::System, blocks, .. }] = &*self.messages
            && blocks.iter().all(|block| block.as_text().is_some())
        {
            let text = self.messages.remove(0).text();
            self.system(&text);
            self.paths.messages.clear();
        }
    }

    /// Adds a call whose id is optional. Without one, its path serves.
    pub(super) fn loose_call(
        &mut self,
        node: &Node<'_>,
        id: Option<&str>,
        name: &str,
        arguments: &Value,
    ) {
        let has_id = id.is_some();
        let id = id.map_or_else(|| node.path.replace('.', "_"), str::to_owned);
        let call = ToolCall::new(id, name, arguments.to_string());
        self.awaited.push_back(Awaited { call: call.clone(), has_id });
        self.push(call, node);
    }

    pub(super) fn reasoning(&self, text: &str, signature: Option<&str>) -> Reasoning {
        let mut reasoning = Reasoning::new(self.issuer.clone(), text);
        reasoning.signature = signature.map(Into::into);
        reasoning
    }

    /// An image whose declared type must be that of its bytes.
    pub(super) fn image(&mut self, node: &Node<'_>, declared: &str, base64: &str) -> Image {
        let image = Image::from_base64(base64);
        if let Some(actual) = image.media_type().filter(|actual| *actual != declared) {
            self.report(Rule::BadImage, node, format!("the image is {actual}, not {declared}"));
        }
        image
    }

    pub(super) fn image_url(&mut self, node: &Node<'_>) -> Option<Image> {
        let url = self.string(node)?;
        if let Some((declared, base64)) =
            url.strip_prefix("data:").and_then(|it| it.split_once(";base64,"))
        {
            return Some(self.image(node, declared, base64));
        }
        if !url.starts_with("https://") && !url.starts_with("http://") {
            self.report(
                Rule::BadImage,
                node,
                "this is neither a web address nor a base64 `data:` URL",
            );
        }
        Some(Image::from_url(url))
    }

    /// A block of a type that this dialect's reader does not know at this place.
    pub(super) fn unknown(&mut self, node: &Node<'_>) -> Option<Block> {
        let kind = self.string(&node.get("type"))?;
        if KNOWN_TYPES.split(' ').any(|known| known == kind) {
            self.report(Rule::Malformed, node, format!("the type `{kind}` is not allowed here"));
            return None;
        }
        Some(self.opaque(node))
    }

    pub(super) fn opaque(&self, node: &Node<'_>) -> Block {
        let mut value = node.value.clone();
        if let Some(fields) = value.as_object_mut() {
            fields.remove("cache_control");
        }
        Opaque::new(self.issuer.provider.clone(), value.to_string()).into()
    }
}
