use std::sync::Arc;

use ctxkit_compact::Strategy;
use ctxkit_core::{Access, Llm, Tokens, Tool};

use crate::tool_names::{HANDOFF, means};

/// One job for a child. What it leaves unset is as in the parent.
///
/// ```
/// use ctxkit_core::{Access, ToolContext, async_trait};
/// use ctxkit_subagents::{Brief, Budget, Outcome, Report, Runner, Subagents};
///
/// struct Echo;
///
/// #[async_trait]
/// impl Runner for Echo {
///     async fn run(&self, brief: Brief, _: ToolContext) -> Report {
///         Report::new(Outcome::Done, format!("Done: {}", brief.description))
///     }
/// }
///
/// let brief = Brief::new("List the TODOs", "List each TODO in src, with its file and line.")
///     .inheriting(Access::Read)
///     .with_budget(Budget::default().with_steps(10));
///
/// let (subagents, caller) = (Subagents::new(Echo), ToolContext::default());
/// let report = futures::executor::block_on(subagents.run(brief, &caller));
/// assert_eq!(report.text, "Done: List the TODOs");
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
#[must_use]
pub struct Brief {
    /// A few words for a person, and the title of the child's thread.
    pub description: String,
    /// The child's first message. It sees nothing else of the parent's thread.
    pub prompt: String,
    /// The files that the job is about, from the workspace's folder. The child starts with the rules
    /// that are scoped to them, as if it had read them.
    pub files: Vec<String>,
    /// Whether it gets the workspace's rules, memories and description. By default it does.
    pub has_workspace: bool,
    /// Its system prompt.
    pub system: Option<Arc<str>>,
    /// Its model.
    pub llm: Option<Arc<dyn Llm>>,
    /// Its compaction.
    pub strategy: Option<Arc<dyn Strategy>>,
    /// When it is stopped.
    pub budget: Budget,
    pub(crate) grant: Grant,
}

impl Brief {
    /// A job for a child that has all its parent's tools but `handoff`.
    pub fn new(description: impl Into<String>, prompt: impl Into<String>) -> Self {
        Self {
            description: description.into(),
            prompt: prompt.into(),
            files: Vec::new(),
            has_workspace: true,
            system: None,
            llm: None,
            strategy: None,
            budget: Budget::default(),
            grant: Grant {
                above: None,
                inherited: Some(Access::Execute),
                excluded: vec![HANDOFF.into()],
                only: None,
                own: Vec::new(),
            },
        }
    }

    /// Sets [`files`](Self::files).
    pub fn about(self, files: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { files: files.into_iter().map(Into::into).collect(), ..self }
    }

    /// For a job that has nothing to do with the workspace. Clears
    /// [`has_workspace`](Self::has_workspace).
    pub fn without_workspace(self) -> Self {
        Self { has_workspace: false, ..self }
    }

    /// Sets [`system`](Self::system).
    pub fn with_system(self, system: impl Into<Arc<str>>) -> Self {
        Self { system: Some(system.into()), ..self }
    }

    /// Sets [`llm`](Self::llm).
    pub fn with_llm(self, llm: impl Llm + 'static) -> Self {
        Self { llm: Some(Arc::new(llm)), ..self }
    }

    /// Sets [`strategy`](Self::strategy).
    pub fn with_strategy(self, strategy: impl Strategy + 'static) -> Self {
        Self { strategy: Some(Arc::new(strategy)), ..self }
    }

    /// Sets [`budget`](Self::budget).
    pub fn with_budget(self, budget: Budget) -> Self {
        Self { budget, ..self }
    }

    /// Passes on only those of the parent's tools whose access is within this set. `Access::Write`
    /// passes on the tools that read or write, and not those that browse.
    pub fn inheriting(mut self, access: Access) -> Self {
        self.grant.inherited = Some(access);
        self
    }

    /// Passes on none of the parent's tools.
    pub fn inheriting_nothing(mut self) -> Self {
        self.grant.inherited = None;
        self
    }

    /// Keeps back the parent's tool of this name.
    pub fn without_tool(mut self, name: impl Into<String>) -> Self {
        self.grant.excluded.push(name.into());
        self
    }

    /// Adds a tool that the parent does not have.
    pub fn with_tool(mut self, tool: impl Tool + 'static) -> Self {
        self.grant.own.push(Arc::new(tool));
        self
    }

    /// The child's tools, given the parent's. None of them can do more than the parent's can, or
    /// than read if it has none.
    ///
    /// A runner that serves every depth passes the main thread's tools each time. What was kept
    /// back from a child is then kept back from its children too.
    pub fn tools(&self, parents: &[Arc<dyn Tool>]) -> Vec<Arc<dyn Tool>> {
        self.grant.tools(parents)
    }
}

/// Which tools a child gets.
#[derive(Clone, Debug)]
pub(crate) struct Grant {
    /// The parent's own grant, if the same runner ran the parent.
    pub(crate) above: Option<Arc<Grant>>,
    inherited: Option<Access>,
    excluded: Vec<String>,
    /// The tools that a review check asks for, if it says. No other is inherited.
    pub(crate) only: Option<Vec<String>>,
    own: Vec<Arc<dyn Tool>>,
}

impl Grant {
    fn tools(&self, runners: &[Arc<dyn Tool>]) -> Vec<Arc<dyn Tool>> {
        let narrowed = self.above.as_ref().map(|above| above.tools(runners));
        let parents = narrowed.as_deref().unwrap_or(runners);
        let ceiling: Access = parents.iter().map(|tool| tool.access()).collect();
        let is_inherited = |tool: &&Arc<dyn Tool>| {
            let name = &tool.spec().name;
            self.inherited.is_some_and(|inherited| inherited.contains(tool.access()))
                && !self.excluded.iter().any(|excluded| **excluded == **name)
                && self.only.as_ref().is_none_or(|only| only.iter().any(|it| means(it, name)))
                && !self.own.iter().any(|own| own.spec().name == *name)
        };
        let own = self.own.iter().filter(|tool| ceiling.contains(tool.access()));
        parents.iter().filter(is_inherited).chain(own).cloned().collect()
    }
}

/// How much a child may do before it is stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub struct Budget {
    /// How many replies it may ask for. By default 100.
    pub steps: usize,
    /// How many tokens it and its own children may spend, as the sum of all prompts and replies,
    /// cached or not. By default 5,000,000.
    pub tokens: Tokens,
    /// How much of its answer reaches the parent. By default 4,000 tokens.
    pub report: Tokens,
}

impl Default for Budget {
    fn default() -> Self {
        Self { steps: 100, tokens: Tokens::new(5_000_000), report: Tokens::new(4_000) }
    }
}

impl Budget {
    /// Sets [`steps`](Self::steps).
    pub fn with_steps(self, steps: usize) -> Self {
        Self { steps, ..self }
    }

    /// Sets [`tokens`](Self::tokens).
    pub fn with_tokens(self, tokens: impl Into<Tokens>) -> Self {
        Self { tokens: tokens.into(), ..self }
    }

    /// Sets [`report`](Self::report).
    pub fn with_report(self, tokens: impl Into<Tokens>) -> Self {
        Self { report: tokens.into(), ..self }
    }
}
