use std::borrow::Cow;

use ctxkit_core::{Reasoning, ToolCall, internal::is_blank};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::{NO_SIGNATURE, Place};
use crate::{
    json::{self, Arguments},
    name::Name,
    prompt::{self, Answer, Part, Picture, Prompt, Turn},
    reply::MADE_UP_ID,
    schema,
};

/// The most that Gemini 4 writes in a reply that is not streamed.
const MAX_WHOLE_OUTPUT: u64 = 32_768;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Body<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    tools: Option<[Tools<'a>; 1]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    system_instruction: Option<Instruction<'a>>,
    contents: Vec<Content<'a>>,
    #[serde(flatten)]
    settings: Map<String, Value>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Tools<'a> {
    function_declarations: Vec<Declaration<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Declaration<'a> {
    name: &'a str,
    description: &'a str,
    parameters_json_schema: Value,
}

#[derive(Serialize)]
struct Instruction<'a> {
    parts: [Kind<'a>; 1],
}

#[derive(Serialize)]
struct Content<'a> {
    role: &'static str,
    parts: Vec<Piece<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Piece<'a> {
    #[serde(flatten)]
    data: Kind<'a>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    thought: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    thought_signature: Option<&'a str>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Kind<'a> {
    Text(&'a str),
    #[serde(rename = "text")]
    Label(String),
    InlineData {
        mime_type: &'a str,
        data: &'a str,
    },
    FileData {
        file_uri: &'a str,
    },
    FunctionCall {
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<&'a str>,
        name: &'a str,
        args: Arguments<'a>,
    },
    FunctionResponse {
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<&'a str>,
        name: &'a str,
        response: Response<'a>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        parts: Vec<Kind<'a>>,
    },
    #[serde(untagged)]
    Opaque(Map<String, Value>),
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Response<'a> {
    Output(Cow<'a, str>),
    Error(Cow<'a, str>),
}

pub(crate) fn encode(prompt: &Prompt<'_>) -> String {
    let major = Name::new(&prompt.model.id.name).version("gemini").map(|(major, _)| major);
    // Before version 3, no call needs a signature and no response may hold an image.
    let is_old = major.is_some_and(|major| major < 3);
    let mut contents: Vec<Content<'_>> = Vec::new();
    for turn in &prompt.turns {
        match turn {
            Turn::System(text) => add(&mut contents, "user", [Kind::Text(text).into()]),
            Turn::User(parts) => {
                add(&mut contents, "user", parts.iter().filter_map(data).map(Piece::from))
            }
            Turn::Step(parts, answers) => {
                add(&mut contents, "model", reply(parts, !is_old));
                let responses = answers.iter().map(|it| response(it, prompt, is_old).into());
                add(&mut contents, "user", responses);
                if is_old {
                    add(&mut contents, "user", answers.iter().flat_map(|it| labelled(it, prompt)));
                }
            }
        }
    }
    add(&mut contents, "user", prompt.transient.map(|text| Kind::Text(text).into()));

    let declarations = prompt.tools.iter().map(|tool| Declaration {
        name: &tool.name,
        description: &tool.description,
        parameters_json_schema: schema::for_gemini(&tool.parameters),
    });
    let is_capped = major == Some(4) && !prompt.options.stream;
    let max_output = prompt.max_output.map(|n| if is_capped { n.min(MAX_WHOLE_OUTPUT) } else { n });
    json::to_string(&Body {
        tools: (!prompt.tools.is_empty())
            .then(|| [Tools { function_declarations: declarations.collect() }]),
        system_instruction: (prompt.system.as_deref())
            .map(|text| Instruction { parts: [Kind::Text(text)] }),
        contents,
        settings: prompt.options.settings(&json!({
            "generationConfig": max_output.map(|tokens| json!({ "maxOutputTokens": tokens })),
        })),
    })
}

/// Adds a turn. Replies in a row become one, since a call may only follow the user's side. The
/// user's turns stay apart, since nothing may share one with a function's response.
fn add<'a>(
    contents: &mut Vec<Content<'a>>,
    role: &'static str,
    parts: impl IntoIterator<Item = Piece<'a>>,
) {
    let parts: Vec<_> = parts.into_iter().collect();
    match contents.last_mut() {
        _ if parts.is_empty() => {}
        Some(last) if last.role == "model" && role == "model" => last.parts.extend(parts),
        _ => contents.push(Content { role, parts }),
    }
}

fn reply<'a>(parts: &'a [Part<'a>], needs_signature: bool) -> Vec<Piece<'a>> {
    let (mut pieces, mut marks) = (Vec::new(), Vec::new());
    for part in parts {
        match part {
            Part::Reasoning(reasoning) => match mark(reasoning) {
                Some(mark) => marks.push(mark),
                None => pieces.extend(thought(reasoning)),
            },
            Part::Text(text) => split(text, marks.drain(..), &mut pieces),
            _ => {
                let (mut piece, mut after) = (data(part).map(Piece::from), Vec::new());
                for (place, signature) in marks.drain(..) {
                    match (place, &mut piece) {
                        (Place::On, Some(piece)) => piece.thought_signature = Some(signature),
                        (Place::After, _) => after.push(signed("", signature)),
                        _ => {}
                    }
                }
                pieces.extend(piece.into_iter().chain(after));
            }
        }
    }
    // Only the open turn is checked, but an earlier one must stay as it was sent.
    let first = pieces.iter_mut().find(|piece| matches!(piece.data, Kind::FunctionCall { .. }));
    if let Some(call) = first.filter(|_| needs_signature) {
        call.thought_signature.get_or_insert(NO_SIGNATURE);
    }
    pieces
}

fn mark(reasoning: &Reasoning) -> Option<(Place, &str)> {
    let place = serde_json::from_str(reasoning.details.as_deref()?).ok()?;
    Some((place, reasoning.signature.as_deref()?))
}

fn thought(reasoning: &Reasoning) -> Option<Piece<'_>> {
    let (data, thought_signature) = (Kind::Text(&reasoning.text), reasoning.signature.as_deref());
    let is_empty = is_blank(&reasoning.text) && thought_signature.is_none();
    (!is_empty).then_some(Piece { data, thought: true, thought_signature })
}

/// Cuts text into the parts that it came in. A signature whose span is gone, because the text was
/// shortened, is left out: those on text are not required.
fn split<'a>(
    text: &'a str,
    marks: impl Iterator<Item = (Place, &'a str)>,
    pieces: &mut Vec<Piece<'a>>,
) {
    let plain = |text: &'a str| (!text.is_empty()).then(|| Piece::from(Kind::Text(text)));
    let mut done = 0;
    for (place, signature) in marks {
        if let Place::Span(start, end) = place
            && let Some((before, span)) = text.get(done..start).zip(text.get(start..end))
        {
            pieces.extend(plain(before).into_iter().chain([signed(span, signature)]));
            done = end;
        }
    }
    pieces.extend(plain(&text[done..]));
}

fn signed<'a>(text: &'a str, signature: &'a str) -> Piece<'a> {
    Piece { data: Kind::Text(text), thought: false, thought_signature: Some(signature) }
}

fn data<'a>(part: &'a Part<'a>) -> Option<Kind<'a>> {
    Some(match part {
        Part::Text(text) => Kind::Text(text),
        Part::Image(Picture::Inline { media_type, data }) => {
            Kind::InlineData { mime_type: media_type, data }
        }
        Part::Image(Picture::Url(file_uri)) => Kind::FileData { file_uri },
        Part::Call(ToolCall { id, name, arguments, .. }) => {
            Kind::FunctionCall { id: given(id), name, args: Arguments::new(arguments) }
        }
        Part::Opaque(raw) => Kind::Opaque(serde_json::from_str(raw.get()).ok()?),
        Part::Reasoning(_) => return None,
    })
}

fn response<'a>(answer: &'a Answer<'a>, prompt: &Prompt<'a>, images_follow: bool) -> Kind<'a> {
    let wording = &prompt.options.wording;
    let texts = answer.parts.iter().filter_map(|part| match part {
        Part::Image(Picture::Url(_)) => Some(&*wording.bad_image),
        _ => part.as_text(),
    });
    let text = prompt::join(texts).unwrap_or(Cow::Borrowed(&wording.images_follow));
    Kind::FunctionResponse {
        id: given(&answer.result.call_id),
        name: answer.name,
        response: if answer.result.is_error {
            Response::Error(text)
        } else {
            Response::Output(text)
        },
        parts: if images_follow { Vec::new() } else { images(answer).collect() },
    }
}

fn images<'a>(answer: &'a Answer<'a>) -> impl Iterator<Item = Kind<'a>> {
    let inline = answer.parts.iter().filter(|it| matches!(it, Part::Image(Picture::Inline { .. })));
    inline.filter_map(data)
}

/// The images of a result, after a line that says whose they are.
fn labelled<'a>(answer: &'a Answer<'a>, prompt: &Prompt<'a>) -> impl Iterator<Item = Piece<'a>> {
    let mut images = images(answer).peekable();
    let call = given(&answer.result.call_id).unwrap_or(answer.name);
    let label = images.peek().map(|_| prompt.options.wording.images_of.replace("{id}", call));
    label.map(Kind::Label).into_iter().chain(images).map(Piece::from)
}

/// The id, unless the call came without one.
fn given(id: &str) -> Option<&str> {
    (!id.starts_with(MADE_UP_ID)).then_some(id)
}

impl<'a> From<Kind<'a>> for Piece<'a> {
    fn from(data: Kind<'a>) -> Self {
        Self { data, thought: false, thought_signature: None }
    }
}
