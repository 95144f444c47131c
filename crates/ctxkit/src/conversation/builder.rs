use std::sync::Arc;

use ctxkit_assemble::{Memories, MemoryFiles, Trust, Workspace};
use ctxkit_compact::{CompactWording, Strategy, Summarizer};
use ctxkit_core::{Llm, Model, TokenCounter, Tool, ToolSpec, TouchKind};
use ctxkit_thread::{Clock, Loaded, Thread, ThreadStore};

use super::{CallWording, Conversation, Setup};
use crate::Error;

/// Starts a [`Conversation`].
#[derive(Clone, Debug)]
#[must_use]
pub struct ConversationBuilder {
    pub(crate) setup: Setup,
    model: Model,
    memories: Option<Memories>,
    /// A thread to go on with, and how much of it is stored.
    thread: Option<(Thread, usize)>,
}

impl ConversationBuilder {
    pub(super) fn new(model: Model, llm: Option<Arc<dyn Llm>>) -> Self {
        Self { setup: Setup::new(llm), model, memories: None, thread: None }
    }

    /// Sets the system prompt.
    pub fn system(mut self, text: impl Into<Arc<str>>) -> Self {
        self.setup.system = Some(text.into());
        self
    }

    /// Offers tools that the host runs itself.
    pub fn tools(mut self, specs: impl IntoIterator<Item = ToolSpec>) -> Self {
        self.setup.specs.extend(specs);
        self
    }

    /// Offers a tool whose calls the conversation can [serve](Conversation::serve), such as
    /// [`Recall`](ctxkit_compact::Recall).
    pub fn tool(mut self, tool: impl Tool + 'static) -> Self {
        self.setup.tools.push(Arc::new(tool));
        self
    }

    /// Says that an argument of a tool is a path, or a list of them, so that scoped rules and
    /// summaries know of the files. A tool that reports its own needs no such entry.
    pub fn path_argument(mut self, tool: &str, argument: &str, kind: TouchKind) -> Self {
        self.setup.paths.insert(tool, argument, kind);
        self
    }

    /// Brings in a project's guidance, and expands mentions of its files. If it has skills or
    /// memories, their tools are offered too, to be [served](Conversation::serve).
    pub fn workspace(mut self, workspace: Workspace) -> Self {
        self.setup.workspace = Some(workspace);
        self
    }

    /// Shows these memories to the model and offers it the `remember` tool, with or without a
    /// [workspace](Self::workspace). They replace any that the workspace has.
    pub fn memories(self, memories: Memories) -> Self {
        Self { memories: Some(memories), ..self }
    }

    /// Compacts by this, not by the default [`Policy`](crate::Policy).
    pub fn strategy(mut self, strategy: impl Strategy + 'static) -> Self {
        self.setup.strategy = Arc::new(strategy);
        self
    }

    /// Has summaries written by this, not by the conversation's own model.
    pub fn summarizer(mut self, summarizer: impl Summarizer + 'static) -> Self {
        self.setup.summarizer = Some(Arc::new(summarizer));
        self
    }

    /// Lets requests go on while a summary is written. You then run each
    /// [job](crate::Prepared::take_job) yourself.
    pub fn background_summaries(mut self) -> Self {
        self.setup.is_background = true;
        self
    }

    /// Puts the arguments and results of the calls that it serves into their `tracing` spans. By
    /// default spans hold no content, since it can be private and large.
    pub fn trace_content(mut self) -> Self {
        self.setup.traces_content = true;
        self
    }

    /// Uses other words for placeholders and summaries.
    pub fn wording(mut self, wording: CompactWording) -> Self {
        self.setup.wording = Arc::new(wording);
        self
    }

    /// Uses other words for the results of calls that no tool answered.
    pub fn call_wording(mut self, wording: CallWording) -> Self {
        self.setup.call_wording = wording;
        self
    }

    /// Counts with this, not with [`Estimate`](ctxkit_core::Estimate).
    pub fn counter(mut self, counter: impl TokenCounter + 'static) -> Self {
        self.setup.counter = Some(Arc::new(counter));
        self
    }

    /// Has the thread record the time of each event. By default it records none.
    pub fn clock(mut self, clock: Clock) -> Self {
        self.setup.clock = Some(clock);
        self
    }

    /// Sets where [`save`](Conversation::save) writes.
    pub fn store(mut self, store: impl ThreadStore + 'static) -> Self {
        self.setup.store = Some(Arc::new(store));
        self
    }

    /// Goes on with a thread.
    ///
    /// It keeps its preamble, and with it the provider's cache: a system prompt that differs is
    /// added at the end. Only other tools, or another model, make a rewrite. The tools on offer
    /// are this builder's, whatever the thread had.
    pub fn thread(self, thread: Thread) -> Self {
        Self { thread: Some((thread, 0)), ..self }
    }

    /// Like [`thread`](Self::thread), for one that was just loaded from the store.
    pub fn resume(self, loaded: Loaded) -> Self {
        let saved = loaded.thread.position();
        Self { thread: Some((loaded.thread, saved)), ..self }
    }

    /// The conversation.
    ///
    /// # Errors
    ///
    /// If a setting cannot work, or a provider would reject a tool's definition.
    pub fn build(self) -> Result<Conversation, Error> {
        let Self { mut setup, model, memories, thread } = self;
        setup.has_project = setup.workspace.is_some();
        if let Some(memories) = memories {
            let empty = || Workspace::new(MemoryFiles::new(), Trust::Untrusted);
            setup.workspace =
                Some(setup.workspace.take().unwrap_or_else(empty).with_memories(memories));
        }
        let (thread, saved) = thread.unwrap_or_else(|| (Thread::new(model.clone()), 0));
        setup.workspace_tools = setup.workspace.iter().flat_map(Workspace::tools).collect();
        for tool in setup.workspace_tools.clone() {
            setup.offer(tool);
        }
        Ok(Conversation { saved, ..Conversation::open(setup, thread, model)? })
    }
}
