use std::{sync::Arc, time::Duration};

use ctxkit_core::{Access, LlmError, Reply, ToolOutput};
use ctxkit_subagents::Report;
use ctxkit_thread::{Call, ThreadId};
use serde::Serialize;

use crate::Overview;

/// Something that an agent or one of its subagents did, for a user interface or a log.
///
/// It serializes as an object with `thread`, `depth`, a `type` such as `"held_back"`, and `data`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct AgentEvent {
    /// The thread that it happened in.
    pub thread: ThreadId,
    /// How many agents lie above that thread: zero for the main one.
    pub depth: usize,
    /// What happened.
    #[serde(flatten)]
    pub progress: Progress,
}

/// What an [`AgentEvent`] tells.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "type", content = "data", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Progress {
    /// A run began, in a thread of this title.
    Started(String),
    /// A message of the user's entered the thread, with attachments of these labels.
    Said(Vec<String>),
    /// A request is about to be sent.
    Prepared(Box<Overview>),
    /// The provider refused it, and a better one is being made.
    Recovering(LlmError),
    /// The request failed and will be sent again. Any text of the reply so far is void: the reply
    /// starts anew.
    Retrying {
        /// Why it failed.
        error: LlmError,
        /// How long it is until the next attempt.
        wait: Duration,
    },
    /// The provider has sent nothing for this long, and is still awaited.
    Stalled(Duration),
    /// More of the reply's text. From a model that does not stream, all of it.
    Text(String),
    /// More of the model's reasoning.
    Reasoning(String),
    /// The whole reply.
    Replied(Reply),
    /// A call is about to run.
    Calling(Call),
    /// A call has its result.
    Answered(Call, ToolOutput),
    /// A call was denied.
    Denied(Call),
    /// A call did not run, because it would change files whose rules the model had not seen. The
    /// model now reads them, and can call again.
    HeldBack(Call),
    /// The run ended, in whatever way.
    Finished(Report),
}

/// A call that waits for leave to run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Approval {
    /// The call, as the model made it.
    pub call: Call,
    /// The tool that will do the work. For a call through a gateway such as `more_tools`, this is
    /// the tool behind the gateway. Remember answers by this name, not by the call's.
    pub tool: Arc<str>,
    /// The arguments that this tool is given.
    pub arguments: Arc<str>,
    /// The most that the call can do.
    pub access: Access,
    /// What the user should know before approving, such as that a file will be overwritten.
    pub warning: Option<String>,
    /// The thread that it is in.
    pub thread: ThreadId,
    /// How many agents lie above that thread.
    pub depth: usize,
    /// Whether an earlier run left the call open. It may then have run already.
    pub may_have_run: bool,
}

/// The answer to an [`Approval`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Decision {
    /// Run it.
    Allow,
    /// Do not, and tell the model this reason.
    Deny(String),
}

pub(super) type Observer = Arc<dyn Fn(&AgentEvent) + Send + Sync>;

/// Tells observers what happens in one thread.
#[derive(Clone)]
pub(super) struct Events {
    pub(super) observers: Arc<[Observer]>,
    pub(super) thread: ThreadId,
    pub(super) depth: usize,
}

impl Events {
    /// The event is made only if someone listens.
    pub(super) fn emit(&self, progress: impl FnOnce() -> Progress) {
        if !self.observers.is_empty() {
            let event =
                AgentEvent { thread: self.thread.clone(), depth: self.depth, progress: progress() };
            self.observers.iter().for_each(|observer| observer(&event));
        }
    }
}
