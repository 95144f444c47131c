//! An agent in the current folder: what `run` and `chat` share.

mod approval;
mod args;
mod handoffs;
mod memories;
mod outfit;
mod servers;
mod start;

use std::sync::Arc;

pub(crate) use args::Args;
use ctxkit::{
    Agent, Conversation, Draft, Error, Thread, Tool, Trust, Usage,
    compact::CompactError,
    subagents::{Outcome, Report},
    thread::{Lease, ThreadId, ThreadStore as _},
};
use ctxkit_tools::Shell;
use futures::future::Either;
use memories::Proposals;
use outfit::{Models, Outfit};
use start::{Start, Stored};

use crate::{
    keyboard::{Completions, Keyboard},
    model,
    output::{self, Exit},
    screen::Screen,
    settings::{Record, Records},
    wording,
};

pub(crate) struct Session {
    pub(crate) keyboard: Keyboard,
    pub(crate) screen: Screen,
    /// The threads that handoffs have started.
    pub(crate) handoffs: Vec<ThreadId>,
    /// What was proposed for the memories when there was nobody to ask.
    pub(crate) proposals: Proposals,
    agent: Agent,
    /// Keeps other commands from running the agent's thread.
    lease: Lease,
    /// What the thread spent on the models that it had before `/model`.
    spent_earlier: Usage,
    outfit: Outfit,
    record: Record,
    records: Records,
}

impl Session {
    /// `commands` are the words that Tab completes at the start of a line.
    pub(crate) async fn open(
        args: &Args,
        screen: Screen,
        commands: Vec<&'static str>,
    ) -> anyhow::Result<Self> {
        let (file, store) = (args.data.settings()?, args.data.store()?);
        let Start { record, stored } = Start::find(args, &file).await?;
        let workspace = start::workspace(&args.data, &record)?;
        if let (Trust::Trusted, Some(root)) = (workspace.trust(), workspace.root()) {
            screen.progress(&format!("trusting the rules and skills in {}", root.display()));
        }
        let models = Models::connect(&record.settings).await?;
        let keyboard =
            Keyboard::open(Completions::new(workspace.clone(), store.clone(), commands))?;
        let outfit =
            Outfit::new(args, file, &record.settings, workspace, models, &keyboard, &screen);
        let stopped = || keyboard.terminated().unwrap_or(Exit::INTERRUPTED);
        let outfit = keyboard.guard(outfit).await.ok_or_else(stopped)??;

        let (mut agent, lease) = match stored {
            Some(stored) => resume(stored, &outfit, &record, &screen)?,
            None => {
                let agent = outfit.builder(&record.settings, Vec::new())?.build()?;
                let lease = store.lease(agent.conversation().thread().id()).await;
                (agent, lease.map_err(output::flat)?)
            }
        };
        for (key, value) in &args.labels {
            agent.conversation_mut().thread_mut().set_label(key, value);
        }
        Ok(Self {
            keyboard,
            screen,
            handoffs: Vec::new(),
            proposals: Proposals::default(),
            agent,
            lease,
            spent_earlier: Usage::default(),
            outfit,
            record,
            records: args.data.records()?,
        })
    }

    pub(crate) fn conversation(&mut self) -> &mut Conversation {
        self.agent.conversation_mut()
    }

    pub(crate) fn thread(&self) -> &Thread {
        self.agent.conversation().thread()
    }

    /// What this command has spent on the thread.
    pub(crate) fn spent(&self) -> Usage {
        let mut spent = self.spent_earlier;
        spent += self.agent.conversation().usage();
        spent
    }

    /// The tool of each call that was denied.
    pub(crate) fn denied(&self) -> Vec<String> {
        self.outfit.approver.denied()
    }

    /// The shell for the user's own commands. Their output enters the thread, so it holds secrets
    /// back as the model's shell does.
    pub(crate) fn shell(&self) -> Shell {
        Shell::new(".").with_secrets(self.outfit.secrets(&self.record.settings))
    }

    /// Says something, or with `None` goes on, and follows the model's handoffs. The report is of
    /// the last thread, but for its usage and files, which are of all.
    pub(crate) async fn turn(&mut self, message: Option<Draft>) -> anyhow::Result<Report> {
        let mut report = self.drive(message).await?;
        for followed in 0.. {
            self.offer_memories().await?;
            let may_follow = followed < handoffs::MAX_FOLLOWED && report.outcome == Outcome::Done;
            let Some(message) = self.take_handoffs(may_follow).await? else { break };
            let earlier = std::mem::replace(&mut report, self.drive(Some(message)).await?);
            report.usage += earlier.usage;
            report.changed.extend(earlier.changed);
        }
        report.changed.sort();
        report.changed.dedup();
        Ok(report)
    }

    /// Goes on in a thread that is not stored yet.
    pub(crate) async fn move_to(&mut self, thread: Thread) -> anyhow::Result<()> {
        let lease = self.outfit.store.lease(thread.id()).await.map_err(output::flat)?;
        self.agent = self.agent_on(thread.clone(), self.outfit.servers.shown_in(&thread))?;
        self.lease = lease;
        self.spent_earlier = Usage::default();
        self.outfit.servers.forget_skills().await;
        self.screen.progress(&format!("now in thread {}", self.thread().id()));
        Ok(())
    }

    /// Goes on in the same thread with another model. If that cannot be reached, nothing changes.
    pub(crate) async fn switch_model(&mut self, flags: model::Args) -> anyhow::Result<()> {
        let mut settings = self.record.settings.clone();
        settings.model = flags.over(settings.model);
        let connected = self.keyboard.guard(Models::connect(&settings)).await;
        self.outfit.models = connected.ok_or(Exit::INTERRUPTED)??;
        self.record.settings = settings;
        let shown = self.outfit.servers.shown_in(self.thread());
        let spent = self.spent();
        self.agent = self.agent_on(self.thread().clone(), shown)?;
        self.spent_earlier = spent;
        if self.has_begun() { self.save().await } else { Ok(()) }
    }

    /// Whether the user has said anything in the thread.
    pub(crate) fn has_begun(&self) -> bool {
        self.thread().view().user_messages().next().is_some()
    }

    /// Stores the thread, and the settings that it resumes with.
    pub(crate) async fn save(&mut self) -> anyhow::Result<()> {
        self.records.put(self.thread().id(), &self.record)?;
        self.conversation().save().await.map_err(output::flat)
    }

    /// Keeps a summary that is still being written, unless the user does not want to wait for it.
    pub(crate) async fn finish_summary(&mut self) {
        if let Some(Err(error)) = self.keyboard.guard(self.agent.finish_summary()).await {
            output::note(format_args!("the last summary was not kept: {error}"));
        }
    }

    /// Stops the MCP servers.
    pub(crate) async fn close(&self) {
        self.outfit.servers.shutdown().await;
    }

    fn agent_on(&self, thread: Thread, mcp_tools: Vec<Arc<dyn Tool>>) -> anyhow::Result<Agent> {
        Ok(self.outfit.builder(&self.record.settings, mcp_tools)?.thread(thread).build()?)
    }

    /// The tools of MCP servers that suit a thread's first message.
    async fn mcp_tools_for(&self, message: &Draft) -> Vec<Arc<dyn Tool>> {
        let limits = self.thread().view().limits();
        self.outfit.servers.select(message, self.record.settings.tools.mcp_tools, limits).await
    }

    /// One run. Ctrl-C cancels it, and it is then awaited still, so that it saves the thread.
    async fn drive(&mut self, message: Option<Draft>) -> anyhow::Result<Report> {
        if let Some(first) = message.as_ref().filter(|_| !self.has_begun()) {
            let mcp_tools = self.mcp_tools_for(first).await;
            if !mcp_tools.is_empty() {
                self.agent = self.agent_on(self.thread().clone(), mcp_tools)?;
            }
        }
        self.records.put(self.thread().id(), &self.record)?;
        let handle = self.agent.handle();
        let run = match message {
            Some(message) => Either::Left(self.agent.run(message)),
            None => Either::Right(self.agent.proceed()),
        };
        let ended = self.keyboard.finish(run, || handle.cancel()).await;
        let last = self.outfit.reports.try_iter().last();
        Ok(match ended {
            Ok(report) => report,
            Err(Error::Stopped(report)) => *report,
            Err(error) => {
                // The error has no report, and a failed run has still spent and changed things.
                let mut report = last.unwrap_or_else(|| Report::new(Outcome::Done, ""));
                report.outcome = Outcome::Failed(advise(&error));
                report
            }
        })
    }
}

/// An agent on a stored thread, whose model is told what has changed since it last ran.
fn resume(
    Stored { loaded, lease, moved_from }: Stored,
    outfit: &Outfit,
    record: &Record,
    screen: &Screen,
) -> anyhow::Result<(Agent, Lease)> {
    let mcp_tools = outfit.servers.shown_in(&loaded.thread);
    let mut agent = outfit.builder(&record.settings, mcp_tools)?.resume(loaded).build()?;
    let conversation = agent.conversation_mut();
    // Left open, they would run again, and nobody knows whether they have run already.
    for call in conversation.thread_mut().interrupt() {
        let name = call.name();
        screen.warn(format_args!("a call of `{name}` was interrupted, and is not run again"));
    }
    if let Some(from) = moved_from {
        conversation.rewrite_preamble()?;
        conversation.thread_mut().note(wording::moved(&from, &record.folder));
    }
    Ok((agent, lease))
}

fn advise(error: &Error) -> String {
    match error {
        Error::Compact(CompactError::CannotFit(_)) => {
            format!("{error}; say less, offer fewer --tools, or use a larger window")
        }
        _ => model::with_flags(error),
    }
}

/// Why a run did not give its answer, in one line.
pub(crate) fn failure(outcome: &Outcome) -> Option<String> {
    match outcome {
        Outcome::Done => None,
        Outcome::Failed(cause) => Some(cause.clone()),
        Outcome::OutOfSteps(_) => Some(format!("{outcome} (--max-steps)")),
        Outcome::OutOfTokens(_) => Some(format!("{outcome} (--max-tokens)")),
        _ => Some(outcome.to_string()),
    }
}
