//! Starts the threads that the model or the user hands work off to.

use anyhow::Context as _;
use console::Style;
use ctxkit::{Cancel, Draft, subagents::HandoffDraft};

use super::Session;
use crate::output::{self, Exit};

/// How many handoffs in a row are followed. Each starts a run with limits of its own.
pub(super) const MAX_FOLLOWED: usize = 8;

impl Session {
    /// Has a new thread drafted for `goal`, and moves there. Returns the message to say there,
    /// unless the user drops it.
    pub(crate) async fn hand_off(&mut self, goal: &str) -> anyhow::Result<Option<Draft>> {
        let (handoff, cancel) = (self.outfit.handoff(), Cancel::new());
        self.screen.status("drafting");
        let drafted = self.keyboard.guard(handoff.draft(self.thread(), goal, &cancel)).await;
        let draft = drafted.ok_or(Exit::INTERRUPTED)?.context("no handoff was drafted")?;
        self.start_thread(draft).await
    }

    /// Starts a thread for each handoff that the model made. Returns the message of the one that
    /// is followed, if any.
    pub(super) async fn take_handoffs(
        &mut self,
        may_follow: bool,
    ) -> anyhow::Result<Option<Draft>> {
        let mut next = None;
        for mut draft in self.outfit.drafts.try_iter().collect::<Vec<_>>() {
            draft.follow &= may_follow && next.is_none();
            next = self.start_thread(draft).await?.or(next);
        }
        Ok(next)
    }

    /// Has the user edit a draft, and starts its thread. If the draft follows, the session moves
    /// there and the message is returned, to be said. Otherwise it waits in the stored thread.
    async fn start_thread(&mut self, mut draft: HandoffDraft) -> anyhow::Result<Option<Draft>> {
        if self.keyboard.is_terminal() {
            let files =
                if draft.files.is_empty() { "no files".into() } else { draft.files.join(", ") };
            let help = "Edit it, then Enter sends it and Ctrl-C drops it.";
            self.screen.styled(
                format_args!("A draft for a new thread, with {files}. {help}"),
                Style::new().bold(),
            );
            let Some(message) = self.keyboard.answer("", &draft.message).await? else {
                self.screen.progress("the handoff was dropped");
                return Ok(None);
            };
            draft.message = message;
        }
        let thread = draft.new_thread(self.thread().view().model().clone());
        let id = thread.id().clone();
        self.handoffs.push(id.clone());
        if draft.follow {
            self.move_to(thread).await?;
            return Ok(Some(draft.into()));
        }
        let message = Draft::from(draft);
        let mut agent = self.agent_on(thread, self.mcp_tools_for(&message).await)?;
        agent.conversation_mut().say(message);
        self.records.put(&id, &self.record)?;
        agent.conversation_mut().save().await.map_err(output::flat)?;
        self.screen.warn(format_args!("handed off: `ctxkit run --thread {id}` starts the work"));
        Ok(None)
    }
}
