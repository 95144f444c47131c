use ctxkit_core::{Block, Delta, ModelId, Reasoning, ToolCall, Usage};
use serde_json::Value;

use crate::{
    json,
    reply::{self, Assembler, Ended, Payload},
    stop,
};

#[derive(Default)]
pub(crate) struct Lines {
    thinking: String,
    content: String,
    calls: Vec<ToolCall>,
    /// The closing line, which has the reason and the counts.
    last: Option<Value>,
}

impl Assembler for Lines {
    fn add(&mut self, line: &Payload<'_>, deltas: &mut Vec<Delta>) -> bool {
        let message = &line.json["message"];
        let (thinking, content) =
            (json::text(&message["thinking"]), json::text(&message["content"]));
        reply::show(deltas, Delta::Reasoning, thinking);
        reply::show(deltas, Delta::Text, content);
        self.thinking.push_str(thinking);
        self.content.push_str(content);
        if let Some(calls) = message["tool_calls"].as_array() {
            let sources = json::item_texts(line.text, &["message", "tool_calls"]);
            self.calls.extend(calls.iter().zip(sources).map(|(call, source)| {
                let (id, name) = (json::text(&call["id"]), json::text(&call["function"]["name"]));
                ToolCall::new(id, name, json::member_text(source, &["function", "arguments"]))
            }));
        }
        self.last = (line.json["done"] == true).then(|| line.json.clone());
        self.last.is_some()
    }

    fn finish(self: Box<Self>, model: &ModelId) -> Ended {
        let last = self.last?;
        let stop = stop::read(json::text(&last["done_reason"]));
        let usage = last["prompt_eval_count"].as_u64().map(|prompt| {
            Usage::new(prompt, json::count(&last["eval_count"]))
                .with_cache(json::count(&last["prompt_eval_cached_count"]), 0)
        });
        let mut blocks = Vec::new();
        if !self.thinking.is_empty() {
            blocks.push(Reasoning::new(model.clone(), self.thinking).into());
        }
        blocks.push(self.content.into());
        blocks.extend(self.calls.into_iter().map(Block::from));
        Some(stop.map(|stop| reply::reply(blocks, stop, usage)))
    }
}
