//! A host's own runners, and what else the tests share.

use std::sync::{Arc, Mutex};

use ctxkit_assemble::{MemoryFiles, Trust, Workspace};
use ctxkit_core::{
    Access, Limits, Llm, Reply, Tool, ToolCall, ToolContext, ToolOutput, ToolSpec, Usage,
    async_trait,
};
use ctxkit_subagents::{Brief, Outcome, Report, Runner, Subagents};
use ctxkit_thread::{Preamble, Thread};
use futures::executor::block_on;
use serde_json::{Value, json};

/// The smallest real loop. It serves every depth with the main thread's model and tools.
pub(crate) struct Loop {
    llm: Arc<dyn Llm>,
    tools: Vec<Arc<dyn Tool>>,
}

impl Loop {
    pub(crate) fn caller(llm: impl Llm + 'static, tools: Vec<Arc<dyn Tool>>) -> ToolContext {
        ToolContext::default().with(Subagents::new(Self { llm: Arc::new(llm), tools }))
    }

    async fn work(&self, brief: Brief, context: ToolContext) -> Report {
        let (tools, llm) = (brief.tools(&self.tools), brief.llm.as_ref().unwrap_or(&self.llm));
        let mut thread = Thread::new(llm.model().clone());
        let specs = tools.iter().map(|tool| tool.spec().clone());
        thread.set_preamble(Preamble::new(brief.system.map(Preamble::system), specs)).unwrap();
        thread.say(brief.prompt);
        let mut report = Report::new(Outcome::OutOfSteps(brief.budget.steps), "");
        report.thread = Some(thread.id().clone());
        for _ in 0..brief.budget.steps {
            let reply = match llm.complete(&thread.view().request().unwrap()).await {
                Ok(reply) => reply,
                Err(error) => {
                    report.outcome = Outcome::Failed(error.to_string());
                    break;
                }
            };
            report.text = reply.text();
            let calls = thread.reply(reply).unwrap();
            if calls.is_empty() {
                report.outcome = Outcome::Done;
                break;
            }
            for call in calls {
                let output = match tools.iter().find(|tool| *tool.spec().name == *call.name()) {
                    Some(tool) => tool.call(call.arguments(), context.clone()).await,
                    None => ToolOutput::error("no such tool"),
                };
                thread.answer(&call, output).unwrap();
            }
        }
        report
    }
}

#[async_trait]
impl Runner for Loop {
    async fn run(&self, brief: Brief, context: ToolContext) -> Report {
        self.work(brief, context).await
    }
}

/// A runner made of a closure.
pub(crate) struct Run<F>(pub(crate) F);

#[async_trait]
impl<F, R> Runner for Run<F>
where
    F: Fn(Brief, ToolContext) -> R + Send + Sync,
    R: Future<Output = Report> + Send + 'static,
{
    async fn run(&self, brief: Brief, context: ToolContext) -> Report {
        (self.0)(brief, context).await
    }
}

/// A caller whose children report at once, and the briefs that they were given.
pub(crate) struct Canned {
    pub(crate) caller: ToolContext,
    briefs: Arc<Mutex<Vec<Brief>>>,
}

impl Canned {
    pub(crate) fn new(report: impl Fn(&Brief) -> Report + Send + Sync + 'static) -> Self {
        let briefs = Arc::<Mutex<Vec<Brief>>>::default();
        let kept = briefs.clone();
        let runner = Run(move |brief: Brief, _| {
            kept.lock().unwrap().push(brief.clone());
            std::future::ready(report(&brief))
        });
        Self { caller: ToolContext::default().with(Subagents::new(runner)), briefs }
    }

    pub(crate) fn saying(text: &str) -> Self {
        let report = done(text);
        Self::new(move |_| report.clone())
    }

    pub(crate) fn briefs(&self) -> Vec<Brief> {
        self.briefs.lock().unwrap().clone()
    }
}

/// The report of a child that spent 110 tokens.
pub(crate) fn done(text: &str) -> Report {
    let mut report = Report::new(Outcome::Done, text);
    (report.thread, report.usage) = ("T-child".parse().ok(), Usage::new(100, 10));
    report
}

struct Named(ToolSpec, Access);

#[async_trait]
impl Tool for Named {
    fn spec(&self) -> &ToolSpec {
        &self.0
    }

    fn access(&self) -> Access {
        self.1
    }

    async fn call(&self, _: &str, _: ToolContext) -> ToolOutput {
        format!("{} ran", self.0.name).into()
    }
}

pub(crate) fn tool(name: &str, access: Access) -> Arc<dyn Tool> {
    Arc::new(Named(ToolSpec::new(name, "A tool.", json!({"type": "object"})), access))
}

/// One tool of each access, and one called `handoff`.
pub(crate) fn toolbox() -> Vec<Arc<dyn Tool>> {
    let tools = [
        ("read", Access::Read),
        ("fetch", Access::Browse),
        ("edit", Access::Write),
        ("shell", Access::Execute),
        ("handoff", Access::Read),
    ];
    tools.into_iter().map(|(name, access)| tool(name, access)).collect()
}

/// The names of the tools that a child gets of the [`toolbox`].
pub(crate) fn granted(brief: &Brief) -> Vec<String> {
    brief.tools(&toolbox()).iter().map(|tool| tool.spec().name.to_string()).collect()
}

pub(crate) fn call(tool: &impl Tool, arguments: Value, caller: &ToolContext) -> ToolOutput {
    block_on(tool.call(&arguments.to_string(), caller.clone()))
}

pub(crate) fn calling(name: &str, arguments: Value) -> Reply {
    Reply::new([ToolCall::new("call_1", name, arguments.to_string())])
}

pub(crate) fn workspace<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> Workspace {
    Workspace::new(MemoryFiles::from_iter(files), Trust::Trusted)
}

pub(crate) fn window(tokens: u64) -> Limits {
    Limits::new(tokens).unwrap()
}

#[track_caller]
pub(crate) fn assert_error(output: &ToolOutput, cause: &str) {
    assert!(output.is_error && output.text().contains(cause), "{output:?}");
}
