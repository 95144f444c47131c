use std::sync::Arc;

use ctxkit_assemble::{Memories, Workspace};
use ctxkit_compact::{CompactWording, Recall, Strategy, Summarizer};
use ctxkit_core::{InvalidSetting, TokenCounter, Tokens, Tool, TouchKind};
use ctxkit_subagents::Subagents;
use ctxkit_thread::{Clock, Loaded, Thread, ThreadStore};
use futures::{FutureExt as _, lock::Mutex};

use super::{Agent, AgentEvent, Approval, Approver, Conduct, Decision, Proposals, Purse};
use crate::{ConversationBuilder, Error, conversation::CallWording};

/// Starts an [`Agent`].
#[derive(Clone, Debug)]
#[must_use]
pub struct AgentBuilder {
    conversation: ConversationBuilder,
    conduct: Conduct,
    allows_all: bool,
}

impl AgentBuilder {
    pub(super) fn new(conversation: ConversationBuilder) -> Self {
        let conduct = Conduct {
            max_steps: 1_000,
            max_tokens: Tokens::MAX,
            purse: Purse::default(),
            parallel_calls: 32,
            subagent_limits: (Subagents::DEPTH, Subagents::AT_ONCE),
            streams: true,
            offers_recall: true,
            reads_clock: false,
            observers: Vec::new(),
            approver: None,
            proposals: Proposals::default(),
            transient: None,
        };
        Self { conversation, conduct, allows_all: false }
    }

    /// Sets the system prompt.
    pub fn system(self, text: impl Into<Arc<str>>) -> Self {
        self.with(|conversation| conversation.system(text))
    }

    /// Offers a tool. `recall`, and a workspace's `skill` and `remember`, are offered anyway, unless
    /// a tool of that name takes their place.
    pub fn tool(self, tool: impl Tool + 'static) -> Self {
        self.with(|conversation| conversation.tool(tool))
    }

    /// Offers several tools.
    pub fn tools(self, tools: impl IntoIterator<Item = impl Tool + 'static>) -> Self {
        tools.into_iter().fold(self, Self::tool)
    }

    /// Says that an argument of a tool is a path, as [`ConversationBuilder::path_argument`] does.
    pub fn path_argument(self, tool: &str, argument: &str, kind: TouchKind) -> Self {
        self.with(|conversation| conversation.path_argument(tool, argument, kind))
    }

    /// Brings in a project's guidance, and expands mentions of its files.
    pub fn workspace(self, workspace: Workspace) -> Self {
        self.with(|conversation| conversation.workspace(workspace))
    }

    /// Shows these memories to the model, as [`ConversationBuilder::memories`] does.
    pub fn memories(self, memories: Memories) -> Self {
        self.with(|conversation| conversation.memories(memories))
    }

    /// Compacts by this, not by the default [`Policy`](crate::Policy).
    pub fn strategy(self, strategy: impl Strategy + 'static) -> Self {
        self.with(|conversation| conversation.strategy(strategy))
    }

    /// Has summaries written by this, not by the agent's own model.
    pub fn summarizer(self, summarizer: impl Summarizer + 'static) -> Self {
        self.with(|conversation| conversation.summarizer(summarizer))
    }

    /// Writes summaries while the agent goes on working, so that no request waits for one. This
    /// needs no runtime: the summary makes progress whenever the agent's own future is polled.
    pub fn background_summaries(self) -> Self {
        self.with(ConversationBuilder::background_summaries)
    }

    /// Puts each request, reply, call and result of this agent and its subagents into its `tracing`
    /// span. By default spans hold no content, since it can be private and large.
    pub fn trace_content(self) -> Self {
        self.with(ConversationBuilder::trace_content)
    }

    /// Uses other words for placeholders and summaries.
    pub fn wording(self, wording: CompactWording) -> Self {
        self.with(|conversation| conversation.wording(wording))
    }

    /// Uses other words for the results of calls that no tool answered.
    pub fn call_wording(self, wording: CallWording) -> Self {
        self.with(|conversation| conversation.call_wording(wording))
    }

    /// Counts with this, not with [`Estimate`](ctxkit_core::Estimate).
    pub fn counter(self, counter: impl TokenCounter + 'static) -> Self {
        self.with(|conversation| conversation.counter(counter))
    }

    /// Has the thread, and those of subagents, record the time of each event. By default they
    /// record none.
    pub fn clock(self, clock: Clock) -> Self {
        self.with(|conversation| conversation.clock(clock))
    }

    /// Offers no `recall` tool, to this agent or its subagents, and names it in no placeholder. The
    /// model then cannot read back what has left its window.
    pub fn without_recall(mut self) -> Self {
        self.conduct.offers_recall = false;
        self
    }

    /// Saves the thread, and those of subagents, here.
    pub fn store(self, store: impl ThreadStore + 'static) -> Self {
        self.with(|conversation| conversation.store(store))
    }

    /// Goes on with a thread, as [`ConversationBuilder::thread`] does.
    pub fn thread(self, thread: Thread) -> Self {
        self.with(|conversation| conversation.thread(thread))
    }

    /// Goes on with a thread that was just loaded from the store.
    pub fn resume(self, loaded: Loaded) -> Self {
        self.with(|conversation| conversation.resume(loaded))
    }

    /// Stops a run after so many replies. By default 1,000.
    pub fn max_steps(mut self, steps: usize) -> Self {
        self.conduct.max_steps = steps;
        self
    }

    /// Stops a run once its prompts and replies, with its children's, add up to this. By default
    /// there is no such limit.
    pub fn max_tokens(mut self, tokens: impl Into<Tokens>) -> Self {
        self.conduct.max_tokens = tokens.into();
        self
    }

    /// Runs at most so many calls of one reply at once. By default 32; with 1 they run in order.
    pub fn parallel_calls(mut self, calls: usize) -> Self {
        self.conduct.parallel_calls = calls.max(1);
        self
    }

    /// Sets how deep subagents nest, and how many run at once, as [`Subagents::with_limits`] does.
    pub fn subagent_limits(mut self, depth: usize, at_once: usize) -> Self {
        self.conduct.subagent_limits = (depth, at_once);
        self
    }

    /// Asks `decide` before each call runs, one call at a time, those of subagents too.
    ///
    /// An agent with ctxkit's own tools that write files or run programs needs either this or
    /// [`allow_all`](Self::allow_all).
    pub fn approve<F>(mut self, mut decide: impl FnMut(Approval) -> F + Send + 'static) -> Self
    where
        F: Future<Output = Decision> + Send + 'static,
    {
        let approver: Approver = Box::new(move |approval| decide(approval).boxed());
        self.conduct.approver = Some(Arc::new(Mutex::new(approver)));
        self
    }

    /// Lets every call run without approval, even those that write files or run programs. Use it
    /// only where the model can do no harm, such as in a container that is thrown away.
    pub fn allow_all(mut self) -> Self {
        self.conduct.approver = None;
        self.allows_all = true;
        self
    }

    /// Calls `observer` with each event, as it happens.
    pub fn on_event(mut self, observer: impl Fn(&AgentEvent) + Send + Sync + 'static) -> Self {
        self.conduct.observers.push(Arc::new(observer));
        self
    }

    /// Ends each request with this text, such as the time. It is never logged, so it does not
    /// disturb the cache.
    pub fn transient(mut self, text: impl Fn() -> String + Send + Sync + 'static) -> Self {
        self.conduct.transient = Some(Arc::new(text));
        self
    }

    /// Reads the clock between requests, so that a strategy can tell when the provider's cache has
    /// expired.
    pub fn measure_pauses(mut self) -> Self {
        self.conduct.reads_clock = true;
        self
    }

    /// Asks the model for whole replies, not streams.
    pub fn without_streaming(mut self) -> Self {
        self.conduct.streams = false;
        self
    }

    /// The agent.
    ///
    /// # Errors
    ///
    /// If a setting cannot work, a provider would reject a tool's definition, or a tool
    /// [needs an approver](Tool::needs_approver) and none was chosen.
    pub fn build(mut self) -> Result<Agent, Error> {
        let setup = &mut self.conversation.setup;
        let is_chosen = self.allows_all || self.conduct.approver.is_some();
        if !is_chosen && let Some(tool) = setup.tools.iter().find(|tool| tool.needs_approver()) {
            let problem = format!(
                "must be set, because the tool `{}` can change files or run programs: call \
                 `approve` to decide each call, or `allow_all` to let every call run",
                tool.spec().name
            );
            return Err(InvalidSetting::new("approver", problem).into());
        }
        if self.conduct.offers_recall {
            setup.offer(Arc::new(Recall::new(&setup.wording)));
        }
        // Agents that are built from clones of one builder must not get each other's proposals.
        self.conduct.proposals = Proposals::default();
        Ok(Agent::new(self.conversation.build()?, self.conduct))
    }

    fn with(self, set: impl FnOnce(ConversationBuilder) -> ConversationBuilder) -> Self {
        Self { conversation: set(self.conversation), ..self }
    }
}
