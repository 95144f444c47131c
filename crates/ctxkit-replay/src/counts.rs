use std::{collections::HashMap, iter::Sum};

use ctxkit_core::{Block, Content, Tokens};
use serde::Serialize;

use crate::{RecordKind, Run};

/// What a [`Run`] holds, over every branch and on both sides of each compaction.
///
/// The sum of several runs' counts has the largest of their largest sizes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Counts {
    /// Messages in the user's name, whether typed or written by the host.
    pub user_messages: usize,
    /// Replies, empty ones included.
    pub assistant_turns: usize,
    /// Calls. Those that a model wrote as plain text are not found.
    pub tool_calls: usize,
    /// Results.
    pub tool_results: usize,
    /// Calls that were never answered.
    pub calls_without_result: usize,
    /// Results for which no earlier call was waiting.
    pub results_without_call: usize,
    /// Blocks of reasoning, empty ones included.
    pub thinking_blocks: usize,
    /// Images in messages and results.
    pub images: usize,
    /// The recorded agent's own compactions.
    pub compactions: usize,
    /// The length of the longest result's text.
    pub largest_result_bytes: usize,
    /// The largest prompt that was reported, or zero if none was.
    pub largest_prompt_tokens: Tokens,
}

impl Run {
    /// Counts what it holds.
    pub fn counts(&self) -> Counts {
        let mut counts = Counts::default();
        let mut waiting = HashMap::<&str, usize>::new();
        for record in self.records() {
            match &record.kind {
                RecordKind::Message(message) => {
                    counts.user_messages += 1;
                    counts.images += message.blocks.iter().flat_map(Block::images).count();
                }
                RecordKind::Reply(reply) => {
                    let is_reasoning = |block: &&Block| matches!(block, Block::Reasoning(_));
                    let prompt = reply.usage.unwrap_or_default().prompt;
                    counts.assistant_turns += 1;
                    counts.thinking_blocks += reply.blocks.iter().filter(is_reasoning).count();
                    counts.largest_prompt_tokens = counts.largest_prompt_tokens.max(prompt);
                    for call in reply.calls() {
                        counts.tool_calls += 1;
                        *waiting.entry(&call.id).or_default() += 1;
                    }
                }
                RecordKind::Result(result) => {
                    let is_image = |content: &&Content| matches!(content, Content::Image(_));
                    let bytes = result.text().len();
                    counts.tool_results += 1;
                    counts.images += result.content.iter().filter(is_image).count();
                    counts.largest_result_bytes = counts.largest_result_bytes.max(bytes);
                    match waiting.get_mut(&*result.call_id) {
                        Some(calls @ 1..) => *calls -= 1,
                        _ => counts.results_without_call += 1,
                    }
                }
                RecordKind::Compaction(_) => counts.compactions += 1,
                RecordKind::Note(_) => {}
            }
        }
        counts.calls_without_result = waiting.values().sum();
        counts
    }
}

impl Sum for Counts {
    fn sum<I: Iterator<Item = Self>>(counts: I) -> Self {
        counts.fold(Self::default(), |sum, run| Self {
            user_messages: sum.user_messages + run.user_messages,
            assistant_turns: sum.assistant_turns + run.assistant_turns,
            tool_calls: sum.tool_calls + run.tool_calls,
            tool_results: sum.tool_results + run.tool_results,
            calls_without_result: sum.calls_without_result + run.calls_without_result,
            results_without_call: sum.results_without_call + run.results_without_call,
            thinking_blocks: sum.thinking_blocks + run.thinking_blocks,
            images: sum.images + run.images,
            compactions: sum.compactions + run.compactions,
            largest_result_bytes: sum.largest_result_bytes.max(run.largest_result_bytes),
            largest_prompt_tokens: sum.largest_prompt_tokens.max(run.largest_prompt_tokens),
        })
    }
}
