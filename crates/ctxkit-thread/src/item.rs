use std::sync::Arc;

use ctxkit_core::{Block, Pin, Tokens};

use crate::{Call, EntryId, EntryKind, PartId, Repair, Source, repair::Mended, view::Size};

/// An entry as the view shows it.
#[derive(Clone, Debug)]
pub struct Item {
    pub(crate) id: EntryId,
    pub(crate) kind: EntryKind,
    pub(crate) parts: Vec<Part>,
    pub(crate) pin: Option<Arc<Pin>>,
    pub(crate) repairs: Vec<Repair>,
    /// Whether it was a system message in a host's history.
    pub(crate) is_instruction: bool,
    /// How many of a step's parts are the reply's. The rest are results.
    pub(crate) reply_len: usize,
    /// Where it starts among the request's messages, and in tokens.
    pub(crate) first_message: usize,
    pub(crate) start: Tokens,
}

impl Item {
    pub(crate) fn new(id: EntryId, kind: EntryKind, parts: Vec<Part>) -> Self {
        Self {
            id,
            kind,
            reply_len: parts.len(),
            parts,
            pin: None,
            is_instruction: false,
            repairs: Vec::new(),
            first_message: 0,
            start: Tokens::ZERO,
        }
    }

    /// The entry's id.
    pub fn id(&self) -> EntryId {
        self.id
    }

    /// What it is.
    pub fn kind(&self) -> EntryKind {
        self.kind
    }

    /// The pin, if it is one.
    pub fn pin(&self) -> Option<&Pin> {
        self.pin.as_deref()
    }

    /// All its parts. A step has the reply's, then one result for each call.
    pub fn parts(&self) -> &[Part] {
        &self.parts
    }

    /// A step's results, in the order of its calls.
    pub fn results(&self) -> &[Part] {
        &self.parts[self.reply_len..]
    }

    /// Each of a step's calls, with its result.
    pub fn exchanges(&self) -> impl Iterator<Item = (&Part, &Part)> {
        self.parts.iter().filter(|part| part.original.as_call().is_some()).zip(self.results())
    }

    /// What had to be repaired in it.
    pub fn repairs(&self) -> &[Repair] {
        &self.repairs
    }

    /// Our count of it.
    pub fn tokens(&self) -> Tokens {
        self.parts.iter().map(Part::tokens).sum()
    }

    /// Our count of all that comes before it, the preamble included.
    pub fn start(&self) -> Tokens {
        self.start
    }

    pub(crate) fn pending(&self) -> impl Iterator<Item = Call> {
        let waiting = self.exchanges().filter(|(_, result)| result.state == PartState::Pending);
        waiting.filter_map(|(call, result)| {
            Some(Call { slot: result.id, call: call.original.as_call()?.clone() })
        })
    }

    pub(crate) fn has_reasoning(&self) -> bool {
        self.parts.iter().any(|part| part.state == PartState::Whole && is_reasoning(part.current()))
    }

    pub(crate) fn remove_reasoning(&mut self) {
        for part in self.parts.iter_mut().filter(|part| is_reasoning(part.current())) {
            part.state = PartState::Removed;
        }
    }

    pub(crate) fn source(&self, part: &Part) -> Source {
        match (self.kind, &part.original) {
            (EntryKind::Message, _) => Source::Messages,
            (EntryKind::Note, _) => Source::Notes,
            (EntryKind::Summary, _) => Source::Summary,
            (EntryKind::Pin, _) => self.pin().map_or(Source::Rules, |pin| pin.kind.into()),
            (EntryKind::Step, Block::Reasoning(_)) => Source::Reasoning,
            (EntryKind::Step, Block::ToolCall(_)) => Source::Calls,
            (EntryKind::Step, _) if part.id.index() < self.reply_len => Source::Replies,
            (EntryKind::Step, _) if part.state == PartState::Cleared => Source::Cleared,
            (EntryKind::Step, _) => Source::Results,
        }
    }
}

pub(crate) fn is_reasoning(block: &Block) -> bool {
    matches!(block, Block::Reasoning(_))
}

/// One block of an [`Item`]: what was logged, and what is shown.
#[derive(Clone, Debug)]
pub struct Part {
    pub(crate) id: PartId,
    pub(crate) state: PartState,
    pub(crate) original: Block,
    pub(crate) instead: Option<Box<Block>>,
    /// Whether the current model gets it.
    pub(crate) visible: bool,
    /// The size of [`current`](Self::current), once counted.
    pub(crate) size: Option<Size>,
}

impl Part {
    pub(crate) fn new(id: PartId, original: Block, mended: Mended) -> Self {
        let (state, instead) = match mended {
            Mended::Same => (PartState::Whole, None),
            Mended::Instead(block) => (PartState::Whole, Some(Box::new(block))),
            Mended::Nothing => (PartState::Removed, None),
        };
        Self { id, state, original, instead, visible: false, size: None }
    }

    /// Its id.
    pub fn id(&self) -> PartId {
        self.id
    }

    /// How much of it is left.
    pub fn state(&self) -> PartState {
        self.state
    }

    /// The block as it was logged.
    pub fn original(&self) -> &Block {
        &self.original
    }

    /// The block as the model gets it, if it does.
    pub fn shown(&self) -> Option<&Block> {
        self.visible.then(|| self.current())
    }

    /// Whether the model gets it just as it was logged.
    pub fn is_original(&self) -> bool {
        self.visible && self.instead.is_none()
    }

    /// Our count of what is shown.
    pub fn tokens(&self) -> Tokens {
        self.shown_size().tokens
    }

    /// At most how many bytes it adds to a request's body.
    pub fn bytes(&self) -> u64 {
        self.shown_size().bytes
    }

    pub(crate) fn shown_size(&self) -> Size {
        self.size.filter(|_| self.visible).unwrap_or_default()
    }

    /// The block that is shown, or would be to the model that can read it.
    pub(crate) fn current(&self) -> &Block {
        self.instead.as_deref().unwrap_or(&self.original)
    }

    pub(crate) fn show(&mut self, block: Block, state: PartState) {
        (self.instead, self.state, self.size) = (Some(Box::new(block)), state, None);
    }
}

/// How much of a [`Part`] is left in the view.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PartState {
    /// All of it, perhaps repaired.
    Whole,
    /// Some of it.
    Shortened,
    /// A placeholder.
    Cleared,
    /// Nothing.
    Removed,
    /// It is a result that has not come yet.
    Pending,
}
