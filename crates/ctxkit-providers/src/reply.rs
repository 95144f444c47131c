//! What decoding a reply has in common between dialects.

use ctxkit_core::{Block, Delta, LlmError, ModelId, Reply, Stop, Usage};
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::{fault, json};

/// Starts the id of a call that came without one.
pub(crate) const MADE_UP_ID: &str = "unnamed_";

/// A response's body or a stream's event that is no error.
pub(crate) struct Payload<'a> {
    pub(crate) text: &'a str,
    pub(crate) json: Value,
}

impl<'a> Payload<'a> {
    pub(crate) fn parse(text: &'a str) -> Result<Self, LlmError> {
        let json = serde_json::from_str(text).map_err(|cause| {
            let start = fault::excerpt(text);
            LlmError::unavailable(format!("the response is not JSON ({cause}): {start}"))
        })?;
        fault::of_payload(&json).map_or(Ok(Self { text, json }), Err)
    }
}

/// A reply, or the error that its stop reason stands for. `None` if nothing said that it ended.
pub(crate) type Ended = Option<Result<Reply, LlmError>>;

/// Builds one reply from the events of a stream.
pub(crate) trait Assembler: Send + Sync {
    /// Takes an event, adds what can be shown of it to `deltas`, and says whether it closes the
    /// stream.
    fn add(&mut self, event: &Payload<'_>, deltas: &mut Vec<Delta>) -> bool;

    /// Takes the `[DONE]` with which some dialects close a stream.
    fn close(&mut self) {}

    /// The reply that the events so far make.
    fn finish(self: Box<Self>, model: &ModelId) -> Ended;
}

/// Shows `text` as a delta of this kind, unless it is empty.
pub(crate) fn show(deltas: &mut Vec<Delta>, kind: fn(String) -> Delta, text: &str) {
    if !text.is_empty() {
        deltas.push(kind(text.into()));
    }
}

/// Leaves out the call that was being written when the reply was stopped. Its arguments may parse
/// all the same, since some servers close the brackets.
pub(crate) fn drop_cut_call(blocks: &mut Vec<Block>, stop: &Stop) {
    if matches!(stop, Stop::Length | Stop::Refusal) {
        blocks.pop_if(|block| block.as_call().is_some());
    }
}

/// Makes the reply. Whether it waits for results is read from its blocks, not from `stop`, since
/// several providers report an ordinary end after calls.
pub(crate) fn reply(mut blocks: Vec<Block>, stop: Stop, usage: Option<Usage>) -> Reply {
    blocks.retain(|block| block.as_text() != Some(""));
    for (index, block) in blocks.iter_mut().enumerate() {
        let Block::ToolCall(call) = block else { continue };
        if call.arguments.trim().is_empty() || &*call.arguments == "null" {
            call.arguments = "{}".into();
        }
        if call.id.is_empty() {
            // The prompt's size tells apart the same call in two steps.
            let seed = usage.map_or(0, |usage| usage.prompt.get());
            let hash =
                xxh3_64_with_seed(format!("{}{}", call.name, call.arguments).as_bytes(), seed);
            call.id = format!("{MADE_UP_ID}{:08x}_{index}", hash as u32).into();
        }
    }
    let mut reply = Reply::new(blocks);
    reply.usage = usage;
    if matches!(stop, Stop::End | Stop::ToolUse) { reply } else { reply.with_stop(stop) }
}

/// The usage of either OpenAI dialect, which differ only in what they call input and output.
pub(crate) fn openai_usage(usage: &Value, input: &str, output: &str) -> Option<Usage> {
    let details = |name| &usage[format!("{name}_details")];
    let count = |name| json::count(&usage[name]);
    // DeepSeek, Mistral and Moonshot each have a name of their own for it.
    let read = ["prompt_cache_hit_tokens", "num_cached_tokens", "cached_tokens"].map(count);
    let read = read.into_iter().fold(json::count(&details(input)["cached_tokens"]), u64::max);
    let prompt = usage[input].as_u64()?;
    // xAI leaves reasoning out of the output, but not out of the total.
    let written = count(output).max(count("total_tokens").saturating_sub(prompt));
    let usage = Usage::new(prompt, written)
        .with_cache(read, json::count(&details(input)["cache_write_tokens"]))
        .with_reasoning(json::count(&details(output)["reasoning_tokens"]));
    Some(usage)
}
