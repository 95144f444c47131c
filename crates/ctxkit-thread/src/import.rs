//! Brings a host's own messages into a thread, and leads back from its view to edits of them.

mod edits;
mod exchange;
mod pairing;

use std::{
    collections::{HashSet, VecDeque},
    fmt,
    sync::Arc,
};

use ctxkit_core::{Edit, HostMessage, Pin, Role, Touch};
use exchange::Exchange;
use serde::{Deserialize, Serialize};

use crate::{
    Call, EntryId, Item, PartId, Repair, Thread, View, event::Kind, thread::ThreadInternals as _,
};

type Touches = Arc<dyn Fn(&Call) -> Vec<Touch> + Send + Sync>;

/// Brings messages that another program wrote into a [`Thread`].
///
/// It pairs each tool call with its result, and tells the user's words from a harness's notes. The
/// thread repairs whatever its model [does not accept](ctxkit_core::Accepts).
/// [`edits`](Self::edits) then says how to turn the original messages into what the view shows.
///
/// ```
/// use ctxkit_core::{Edit, Limits, Message, Role, ToolCall};
/// use ctxkit_thread::{Importer, Thread};
///
/// let history = [
///     Message::user("What is in src?"),
///     Message::new(Role::Assistant, [ToolCall::new("call_1", "ls", "{}")]),
/// ];
/// let (mut thread, mut importer) = (Thread::new(Limits::new(32_000)?), Importer::default());
/// importer.extend(&mut thread, &history);
///
/// // The call had no result, so it gets one that says it was interrupted.
/// let repaired = Edit::apply(&importer.edits(thread.view(), 0), history);
/// assert_eq!(repaired.len(), 3);
/// # Ok::<(), ctxkit_core::InvalidSetting>(())
/// ```
#[derive(Clone, Default)]
pub struct Importer {
    /// Where each message is in the thread, and what was added between them, in the history's order.
    spots: Vec<Spot>,
    /// Where each exchange starts, and the message by which all its results have come.
    exchanges: Vec<Stretch>,
    /// How many messages have been taken in or skipped.
    len: usize,
    /// The pins to add when their ids come up. `None` only uses up the id.
    planned: VecDeque<(EntryId, Option<Pin>)>,
    /// The pins that have been added, in the same form.
    pins: Vec<(EntryId, Option<Pin>)>,
    /// The repairs that the thread does not know of, in rising order.
    repairs: Vec<Repair>,
    /// The results that have their call's id in the thread, but none in the history.
    without_id: HashSet<PartId>,
    /// Messages up to this index could still change how earlier ones are read.
    open_until: Option<usize>,
    touches: Option<Touches>,
    edits: edits::Cache,
}

/// Messages that can be imported without those before them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stretch {
    /// The index of the first message.
    pub start: usize,
    /// The index after the last message.
    pub end: usize,
    /// The id of the first entry.
    pub entry: EntryId,
}

/// A place in the edited history.
#[derive(Clone, Debug)]
struct Spot {
    /// The index of the host's message, or of the one that an added message goes before.
    index: usize,
    /// The entry that it opens or continues, if any.
    entry: Option<EntryId>,
    kind: SpotKind,
}

#[derive(Clone, Debug)]
enum SpotKind {
    /// One of the host's messages, with the part of each block that can stay where it is.
    Message(Role, Vec<Option<PartId>>),
    /// A message of these parts, which the host does not have at this place.
    Added(Role, Vec<PartId>),
}

impl Importer {
    /// Tells the thread of the files that each successful call touched, as `touches` finds them.
    #[doc(hidden)]
    #[must_use]
    pub fn with_touches(
        mut self,
        touches: impl Fn(&Call) -> Vec<Touch> + Send + Sync + 'static,
    ) -> Self {
        self.touches = Some(Arc::new(touches));
        self
    }

    /// Takes in the messages of `history` that follow those it already has. Pass the same thread
    /// each time. A call whose result is not among these messages is closed as interrupted.
    pub fn extend(&mut self, thread: &mut Thread, history: &[impl HostMessage]) {
        thread.batch(|thread| {
            thread.interrupt();
            let mut reader = pairing::Reader::new(history, self.len, thread.view().model());
            while let Some(paired) = reader.next_exchange() {
                Exchange { importer: self, thread }.add(paired);
            }
            self.add_pins(thread, self.len);
        });
    }

    /// The edits that turn the imported history into what `view` shows, if `offset` other messages
    /// stand before that history.
    pub fn edits(&self, view: &View, offset: usize) -> Vec<Edit> {
        let mut edits = Vec::new();
        edits::write(self, view, offset, 0, &mut edits);
        edits
    }

    /// What was repaired in the entries from `first` on.
    pub fn repairs(&self, view: &View, first: EntryId) -> Vec<Repair> {
        let items = &view.items()[view.items().partition_point(|item| item.id() < first)..];
        let own = &self.repairs[self.repairs.partition_point(|it| it.part.entry() < first)..];
        let mut repairs: Vec<_> =
            items.iter().flat_map(|it| it.repairs()).chain(own).copied().collect();
        repairs.sort_by_key(|repair| repair.part.entry());
        repairs
    }

    /// Adds the planned pins whose ids have come up, before the message at `index`.
    fn add_pins(&mut self, thread: &mut Thread, index: usize) {
        while let Some((_, pin)) = self.planned.pop_front_if(|(id, _)| *id <= thread.last_id.next())
        {
            thread.last_id = thread.last_id.next();
            self.pins.push((thread.last_id, pin.clone()));
            if let Some(pin) = pin {
                thread.add(Kind::Pinned { id: thread.last_id, pin: Arc::new(pin) });
                self.place(thread.view(), thread.last_id, index);
            }
        }
    }

    /// Notes that an entry which the host does not have goes before the message at `index`.
    fn place(&mut self, view: &View, entry: EntryId, index: usize) {
        let at = self.spots.len() - self.trailing_system(view);
        let index = self.spots.get(at).map_or(index, |spot| spot.index);
        let kind = SpotKind::Added(Role::User, vec![entry.part(0)]);
        self.spots.insert(at, Spot { index, entry: Some(entry), kind });
        self.edits.forget_from(at);
    }

    /// How many of the last spots are system messages that nothing of the user's may follow.
    fn trailing_system(&self, view: &View) -> usize {
        let is_strict = !view.model().accepts.system_before_user;
        let is_system = |spot: &&Spot| matches!(spot.kind, SpotKind::Message(Role::System, _));
        self.spots.iter().rev().take_while(|spot| is_strict && is_system(spot)).count()
    }
}

/// What `ctxkit::manage` needs to bring back a stored state without reading all of the history.
#[doc(hidden)]
impl Importer {
    /// Adds these pins again as their ids come up.
    pub fn plan_pins(&mut self, pins: impl IntoIterator<Item = (EntryId, Option<Pin>)>) {
        self.planned.extend(pins);
    }

    /// Takes in `stretch` of the history. The messages before it that were not taken in are left
    /// out, but for the pins among them.
    pub fn extend_by(
        &mut self,
        thread: &mut Thread,
        history: &[impl HostMessage],
        stretch: Stretch,
    ) {
        if stretch.start > self.len {
            while let Some((id, _)) = self.planned.front().filter(|(id, _)| *id < stretch.entry) {
                thread.last_id = thread.last_id.max(id.previous());
                self.add_pins(thread, self.len);
            }
            thread.last_id = thread.last_id.max(stretch.entry.previous());
            self.len = stretch.start;
        }
        self.extend(thread, history.get(..stretch.end).unwrap_or(history));
    }

    /// The fewest messages from which the same `entry` is imported again.
    pub fn stretch_of(&self, entry: EntryId) -> Option<Stretch> {
        let after = self.exchanges.partition_point(|exchange| exchange.entry <= entry);
        let mut stretch = *self.exchanges.get(after.checked_sub(1)?)?;
        let spots = &self.spots[self.spots.partition_point(|spot| spot.index < stretch.start)..];
        let next = self.exchanges.get(after).map_or(self.len, |next| next.start);
        let within = spots.iter().take_while(|spot| spot.index < next);
        let own = within.filter(|spot| {
            matches!(spot.kind, SpotKind::Message(..)) && spot.entry.is_some_and(|id| id <= entry)
        });
        stretch.end = own.map(|spot| spot.index + 1).fold(stretch.end, usize::max);
        Some(stretch)
    }

    /// Places a pin that was added to the thread directly, after all the messages so far.
    pub fn adopt(&mut self, view: &View, pin: &Item) {
        self.pins.push((pin.id(), pin.pin().cloned()));
        self.place(view, pin.id(), self.len);
    }

    /// The pins that have been added or adopted.
    pub fn pins(&self) -> &[(EntryId, Option<Pin>)] {
        &self.pins
    }

    /// Forgets the planned pins whose ids have not come up: the history was cut short before them.
    pub fn drop_planned_pins(&mut self) {
        self.planned.clear();
    }

    /// The index before which a last message from the user's side can be added.
    pub fn end(&self, view: &View) -> usize {
        self.len - self.trailing_system(view)
    }

    /// Whether the messages so far would have been read otherwise if more had followed them.
    pub fn is_open(&self) -> bool {
        self.open_until.is_some_and(|last| self.len <= last)
    }

    /// The first entry of the messages from the one at `index` on.
    pub fn entry_from(&self, index: usize) -> Option<EntryId> {
        let spots = &self.spots[self.spots.partition_point(|spot| spot.index < index)..];
        let messages = spots.iter().filter(|spot| matches!(spot.kind, SpotKind::Message(..)));
        messages.filter_map(|spot| spot.entry).next()
    }

    /// Like [`edits`](Self::edits). Unless the view `has_changed` since the last call, only the
    /// edits of new messages are worked out.
    pub fn shared_edits(
        &mut self,
        view: &View,
        offset: usize,
        has_changed: bool,
    ) -> Arc<Vec<Edit>> {
        let mut cache = std::mem::take(&mut self.edits);
        let edits = cache.update(self, view, offset, has_changed);
        self.edits = cache;
        edits
    }
}

impl fmt::Debug for Importer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Importer").field("len", &self.len).finish_non_exhaustive()
    }
}
