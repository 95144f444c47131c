use ctxkit_core::Reasoning;
use serde::Serialize;
use serde_json::{Map, Value, json, value::RawValue};

use super::{REDACTED, server_tools::Unpaired};
use crate::{
    Dialect, cache,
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
    system: Option<[Marked<'a>; 1]>,
    messages: Vec<Message<'a>>,
    #[serde(flatten)]
    settings: Map<String, Value>,
}

#[derive(Serialize)]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: Value,
}

/// Content is always a list, so that a message keeps its shape when its marker moves on.
#[derive(Serialize)]
struct Message<'a> {
    role: &'static str,
    content: Vec<Marked<'a>>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum Marked<'a> {
    Block {
        #[serde(flatten)]
        block: Block<'a>,
        #[serde(skip_serializing_if = "Option::is_none")]
        cache_control: Option<&'a Value>,
    },
    Opaque(&'a RawValue),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Block<'a> {
    Text {
        text: &'a str,
    },
    Image {
        source: Source<'a>,
    },
    Thinking {
        thinking: &'a str,
        signature: &'a str,
    },
    RedactedThinking {
        data: &'a str,
    },
    ToolUse {
        id: &'a str,
        name: &'a str,
        input: Arguments<'a>,
    },
    ToolResult {
        tool_use_id: &'a str,
        content: Vec<Marked<'a>>,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        is_error: bool,
    },
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Source<'a> {
    Base64 { media_type: &'a str, data: &'a str },
    Url { url: &'a str },
}

pub(crate) fn encode(prompt: &Prompt<'_>) -> String {
    let mut settings = prompt.options.settings(&json!({
        "max_tokens": prompt.max_output.unwrap_or(prompt.model.limits.reply_room().get()),
        "stream": prompt.options.stream.then_some(true),
    }));
    settings.remove(cache::CONTROL);
    let marker = cache::control(Dialect::Anthropic, &prompt.model.id, prompt.options);
    let marker = marker.as_ref();

    let mut messages = messages(prompt);
    // A read looks back only 20 blocks, so the end of the previous request is marked again.
    let newest_reply = messages.iter().rposition(|message| message.role == "assistant");
    mark_end(&mut messages[..newest_reply.unwrap_or(0)], marker);
    mark_end(&mut messages, marker);
    messages.extend(prompt.transient.map(user_text));

    let system = prompt.system.as_deref();
    let tools = prompt.tools.iter().map(|tool| Tool {
        name: &tool.name,
        description: &tool.description,
        input_schema: schema::for_anthropic(&tool.parameters),
    });
    json::to_string(&Body {
        model: &prompt.model.id.name,
        tools: tools.collect(),
        system: system
            .map(|text| [Marked::Block { block: Block::Text { text }, cache_control: marker }]),
        messages,
        settings,
    })
}

fn messages<'a>(prompt: &'a Prompt<'_>) -> Vec<Message<'a>> {
    let unpaired = Unpaired::of(prompt);
    let message = |role, parts: &'a [Part<'_>]| {
        let content = parts.iter().filter_map(|part| match part {
            Part::Opaque(raw) => (!unpaired.holds(raw)).then_some(Marked::Opaque(raw)),
            _ => block(part).map(Marked::from),
        });
        Message { role, content: content.collect() }
    };
    let mut messages = Vec::with_capacity(2 * prompt.turns.len() + 1);
    for turn in &prompt.turns {
        match turn {
            // Only some models take a system message here, and only between certain neighbours.
            Turn::System(text) => messages.push(user_text(text)),
            Turn::User(parts) => messages.push(message("user", parts)),
            Turn::Step(reply, answers) => {
                let content = answers.iter().map(|answer| result(answer, prompt).into()).collect();
                messages.extend([message("assistant", reply), Message { role: "user", content }]);
            }
        }
    }
    messages.retain(|message| !message.content.is_empty());
    messages
}

fn user_text(text: &str) -> Message<'_> {
    Message { role: "user", content: vec![Block::Text { text }.into()] }
}

pub(super) fn block<'a>(part: &Part<'a>) -> Option<Block<'a>> {
    Some(match *part {
        Part::Text(text) => Block::Text { text },
        Part::Image(Picture::Inline { media_type, data }) => {
            Block::Image { source: Source::Base64 { media_type, data } }
        }
        Part::Image(Picture::Url(url)) => Block::Image { source: Source::Url { url } },
        Part::Reasoning(Reasoning { text, signature: Some(signature), details, .. }) => {
            match details.as_deref() {
                Some(REDACTED) => Block::RedactedThinking { data: signature },
                _ => Block::Thinking { thinking: text, signature },
            }
        }
        Part::Call(call) => Block::ToolUse {
            id: &call.id,
            name: &call.name,
            input: Arguments::new(&call.arguments),
        },
        Part::Reasoning(_) | Part::Opaque(_) => return None,
    })
}

fn result<'a>(answer: &'a Answer<'a>, prompt: &Prompt<'a>) -> Block<'a> {
    let is_error = answer.result.is_error;
    let content = answer.parts.iter().filter_map(|part| match part {
        // An error may hold only text.
        Part::Image(_) if is_error => {
            Some(Block::Text { text: &prompt.options.wording.bad_image }.into())
        }
        Part::Opaque(raw) => Some(Marked::Opaque(raw)),
        _ => block(part).map(Marked::from),
    });
    Block::ToolResult { tool_use_id: &answer.result.call_id, content: content.collect(), is_error }
}

/// Marks the last block that can carry a marker.
fn mark_end<'a>(messages: &mut [Message<'a>], marker: Option<&'a Value>) {
    for marked in messages.iter_mut().flat_map(|message| &mut message.content).rev() {
        if let Marked::Block { block, cache_control } = marked
            && !matches!(block, Block::Thinking { .. } | Block::RedactedThinking { .. })
        {
            return *cache_control = marker;
        }
    }
}

impl<'a> From<Block<'a>> for Marked<'a> {
    fn from(block: Block<'a>) -> Self {
        Self::Block { block, cache_control: None }
    }
}
