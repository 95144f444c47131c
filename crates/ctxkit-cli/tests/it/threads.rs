//! `ctxkit threads`.

use std::fs;

use serde_json::{Value, json};

use crate::project::{Mock, Project, assert_has, assert_lacks, assert_refused, call, say};

/// A thread of two messages, which had a subagent.
fn worked() -> (Project, String) {
    let project = Project::with(&[]);
    let task = call("task", json!({"description": "Dig", "prompt": "Dig deep."}));
    let model = Mock::saying([task, say("Dug."), say("The Lexer is at fault."), say("Welcome.")]);
    project.pipe(&model, &["chat"], "Fix the parser\nThanks\n");
    let id = project.last_thread();
    (project, id)
}

fn titles(project: &Project, args: &[&str]) -> Value {
    let listed = project.run(&[&["threads", "--json"], args].concat()).json();
    listed.as_array().unwrap().iter().map(|thread| thread["title"].clone()).collect()
}

#[test]
fn lists_and_searches_leave_out_subagents_unless_asked() {
    let (project, id) = worked();
    assert_has(&project.run(&["threads"]).stdout, &[&id, "ago  Fix the parser"]);
    assert_eq!(titles(&project, &["list"]), json!(["Fix the parser"]));
    assert_eq!(titles(&project, &["list", "--all"]), json!(["Fix the parser", "Dig"]));
    assert_eq!(titles(&project, &["list", "--all", "--limit", "1"]), json!(["Fix the parser"]));
    assert_eq!(titles(&project, &["search", "PARSER", "lexer"]), json!(["Fix the parser"]));
    assert_eq!(titles(&project, &["search", "parser", "zebra"]), json!([]));
}

#[test]
fn a_search_finds_what_tools_returned() {
    // Only the result of the call to `task` has this word.
    assert_eq!(titles(&worked().0, &["search", "dug."]), json!(["Fix the parser"]));
}

#[test]
fn a_fork_is_cut_at_a_message_and_outlives_its_source() {
    let (project, id) = worked();
    let shown = project.run(&["threads", "show", &id, "--json"]).json();
    let last = shown["entries"].as_array().unwrap().iter().rfind(|it| it["kind"] == "message");
    let fork =
        project.run(&["threads", "fork", &id, "--at", &last.unwrap()["id"].to_string()]).stdout;

    let deleted = project.run(&["threads", "delete", &id, "--json"]).json();
    assert_eq!((deleted["deleted"].as_array().unwrap().len(), project.threads().len()), (2, 1));
    let text = project.run(&["threads", "show", fork.trim()]).stdout;
    assert_has(&text, &[&format!("fork of {id}"), "→ task", "← ", "The Lexer is at fault."]);
    assert_lacks(&text, &["Thanks"]);
    assert_refused(
        &project.run(&["threads", "show", &id]),
        &["there is no thread", "threads list"],
    );
}

#[test]
fn a_short_start_of_an_id_deletes_nothing() {
    let (project, id) = worked();
    assert_refused(&project.run(&["threads", "delete", &id[..9]]), &["there is no thread"]);
}

#[test]
fn a_damaged_thread_is_refused_by_name_and_can_be_deleted() {
    let (project, id) = worked();
    let file = project.path(&format!("../data/threads/{id}.jsonl"));
    fs::write(&file, fs::read_to_string(&file).unwrap().replacen('\n', "\nnonsense\n", 1)).unwrap();
    assert_refused(&project.run(&["threads", "show", &id]), &[&id, "damaged"]);
    assert_has(&project.run(&["threads", "search", "lexer"]).stderr, &["not searched", &id]);
    assert_eq!(project.run(&["threads", "delete", &id]).code, Some(0));
}
