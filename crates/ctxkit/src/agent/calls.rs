//! Serves the calls of one reply: asks leave, runs them, and saves each result.

use std::{pin::pin, sync::Arc};

use ctxkit_core::{BoxFuture, Target, ToolContext, ToolOutput, TouchKind};
use ctxkit_subagents::Subagents;
use ctxkit_thread::Call;
use futures::{
    FutureExt as _, StreamExt as _,
    channel::{mpsc, oneshot},
    future::{self, Either},
    stream,
};

use super::{
    Approval, Conduct, Decision, Progress,
    child::{Grace, Parent},
    run::{Halt, Run, until},
};
use crate::Error;

/// A call under way. It has no result if it was cancelled first.
type Job = BoxFuture<'static, Option<(Call, ToolOutput)>>;

impl Run<'_> {
    /// Serves the calls that an earlier run left open.
    pub(super) async fn serve_left_open(&mut self) -> Result<(), Halt> {
        let allowed = self.approve(self.agent.conversation.thread().view().pending(), true).await?;
        self.run_all(allowed).await
    }

    pub(super) async fn serve(&mut self, calls: Vec<Call>) -> Result<(), Halt> {
        let (held, calls) = self.agent.conversation.hold_back(calls)?;
        for call in held {
            self.events.emit(|| Progress::HeldBack(call));
        }
        let allowed = self.approve(calls, false).await?;
        self.run_all(allowed).await
    }

    /// Saves the calls, closes those that are denied, and returns the others.
    async fn approve(&mut self, calls: Vec<Call>, may_have_run: bool) -> Result<Vec<Call>, Halt> {
        if !calls.is_empty() {
            self.save().await?;
        }
        let mut allowed = Vec::new();
        for call in calls {
            match until(&self.context.cancel, self.decide(&call, may_have_run)).await? {
                Decision::Allow => allowed.push(call),
                Decision::Deny(reason) => {
                    self.agent.conversation.thread_mut().deny(&call, &reason)?;
                    self.save().await?;
                    self.events.emit(|| Progress::Denied(call));
                }
            }
        }
        Ok(allowed)
    }

    async fn decide(&self, call: &Call, may_have_run: bool) -> Decision {
        let tool = self.agent.conversation.tool(call.name());
        let (Some(approver), Some(tool)) = (&self.conduct.approver, tool) else {
            return Decision::Allow;
        };
        let (thread, depth) = (self.events.thread.clone(), self.events.depth);
        let Target { name, access, arguments, warning, .. } = tool.target(call.arguments());
        let approval = Approval {
            call: call.clone(),
            tool: name,
            arguments,
            access,
            warning,
            thread,
            depth,
            may_have_run,
        };
        approver.lock().await(approval).await
    }

    /// Runs the calls at once. If a result cannot be saved, the rest are cancelled.
    async fn run_all(&mut self, calls: Vec<Call>) -> Result<(), Halt> {
        if calls.is_empty() {
            return Ok(());
        }
        // The tools go on while a result is saved: a child may hold what the store needs.
        let (sender, mut results) = mpsc::unbounded();
        let running = stream::iter(self.jobs(calls)).buffer_unordered(self.conduct.parallel_calls);
        let running = running.filter_map(future::ready).map(Ok).forward(sender);
        let recording = async {
            let mut outcome = Ok(());
            while let Some((call, output)) = results.next().await {
                outcome = outcome.and(self.answer(call, output).await);
                if outcome.is_err() {
                    self.context.cancel.cancel();
                }
            }
            outcome
        };
        future::join(running, recording).await.1?;
        if self.context.cancel.is_cancelled() { Err(Halt::Cancelled) } else { Ok(()) }
    }

    /// The jobs share one snapshot of the thread, which goes with the last of them.
    fn jobs(&self, calls: Vec<Call>) -> Vec<Job> {
        let max_tokens = self.tokens_left();
        let purse = self.conduct.purse.share(max_tokens);
        let conduct = Conduct { max_tokens, purse, ..self.conduct.clone() };
        let (depth, at_once) = conduct.subagent_limits;
        let parent = Parent::new(&self.agent.conversation, conduct);
        let subagents = match self.context.get::<Subagents>() {
            Some(above) => above.with_runner(parent),
            None => Subagents::new(parent).with_limits(depth, at_once),
        };
        let context = self.agent.conversation.extend(self.context.clone().with(subagents));
        calls.into_iter().map(|call| self.job(call, context.clone())).collect()
    }

    fn job(&self, call: Call, context: ToolContext) -> Job {
        let (claim, unclaimed) = oneshot::channel();
        let (claim, cancel, events) =
            (Arc::new(claim), context.cancel.clone(), self.events.clone());
        let served = self.output(&call, context.with(Grace(Arc::downgrade(&claim))));
        Box::pin(async move {
            if cancel.is_cancelled() {
                return None;
            }
            events.emit(|| Progress::Calling(call.clone()));
            let abandoned = async {
                cancel.cancelled().await;
                drop(claim);
                let _ = unclaimed.await;
            };
            // The tool is polled first, so a result that comes with the cancellation is kept.
            match future::select(served, pin!(abandoned)).await {
                Either::Left((output, _)) => Some((call, output)),
                Either::Right(_) => None,
            }
        })
    }

    fn output(&self, call: &Call, context: ToolContext) -> BoxFuture<'static, ToolOutput> {
        let conversation = &self.agent.conversation;
        if let Some(tool) = conversation.tool(call.name()) {
            return conversation.call(tool, call, context);
        }
        let names: Vec<_> = conversation.setup.all_specs().map(|spec| &*spec.name).collect();
        let problem = conversation.setup.call_wording.unknown.replace("{names}", &names.join(", "));
        future::ready(ToolOutput::error(problem)).boxed()
    }

    async fn answer(&mut self, call: Call, mut output: ToolOutput) -> Result<(), Error> {
        let conversation = &mut self.agent.conversation;
        conversation.setup.paths.fill(&call, &mut output);
        let changed = output.effects.touched.iter().filter(|it| it.kind == TouchKind::Changed);
        self.changed.extend(changed.map(|touch| touch.path.clone()));
        conversation.accept(&call, output.clone())?;
        self.save().await?;
        self.events.emit(|| Progress::Answered(call, output));
        Ok(())
    }
}
