mod background;
mod builder;
mod calls;
mod child;
mod event;
mod handle;
mod proposals;
mod purse;
mod reply;
mod run;

use std::{fmt, sync::Arc, time::Instant};

use background::Background;
pub use builder::AgentBuilder;
use ctxkit_assemble::Draft;
use ctxkit_compact::Situation;
use ctxkit_core::{BoxFuture, Llm, Tokens, ToolContext};
use ctxkit_subagents::{Report, Runner, Subagents};
use event::Observer;
pub use event::{AgentEvent, Approval, Decision, Progress};
use futures::{FutureExt as _, Stream, StreamExt as _, channel::mpsc, lock::Mutex, stream};
pub use handle::Handle;
use proposals::Proposals;
use purse::Purse;
use run::Run;

use crate::{Conversation, Error};

type Approver = Box<dyn FnMut(Approval) -> BoxFuture<'static, Decision> + Send>;

/// Runs the whole loop: asks the model, runs the tools that it calls, and goes on until it answers.
///
/// It saves before it runs tools and after each result, and recovers from a provider's overflow. A
/// tool that fails or panics, an unknown tool and bad arguments all become results that the model
/// reads. Its tools can start subagents, and so can the host, through its
/// [`runner`](Self::runner).
///
/// ```
/// use ctxkit::{Agent, Limits, Reply};
/// # use ctxkit_testkit::Scripted;
///
/// # futures::executor::block_on(async {
/// # let llm = Scripted::new(Limits::new(32_000)?, [Reply::new(["No races."])]);
/// let mut agent = Agent::builder(llm).system("Be careful.").max_steps(50).build()?;
/// assert_eq!(agent.run("Audit the auth code.").await?.text, "No races.");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// # }).unwrap();
/// ```
#[derive(Debug)]
pub struct Agent {
    conversation: Conversation,
    conduct: Conduct,
    handle: Handle,
    last_request: Option<Instant>,
    background: Background,
}

/// How an agent runs. Its children run the same way, within their own budgets.
#[derive(Clone)]
struct Conduct {
    max_steps: usize,
    max_tokens: Tokens,
    purse: Purse,
    parallel_calls: usize,
    /// How deep subagents nest, and how many run at once.
    subagent_limits: (usize, usize),
    streams: bool,
    offers_recall: bool,
    reads_clock: bool,
    observers: Vec<Observer>,
    /// Locked, so that children that run at once ask one at a time.
    approver: Option<Arc<Mutex<Approver>>>,
    proposals: Proposals,
    transient: Option<Arc<dyn Fn() -> String + Send + Sync>>,
}

impl Agent {
    /// Starts an agent that runs on `llm`.
    pub fn builder(llm: impl Llm + 'static) -> AgentBuilder {
        AgentBuilder::new(Conversation::builder(llm))
    }

    /// Sends the user's message, and runs until the model ends its turn. Tool calls that an earlier
    /// run left without a result are closed as interrupted.
    ///
    /// Dropping the future stops the run and its children where they are. [`Handle::cancel`] also
    /// closes and saves their threads.
    ///
    /// # Errors
    ///
    /// [`Stopped`](Error::Stopped), if it is cancelled or meets a limit; else what the model, the
    /// compactor or the store gives. The thread is sound, and [`proceed`](Self::proceed) goes on.
    pub fn run(
        &mut self,
        message: impl Into<Draft>,
    ) -> impl Future<Output = Result<Report, Error>> + Send {
        self.start(None).finish(Some(message.into()))
    }

    /// Goes on without a new message, after a run was stopped by a limit, an error or a crash.
    ///
    /// A tool call without a result may or may not have run, so the
    /// [approver](AgentBuilder::approve) is asked about it again. If there is no approver, it is
    /// closed as interrupted. A model that had ended its turn is asked to go on.
    ///
    /// # Errors
    ///
    /// Those of [`run`](Self::run).
    pub fn proceed(&mut self) -> impl Future<Output = Result<Report, Error>> + Send {
        self.start(None).finish(None)
    }

    /// Like [`run`](Self::run), as a stream of its events and its children's. The last item is the
    /// [`Finished`](Progress::Finished) event of depth zero, or an error.
    pub fn stream(
        &mut self,
        message: impl Into<Draft>,
    ) -> impl Stream<Item = Result<AgentEvent, Error>> + Send + Unpin {
        let (sender, events) = mpsc::unbounded();
        let end = sender.clone();
        let forward = move |event: &AgentEvent| drop(sender.unbounded_send(Ok(event.clone())));
        let run = self.start(Some(Arc::new(forward))).finish(Some(message.into()));
        let run = run.map(move |outcome| {
            if let Err(error) = outcome {
                drop(end.unbounded_send(Err(error)));
            }
            end.close_channel();
            None
        });
        stream::select(events.map(Some), Box::pin(run).into_stream()).filter_map(std::future::ready)
    }

    /// Waits for a summary that is being [written in the
    /// background](AgentBuilder::background_summaries), if there is one, and saves the thread with
    /// it. Call it before you drop the agent, or that summary will be paid for twice.
    ///
    /// # Errors
    ///
    /// What the engine or the store gives.
    pub async fn finish_summary(&mut self) -> Result<(), Error> {
        let Some(summarized) = self.background.wait().await else { return Ok(()) };
        self.conversation.finish(summarized);
        self.conversation.prepare_in(Situation::default().with_prefill()).await?;
        self.conversation.save().await
    }

    /// A handle with which any task can send the agent a message or cancel its run.
    pub fn handle(&self) -> Handle {
        self.handle.clone()
    }

    /// The conversation.
    pub fn conversation(&self) -> &Conversation {
        &self.conversation
    }

    /// The conversation, to edit, compact or replace by a fork between runs. Its
    /// [proposals](Conversation::take_proposals) include those of subagents.
    pub fn conversation_mut(&mut self) -> &mut Conversation {
        self.conduct.proposals.deliver(&mut self.conversation);
        &mut self.conversation
    }

    /// A runner with which you can start subagents yourself. Each gets a fresh thread, and this
    /// agent's model, tools, workspace, store and approver.
    // Were `Agent` a `Runner` itself, `agent.run(..)` would mean the trait's method wherever the
    // trait is in scope.
    pub fn runner(&self) -> impl Runner + Clone + fmt::Debug + use<> {
        child::Parent::new(&self.conversation, self.conduct.clone())
    }

    /// A context in which this agent runs subagents, for a host that starts them itself, as for a
    /// review.
    pub fn tool_context(&self) -> ToolContext {
        let (depth, at_once) = self.conduct.subagent_limits;
        let subagents = Subagents::new(self.runner()).with_limits(depth, at_once);
        self.conversation.extend(ToolContext::default().with(subagents))
    }

    fn new(conversation: Conversation, conduct: Conduct) -> Self {
        Self {
            conversation,
            conduct,
            handle: Handle::default(),
            last_request: None,
            background: Background::default(),
        }
    }

    fn start(&mut self, observer: Option<Observer>) -> Run<'_> {
        let mut context = ToolContext::default();
        context.cancel = self.handle.renew();
        Run::new(self, context, observer)
    }
}

impl fmt::Debug for Conduct {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Conduct")
            .field("max_steps", &self.max_steps)
            .field("max_tokens", &self.max_tokens)
            .finish_non_exhaustive()
    }
}
