//! What the tools of this crate have in common.

use std::sync::Arc;

use ctxkit_compact::Strategy;
use ctxkit_core::{Limits, Llm, Model, ToolContext};
use ctxkit_thread::Thread;

use crate::{Brief, Budget, Report, SubagentWording, Subagents, report::counter};

/// How a tool starts its children.
#[derive(Clone, Debug, Default)]
pub(crate) struct Setup {
    pub(crate) llm: Option<Arc<dyn Llm>>,
    pub(crate) strategy: Option<Arc<dyn Strategy>>,
    pub(crate) budget: Budget,
    pub(crate) wording: Arc<SubagentWording>,
}

impl Setup {
    pub(crate) fn brief(&self, description: impl Into<String>, prompt: impl Into<String>) -> Brief {
        let mut brief = Brief::new(description, prompt).with_budget(self.budget);
        (brief.llm, brief.strategy) = (self.llm.clone(), self.strategy.clone());
        brief
    }

    /// Runs a child. Its report still has to be [bounded](Self::bound).
    pub(crate) async fn run(&self, brief: Brief, caller: &ToolContext) -> Report {
        match caller.get::<Subagents>() {
            Some(subagents) => subagents.run_unbounded(brief, caller).await,
            None => Report::failed("no subagent can start: the tool's context has no `Subagents`"),
        }
    }

    pub(crate) fn bound(&self, report: Report, caller: &ToolContext) -> Report {
        report.bounded(self.budget.report, counter(caller), &self.wording)
    }

    /// The child's model, if it can be known before it runs.
    pub(crate) fn model<'a>(&'a self, caller: &'a ToolContext) -> Option<&'a Model> {
        let own = self.llm.as_ref().map(|llm| llm.model());
        own.or_else(|| Some(caller.get::<Thread>()?.view().model()))
    }

    /// The limits of the child's model, if they can be known before it runs.
    pub(crate) fn limits(&self, caller: &ToolContext) -> Option<Limits> {
        let own = self.llm.as_ref().map(|llm| llm.model().limits);
        own.or_else(|| Some(caller.get::<Thread>()?.view().limits()))
    }
}

/// The window that material is fitted to, where a child's [limits](Setup::limits) are not known.
pub(crate) const ASSUMED_WINDOW: u64 = 100_000;

/// The failure for an argument that says nothing, before a model is paid to read it.
pub(crate) fn refuse_blank(name: &str, value: &str) -> Option<Report> {
    value.trim().is_empty().then(|| Report::failed(format_args!("`{name}` is empty")))
}

/// The setters of a tool with the fields `setup` and `spec`, whose spec `describe` makes from a wording
/// and any other fields that are named.
macro_rules! setters {
    ($describe:ident $(, $field:ident)*) => {
        /// Runs children on this model, not on their parent's.
        pub fn with_llm(mut self, llm: impl ctxkit_core::Llm + 'static) -> Self {
            self.setup.llm = Some(std::sync::Arc::new(llm));
            self
        }

        /// Compacts children's threads with this, not as their parent's.
        pub fn with_strategy(mut self, strategy: impl ctxkit_compact::Strategy + 'static) -> Self {
            self.setup.strategy = Some(std::sync::Arc::new(strategy));
            self
        }

        /// Sets how much each child may do.
        pub fn with_budget(mut self, budget: $crate::Budget) -> Self {
            self.setup.budget = budget;
            self
        }

        /// Uses other words before the models.
        pub fn with_wording(mut self, wording: $crate::SubagentWording) -> Self {
            self.spec = $describe(&wording $(, &*self.$field)*);
            self.setup.wording = std::sync::Arc::new(wording);
            self
        }
    };
}

pub(crate) use setters;
