//! A host's history as a thread, and the way back from the thread's view to edits of the history.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

use ctxkit_core::{Block, HostMessage, Message, ModelId, Pin, PinKind, Reply, Role, ToolOutput};
use ctxkit_thread::{
    Call, EntryId, EntryKind, Item, PartId, Repair, RepairKind, Thread, ThreadError, View,
};

use super::{fingerprint::Digest, trace::Trace};
use crate::Edit;
use crate::paths::PathArguments;

#[derive(Clone)]
pub(super) struct Mirror {
    pub(super) thread: Thread,
    /// One for each message that was taken in.
    traces: Vec<Trace>,
    /// Whether the last messages would have been read otherwise had more followed them.
    pub(super) is_open: bool,
    /// The edits of the first `edited` messages.
    edits: Arc<Vec<Edit>>,
    edited: usize,
}

/// Whether a block from the user's side is the result of a call.
#[derive(Clone, Copy, PartialEq)]
enum Claim {
    None,
    InPlace(PartId),
    /// It is, but something stands between the two, or the step lacks another result.
    Moved,
}

impl Mirror {
    pub(super) fn new(thread: Thread) -> Self {
        Self { thread, traces: Vec::new(), is_open: false, edits: Arc::default(), edited: 0 }
    }

    pub(super) fn len(&self) -> usize {
        self.traces.len()
    }

    /// Takes in the messages of `history` that it does not have yet.
    pub(super) fn extend(
        &mut self,
        history: &[impl HostMessage],
        paths: &PathArguments,
    ) -> Result<(), ThreadError> {
        let model = self.thread.view().model().id.clone();
        let read = |message| claimed(HostMessage::read(message), &model);
        let mut new = history.iter().skip(self.len()).map(read).peekable();
        while new.peek().is_some() {
            let is_reply = |message: &Message| message.role == Role::Assistant;
            let replies: Vec<_> = std::iter::from_fn(|| new.next_if(is_reply)).collect();
            let others: Vec<_> = std::iter::from_fn(|| new.next_if(|it| !is_reply(it))).collect();
            self.add_exchange(replies, others, paths)?;
        }
        Ok(())
    }

    /// Takes in a run of replies and all that follows up to the next, where their results may be.
    fn add_exchange(
        &mut self,
        replies: Vec<Message>,
        others: Vec<Message>,
        paths: &PathArguments,
    ) -> Result<(), ThreadError> {
        let blocks: Vec<&Block> = others.iter().flat_map(|message| &message.blocks).collect();
        let mut unclaimed: HashMap<&str, VecDeque<usize>> = HashMap::new();
        for (index, result) in
            blocks.iter().enumerate().filter_map(|(i, it)| Some((i, it.as_result()?)))
        {
            unclaimed.entry(&result.call_id).or_default().push_back(index);
        }
        let mut claims = vec![Claim::None; blocks.len()];
        // An empty message gets a note, which no result can follow.
        let lens = others.iter().map(|message| message.blocks.len());
        let (count, before_empty) = (replies.len(), lens.take_while(|len| *len > 0).sum());
        self.is_open = others.is_empty();

        for (position, reply) in replies.into_iter().enumerate() {
            let len = reply.blocks.len();
            let calls = self.thread.reply(Reply::new(reply.blocks))?;
            let entry = self.thread.view().items().last().map_or(EntryId::SUMMARY, Item::id);
            let mut found = Vec::new();
            for call in &calls {
                let index = unclaimed.get_mut(call.id()).and_then(VecDeque::pop_front);
                if let Some((index, Block::ToolResult(result))) = index.map(|it| (it, blocks[it])) {
                    let mut output = ToolOutput::new(result.content.iter().cloned());
                    output.is_error = result.is_error;
                    paths.fill(call, &mut output);
                    self.thread.answer(call, output)?;
                    found.push((index, call.slot()));
                }
            }
            let is_whole = self.thread.interrupt().is_empty();
            let is_in_place = is_whole
                && position + 1 == count
                && found.iter().all(|(index, _)| *index < found.len().min(before_empty));
            for (index, slot) in &found {
                claims[*index] = if is_in_place { Claim::InPlace(*slot) } else { Claim::Moved };
            }
            self.is_open |= !is_whole;
            self.traces.push(Trace {
                entry: Some(entry),
                parts: (0..len).map(|index| Some(entry.part(index))).collect(),
                added: calls.iter().filter(|_| !is_in_place).map(Call::slot).collect(),
                has_moved_results: is_whole && !is_in_place && !found.is_empty(),
            });
        }
        let mut claims = claims.into_iter();
        for message in others {
            let claims: Vec<_> = claims.by_ref().take(message.blocks.len()).collect();
            self.add_words(message, &claims);
        }
        Ok(())
    }

    /// Takes in what a message from the user's side holds beside results of calls.
    fn add_words(&mut self, message: Message, claims: &[Claim]) {
        if message.role == Role::System {
            let key = format!("system message {:?}", Digest::of(&message));
            if let Some(entry) = self.thread.pin(Pin::new(PinKind::System, key, message.text())) {
                let parts = vec![Some(entry.part(0)); claims.len()];
                return self.traces.push(Trace { entry: Some(entry), parts, ..Trace::default() });
            }
        }
        let own =
            message.blocks.into_iter().zip(claims).filter(|(_, claim)| **claim == Claim::None);
        let own = Message::new(Role::User, own.map(|(block, _)| block));
        // Blank text beside results, or a result without its call, is no new message of the user's.
        let says_something = own.blocks.iter().any(|block| {
            block.as_result().is_none() && block.as_text().is_none_or(|it| !it.trim().is_empty())
        });
        let entry = match message.role {
            Role::User if says_something => Some(self.thread.say(own)),
            _ if own.blocks.is_empty() && !claims.is_empty() => None,
            _ => Some(self.thread.note(own)),
        };
        let mut own_parts = entry.into_iter().flat_map(|it| (0..).map(move |index| it.part(index)));
        let part = |claim: &Claim| match claim {
            Claim::None => own_parts.next(),
            Claim::InPlace(slot) => Some(*slot),
            Claim::Moved => None,
        };
        let parts = claims.iter().map(part).collect();
        let added = own_parts.take(claims.is_empty().into()).collect();
        self.traces.push(Trace { entry, parts, added, has_moved_results: false });
    }

    /// The first entry of the messages from this one on.
    pub(super) fn entry_from(&self, message: usize) -> Option<EntryId> {
        self.traces.get(message..)?.iter().find_map(|trace| trace.entry)
    }

    /// What was repaired in the messages from this one on.
    pub(super) fn repairs_from(&self, message: usize) -> Vec<Repair> {
        let mut repairs = Vec::new();
        for trace in self.traces.iter().skip(message) {
            let Some(item) = trace.entry.and_then(|it| self.thread.view().item(it)) else {
                continue;
            };
            repairs.extend(item.repairs());
            let moved = trace.added.iter().filter(|_| trace.has_moved_results);
            repairs.extend(moved.map(|slot| Repair::new(*slot, RepairKind::MovedResult)));
        }
        repairs
    }

    /// The edits that turn the history into the view, if `offset` messages stand before it. Unless
    /// the view `has_changed`, only those of new messages are worked out.
    pub(super) fn edits(&mut self, offset: usize, has_changed: bool) -> Arc<Vec<Edit>> {
        let view = self.thread.view();
        if has_changed || self.edited == 0 {
            let opening = opening(view).map(|message| Edit::Insert { before: offset, message });
            (self.edits, self.edited) = (Arc::new(opening.into_iter().collect()), 0);
        }
        let mut new = Vec::new();
        for (index, trace) in self.traces.iter().enumerate().skip(self.edited) {
            trace.edits(view, offset + index, &mut new);
        }
        if !new.is_empty() {
            Arc::make_mut(&mut self.edits).append(&mut new);
        }
        self.edited = self.traces.len();
        self.edits.clone()
    }
}

/// The view's first message, if it is none of the host's: the summary, or the note before a reply.
fn opening(view: &View) -> Option<Message> {
    let is_shown = |item: &&Item| item.parts().iter().any(|part| part.shown().is_some());
    let first = view.items().iter().find(is_shown)?;
    let is_ours = first.id() == EntryId::SUMMARY || first.kind() == EntryKind::Step;
    view.request().ok().filter(|_| is_ours)?.messages.first().cloned()
}

/// A host's history is for the model that it is sent to, whoever its blocks say they are from.
fn claimed(mut message: Message, model: &ModelId) -> Message {
    for block in &mut message.blocks {
        match block {
            Block::Reasoning(reasoning) if reasoning.issuer != *model => {
                Arc::make_mut(reasoning).issuer = model.clone();
            }
            Block::Opaque(opaque) => Arc::make_mut(opaque).provider = model.provider.clone(),
            _ => {}
        }
    }
    message
}
