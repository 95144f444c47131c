//! What a child is told, and what its parent is told of it.

use ctxkit::{
    Cancel, Request, Trust, Workspace,
    assemble::MemoryFiles,
    subagents::{Brief, Budget, Handoff, Oracle, ReadThread, Review, Subagents, Task},
    thread::MemoryStore,
};
use ctxkit_testkit::Scripted;
use serde_json::json;

use crate::agent::fixture::*;

fn project() -> Workspace {
    let files = MemoryFiles::from_iter([
        ("server/main.py", "run()"),
        ("server/AGENTS.md", "Never log."),
        ("web/AGENTS.md", "Never use jQuery."),
        (".cursor/rules/server.mdc", "---\nglobs: server/**\n---\nNever block."),
        (".agents/checks/all.md", "Find faults."),
        (".agents/skills/deploy/SKILL.md", "---\nname: deploy\ndescription: Ships it.\n---\nShip."),
    ]);
    Workspace::new(files, Trust::Trusted)
}

/// All that the model reads.
fn read(request: &Request) -> String {
    format!("{:?} {:?}", request.system, request.messages)
}

#[tokio::test]
async fn scoped_rules_apply_to_a_reviewed_diff_and_to_the_oracles_files() {
    let llm = script([text(r#"{"findings": []}"#), text("Fine.")]);
    let caller = agent(&llm).workspace(project()).build().unwrap().tool_context();
    let diff = "--- a/server/main.py\n+++ b/server/main.py\n@@ -1 +1 @@\n-walk()\n+run()\n";
    assert!(Review::new(project()).run(diff, &caller).await.unwrap().is_clean());
    Oracle::new(project()).ask("Is it sound?", &["./server/main.py"], None, &caller).await;

    assert_eq!(llm.requests().len(), 2);
    for read in llm.requests().iter().map(read) {
        assert!(read.contains("Never log.") && read.contains("Never block."), "{read}");
        assert!(!read.contains("jQuery"), "{read}");
    }
}

#[tokio::test]
async fn a_child_is_told_of_skills_only_if_it_can_load_them() {
    let llm = script([text("Done."), text("Done.")]);
    let caller = agent(&llm).workspace(project()).build().unwrap().tool_context();
    for brief in [Brief::new("a", "Go."), Brief::new("a", "Go.").inheriting_nothing()] {
        caller.get::<Subagents>().unwrap().run(brief, &caller).await;
    }
    let told = |it: &Request| {
        (it.tools.iter().any(|it| &*it.name == "skill"), read(it).contains("`skill`"))
    };
    assert_eq!(llm.requests().iter().map(told).collect::<Vec<_>>(), [(true, true), (false, false)]);
}

#[tokio::test]
async fn a_child_without_the_workspace_is_told_nothing_of_it() {
    let llm = script([text("Done."), text("Done.")]);
    let caller = agent(&llm).workspace(project()).build().unwrap().tool_context();
    let brief = Brief::new("a", "Go.").about(["server/main.py"]);
    for brief in [brief.clone(), brief.without_workspace()] {
        caller.get::<Subagents>().unwrap().run(brief, &caller).await;
    }
    let told: Vec<_> = llm.requests().iter().map(|it| read(it).contains("server")).collect();
    assert_eq!(told, [true, false]);
}

/// Has a child give a long report, reads the child's thread by its name, and hands off. Returns all
/// that the models read, and the handoff's message.
async fn delegate() -> Vec<String> {
    let llm = Scripted::from_fn(window(32_000), |request| {
        let (first, results) = (request.messages[0].text(), results(request));
        Ok(match &results[..] {
            [] if first == "Go." => call("task", r#"{"description": "Dig", "prompt": "Dig."}"#),
            [] if first.starts_with("Dig.") => text(&format!("{0}BURIED {0}", words(500))),
            [] if first.contains("BURIED") => text("It is buried."),
            [report] => {
                let name = report.split('"').nth(1).unwrap();
                assert!(
                    !report.contains("BURIED") && report.matches(name).count() == 2,
                    "{report}"
                );
                call("read_thread", &json!({"thread": name, "goal": "The middle"}).to_string())
            }
            _ => text("Done."),
        })
    });
    let task = Task::new().with_budget(Budget::default().with_report(100));
    let builder = agent(&llm).store(MemoryStore::new()).tool(ReadThread::new(llm.clone()));
    let mut agent =
        builder.tool(task).approve(|_| async { ctxkit::Decision::Allow }).build().unwrap();
    agent.run("Go.").await.unwrap();
    assert!(results(&last_request(&llm))[1].contains("It is buried."));

    let handoff = Handoff::new(llm.clone());
    let draft = handoff.draft(agent.conversation().thread(), "More", &Cancel::new()).await.unwrap();
    llm.requests().iter().map(read).chain([draft.message]).collect()
}

#[tokio::test]
async fn the_same_inputs_give_the_same_requests() {
    assert_eq!(delegate().await, delegate().await);
}
