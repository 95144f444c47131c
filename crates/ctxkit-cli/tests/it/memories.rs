//! `ctxkit memories`.

use serde_json::json;

use crate::project::{Mock, Project, assert_has, assert_lacks, assert_refused, say};

#[test]
fn a_memory_enters_the_context_of_its_folder_until_it_is_deleted() {
    let project = Project::with(&[("other/a.txt", "")]);
    project.run(&["memories", "add", "Prefers", "tabs"]);
    project.run(&["memories", "add", "Deploys on Fridays"]);
    assert_eq!(project.run(&["memories", "show", "2"]).stdout, "Deploys on Fridays\n");
    let found = project.run(&["memories", "search", "TABS", "--json"]).json();
    let day = found[0]["saved"].as_str().unwrap();
    assert_eq!(found, json!([{"id": 1, "text": "Prefers tabs", "saved": day}]));
    let first = format!("  1  {day}  Prefers tabs\n");
    assert_has(&project.run(&["memories"]).stdout, &[&first, "  Deploys on Fridays\n"]);
    assert_eq!(project.run(&["memories", "list", "--dir", "other", "--json"]).json(), json!([]));

    project.run(&["memories", "delete", "1"]);
    let context = project.run(&["explain", "--text"]).stdout;
    assert_has(&context, &["Deploys on Fridays"]);
    assert_lacks(&context, &["Prefers tabs"]);
}

#[test]
fn an_unknown_memory_or_folder_is_refused() {
    let project = Project::with(&[]);
    assert_refused(&project.run(&["memories", "show", "7"]), &["7", "ctxkit memories"]);
    assert_refused(&project.run(&["memories", "delete", "7"]), &["7", "ctxkit memories"]);
    assert_refused(&project.run(&["memories", "--dir", "nowhere"]), &["nowhere"]);
}

#[test]
fn a_deleted_memory_is_not_sent_when_a_thread_is_resumed() {
    let project = Project::with(&[]);
    project.run(&["memories", "add", "Prefers tabs"]);
    let model = Mock::saying([say("One."), say("Two.")]);
    project.run_on(&model, &["run", "Hello"]);
    project.run(&["memories", "delete", "1"]);
    project.run_on(&model, &["run", "--thread", &project.last_thread(), "Again"]);
    assert_has(&model.read(0), &["Prefers tabs"]);
    assert_lacks(&model.read(1), &["Prefers tabs"]);
}
