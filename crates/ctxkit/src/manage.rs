mod fingerprint;
mod mirror;
mod record;
mod settings;
mod state;
mod trace;

use std::sync::Arc;

use ctxkit_compact::Situation;
use ctxkit_core::{Edit, HostMessage, Role, Tokens};
pub use settings::Settings;
pub use state::State;

use crate::{Error, Overview};

/// Says how to edit a history of the host's own, so that it is valid and fits.
///
/// Call it before each request with the whole, unedited history and the same `state`. Between
/// rewrites each managed history starts with the one before, so the provider's cache holds.
/// Appends, edits and rewinds of the history are all recognised.
///
/// ```
/// use ctxkit::{Limits, Message, Settings, State, Usage};
///
/// # futures::executor::block_on(async {
/// let settings = Settings::new(Limits::new(200_000)?);
/// let mut state = State::default();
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
/// System messages are never removed, but for later copies of one. A history that ends with the
/// model's text is left so: some hosts send that as the start of a reply.
///
/// # Errors
///
/// [`CannotFit`](ctxkit_compact::CompactError::CannotFit), which names what is too large, and
/// [`Empty`](ctxkit_thread::ThreadError::Empty) for a history with nothing to answer. What `state`
/// has recorded is then as it was.
pub async fn manage<M: HostMessage>(
    history: &[M],
    state: &mut State,
    settings: &Settings,
) -> Result<Managed, Error> {
    let leading = history.iter().map(M::read).take_while(|message| message.role == Role::System);
    let leading: Vec<_> = leading.collect();
    let history = &history[leading.len()..];

    let mut compactor = settings.compactor()?.with_backoff(state.backoff());
    let mut update = state.catch_up(&leading, history, settings)?;
    let situation = Situation::default().with_pause(state.pause());
    let thread = update.thread_mut();
    thread.view().request()?;
    let compaction = compactor.fit(thread, situation).await?;
    let overview = Overview::new(thread.view(), Tokens::ZERO, compaction);
    Ok(state.commit(update, overview, compactor.backoff()))
}

/// The edits that make a history valid and make it fit.
#[derive(Clone, Debug)]
pub struct Managed {
    edits: Arc<Vec<Edit>>,
    overview: Overview,
}

impl Managed {
    /// The history to send, given a copy of the one that was managed. A message that no edit names
    /// is moved, not converted.
    pub fn apply_to<M: HostMessage>(&self, history: impl IntoIterator<Item = M>) -> Vec<M> {
        Edit::apply(&self.edits, history)
    }

    /// The edits, for a host that applies them itself. They are in the order of the history, those
    /// of one message from its last block to its first, and all indexes are of the history as given.
    pub fn edits(&self) -> &[Edit] {
        &self.edits
    }

    /// What the edited history holds, and what was done to it and why.
    pub fn overview(&self) -> &Overview {
        &self.overview
    }
}
