mod body;
mod guidance;
mod marks;
mod migration;
mod mirror;
mod record;
mod settings;
mod state;
mod stored;
mod turn;

use std::sync::Arc;

pub use body::manage_body;
use ctxkit_compact::SummaryJob;
use ctxkit_core::{Edit, HostMessage};
use serde::Serialize;
pub use settings::ManageSettings;
pub use state::ManageState;
use turn::Turn;

use crate::{Error, Overview};

/// Says how to edit a history that you keep yourself, so that it is valid and fits the window.
///
/// Call it before each request, with the same `state`. Pass your full history, not what `manage`
/// returned. You may append to it, edit it or cut it short between calls. Until something has to
/// leave the window, each managed history starts with the one before, so the provider's cache holds.
///
/// ```
/// use ctxkit::{Limits, ManageSettings, ManageState, Message, Usage};
///
/// # futures::executor::block_on(async {
/// let settings = ManageSettings::new(Limits::new(200_000)?);
/// let mut state = ManageState::default();
/// let history = vec![Message::system("Be brief."), Message::user("Why is the build red?")];
///
/// let managed = ctxkit::manage(&history, &mut state, &settings).await?;
/// let to_send = managed.apply_to(history.clone());
/// # assert_eq!(to_send, history);
/// state.observe(Usage::new(21, 5));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// # }).unwrap();
/// ```
///
/// A history that fits and that its provider accepts gets no edits. The system messages that open
/// it are always kept. Of later ones, the first and the newest are kept, and a long series between
/// them is summarized. A history that ends with the model's text is left so, since some hosts send
/// that as the start of a reply.
///
/// # Errors
///
/// [`CannotFit`](ctxkit_compact::CompactError::CannotFit), which names what is too large, and
/// [`Empty`](ctxkit_thread::ThreadError::Empty) for a history with nothing to answer. The summary
/// and the changes that `state` holds are then as they were.
pub async fn manage<M: HostMessage>(
    history: &[M],
    state: &mut ManageState,
    settings: &ManageSettings,
) -> Result<Managed, Error> {
    Turn::new(history, settings).manage(state).await
}

/// The edits that make a history valid and make it fit.
///
/// ```
/// use ctxkit::{Limits, ManageSettings, ManageState, Message, Role, ToolCall, manage};
///
/// # futures::executor::block_on(async {
/// let history = vec![
///     Message::user("What is in src?"),
///     Message::new(Role::Assistant, [ToolCall::new("call_1", "ls", "{}")]),
/// ];
/// let settings = ManageSettings::new(Limits::new(32_000)?);
/// let managed = manage(&history, &mut ManageState::default(), &settings).await?;
///
/// // A provider would reject a call without a result, so one edit adds a result.
/// assert_eq!(managed.edits().len(), 1);
/// assert_eq!(managed.overview().repairs.len(), 1);
/// assert_eq!(managed.apply_to(history).len(), 3);
/// # Ok::<(), ctxkit::Error>(())
/// # }).unwrap();
/// ```
#[derive(Clone, Debug, Serialize)]
pub struct Managed {
    edits: Arc<Vec<Edit>>,
    overview: Overview,
    #[serde(skip)]
    job: Option<SummaryJob>,
}

impl Managed {
    /// The history to send, given a copy of the one that was managed. A message that no edit names
    /// is moved, not converted.
    pub fn apply_to<M: HostMessage>(&self, history: impl IntoIterator<Item = M>) -> Vec<M> {
        Edit::apply(&self.edits, history)
    }

    /// The edits, for a host that applies them itself.
    pub fn edits(&self) -> &[Edit] {
        &self.edits
    }

    /// What the edited history holds, and what was done to it and why.
    pub fn overview(&self) -> &Overview {
        &self.overview
    }

    /// Takes the summary that should be written now, if [summaries are made in the
    /// background](ManageSettings::with_background_summaries). Run it wherever you like, and give its
    /// result to [`ManageState::finish`].
    pub fn take_job(&mut self) -> Option<SummaryJob> {
        self.job.take()
    }
}
