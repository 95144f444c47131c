//! Serves calls and takes their results.

use std::{panic::AssertUnwindSafe, sync::Arc};

use ctxkit_core::{
    BoxFuture, Stop, Tool, ToolContext, ToolOutput, Touch, TouchKind, internal::trace,
};
use ctxkit_thread::Call;
use futures::FutureExt as _;
use tracing::{Instrument as _, Span};

use super::Conversation;
use crate::Error;

impl Conversation {
    /// The future that serves a call to one of the conversation's [own tools], or `None` if the
    /// call is for the host. A tool that panics gives an error output.
    ///
    /// The tool gets `context`, with a snapshot of the thread and the store added to it.
    ///
    /// [own tools]: crate::ConversationBuilder::tool
    pub fn serve(
        &self,
        call: &Call,
        context: ToolContext,
    ) -> Option<BoxFuture<'static, ToolOutput>> {
        Some(self.call(self.tool(call.name())?, call, self.extend(context)))
    }

    /// Gives a call its result. Rules scoped to the files that it touched enter the context.
    ///
    /// # Errors
    ///
    /// [`NotPending`](ctxkit_thread::ThreadError::NotPending), if the call has a result or is on
    /// another branch.
    pub fn answer(&mut self, call: &Call, output: impl Into<ToolOutput>) -> Result<(), Error> {
        let mut output = output.into();
        self.setup.paths.fill(call, &mut output);
        self.accept(call, output)
    }

    /// Takes the memories that the model has proposed. Save those that the user approves with
    /// [`Memories::save`](ctxkit_assemble::Memories::save).
    pub fn take_proposals(&mut self) -> Vec<String> {
        std::mem::take(&mut self.proposals)
    }

    /// Takes the ids of the memories that the model has proposed to forget. Delete those that the
    /// user approves with [`Memories::delete`](ctxkit_assemble::Memories::delete).
    pub fn take_proposals_to_forget(&mut self) -> Vec<u64> {
        std::mem::take(&mut self.to_forget)
    }

    /// Adds proposals to remember and to forget.
    pub(crate) fn propose(&mut self, memories: Vec<String>, to_forget: Vec<u64>) {
        self.proposals.extend(memories);
        self.to_forget.extend(to_forget);
    }

    /// Closes each call that would change a file whose rules the model has not seen, and brings
    /// those rules in. Returns those calls, and then the others.
    pub(crate) fn hold_back(&mut self, calls: Vec<Call>) -> Result<(Vec<Call>, Vec<Call>), Error> {
        let Some(workspace) = self.workspace.clone() else { return Ok((Vec::new(), calls)) };
        // Each call is tried on a copy: the rules that one brings in are new to its siblings too.
        let meets_new_rules = |call: &Call| {
            let changes = self.changes(call);
            !changes.is_empty() && {
                let mut copy = self.thread().clone();
                workspace.follow(&mut copy, &changes);
                copy.position() > self.thread().position()
            }
        };
        let (held, others): (Vec<_>, Vec<_>) = calls.into_iter().partition(meets_new_rules);
        for call in &held {
            let changes = self.changes(call);
            self.engine
                .thread_mut()
                .answer(call, ToolOutput::error(&self.setup.call_wording.held_back))?;
            self.notices.found(workspace.follow(self.engine.thread_mut(), &changes));
        }
        Ok((held, others))
    }

    /// The files that a call would change, as far as that is known before it runs.
    fn changes(&self, call: &Call) -> Vec<Touch> {
        let mut changes = self.setup.paths.named_by(call);
        changes.retain(|touch| touch.kind == TouchKind::Changed);
        if let Some(tool) = self.tool(call.name()) {
            changes.extend(tool.target(call.arguments()).changes.into_iter().map(Touch::changed));
        }
        changes
    }

    pub(crate) fn tool(&self, name: &str) -> Option<&Arc<dyn Tool>> {
        self.setup.tools.iter().find(|tool| &*tool.spec().name == name)
    }

    pub(crate) fn extend(&self, context: ToolContext) -> ToolContext {
        let context = context.with(self.thread().clone());
        self.setup.store.iter().cloned().fold(context, ToolContext::with)
    }

    pub(crate) fn call(
        &self,
        tool: &Arc<dyn Tool>,
        call: &Call,
        context: ToolContext,
    ) -> BoxFuture<'static, ToolOutput> {
        let (tool, call) = (tool.clone(), call.clone());
        let crashed = self.setup.call_wording.crashed.clone();
        // The span starts when the call does, which may be later and on another task.
        let (parent, has_content) = (Span::current(), self.setup.traces_content);
        Box::pin(async move {
            let (name, arguments) = (call.name(), call.arguments());
            let traced = parent
                .in_scope(|| trace::Execution::start(name, call.id(), arguments, has_content));
            let served = AssertUnwindSafe(async { tool.call(arguments, context).await });
            let served = served.catch_unwind().instrument(traced.span.clone()).await;
            let output = served.unwrap_or_else(|_| ToolOutput::error(crashed));
            traced.end(&output);
            output
        })
    }

    /// Like [`answer`](Self::answer), for an output that names all its files.
    pub(crate) fn accept(&mut self, call: &Call, mut output: ToolOutput) -> Result<(), Error> {
        let effects = &mut output.effects;
        let (memories, usage) = (std::mem::take(&mut effects.memories), effects.usage);
        let to_forget = std::mem::take(&mut effects.forget);
        let guided = self.workspace.as_ref().map(|workspace| (workspace, effects.touched.clone()));
        self.engine.thread_mut().answer(call, output)?;
        if let Some((workspace, touched)) = guided {
            self.notices.found(workspace.follow(self.engine.thread_mut(), &touched));
        }
        self.propose(memories, to_forget);
        self.usage += usage;
        Ok(())
    }

    /// Closes the calls that must not run after a reply that ended so, and returns the others.
    /// Arguments that were cut off can still parse: providers mend them, and none at all are `{}`.
    pub(super) fn close_cut_off(
        &mut self,
        mut calls: Vec<Call>,
        stop: &Stop,
    ) -> Result<Vec<Call>, Error> {
        let whole = match stop {
            Stop::Length => calls.len().saturating_sub(1),
            Stop::Refusal => 0,
            _ => calls.len(),
        };
        for call in calls.split_off(whole) {
            self.engine
                .thread_mut()
                .answer(&call, ToolOutput::error(&self.setup.call_wording.cut_off))?;
        }
        Ok(calls)
    }
}
