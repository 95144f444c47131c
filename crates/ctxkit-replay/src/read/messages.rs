//! A list of messages in a provider's own dialect, with the times and usage that harnesses add.

use std::{
    io,
    sync::Arc,
    time::{Duration, SystemTime},
};

use ctxkit_core::{Block, HostMessage, Message, Reply, Role, Usage};
use ctxkit_providers::{Body, Messages};
use serde_json::Value;

use super::{
    Format, ReadErrorKind,
    blocks::{reasoning, reported},
    json::Fields as _,
    variants,
};
use crate::Run;

pub(super) fn read(mut list: Vec<Value>) -> Result<Run, ReadErrorKind> {
    // mini-swe-agent ends its list with a record of how the run ended.
    let exit = list.pop_if(|last| last["role"] == "exit");
    variants::standardize(&mut list)?;
    let (format, messages) = in_dialect(&list)?;
    let mut run = Run::of(format);
    let mut open_reply = None;
    for (entry, message) in list.iter().zip(messages) {
        let at = time(entry);
        match message.role {
            Role::User => {
                open_reply = None;
                run.push_user(at, message.blocks);
            }
            Role::Assistant => {
                // Only the Responses API spreads one reply over several entries.
                let open = open_reply.filter(|_| format == Format::OpenAiResponses);
                let index = *open_reply.insert(open.unwrap_or_else(|| run.open_reply(at)));
                if let Some(reply) = run.reply_mut(index) {
                    extend(reply, entry, message.blocks);
                }
            }
            _ => run.skip("system"),
        }
    }
    if exit.is_some() {
        run.skip("exit");
    }
    run.checked()
}

fn in_dialect(list: &[Value]) -> Result<(Format, Vec<Message>), ReadErrorKind> {
    fn read(messages: &[impl HostMessage]) -> Vec<Message> {
        messages.iter().map(HostMessage::read).collect()
    }
    let bytes = serde_json::to_vec(list).map_err(io::Error::from)?;
    let body = Body::detect(&bytes).map_err(|it| ReadErrorKind::misread(it.place, it.cause))?;
    Ok(match body.messages() {
        Messages::Anthropic(messages) => (Format::Anthropic, read(messages)),
        Messages::OpenAiChat(messages) => (Format::OpenAiChat, read(messages)),
        Messages::OpenAiResponses(items) => (Format::OpenAiResponses, read(items)),
        Messages::Gemini(contents) => (Format::Gemini, read(contents)),
    })
}

fn extend(reply: &mut Reply, entry: &Value, mut blocks: Vec<Block>) {
    let mut has_reasoning = false;
    for block in &mut blocks {
        if let Block::Reasoning(reasoning) = block {
            Arc::make_mut(reasoning).issuer = Run::recorded_model();
            has_reasoning = true;
        }
    }
    let response = &entry["extra"]["response"];
    let thought = response["choices"][0]["message"].text("reasoning");
    if !has_reasoning && !thought.is_empty() {
        reply.blocks.push(reasoning(thought, &Value::Null));
    }
    reply.blocks.extend(blocks);
    reply.usage = mini_swe_usage(&response["usage"]).or_else(|| cline_usage(&entry["metrics"]));
}

fn time(entry: &Value) -> Option<SystemTime> {
    let (extra, second) = (&entry["extra"], Duration::from_secs(1));
    (entry.unix_time("ts", Duration::from_millis(1)))
        .or_else(|| extra.unix_time("timestamp", second))
        .or_else(|| extra["response"].unix_time("created", second))
}

fn mini_swe_usage(usage: &Value) -> Option<Usage> {
    reported(
        Usage::new(usage.number("prompt_tokens"), usage.number("completion_tokens"))
            .with_cache(usage["prompt_tokens_details"].number("cached_tokens"), 0)
            .with_reasoning(usage["completion_tokens_details"].number("reasoning_tokens")),
    )
}

fn cline_usage(metrics: &Value) -> Option<Usage> {
    reported(
        Usage::new(metrics.number("inputTokens"), metrics.number("outputTokens"))
            .with_cache(metrics.number("cacheReadTokens"), metrics.number("cacheWriteTokens")),
    )
}
