//! The tools and the model that a check asks for in its front matter.

use std::{fmt, sync::Arc};

use ctxkit_assemble::Check;
use ctxkit_core::{Access, BoxFuture, Llm, ModelId, ToolContext};
use ctxkit_thread::Thread;

use crate::tool_names::{access_of, means};

/// The tools that `check` asks for and cannot have, as far as that is known before it runs.
pub(super) fn missing_tools(check: &Check, access: Access, caller: &ToolContext) -> Vec<String> {
    let offered = caller.get::<Thread>().map(|thread| &thread.view().preamble().tools);
    let is_missing = |asked: &&String| {
        access_of(asked).is_some_and(|needed| !access.contains(needed))
            || offered.is_some_and(|tools| !tools.iter().any(|tool| means(asked, &tool.name)))
    };
    check.tools.iter().flatten().filter(is_missing).cloned().collect()
}

/// The model that `check` asks for, unless it leaves the choice to the host or names `usual`.
pub(super) fn other_model<'a>(check: &'a Check, usual: Option<&ModelId>) -> Option<&'a str> {
    let name = check.model.as_deref()?.trim();
    let is_open = ["", "default", "inherit"].iter().any(|it| name.eq_ignore_ascii_case(it));
    let is_usual = usual.is_some_and(|id| name == &*id.name || name == id.to_string());
    (!is_open && !is_usual).then_some(name)
}

type Connect = dyn Fn(String) -> BoxFuture<'static, Result<Arc<dyn Llm>, String>> + Send + Sync;

/// The host's way to get a model by its name.
#[derive(Clone)]
pub(super) struct Models(pub(super) Arc<Connect>);

impl fmt::Debug for Models {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Models")
    }
}
