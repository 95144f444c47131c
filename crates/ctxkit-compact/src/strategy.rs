use std::{fmt, sync::Arc, time::Duration};

use ctxkit_core::{Block, InvalidSetting, Share, Tokens};
use ctxkit_thread::{PolicyInfo, View, internal::ViewInternals as _};

use crate::Plan;

/// Decides what should leave the context window. [`Policy`](crate::Policy) is the usual strategy.
///
/// A strategy only looks at the [`View`] and returns a [`Plan`]. It changes nothing itself, and a
/// plan that would make the request invalid is refused.
///
/// Before each request a [`Compactor`](crate::Compactor) asks for a plan, applies it and asks
/// again, until the plan is empty or [futile](Situation::is_futile). A closure is a strategy:
///
/// ```
/// use ctxkit_compact::{Compactor, Plan, Situation};
/// use ctxkit_thread::{Item, View};
///
/// // Clears every result as soon as the model has read it.
/// let forgetful = |view: &View, _: &Situation| {
///     let read = view.seen().iter().flat_map(Item::results);
///     read.fold(Plan::default(), |plan, result| plan.clear(result.id()))
/// };
/// let compactor = Compactor::new(forgetful)?;
/// # Ok::<(), ctxkit_core::InvalidSetting>(())
/// ```
pub trait Strategy: Send + Sync {
    /// The next changes to make. The same view and situation should give the same plan.
    fn plan(&self, view: &View, situation: &Situation) -> Plan;

    /// Checks the strategy's settings. It is called once, when a compactor is built.
    ///
    /// # Errors
    ///
    /// With the first setting that cannot work.
    fn check(&self) -> Result<(), InvalidSetting> {
        Ok(())
    }

    /// The name and settings that a thread records of this strategy. Without them it is `custom`.
    ///
    /// A replay takes two strategies with the same description to plan alike.
    fn describe(&self) -> Option<PolicyInfo> {
        None
    }
}

impl<F: Fn(&View, &Situation) -> Plan + Send + Sync> Strategy for F {
    fn plan(&self, view: &View, situation: &Situation) -> Plan {
        self(view, situation)
    }
}

impl<T: Strategy + ?Sized> Strategy for Arc<T> {
    fn plan(&self, view: &View, situation: &Situation) -> Plan {
        (**self).plan(view, situation)
    }

    fn check(&self) -> Result<(), InvalidSetting> {
        (**self).check()
    }

    fn describe(&self) -> Option<PolicyInfo> {
        (**self).describe()
    }
}

impl fmt::Debug for dyn Strategy + '_ {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Strategy")
    }
}

/// What a [`Strategy`] cannot tell from the view.
#[derive(Clone, Debug, Default)]
pub struct Situation {
    pub(crate) pause: Duration,
    transient: Option<Arc<str>>,
    pub(crate) allows_prefill: bool,
    /// Whether requests go on while a summary is written, so that one has to start early.
    pub(crate) is_background: bool,
    pub(crate) futile: Vec<Plan>,
    /// The plans that an [`Adjusted`](crate::Adjusted) strategy turned down whole, and so never tried.
    pub(crate) refused: Vec<Plan>,
}

impl Situation {
    /// Says how long ago the last request was sent.
    #[must_use]
    pub fn with_pause(mut self, pause: Duration) -> Self {
        self.pause = pause;
        self
    }

    /// Keeps room for text that will ride at the end of the request.
    #[must_use]
    pub fn with_transient(mut self, text: impl Into<Arc<str>>) -> Self {
        self.transient = Some(text.into()).filter(|text| !text.trim().is_empty());
        self
    }

    /// Leaves a request that ends with the model's own text as it is, for the model to continue.
    /// Otherwise an [`Engine`](crate::Engine) adds a note that asks the model to go on.
    #[must_use]
    pub fn with_prefill(mut self) -> Self {
        self.allows_prefill = true;
        self
    }

    /// The text that will ride at the end of the request.
    pub fn transient(&self) -> Option<&Arc<str>> {
        self.transient.as_ref()
    }

    /// Whether the provider's cache has expired in the pause, which makes a rewrite free.
    pub fn is_cache_cold(&self, view: &View) -> bool {
        view.model().prices.cache_life.is_some_and(|life| self.pause > life)
    }

    /// Whether the view, with any transient text, is within the model's limits.
    pub fn fits(&self, view: &View) -> bool {
        let limits = view.limits();
        self.size(view, view.count()) <= limits.hard_limit()
            && self.bytes(view.bytes()) <= limits.max_bytes()
            && view.excess_images() == 0
    }

    /// Whether this plan was just tried and changed nothing, as when its summary failed. A
    /// strategy with something else to try should offer that.
    pub fn is_futile(&self, plan: &Plan) -> bool {
        self.futile.contains(plan) || self.refused.contains(plan)
    }

    /// The size at which a summary has to start, to be ready when the view has reached `due`. One
    /// that is written in the background leaves a quarter of the window for the steps meanwhile.
    pub(crate) fn summary_start(&self, view: &View, due: Share) -> Tokens {
        let limits = view.limits();
        let early = limits.hard_limit() - limits.share(Share::percent(25));
        if self.is_background { limits.share(due).min(early) } else { limits.share(due) }
    }

    /// The predicted size of a request of this count, once the transient text is added.
    pub(crate) fn size(&self, view: &View, count: Tokens) -> Tokens {
        view.gauge().predict(count + self.transient_count(view))
    }

    pub(crate) fn transient_count(&self, view: &View) -> Tokens {
        let count = |text: &Arc<str>| view.counter().block(&Block::Text(text.clone()));
        self.transient.as_ref().map(count).unwrap_or_default()
    }

    /// At most how many bytes a body of this many has, once the transient text is added.
    pub(crate) fn bytes(&self, bytes: u64) -> u64 {
        // JSON takes up to six bytes for one, and some more around the text.
        bytes + self.transient.as_ref().map_or(0, |text| 6 * text.len() as u64 + 64)
    }
}
