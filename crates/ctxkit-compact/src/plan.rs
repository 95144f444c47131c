use std::{borrow::Cow, fmt};

use ctxkit_core::{Share, Tokens};
use ctxkit_thread::{EntryId, PartId};
use serde::Serialize;

/// What a [`Strategy`](crate::Strategy) wants changed. It is applied whole or not at all.
///
/// A plan says what should shrink, and the compactor writes the placeholders. A reduction that would
/// make nothing smaller is skipped, so a plan may name what is already cleared.
///
/// ```
/// use ctxkit_compact::{Compactor, Plan, Reason};
/// use ctxkit_core::{Limits, Reply, ToolCall};
/// use ctxkit_thread::Thread;
///
/// # futures::executor::block_on(async {
/// let mut thread = Thread::new(Limits::new(32_000)?);
/// thread.say("Why is the build red?");
/// let calls = thread.reply(Reply::new([ToolCall::new("call_1", "read_log", "{}")]))?;
/// thread.answer(&calls[0], "a line of the log\n".repeat(500))?;
/// thread.reply(Reply::new(["A test times out."]))?;
/// let before = thread.view().count();
///
/// let plan = Plan::because(Reason::Manual).clear(calls[0].slot());
/// Compactor::default().apply(&mut thread, &plan).await?;
/// assert!(thread.view().count() < before);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// # }).unwrap();
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Plan {
    pub(crate) reason: Reason,
    pub(crate) reductions: Vec<Reduction>,
    pub(crate) summary: Option<Summary>,
}

/// One thing that a [`Plan`] makes smaller.
///
/// ```
/// use ctxkit_compact::{Plan, Reduction};
/// # let mut thread = ctxkit_thread::Thread::new(ctxkit_core::Limits::new(8_000)?);
/// # let (first, second) = (thread.say("One"), thread.say("Two"));
///
/// let plan = Plan::default().drop(first).clear(second.part(0));
/// let plan = plan.retain(|reduction| reduction.entry() != first);
/// assert_eq!(plan.reductions(), [Reduction::Clear(second.part(0))]);
/// # Ok::<(), ctxkit_core::InvalidSetting>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reduction {
    /// What [`Plan::clear`] adds.
    Clear(PartId),
    /// What [`Plan::shorten`] adds.
    Shorten(PartId, Tokens),
    /// What [`Plan::drop_images`] adds.
    DropImages(PartId),
    /// What [`Plan::drop`] adds.
    Drop(EntryId),
}

impl Reduction {
    /// The entry that it changes or removes.
    pub fn entry(self) -> EntryId {
        match self {
            Self::Clear(part) | Self::Shorten(part, _) | Self::DropImages(part) => part.entry(),
            Self::Drop(entry) => entry,
        }
    }

    /// Whether `part` would lose anything by it, alone or with its whole entry.
    pub fn affects(self, part: PartId) -> bool {
        match self {
            Self::Clear(own) | Self::Shorten(own, _) | Self::DropImages(own) => own == part,
            Self::Drop(entry) => entry == part.entry(),
        }
    }
}

impl Plan {
    /// An empty plan, whose changes will be reported with this reason.
    pub fn because(reason: Reason) -> Self {
        Self { reason, ..Self::default() }
    }

    /// Shows a placeholder instead of a result, text, image or loaded skill.
    pub fn clear(self, part: PartId) -> Self {
        self.with(Reduction::Clear(part))
    }

    /// Cuts the middle out of a result, a text or a call's arguments, to a count of about `tokens`.
    /// Arguments stay a JSON object, and what was [quoted](ctxkit_core::quote) stays in its wrapper.
    pub fn shorten(self, part: PartId, tokens: Tokens) -> Self {
        self.with(Reduction::Shorten(part, tokens))
    }

    /// Shows a placeholder instead of each image of a part, and keeps its text.
    pub fn drop_images(self, part: PartId) -> Self {
        self.with(Reduction::DropImages(part))
    }

    /// Removes a whole entry, with no trace in the view.
    pub fn drop(self, entry: EntryId) -> Self {
        self.with(Reduction::Drop(entry))
    }

    /// Replaces the start of the view by a summary. A plan has at most one.
    pub fn summarize(mut self, summary: Summary) -> Self {
        self.summary = Some(summary);
        self
    }

    /// Whether it asks for nothing.
    pub fn is_empty(&self) -> bool {
        self.reductions.is_empty() && self.summary.is_none()
    }

    /// Why it was made.
    pub fn reason(&self) -> &Reason {
        &self.reason
    }

    /// All that it asks for beside its summary, in order.
    pub fn reductions(&self) -> &[Reduction] {
        &self.reductions
    }

    /// The summary that it asks for, if any.
    pub fn summary(&self) -> Option<Summary> {
        self.summary
    }

    /// Keeps only the reductions that `keep` accepts. The summary stays.
    pub fn retain(mut self, mut keep: impl FnMut(Reduction) -> bool) -> Self {
        self.reductions.retain(|reduction| keep(*reduction));
        self
    }

    /// The same plan without its summary.
    pub fn without_summary(self) -> Self {
        Self { summary: None, ..self }
    }

    fn with(mut self, reduction: Reduction) -> Self {
        self.reductions.push(reduction);
        self
    }
}

/// The most that a summary spends on its working set, unless it is told otherwise.
pub(crate) const WORKING_SET: Tokens = Tokens::new(16_000);

/// The summary that a [`Plan`] asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Summary {
    pub(crate) through: EntryId,
    pub(crate) at_most: Option<Tokens>,
    pub(crate) names: Tokens,
    pub(crate) working_set: Tokens,
    /// Whether it leaves room unused, and keeps only what is worth paying for in every request.
    pub(crate) is_frugal: bool,
    pub(crate) author: Author,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Author {
    /// The summarizer if there is one, and code otherwise.
    Best,
    Summarizer,
    Code,
}

impl Summary {
    /// A summary of the entries up to and including `last`, in at most a tenth of the window. The
    /// compactor's summarizer writes it; without one it is a digest.
    pub fn through(last: EntryId) -> Self {
        Self {
            through: last,
            at_most: None,
            names: Tokens::ZERO,
            working_set: WORKING_SET,
            is_frugal: false,
            author: Author::Best,
        }
    }

    /// Like [`through`](Self::through), but made by code alone, so that it costs and risks no call.
    pub fn digest(last: EntryId) -> Self {
        Self { author: Author::Code, ..Self::through(last) }
    }

    /// The last entry that it replaces.
    pub fn last(&self) -> EntryId {
        self.through
    }

    /// Sets the largest count that it may have.
    pub fn at_most(mut self, tokens: Tokens) -> Self {
        self.at_most = Some(tokens);
        self
    }

    /// Spends up to this count, 16,000 by default, on the *working set*: excerpts of the text that
    /// the agent wrote, is editing or is acting on.
    pub fn with_working_set(mut self, tokens: Tokens) -> Self {
        self.working_set = tokens;
        self
    }

    /// Spends up to this count on a list of the code names that were most used lately.
    pub fn with_names(mut self, tokens: Tokens) -> Self {
        self.names = tokens;
        self
    }
}

/// Why a plan was made.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Reason {
    /// New results were above the cap.
    Cap,
    /// The view had reached this share of the window.
    Threshold(Share),
    /// Clearing made a summary unnecessary.
    AvertsSummary,
    /// Sending stale text again and again had come to cost as much as removing it.
    Rent,
    /// The provider's cache had expired, so the rewrite was free.
    ColdCache,
    /// The request would not have fitted.
    HardLimit,
    /// The user asked.
    Manual,
    /// A strategy's own reason, as a clause such as "the phase has ended".
    Other(Cow<'static, str>),
    /// The strategy gave none.
    #[default]
    Unstated,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Cap => "new results were above the cap",
            Self::Threshold(share) => return write!(f, "the window was {share} full"),
            Self::AvertsSummary => "that averts a summary",
            Self::Rent => "keeping it had cost as much as a rewrite",
            Self::ColdCache => "the cache had expired",
            Self::HardLimit => "the request would not have fitted",
            Self::Manual => "it was asked for",
            Self::Other(reason) => reason,
            Self::Unstated => "the strategy planned it",
        })
    }
}
