//! Matches calls with their results.

use std::collections::{HashMap, VecDeque};

use ctxkit_core::{Block, Message, Role};

use super::{At, Findings, Rule, standard::Pairing, violation::excerpt};

pub(super) fn check(messages: &[Message], pairing: Pairing, findings: &mut Findings) {
    let mut open = Open::default();
    let mut previous = None;
    for (index, message) in messages.iter().enumerate() {
        let goes_on = matches!(pairing, Pairing::Merged | Pairing::NextMessage)
            && previous == Some(Role::Assistant);
        if message.role == Role::Assistant && pairing != Pairing::Later && !goes_on {
            open.close(findings);
        }
        for (position, block) in message.blocks.iter().enumerate() {
            match (message.role, block) {
                (Role::Assistant, Block::ToolCall(call)) => {
                    open.calls.entry(&call.id).or_default().push_back((index, position));
                }
                (Role::Assistant, _) => {}
                (Role::User, Block::ToolResult(result)) => {
                    open.answer(&result.call_id, At::Block(index, position), findings);
                }
                _ => open.interrupted = pairing != Pairing::Later,
            }
        }
        open.interrupted |= pairing == Pairing::NextMessage && message.role != Role::Assistant;
        previous = Some(message.role);
    }
    open.close(findings);
}

/// The calls that await a result.
#[derive(Default)]
struct Open<'a> {
    calls: HashMap<&'a str, VecDeque<(usize, usize)>>,
    /// Whether something other than a result has followed them.
    interrupted: bool,
}

impl Open<'_> {
    fn answer(&mut self, id: &str, at: At, findings: &mut Findings) {
        if self.calls.get_mut(id).and_then(VecDeque::pop_front).is_none() {
            findings.add(Rule::OrphanResult, at, format!("no call awaits result {}", excerpt(id)));
        } else if self.interrupted {
            let problem = format!("result {} does not come straight after its call", excerpt(id));
            findings.add(Rule::MisplacedResult, at, problem);
        }
    }

    fn close(&mut self, findings: &mut Findings) {
        let mut missing: Vec<_> = (std::mem::take(self).calls.into_iter())
            .flat_map(|(id, places)| places.into_iter().map(move |place| (place, id)))
            .collect();
        missing.sort_unstable();
        for ((index, position), id) in missing {
            let problem = format!("call {} has no result", excerpt(id));
            findings.add(Rule::MissingResult, At::Block(index, position), problem);
        }
    }
}
