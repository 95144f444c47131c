use std::{borrow::Cow, collections::BTreeMap};

use ctxkit_core::{ToolCall, ToolSpec};
use serde::Serialize;
use serde_json::{Map, Value, json, value::RawValue};

use super::{REASONING_DETAILS, REASONING_FIELDS, THINKING, flavor::Flavor};
use crate::{
    Dialect, cache,
    json::{self, Arguments, Raw},
    prompt::{self, Answer, Part, Picture, Prompt, Turn},
    schema,
};

/// The most calls in one message.
const MAX_CALLS: usize = 128;

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    messages: Vec<Message<'a>>,
    #[serde(flatten)]
    settings: Map<String, Value>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
pub(crate) struct Tool<'a> {
    function: Declaration<'a>,
}

#[derive(Serialize)]
struct Declaration<'a> {
    name: &'a str,
    description: &'a str,
    parameters: Value,
}

impl<'a> Tool<'a> {
    pub(crate) fn list(tools: &'a [ToolSpec]) -> Vec<Self> {
        let functions = tools.iter().map(|tool| Declaration {
            name: &tool.name,
            description: &tool.description,
            parameters: schema::for_openai(&tool.parameters),
        });
        functions.map(|function| Self { function }).collect()
    }
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
enum Message<'a> {
    System {
        content: Content<'a>,
    },
    User {
        content: Content<'a>,
    },
    Assistant {
        content: Option<Content<'a>>,
        #[serde(flatten)]
        reasoning: BTreeMap<&'a str, Cow<'a, str>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        reasoning_details: Option<Raw<'a>>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<Call<'a>>,
    },
    Tool {
        tool_call_id: Cow<'a, str>,
        content: Content<'a>,
    },
}

#[derive(Serialize)]
#[serde(untagged)]
enum Content<'a> {
    Text(Cow<'a, str>),
    Pieces(Vec<Piece<'a>>),
    Marked(cache::MarkedParts<'a, Piece<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Piece<'a> {
    Text {
        text: Cow<'a, str>,
    },
    ImageUrl {
        image_url: ImageUrl<'a>,
    },
    Thinking {
        thinking: Vec<Piece<'a>>,
    },
    #[serde(untagged)]
    Opaque(&'a RawValue),
}

#[derive(Serialize)]
struct ImageUrl<'a> {
    url: Picture<'a>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Call<'a> {
    id: Cow<'a, str>,
    function: Function<'a>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: &'a str,
    arguments: Cow<'a, str>,
}

pub(crate) fn encode(prompt: &Prompt<'_>) -> String {
    let control = cache::control(Dialect::OpenAiChat, &prompt.model.id, prompt.options);
    let marker = control.map(|it| json!({ cache::CONTROL: it })).or(cache::breakpoint(prompt));
    let flavor = Flavor::of(&prompt.model.id);
    let mut encoder = Encoder { prompt, flavor, messages: Vec::new() };
    encoder.messages.extend(prompt.system.as_deref().map(system));
    for turn in &prompt.turns {
        match turn {
            Turn::System(text) => encoder.messages.push(system(text)),
            Turn::User(parts) => encoder.user(parts),
            Turn::Step(reply, answers) => encoder.step(reply, answers),
        }
    }
    let Encoder { flavor, mut messages, .. } = encoder;
    if let Some(marker) = &marker {
        // The system prompt, the end of the previous request and the end of this one are marked.
        let (opening, rest) = messages.split_at_mut(usize::from(prompt.system.is_some()));
        let newest_reply = rest.iter().rposition(|it| matches!(it, Message::Assistant { .. }));
        let (earlier, latest) = rest.split_at_mut(newest_reply.unwrap_or(0));
        for stretch in [opening, earlier, latest] {
            mark_end(stretch, marker);
        }
    }
    messages.extend(prompt.transient.map(user_text));

    let stream = prompt.options.stream;
    let mut settings = prompt.options.settings(&json!({
        flavor.output_field: prompt.max_output,
        "reasoning_effort": flavor.effort_with_tools.filter(|_| !prompt.tools.is_empty()),
        "stream": stream.then_some(true),
        "stream_options": stream.then(|| json!({ "include_usage": true })),
    }));
    settings.remove(cache::CONTROL);
    let tools = Tool::list(prompt.tools);
    json::to_string(&Body { model: &prompt.model.id.name, tools, messages, settings })
}

/// Marks the last piece that can carry a marker. Plain text becomes a list of one piece for that,
/// which the model reads the same.
fn mark_end<'a>(messages: &mut [Message<'a>], marker: &'a Value) {
    let content = messages.iter_mut().rev().find_map(|message| match message {
        Message::System { content } | Message::User { content } | Message::Tool { content, .. } => {
            Some(content)
        }
        Message::Assistant { .. } => None,
    });
    let Some(content) = content else { return };
    let pieces = match content {
        Content::Text(text) => vec![Piece::Text { text: std::mem::take(text) }],
        Content::Pieces(pieces) => std::mem::take(pieces),
        Content::Marked(_) => return,
    };
    let at = pieces.iter().rposition(|piece| !matches!(piece, Piece::Opaque(_)));
    *content = Content::Marked(cache::MarkedParts { parts: pieces, at, marker });
}

struct Encoder<'a> {
    prompt: &'a Prompt<'a>,
    flavor: Flavor,
    messages: Vec<Message<'a>>,
}

impl<'a> Encoder<'a> {
    fn user(&mut self, parts: &'a [Part<'a>]) {
        self.messages.push(match parts {
            [Part::Text(text)] => user_text(text),
            _ => Message::User { content: pieces(parts) },
        });
    }

    /// A reply with too many calls becomes several, each followed by its own results.
    fn step(&mut self, mut reply: &'a [Part<'a>], answers: &'a [Answer<'a>]) {
        let calls: Vec<_> = prompt::calls(reply).collect();
        if calls.is_empty() && !reply.is_empty() {
            self.assistant(reply, &[]);
        }
        let mut rest = answers;
        for (index, batch) in calls.chunks(MAX_CALLS).enumerate() {
            self.assistant(std::mem::take(&mut reply), batch);
            let own = rest.partition_point(|answer| answer.position / MAX_CALLS <= index);
            self.results(&rest[..own]);
            rest = &rest[own..];
        }
        self.results(rest);
        self.images(answers);
    }

    fn assistant(&mut self, parts: &'a [Part<'a>], calls: &[&'a ToolCall]) {
        let content =
            match parts.iter().any(|it| matches!(it, Part::Opaque(_)) || thinking(it).is_some()) {
                true => Some(pieces(parts)),
                false => prompt::join(parts.iter().filter_map(Part::as_text)).map(Content::Text),
            };
        let (mut reasoning, mut reasoning_details) = (BTreeMap::<_, Cow<'_, str>>::new(), None);
        for thought in parts.iter().filter_map(Part::as_reasoning) {
            let field = match (thought.details.as_deref(), &thought.signature) {
                (Some(field), _) if REASONING_FIELDS.contains(&field) => Some(field),
                (Some(REASONING_DETAILS), _) => None,
                (None, None) => Some(REASONING_FIELDS[0]),
                // It is among the content, or some other dialect made it.
                _ => continue,
            };
            if let Some(field) = field {
                let more = |text: &mut Cow<'_, str>| text.to_mut().extend(["\n", &thought.text]);
                reasoning.entry(field).and_modify(more).or_insert(Cow::Borrowed(&thought.text));
            }
            reasoning_details = thought.signature.as_deref().and_then(json::raw);
        }
        if let Some(text) = self.flavor.no_reasoning.filter(|_| reasoning.is_empty()) {
            reasoning.insert(REASONING_FIELDS[0], text.into());
        }
        let tool_calls = calls.iter().map(|call| self.call(call)).collect();
        self.messages.push(Message::Assistant {
            content,
            reasoning,
            reasoning_details,
            tool_calls,
        });
    }

    fn call(&self, call: &'a ToolCall) -> Call<'a> {
        let function = Function { name: &call.name, arguments: Arguments::text(&call.arguments) };
        Call { id: self.flavor.id(&call.id), function }
    }

    fn results(&mut self, answers: &'a [Answer<'a>]) {
        let images_follow = &*self.prompt.options.wording.images_follow;
        self.messages.extend(answers.iter().map(|answer| {
            let text = prompt::join(answer.parts.iter().filter_map(Part::as_text));
            Message::Tool {
                tool_call_id: self.flavor.id(&answer.result.call_id),
                content: Content::Text(text.unwrap_or(images_follow.into())),
            }
        }));
    }

    /// A result holds only text, so the images of a step follow its last result.
    fn images(&mut self, answers: &'a [Answer<'a>]) {
        let mut pieces = Vec::new();
        for answer in answers {
            let mut images = prompt::pictures(&answer.parts).map(image).peekable();
            if images.peek().is_some() {
                let id = self.flavor.id(&answer.result.call_id);
                let text = self.prompt.options.wording.images_of.replace("{id}", &id);
                pieces.push(Piece::Text { text: text.into() });
                pieces.extend(images);
            }
        }
        if !pieces.is_empty() {
            self.messages.push(Message::User { content: Content::Pieces(pieces) });
        }
    }
}

fn system(text: &str) -> Message<'_> {
    Message::System { content: Content::Text(text.into()) }
}

fn user_text(text: &str) -> Message<'_> {
    Message::User { content: Content::Text(text.into()) }
}

fn pieces<'a>(parts: &'a [Part<'a>]) -> Content<'a> {
    let pieces = parts.iter().filter_map(|part| match part {
        Part::Text(text) => Some(Piece::Text { text: Cow::Borrowed(text) }),
        Part::Image(picture) => Some(image(*picture)),
        Part::Opaque(raw) => Some(Piece::Opaque(raw)),
        Part::Reasoning(_) => thinking(part),
        Part::Call(_) => None,
    });
    Content::Pieces(pieces.collect())
}

/// The piece for reasoning that came among the content, as Mistral's does.
fn thinking<'a>(part: &Part<'a>) -> Option<Piece<'a>> {
    let thought = part.as_reasoning().filter(|it| it.details.as_deref() == Some(THINKING))?;
    Some(Piece::Thinking { thinking: vec![Piece::Text { text: Cow::Borrowed(&thought.text) }] })
}

fn image(url: Picture<'_>) -> Piece<'_> {
    Piece::ImageUrl { image_url: ImageUrl { url } }
}
