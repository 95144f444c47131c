//! Subagents, with `Agent` as their runner.

mod faults;
mod isolated;
mod prompts;
mod real_model;

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use ctxkit::{
    Access, Agent, Decision, Limits, Llm, LlmError, Model, Progress, Reply, Request, Tool,
    ToolCall, ToolContext, ToolOutput, ToolResult, ToolSpec, Touch, Trust, Usage, Workspace,
    assemble::MemoryFiles,
    async_trait,
    subagents::{Finder, Handoff, Oracle, Review, Task},
    thread::{MemoryStore, Origin, ThreadStore as _},
};
use ctxkit_testkit::{Scripted, Strict};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

const DIFF: &str = "--- a/a.rs\n+++ b/a.rs\n@@ -1 +1 @@\n-old\n+new\n";

fn window(tokens: u64) -> Limits {
    Limits::new(tokens).unwrap()
}

/// A model of 32,000 tokens.
fn model(mut answer: impl FnMut(&Request) -> Reply + Send + 'static) -> Scripted {
    Scripted::from_fn(window(32_000), move |request| Ok(answer(request)))
}

/// A model that makes these calls, and answers once it has their results.
fn caller(calls: Vec<(&'static str, Value)>) -> Scripted {
    model(move |request| match results(request).is_empty() {
        true => calling(calls.clone()),
        false => Reply::new(["Done."]),
    })
}

fn calling(calls: impl IntoIterator<Item = (&'static str, Value)>) -> Reply {
    let call = |((name, arguments), n): ((&str, Value), usize)| {
        ToolCall::new(format!("call_{n}"), name, arguments.to_string())
    };
    Reply::new(calls.into_iter().zip(1..).map(call))
}

fn task(prompt: &str) -> (&'static str, Value) {
    ("task", json!({"description": "A job", "prompt": prompt}))
}

fn results(request: &Request) -> Vec<ToolResult> {
    let blocks = request.messages.iter().flat_map(|message| &message.blocks);
    blocks.filter_map(|block| block.as_result().cloned()).collect()
}

fn last_results(llm: &Scripted) -> Vec<ToolResult> {
    results(llm.requests().last().unwrap())
}

fn workspace<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> Workspace {
    Workspace::new(MemoryFiles::from_iter(files), Trust::Trusted)
}

/// A tool that gives what `output` makes of its arguments.
fn tool(
    name: &str,
    access: Access,
    output: impl Fn(&str) -> ToolOutput + Send + Sync + 'static,
) -> impl Tool + 'static {
    struct Made<F>(ToolSpec, Access, F);

    #[async_trait]
    impl<F: Fn(&str) -> ToolOutput + Send + Sync> Tool for Made<F> {
        fn spec(&self) -> &ToolSpec {
            &self.0
        }

        fn access(&self) -> Access {
            self.1
        }

        async fn call(&self, arguments: &str, _: ToolContext) -> ToolOutput {
            (self.2)(arguments)
        }
    }

    Made(ToolSpec::new(name, "A tool.", json!({"type": "object"})), access, output)
}

/// A model that takes ten seconds over each reply, and notes when each request came.
#[derive(Clone)]
struct Slow(Scripted, Arc<Mutex<Vec<Instant>>>);

impl Slow {
    const DELAY: Duration = Duration::from_secs(10);

    fn new(llm: Scripted) -> Self {
        Self(llm, Arc::default())
    }

    fn starts(&self) -> Vec<Instant> {
        self.1.lock().unwrap().clone()
    }
}

#[async_trait]
impl Llm for Slow {
    fn model(&self) -> &Model {
        self.0.model()
    }

    async fn complete(&self, request: &Request) -> Result<Reply, LlmError> {
        self.1.lock().unwrap().push(Instant::now());
        sleep(Self::DELAY).await;
        self.0.complete(request).await
    }
}

/// How long a review takes, and how many of its requests went out at its start.
async fn time_review(checks: usize, at_once: usize) -> (Duration, usize) {
    let paths: Vec<_> = (0..checks).map(|n| format!(".agents/checks/{n}.md")).collect();
    let review = Review::new(workspace(paths.iter().map(|path| (&**path, "Look closely."))));
    let llm = Slow::new(model(|_| Reply::new([r#"{"findings": []}"#])));
    let agent = Agent::builder(llm.clone()).subagent_limits(1, at_once).build().unwrap();
    let start = Instant::now();
    let verdict = review.run(DIFF, &agent.tool_context()).await.unwrap();
    assert!(verdict.is_clean() && verdict.checks.len() == checks, "{verdict}");
    (start.elapsed(), llm.starts().iter().filter(|at| **at == start).count())
}

#[tokio::test(start_paused = true)]
async fn twenty_checks_take_the_time_of_one_given_room() {
    assert_eq!(time_review(1, 20).await, (Slow::DELAY, 1));
    assert_eq!(time_review(20, 20).await, (Slow::DELAY, 20));
    assert_eq!(time_review(20, 8).await, (Slow::DELAY * 3, 8));
}

#[tokio::test]
async fn children_are_stored_linked_seen_and_paid_for() {
    let llm = model(|request| {
        let prompt = request.messages[0].text();
        let reply = match results(request).is_empty() {
            true if prompt.starts_with("main") => calling([task("middle"), task("middle")]),
            true if prompt.starts_with("middle") => calling([task("leaf")]),
            true => calling([("edit", json!({}))]),
            false => Reply::new(["Done."]),
        };
        reply.with_usage(Usage::new(500, 10))
    });
    let (store, started) = (Arc::new(MemoryStore::new()), Arc::new(Mutex::new(Vec::new())));
    let seen = started.clone();
    let edit = |_: &str| ToolOutput::from("Edited.").with_touch(Touch::changed("a.rs"));
    let mut agent = (Agent::builder(llm.clone()).store(store.clone()).subagent_limits(2, 1))
        .tool(Task::new())
        .tool(tool("edit", Access::Write, edit))
        .on_event(move |event| {
            if matches!(event.progress, Progress::Started(_)) {
                seen.lock().unwrap().push((event.depth, event.thread.clone()));
            }
        })
        .build()
        .unwrap();
    let report = agent.run("main").await.unwrap();
    assert_eq!((llm.requests().len(), report.usage), (10, Usage::new(5_000, 100)));
    assert_eq!(report.changed, ["a.rs".into()]);

    let (depths, ids): (Vec<_>, Vec<_>) = started.lock().unwrap().iter().cloned().unzip();
    assert_eq!(depths, [0, 1, 2, 1, 2]);
    for (child, parent) in [(1, 0), (2, 1), (3, 0), (4, 3)] {
        let thread = store.load(&ids[child]).await.unwrap().thread;
        assert_eq!(thread.origin(), Some(&Origin::Subagent(ids[parent].clone())));
    }
}

#[tokio::test]
async fn no_child_does_what_its_role_or_its_parents_approver_forbids() {
    let files = workspace([("a.rs", "new"), (".agents/checks/a.md", "Look.")]);
    let ran = Arc::new(Mutex::new(Vec::new()));
    let noting = |name: &'static str, access| {
        let ran = ran.clone();
        tool(name, access, move |_| {
            ran.lock().unwrap().push(name);
            "Ran.".into()
        })
    };
    for (call, allowed) in [
        (("finder", json!({"query": "q"})), &["read"][..]),
        (("review", json!({"diff": DIFF})), &["read"]),
        (("oracle", json!({"task": "t"})), &["fetch", "read"]),
        (task("p"), &["edit", "fetch", "read"]),
    ] {
        let greedy = ["read", "fetch", "edit", "shell", "handoff"];
        let child = caller(greedy.map(|name| (name, json!({"goal": "g"}))).into());
        let handoff = Handoff::new(child.clone()).into_tool(|_| panic!("a child handed off"));
        let mut agent = Agent::builder(caller(vec![call]))
            .tools([noting("read", Access::Read), noting("fetch", Access::Browse)])
            .tools([noting("edit", Access::Write), noting("shell", Access::Execute)])
            .tool(handoff)
            .tool(Finder::new(files.clone()).with_llm(child.clone()))
            .tool(Review::new(files.clone()).with_llm(child.clone()))
            .tool(Oracle::new(files.clone()).with_llm(child.clone()))
            .tool(Task::new().with_llm(child.clone()))
            .approve(async |approval| match approval.call.name() {
                "shell" => Decision::Deny("No.".into()),
                _ => Decision::Allow,
            })
            .build()
            .unwrap();
        agent.run("Go.").await.unwrap();
        let mut ran = std::mem::take(&mut *ran.lock().unwrap());
        ran.sort_unstable();
        assert_eq!(ran, allowed);
        assert!(child.requests()[0].tools.iter().all(|tool| &*tool.name != "handoff"));
    }
}

#[tokio::test]
async fn a_handoff_starts_a_new_agent_on_the_draft_alone() {
    let files = workspace([("db.rs", "fn open() {}")]);
    let (sender, drafts) = std::sync::mpsc::channel();
    let drafter = Strict::new(model(|_| Reply::new(["We chose SQLite.\nFiles:\ndb.rs"])));
    let handoff = Handoff::new(drafter).with_workspace(files.clone());
    let mut old =
        Agent::builder(caller(vec![("handoff", json!({"goal": "Schema", "follow": true}))]))
            .tool(handoff.into_tool(move |draft| sender.send(draft).unwrap()))
            .build()
            .unwrap();
    old.run("A long discussion.").await.unwrap();
    let (draft, position) = (drafts.try_recv().unwrap(), old.conversation().thread().position());
    assert!(draft.follow);

    let llm = model(|_| Reply::new(["On it."]));
    let builder = Agent::builder(Strict::new(llm.clone())).workspace(files);
    let mut new = builder.thread(draft.new_thread(llm.model().clone())).build().unwrap();
    new.run(draft).await.unwrap();
    let sent = format!("{:?}", llm.requests());
    assert!(sent.contains("SQLite") && sent.contains("fn open()") && !sent.contains("discussion"));
    let old = old.conversation().thread();
    assert_eq!(new.conversation().thread().origin(), Some(&Origin::Handoff(old.id().clone())));
    assert_eq!(old.position(), position);
}
