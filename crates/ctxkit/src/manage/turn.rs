//! One call of `manage`: brings the mirror up to date, runs the engine, and records what it did.

use std::{borrow::Cow, mem, sync::Arc};

use ctxkit_compact::{Action, CompactError, Engine, Next, Ready, Recall};
use ctxkit_core::{
    Accepts, Edit, HostMessage, Message, Model, Role, Tool as _, ToolContext, ToolOutput,
    internal::fingerprint::Fingerprint,
};
use ctxkit_thread::{
    Change, EntryId, EntryKind, Repair, Thread,
    internal::{Gauge, ThreadInternals as _, ViewInternals as _},
};

use super::{
    ManageSettings, ManageState, Managed, guidance,
    marks::Prefixes,
    mirror::{Depth, Mirror, Source},
    record::Record,
};
use crate::{Error, Overview, assemble::Diagnostic};

pub(super) struct Turn<'a, M> {
    /// The system messages that open the history. They are the preamble, and no edit names them.
    leading: Vec<Message>,
    /// The messages after them.
    history: &'a [M],
    prefixes: Prefixes,
    model: Cow<'a, Model>,
    settings: &'a ManageSettings,
    preamble: Fingerprint,
}

/// A mirror that has caught up with the history.
struct Caught {
    mirror: Mirror,
    /// How many events its thread had before anything was changed for this request.
    position: usize,
    is_rewrite: bool,
    repairs: Vec<Repair>,
    diagnostics: Vec<Diagnostic>,
    /// The reply to the last request, if the history has it.
    reply: Option<EntryId>,
}

impl<'a, M: HostMessage> Turn<'a, M> {
    pub(super) fn new(history: &'a [M], settings: &'a ManageSettings) -> Self {
        let leading = history.iter().map(M::read).take_while(|it| it.role == Role::System);
        let leading: Vec<_> = leading.collect();
        let history = &history[leading.len()..];
        let mut model = Cow::Borrowed(&settings.model);
        if model.accepts == Accepts::COMMON && M::ACCEPTS != Accepts::COMMON {
            model.to_mut().accepts = M::ACCEPTS;
        }
        let prefixes = Prefixes::of(history, |message, chain| message.fingerprint(chain));
        let preamble = settings.preamble_hash(&leading);
        Self { leading, history, prefixes, model, settings, preamble }
    }

    pub(super) async fn manage(self, state: &mut ManageState) -> Result<Managed, Error> {
        self.migrate(state)?;
        let situation = mem::take(&mut state.situation).with_prefill();
        state.last_transient = situation.transient().cloned();
        // A mirror in memory is extended in place. Any other way can drop what the record holds,
        // and works on a copy, so that an error leaves the record as it was.
        let mut depth = Depth::InView;
        loop {
            let kept = state.mirror.take().filter(|mirror| self.continues(mirror, &state.record));
            let mut copy = kept.is_none().then(|| state.record.clone());
            let record = copy.as_mut().unwrap_or(&mut state.record);
            let mut caught = self.catch_up(kept, record, depth)?;

            let compactor = self.settings.compactor()?.with_memory(record.memory.clone());
            let mut engine = Engine::new(&mut caught.mirror.thread, compactor);
            engine.record_imported(caught.reply);
            let ready = match caught.mirror.depth {
                Depth::Whole => engine.prepare(&situation).await,
                Depth::InView => match engine.next_request(&situation) {
                    Ok(Next::Send(it)) if !it.compaction.actions.iter().any(Action::is_summary) => {
                        Ok(*it)
                    }
                    Err(error @ CompactError::Thread(_)) => Err(error),
                    // A summary draws on all of the past.
                    _ => {
                        depth = Depth::Whole;
                        continue;
                    }
                },
            };
            record.memory = engine.into_parts().1.into_memory();
            let ready = match ready {
                Ok(ready) => ready,
                Err(error) => {
                    state.record.memory = record.memory.clone();
                    return Err(error.into());
                }
            };
            let (managed, mirror) = self.commit(caught, ready, record)?;
            state.mirror = Some(mirror);
            if let Some(record) = copy {
                state.record = record;
            }
            return Ok(managed);
        }
    }

    /// The thread of the whole history, with all that is in force.
    fn whole_thread(&self, state: &mut ManageState) -> Result<Thread, Error> {
        self.migrate(state)?;
        let mut record = state.record.clone();
        Ok(self.restore(&mut record, Depth::Whole)?.0.thread)
    }

    fn source(&self) -> Source<'_, M> {
        let preamble = self.settings.preamble(&self.leading);
        Source { history: self.history, model: &self.model, preamble, settings: self.settings }
    }

    fn migrate(&self, state: &mut ManageState) -> Result<(), Error> {
        if let Some(old) = &state.unmigrated {
            let memory = mem::take(&mut state.record.memory);
            state.record = old.migrate(&self.source(), &self.prefixes, memory)?;
            state.record.preamble = self.preamble;
            state.unmigrated = None;
        }
        Ok(())
    }

    /// Whether the history only adds to what `mirror` has read, under the same settings.
    fn continues(&self, mirror: &Mirror, record: &Record) -> bool {
        record.known(&self.prefixes) == record.last_len()
            && record.preamble == self.preamble
            && !mirror.importer.is_open()
            && *mirror.thread.view().model() == *self.model
    }

    /// A new mirror, and the first entry of which a change had to be undone.
    fn restore(
        &self,
        record: &mut Record,
        depth: Depth,
    ) -> Result<(Mirror, Option<EntryId>), Error> {
        let lost_summary = record.summary.take_if(|it| !self.prefixes.has(it.span)).is_some();
        let known = record.known(&self.prefixes);
        let (mirror, undone) = Mirror::restored(&self.source(), record, known, depth)?;
        Ok((mirror, lost_summary.then_some(EntryId::SUMMARY).or(undone)))
    }

    fn catch_up(
        &self,
        kept: Option<Mirror>,
        record: &mut Record,
        depth: Depth,
    ) -> Result<Caught, Error> {
        let (known, last_len) = (record.known(&self.prefixes), record.last_len());
        let has_new_preamble = record.model.is_some() && record.preamble != self.preamble;
        let has_new_model = record.model.as_ref().is_some_and(|id| *id != self.model.id);
        if has_new_model {
            record.gauge = Gauge::default();
            record.memory.change_model();
        }
        let (mut mirror, undone) = match kept {
            Some(mut mirror) => {
                if !Arc::ptr_eq(mirror.thread.view().counter(), &self.settings.counter) {
                    mirror.thread.set_counter(self.settings.counter.clone());
                }
                mirror.importer.extend(&mut mirror.thread, self.history);
                mirror.thread.set_gauge(record.gauge);
                (mirror, None)
            }
            None => self.restore(record, depth)?,
        };
        let (position, first_new) = (mirror.thread.position(), mirror.importer.entry_from(known));

        // Reasoning that is bound to its prefix fails after anything in that prefix has changed.
        let has_new_ending = known < last_len || record.memory.sent_transient();
        let changed = [
            has_new_preamble.then_some(EntryId::SUMMARY),
            first_new.filter(|_| has_new_ending),
            undone,
        ];
        let unbound = changed.into_iter().flatten().filter(|_| self.model.limits.binds_reasoning());
        let stale = unbound.chain(has_new_model.then_some(EntryId::SUMMARY)).min();
        mirror.thread.change(stale.map(Change::DropReasoning))?;
        let diagnostics = guidance::add(&mut mirror, self.settings, first_new);

        let view = mirror.thread.view();
        let repairs =
            first_new.map(|first| mirror.importer.repairs(view, first)).unwrap_or_default();
        let is_step = |id: &EntryId| view.item(*id).is_some_and(|it| it.kind() == EntryKind::Step);
        let reply = first_new.filter(|id| known + 1 >= last_len && is_step(id));
        let is_rewrite = known < last_len || has_new_preamble || undone.is_some();
        Ok(Caught { mirror, position, is_rewrite, repairs, diagnostics, reply })
    }

    /// Records the request. The next one can build on the mirror that is returned.
    fn commit(
        &self,
        caught: Caught,
        ready: Ready,
        record: &mut Record,
    ) -> Result<(Managed, Mirror), Error> {
        let Caught { mut mirror, position, is_rewrite, repairs, diagnostics, reply } = caught;
        let Ready { request, transient, compaction, job, .. } = ready;
        let mut overview = Overview::new(mirror.thread.view(), transient, compaction);
        overview.is_rewrite |= is_rewrite || record.was_rewrite && reply.is_none();
        record.was_rewrite = overview.is_rewrite;
        (overview.repairs, overview.diagnostics) = (repairs, diagnostics);

        let len = self.history.len();
        record.mark(&self.prefixes, len);
        (record.model, record.preamble) = (Some(self.model.id.clone()), self.preamble);
        record.gauge = *mirror.thread.view().gauge();
        let is_pinned = mirror.importer.pins().len() > record.pins.len();
        record.pins.extend_from_slice(&mirror.importer.pins()[record.pins.len()..]);
        let changes: Vec<_> = mirror.thread.events(position).flat_map(|it| it.changes()).collect();
        let has_changed = !changes.is_empty();
        if (has_changed || is_rewrite || is_pinned)
            && record.note(changes, mirror.thread.view(), &mirror.importer, &self.prefixes, len)
        {
            mirror = self.restore(record, mirror.depth)?.0;
        }

        let (view, offset) = (mirror.thread.view(), self.leading.len());
        let mut edits = mirror.importer.shared_edits(view, offset, has_changed);
        if let Some(text) = request.transient {
            let (before, message) = (offset + mirror.importer.end(view), Message::user(text));
            let edits = Arc::make_mut(&mut edits);
            let later = edits.iter().rev().take_while(|edit| follows(edit, before)).count();
            edits.insert(edits.len() - later, Edit::Insert { before, message });
        }
        Ok((Managed { edits, overview, job }, mirror))
    }
}

/// Whether `edit` belongs after a message from the user's side that is added at `index`.
fn follows(edit: &Edit, index: usize) -> bool {
    match edit {
        Edit::Remove(range) => range.start >= index,
        Edit::Block { message, .. } => *message >= index,
        Edit::Insert { before, .. } => *before > index,
        _ => true,
    }
}

impl ManageState {
    /// Answers a call of the [`Recall`] tool, which reads or searches what has left the window.
    ///
    /// # Errors
    ///
    /// If the history cannot be read. Bad arguments give an error output for the model instead.
    pub async fn recall<M: HostMessage>(
        &mut self,
        history: &[M],
        settings: &ManageSettings,
        arguments: &str,
    ) -> Result<ToolOutput, Error> {
        let thread = Turn::new(history, settings).whole_thread(self)?;
        let context = ToolContext::default().with(thread);
        Ok(Recall::new(&settings.wording).call(arguments, context).await)
    }
}
