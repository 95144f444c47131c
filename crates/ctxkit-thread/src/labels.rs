//! A thread's labels, and the policy that it ran under.

use std::sync::Arc;

use crate::{Labels, PolicyInfo, Thread, event::Kind};

impl Thread {
    /// The host's labels.
    pub fn labels(&self) -> &Labels {
        &self.labels
    }

    /// Sets a label, by which [lists](crate::ThreadQuery::with_label) can find the thread. An empty
    /// value removes it. The model never reads labels, and a fork starts without them.
    ///
    /// ```
    /// let mut thread = ctxkit_thread::Thread::new(ctxkit_core::Limits::new(32_000)?);
    /// thread.set_label("arm", "lean");
    /// assert_eq!(thread.labels()["arm"], "lean");
    /// # Ok::<(), ctxkit_core::InvalidSetting>(())
    /// ```
    pub fn set_label(&mut self, key: impl Into<String>, value: impl Into<String>) {
        let mut labels = Labels::clone(&self.labels);
        labels.insert(key.into(), value.into());
        labels.retain(|_, value| !value.is_empty());
        if labels != *self.labels {
            self.add(Kind::Labelled { labels: Arc::new(labels) });
        }
    }

    /// The policy under which the last request was made, if that was recorded.
    pub fn policy(&self) -> Option<&PolicyInfo> {
        self.policy.as_deref()
    }
}
