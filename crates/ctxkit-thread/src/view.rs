mod fold;
mod instructions;
mod internals;
mod portable;
mod render;
mod restore;
mod rewrite;
mod size;

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use ctxkit_core::{Block, Limits, Message, Model, Pin, Request, Role, TokenCounter, Tokens, Touch};
use instructions::Instructions;
pub use internals::ViewInternals;
pub(crate) use size::Size;
use size::Totals;

use crate::{
    Breakdown, Call, EntryId, EntryKind, Item, Part, PartId, PartState, Preamble, Repair,
    RepairKind, ThreadError, ThreadWording,
    event::{Header, Words},
    gauge::Gauge,
};

/// What the model would read next: the current branch of a thread, with its changes applied.
///
/// Sizes come in two units. A *count* is by our [`TokenCounter`]. A *size* is what the provider is
/// predicted to report, and is what limits apply to. They are equal until a reply reports usage.
///
/// The view is kept up to date as events arrive, so reading its size or taking its request costs
/// the same however long the thread is.
///
/// ```
/// use ctxkit_core::Limits;
/// use ctxkit_thread::Thread;
///
/// let mut thread = Thread::new(Limits::new(32_000)?);
/// thread.say("Why is the build red?");
///
/// let view = thread.view();
/// assert!(view.fits());
/// println!("{} of {} tokens", view.size(), view.limits().window());
/// # Ok::<(), ctxkit_core::InvalidSetting>(())
/// ```
#[derive(Clone, Debug)]
pub struct View {
    model: Arc<Model>,
    gauge: Gauge,
    counter: Arc<dyn TokenCounter>,
    wording: Arc<ThreadWording>,
    preamble: Arc<Preamble>,
    /// In rising order of id.
    items: Vec<Item>,
    call_ids: HashSet<Arc<str>>,
    newest_pins: HashMap<Arc<str>, EntryId>,
    /// The pins that a newer version has superseded since the last rewrite.
    superseded: Vec<EntryId>,
    instructions: Instructions,
    /// The steps whose reasoning holds only after the prefix that it was made on, in rising order.
    bound: Vec<EntryId>,
    /// Every message of the user's on the branch, in the view or not.
    said: Vec<Arc<Words>>,
    /// Every file touched on the branch, with the entry that last touched it.
    touched: HashMap<Arc<str>, (EntryId, Touch)>,
    last_reply: Option<EntryId>,
    /// Whether the provider paused the last reply, and wants the same request again.
    is_paused: bool,
    /// The first change since the last reply. `Some(None)` is one to the preamble or the model.
    first_change: Option<Option<PartId>>,
    /// The newest reply at the time of the last summary.
    summarized_at: Option<EntryId>,
    cleared: bool,
    rendering: Rendering,
}

/// The request, and the sums over it. It covers the preamble, if `preamble` is set, and the first
/// `items` items; [`View::settle`] extends it to all.
#[derive(Clone, Debug, Default)]
struct Rendering {
    preamble: bool,
    system: Option<Arc<str>>,
    items: usize,
    messages: Arc<Vec<Message>>,
    totals: Totals,
    /// The size of the note that stands before a leading reply, if one does.
    opening: Option<Size>,
}

impl View {
    pub(crate) fn new(header: &Header, counter: Arc<dyn TokenCounter>) -> Self {
        Self {
            model: Arc::new(header.model.clone()),
            gauge: Gauge::default(),
            counter,
            wording: header.wording.clone(),
            preamble: Arc::default(),
            items: Vec::new(),
            call_ids: HashSet::new(),
            newest_pins: HashMap::new(),
            superseded: Vec::new(),
            instructions: Instructions::default(),
            bound: Vec::new(),
            said: Vec::new(),
            touched: HashMap::new(),
            last_reply: None,
            is_paused: false,
            first_change: None,
            summarized_at: None,
            cleared: false,
            rendering: Rendering::default(),
        }
    }

    /// The request to send to the model. Making it copies no message.
    ///
    /// # Errors
    ///
    /// [`Pending`](ThreadError::Pending) while a call awaits its result, and
    /// [`Empty`](ThreadError::Empty) if there is no message.
    pub fn request(&self) -> Result<Request, ThreadError> {
        self.check_answered()?;
        if self.rendering.messages.is_empty() {
            return Err(ThreadError::Empty);
        }
        let mut request = Request::default();
        request.system = self.rendering.system.clone();
        request.tools = self.preamble.tools.clone();
        request.messages = self.rendering.messages.clone();
        request.max_output = Some(self.limits().output_allowance(self.size()));
        Ok(request)
    }

    /// The model that the view is for, with its limits as declared.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// The model's limits. They are lower than declared if the provider has shown them to be.
    pub fn limits(&self) -> Limits {
        self.gauge.limits(self.model.limits)
    }

    /// The token counter that this view uses.
    pub fn counter(&self) -> &Arc<dyn TokenCounter> {
        &self.counter
    }

    /// The start of every request: the system prompt, the opening pins and the tools.
    pub fn preamble(&self) -> &Preamble {
        &self.preamble
    }

    /// The entries that follow the preamble, in order, as the model would read them.
    pub fn items(&self) -> &[Item] {
        &self.items
    }

    /// The item for an entry, if it is in the view.
    pub fn item(&self, id: EntryId) -> Option<&Item> {
        self.items.get(self.position(id)).filter(|item| item.id == id)
    }

    /// The part with this id, if its entry is in the view.
    pub fn part(&self, id: PartId) -> Option<&Part> {
        self.item(id.entry())?.parts.get(id.index())
    }

    /// The items that the model has not read: the newest step and all after it.
    pub fn unseen(&self) -> &[Item] {
        &self.items[self.last_reply.map_or(0, |id| self.position(id))..]
    }

    /// The items that the model has read and replied to.
    pub fn seen(&self) -> &[Item] {
        &self.items[..self.items.len() - self.unseen().len()]
    }

    /// Whether no change may remove this item: it is the user's latest message, the newest version
    /// of a pin, or one of the host's system messages that are kept.
    pub fn is_protected(&self, item: &Item) -> bool {
        match &item.pin {
            Some(pin) => self.newest_pins.get(&pin.key) == Some(&item.id),
            None if item.is_instruction => self.instructions.keeps(item.id),
            None => self.said.last().is_some_and(|latest| latest.id == item.id),
        }
    }

    /// The newest version of the pin `key`, in the preamble or after it, if the model can read it.
    pub fn pin(&self, key: &str) -> Option<&Pin> {
        match self.newest_pins.get(key) {
            Some(&id) => self.item(id).filter(|item| is_loaded(item))?.pin(),
            None => self.preamble.pins.iter().find(|pin| &*pin.key == key),
        }
    }

    /// The newest version of every pin that the model can read, in order.
    pub fn pins(&self) -> impl Iterator<Item = &Pin> {
        let opening = self.preamble.pins.iter();
        let later = self.items.iter().filter(|item| self.is_protected(item) && is_loaded(item));
        opening
            .filter(|pin| !self.newest_pins.contains_key(&pin.key))
            .chain(later.filter_map(Item::pin))
    }

    /// Every message of the user's on this branch, oldest first, summarized ones included.
    pub fn user_messages(&self) -> impl DoubleEndedIterator<Item = (EntryId, &[Block])> {
        self.said.iter().map(|words| (words.id, &*words.blocks))
    }

    /// Every file touched on this branch, once, the most recent first. A file that was ever
    /// changed is listed as changed.
    pub fn touched(&self) -> Vec<&Touch> {
        let mut touched: Vec<_> = self.touched.values().collect();
        touched.sort_by_key(|(id, touch)| (std::cmp::Reverse(*id), &touch.path));
        touched.into_iter().map(|(_, touch)| touch).collect()
    }

    /// The calls that await a result.
    pub fn pending(&self) -> Vec<Call> {
        self.newest_step().into_iter().flat_map(Item::pending).collect()
    }

    /// What was repaired in the items that the model has not read.
    pub fn repairs(&self) -> impl Iterator<Item = Repair> {
        let opening = (self.rendering.opening.and(self.unseen().first()))
            .filter(|first| first.kind == EntryKind::Step && first.first_message == 0)
            .map(|first| Repair::new(first.id.part(0), RepairKind::Turn));
        opening.into_iter().chain(self.unseen().iter().flat_map(|item| item.repairs.clone()))
    }

    /// Our count of the request, by source.
    pub fn breakdown(&self) -> &Breakdown {
        &self.rendering.totals.breakdown
    }

    /// Our count of the request.
    pub fn count(&self) -> Tokens {
        self.rendering.totals.size.tokens
    }

    /// The size that the provider is predicted to report for the request.
    pub fn size(&self) -> Tokens {
        self.gauge.predict(self.count())
    }

    /// An upper bound on the bytes of the request's body.
    pub fn bytes(&self) -> u64 {
        self.rendering.totals.size.bytes
    }

    /// Whether the request is within the model's limits of tokens, bytes and images.
    pub fn fits(&self) -> bool {
        let limits = self.limits();
        self.size() <= limits.hard_limit()
            && self.bytes() <= limits.max_bytes()
            && self.excess_images() == 0
    }

    /// Our count of the part of the last request that this one still starts with, and that a
    /// provider can therefore read from its cache.
    pub fn cached(&self) -> Tokens {
        let Some(sent) = self.last_reply.map(|id| id.part(0)) else { return Tokens::ZERO };
        let Some(end) = self.first_change.unwrap_or(Some(sent)).map(|change| change.min(sent))
        else {
            return Tokens::ZERO;
        };
        let Some(item) = self.items.get(self.position(end.entry())) else { return self.count() };
        let intact = item.parts.iter().take_while(|part| part.id < end);
        item.start + intact.map(Part::tokens).sum()
    }

    /// Whether anything that was sent in the last request has changed since.
    pub fn is_rewritten(&self) -> bool {
        let sent = self.last_reply.map(|id| id.part(0));
        self.first_change.is_some_and(|change| change < sent)
    }

    pub(crate) fn wording(&self) -> &ThreadWording {
        &self.wording
    }

    /// Whether the request ends with a reply that the provider regards as finished.
    pub(crate) fn ends_with_reply(&self) -> bool {
        let last = self.rendering.messages.last();
        !self.is_paused && last.is_some_and(|message| message.role == Role::Assistant)
    }

    pub(crate) fn awaits(&self, call: &Call) -> bool {
        self.newest_step().is_some_and(|step| step.pending().any(|pending| pending == *call))
    }

    pub(crate) fn check_answered(&self) -> Result<(), ThreadError> {
        match self.newest_step().is_some_and(is_waiting) {
            true => Err(ThreadError::Pending(self.pending())),
            false => Ok(()),
        }
    }

    fn newest_step(&self) -> Option<&Item> {
        self.item(self.last_reply?)
    }

    /// The index of the first item whose id is not below `id`.
    fn position(&self, id: EntryId) -> usize {
        self.items.partition_point(|item| item.id < id)
    }
}

fn is_loaded(item: &Item) -> bool {
    item.parts.iter().all(|part| part.state != PartState::Cleared)
}

fn is_waiting(item: &Item) -> bool {
    item.results().iter().any(|part| part.state == PartState::Pending)
}
