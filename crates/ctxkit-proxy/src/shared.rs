//! What all requests to one proxy share.

use std::sync::Arc;

use ctxkit::{Limits, compact::Strategy};
use serde::Serialize;

use crate::{
    PageAccess, conversations::Conversations, ledger::RunningTotals, notices::Notices,
    upstream::Upstream,
};

/// What a proxy does with requests.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Mode {
    /// Edits them. The conversation's own model writes its summaries, with the caller's key.
    #[default]
    Summaries,
    /// Edits them. Summaries are digests, which code makes, so no extra request is sent.
    Digests,
    /// Forwards them unchanged, and reports what editing them would have saved.
    Observe,
}

pub(crate) struct Shared {
    pub(crate) upstream: Upstream,
    /// The limits of every model, if the user has named a window.
    pub(crate) limits: Option<Limits>,
    pub(crate) strategy: Arc<dyn Strategy>,
    pub(crate) mode: Mode,
    pub(crate) access: PageAccess,
    pub(crate) max_body_bytes: usize,
    pub(crate) conversations: Conversations,
    pub(crate) notices: Arc<Notices>,
    pub(crate) totals: Arc<RunningTotals>,
}
