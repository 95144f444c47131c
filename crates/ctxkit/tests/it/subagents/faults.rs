use ctxkit::{
    Error, Stop, TokenCounter as _,
    subagents::{Budget, Outcome},
    thread::ThreadQuery,
};

use super::*;

#[tokio::test]
async fn a_model_that_always_delegates_stops_at_the_depth() {
    let llm = model(|_| calling([task("Delegate.")]));
    let tool = Task::new().with_budget(Budget::default().with_steps(2));
    let threads = Arc::new(Mutex::new(Vec::new()));
    let seen = threads.clone();
    let mut agent = (Agent::builder(Strict::new(llm.clone())).tool(tool).max_steps(1))
        .on_event(move |event| seen.lock().unwrap().push(event.depth))
        .build()
        .unwrap();
    assert!(matches!(agent.run("Delegate.").await, Err(Error::Stopped(_))));
    assert_eq!(threads.lock().unwrap().iter().max(), Some(&2));
    // One of the parent, two of its child, and two of each of that child's two.
    assert_eq!(llm.requests().len(), 7);
    let refusal = &results(&llm.requests()[3])[0];
    assert!(refusal.is_error && refusal.text().contains("may nest only 2 deep"));
}

#[tokio::test]
async fn a_child_that_loops_is_stopped_and_its_parent_goes_on() {
    for (budget, limit) in [
        (Budget::default(), "limit of 100 steps"),
        (Budget::default().with_tokens(3_000), "limit of 3,000 tokens"),
    ] {
        let mut ids = 0..;
        let child = model(move |_| {
            Reply::new([ToolCall::new(format!("id_{}", ids.next().unwrap()), "missing", "{}")])
        });
        let parent = caller(vec![task("Try.")]);
        let tool = Task::new().with_llm(Strict::new(child)).with_budget(budget);
        let mut agent = Agent::builder(Strict::new(parent.clone())).tool(tool).build().unwrap();
        assert_eq!(agent.run("Go.").await.unwrap().text, "Done.");
        let [result] = &last_results(&parent)[..] else { panic!("not one result") };
        assert!(result.is_error && result.text().contains("incomplete"), "{result:?}");
        assert!(result.text().contains(limit), "{result:?}");
    }
}

#[tokio::test]
async fn checks_that_break_fall_silent_or_are_cut_off_are_failures() {
    let checks = [
        (".agents/checks/broken.md", "BREAK"),
        (".agents/checks/silent.md", "SILENCE"),
        (".agents/checks/cut.md", "CUT"),
    ];
    let child = Scripted::from_fn(window(32_000), |request| match request.messages[0].text() {
        text if text.contains("BREAK") => Err(LlmError::unavailable("the stream broke")),
        text if text.contains("SILENCE") => Ok(Reply::new([""])),
        _ => Ok(Reply::new([r#"{"findings": []}"#]).with_stop(Stop::Length)),
    });
    let parent = caller(vec![("review", json!({"diff": DIFF}))]);
    let review = Review::new(workspace(checks)).with_llm(child);
    Agent::builder(parent.clone()).tool(review).build().unwrap().run("Go.").await.unwrap();
    let result = &last_results(&parent)[0];
    for cause in ["3 of 3 checks", "the stream broke", "without an answer", "cut off"] {
        assert!(result.is_error && result.text().contains(cause), "{result:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn cancelling_or_dropping_a_parent_stops_its_children() {
    for drops in [false, true] {
        let child = Slow::new(caller(vec![("edit", json!({}))]));
        let parent = caller(vec![task("One."), task("Two."), task("Three.")]);
        let edits = Arc::new(Mutex::new(0));
        let counted = edits.clone();
        let mut agent = (Agent::builder(Strict::new(parent.clone())).subagent_limits(2, 2))
            .tool(Task::new().with_llm(child.clone()))
            .tool(tool("edit", Access::Write, move |_| {
                *counted.lock().unwrap() += 1;
                "Edited.".into()
            }))
            .build()
            .unwrap();
        let (handle, midway) = (agent.handle(), Slow::DELAY / 2);
        if drops {
            tokio::time::timeout(midway, agent.run("Go.")).await.unwrap_err();
        } else {
            let cancel = async {
                sleep(midway).await;
                handle.cancel();
            };
            let (ended, ()) = tokio::join!(agent.run("Go."), cancel);
            assert!(matches!(ended, Err(Error::Stopped(it)) if it.outcome == Outcome::Cancelled));
        }
        sleep(Slow::DELAY * 10).await;
        assert_eq!((child.starts().len(), *edits.lock().unwrap()), (2, 0));
        assert_eq!(parent.requests().len(), 1);

        agent.run("Never mind.").await.unwrap();
        let results = last_results(&parent);
        let is_cancelled = |result: &ToolResult| {
            let text = result.text().to_lowercase();
            result.is_error && (text.contains("cancelled") || text.contains("interrupted"))
        };
        assert!(results.len() == 3 && results.iter().all(is_cancelled), "{results:?}");
        assert_eq!(child.starts().len(), 2);
    }
}

#[tokio::test]
async fn eight_long_reports_fit_and_each_can_be_read_whole() {
    let answer = |n: &str| format!("Report {n}\n{}", "twenty bytes a line\n".repeat(2_048));
    let child = model(move |request| Reply::new([answer(&request.messages[0].text()[..1])]));
    let parent = caller((0..8).map(|n| task(&n.to_string())).collect());
    let (llm, store) = (Strict::new(parent.clone()), Arc::new(MemoryStore::new()));
    let builder = Agent::builder(llm.clone()).store(store.clone());
    let mut agent = builder.tool(Task::new().with_llm(child)).build().unwrap();

    let line = "Here is some of the background.\n";
    let lines = 19_200 * 100 / ctxkit::Estimate.text(&line.repeat(100)).get();
    agent.run(line.repeat(lines as usize)).await.unwrap();
    assert_eq!(llm.violations(), []);
    let results = last_results(&parent);
    assert_eq!(results.len(), 8);
    for (n, text) in results.iter().map(ToolResult::text).enumerate() {
        assert!(text.contains(&format!("Report {n}")) && text.contains("Shortened from"), "{text}");
    }
    let mut whole = Vec::new();
    for child in store.list(&ThreadQuery::default()).await.unwrap() {
        if child.origin.is_some() {
            whole
                .push(store.load(&child.id).await.unwrap().thread.history().next().unwrap().text());
        }
    }
    whole.sort();
    assert!(whole.into_iter().eq((0..8).map(|n| answer(&n.to_string()))));
}
