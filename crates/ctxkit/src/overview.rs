use ctxkit_assemble::Diagnostic;
use ctxkit_compact::{Action, Compaction, Warning};
use ctxkit_core::{Limits, Tokens, Usage};
use ctxkit_thread::{Breakdown, Repair, Source, View, internal::ViewInternals as _};
use serde::Serialize;

/// A report on one request: how large it is, and what ctxkit changed in it and why.
///
/// ```
/// use ctxkit::{Limits, ManageSettings, ManageState, Message};
///
/// let (settings, mut state) = (ManageSettings::new(Limits::new(32_000)?), ManageState::default());
/// let history = vec![Message::user("Why is the build red?")];
/// let managed = futures::executor::block_on(ctxkit::manage(&history, &mut state, &settings))?;
///
/// let overview = managed.overview();
/// println!("{} of {} tokens", overview.size, overview.limits.window());
/// assert!(overview.actions.is_empty());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Overview {
    /// The size that the provider is predicted to report.
    pub size: Tokens,
    /// The model's limits. They are lower than declared if the provider has shown them to be.
    pub limits: Limits,
    /// Our count of the request, by source. Unlike [`size`](Self::size), it is not corrected by
    /// what the provider has reported.
    pub breakdown: Breakdown,
    /// How much of [`size`](Self::size) is the start of the last request, which a provider can read
    /// from its cache.
    pub cached: Tokens,
    /// Whether something that the last request held has changed.
    pub is_rewrite: bool,
    /// What compaction did for this request.
    pub actions: Vec<Action>,
    /// What compaction warns of.
    pub warnings: Vec<Warning>,
    /// The tokens that were spent on summaries for this request.
    pub spent: Usage,
    /// What a provider would have rejected, among the things that are new in this request.
    pub repairs: Vec<Repair>,
    /// The guidance and mentions that were skipped or repaired since the last request. A fault is
    /// reported once, and again only if it was fixed and has come back.
    pub diagnostics: Vec<Diagnostic>,
}

impl Overview {
    pub(crate) fn new(view: &View, transient: Tokens, compaction: Compaction) -> Self {
        let mut breakdown = *view.breakdown();
        breakdown[Source::Notes] += transient;
        let size = view.gauge().predict(view.count() + transient);
        let cached = view.cached();
        Self {
            size,
            limits: view.limits(),
            breakdown,
            cached: if cached.is_zero() { cached } else { view.gauge().predict(cached).min(size) },
            is_rewrite: view.is_rewritten(),
            actions: compaction.actions,
            warnings: compaction.warnings,
            spent: compaction.usage,
            repairs: Vec::new(),
            diagnostics: Vec::new(),
        }
    }

    /// The most that the model may be asked to write after this request.
    pub fn max_output(&self) -> Tokens {
        self.limits.output_allowance(self.size)
    }
}
