mod internals;

use std::sync::Arc;

use ctxkit_core::{
    Block, Content, Estimate, Message, Model, Pin, Reply, TokenCounter, Tokens, ToolOutput, Touch,
    internal::is_blank,
};
pub use internals::ThreadInternals;

use crate::{
    Call, Change, Clock, Entry, EntryId, Event, Labels, Origin, PolicyInfo, Preamble, ThreadError,
    ThreadId, View,
    attribution::LeadUp,
    entry,
    event::{self, Answered, Header, Kind, Outcome, Words},
    log::Log,
};

const MAX_TITLE_CHARS: usize = 80;

/// A conversation between a user, a model and its tools, as a log that only grows.
///
/// Its [`View`] is what the model would read next. Clearing, summarizing and going back change the
/// view, and the log keeps the originals. A method that fails leaves the thread as it was. A clone
/// is a snapshot that shares the log and all text.
///
/// ```
/// use ctxkit_core::{Limits, Reply};
/// use ctxkit_thread::Thread;
///
/// let mut thread = Thread::new(Limits::new(32_000)?);
/// let question = thread.say("What is in src?");
/// thread.reply(Reply::new(["One file."]))?;
///
/// // The view goes back to the new question, and the log keeps the old branch.
/// thread.edit(question, "What is in tests?")?;
/// assert_eq!(thread.view().request()?.messages.len(), 1);
/// assert_eq!(thread.branches().len(), 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Thread {
    pub(crate) header: Arc<Header>,
    pub(crate) log: Log,
    pub(crate) view: View,
    title: Option<Arc<str>>,
    pub(crate) labels: Arc<Labels>,
    pub(crate) policy: Option<Arc<PolicyInfo>>,
    pub(crate) clock: Option<Clock>,
    pub(crate) last_id: EntryId,
    /// Whether counting and rendering wait for the end of a [batch](ThreadInternals::batch).
    is_batching: bool,
}

impl Thread {
    /// Rebuilds a thread from its [`events`](Self::events). It is counted by [`Estimate`].
    ///
    /// # Errors
    ///
    /// [`Damaged`](ThreadError::Damaged), if they could not have come from a thread.
    pub fn from_events(events: impl IntoIterator<Item = Event>) -> Result<Self, ThreadError> {
        let mut events = events.into_iter();
        let damaged =
            |position, cause: &str| ThreadError::Damaged { position, cause: cause.into() };
        let Some(Event { kind: Kind::Started(header), .. }) = events.next() else {
            return Err(damaged(0, "it does not start a thread"));
        };
        let mut thread = Self::started(header, Arc::new(Estimate));
        for (position, event) in (1..).zip(events) {
            match event.kind {
                Kind::Started(_) => return Err(damaged(position, "it starts a second thread")),
                Kind::Moved { to } if to >= position => {
                    return Err(damaged(position, "it goes on from a later event"));
                }
                _ if event.kind.entry().is_some_and(|id| id <= thread.last_id) => {
                    return Err(damaged(position, "its id does not rise"));
                }
                _ => thread.log_event(event),
            }
        }
        thread.view = thread.view_at(thread.log.len() - 1)?;
        Ok(thread)
    }

    pub(crate) fn started(header: Arc<Header>, counter: Arc<dyn TokenCounter>) -> Self {
        let (mut log, mut view) = (Log::default(), View::new(&header, counter));
        log.push(Event { kind: Kind::Started(header.clone()), at: None });
        view.settle();
        Self {
            header,
            log,
            view,
            title: None,
            labels: Arc::default(),
            policy: None,
            clock: None,
            last_id: EntryId::SUMMARY,
            is_batching: false,
        }
    }

    /// Folds the branch that ends at the event `tip`. Only what stays in the view is counted.
    pub(crate) fn view_at(&self, tip: usize) -> Result<View, ThreadError> {
        let mut view = View::new(&self.header, self.view.counter().clone());
        for (position, kind) in self.log.path_to(tip) {
            let damaged =
                |cause: ThreadError| ThreadError::Damaged { position, cause: cause.to_string() };
            view.fold(kind).map_err(damaged)?;
        }
        view.settle();
        Ok(view)
    }

    /// Its id.
    pub fn id(&self) -> &ThreadId {
        &self.header.id
    }

    /// Its title: the one that was set, or the start of the first message.
    pub fn title(&self) -> Option<&str> {
        self.title.as_deref()
    }

    /// The thread that it came from, if any.
    pub fn origin(&self) -> Option<&Origin> {
        self.header.origin.as_ref()
    }

    /// What the model would read next.
    pub fn view(&self) -> &View {
        &self.view
    }

    /// How many events the log has. Every change raises it.
    pub fn position(&self) -> usize {
        self.log.len()
    }

    /// The events of the log from `position` on, abandoned branches included.
    pub fn events(&self, position: usize) -> impl Iterator<Item = &Event> {
        self.log.since(position)
    }

    /// The entries of the current branch as they were logged, newest first. That includes those
    /// that have left the view.
    pub fn history(&self) -> impl Iterator<Item = Entry> {
        entry::gather(self.log.back().map(|(_, kind)| kind))
    }

    /// Adds a message of the user's. If calls are pending, it will follow their results.
    pub fn say(&mut self, message: impl Into<Message>) -> EntryId {
        self.say_about(message, [])
    }

    /// Like [`say`](Self::say), for a message that mentions or attaches files.
    pub fn say_about(
        &mut self,
        message: impl Into<Message>,
        touched: impl IntoIterator<Item = Touch>,
    ) -> EntryId {
        let message = message.into();
        if self.title.is_none() {
            let mut lines = message.blocks.iter().filter_map(Block::as_text).flat_map(str::lines);
            if let Some(line) = lines.find(|line| !is_blank(line)) {
                self.set_title(line);
            }
        }
        self.add_words(Kind::Said, message, touched.into_iter().collect())
    }

    /// Adds your program's own text in the user's role, such as a notification. It does not take
    /// the place of the user's latest message.
    pub fn note(&mut self, message: impl Into<Message>) -> EntryId {
        self.add_words(Kind::Noted, message.into(), Box::default())
    }

    /// Adds a note that asks the model to go on, if the view ends with its reply. Providers reject
    /// such a request, or take it as a reply to finish.
    pub fn prompt(&mut self) {
        if self.view.ends_with_reply() && self.view.check_answered().is_ok() {
            self.note(Message::user(self.view.wording().go_on.clone()));
        }
    }

    fn add_words(
        &mut self,
        kind: fn(Arc<Words>) -> Kind,
        message: Message,
        touched: Box<[Touch]>,
    ) -> EntryId {
        let id = self.last_id.next();
        let words = Words { id, blocks: message.blocks.into(), touched, is_instruction: false };
        self.add(kind(Arc::new(words)));
        id
    }

    /// Adds a version of a pin at the end of the context, unless the model can already read that
    /// very text under its key.
    pub fn pin(&mut self, pin: Pin) -> Option<EntryId> {
        let is_same = |newest: &Pin| newest.text == pin.text && newest.state == pin.state;
        if self.view.pin(&pin.key).is_some_and(is_same) {
            return None;
        }
        let id = self.last_id.next();
        self.add(Kind::Pinned { id, pin: Arc::new(pin) });
        Some(id)
    }

    /// Adds the model's reply to the view's request, and returns its calls.
    ///
    /// # Errors
    ///
    /// [`Pending`](ThreadError::Pending), if earlier calls await a result.
    pub fn reply(&mut self, reply: Reply) -> Result<Vec<Call>, ThreadError> {
        self.reply_after(reply, Tokens::ZERO, LeadUp::default())
    }

    /// Gives a call its result, adds the pins among its effects, and records what it spent.
    ///
    /// # Errors
    ///
    /// [`NotPending`](ThreadError::NotPending), if the call has a result or is on another branch.
    pub fn answer(
        &mut self,
        call: &Call,
        output: impl Into<ToolOutput>,
    ) -> Result<(), ThreadError> {
        let ToolOutput { content, is_error, effects, .. } = output.into();
        let outcome = if is_error { Outcome::Failed } else { Outcome::Succeeded };
        self.close(call, outcome, content.into(), effects.touched.into())?;
        for pin in effects.pins {
            self.pin(pin);
        }
        self.charge_for_tool(effects.usage, effects.spending);
        Ok(())
    }

    /// Closes a call that was not allowed to run. The model reads the reason.
    ///
    /// # Errors
    ///
    /// [`NotPending`](ThreadError::NotPending), if the call has a result or is on another branch.
    pub fn deny(&mut self, call: &Call, reason: &str) -> Result<(), ThreadError> {
        let text = format!("{} {reason}", self.view.wording().denied);
        self.close(call, Outcome::Denied, [text.trim_end().into()].into(), Box::default())
    }

    /// Closes every pending call as interrupted, and returns them.
    pub fn interrupt(&mut self) -> Vec<Call> {
        let content: Arc<[Content]> = [self.view.wording().interrupted.clone().into()].into();
        let mut calls = self.view.pending();
        calls.retain(|call| {
            self.close(call, Outcome::Interrupted, content.clone(), Box::default()).is_ok()
        });
        calls
    }

    fn close(
        &mut self,
        call: &Call,
        outcome: Outcome,
        content: Arc<[Content]>,
        touched: Box<[Touch]>,
    ) -> Result<(), ThreadError> {
        // A fork numbers its later entries as its source does, so the slot alone proves nothing.
        if !self.view.awaits(call) {
            return Err(ThreadError::NotPending(call.slot()));
        }
        let answered = Answered { slot: call.slot(), outcome, content, touched };
        self.try_add(Kind::Answered(Arc::new(answered)))
    }

    /// Changes what the view shows: all of the changes, or none.
    ///
    /// If they reach into what was already sent, this is a *rewrite*. Superseded pins then leave
    /// too, and so does bound reasoning after the first change.
    ///
    /// # Errors
    ///
    /// [`Refused`](ThreadError::Refused), with the rule that a change breaks.
    pub fn change(&mut self, changes: impl IntoIterator<Item = Change>) -> Result<(), ThreadError> {
        let changes: Arc<[Change]> = changes.into_iter().collect();
        if changes.is_empty() {
            Ok(())
        } else {
            self.try_add(Kind::Changed { changes, cause: None })
        }
    }

    /// Replaces the preamble, unless it is the same. After the first reply this is a rewrite; to
    /// keep the cache, [`pin`](Self::pin) the new text under its old key instead.
    ///
    /// # Errors
    ///
    /// [`InvalidTool`](ThreadError::InvalidTool), for a definition that a provider would reject.
    pub fn set_preamble(&mut self, preamble: Preamble) -> Result<(), ThreadError> {
        let is_current = |pin: &Pin| {
            self.view.pin(&pin.key).is_some_and(|newest| preamble.pins.contains(newest))
        };
        if preamble != *self.view.preamble() || !preamble.pins.iter().all(is_current) {
            self.try_add(Kind::PreambleSet(Arc::new(preamble)))?;
        }
        Ok(())
    }

    /// Goes on with another model, unless it is the same. This is a rewrite: the gauge starts
    /// afresh, and other models' reasoning is withheld for as long as this one is in use.
    pub fn set_model(&mut self, model: impl Into<Model>) {
        let model = event::as_stored(model.into());
        if model != *self.view.model() {
            self.add(Kind::ModelSet(Arc::new(model)));
        }
    }

    /// Sets the title, as one line of at most 80 characters, unless that is blank or the same.
    pub fn set_title(&mut self, title: &str) {
        let line = title.chars().map(|c| if c.is_control() { ' ' } else { c });
        let line: String = line.skip_while(|c| c.is_whitespace()).take(MAX_TITLE_CHARS).collect();
        let title = line.trim_end();
        if !is_blank(title) && self.title() != Some(title) {
            self.add(Kind::Titled { title: title.into() });
        }
    }

    /// Has each event from now on record its time. A clock is not part of the log.
    pub fn set_clock(&mut self, clock: Clock) {
        self.clock = Some(clock);
    }

    /// Counts the view anew with `counter`. A counter is not part of the log.
    pub fn set_counter(&mut self, counter: Arc<dyn TokenCounter>) {
        self.view.set_counter(counter);
    }

    /// Appends an event that no view refuses.
    pub(crate) fn add(&mut self, kind: Kind) {
        let added = self.try_add(kind);
        debug_assert_eq!(added, Ok(()));
    }

    pub(crate) fn try_add(&mut self, kind: Kind) -> Result<(), ThreadError> {
        self.view.fold(&kind)?;
        if !self.is_batching {
            self.view.settle();
        }
        self.log(kind);
        Ok(())
    }

    pub(crate) fn log(&mut self, kind: Kind) {
        self.log_event(Event { kind, at: self.clock.as_ref().and_then(Clock::millis) });
    }

    pub(crate) fn log_event(&mut self, event: Event) {
        self.last_id = event.kind.entry().unwrap_or(self.last_id);
        match &event.kind {
            Kind::Titled { title } => self.title = Some(title.clone()),
            Kind::Labelled { labels } => self.labels = labels.clone(),
            Kind::PolicySet(policy) => self.policy = Some(policy.clone()),
            _ => {}
        }
        self.log.push(event);
    }
}
