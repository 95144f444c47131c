mod background;
mod change;
mod error;
mod find;
mod grep;
mod page;
mod read;
mod root;
mod walk;

use std::{io, path::Path, sync::Arc};

use ctxkit_core::{Access, Cancel, Tool, ToolOutput};
use error::FileError;
use root::Root;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{FnTool, ToolWording};

/// The file tools for one folder: `read`, `list`, `glob`, `grep`, `write` and `edit`.
///
/// No path leads them out of the folder, through `..` or through a link. They work on a pool of
/// threads, so they need no async runtime and block none.
///
/// ```
/// let tools = ctxkit_tools::FileTools::open(".")?.read_only();
/// let names: Vec<_> = tools.iter().map(|tool| &*tool.spec().name).collect();
/// assert_eq!(names, ["read", "list", "glob", "grep"]);
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct FileTools {
    root: Arc<Root>,
    wording: Arc<ToolWording>,
}

/// What one call works with.
struct Job<'a> {
    root: &'a Root,
    wording: &'a ToolWording,
    cancel: &'a Cancel,
}

impl FileTools {
    /// Opens the folder that the tools are confined to.
    ///
    /// # Errors
    ///
    /// If `root` is not a folder that can be opened. The error names it.
    pub fn open(root: impl AsRef<Path>) -> io::Result<Self> {
        let root = root.as_ref();
        let named = |error: io::Error| {
            io::Error::new(error.kind(), format!("cannot open {}: {error}", root.display()))
        };
        Ok(Self { root: Arc::new(Root::open(root).map_err(named)?), wording: Arc::default() })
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
        tools.push(self.tool("write", &self.wording.write, Access::Write, change::write));
        tools.push(self.tool("edit", &self.wording.edit, Access::Write, change::edit));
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
        let tool = FnTool::new(name, description, move |arguments, context| {
            let Self { root, wording } = files.clone();
            background::run(context.cancel, move |cancel| {
                work(&Job { root: &root, wording: &wording, cancel }, arguments)
            })
        });
        let tool = tool.with_access(access).with_wording(&*self.wording);
        if access == Access::Read {
            return Arc::new(tool);
        }
        let root = self.root.clone();
        let tool = tool.needing_approver().with_target(move |target| {
            let arguments: Value = serde_json::from_str(&target.arguments).unwrap_or_default();
            let place = arguments["path"].as_str().and_then(|path| root.resolve(path).ok());
            target.changes.extend(place.map(|place| place.to_string().into()));
        });
        // A change that was made must be reported, even if it is no longer wanted.
        Arc::new(tool.uninterrupted())
    }
}
