mod background;
mod change;
mod edit;
mod error;
mod find;
mod grep;
mod job;
mod page;
mod read;
mod seen;
mod walk;
mod write;

use std::{io, path::Path, sync::Arc};

use ctxkit_assemble::{Trust, Workspace};
use ctxkit_core::{Access, Tool, ToolContext, ToolOutput};
use error::FileError;
use job::Job;
use schemars::JsonSchema;
use seen::{Reported, Seen};
use serde::de::DeserializeOwned;

use crate::{FnTool, ToolWording};

/// The file tools for one folder: `read`, `list`, `glob`, `grep`, `write` and `edit`.
///
/// No path leads them out of the folder, through `..` or through a link. Searches obey the ignore
/// files of the whole repository around it. The tools work on a pool of threads, so they need no
/// async runtime and block none.
///
/// ```
/// let tools = ctxkit_tools::FileTools::open(".")?.read_only();
/// let names: Vec<_> = tools.iter().map(|tool| &*tool.spec().name).collect();
/// assert_eq!(names, ["read", "list", "glob", "grep"]);
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct FileTools {
    workspace: Workspace,
    reported: Arc<Reported>,
    wording: Arc<ToolWording>,
}

impl FileTools {
    /// Opens the folder that the tools are confined to.
    ///
    /// # Errors
    ///
    /// If `root` is not a folder that can be opened. The error names it.
    pub fn open(root: impl AsRef<Path>) -> io::Result<Self> {
        // The tools read no guidance, so they need no trust.
        match Workspace::open(root, Trust::Untrusted) {
            Ok(workspace) => Ok(Self::new(&workspace)),
            Err(error) => Err(io::Error::new(error.cause.kind(), error)),
        }
    }

    /// The tools for the files of `workspace`, whether those are on disk, in memory or your own.
    pub fn new(workspace: &Workspace) -> Self {
        Self { workspace: workspace.clone(), reported: Arc::default(), wording: Arc::default() }
    }

    /// Replaces what the model reads.
    #[must_use]
    pub fn with_wording(mut self, wording: &ToolWording) -> Self {
        self.wording = Arc::new(wording.clone());
        self
    }

    /// All six tools.
    pub fn tools(&self) -> Vec<Arc<dyn Tool>> {
        let mut tools = self.read_only();
        tools.push(self.tool("write", &self.wording.write, Access::Write, write::write));
        tools.push(self.tool("edit", &self.wording.edit, Access::Write, edit::edit));
        tools
    }

    /// The four tools that change nothing.
    pub fn read_only(&self) -> Vec<Arc<dyn Tool>> {
        vec![
            self.tool("read", &self.wording.read, Access::Read, read::read),
            self.tool("list", &self.wording.list, Access::Read, find::list),
            self.tool("glob", &self.wording.glob, Access::Read, find::glob),
            self.tool("grep", &self.wording.grep, Access::Read, grep::grep),
        ]
    }

    fn tool<A: DeserializeOwned + JsonSchema + Send + 'static>(
        &self,
        name: &str,
        description: &str,
        access: Access,
        work: fn(&Job<'_>, A) -> Result<ToolOutput, FileError>,
    ) -> Arc<dyn Tool> {
        let files = self.clone();
        let tool = FnTool::new(name, description, move |arguments, context: ToolContext| {
            let Self { workspace, reported, wording } = files.clone();
            background::run(context.cancel.clone(), move |cancel| {
                let seen = Seen::new(&context, &reported);
                work(&Job { workspace: &workspace, seen, wording: &wording, cancel }, arguments)
            })
        });
        let tool = tool.with_access(access).with_wording(&*self.wording);
        if access == Access::Read {
            return Arc::new(tool);
        }
        let workspace = self.workspace.clone();
        let tool = tool.needing_approver().with_target(move |it| change::announce(&workspace, it));
        // A change that was made must be reported, even if it is no longer wanted.
        Arc::new(tool.uninterrupted())
    }
}
