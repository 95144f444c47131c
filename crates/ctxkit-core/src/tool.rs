use std::{
    any::Any,
    fmt,
    hash::{Hash, Hasher},
    sync::Arc,
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{Access, Cancel, Content, Pin, Spending, ToolSpec, Usage, async_trait, block};

/// Something that the model can call.
///
/// A tool never changes a thread. It returns its [`Effects`] with its output, and whoever holds
/// the thread applies them. A failure is an [error output](ToolOutput::error), for the model to
/// read. [`FnTool`](crate::FnTool) makes a tool of a closure; implement the trait when you need more
/// control.
///
/// ```
/// use std::convert::Infallible;
///
/// use ctxkit_core::{Access, Tool, ToolContext, ToolOutput, ToolSpec, async_trait};
///
/// #[derive(serde::Deserialize)]
/// struct Arguments {
///     text: String,
/// }
///
/// struct Shout(ToolSpec);
///
/// #[async_trait]
/// impl Tool for Shout {
///     fn spec(&self) -> &ToolSpec {
///         &self.0
///     }
///
///     fn access(&self) -> Access {
///         Access::Read
///     }
///
///     async fn call(&self, arguments: &str, _: ToolContext) -> ToolOutput {
///         let shout = async |Arguments { text }| Ok::<_, Infallible>(text.to_uppercase());
///         ToolOutput::serve(arguments, shout).await
///     }
/// }
/// ```
#[async_trait]
pub trait Tool: Send + Sync {
    /// The tool's name, description and schema, as the model sees them.
    fn spec(&self) -> &ToolSpec;

    /// What a call to this tool may do. The default is [`Access::Execute`], which is anything.
    fn access(&self) -> Access {
        Access::Execute
    }

    /// Whether an agent must refuse to start with this tool unless its host has chosen how calls
    /// are approved. By default it need not.
    ///
    /// A tool that is written for other people's agents should say so if it can change files or
    /// run programs. A tool that wraps others should pass this question on.
    fn needs_approver(&self) -> bool {
        false
    }

    /// What a call with these `arguments` really asks for. By default that is this tool itself.
    ///
    /// A gateway, which is a tool that passes calls on to other tools, answers with the tool that
    /// the call would reach. Allowing one tool behind it then does not allow the others. The
    /// answer must agree with what [`call`](Self::call) does for the same arguments, and a tool
    /// that wraps another should pass this question on.
    fn target(&self, arguments: &str) -> Target {
        Target::new(self.spec().name.clone(), self.access(), arguments)
    }

    /// Runs one call. `arguments` is the text that the model wrote, and may not be valid JSON.
    async fn call(&self, arguments: &str, context: ToolContext) -> ToolOutput;
}

#[async_trait]
impl<T: Tool + ?Sized> Tool for Arc<T> {
    fn spec(&self) -> &ToolSpec {
        (**self).spec()
    }

    fn access(&self) -> Access {
        (**self).access()
    }

    fn needs_approver(&self) -> bool {
        (**self).needs_approver()
    }

    fn target(&self, arguments: &str) -> Target {
        (**self).target(arguments)
    }

    async fn call(&self, arguments: &str, context: ToolContext) -> ToolOutput {
        (**self).call(arguments, context).await
    }
}

impl fmt::Debug for dyn Tool + '_ {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Tool({})", self.spec().name)
    }
}

/// What one call really asks for. Approvals go by this, not by the tool that the model named.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Target {
    /// The name of the tool that does the work.
    pub name: Arc<str>,
    /// The most that this call can do.
    pub access: Access,
    /// The arguments that this tool is given, as raw text.
    pub arguments: Arc<str>,
    /// What the user should know before approving and cannot see in the arguments, such as that
    /// an existing file will be overwritten.
    pub warning: Option<String>,
    /// The files that the call would change, named as in a [`Touch`]. An agent shows the model the
    /// rules for these files before it lets the call run.
    pub changes: Vec<Arc<str>>,
}

impl Target {
    /// A call of the tool `name`.
    pub fn new(name: impl Into<Arc<str>>, access: Access, arguments: impl Into<Arc<str>>) -> Self {
        Self {
            name: name.into(),
            access,
            arguments: arguments.into(),
            warning: None,
            changes: Vec::new(),
        }
    }
}

/// What a call is given beside its arguments.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct ToolContext {
    /// Given when the result is no longer wanted.
    pub cancel: Cancel,
    /// How many agents lie above the caller: zero in the main thread.
    pub depth: usize,
    extensions: Vec<Arc<dyn Any + Send + Sync>>,
}

impl ToolContext {
    /// Adds a value that tools can [`get`](Self::get) by its type, such as a snapshot of the
    /// thread. It replaces any earlier value of that type.
    #[must_use]
    pub fn with<T: Any + Send + Sync>(mut self, extension: T) -> Self {
        self.extensions.retain(|earlier| !earlier.is::<T>());
        self.extensions.push(Arc::new(extension));
        self
    }

    /// The extension of type `T`, if the caller gave one.
    pub fn get<T: Any>(&self) -> Option<&T> {
        self.extensions.iter().find_map(|extension| extension.downcast_ref())
    }
}

impl fmt::Debug for ToolContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ToolContext")
            .field("cancel", &self.cancel)
            .field("depth", &self.depth)
            .finish_non_exhaustive()
    }
}

/// What a call produced. A string converts into one, and so does a `Result`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ToolOutput {
    /// What the model reads.
    pub content: Vec<Content>,
    /// Whether the call failed.
    pub is_error: bool,
    /// What else follows from the call.
    pub effects: Effects,
}

impl ToolOutput {
    /// A success made of text and images.
    pub fn new(content: impl IntoIterator<Item = impl Into<Content>>) -> Self {
        Self { content: content.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    /// A failure, with its cause.
    pub fn error(cause: impl fmt::Display) -> Self {
        Self { is_error: true, ..cause.to_string().into() }
    }

    /// Parses `arguments` and hands them to `work`. Arguments that do not parse give an error
    /// output that says where. Blank arguments are read as `{}`.
    pub async fn serve<A, F>(arguments: &str, work: impl FnOnce(A) -> F) -> Self
    where
        A: DeserializeOwned,
        F: Future<Output: Into<Self>>,
    {
        let json = if arguments.trim().is_empty() { "{}" } else { arguments };
        let started = match serde_json::from_str(json) {
            Ok(arguments) => work(arguments),
            Err(error) => return Self::error(format_args!("invalid arguments: {error}")),
        };
        started.await.into()
    }

    /// Reports a file that the call read or changed.
    #[must_use]
    pub fn with_touch(mut self, touch: Touch) -> Self {
        self.effects.touched.push(touch);
        self
    }

    /// Asks for a pin to enter the context after this result.
    #[must_use]
    pub fn with_pin(mut self, pin: Pin) -> Self {
        self.effects.pins.push(pin);
        self
    }

    /// The text, joined by line breaks.
    pub fn text(&self) -> String {
        block::join_text(self.content.iter().filter_map(Content::as_text))
    }
}

impl From<&str> for ToolOutput {
    fn from(text: &str) -> Self {
        Self::new([text])
    }
}

impl From<String> for ToolOutput {
    fn from(text: String) -> Self {
        Self::new([text])
    }
}

impl<T: Into<Self>, E: fmt::Display> From<Result<T, E>> for ToolOutput {
    fn from(result: Result<T, E>) -> Self {
        result.map_or_else(Self::error, Into::into)
    }
}

/// What follows from a call, beside what the model reads.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Effects {
    /// The files that it read or changed. Rules scoped to them enter the context.
    pub touched: Vec<Touch>,
    /// Pins that should enter the context, such as a skill's body.
    pub pins: Vec<Pin>,
    /// Memories that it proposes, for the user to approve.
    pub memories: Vec<String>,
    /// The ids of the memories that it proposes to forget, for the user to approve.
    pub forget: Vec<u64>,
    /// What it spent on models.
    pub usage: Usage,
    /// The same by model and in money, as far as the tool knows that.
    pub spending: Spending,
}

/// A file that was read or changed. Two touches are equal if their paths and kinds are.
#[derive(Clone, Debug, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Touch {
    /// The path from the workspace's folder, with `/` between its parts.
    pub path: Arc<str>,
    /// What was done to it.
    pub kind: TouchKind,
    /// A hash of the file's content as the model now knows it. The `write` tool compares it with
    /// the file, so that it never overwrites a change that the model has not seen.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<u64>,
}

impl PartialEq for Touch {
    fn eq(&self, other: &Self) -> bool {
        self.path == other.path && self.kind == other.kind
    }
}

impl Hash for Touch {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.path, self.kind).hash(state);
    }
}

impl Touch {
    /// The file was read or mentioned.
    pub fn read(path: impl Into<Arc<str>>) -> Self {
        Self { path: path.into(), kind: TouchKind::Read, version: None }
    }

    /// The file was created, changed or deleted.
    pub fn changed(path: impl Into<Arc<str>>) -> Self {
        Self { path: path.into(), kind: TouchKind::Changed, version: None }
    }

    /// Sets [`version`](Self::version).
    #[must_use]
    pub fn with_version(self, version: Option<u64>) -> Self {
        Self { version, ..self }
    }
}

/// What was done to a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TouchKind {
    /// It was read or mentioned.
    Read,
    /// It was created, changed or deleted.
    Changed,
}
