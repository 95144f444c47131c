use std::io::ErrorKind;

use ctxkit_assemble::{Attachment, Draft, Workspace};
use ctxkit_core::{
    Access, Block, Limits, Tool, ToolContext, ToolOutput, ToolSpec, async_trait, quote,
};
use ctxkit_thread::Thread;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    Report, SubagentWording,
    setup::{ASSUMED_WINDOW, Setup, refuse_blank, setters},
};

/// As many as one message can have attached.
const MAX_FILES: usize = 100;

/// The `oracle {task, files, context}` tool: advice from another model.
///
/// Its child has those of the parent's tools that read or browse. Give it its model with
/// [`with_llm`](Self::with_llm); without one it is a second opinion from the parent's.
#[derive(Clone, Debug)]
#[must_use]
pub struct Oracle {
    spec: ToolSpec,
    setup: Setup,
    workspace: Workspace,
}

impl Oracle {
    /// The name that the model calls it by.
    pub const NAME: &str = "oracle";

    /// An oracle that can have the files of `workspace` attached.
    pub fn new(workspace: Workspace) -> Self {
        let setup = Setup::default();
        Self { spec: describe(&setup.wording), setup, workspace }
    }

    setters!(describe);

    /// Asks for advice for `caller`, which has the [`Subagents`](crate::Subagents).
    ///
    /// `files` are attached as a user's would be, and the rules that are scoped to them apply. If
    /// one is missing, no child starts.
    pub async fn ask(
        &self,
        task: &str,
        files: &[&str],
        context: Option<&str>,
        caller: &ToolContext,
    ) -> Report {
        if let Some(refusal) = refuse_blank("task", task) {
            return refusal;
        }
        let report = match self.attach(files, caller) {
            Ok(mut sections) => {
                let context = context.filter(|context| !context.trim().is_empty());
                sections.extend(context.map(|context| quote("context", &[], context)));
                sections.push(task.into());
                let brief = (self.setup.brief(format!("oracle: {task}"), sections.join("\n\n")))
                    .about(files.iter().filter_map(|path| self.workspace.relative(path)))
                    .with_system(self.setup.wording.oracle.clone())
                    .inheriting(Access::Browse)
                    .without_tool(Self::NAME);
                self.setup.run(brief, caller).await
            }
            Err(cause) => Report::failed(cause),
        };
        self.setup.bound(report, caller)
    }

    /// The files as text, wrapped and fitted to the child's window.
    fn attach(&self, files: &[&str], caller: &ToolContext) -> Result<Vec<String>, String> {
        if files.is_empty() {
            return Ok(Vec::new());
        }
        if files.len() > MAX_FILES {
            return Err(format!("`files` has {} paths, and may have {MAX_FILES}", files.len()));
        }
        let problems: Vec<_> = files.iter().filter_map(|path| self.problem(path)).collect();
        if !problems.is_empty() {
            return Err(format!("cannot attach {}", problems.join("; ")));
        }

        let limits = self.setup.limits(caller).map_or_else(|| Limits::new(ASSUMED_WINDOW), Ok);
        let mut scratch = Thread::new(limits.map_err(|error| error.to_string())?);
        let draft =
            files.iter().copied().map(Attachment::file).fold(Draft::default(), Draft::attach);
        self.workspace.say(&mut scratch, draft);
        let blocks = scratch.view().user_messages().flat_map(|(_, blocks)| blocks);
        let text =
            |block: &Block| block.as_text().unwrap_or(&self.setup.wording.oracle_image).into();
        Ok(blocks.map(text).collect())
    }

    fn problem(&self, path: &str) -> Option<String> {
        let Some(inside) = self.workspace.relative(path) else {
            return Some(format!("{path}: outside the workspace"));
        };
        Some(match self.workspace.files().metadata(&inside).err()? {
            error if error.kind() == ErrorKind::NotFound => format!("{path}: no such file"),
            error => format!("{path}: {error}"),
        })
    }
}

fn describe(wording: &SubagentWording) -> ToolSpec {
    ToolSpec::of::<Arguments>(Oracle::NAME, wording.oracle_tool.clone())
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    task: String,
    files: Option<Vec<String>>,
    context: Option<String>,
}

#[async_trait]
impl Tool for Oracle {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn access(&self) -> Access {
        Access::Browse
    }

    async fn call(&self, arguments: &str, caller: ToolContext) -> ToolOutput {
        ToolOutput::serve(arguments, async move |Arguments { task, files, context }| {
            let files: Vec<&str> = files.iter().flatten().map(String::as_str).collect();
            let report = self.ask(&task, &files, context.as_deref(), &caller).await;
            report.into_output(&self.setup.wording)
        })
        .await
    }
}
