mod builder;
mod calls;
mod notices;
mod preamble;
mod prepared;
mod requests;
mod setup;
mod wording;

use std::sync::Arc;

pub use builder::ConversationBuilder;
use ctxkit_assemble::{Draft, Editor, MemoryFiles, Trust, Workspace};
use ctxkit_compact::{Compaction, Engine};
use ctxkit_core::{Llm, Message, Model, Purpose, Role, Spending, Usage};
use ctxkit_thread::{EntryId, Thread};
use notices::Notices;
pub use prepared::Prepared;
pub(crate) use setup::Setup;
pub use wording::CallWording;

use crate::Error;

/// Holds the history for a program that runs its own loop. It adds a project's guidance, and keeps
/// each request valid and inside the context window.
///
/// The loop is [`prepare`](Self::prepare), call the model, [`record`](Self::record), and
/// [`answer`](Self::answer) each call. Only [`save`](Self::save) writes to a store. Dropping a
/// future never leaves half a change.
///
/// ```
/// use ctxkit::{Conversation, Limits, Reply, ToolCall};
///
/// # futures::executor::block_on(async {
/// let mut conversation = Conversation::builder_for(Limits::new(32_000)?).build()?;
/// conversation.say("Why is the build red?");
///
/// // Send `prepared.request()` to your model. Here it replies with a tool call.
/// let prepared = conversation.prepare().await?;
/// let reply = Reply::new([ToolCall::new("call_1", "read_log", "{}")]);
/// for call in conversation.record(prepared, reply)? {
///     conversation.answer(&call, "test login timed out")?;
/// }
///
/// // The next request has the question, the call and its result.
/// assert_eq!(conversation.prepare().await?.request().messages.len(), 3);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// # }).unwrap();
/// ```
#[derive(Clone, Debug)]
pub struct Conversation {
    pub(crate) setup: Setup,
    engine: Engine,
    /// The setup's workspace, with budgets that suit the model.
    workspace: Option<Workspace>,
    saved: usize,
    /// What replies and tools have spent. The engine counts the summaries.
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
        let said = workspace.say(self.engine.thread_mut(), draft);
        self.labels = said.labels;
        self.notices.found_only(said.diagnostics);
        said.entry
    }

    fn say_plainly(&mut self, mut draft: Draft) -> EntryId {
        let mut message = Message::new(Role::User, std::mem::take(&mut draft.blocks));
        if draft.attachments.is_empty() && draft.editor == Editor::default() {
            self.labels.clear();
            return self.engine.thread_mut().say(message);
        }
        // An empty workspace words the attachments, on a thread that takes its pins instead.
        let mut scratch = Thread::new(self.thread().view().limits());
        let said = Workspace::new(MemoryFiles::new(), Trust::Untrusted).say(&mut scratch, draft);
        self.labels = said.labels;
        self.notices.found_only(said.diagnostics);
        message.blocks.extend(scratch.view().user_messages().flat_map(|(_, it)| it).cloned());
        self.engine.thread_mut().say_about(message, scratch.view().touched().into_iter().cloned())
    }

    /// A short label for each thing that the last message attached or mentioned, to show the user.
    pub fn attached(&self) -> &[String] {
        &self.labels
    }

    /// Goes back to just before a message of the user's, and says another in its place.
    ///
    /// # Errors
    ///
    /// [`NoSuchMessage`](ctxkit_thread::ThreadError::NoSuchMessage), for any other entry.
    pub fn edit(&mut self, message: EntryId, instead: impl Into<Draft>) -> Result<EntryId, Error> {
        let before = self.thread().view().preamble().clone();
        self.engine.thread_mut().restore(message)?;
        self.refit_unless(&before);
        Ok(self.say(instead))
    }

    /// A conversation like this one, on a new thread that holds all before an entry, such
    /// as a message or a step, or with `None` the whole branch.
    ///
    /// # Errors
    ///
    /// [`NoSuchEntry`](ctxkit_thread::ThreadError::NoSuchEntry), if the branch has no such entry.
    pub fn fork(&self, at: Option<EntryId>) -> Result<Self, Error> {
        let thread = at.map_or_else(|| self.thread().fork(), |at| self.thread().fork_at(at))?;
        let mut fork = Self::on(thread, self.setup.clone())?;
        fork.refit_unless(self.thread().view().preamble());
        Ok(fork)
    }

    /// Summarizes now, keeping the newest step and a short tail. `focus` is what the summary should
    /// concentrate on.
    ///
    /// # Errors
    ///
    /// [`Summary`](ctxkit_compact::CompactError::Summary), if the summary fails or would be no
    /// smaller. The thread is then unchanged, and the attempt counts in [`usage`](Self::usage).
    pub async fn compact(&mut self, focus: Option<&str>) -> Result<Compaction, Error> {
        let compaction = self.engine.summarize(focus).await?;
        self.charge_for(&compaction);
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
            && self.saved < self.thread().position()
        {
            self.saved = store.save(self.thread(), self.saved).await?;
        }
        Ok(())
    }

    /// The thread.
    pub fn thread(&self) -> &Thread {
        self.engine.thread()
    }

    /// The thread, to [restore](Thread::restore), [interrupt](Thread::interrupt),
    /// [deny](Thread::deny), [pin](Thread::pin) or [note](Thread::note) on. To go on with another
    /// thread, build a conversation for it.
    pub fn thread_mut(&mut self) -> &mut Thread {
        self.engine.thread_mut()
    }

    /// The workspace, if there is one.
    pub fn workspace(&self) -> Option<&Workspace> {
        self.workspace.as_ref()
    }

    /// What replies, summaries and tools have spent since the conversation was built. A reply that
    /// reports nothing counts as we count it. [`Thread::spending`] covers the thread's whole life, by
    /// purpose and by model.
    pub fn usage(&self) -> Usage {
        let mut usage = self.usage;
        usage += self.engine.usage();
        usage
    }

    /// Logs what summaries cost, so that it is still known after a resume.
    fn charge_for(&mut self, compaction: &Compaction) {
        let mut spending = Spending::default();
        spending.add(Purpose::Summaries, self.setup.summary_model(), compaction.usage);
        self.engine.thread_mut().charge(spending);
    }

    fn on(thread: Thread, mut setup: Setup) -> Result<Self, Error> {
        let compactor = setup.compactor()?;
        Ok(Self {
            workspace: setup.fit_workspace(thread.view().limits()),
            setup,
            engine: Engine::new(thread, compactor),
            saved: 0,
            usage: Usage::default(),
            labels: Vec::new(),
            notices: Notices::default(),
            proposals: Vec::new(),
            to_forget: Vec::new(),
        })
    }
}
