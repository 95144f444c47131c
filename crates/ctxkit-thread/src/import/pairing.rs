//! Reads a history an exchange at a time, and finds the result of each call.

use std::collections::{HashMap, VecDeque};

use ctxkit_core::{
    Accepts, Block, HostMessage, Message, Model, ModelId, Role, ToolResult, internal::issued_by,
};

/// How many messages a result may come after the next reply, where the provider accepts that.
pub(super) const LATE: usize = 64;

/// A block of an exchange: the index of its message there, and its own index in that.
pub(super) type Position = (usize, usize);

/// A run of replies, and all that follows up to the next one.
pub(super) struct Paired {
    /// The index of the first message in the history.
    pub(super) start: usize,
    pub(super) messages: Vec<Message>,
    /// The result of each call, in the order of the calls.
    pub(super) results: Vec<Option<Position>>,
    /// For each message, whether the host marks it as its own note.
    pub(super) is_note: Vec<bool>,
}

impl Paired {
    pub(super) fn result(&self, (message, block): Position) -> Option<&ToolResult> {
        self.messages.get(message)?.blocks.get(block)?.as_result()
    }

    /// Whether every call has a result with the same id. If not, a later message can still change
    /// the pairing, because a match by id wins over one by order.
    pub(super) fn is_paired_by_id(&self) -> bool {
        let calls = replies(self.messages.iter()).flat_map(Message::calls);
        let results = self.results.iter().map(|position| self.result((*position)?));
        calls.zip(results).all(|(call, result)| result.is_some_and(|it| it.call_id == call.id))
    }
}

pub(super) struct Reader<'a, M> {
    history: &'a [M],
    /// The index of the first message that is in no exchange yet.
    next: usize,
    /// The messages from that one on that have been read already.
    ahead: VecDeque<Message>,
    model: ModelId,
    accepts: Accepts,
}

impl<'a, M: HostMessage> Reader<'a, M> {
    pub(super) fn new(history: &'a [M], next: usize, model: &Model) -> Self {
        let (model, accepts) = (model.id.clone(), model.accepts);
        Self { history, next, ahead: VecDeque::new(), model, accepts }
    }

    pub(super) fn next_exchange(&mut self) -> Option<Paired> {
        self.peek(0)?;
        let mut len = self.end_of_exchange(0);
        let mut results = pair(self.ahead.range(..len));
        while self.accepts.late_results
            && results.contains(&None)
            && let Some(late) = self.late_result(len, &results)
        {
            len = self.end_of_exchange(late);
            results = pair(self.ahead.range(..len));
        }
        let start = self.next;
        self.next += len;
        let is_note = self.history[start..self.next].iter().map(M::is_note).collect();
        Some(Paired { start, messages: self.ahead.drain(..len).collect(), results, is_note })
    }

    fn end_of_exchange(&mut self, mut end: usize) -> usize {
        for is_reply in [true, false] {
            while self.peek(end).is_some_and(|it| (it.role == Role::Assistant) == is_reply) {
                end += 1;
            }
        }
        end
    }

    /// The first message after the first `len` that answers one of their calls that has no result.
    fn late_result(&mut self, len: usize, results: &[Option<Position>]) -> Option<usize> {
        self.peek(len + LATE - 1);
        let calls = replies(self.ahead.range(..len)).flat_map(Message::calls);
        let mut waiting: Vec<&str> =
            calls.zip(results).filter(|(_, it)| it.is_none()).map(|(call, _)| &*call.id).collect();
        for (index, message) in self.ahead.iter().enumerate().skip(len).take(LATE) {
            // A later call with the same id has the better claim.
            waiting.retain(|id| message.calls().all(|call| *call.id != **id));
            let mut answers = message.blocks.iter().filter_map(Block::as_result);
            if message.role != Role::Assistant && answers.any(|it| waiting.contains(&&*it.call_id))
            {
                return Some(index);
            }
        }
        None
    }

    fn peek(&mut self, index: usize) -> Option<&Message> {
        while self.ahead.len() <= index {
            let message = self.history.get(self.next + self.ahead.len())?.read();
            self.ahead.push_back(issued_by(message, &self.model));
        }
        self.ahead.get(index)
    }
}

fn replies<'a>(messages: impl Iterator<Item = &'a Message>) -> impl Iterator<Item = &'a Message> {
    messages.filter(|message| message.role == Role::Assistant)
}

/// Pairs by id, and then by order where a call or a result has no id.
fn pair<'a>(messages: impl Iterator<Item = &'a Message> + Clone) -> Vec<Option<Position>> {
    let mut unclaimed: HashMap<&str, VecDeque<Position>> = HashMap::new();
    let others = messages.clone().enumerate().filter(|(_, it)| it.role != Role::Assistant);
    for (index, message) in others {
        for (block, result) in message.blocks.iter().map(Block::as_result).enumerate() {
            if let Some(result) = result {
                unclaimed.entry(&result.call_id).or_default().push_back((index, block));
            }
        }
    }
    let calls: Vec<_> = replies(messages).flat_map(Message::calls).collect();
    let mut results: Vec<_> =
        calls.iter().map(|call| unclaimed.get_mut(&*call.id)?.pop_front()).collect();
    if results.contains(&None) {
        let mut without_id = unclaimed.remove("").unwrap_or_default();
        let mut with_id: Vec<_> = unclaimed.into_values().flatten().collect();
        with_id.sort_unstable_by(|a, b| b.cmp(a));
        for (call, result) in calls.iter().zip(&mut results).filter(|(_, result)| result.is_none())
        {
            *result = if call.id.is_empty() { with_id.pop() } else { without_id.pop_front() };
        }
    }
    results
}
