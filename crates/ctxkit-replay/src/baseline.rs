//! The plain strategies that a better one has to beat. None has a way out at the hard limit.

use ctxkit_compact::{Plan, Reason, Situation, Strategy, Summary};
use ctxkit_core::Share;
use ctxkit_thread::{EntryId, Item, PartState, PolicyInfo, View, internal::ViewInternals as _};
use serde_json::json;

/// Drops the oldest entries whenever the request is above a share of the window, by default 70%.
/// The user's latest message and the newest step stay.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SlidingWindow {
    share: Share,
}

impl SlidingWindow {
    /// Keeps at most this share of the window.
    pub fn new(share: Share) -> Self {
        Self { share }
    }
}

impl Default for SlidingWindow {
    fn default() -> Self {
        Self::new(Share::percent(70))
    }
}

impl Strategy for SlidingWindow {
    fn describe(&self) -> Option<PolicyInfo> {
        Some(PolicyInfo::new("sliding-window", json!({"share": self.share})))
    }

    fn plan(&self, view: &View, _: &Situation) -> Plan {
        let (mut plan, mut count) = (Plan::because(Reason::Threshold(self.share)), view.count());
        for item in view.seen().iter().filter(|item| !view.is_protected(item)) {
            if view.gauge().predict(count) <= view.limits().share(self.share) {
                break;
            }
            plan = plan.drop(item.id());
            count -= item.tokens();
        }
        plan
    }
}

/// Clears all but the newest results before every request, by default all but 20. Results that
/// the model has not read stay too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KeepLastResults {
    count: usize,
}

impl KeepLastResults {
    /// Keeps this many results.
    pub fn new(count: usize) -> Self {
        Self { count }
    }
}

impl Default for KeepLastResults {
    fn default() -> Self {
        Self::new(20)
    }
}

impl Strategy for KeepLastResults {
    fn describe(&self) -> Option<PolicyInfo> {
        Some(PolicyInfo::new("keep-last-results", json!({"count": self.count})))
    }

    fn plan(&self, view: &View, _: &Situation) -> Plan {
        let unread = view.unseen().iter().flat_map(Item::results).count();
        let read = view.seen().iter().flat_map(Item::results).rev();
        read.skip(self.count.saturating_sub(unread))
            .take_while(|result| result.state() != PartState::Cleared)
            .fold(Plan::default(), |plan, result| plan.clear(result.id()))
    }
}

/// Summarizes all but the last 15% of the window once a share of it is full, by default 70%. It
/// neither shortens nor clears.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SummarizeOnly {
    share: Share,
}

impl SummarizeOnly {
    /// Summarizes at this share of the window.
    pub fn new(share: Share) -> Self {
        Self { share }
    }
}

impl Default for SummarizeOnly {
    fn default() -> Self {
        Self::new(Share::percent(70))
    }
}

impl Strategy for SummarizeOnly {
    fn describe(&self) -> Option<PolicyInfo> {
        Some(PolicyInfo::new("summarize-only", json!({"share": self.share})))
    }

    fn plan(&self, view: &View, _: &Situation) -> Plan {
        let plan = Plan::because(Reason::Threshold(self.share));
        if view.size() < view.limits().share(self.share) {
            return plan;
        }
        let tail = view.limits().share(Share::percent(15)).scale(view.gauge().ratio().recip());
        let older = view.seen().iter().take_while(|item| view.count() - item.start() > tail);
        // Summarizing a summary alone frees nothing.
        match older.filter(|item| item.id() != EntryId::SUMMARY && !view.is_protected(item)).last()
        {
            Some(last) => plan.summarize(Summary::through(last.id())),
            None => plan,
        }
    }
}
