//! The tools that `run` and `chat` offer.

use std::sync::Arc;

use ctxkit::{Agent, Limits, Tool};
use ctxkit_testkit::Scripted;
use ctxkit_tools::{Catalog, FileTools, Secrets, Shell, WebFetch};
use serde_json::json;

use crate::project::{Mock, Project, assert_has, assert_lacks, call, say};

#[test]
fn all_but_the_shell_are_offered_by_default() {
    let (project, model) = (Project::with(&[]), Mock::saying([say("Hi."), say("Hi.")]));
    project.run_on(&model, &["run", "Hi"]);
    let all = "read edit write grep list glob task finder oracle handoff read_thread web_fetch \
        librarian recall remember";
    assert_eq!(model.tools(0).join(" "), all);
    project.run_on(&model, &["run", "Hi", "--tools", "grep,READ", "--shell"]);
    assert_eq!(model.tools(1), ["shell", "read", "grep", "recall", "remember"]);
}

#[test]
fn a_small_window_gets_the_tools_that_fit_and_names_the_rest() {
    let project = Project::with(&[("a.txt", &"some words on a line\n".repeat(500))]);
    let model = Mock::with_window(2_048, [call("read", json!({"path": "a.txt"})), say("Words.")]);
    let ran = project.run_on(&model, &["run", "Read a.txt"]);
    assert_eq!(ran.stdout, "Words.\n", "{}", ran.stderr);
    assert_has(&ran.stderr, &["2,048 tokens has no room for", "librarian", "--tools"]);
    assert_eq!(model.tools(0)[..2], ["read", "edit"]);
}

#[cfg(unix)]
#[test]
fn commands_get_no_secret_but_those_that_the_user_names() {
    let project = Project::with(&[("notes.txt", "the key is sk-secret-aws")]);
    let model = Mock::saying([
        call("shell", json!({"command": "env"})),
        call("read", json!({"path": "notes.txt"})),
        say("Done."),
    ]);
    let mut command = project.command_on(&model, &["run", "Go", "--shell", "--allow", "execute"]);
    command.args(["--pass-env", "NPM_TOKEN", "--key-env", "GATEWAY"]);
    command.envs([("OPENAI_API_KEY", "sk-secret-1"), ("GATEWAY", "sk-secret-2")]);
    command.envs([("AWS_SECRET_ACCESS_KEY", "sk-secret-aws"), ("NPM_TOKEN", "npm-passed")]);
    assert!(command.env("COLOUR", "teal").status().unwrap().success());
    assert_has(&model.read(2), &["COLOUR=teal", "NPM_TOKEN=npm-passed", "the key is"]);
    assert_lacks(&(model.read(2) + &project.stored()), &["sk-secret"]);
    assert_eq!(model.server.received()[0].header("authorization"), Some("Bearer sk-secret-2"));
}

#[test]
fn a_task_needs_no_approval_but_its_writes_do() {
    let project = Project::with(&[]);
    let model = Mock::saying([
        call("task", json!({"description": "Take notes", "prompt": "Write a note."})),
        call("write", json!({"path": "note.txt", "content": "hello"})),
        say("The write was denied."),
        say("No note."),
    ]);
    let ran = project.run_on(&model, &["run", "Delegate"]);
    assert_eq!((&*ran.stdout, project.read("note.txt")), ("No note.\n", None));
    assert_has(
        &ran.stderr,
        &["[Take notes] started", "[Take notes] ✗ denied: write", "[Take notes] done"],
    );
    assert_has(&model.read(3), &["The write was denied."]);
}

#[test]
fn the_second_model_is_the_oracle_and_reads_threads() {
    let project = Project::with(&[]);
    project.run_on(&Mock::saying([say("The password is swordfish.")]), &["run", "Earlier"]);
    let model = Mock::saying([
        call("oracle", json!({"task": "Which lock?"})),
        call("read_thread", json!({"thread": project.last_thread(), "goal": "The password"})),
        say("Done."),
    ]);
    let ask = format!("Ask, and see {}", project.last_thread());
    let second = Mock::saying([say("Use a mutex."), say("It was a fish.")]);
    let flags = ["--second-model", "ollama/model", "--second-base-url", second.server.url()];
    project.run_on(&model, &[&["run", &ask][..], &flags].concat());
    assert_has(&second.read(1), &["swordfish"]);
    assert_has(&model.read(2), &["Use a mutex.", "It was a fish."]);
}

#[test]
fn the_librarian_researches_a_local_repository() {
    let project = Project::with(&[("library/README", "Call frobnicate first.")]);
    crate::review::commit_all(&project, "library");
    let model = Mock::saying([
        call("librarian", json!({"query": "What comes first?"})),
        call("repo_search", json!({"query": "frobnicate"})),
        say("Frobnicating does."),
        say("Done."),
    ]);
    project.run_on(&model, &["run", "Ask", "--repo", "library", "--allow", "browse"]);
    assert_has(&model.read(2), &["Call frobnicate first."]);
    assert_has(&model.read(3), &["Frobnicating does."]);
}

#[test]
fn only_a_skill_that_starts_a_server_needs_approval() {
    let project = Project::with(&[
        (".agents/skills/plain/SKILL.md", "---\ndescription: Plain\n---\nBe plain."),
        (".agents/skills/served/SKILL.md", "---\ndescription: Served\n---\nBe served."),
        (".agents/skills/served/mcp.json", r#"{"db": {"command": "no-such-server"}}"#),
    ]);
    let load = |name| call("skill", json!({"name": name}));
    let model = Mock::saying([load("plain"), load("served"), say("Done.")]);
    let ran = project.run_on(&model, &["run", "Load", "--trust", "--json"]);
    assert_eq!(ran.denied_json()["denied"], json!(["skill"]));
    assert!(model.tools(0).contains(&"skill_tools".into()));
    assert_has(&model.read(2), &["Be plain.", "--allow execute"]);
}

#[test]
fn a_handoff_is_followed_or_waits_in_its_thread() {
    for follow in [true, false] {
        let project = Project::with(&[]);
        let model = Mock::saying([
            call("handoff", json!({"goal": "Write the tests", "follow": follow})),
            say("The parser is finished."),
            say("Handed off."),
            say("Tests written."),
        ]);
        let mut report = project.run_on(&model, &["run", "A secret beginning", "--json"]).json();
        let new = report["handoffs"][0].as_str().unwrap().to_owned();
        assert_eq!(report["thread"] == *new, follow);
        if !follow {
            report = project.run_on(&model, &["run", "--thread", &new, "--json"]).json();
        }
        assert_eq!(report["text"], "Tests written.");
        assert_has(&model.read(3), &["The parser is finished.", "Write the tests"]);
        assert_lacks(&model.read(3), &["A secret beginning"]);
    }
}

#[test]
fn at_most_eight_handoffs_in_a_row_are_followed() {
    let model = Mock::of(Scripted::from_fn(Limits::new(100_000).unwrap(), |request| {
        let is_first_step = !request.tools.is_empty() && request.messages.len() == 1;
        let again = call("handoff", json!({"goal": "Again", "follow": true}));
        Ok(if is_first_step { again } else { say("Go on.") })
    }));
    let report =
        Project::with(&[]).run_on(&model, &["run", "Go", "--json", "--tools", "handoff"]).json();
    assert_eq!(report["handoffs"].as_array().unwrap().len(), 9);
    assert_eq!(report["thread"], report["handoffs"][7]);
}

#[test]
fn of_the_ready_tools_those_that_write_or_run_need_an_approver_even_behind_a_wrapper() {
    let needs_one = |tools: Vec<Arc<dyn Tool>>| {
        let llm = Scripted::new(Limits::new(32_000).unwrap(), []);
        Agent::builder(llm).tools(tools).build().is_err()
    };
    let (files, shell) = (FileTools::open(".").unwrap(), Shell::new(".").tool());
    assert!(!needs_one(files.read_only()) && !needs_one(vec![WebFetch::new().tool()]));
    assert!(needs_one(files.tools()) && needs_one(vec![shell.clone()]));
    assert!(needs_one(vec![Secrets::new().guard(shell.clone())]));
    assert!(needs_one(Catalog::new([shell]).showing(["nothing"])));
}
