//! A request as one model may see it: the form that every encoder starts from.

use std::{borrow::Cow, collections::HashMap, fmt};

use ctxkit_core::{
    Block, Content, Image, Message, Model, Opaque, Reasoning, Request, Role, ToolCall, ToolResult,
    ToolSpec, internal::is_blank,
};
use serde::{Serialize, Serializer};

use crate::{EncodeOptions, json};

pub(crate) struct Prompt<'a> {
    pub(crate) model: &'a Model,
    pub(crate) options: &'a EncodeOptions,
    pub(crate) system: Option<Cow<'a, str>>,
    pub(crate) tools: &'a [ToolSpec],
    pub(crate) turns: Vec<Turn<'a>>,
    pub(crate) transient: Option<&'a str>,
    pub(crate) max_output: Option<u64>,
}

pub(crate) enum Turn<'a> {
    /// Instructions after the start.
    System(Cow<'a, str>),
    User(Vec<Part<'a>>),
    /// A reply, and the results of its calls in the order of the calls. Either may be empty.
    Step(Vec<Part<'a>>, Vec<Answer<'a>>),
}

pub(crate) enum Part<'a> {
    Text(&'a str),
    Image(Picture<'a>),
    Reasoning(&'a Reasoning),
    Call(&'a ToolCall),
    Opaque(json::Raw<'a>),
}

/// An image that can be sent. It serializes as its URL, which for inline data is a `data:` URL.
#[derive(Clone, Copy)]
pub(crate) enum Picture<'a> {
    Inline { media_type: &'a str, data: &'a str },
    Url(&'a str),
}

pub(crate) struct Answer<'a> {
    pub(crate) result: &'a ToolResult,
    /// Text, images and opaque pieces. Never empty.
    pub(crate) parts: Vec<Part<'a>>,
    /// The name of the tool, and the place of its call among those of the reply.
    pub(crate) name: &'a str,
    pub(crate) position: usize,
}

impl<'a> Prompt<'a> {
    pub(crate) fn new(request: &'a Request, model: &'a Model, options: &'a EncodeOptions) -> Self {
        let opening = request.messages.iter().take_while(|m| m.role == Role::System).count();
        let (opening, messages) = request.messages.split_at(opening);
        let system = request.system.as_deref().into_iter().chain(opening.iter().flat_map(texts));
        let mut prompt = Self {
            model,
            options,
            system: join(system.filter(|text| !is_blank(text))),
            tools: &request.tools,
            turns: Vec::with_capacity(messages.len()),
            transient: request.transient.as_deref().filter(|text| !is_blank(text)),
            max_output: request.max_output.map(|tokens| tokens.get()),
        };
        messages.iter().for_each(|message| prompt.add(message));
        for turn in &mut prompt.turns {
            if let Turn::Step(reply, answers) = turn {
                pair(reply, answers);
            }
        }
        prompt
    }

    fn add(&mut self, message: &'a Message) {
        if message.role == Role::System {
            let text = join(texts(message).filter(|text| !is_blank(text)));
            return self.turns.extend(text.map(Turn::System));
        }
        for result in message.blocks.iter().filter_map(Block::as_result) {
            let answer = self.answer(result);
            match self.turns.last_mut() {
                Some(Turn::Step(_, answers)) => answers.push(answer),
                _ => self.turns.push(Turn::Step(Vec::new(), vec![answer])),
            }
        }
        let is_reply = message.role == Role::Assistant;
        let mut parts: Vec<_> =
            message.blocks.iter().filter_map(|block| self.part(block, is_reply)).collect();
        // Providers reject reasoning that nothing follows.
        while parts.pop_if(|part| matches!(part, Part::Reasoning(_))).is_some() {}
        match (parts.is_empty(), is_reply) {
            (true, _) => {}
            (false, true) => self.turns.push(Turn::Step(parts, Vec::new())),
            (false, false) => self.turns.push(Turn::User(parts)),
        }
    }

    fn part(&self, block: &'a Block, is_reply: bool) -> Option<Part<'a>> {
        match block {
            Block::Text(text) if !is_blank(text) => Some(Part::Text(text)),
            Block::Image(_) if is_reply => Some(Part::Text(&self.options.wording.bad_image)),
            Block::Image(image) => Some(self.image(image)),
            Block::Reasoning(reasoning) if is_reply && reasoning.issuer == self.model.id => {
                Some(Part::Reasoning(reasoning))
            }
            Block::ToolCall(call) if is_reply => Some(Part::Call(call)),
            Block::Opaque(opaque) => self.opaque(opaque),
            _ => None,
        }
    }

    fn opaque(&self, opaque: &'a Opaque) -> Option<Part<'a>> {
        let is_own = opaque.provider == self.model.id.provider;
        is_own.then(|| json::raw(&opaque.json)).flatten().map(Part::Opaque)
    }

    fn image(&self, image: &'a Image) -> Part<'a> {
        Picture::new(image).map_or(Part::Text(&self.options.wording.bad_image), Part::Image)
    }

    fn answer(&self, result: &'a ToolResult) -> Answer<'a> {
        let part = |content: &'a Content| match content {
            Content::Image(image) => Some(self.image(image)),
            Content::Opaque(opaque) => self.opaque(opaque),
            _ => content.as_text().filter(|text| !is_blank(text)).map(Part::Text),
        };
        let mut parts: Vec<_> = result.content.iter().filter_map(part).collect();
        if parts.is_empty() {
            parts.push(Part::Text(&self.options.wording.no_output));
        }
        Answer { result, parts, name: "", position: usize::MAX }
    }
}

fn pair<'a>(reply: &[Part<'a>], answers: &mut [Answer<'a>]) {
    let calls: HashMap<_, _> =
        calls(reply).enumerate().map(|(at, call)| (&*call.id, (&*call.name, at))).collect();
    for answer in answers.iter_mut() {
        if let Some(&call) = calls.get(&*answer.result.call_id) {
            (answer.name, answer.position) = call;
        }
    }
    answers.sort_by_key(|answer| answer.position);
}

pub(crate) fn calls<'a>(parts: &[Part<'a>]) -> impl Iterator<Item = &'a ToolCall> {
    parts.iter().filter_map(|part| if let Part::Call(call) = part { Some(*call) } else { None })
}

pub(crate) fn pictures<'a>(parts: &[Part<'a>]) -> impl Iterator<Item = Picture<'a>> {
    parts.iter().filter_map(|part| if let Part::Image(image) = part { Some(*image) } else { None })
}

impl<'a> Part<'a> {
    pub(crate) fn as_text(&self) -> Option<&'a str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub(crate) fn as_reasoning(&self) -> Option<&'a Reasoning> {
        if let Self::Reasoning(reasoning) = self { Some(reasoning) } else { None }
    }
}

impl<'a> Picture<'a> {
    pub(crate) fn new(image: &'a Image) -> Option<Self> {
        let inline = image.media_type().zip(image.base64());
        let inline = inline.map(|(media_type, data)| Self::Inline { media_type, data });
        inline.or(image.url().map(Self::Url))
    }
}

impl fmt::Display for Picture<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Inline { media_type, data } => write!(f, "data:{media_type};base64,{data}"),
            Self::Url(url) => f.write_str(url),
        }
    }
}

impl Serialize for Picture<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// The pieces joined by line breaks, if there are any. A single piece is not copied.
pub(crate) fn join<'a>(mut pieces: impl Iterator<Item = &'a str>) -> Option<Cow<'a, str>> {
    let mut text = Cow::Borrowed(pieces.next()?);
    pieces.for_each(|piece| text.to_mut().extend(["\n", piece]));
    Some(text)
}

fn texts(message: &Message) -> impl Iterator<Item = &str> {
    message.blocks.iter().filter_map(Block::as_text)
}
