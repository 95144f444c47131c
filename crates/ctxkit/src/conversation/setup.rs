use std::sync::Arc;

use ctxkit_assemble::Workspace;
use ctxkit_compact::{CompactWording, Compactor, ModelSummarizer, Policy, Strategy, Summarizer};
use ctxkit_core::{InvalidSetting, Limits, Llm, Model, TokenCounter, Tool, ToolSpec};
use ctxkit_thread::{Clock, ThreadStore};

use super::CallWording;
use crate::paths::PathArguments;

/// All of a conversation but its thread. Forks and subagents start from a copy.
#[derive(Clone, Debug)]
pub(crate) struct Setup {
    pub(crate) llm: Option<Arc<dyn Llm>>,
    pub(crate) system: Option<Arc<str>>,
    /// The tools that the host runs.
    pub(crate) specs: Vec<ToolSpec>,
    /// The tools that the conversation serves.
    pub(crate) tools: Vec<Arc<dyn Tool>>,
    /// The workspace's own tools. Those that are offered are in `tools` too.
    pub(super) workspace_tools: Vec<Arc<dyn Tool>>,
    /// With the budgets that the host gave it.
    pub(crate) workspace: Option<Workspace>,
    /// Whether the workspace is the host's, and not an empty one that only carries memories.
    pub(super) has_project: bool,
    pub(crate) strategy: Arc<dyn Strategy>,
    pub(super) summarizer: Option<Arc<dyn Summarizer>>,
    pub(super) is_background: bool,
    pub(crate) traces_content: bool,
    pub(crate) wording: Arc<CompactWording>,
    pub(crate) call_wording: CallWording,
    pub(super) counter: Option<Arc<dyn TokenCounter>>,
    pub(super) clock: Option<Clock>,
    pub(crate) store: Option<Arc<dyn ThreadStore>>,
    pub(crate) paths: PathArguments,
}

impl Setup {
    pub(super) fn new(llm: Option<Arc<dyn Llm>>) -> Self {
        Self {
            llm,
            system: None,
            specs: Vec::new(),
            tools: Vec::new(),
            workspace_tools: Vec::new(),
            workspace: None,
            has_project: false,
            strategy: Arc::new(Policy::default()),
            summarizer: None,
            is_background: false,
            traces_content: false,
            wording: Arc::default(),
            call_wording: CallWording::default(),
            counter: None,
            clock: None,
            store: None,
            paths: PathArguments::default(),
        }
    }

    pub(crate) fn llm(&self) -> Result<&Arc<dyn Llm>, InvalidSetting> {
        self.llm.as_ref().ok_or_else(|| InvalidSetting::new("llm", "is needed to run an agent"))
    }

    pub(super) fn compactor(&self) -> Result<Compactor, InvalidSetting> {
        let compactor = Compactor::new(self.strategy.clone())?.with_wording(self.wording.clone());
        let compactor = if self.is_background { compactor.in_background() } else { compactor };
        Ok(match (&self.summarizer, &self.llm) {
            (Some(summarizer), _) => compactor.with_summarizer(summarizer.clone()),
            (None, Some(llm)) => compactor.with_summarizer(ModelSummarizer::new(llm.clone())),
            (None, None) => compactor,
        })
    }

    /// The model that writes summaries, if that is known.
    pub(super) fn summary_model(&self) -> Option<&Model> {
        match &self.summarizer {
            Some(summarizer) => summarizer.model(),
            None => self.llm.as_deref().map(Llm::model),
        }
    }

    /// The workspace, with budgets that suit `limits`. Its tools get those budgets too.
    pub(super) fn fit_workspace(&mut self, limits: Limits) -> Option<Workspace> {
        let workspace = self.workspace.clone()?.within(limits);
        let fitted = self.workspace_tools.first().map(|_| workspace.tools());
        for new in fitted.into_iter().flatten() {
            let name = &new.spec().name;
            for old in self.workspace_tools.iter_mut().filter(|it| it.spec().name == *name) {
                if let Some(offered) = self.tools.iter_mut().find(|it| Arc::ptr_eq(it, old)) {
                    *offered = new.clone();
                }
                *old = new.clone();
            }
        }
        Some(workspace)
    }

    pub(crate) fn all_specs(&self) -> impl Iterator<Item = &ToolSpec> {
        self.specs.iter().chain(self.tools.iter().map(|tool| tool.spec()))
    }

    /// Adds a tool of ctxkit's, unless the host has one of that name.
    pub(crate) fn offer(&mut self, tool: Arc<dyn Tool>) {
        if self.all_specs().all(|spec| spec.name != tool.spec().name) {
            self.tools.push(tool);
        }
    }
}
