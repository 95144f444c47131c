//! A check's `tools` and `model` keys.

use ctxkit_core::{Access, Reply};
use ctxkit_subagents::{Review, Verdict};
use ctxkit_testkit::Scripted;
use futures::executor::block_on;

use crate::{
    host::*,
    review::{CLEAN, DIFF},
};

fn with_key(key: &str) -> Review {
    let check = format!("---\nname: sql\n{key}\n---\nNo raw SQL.");
    Review::new(workspace([(".agents/checks/sql.md", &*check)]))
}

#[test]
fn a_check_gets_the_tools_that_it_lists_as_far_as_the_host_permits() {
    let offered =
        [tool("read", Access::Read), tool("grep", Access::Read), tool("shell", Access::Execute)];
    for (key, access, tools, missing) in [
        ("", Access::Execute, "read grep", ""),
        ("tools: [Grep]", Access::Read, "grep", ""),
        ("tools: []", Access::Read, "", ""),
        ("tools: Read, Bash", Access::Read, "read", "Bash"),
        ("tools: Read, Bash", Access::Execute, "read shell", ""),
    ] {
        let canned = Canned::saying(CLEAN);
        let verdict = block_on(with_key(key).permitting(access).run(DIFF, &canned.caller)).unwrap();
        let granted = canned.briefs()[0].tools(&offered);
        let names: Vec<_> = granted.iter().map(|tool| &*tool.spec().name).collect();
        assert_eq!(names.join(" "), tools, "{key}");
        assert_eq!(verdict.checks[0].missing_tools.concat(), missing, "{key}");
        assert_eq!(verdict.to_string().contains("not on offer: Bash"), !missing.is_empty());
    }
}

#[test]
fn a_check_runs_on_the_model_that_it_names_or_fails() {
    let saying =
        |text: &'static str| Scripted::from_fn(window(8_000), move |_| Ok(Reply::new([text])));
    let caller = Loop::caller(saying(CLEAN), Vec::new());
    let run = |review: Review| -> Verdict { block_on(review.run(DIFF, &caller)).unwrap() };
    let models = move |name: String| async move {
        (name == "strict").then(|| saying(r#"{"findings": ["Raw SQL"]}"#)).ok_or("it is unknown")
    };
    assert_eq!(run(with_key("model: strict").with_models(models)).findings.len(), 1);
    assert!(run(with_key("model: inherit").with_models(models)).is_clean());
    for (review, cause) in [
        (with_key("model: huge").with_models(models), "the model `huge`: it is unknown"),
        (with_key("model: strict"), "the model `strict`: no other model is on offer"),
    ] {
        let verdict = run(review);
        assert!(!verdict.is_clean() && verdict.to_string().contains(cause), "{verdict}");
    }
}
