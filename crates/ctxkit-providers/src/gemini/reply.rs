use ctxkit_core::{
    Block, Delta, LlmError, ModelId, Reasoning, Stop, ToolCall, Usage, internal::is_blank,
};
use serde_json::Value;

use super::Place;
use crate::{
    host, json,
    reply::{self, Assembler, Ended, Payload},
    stop,
};

#[derive(Default)]
pub(crate) struct Chunks {
    /// The blocks to be, each with the signatures that belong to it.
    drafts: Vec<(Draft, Vec<(Place, String)>)>,
    stop: Option<Result<Stop, LlmError>>,
    usage: Option<Usage>,
}

enum Draft {
    Thought(String, Option<String>),
    Text(String),
    Call(ToolCall),
    Opaque(Value),
}

impl Chunks {
    /// Adds a part, which was written as `source`.
    fn add_part(&mut self, part: &Value, source: &str, deltas: &mut Vec<Delta>) {
        let signature = part["thoughtSignature"].as_str().map(String::from);
        let draft = match (part["text"].as_str(), &part["functionCall"]) {
            (_, call @ Value::Object(_)) => {
                let arguments = json::member_text(source, &["functionCall", "args"]);
                Draft::Call(ToolCall::new(
                    json::text(&call["id"]),
                    json::text(&call["name"]),
                    arguments,
                ))
            }
            (Some(text), _) if part["thought"] == true => {
                reply::show(deltas, Delta::Reasoning, text);
                return self.add_thought(text, signature);
            }
            (Some(text), _) => {
                reply::show(deltas, Delta::Text, text);
                return self.add_text(text, signature);
            }
            _ => {
                let mut part = part.clone();
                json::remove(&mut part, "thoughtSignature");
                if part.as_object().is_none_or(|data| data.keys().all(|name| name == "thought")) {
                    return self.add_text("", signature);
                }
                Draft::Opaque(part)
            }
        };
        self.drafts.push((draft, Vec::from_iter(signature.map(|it| (Place::On, it)))));
    }

    fn add_thought(&mut self, text: &str, signature: Option<String>) {
        match (self.drafts.last_mut(), signature) {
            (Some((Draft::Thought(thought, None), _)), None) => thought.push_str(text),
            (_, signature) => {
                self.drafts.push((Draft::Thought(text.into(), signature), Vec::new()))
            }
        }
    }

    fn add_text(&mut self, text: &str, signature: Option<String>) {
        let at = |place| signature.map(|signature| (place, signature));
        match self.drafts.last_mut() {
            Some((Draft::Text(run), marks)) => {
                marks.extend(at(Place::Span(run.len(), run.len() + text.len())));
                run.push_str(text);
            }
            Some((Draft::Call(_) | Draft::Opaque(_), marks)) if text.is_empty() => {
                marks.extend(at(Place::After));
            }
            _ => {
                let marks = Vec::from_iter(at(Place::Span(0, text.len())));
                if !(text.is_empty() && marks.is_empty()) {
                    self.drafts.push((Draft::Text(text.into()), marks));
                }
            }
        }
    }
}

impl Assembler for Chunks {
    fn add(&mut self, event: &Payload<'_>, deltas: &mut Vec<Delta>) -> bool {
        let candidate = &event.json["candidates"][0];
        let source = json::item_texts(event.text, &["candidates"]).next().unwrap_or_default();
        let sources = json::item_texts(source, &["content", "parts"]);
        for (part, source) in json::items(&candidate["content"]["parts"]).iter().zip(sources) {
            self.add_part(part, source, deltas);
        }
        if event.json["promptFeedback"]["blockReason"].is_string() {
            self.stop = Some(Ok(Stop::Refusal));
        }
        match json::text(&candidate["finishReason"]) {
            "" | "FINISH_REASON_UNSPECIFIED" => {}
            reason => self.stop = Some(stop::read(reason)),
        }
        self.usage = read_usage(&event.json["usageMetadata"]).or(self.usage);
        // The last usage can follow the reason, and nothing closes this stream.
        false
    }

    fn finish(self: Box<Self>, model: &ModelId) -> Ended {
        let mut blocks = Vec::new();
        for (draft, marks) in self.drafts {
            let block: Block = match draft {
                Draft::Thought(text, signature) => {
                    let mut reasoning = Reasoning::new(model.clone(), text);
                    reasoning.signature = signature.map(Into::into);
                    reasoning.into()
                }
                // It is never sent back, so its signatures would fall to another block.
                Draft::Text(text) if is_blank(&text) => continue,
                Draft::Text(text) => text.into(),
                Draft::Call(call) => call.into(),
                Draft::Opaque(part) => host::opaque(&part, model),
            };
            for (place, signature) in marks {
                let mark = Reasoning::new(model.clone(), "").with_signature(signature);
                blocks.push(mark.with_details(json::to_string(&place)).into());
            }
            blocks.push(block);
        }
        Some(self.stop?.map(|stop| reply::reply(blocks, stop, self.usage)))
    }
}

pub(crate) fn read_usage(usage: &Value) -> Option<Usage> {
    let count = |name| json::count(&usage[name]);
    let mut sum = Usage::new(usage["promptTokenCount"].as_u64()?, count("candidatesTokenCount"))
        .with_cache(count("cachedContentTokenCount"), 0)
        .with_reasoning(count("thoughtsTokenCount"));
    // Here alone, the output does not include the reasoning.
    sum.output += sum.reasoning;
    Some(sum)
}
