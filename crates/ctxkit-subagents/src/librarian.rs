mod tools;

use std::sync::Arc;

use ctxkit_core::{
    Access, Tool, ToolContext, ToolOutput, ToolSpec, async_trait, internal::fill_inline,
};
use schemars::JsonSchema;
use serde::Deserialize;
use tools::Visit;

use crate::{
    Brief, Outcome, RepoHost, Report, SubagentWording,
    setup::{Setup, refuse_blank, setters},
};

/// The `librarian {query}` tool: a child that researches the repositories of a [`RepoHost`].
///
/// The child has `repo_search`, `repo_list` and `repo_read`, and none of its parent's tools, so
/// nothing that it reads can make it touch the workspace. Nor does it get the workspace's rules and
/// memories, which speak of files and tools that it does not have.
#[derive(Clone, Debug)]
#[must_use]
pub struct Librarian {
    spec: ToolSpec,
    setup: Setup,
    host: Arc<dyn RepoHost>,
}

impl Librarian {
    /// The name that the model calls it by.
    pub const NAME: &str = "librarian";

    /// A librarian for the repositories of `host`.
    pub fn new(host: impl RepoHost + 'static) -> Self {
        let setup = Setup::default();
        Self { spec: describe(&setup.wording, &host), setup, host: Arc::new(host) }
    }

    setters!(describe, host);

    /// Researches `query` for `caller`, which has the [`Subagents`](crate::Subagents) and a tool
    /// that may browse, such as this one.
    ///
    /// If the host answered no request, the run has [failed](Outcome::Failed) with the host's last
    /// error, whatever the child made of it.
    pub async fn research(&self, query: &str, caller: &ToolContext) -> Report {
        if let Some(refusal) = refuse_blank("query", query) {
            return refusal;
        }
        let visit = Visit::new(self.host.clone(), self.setup.wording.clone());
        let brief = (self.setup.brief(format!("librarian: {query}"), query))
            .with_system(fill_inline(
                &self.setup.wording.librarian,
                &[("host", &self.host.description())],
            ))
            .inheriting_nothing()
            .without_workspace();
        let mut report = self.setup.run(visit.tools().fold(brief, Brief::with_tool), caller).await;
        if let (Outcome::Done, Some(cause)) = (&report.outcome, visit.failure()) {
            report.outcome = Outcome::Failed(cause);
        }
        self.setup.bound(report, caller)
    }
}

fn describe(wording: &SubagentWording, host: &dyn RepoHost) -> ToolSpec {
    let description = fill_inline(&wording.librarian_tool, &[("host", &host.description())]);
    ToolSpec::of::<Arguments>(Librarian::NAME, description)
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    query: String,
}

#[async_trait]
impl Tool for Librarian {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn access(&self) -> Access {
        Access::Browse
    }

    async fn call(&self, arguments: &str, caller: ToolContext) -> ToolOutput {
        ToolOutput::serve(arguments, async move |Arguments { query }| {
            self.research(&query, &caller).await.into_output(&self.setup.wording)
        })
        .await
    }
}
