mod builder;
mod calls;
mod notices;
mod preamble;
mod prepared;
mod recovery;
mod setup;
mod wording;

use std::sync::Arc;

pub use builder::ConversationBuilder;
use ctxkit_assemble::{Draft, Editor, MemoryFiles, Trust, Workspace};
use ctxkit_compact::{Backoff, Compaction, Compactor, Policy, Situation};
use ctxkit_core::{Block, Llm, Message, Model, Reply, Role, Usage};
use ctxkit_thread::{Call, EntryId, Thread};
use notices::Notices;
pub use prepared::Prepared;
pub(crate) use setup::Setup;
pub use wording::CallWording;

use crate::{Error, Overview};

/// A thread with its guidance and its compaction, for a host that has its own loop.
///
/// The loop is [`prepare`](Self::prepare), call the model, [`record`](Self::record), and
/// [`answer`](Self::answer) each call; the [crate's first example](crate) shows it. Only
/// [`save`](Self::save) writes to a store. If a future is dropped, the thread holds whole events.
#[derive(Clone, Debug)]
pub struct Conversation {
    pub(crate) setup: Setup,
    thread: Thread,
    backoff: Backoff,
    /// The setup's workspace, with budgets that suit the model.
    workspace: Option<Workspace>,
    saved: usize,
    usage: Usage,
    labels: Vec<String>,
    pub(crate) notices: Notices,
    proposals: Vec<String>,
    to_forget: Vec<u64>,
}

impl Conversation {
    /// Starts a conversation for `llm`, which is called for summaries and nothing else.
    pub fn builder(llm: impl Llm + 'static) -> ConversationBuilder {
        ConversationBuilder::new(llm.model().clone(), Some(Arc::new(llm)))
    }

    /// Starts a conversation for a model that ctxkit does not call. Its summaries are digests,
    /// unless it is given a [summarizer](ConversationBuilder::summarizer).
    pub fn builder_for(model: impl Into<Model>) -> ConversationBuilder {
        ConversationBuilder::new(model.into(), None)
    }

    /// Adds a message of the user's, with what it attaches and mentions, and reads the rules again.
    /// If calls are pending, it will follow their results. Without a workspace no mention is
    /// expanded.
    pub fn say(&mut self, draft: impl Into<Draft>) -> EntryId {
        let Some(workspace) = &self.workspace else { return self.say_plainly(draft.into()) };
        let said = workspace.say(&mut self.thread, draft);
        self.labels = said.labels;
        self.notices.found_only(said.diagnostics);
        said.entry
    }

    fn say_plainly(&mut self, mut draft: Draft) -> EntryId {
        let mut message = Message::new(Role::User, std::mem::take(&mut draft.blocks));
        if draft.attachments.is_empty() && draft.editor == Editor::default() {
            self.labels.clear();
            return self.thread.say(message);
        }
        // An empty workspace words the attachments, on a thread that takes its pins instead.
        let mut scratch = Thread::new(self.thread.view().limits());
        let said = Workspace::new(MemoryFiles::new(), Trust::Untrusted).say(&mut scratch, draft);
        self.labels = said.labels;
        self.notices.found_only(said.diagnostics);
        message.blocks.extend(scratch.view().user_messages().flat_map(|(_, it)| it).cloned());
        self.thread.say_about(message, scratch.view().touched().into_iter().cloned())
    }

    /// The label of the card for each thing that the last message attached or mentioned.
    pub fn attached(&self) -> &[String] {
        &self.labels
    }

    /// Compacts the thread as far as its strategy wants, and returns the next request.
    ///
    /// # Errors
    ///
    /// [`Pending`](ctxkit_thread::ThreadError::Pending) while calls await their results, and
    /// [`CannotFit`](ctxkit_compact::CompactError::CannotFit), which names what is too large.
    pub async fn prepare(&mut self) -> Result<Prepared, Error> {
        self.prepare_in(Situation::default()).await
    }

    /// Like [`prepare`](Self::prepare), after a pause or with transient text: a reminder or the
    /// time, which is counted and sent once but never logged.
    ///
    /// # Errors
    ///
    /// Those of [`prepare`](Self::prepare).
    pub async fn prepare_in(&mut self, situation: Situation) -> Result<Prepared, Error> {
        self.thread.view().request()?;
        self.thread.prompt();
        self.notices.repaired(self.thread.view().repairs());
        let compaction = self.fit(&situation).await?;

        let view = self.thread.view();
        let transient = situation.transient().filter(|text| !text.trim().is_empty()).cloned();
        let count = |text| view.counter().block(&Block::Text(text));
        let transient_count = transient.clone().map(count).unwrap_or_default();
        let mut request = view.request()?;
        let (repairs, diagnostics) = self.notices.take();
        let overview =
            Overview { repairs, diagnostics, ..Overview::new(view, transient_count, compaction) };
        (request.transient, request.max_output) = (transient, Some(overview.max_output()));
        let made_at = (self.thread.id().clone(), self.thread.position());
        Ok(Prepared { request, overview, made_at, transient: transient_count })
    }

    async fn fit(&mut self, situation: &Situation) -> Result<Compaction, Error> {
        let mut compactor = self.setup.compactor()?.with_backoff(self.backoff);
        let fitted = compactor.fit(&mut self.thread, situation.clone()).await;
        self.backoff = compactor.backoff();
        self.usage += compactor.usage();
        let compaction = fitted?;

        // A strategy may have dropped all that followed a reply. If the note then has no room,
        // a compactor that removes nothing says so.
        self.thread.prompt();
        if !situation.fits(self.thread.view()) {
            Compactor::new(Policy::off())?.fit(&mut self.thread, situation.clone()).await?;
        }
        Ok(compaction)
    }

    /// Adds the model's reply to a prepared request, and returns the calls to run.
    ///
    /// The last call of a reply that was cut off, and every call of a refusal, is not among them:
    /// it gets an error result at once.
    ///
    /// # Errors
    ///
    /// [`Stale`](Error::Stale), if the thread has changed since the request was prepared.
    pub fn record(&mut self, prepared: Prepared, reply: Reply) -> Result<Vec<Call>, Error> {
        let Prepared { request, overview, made_at: (id, position), transient } = prepared;
        if (&id, position) != (self.thread.id(), self.thread.position()) {
            return Err(Error::Stale);
        }
        // While the request shares the view's messages, adding one would copy their list.
        drop(request);
        let (reported, before) = (reply.usage, self.thread.view().count());
        let stop = reply.stop.clone();
        let calls = self.thread.reply_after(reply, transient)?;
        let estimated = || Usage::new(overview.size, self.thread.view().count() - before);
        self.usage += reported.unwrap_or_else(estimated);
        self.close_cut_off(calls, &stop)
    }

    /// Goes back to just before a message of the user's, and says another in its place.
    ///
    /// # Errors
    ///
    /// [`NoSuchMessage`](ctxkit_thread::ThreadError::NoSuchMessage), for any other entry.
    pub fn edit(&mut self, message: EntryId, instead: impl Into<Draft>) -> Result<EntryId, Error> {
        let before = self.thread.view().preamble().clone();
        self.thread.restore(message)?;
        self.refit_unless(&before);
        Ok(self.say(instead))
    }

    /// A conversation like this one, on a new thread that holds all before a message of the
    /// user's, or with `None` the whole branch.
    ///
    /// # Errors
    ///
    /// [`NoSuchMessage`](ctxkit_thread::ThreadError::NoSuchMessage), for any other entry.
    pub fn fork(&self, at: Option<EntryId>) -> Result<Self, Error> {
        let thread = at.map_or_else(|| self.thread.fork(), |at| self.thread.fork_at(at))?;
        let mut fork = Self::on(thread, self.setup.clone())?;
        fork.refit_unless(self.thread.view().preamble());
        Ok(fork)
    }

    /// Summarizes now, keeping the newest step and a short tail. `focus` is what the summary should
    /// dwell on.
    ///
    /// # Errors
    ///
    /// [`Summary`](ctxkit_compact::CompactError::Summary), if the summary fails or would be no
    /// smaller. The thread is then unchanged, and the attempt counts in [`usage`](Self::usage).
    pub async fn compact(&mut self, focus: Option<&str>) -> Result<Compaction, Error> {
        let mut compactor = self.setup.compactor()?;
        let summarized = compactor.summarize(&mut self.thread, focus).await;
        self.usage += compactor.usage();
        let compaction = summarized?;
        self.backoff = Backoff::default();
        Ok(compaction)
    }

    /// Stores what is not stored yet. After a failure it can be called again. With no
    /// [store](ConversationBuilder::store) it does nothing.
    ///
    /// # Errors
    ///
    /// [`Conflict`](ctxkit_thread::StoreError::Conflict), if another writer was first.
    pub async fn save(&mut self) -> Result<(), Error> {
        if let Some(store) = &self.setup.store
            && self.saved < self.thread.position()
        {
            self.saved = store.save(&self.thread, self.saved).await?;
        }
        Ok(())
    }

    /// The thread.
    pub fn thread(&self) -> &Thread {
        &self.thread
    }

    /// The thread, to [restore](Thread::restore), [interrupt](Thread::interrupt),
    /// [deny](Thread::deny), [pin](Thread::pin) or [note](Thread::note) on. To go on with another
    /// thread, build a conversation for it.
    pub fn thread_mut(&mut self) -> &mut Thread {
        &mut self.thread
    }

    /// The workspace, if there is one.
    pub fn workspace(&self) -> Option<&Workspace> {
        self.workspace.as_ref()
    }

    /// What replies, summaries and tools have spent since the conversation was built. A reply that
    /// reports nothing counts as we count it.
    pub fn usage(&self) -> Usage {
        self.usage
    }

    fn on(thread: Thread, mut setup: Setup) -> Result<Self, Error> {
        setup.strategy.check()?;
        Ok(Self {
            backoff: Backoff::default(),
            workspace: setup.fit_workspace(thread.view().limits()),
            setup,
            thread,
            saved: 0,
            usage: Usage::default(),
            labels: Vec::new(),
            notices: Notices::default(),
            proposals: Vec::new(),
            to_forget: Vec::new(),
        })
    }
}
