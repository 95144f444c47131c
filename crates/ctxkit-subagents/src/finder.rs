mod pointer;

use ctxkit_assemble::Workspace;
use ctxkit_core::{
    Access, Spending, Tool, ToolContext, ToolOutput, ToolSpec, Usage, async_trait,
    internal::fill_inline,
};
use ctxkit_thread::ThreadId;
pub use pointer::Pointer;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    Outcome, Report, SubagentWording, Unfinished,
    setup::{Setup, refuse_blank, setters},
};

/// The `finder {query}` tool: a child that can only read, and answers with places in the workspace.
///
/// Every place is checked, and nothing of the answer but those that exist reaches the parent.
#[derive(Clone, Debug)]
#[must_use]
pub struct Finder {
    spec: ToolSpec,
    setup: Setup,
    workspace: Workspace,
}

/// What a [`Finder`] found.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pointers {
    /// The places that exist, each once, in the order that the child gave.
    pub pointers: Vec<Pointer>,
    /// How many others it named.
    pub dropped: usize,
    /// The child's thread.
    pub thread: Option<ThreadId>,
    /// What the child spent.
    pub usage: Usage,
    /// The same by model, and in money.
    pub spending: Spending,
}

impl Finder {
    /// The name that the model calls it by.
    pub const NAME: &str = "finder";

    /// A finder of places in `workspace`. Its child searches with the parent's tools.
    pub fn new(workspace: Workspace) -> Self {
        let setup = Setup::default();
        Self { spec: describe(&setup.wording), setup, workspace }
    }

    setters!(describe);

    /// Finds what `query` describes for `caller`, which has the [`Subagents`](crate::Subagents).
    ///
    /// # Errors
    ///
    /// If the child gave no answer, or named only places that do not exist.
    pub async fn find(&self, query: &str, caller: &ToolContext) -> Result<Pointers, Unfinished> {
        if let Some(refusal) = refuse_blank("query", query) {
            return Err(refusal.into());
        }
        let brief = (self.setup.brief(format!("finder: {query}"), query))
            .with_system(self.setup.wording.finder.clone())
            .inheriting(Access::Read)
            .without_tool(Self::NAME);
        let mut report = self.setup.run(brief, caller).await;
        let answer = std::mem::take(&mut report.text);
        if report.outcome == Outcome::Done {
            let (pointers, dropped) = pointer::gather(&answer, &self.workspace);
            if !pointers.is_empty() || dropped == 0 {
                let Report { thread, usage, spending, .. } = report;
                return Ok(Pointers { pointers, dropped, thread, usage, spending });
            }
            report.outcome =
                Outcome::Failed("the finder named only places that do not exist".into());
        }
        Err(self.setup.bound(report, caller).into())
    }

    fn report(&self, Pointers { pointers, dropped, thread, usage, spending }: Pointers) -> Report {
        let line = |pointer: &Pointer| match &*pointer.note {
            "" => pointer.to_string(),
            note => format!("{pointer} - {note}"),
        };
        let wording = &self.setup.wording;
        let mut lines: Vec<_> = pointers.iter().map(line).collect();
        lines.extend(pointers.is_empty().then(|| wording.no_pointers.to_string()));
        lines.extend(
            (dropped > 0).then(|| fill_inline(&wording.pointers_dropped, &[("count", &dropped)])),
        );
        Report { thread, usage, spending, ..Report::new(Outcome::Done, lines.join("\n")) }
    }
}

fn describe(wording: &SubagentWording) -> ToolSpec {
    ToolSpec::of::<Arguments>(Finder::NAME, wording.finder_tool.clone())
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    query: String,
}

#[async_trait]
impl Tool for Finder {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn access(&self) -> Access {
        Access::Read
    }

    async fn call(&self, arguments: &str, caller: ToolContext) -> ToolOutput {
        ToolOutput::serve(arguments, async move |Arguments { query }| {
            let report = match self.find(&query, &caller).await {
                Ok(pointers) => self.setup.bound(self.report(pointers), &caller),
                Err(unfinished) => *unfinished.report,
            };
            report.into_output(&self.setup.wording)
        })
        .await
    }
}
