use ctxkit_core::{Access, Tool, ToolContext, ToolOutput, ToolSpec, async_trait};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    Report, SubagentWording,
    setup::{Setup, refuse_blank, setters},
};

/// The `task {description, prompt}` tool: a child with its parent's tools, which returns only its
/// summary.
///
/// ```
/// use ctxkit_core::{Access, Tool};
/// use ctxkit_subagents::{Budget, Task};
///
/// // Children that can only read, and that stop after 20 replies.
/// let task = Task::new().inheriting(Access::Read).with_budget(Budget::default().with_steps(20));
/// assert_eq!(task.access(), Access::Read);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Task {
    spec: ToolSpec,
    setup: Setup,
    access: Access,
}

impl Task {
    /// The name that the model calls it by.
    pub const NAME: &str = "task";

    /// Children that can do all that their parent can.
    pub fn new() -> Self {
        let setup = Setup::default();
        Self { spec: describe(&setup.wording), setup, access: Access::Execute }
    }

    /// Passes on only those of the parent's tools that do at most this. It is then the
    /// [access](Tool::access) of this tool too.
    pub fn inheriting(self, access: Access) -> Self {
        Self { access, ..self }
    }

    setters!(describe);

    /// Runs one task for `caller`, which has the [`Subagents`](crate::Subagents).
    pub async fn run(&self, description: &str, prompt: &str, caller: &ToolContext) -> Report {
        if let Some(refusal) = refuse_blank("prompt", prompt) {
            return refusal;
        }
        let description = if description.trim().is_empty() { Self::NAME } else { description };
        let prompt = format!("{prompt}\n\n{}", self.setup.wording.task);
        let brief = self.setup.brief(description, prompt.trim_end()).inheriting(self.access);
        self.setup.bound(self.setup.run(brief, caller).await, caller)
    }
}

impl Default for Task {
    fn default() -> Self {
        Self::new()
    }
}

fn describe(wording: &SubagentWording) -> ToolSpec {
    ToolSpec::of::<Arguments>(Task::NAME, wording.task_tool.clone())
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    // It is only a label, so a call without it is served all the same.
    #[schemars(required)]
    description: Option<String>,
    prompt: String,
}

#[async_trait]
impl Tool for Task {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn access(&self) -> Access {
        self.access
    }

    async fn call(&self, arguments: &str, caller: ToolContext) -> ToolOutput {
        ToolOutput::serve(arguments, async move |Arguments { description, prompt }| {
            let report = self.run(&description.unwrap_or_default(), &prompt, &caller).await;
            report.into_output(&self.setup.wording)
        })
        .await
    }
}
