use ctxkit::Tokens;
use serde::Serialize;

use crate::{
    Mode, RequestReport, Totals, conversation::Conversation, head::Wanted, shared::Shared,
};

/// What a proxy has done. It has sizes, costs and reasons, and none of any conversation's text.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// What the proxy does with requests.
    pub mode: Mode,
    /// The sums over all requests that this process has managed.
    pub totals: Totals,
    /// What its user should know, such as why a kind of request is forwarded unchanged.
    pub notices: Vec<String>,
    /// The 50 conversations that were used last, the newest first, those of the store included.
    pub conversations: Vec<ConversationReport>,
}

/// One conversation. A fork is a conversation of its own.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ConversationReport {
    /// The random id that the proxy gave it.
    pub id: String,
    /// The model of its last request.
    pub model: String,
    /// When that request came, in seconds since 1970.
    pub last_seen: u64,
    /// The largest prompt that may be sent to that model.
    pub hard_limit: Tokens,
    /// The sums over all its requests.
    pub totals: Totals,
    /// Its last 300 requests, the oldest first.
    pub requests: Vec<RequestReport>,
}

impl Report {
    pub(crate) async fn of(shared: &Shared) -> Self {
        let mut conversations = Vec::new();
        for head in shared.conversations.heads(Wanted::Newest(None)).await {
            conversations.extend(shared.conversations.read(&head, ConversationReport::of).await);
        }
        let (totals, notices) = (shared.totals.get(), shared.notices.all());
        Self { mode: shared.mode, totals, notices, conversations }
    }
}

impl ConversationReport {
    fn of(Conversation { head, ledger, .. }: &Conversation) -> Self {
        Self {
            id: head.id.to_string(),
            model: ledger.model.clone(),
            last_seen: head.seen.as_secs(),
            hard_limit: ledger.hard_limit,
            totals: ledger.totals,
            requests: ledger.requests.iter().cloned().collect(),
        }
    }
}
