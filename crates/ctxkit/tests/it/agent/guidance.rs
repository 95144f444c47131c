//! Rules that must come before a write, and memories that subagents propose.

use ctxkit::{
    AgentBuilder, Decision, FnTool, Reply, ToolCall, ToolOutput, TouchKind, Trust, Workspace,
    assemble::MemoryFiles, subagents::Task,
};
use ctxkit_testkit::Scripted;
use serde_json::{Value, json};

use super::fixture::*;

fn writes(paths: &[&str]) -> Reply {
    Reply::new(
        paths.iter().map(|it| ToolCall::new("call", "write", json!({"path": it}).to_string())),
    )
}

fn in_project(llm: &Scripted) -> AgentBuilder {
    let files = MemoryFiles::from_iter([
        ("server/AGENTS.md", "Never log."),
        (".cursor/rules/sql.mdc", "---\nglobs: \"**/*.sql\"\n---\nNever drop a table."),
    ]);
    agent(llm).workspace(Workspace::new(files, Trust::Trusted))
}

#[tokio::test]
async fn a_first_write_waits_until_the_model_has_read_the_rules_for_its_file() {
    let guided = ["server/a.py", "server/b.py", "db/new.sql"];
    let llm =
        script([writes(&[&guided[..], &["free.txt"]].concat()), writes(&guided), text("Done.")]);
    let write =
        FnTool::new("write", "Writes.", async |_: Value, _| "written").with_target(|target| {
            let arguments: Value = serde_json::from_str(&target.arguments).unwrap();
            target.changes.push(arguments["path"].as_str().unwrap().into());
        });
    let asked = Log::new();
    let noted = asked.clone();
    let builder = in_project(&llm).tool(write).approve(move |approval| {
        noted.push(approval.arguments);
        std::future::ready(Decision::Allow)
    });
    builder.build().unwrap().run("Go.").await.unwrap();

    let requests = llm.requests();
    let ran: Vec<_> = results(&requests[2]).iter().map(|it| it == "written").collect();
    assert_eq!(ran, [false, false, false, true, true, true, true]);
    let read = requests[1].messages.iter().map(|it| it.text()).collect::<String>();
    assert_eq!(["Never log.", "Never drop"].map(|it| read.matches(it).count()), [1, 1]);
    assert_eq!(asked.all().len(), 4, "a call that is held back is not put to the user");
}

#[tokio::test]
async fn a_path_argument_holds_a_write_back_too_but_never_a_read() {
    for (kind, is_held) in [(TouchKind::Changed, true), (TouchKind::Read, false)] {
        let llm = script([writes(&["server/a.py"]), text("Done.")]);
        let builder = in_project(&llm).tool(giving("write", "ran"));
        builder.path_argument("write", "path", kind).build().unwrap().run("Go.").await.unwrap();
        assert_eq!(results(&last_request(&llm)) != ["ran"], is_held);
    }
}

#[tokio::test]
async fn a_memory_that_a_subagent_proposes_reaches_the_host_once() {
    let task = || call("task", r#"{"prompt":"Help."}"#);
    let llm = script([task(), task(), calls(&["note"]), text("A."), text("B."), text("C.")]);
    let mut proposing = ToolOutput::from("Proposed.");
    proposing.effects.memories.push("Likes tabs".into());
    proposing.effects.forget.push(7);
    let builder = agent(&llm).tool(Task::new()).tool(giving("note", proposing));
    let (mut agent, mut other) = (builder.clone().build().unwrap(), builder.build().unwrap());
    agent.run("Go.").await.unwrap();
    assert!(other.conversation_mut().take_proposals().is_empty());
    assert_eq!(agent.conversation_mut().take_proposals(), ["Likes tabs"]);
    assert_eq!(agent.conversation_mut().take_proposals_to_forget(), [7]);
    assert!(agent.conversation_mut().take_proposals().is_empty());
}

#[tokio::test]
async fn memories_need_no_workspace() {
    let memories = ctxkit::assemble::Memories::in_memory();
    memories.save("Ada is vegetarian.").unwrap();
    let llm = script([text("Risotto.")]);
    agent(&llm).memories(memories).build().unwrap().run("What shall I cook, @chef?").await.unwrap();

    let request = last_request(&llm);
    let sent = format!("{:?}{:?}", request.system, request.messages);
    assert!(sent.contains("Ada is vegetarian.") && !sent.contains("<environment"), "{sent}");
    assert!(request.tools.iter().any(|tool| &*tool.name == "remember"));
}
