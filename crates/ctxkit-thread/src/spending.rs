//! What a thread has cost, read from its log.

use std::sync::Arc;

use ctxkit_core::{Purpose, Spending, Usage};

use crate::{Thread, event::Kind};

impl Thread {
    /// What this thread has spent, by purpose and by model. It is read from the log, so it is the
    /// same after the thread is stored and loaded.
    ///
    /// Replies on abandoned branches count, since they were paid for. What a fork took over and
    /// what was imported do not. A reply that reported no usage counts as we counted it.
    ///
    /// ```
    /// use ctxkit_core::{Limits, Reply, Usage};
    /// use ctxkit_thread::Thread;
    ///
    /// let mut thread = Thread::new(Limits::new(32_000)?);
    /// thread.say("Why is the build red?");
    /// thread.reply(Reply::new(["A typo."]).with_usage(Usage::new(100, 4)))?;
    /// assert_eq!(thread.spending().usage(), Usage::new(100, 4));
    /// assert_eq!(thread.fork()?.spending().charges(), []);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn spending(&self) -> Spending {
        self.spending_since(0)
    }

    /// Like [`spending`](Self::spending), since the thread was at `start`.
    #[doc(hidden)]
    pub fn spending_since(&self, start: usize) -> Spending {
        let mut spending = Spending::default();
        // Going back keeps the present model, so the log's own order says which one replied.
        let mut model = &self.header.model;
        for (position, event) in self.events(0).enumerate() {
            match &event.kind {
                Kind::ModelSet(new) => model = new,
                _ if position < start => {}
                Kind::Spent { charges } => spending.extend(charges.charges().iter().cloned()),
                Kind::Replied(replied) => {
                    let counted = replied.counted;
                    let is_imported = counted.request.is_zero();
                    if !is_imported && Some(replied.id) > self.header.inherited {
                        let ours = Usage::new(counted.request + counted.transient, counted.reply);
                        spending.add(
                            Purpose::Steps,
                            Some(model),
                            replied.reply.usage.unwrap_or(ours),
                        );
                    }
                }
                _ => {}
            }
        }
        spending
    }

    /// Records something that was spent for this thread beside its replies and its tools, such as a
    /// summary. `ctxkit::Conversation` does this for its own summaries.
    pub fn charge(&mut self, spending: Spending) {
        if !spending.charges().is_empty() {
            self.add(Kind::Spent { charges: Arc::new(spending) });
        }
    }

    /// Records the `total` that a tool spent, of which it could name the models for `itemized`.
    pub(crate) fn charge_for_tool(&mut self, total: Usage, itemized: Spending) {
        let mut spending = Spending::default();
        for mut charge in itemized {
            charge.purpose = Purpose::Subagents;
            spending.extend([charge]);
        }
        spending.add(Purpose::Subagents, None, total - spending.usage());
        self.charge(spending);
    }
}
