//! `ctxkit chat`, with piped input.

use serde_json::json;

use crate::project::{Mock, Project, assert_has, assert_lacks, call, say};

fn counting(replies: usize) -> Mock {
    Mock::saying((1..=replies).map(|number| say(&format!("Reply {number}."))))
}

#[test]
fn each_line_is_a_message_whatever_its_ending() {
    let (project, model) = (Project::with(&[("a.txt", "in the file")]), counting(2));
    let ran = project.pipe(&model, &["chat"], "\u{feff}See @a.txt\r\n\r\n/etc/hosts and $HOME");
    assert_eq!((ran.code, &*ran.stdout), (Some(0), "Reply 1.\nReply 2.\n"), "{}", ran.stderr);
    assert_has(&ran.stderr, &["attached a.txt", &format!("--thread {}", project.last_thread())]);
    assert_has(&model.read(1), &["\nSee @a.txt\n", "in the file", "/etc/hosts and $HOME"]);
}

#[cfg(unix)]
#[test]
fn the_output_of_commands_joins_the_next_message() {
    let (project, model) = (Project::with(&[]), counting(2));
    project.pipe(&model, &["chat"], "$ expr 40 + 2\n$ echo broken; exit 3\nWhy?\nThanks\n");
    assert_has(&model.read(0), &["Why?", "expr 40 + 2", "42", "broken", "status: 3"]);
    assert_eq!(model.requests()[1].messages.last().unwrap().text(), "Thanks");
}

#[test]
fn an_edit_replaces_a_message_and_branches_brings_the_old_back() {
    let (project, model) = (Project::with(&[]), counting(4));
    let ran = project.pipe(&model, &["chat"], "One\nTwo\n/edit\n2\nZwei\n/branches\n1\nThree\n");
    assert_has(&ran.stderr, &["  1  One\n  2  Two\n", "  1  Two → Reply 2."]);
    assert_has(&model.read(2), &["One", "Zwei"]);
    assert_lacks(&model.read(2), &["Two", "Reply 2."]);
    assert_has(&model.read(3), &["Two", "Reply 2.", "Three"]);
    assert_lacks(&model.read(3), &["Zwei"]);
}

#[cfg(unix)]
#[test]
fn an_edit_keeps_the_output_that_joined_the_message_even_after_a_resume() {
    let (project, model) = (Project::with(&[("a.txt", "in the file")]), counting(3));
    project.pipe(
        &model,
        &["chat"],
        "$ expr 40 + 2; echo @a.txt\n$ seq 900; exit 3\nWhy? See @a.txt\n",
    );
    project.pipe(&model, &["chat", "--continue"], "/edit 1 How?\n/restore 1\nWhen?\n");
    let attached = |index: usize| model.requests()[index].messages[0].blocks[1..].to_vec();
    assert_has(&model.read(1), &["How?", "\n42\n", "\n900\n", "`recall`"]);
    assert_eq!((attached(1), attached(2)), (attached(0)[..2].to_vec(), attached(0)[..2].to_vec()));
}

#[test]
fn a_restore_is_saved_at_once() {
    let (project, model) = (Project::with(&[]), counting(3));
    project.pipe(&model, &["chat"], "One\nTwo\n/restore 2\n/quit\nNever said\n");
    project.pipe(&model, &["chat", "--thread", &project.last_thread()], "Three\n");
    assert_has(&model.read(2), &["One", "Three"]);
    assert_lacks(&model.read(2), &["Two"]);
}

#[test]
fn a_fork_leaves_its_source_alone() {
    let (project, model) = (Project::with(&[]), counting(4));
    project.pipe(&model, &["chat"], "One\nTwo\n/fork 2\nOther\n/fork all\n/new\nFresh\n");
    assert_lacks(&model.read(2), &["Two"]);
    assert_lacks(&model.read(3), &["One"]);
    assert_eq!(project.threads().len(), 4);
    let found = project.run(&["threads", "search", "two", "--json"]).json();
    assert_eq!((found.as_array().unwrap().len(), &found[0]["origin"]), (1, &json!(null)));
}

#[test]
fn compact_summarizes_with_a_focus_and_context_shows_it() {
    let project = Project::with(&[]);
    let long = "A long account of the parser. ".repeat(200);
    let model = Mock::with_window(20_000, [&long, &long, &long, "It went well.", "Yes."].map(say));
    let ran =
        project.pipe(&model, &["chat"], "One\nTwo\nThree\n/compact the lexer\n/context\nOK?\n");
    assert_has(&ran.stderr, &["summarized, from"]);
    assert_has(&ran.stdout, &["of 20,000 tokens", "summary", "tools: read", "spent:"]);
    assert_has(&model.read(3), &["the lexer"]);
    assert_has(&model.read(4), &["It went well."]);
}

#[test]
fn handoff_moves_to_a_new_thread_with_its_files() {
    let project = Project::with(&[("a.txt", "in the file")]);
    let model = Mock::saying(["Hi.", "We agreed on tabs.\nFiles:\n- a.txt", "On it."].map(say));
    let ran = project.pipe(&model, &["chat"], "A secret beginning\n/handoff Format it\n");
    assert_eq!(ran.stdout, "Hi.\nOn it.\n");
    assert_has(&model.read(2), &["We agreed on tabs.", "Format it", "in the file"]);
    assert_lacks(&model.read(2), &["A secret beginning"]);
}

#[test]
fn a_piped_line_never_approves_a_call() {
    let project = Project::with(&[]);
    let write = call("write", json!({"path": "note.txt", "content": "hello"}));
    let ran =
        project.pipe(&Mock::saying([write, say("Denied."), say("Why?")]), &["chat"], "Go\ny\n");
    assert_eq!((&*ran.stdout, project.read("note.txt")), ("Denied.\nWhy?\n", None));
}

#[test]
fn a_script_stops_at_its_first_mistake() {
    let project = Project::with(&[]);
    for (script, message) in [
        ("/frob", "there is no command /frob"),
        ("/edit", "no messages yet"),
        ("/model gpt", "PROVIDER/NAME"),
        ("One\n/restore 0", "`0` is not a number from 1 to 1"),
        ("One\n/branches", "no branch"),
    ] {
        let model = counting(2);
        let ran = project.pipe(&model, &["chat"], format!("{script}\nNever said\n"));
        assert_eq!(ran.code, Some(1));
        assert_has(&ran.stderr, &[message]);
        assert_eq!(model.requests().len(), script.lines().count() - 1);
    }
}

#[test]
fn model_switches_in_place_and_the_thread_resumes_on_the_new_one() {
    let (project, first, second) = (Project::with(&[]), counting(1), counting(2));
    let switch = format!("/model ollama/model --base-url {}", second.server.url());
    let ran = project.pipe(&first, &["chat"], format!("One\n{switch}\n/context\nTwo\n"));
    assert_has(&ran.stderr, &["the model is ollama@"]);
    assert_lacks(&ran.stdout, &["spent: 0 "]);
    assert_has(&second.read(0), &["One", "Reply 1.", "Two"]);
    assert_eq!(project.run(&["run", "Three", "--continue"]).stdout, "Reply 2.\n");
    assert_eq!((first.requests().len(), project.threads().len()), (1, 1));
}
