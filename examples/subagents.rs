//! `ctxkit-subagents` alone: give your own loop a `task` tool, by making it a `Runner`.
//!
//! The loop here is scripted: it searches a large log, and says what it found.

use ctxkit_core::{Tool as _, ToolContext, async_trait};
use ctxkit_subagents::{Brief, Budget, Outcome, Report, Runner, Subagents, Task};
use futures::{executor::block_on, future::join};

struct MyLoop;

#[async_trait]
impl Runner for MyLoop {
    // A real one starts a fresh history with `brief.prompt`, offers `brief.tools(..)`, and stops
    // at `brief.budget` or when the context is cancelled.
    async fn run(&self, brief: Brief, _: ToolContext) -> Report {
        let log = "INFO all is well\n".repeat(10_000) + "ERROR the disk is full\n";
        let level = if brief.prompt.contains("errors") { "ERROR" } else { "INFO" };
        let found: Vec<_> = log.lines().filter(|line| line.starts_with(level)).collect();
        Report::new(Outcome::Done, found.join("\n"))
    }
}

fn main() {
    let task = Task::new().with_budget(Budget::default().with_report(100));
    let context = ToolContext::default().with(Subagents::new(MyLoop));

    // Offer `task.spec()` to your model, and serve its calls like this. They can run at once.
    let (errors, chatter) = block_on(join(
        task.call(r#"{"description": "errors", "prompt": "Find the errors."}"#, context.clone()),
        task.call(r#"{"description": "the rest", "prompt": "Quote all else."}"#, context),
    ));
    println!("{}\n\n{}", errors.text(), chatter.text());

    // The parent gets what a child says, not what it read.
    assert!(errors.text().contains("the disk is full") && !errors.text().contains("all is well"));
    // However much that is, no more than the budget reaches it.
    assert!(chatter.text().contains("all is well") && chatter.text().len() < 1_000);
}
