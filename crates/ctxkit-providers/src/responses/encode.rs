use std::borrow::Cow;

use ctxkit_core::Reasoning;
use serde::Serialize;
use serde_json::{Map, Value, json, value::RawValue};

use super::{Details, MIN_OUTPUT, Phase};
use crate::{
    cache,
    json::{self, Arguments},
    prompt::{Answer, Part, Picture, Prompt, Turn},
    schema,
};

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    instructions: Option<&'a str>,
    input: Vec<Item<'a>>,
    #[serde(flatten)]
    settings: Map<String, Value>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    parameters: Value,
    /// If this is left out the server tries strict mode, which makes optional arguments required.
    strict: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Item<'a> {
    Message {
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<String>,
        role: &'static str,
        #[serde(skip_serializing_if = "Option::is_none")]
        status: Option<&'static str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        phase: Option<String>,
        content: Content<'a>,
    },
    FunctionCall {
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<String>,
        call_id: &'a str,
        name: &'a str,
        arguments: Cow<'a, str>,
    },
    FunctionCallOutput {
        call_id: &'a str,
        output: Content<'a>,
    },
    #[serde(untagged)]
    Reasoning {
        #[serde(flatten)]
        item: Map<String, Value>,
        #[serde(skip_serializing_if = "Option::is_none")]
        encrypted_content: Option<&'a str>,
    },
    #[serde(untagged)]
    Opaque(&'a RawValue),
}

#[derive(Serialize)]
#[serde(untagged)]
enum Content<'a> {
    Text(&'a str),
    Pieces(Vec<Piece<'a>>),
    Marked(cache::MarkedParts<'a, Piece<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Piece<'a> {
    InputText {
        text: &'a str,
    },
    InputImage {
        image_url: Picture<'a>,
        detail: &'static str,
    },
    OutputText {
        text: &'a str,
        annotations: [(); 0],
    },
    #[serde(untagged)]
    Opaque(&'a RawValue),
}

pub(crate) fn encode(prompt: &Prompt<'_>) -> String {
    let breakpoint = cache::breakpoint(prompt);
    let mut input = Vec::new();
    let mut previous_end = 0;
    for turn in &prompt.turns {
        match turn {
            Turn::System(text) => input.push(said("developer", vec![Piece::InputText { text }])),
            Turn::User(parts) => input.push(said("user", pieces(parts))),
            Turn::Step(parts, answers) => {
                previous_end = input.len();
                reply(parts, &mut input);
                input.extend(answers.iter().map(output));
            }
        }
    }
    if let Some(marker) = &breakpoint {
        // A read tries only marked places, so the end of the previous request is marked again.
        let (earlier, latest) = input.split_at_mut(previous_end);
        mark_end(earlier, marker);
        mark_end(latest, marker);
    }
    input.extend(prompt.transient.map(|text| said("user", vec![Piece::InputText { text }])));

    let tools = prompt.tools.iter().map(|tool| Tool {
        name: &tool.name,
        description: &tool.description,
        parameters: schema::for_openai(&tool.parameters),
        strict: false,
    });
    json::to_string(&Body {
        model: &prompt.model.id.name,
        tools: tools.collect(),
        instructions: prompt.system.as_deref(),
        input,
        settings: prompt.options.settings(&json!({
            "store": false,
            "include": ["reasoning.encrypted_content"],
            "max_output_tokens": prompt.max_output.map(|tokens| tokens.max(MIN_OUTPUT)),
            "stream": prompt.options.stream.then_some(true),
        })),
    })
}

fn said<'a>(role: &'static str, content: Vec<Piece<'a>>) -> Item<'a> {
    Item::Message { id: None, role, status: None, phase: None, content: Content::Pieces(content) }
}

/// Marks the last piece of input that can carry a marker.
fn mark_end<'a>(items: &mut [Item<'a>], marker: &'a Value) {
    let content = items.iter_mut().rev().find_map(|item| match item {
        Item::Message { role: "user" | "developer", content, .. }
        | Item::FunctionCallOutput { output: content, .. } => Some(content),
        _ => None,
    });
    let Some(content) = content else { return };
    let pieces = match content {
        Content::Text(text) => vec![Piece::InputText { text }],
        Content::Pieces(pieces) => std::mem::take(pieces),
        Content::Marked(_) => return,
    };
    let at = pieces.iter().rposition(|piece| !matches!(piece, Piece::Opaque(_)));
    *content = Content::Marked(cache::MarkedParts { parts: pieces, at, marker });
}

fn pieces<'a>(parts: &'a [Part<'a>]) -> Vec<Piece<'a>> {
    let pieces = parts.iter().filter_map(|part| match part {
        Part::Text(text) => Some(Piece::InputText { text }),
        // With `auto`, newer models do not shrink a large image: they charge for it or reject it.
        Part::Image(picture) => Some(Piece::InputImage { image_url: *picture, detail: "high" }),
        Part::Opaque(raw) => Some(Piece::Opaque(raw)),
        Part::Reasoning(_) | Part::Call(_) => None,
    });
    pieces.collect()
}

fn output<'a>(answer: &'a Answer<'a>) -> Item<'a> {
    let output = match &*answer.parts {
        [Part::Text(text)] => Content::Text(text),
        parts => Content::Pieces(pieces(parts)),
    };
    Item::FunctionCallOutput { call_id: &answer.result.call_id, output }
}

fn reply<'a>(parts: &'a [Part<'a>], input: &mut Vec<Item<'a>>) {
    let (mut message_ids, mut call_ids) = (Vec::new().into_iter(), Vec::new().into_iter());
    let mut phase = None;
    for part in parts {
        match part {
            Part::Reasoning(reasoning) => {
                let Details { item, messages, calls } = details(reasoning).unwrap_or_default();
                (message_ids, call_ids) = (messages.into_iter(), calls.into_iter());
                if !item.is_empty() {
                    let encrypted_content = reasoning.signature.as_deref();
                    input.push(Item::Reasoning { item, encrypted_content });
                }
            }
            Part::Text(text) => {
                // OpenAI's types allow `output_text` only in a message that has its id.
                let id = message_ids.next().flatten();
                let content = match id {
                    Some(_) => Content::Pieces(vec![Piece::OutputText { text, annotations: [] }]),
                    None => Content::Text(text),
                };
                let status = id.is_some().then_some("completed");
                let phase = phase.take();
                input.push(Item::Message { id, role: "assistant", status, phase, content });
            }
            Part::Call(call) => input.push(Item::FunctionCall {
                id: call_ids.next().flatten(),
                call_id: &call.id,
                name: &call.name,
                arguments: Arguments::text(&call.arguments),
            }),
            Part::Opaque(raw) => match serde_json::from_str::<Phase>(raw.get()) {
                Ok(next) => phase = Some(next.phase),
                Err(_) => input.push(Item::Opaque(raw)),
            },
            Part::Image(_) => {}
        }
    }
    // A phase is no item, so reasoning may turn out to have been last after all.
    while input.pop_if(|item| matches!(item, Item::Reasoning { .. })).is_some() {}
}

/// The details of reasoning that can be sent back. An id alone cannot, as nothing is stored.
fn details(reasoning: &Reasoning) -> Option<Details> {
    let stored = reasoning.details.as_deref().and_then(|json| serde_json::from_str(json).ok());
    let details: Details = stored.unwrap_or_else(|| {
        let summary = json!({ "type": "summary_text", "text": reasoning.text });
        let summary = Value::from_iter((!reasoning.text.is_empty()).then_some(summary));
        let item = [("type".into(), "reasoning".into()), ("summary".into(), summary)];
        Details { item: item.into_iter().collect(), ..Details::default() }
    });
    let is_plain = details.item.get("content").is_some_and(|parts| !json::items(parts).is_empty());
    (is_plain || reasoning.signature.is_some()).then_some(details)
}
