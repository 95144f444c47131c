//! What each request of a thread cost, read from its log alone.

mod totals;

use std::time::SystemTime;

use ctxkit_core::{Model, Prices, Reply, Tokens, Usage};
use ctxkit_thread::{
    Change, EntryId, Event, Thread,
    internal::{Logged, ThreadInternals as _},
};
use serde::Serialize;
pub use totals::Totals;

use crate::Recall;

/// One request and its reply, as a row of a table. What was not recorded is `None`.
///
/// ```
/// use ctxkit_compact::{RequestRow, Totals};
/// use ctxkit_core::{Limits, Reply, Usage};
/// use ctxkit_thread::Thread;
///
/// let mut thread = Thread::new(Limits::new(32_000)?);
/// thread.say("Why is the build red?");
/// thread.reply(Reply::new(["A typo."]).with_usage(Usage::new(100, 4)))?;
///
/// let totals: Totals = RequestRow::all(&thread).iter().sum();
/// assert_eq!(totals.cost, Some(120.into()));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct RequestRow {
    /// Its number, from one. This is also the number of the step that its reply opens.
    pub request: usize,
    /// That step's entry, at which the thread can be [forked](Thread::fork_at).
    pub entry: Option<EntryId>,
    /// Whether another run made it: the thread was forked or imported after it.
    pub inherited: bool,
    /// When the reply came, in milliseconds since 1970.
    pub at_ms: Option<u64>,
    /// The model's provider and name.
    pub model: String,
    /// The policy's name.
    pub policy: Option<String>,
    /// Our own count of the request.
    pub counted: Option<Tokens>,
    /// The size of the whole prompt, as the provider reported it.
    pub prompt: Option<Tokens>,
    /// The part of the prompt that was read from the cache.
    pub cache_read: Option<Tokens>,
    /// The part of the prompt that was written to the cache.
    pub cache_write: Option<Tokens>,
    /// The size of the reply.
    pub output: Option<Tokens>,
    /// How many blocks were cleared since the request before.
    pub cleared: usize,
    /// How many blocks were shortened, or lost their media.
    pub shortened: usize,
    /// How many entries were dropped whole.
    pub dropped: usize,
    /// How many summaries and digests were made.
    pub summaries: usize,
    /// Why those changes were made.
    pub reason: Option<String>,
    /// How many tool calls the reply has.
    pub tool_calls: usize,
    /// How many of them are calls of [`Recall`].
    pub recalls: usize,
    /// How long the reply took, in milliseconds.
    pub reply_ms: Option<u64>,
    /// How long the whole step took, from the end of the one before or from the user's message:
    /// compaction, the reply and its calls.
    pub step_ms: Option<u64>,
    /// The price of the request, its reply and its summaries, as so many uncached input tokens.
    pub cost: Option<Tokens>,
    /// The part of `cost` that paid for summaries.
    pub summary_cost: Option<Tokens>,
    /// `cost` in millionths of a US dollar, if the model's price is known.
    pub micro_usd: Option<u64>,
}

impl RequestRow {
    /// A row for each reply on the thread's current branch. Subagents have threads of their own.
    pub fn all(thread: &Thread) -> Vec<Self> {
        gather(thread, thread.branch_events())
    }

    /// The row for `reply`, after these events since the last one. It has no sizes and no times.
    #[doc(hidden)]
    pub fn new<'a>(
        model: &Model,
        before: impl IntoIterator<Item = &'a Event>,
        reply: &Reply,
    ) -> Self {
        let mut row = Self {
            model: model.id.to_string(),
            tool_calls: reply.calls().count(),
            recalls: reply.calls().filter(|call| &*call.name == Recall::NAME).count(),
            ..Self::default()
        };
        let mut reasons = Vec::new();
        for event in before {
            if let Logged::Changes(changes, cause) = event.logged() {
                changes.iter().for_each(|change| row.count(change));
                reasons.extend(cause.map(|cause| &*cause.reason));
            }
        }
        reasons.dedup();
        row.reason = (!reasons.is_empty()).then(|| reasons.join(", and "));
        row
    }

    /// Fills in the prompt's sizes and the whole cost.
    #[doc(hidden)]
    pub fn bill(&mut self, usage: Usage, cost: Tokens, prices: Prices) {
        self.prompt = Some(usage.prompt);
        self.cache_read = Some(usage.cache_read);
        self.cache_write = Some(usage.cache_write);
        self.cost = Some(cost);
        self.micro_usd = prices.input_usd.map(|usd| cost.scale(usd * 1e6).get());
    }

    /// Fills in when the reply came.
    #[doc(hidden)]
    pub fn date(&mut self, at: Option<SystemTime>) {
        self.at_ms = millis(Some(SystemTime::UNIX_EPOCH), at);
    }

    fn count(&mut self, change: &Change) {
        match change {
            Change::Clear { .. } => self.cleared += 1,
            Change::Drop(_) => self.dropped += 1,
            Change::Summarize { .. } => self.summaries += 1,
            Change::DropReasoning(_) => {}
            _ => self.shortened += 1,
        }
    }
}

fn gather<'a>(thread: &'a Thread, events: Vec<&'a Event>) -> Vec<RequestRow> {
    let (mut model, mut policy) = (thread.view().model(), None);
    let mut rows = Vec::<RequestRow>::new();
    // The first event after the last reply, and when the last step and the next one began.
    let (mut first, mut last_began, mut began) = (0, None, None);
    for (index, event) in events.iter().enumerate() {
        match event.logged() {
            Logged::Model(new) => model = new,
            Logged::Policy(new) => policy = Some(&new.name),
            Logged::Message(_) => began = event.time(),
            Logged::Result { .. } => {
                began = event.time();
                if let Some(row) = rows.last_mut() {
                    row.step_ms = millis(last_began, began);
                }
            }
            Logged::Reply { entry, reply, counted, lead_up } => {
                let before = &events[first..index];
                let mut row = RequestRow::new(model, before.iter().copied(), reply);
                row.request = rows.len() + 1;
                row.entry = Some(entry);
                row.inherited = counted.is_zero() || Some(entry) <= thread.inherited();
                row.policy = policy.cloned();
                row.counted = Some(counted).filter(|counted| !counted.is_zero());
                row.date(event.time());
                // The policy is logged with the reply, so it does not tell when the request left.
                let sent =
                    before.iter().rfind(|event| !matches!(event.logged(), Logged::Policy(_)));
                let sent = sent.and_then(|event| event.time());
                last_began = began.or(sent);
                row.reply_ms = millis(sent, event.time());
                row.step_ms = millis(last_began, event.time());
                row.summary_cost = match lead_up {
                    Some(lead_up) => Some(model.prices.cost(lead_up.summaries)),
                    None => (row.summaries == 0 || policy.is_some()).then_some(Tokens::ZERO),
                };
                if let Some(usage) = reply.usage {
                    let cost = model.prices.cost(usage) + row.summary_cost.unwrap_or_default();
                    row.bill(usage, cost, model.prices);
                    row.output = Some(usage.output);
                }
                rows.push(row);
                (first, began) = (index + 1, event.time());
            }
            _ => {}
        }
    }
    rows
}

fn millis(from: Option<SystemTime>, to: Option<SystemTime>) -> Option<u64> {
    to?.duration_since(from?).ok()?.as_millis().try_into().ok()
}
