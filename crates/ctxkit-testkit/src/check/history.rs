//! The rules of a history: who speaks when, and what each block may hold.

use std::collections::HashSet;

use ctxkit_core::{Block, Content, Image, Message, Request, Role, ToolCall, ToolResult};
use serde_json::{Map, Value};

use super::{
    At, Findings, Rule, Violation, pairing,
    standard::{Standard, System, Unique},
    violation::excerpt,
};

/// Checks that every provider would accept the shape of this request.
///
/// The user's side speaks first and last, nothing is blank, each call has its result straight after
/// it, and ids, names, arguments and images are of the kind that all providers take.
pub fn request(request: &Request) -> Vec<Violation> {
    let mut findings = Findings::default();
    check(request, &Standard::COMMON, &mut findings);
    findings.in_request()
}

pub(crate) fn check(request: &Request, standard: &Standard, findings: &mut Findings) {
    let mut checker = Checker { standard, findings, ids: HashSet::new() };
    checker.preamble(request);
    checker.turns(request);
    for (index, message) in request.messages.iter().enumerate() {
        checker.message(index, message);
    }
    pairing::check(&request.messages, standard.pairing, findings);
}

struct Checker<'a> {
    standard: &'a Standard,
    findings: &'a mut Findings,
    ids: HashSet<&'a str>,
}

impl<'a> Checker<'a> {
    fn preamble(&mut self, request: &Request) {
        for (field, text) in [("system", &request.system), ("transient", &request.transient)] {
            if let Some(text) = text {
                self.text(At::Field(field), text);
            }
        }
        let mut names = HashSet::new();
        for (index, tool) in request.tools.iter().enumerate() {
            let at = At::Tool(index);
            self.name(at, &tool.name);
            if !names.insert(&tool.name) {
                let problem = format!("two tools are named {}", excerpt(&tool.name));
                self.findings.add(Rule::BadTool, at, problem);
            }
            if !tool.parameters.is_object() {
                self.findings.add(Rule::BadTool, at, "the parameters are no JSON Schema object");
            }
        }
    }

    fn turns(&mut self, request: &Request) {
        let messages = &request.messages;
        let mut turns = messages.iter().enumerate().filter(|(_, it)| it.role != Role::System);
        let first = turns.clone().next();
        if first.is_none() && request.transient.is_none() {
            self.findings.add(Rule::NoMessages, At::Field("messages"), "there are no messages");
        }
        let of_model = |(index, message): (usize, &Message)| {
            (message.role == Role::Assistant).then_some(At::Message(index))
        };
        if let (true, Some(at)) = (self.standard.user_first, first.and_then(of_model)) {
            self.findings.add(Rule::FirstTurn, at, "the first message is the model's");
        }
        let last = turns.next_back().filter(|_| request.transient.is_none());
        if let (true, Some(at)) = (self.standard.user_last, last.and_then(of_model)) {
            self.findings.add(Rule::LastTurn, at, "the last message is the model's");
        }
        for (index, _) in messages.iter().enumerate().filter(|(_, it)| it.role == Role::System) {
            let is_user =
                |index: usize| messages.get(index).is_some_and(|it| it.role == Role::User);
            let is_reply = |index: usize| messages[index].role == Role::Assistant;
            let problem = match self.standard.system {
                System::AfterUser
                    if index.checked_sub(1).is_none_or(is_reply) || is_user(index + 1) =>
                {
                    "a system message must follow a user message, and cannot precede one"
                }
                System::First if index > 0 || request.system.is_some() => {
                    "there can be one system prompt, at the start"
                }
                _ => continue,
            };
            self.findings.add(Rule::MisplacedMessage, At::Message(index), problem);
        }
    }

    fn message(&mut self, index: usize, message: &'a Message) {
        if self.standard.no_blanks && message.blocks.is_empty() {
            self.findings.add(Rule::EmptyMessage, At::Message(index), "the message is empty");
        }
        if self.standard.unique_ids == Unique::InReply && message.role != Role::Assistant {
            self.ids.clear();
        }
        for (position, block) in message.blocks.iter().enumerate() {
            let at = At::Block(index, position);
            match (message.role, block) {
                (_, Block::Text(text)) => self.text(at, text),
                (Role::User, Block::Image(image)) => self.image(at, image),
                (Role::User, Block::ToolResult(result)) => self.result(at, result),
                (Role::Assistant, Block::ToolCall(call)) => self.call(at, call),
                (Role::Assistant, Block::Reasoning(_)) => {
                    if self.standard.no_dangling_reasoning && position + 1 == message.blocks.len() {
                        self.findings.add(
                            Rule::DanglingReasoning,
                            at,
                            "nothing follows this reasoning",
                        );
                    }
                }
                (_, Block::Opaque(_)) => {}
                (role, _) => {
                    let problem = format!("the role {role:?} cannot have this kind of block");
                    self.findings.add(Rule::MisplacedBlock, at, problem);
                }
            }
        }
    }

    fn text(&mut self, at: At, text: &str) {
        if self.standard.no_blanks && text.trim_start().is_empty() {
            self.findings.add(Rule::BlankText, at, "the text is blank");
        }
    }

    fn name(&mut self, at: At, name: &str) {
        if let Some(fault) = self.standard.names.fault(name) {
            self.findings.add(
                Rule::BadToolName,
                at,
                format!("tool name {} {fault}", excerpt(name)),
            );
        }
    }

    fn call(&mut self, at: At, call: &'a ToolCall) {
        if let Some(fault) = self.standard.ids.fault(&call.id) {
            self.findings.add(
                Rule::BadCallId,
                at,
                format!("call id {} {fault}", excerpt(&call.id)),
            );
        }
        if self.standard.unique_ids != Unique::Nowhere && !self.ids.insert(&call.id) {
            let problem = format!("an earlier call has the id {}", excerpt(&call.id));
            self.findings.add(Rule::RepeatedCallId, at, problem);
        }
        self.name(at, &call.name);
        if serde_json::from_str::<Map<String, Value>>(&call.arguments).is_err() {
            let problem = format!("arguments {} are no JSON object", excerpt(&call.arguments));
            self.findings.add(Rule::BadArguments, at, problem);
        }
    }

    fn result(&mut self, at: At, result: &ToolResult) {
        let needs_text = self.standard.no_blanks && result.is_error;
        if result.content.is_empty() && (needs_text || self.standard.no_empty_results) {
            self.findings.add(Rule::EmptyResult, at, "the result is empty");
        }
        for content in result.content.iter() {
            match content {
                Content::Text(text) => self.text(at, text),
                Content::Image(_) if needs_text => {
                    self.findings.add(Rule::MisplacedBlock, at, "an error can hold only text");
                }
                Content::Image(image) => self.image(at, image),
                _ => {}
            }
        }
    }

    fn image(&mut self, at: At, image: &Image) {
        let Some(base64) = image.base64() else { return };
        let (max_side, max_bytes) = self.standard.image;
        let problem = match image.dimensions() {
            None => "the image is not the base64 of a PNG, JPEG, GIF or WebP file".into(),
            Some((width, height)) if width.max(height) > max_side => {
                format!("the image is {width}x{height}, and a side can have {max_side} pixels")
            }
            _ if base64.len() > max_bytes => {
                format!("the image has {} bytes as base64, and can have {max_bytes}", base64.len())
            }
            _ => return,
        };
        self.findings.add(Rule::BadImage, at, problem);
    }
}
