use ctxkit_core::{Access, Tool, ToolContext, ToolOutput, ToolSpec, async_trait};
use ctxkit_thread::Thread;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Handoff, HandoffDraft};

pub(super) struct HandoffTool<F> {
    spec: ToolSpec,
    handoff: Handoff,
    receive: F,
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    goal: String,
    follow: Option<bool>,
}

impl<F: Fn(HandoffDraft)> HandoffTool<F> {
    pub(super) fn new(handoff: Handoff, receive: F) -> Self {
        let spec = ToolSpec::of::<Arguments>(Handoff::NAME, handoff.wording.handoff_tool.clone());
        Self { spec, handoff, receive }
    }

    async fn serve(
        &self,
        Arguments { goal, follow }: Arguments,
        caller: ToolContext,
    ) -> ToolOutput {
        if caller.depth > 0 {
            return ToolOutput::error("only the main thread can hand off");
        }
        let Some(thread) = caller.get::<Thread>() else {
            return ToolOutput::error("there is nothing to hand off: the context has no `Thread`");
        };
        match self.handoff.draft(thread, &goal, &caller.cancel).await {
            Ok(draft) => {
                let mut output = ToolOutput::from(&*self.handoff.wording.handed_off);
                output.effects.usage = draft.usage;
                output.effects.spending = draft.spending.clone();
                (self.receive)(HandoffDraft { follow: follow.unwrap_or(false), ..draft });
                output
            }
            Err(unfinished) => unfinished.report.into_output(&self.handoff.wording),
        }
    }
}

#[async_trait]
impl<F: Fn(HandoffDraft) + Send + Sync> Tool for HandoffTool<F> {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn access(&self) -> Access {
        Access::Read
    }

    async fn call(&self, arguments: &str, caller: ToolContext) -> ToolOutput {
        ToolOutput::serve(arguments, move |arguments| self.serve(arguments, caller)).await
    }
}
