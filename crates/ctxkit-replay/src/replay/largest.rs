//! Finds the blocks of a run that take the most room.

use std::{cmp::Reverse, collections::HashMap};

use ctxkit_core::{Block, TokenCounter, ToolCall};
use ctxkit_thread::Source;

use crate::{LargeItem, RecordKind, Run};

const ITEMS: usize = 10;
const EXCERPT_CHARS: usize = 120;

pub(super) fn of(run: &Run, counter: &dyn TokenCounter) -> Vec<LargeItem> {
    let mut items = Vec::new();
    let mut add = |request, source, block: &Block, call: Option<&ToolCall>| {
        let text = call.map(|call| &*call.arguments).or(block.as_text());
        items.push(LargeItem {
            tokens: counter.block(block),
            request,
            source,
            tool: call.map(|call| excerpt(&call.name)),
            excerpt: excerpt(text.unwrap_or_default()),
        });
    };
    let (mut request, mut newest_calls) = (1, HashMap::new());
    for record in run.records() {
        match &record.kind {
            RecordKind::Message(it) => {
                it.blocks.iter().for_each(|it| add(request, Source::Messages, it, None))
            }
            RecordKind::Note(it) => {
                it.blocks.iter().for_each(|it| add(request, Source::Notes, it, None))
            }
            RecordKind::Reply(reply) => {
                request += 1;
                newest_calls.extend(reply.calls().map(|call| (&call.id, call)));
                for block in &reply.blocks {
                    match block {
                        Block::ToolCall(call) => add(request, Source::Calls, block, Some(call)),
                        Block::Text(_) => add(request, Source::Replies, block, None),
                        _ => {}
                    }
                }
            }
            RecordKind::Result(result) => {
                let call = newest_calls.get(&result.call_id).copied();
                add(request, Source::Results, &result.clone().into(), call);
            }
            RecordKind::Compaction(_) => {}
        }
    }
    // What follows the last request is in none.
    items.retain(|item| item.request < request);
    items.sort_by_key(|item| Reverse(item.tokens));
    items.truncate(ITEMS);
    items
}

/// The start of `text`, on one line.
fn excerpt(text: &str) -> String {
    let chars = text.trim_start().chars().map(|c| if c.is_control() { ' ' } else { c });
    chars.take(EXCERPT_CHARS).collect()
}
