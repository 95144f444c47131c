//! A diff given to a review. Unless it is refused, a check sees every hunk of it.

#![no_main]

use std::sync::{Arc, Mutex};

use ctxkit::{
    ToolContext, Trust, Workspace,
    assemble::MemoryFiles,
    async_trait,
    subagents::{Brief, Outcome, Report, Review, Runner, Subagents},
};
use ctxkit_fuzz::as_on_windows;
use futures::executor::block_on;

libfuzzer_sys::fuzz_target!(|diff: &str| {
    let shown = review(diff);
    if let Some(saved) = as_on_windows(diff) {
        assert_eq!(review(&saved), shown);
    }
    if let Some(shown) = shown {
        let count = |text: &str, start| text.lines().filter(|line| line.starts_with(start)).count();
        assert!(count(&shown, "@@") >= count(diff, "@@ -"), "a hunk was not reviewed");
        assert_eq!(count(&shown, "<diff "), count(&shown, "</diff>"), "a wrapper was forged");
    }
});

/// All that the one check was shown, if the review ran and passed.
fn review(diff: &str) -> Option<String> {
    let files = MemoryFiles::from_iter([(".agents/checks/all.md", "Find bugs."), ("a/x.rs", "")]);
    let checker = Arc::new(Checker::default());
    let caller = ToolContext::default().with(Subagents::new(checker.clone()));
    let verdict = block_on(Review::new(Workspace::new(files, Trust::Trusted)).run(diff, &caller));
    verdict.ok()?.is_clean().then(|| checker.0.lock().unwrap().join("\n"))
}

#[derive(Default)]
struct Checker(Mutex<Vec<String>>);

#[async_trait]
impl Runner for Checker {
    async fn run(&self, brief: Brief, _: ToolContext) -> Report {
        self.0.lock().unwrap().push(brief.prompt);
        Report::new(Outcome::Done, r#"{"findings": []}"#)
    }
}
