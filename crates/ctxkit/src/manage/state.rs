use std::{fmt, mem, sync::Arc, time::Duration};

use ctxkit_compact::{Situation, Summarized};
use ctxkit_core::{LlmError, Usage};

use super::{
    migration::{FormatOne, Outcome},
    mirror::Mirror,
    record::Record,
};

/// What [`manage`](crate::manage) remembers of one history from request to request.
///
/// Store it beside the history, with serde. The stored form is small: it has the summary, the
/// placeholders, the pins and some hashes, but no copy of the history. It has a version, and one
/// from a later release is refused. A state that stays in memory gives the same results sooner.
///
/// ```
/// use ctxkit::{Limits, ManageSettings, ManageState, Message};
///
/// # futures::executor::block_on(async {
/// let (settings, mut state) = (ManageSettings::new(Limits::new(32_000)?), ManageState::default());
/// ctxkit::manage(&[Message::user("Hello.")], &mut state, &settings).await?;
///
/// let stored = serde_json::to_string(&state)?;
/// let state: ManageState = serde_json::from_str(&stored)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// # }).unwrap();
/// ```
#[derive(Clone, Default)]
pub struct ManageState {
    pub(super) record: Record,
    pub(super) unmigrated: Option<Box<FormatOne>>,
    /// The history as it was last read.
    pub(super) mirror: Option<Mirror>,
    /// What holds for the next request alone.
    pub(super) situation: Situation,
    /// The transient text of the last request, in case that request has to be made again.
    pub(super) last_transient: Option<Arc<str>>,
}

impl ManageState {
    /// Takes the usage that the provider reported for the last request, which makes the next count
    /// more exact.
    pub fn observe(&mut self, usage: impl Into<Option<Usage>>) {
        match &mut self.unmigrated {
            Some(old) => old.outcome = usage.into().map(Outcome::Answered),
            None => self.record.memory.observe(usage.into()),
        }
    }

    /// Learns from a provider's refusal of the last request, and says whether managing again will
    /// give a different one that may pass.
    ///
    /// An overflow corrects the count, or lowers a limit for a while. Refused reasoning and refused
    /// media are removed. The new request ends with the same [transient](Self::transient) text,
    /// unless you set another or have loaded this state in between.
    pub fn recover(&mut self, error: &LlmError) -> bool {
        let helps = match &mut self.unmigrated {
            Some(old) => old.recover(error),
            None => self.record.memory.recover(error),
        };
        if helps
            && self.situation.transient().is_none()
            && let Some(text) = self.last_transient.take()
        {
            self.transient(text);
        }
        helps
    }

    /// Says how long ago the last request was sent, for the next call of `manage` alone.
    pub fn paused(&mut self, pause: Duration) {
        self.situation = mem::take(&mut self.situation).with_pause(pause);
    }

    /// Ends the next managed history, and only that one, with this text, such as the time. It is
    /// counted, and never taken for the user's words.
    pub fn transient(&mut self, text: impl Into<Arc<str>>) {
        self.situation = mem::take(&mut self.situation).with_transient(text);
    }

    /// Takes back a summary that was [written in the background](crate::Managed::take_job). It
    /// enters a later request, unless the messages that it tells of have changed.
    pub fn finish(&mut self, summarized: Summarized) {
        self.record.memory.finish(summarized);
    }
}

impl fmt::Debug for ManageState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ManageState").field(&self.record).finish()
    }
}
