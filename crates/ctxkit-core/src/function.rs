use std::{fmt, panic::AssertUnwindSafe, sync::Arc};

use futures::FutureExt as _;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::{
    Access, BoxFuture, Cancel, Target, Tool, ToolContext, ToolOutput, ToolSpec, async_trait,
};

type Function =
    dyn for<'a> Fn(&'a str, ToolContext) -> BoxFuture<'a, ToolOutput> + Send + Sync + 'static;
type Foresight = dyn Fn(&mut Target) + Send + Sync;

/// A tool made of a closure and the type of its arguments.
///
/// The type gives the schema, and its doc comments describe the arguments. Bad arguments, an
/// `Err` and a panic each become an error output. When the call is cancelled, the closure's
/// future is dropped.
///
/// ```
/// use ctxkit_core::{Access, FnTool, Tool, ToolContext};
///
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Arguments {
///     /// What to shout.
///     text: String,
/// }
///
/// let shout = FnTool::new("shout", "Say it louder.", async |Arguments { text }, _| {
///     text.to_uppercase()
/// })
/// .with_access(Access::Read);
///
/// let call = shout.call(r#"{"text": "hello"}"#, ToolContext::default());
/// assert_eq!(futures::executor::block_on(call).text(), "HELLO");
/// ```
pub struct FnTool {
    spec: ToolSpec,
    access: Access,
    needs_approver: bool,
    function: Box<Function>,
    foresight: Option<Box<Foresight>>,
    wording: FnWording,
    /// Whether cancelling drops a call that has started.
    interruptible: bool,
}

/// The text that an [`FnTool`] itself gives to the model.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FnWording {
    /// The result of a call that was cancelled.
    pub cancelled: Arc<str>,
}

impl Default for FnWording {
    fn default() -> Self {
        Self { cancelled: "The call was cancelled.".into() }
    }
}

impl FnTool {
    /// A tool that may do anything, until [`with_access`](Self::with_access) says otherwise.
    ///
    /// `function` gives a string, a [`ToolOutput`] or a `Result` of either.
    pub fn new<A, F>(
        name: impl Into<Arc<str>>,
        description: impl Into<Arc<str>>,
        function: impl Fn(A, ToolContext) -> F + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema + Send + 'static,
        F: Future<Output: Into<ToolOutput>> + Send + 'static,
    {
        let function = Arc::new(function);
        Self {
            spec: ToolSpec::of::<A>(name, description),
            access: Access::Execute,
            needs_approver: false,
            foresight: None,
            function: Box::new(move |arguments, context| {
                let function = function.clone();
                Box::pin(ToolOutput::serve(arguments, move |parsed| function(parsed, context)))
            }),
            wording: FnWording::default(),
            interruptible: true,
        }
    }

    /// Declares the most that a call can do.
    #[must_use]
    pub fn with_access(mut self, access: Access) -> Self {
        self.access = access;
        self
    }

    /// Keeps an agent from starting with this tool unless its host has chosen how calls are
    /// approved. See [`Tool::needs_approver`].
    #[must_use]
    pub fn needing_approver(mut self) -> Self {
        self.needs_approver = true;
        self
    }

    /// Has `foresee` add to a call's [`Target`] before the call is approved, such as the files that
    /// it would change.
    #[must_use]
    pub fn with_target(mut self, foresee: impl Fn(&mut Target) + Send + Sync + 'static) -> Self {
        self.foresight = Some(Box::new(foresee));
        self
    }

    /// Replaces what the model reads of a cancelled call.
    #[must_use]
    pub fn with_wording(mut self, wording: impl Into<FnWording>) -> Self {
        self.wording = wording.into();
        self
    }

    /// Lets a call that has started run on when it is cancelled. The closure then watches
    /// [`ToolContext::cancel`] itself, so that it can finish a write or return its output so far.
    #[must_use]
    pub fn uninterrupted(mut self) -> Self {
        self.interruptible = false;
        self
    }
}

#[async_trait]
impl Tool for FnTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn access(&self) -> Access {
        self.access
    }

    fn needs_approver(&self) -> bool {
        self.needs_approver
    }

    fn target(&self, arguments: &str) -> Target {
        let mut target = Target::new(self.spec.name.clone(), self.access, arguments);
        if let Some(foresee) = &self.foresight {
            foresee(&mut target);
        }
        target
    }

    async fn call(&self, arguments: &str, context: ToolContext) -> ToolOutput {
        let obeyed = self.interruptible || context.cancel.is_cancelled();
        let cancel = if obeyed { context.cancel.clone() } else { Cancel::new() };
        let work = AssertUnwindSafe((self.function)(arguments, context)).catch_unwind();
        match cancel.guard(work).await {
            Some(Ok(output)) => output,
            Some(Err(panic)) => {
                let formatted = panic.downcast_ref::<String>().map(String::as_str);
                let cause = formatted.or(panic.downcast_ref::<&str>().copied());
                let cause = cause.unwrap_or("no message");
                ToolOutput::error(format_args!("`{}` panicked: {cause}", self.spec.name))
            }
            None => ToolOutput::error(&self.wording.cancelled),
        }
    }
}

impl fmt::Debug for FnTool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FnTool")
            .field("name", &self.spec.name)
            .field("access", &self.access)
            .finish_non_exhaustive()
    }
}
