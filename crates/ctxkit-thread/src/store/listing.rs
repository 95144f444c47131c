use std::{cmp::Ordering, time::SystemTime};

use crate::{Labels, Origin, ThreadId};

/// Which threads to [list](crate::ThreadStore::list). By default, all.
///
/// ```
/// let query = ctxkit_thread::ThreadQuery::default().with_title("FLAKY").with_limit(10);
/// assert!(query.matches(Some("Fix the flaky test")));
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ThreadQuery {
    /// Text that the title contains, in any letter case. Empty text matches every thread.
    pub title: String,
    /// Labels that a thread must have, each with exactly this value.
    pub labels: Labels,
    /// The most threads to give.
    pub limit: Option<usize>,
}

impl ThreadQuery {
    /// Sets [`title`](Self::title).
    #[must_use]
    pub fn with_title(mut self, title: impl Into<String>) -> Self {
        self.title = title.into();
        self
    }

    /// Adds to [`labels`](Self::labels).
    #[must_use]
    pub fn with_label(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.labels.insert(key.into(), value.into());
        self
    }

    /// Sets [`limit`](Self::limit).
    #[must_use]
    pub fn with_limit(mut self, limit: usize) -> Self {
        self.limit = Some(limit);
        self
    }

    /// Whether a thread with this title is wanted.
    pub fn matches(&self, title: Option<&str>) -> bool {
        fold_case(title.unwrap_or_default()).contains(&fold_case(&self.title))
    }

    /// Whether a thread with these labels is wanted.
    pub fn matches_labels(&self, labels: &Labels) -> bool {
        self.labels.iter().all(|(key, value)| labels.get(key) == Some(value))
    }

    /// Picks the wanted threads from all, which are in order.
    pub(super) fn select(&self, threads: impl Iterator<Item = ThreadInfo>) -> Vec<ThreadInfo> {
        let wanted = threads.filter(|thread| {
            self.matches(thread.title.as_deref()) && self.matches_labels(&thread.labels)
        });
        wanted.take(self.limit.unwrap_or(usize::MAX)).collect()
    }
}

/// By way of upper case, so that `ß` meets `SS`, and both Greek sigmas meet.
pub(super) fn fold_case(text: &str) -> String {
    text.to_lowercase().to_uppercase()
}

/// What a store tells of a thread without opening it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ThreadInfo {
    /// Its id.
    pub id: ThreadId,
    /// Its title, if it has one.
    pub title: Option<String>,
    /// The thread that it came from, which may have been deleted.
    pub origin: Option<Origin>,
    /// The host's labels.
    pub labels: Labels,
    /// When it last grew, by the store's clock.
    pub changed: SystemTime,
    /// Why it cannot be opened, if that shows without opening it.
    pub problem: Option<String>,
}

impl ThreadInfo {
    /// A thread with no title, origin, label or problem.
    pub fn new(id: ThreadId, changed: SystemTime) -> Self {
        Self { id, title: None, origin: None, labels: Labels::new(), changed, problem: None }
    }

    pub(super) fn newest_first(&self, other: &Self) -> Ordering {
        other.changed.cmp(&self.changed).then_with(|| self.id.cmp(&other.id))
    }
}
