use std::{error::Error, sync::Arc};

use ctxkit_core::{Estimate, LlmError, Model, Pin, Reply, Request, TokenCounter, ToolCall};

/// Any error of a [`Subject`]'s. It fails the script.
pub type SubjectError = Box<dyn Error + Send + Sync>;

/// An agent under test. The methods can be written as `async fn`.
///
/// An agent with types of its own can build its usual body and [`read`](crate::Dialect::read) it.
pub trait Subject {
    /// Does what `action` says, or [skips](Outcome::Skipped) one that the agent lacks. Only `Say`,
    /// `Reply` and `Answer` are required.
    ///
    /// # Errors
    ///
    /// If the agent fails.
    fn apply(&mut self, action: Action) -> impl Future<Output = Result<Outcome, SubjectError>>;

    /// Builds the request that the agent would send now. No call is pending, and the user's side
    /// spoke last. It may be asked for again without a reply between.
    ///
    /// # Errors
    ///
    /// If the agent fails.
    fn request(&mut self) -> impl Future<Output = Result<Next, SubjectError>>;

    /// All text that the agent can read back, in any form that leaves words as they are, such as
    /// JSON. With the default, `None`, *Lossless* is checked only across a reload.
    fn log(&self) -> Option<String> {
        None
    }

    /// Whether a summary stays when the agent goes back to a message that it covers, as it does with
    /// `ctxkit::manage`. That message is then sent whole, and the summary may quote it too. By
    /// default the latest message must be in a request exactly once.
    fn keeps_summaries_when_going_back(&self) -> bool {
        false
    }

    /// The counter by which its requests must fit.
    fn counter(&self) -> Arc<dyn TokenCounter> {
        Arc::new(Estimate)
    }
}

/// What a [`Subject`] is to do.
///
/// A `message` is an index among the user's messages on the current branch, from 0, whether or not
/// it is still in the context.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Action {
    /// Add a message of the user's. No call is pending.
    Say(String),
    /// Add a message of the user's while calls are pending. It must follow their results.
    Interject(String),
    /// Add the model's reply to the latest request.
    Reply(Reply),
    /// Add the result of a pending call.
    Answer {
        /// The call, whose id is unique in the script.
        call: ToolCall,
        /// What the tool gave back.
        output: String,
    },
    /// Close the pending calls, which will get no answer.
    Interrupt,
    /// Go back to just before a message, and say another.
    Edit {
        /// The message to replace.
        message: usize,
        /// What is said instead.
        text: String,
    },
    /// Go back to just before a message. Later pins are undone; the model stays.
    Restore {
        /// The first message to abandon.
        message: usize,
    },
    /// Put the thread aside, and go on in a copy of all before a message.
    Fork {
        /// The first message that the copy lacks.
        message: usize,
    },
    /// Drop the current fork, and go on in the thread that was last put aside.
    Return,
    /// Compact now, if there is anything to compact.
    Compact,
    /// Go on with this model.
    ChangeModel(Model),
    /// Save the current thread, forget it, and load it.
    Reload,
    /// Keep this text in every request, in place of any earlier one with its key.
    Pin(Pin),
    /// Learn from the provider's refusal of the latest request. The next request may be
    /// [`CannotFit`](Next::CannotFit), but the one after it has to be tried.
    Refused(LlmError),
    /// End each request with this [transient](Request::transient) text, or from now on with none.
    Transient(Option<String>),
    /// Finish the oldest summary that is being written in the background, if there is one.
    FinishSummary,
}

/// What became of an [`Action`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// It was done.
    Done,
    /// The agent has no such operation, and changed nothing.
    Skipped,
}

/// What a [`Subject`] would send next.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Next {
    /// A request that starts with the last one that got a reply. This is checked, except after an
    /// action that itself rewrites the context.
    Appended(Request),
    /// A request in which the agent has changed something that it had sent.
    Rewritten(Request),
    /// Nothing, since no request would fit. The script goes on without the reply.
    CannotFit,
}
