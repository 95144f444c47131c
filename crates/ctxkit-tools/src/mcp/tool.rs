//! Serves the model's calls of a server's tools.

use std::sync::Arc;

use ctxkit_core::{
    Access, Block, Tool, ToolCall, ToolContext, ToolOutput, ToolSpec, async_trait, internal::fill,
};
use ctxkit_thread::Thread;
use serde_json::{Map, Value, json};

use super::{
    McpError, content,
    link::{self, IfDropped, Link},
    resources,
    session::{Action, Offered, Session},
};

pub(super) struct McpTool {
    pub(super) session: Arc<Session>,
    pub(super) offered: Offered,
}

#[async_trait]
impl Tool for McpTool {
    fn spec(&self) -> &ToolSpec {
        &self.offered.spec
    }

    fn access(&self) -> Access {
        self.session.link.server.access
    }

    fn needs_approver(&self) -> bool {
        self.access().contains(Access::Write)
    }

    async fn call(&self, arguments: &str, context: ToolContext) -> ToolOutput {
        let server = &self.session.link.server;
        let Some(mut output) = context.cancel.guard(self.serve(arguments)).await else {
            return ToolOutput::error(&server.wording.cancelled);
        };
        if let Some(note) = restart_note(&self.session, &context) {
            output.content.insert(0, note.into());
        }
        output.effects.pins.extend(self.session.instructions());
        server.secrets.redact_output(output)
    }
}

impl McpTool {
    async fn serve(&self, arguments: &str) -> ToolOutput {
        let link = &self.session.link;
        let mut output = match &self.offered.action {
            Action::Call(name) => ToolOutput::serve(arguments, |it| self.ask(name, it)).await,
            Action::Resources => {
                ToolOutput::serve(arguments, |it| resources::serve(link, it)).await
            }
        };
        output.content.extend(self.session.refresh().await.map(Into::into));
        output
    }

    async fn ask(&self, name: &str, arguments: Map<String, Value>) -> Result<ToolOutput, McpError> {
        let link = &self.session.link;
        let params = json!({"name": name, "arguments": arguments});
        let mut answer = link.ask("tools/call", params.clone()).await;
        if needs_task(&answer) {
            answer = run_as_task(link, params).await;
        }
        let result = answer?;
        if let Some(kind) = result["resultType"].as_str().filter(|kind| *kind != "complete") {
            let cause =
                format_args!("its answer is `{kind}`, which ctxkit cannot follow up: {result}");
            return Err(link.server.failed(cause));
        }
        let offered = self.session.offered();
        let reader = offered.iter().find(|tool| tool.action == Action::Resources);
        Ok(content::output(&result, reader.map(|tool| &*tool.spec.name), &link.server.wording))
    }
}

/// Whether the server refused to run the tool except as a task. A tool's definition says so too,
/// but the client's types drop that field, which only one revision of the protocol has.
fn needs_task(answer: &Result<Value, McpError>) -> bool {
    let refusal = match answer {
        Ok(result) if result["isError"] == true => result["content"][0]["text"].as_str(),
        Err(McpError::Failed { cause, .. }) => Some(&**cause),
        _ => None,
    };
    refusal.is_some_and(|it| it.contains("requires task") || it.contains("task augmentation"))
}

async fn run_as_task(link: &Link, mut params: Value) -> Result<Value, McpError> {
    params["task"] = json!({});
    let started = link.ask("tools/call", params).await?;
    let Some(id) = started["task"].get("taskId") else { return Ok(started) };
    let task = json!({"taskId": id});
    let (peer, cancel) = (link.peer.clone(), link::request("tasks/cancel", task.clone()));
    let abandoned = IfDropped::run(async move { _ = peer.send_request(cancel).await });
    let result = link.await_work("tasks/result", task).await?;
    abandoned.disarm();
    Ok(result)
}

/// On the first call after a server started, warns a thread that used it in an earlier run.
fn restart_note(session: &Session, context: &ToolContext) -> Option<String> {
    // A subagent's thread is new, and must not take the note from the thread that needs it.
    let thread = context.get::<Thread>().filter(|_| context.depth == 0 && session.introduce())?;
    let offered = session.offered();
    let is_ours = |call: &ToolCall| {
        // A gateway has the real tool's name among its arguments.
        let arguments: Value = serde_json::from_str(&call.arguments).unwrap_or_default();
        offered.iter().any(|it| it.spec.name == call.name || arguments["name"] == *it.spec.name)
    };
    let was_used = thread.history().any(|entry| {
        let calls = entry.blocks.iter().filter_map(Block::as_call);
        let results = entry.blocks.iter().filter_map(Block::as_result);
        calls.zip(results).any(|(call, it)| !it.is_error && !it.content.is_empty() && is_ours(call))
    });
    let server = &session.link.server;
    was_used.then(|| fill(&server.wording.server_restarted, &[("server", &server.name)]))
}
