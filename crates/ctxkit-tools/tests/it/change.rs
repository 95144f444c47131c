use std::fs;

use ctxkit_assemble::{Trust, Workspace};
use ctxkit_core::{Limits, Reply, ToolCall, ToolContext, ToolOutput, Touch};
use ctxkit_thread::Thread;
use ctxkit_tools::FileTools;
use futures::{executor::block_on, future::join_all};
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

use crate::{assert_fails, call, cancelled, files::Project, ok};

fn edit(project: &Project, old: &str, new: &str) -> ToolOutput {
    project.call("edit", json!({"path": "a", "old_text": old, "new_text": new}))
}

fn content(project: &Project) -> String {
    fs::read_to_string(project.path("a")).unwrap()
}

#[test]
fn write_makes_folders_and_reports_the_new_file() {
    let project = Project::new();
    let output = project.call("write", json!({"path": "src/new/x.ts", "content": "é\n"}));
    assert_eq!(output.effects.touched, [Touch::changed("src/new/x.ts")]);
    assert_eq!(fs::read_to_string(project.path("src/new/x.ts")).unwrap(), "é\n");
    assert_eq!(fs::read_dir(project.path("src/new")).unwrap().count(), 1);
    assert_fails(project.call("write", json!({"path": "src", "content": ""})), "is a folder");
    let hook = json!({"path": ".git/hooks/pre-commit", "content": ""});
    assert_fails(project.call("write", hook), "belongs to git");
}

#[test]
fn an_edit_that_is_not_exact_and_unique_changes_nothing() {
    let project = Project::new().with("a", "x = 1\naaa\nx = 1\n");
    assert_fails(edit(&project, "x = 1", "y"), "lines 1 and 3");
    assert_fails(edit(&project, "aa", "y"), "more than once");
    assert_fails(edit(&project, "x=1", "y"), "is not in a");
    assert_fails(edit(&project, "", "y"), "empty");
    assert_fails(edit(&project, "aaa", "aaa"), "the same");
    let arguments = json!({"path": "a", "old_text": "1", "new_text": "2", "replace_all": true});
    let tool = project.tool("edit");
    assert_fails(block_on(tool.call(&arguments.to_string(), cancelled())), "cancelled");
    assert_eq!(content(&project), "x = 1\naaa\nx = 1\n");
    assert_eq!(ok(project.call("edit", arguments)), "Edited a at line 1. Replacements: 2.");
    assert_eq!(content(&project), "x = 2\naaa\nx = 2\n");
}

#[test]
fn marks_line_endings_and_foreign_bytes_are_kept() {
    let project = Project::new().with("a", "\u{FEFF}one\r\ntwo\r\nthree\nfour");
    ok(edit(&project, "one\ntwo", "1\n2"));
    ok(edit(&project, "four", "4\n5"));
    assert_eq!(content(&project), "\u{FEFF}1\r\n2\r\nthree\n4\n5");
    ok(project.call("write", json!({"path": "a", "content": "x\ny\n"})));
    assert_eq!(content(&project), "\u{FEFF}x\r\ny\r\n");
    let project = project.with("a", b"caf\xE9 old");
    ok(edit(&project, "old", "new"));
    assert_eq!(fs::read(project.path("a")).unwrap(), b"caf\xE9 new");
    assert_fails(edit(&project.with("a", b"\xFF\xFEa\0"), "a", "b"), "UTF-16");
}

#[test]
fn a_file_in_another_encoding_is_never_damaged() {
    let latin1 = b"M\xFCller\nold\n";
    let project = Project::new().with("a", latin1);
    let shown = ok(project.call("read", json!({"path": "a"})));
    assert!(shown.starts_with("1\tM\u{fffd}ller\n2\told\n[Line 1 is not valid UTF-8"), "{shown}");
    let write = |project: &Project| project.call("write", json!({"path": "a", "content": "x"}));
    assert_fails(write(&project), "not UTF-8");
    assert_fails(edit(&project, "old", "né"), "not UTF-8");
    assert_eq!(fs::read(project.path("a")).unwrap(), latin1);
    // In Shift JIS these two bytes are one character.
    let project = project.with("a", b"\x95\\");
    assert_fails(edit(&project, "\\", "/"), "not UTF-8");
    assert_fails(write(&project.with("a", b"\xFF\xFEa\0")), "UTF-16");
}

#[test]
fn a_write_over_a_change_that_the_model_has_not_seen_is_refused() {
    let project = Project::new().with("a", "one\n");
    let tools = FileTools::open(project.path("")).unwrap().tools();
    let run = |index: usize, arguments| block_on(call(&tools[index], arguments));
    let read = || ok(run(0, json!({"path": "a"})));
    let write = || run(4, json!({"path": "./a", "content": "new\n"}));
    let edit = |old, new| ok(run(5, json!({"path": "a", "old_text": old, "new_text": new})));
    read();
    fs::write(project.path("a"), "one\nthe user's line\n").unwrap();
    assert_fails(write(), "changed since you last read it");
    edit("one", "1");
    assert_fails(write(), "changed since you last read it");
    assert_eq!(content(&project), "1\nthe user's line\n");
    read();
    edit("1", "2");
    ok(write());
    ok(write());
}

/// Serves one call of `thread` with new tools, as after a restart.
fn resumed(project: &Project, thread: &mut Thread, name: &str, arguments: Value) -> ToolOutput {
    let stored = serde_json::to_string(&thread.events(0).collect::<Vec<_>>()).unwrap();
    *thread = Thread::from_events(serde_json::from_str::<Vec<_>>(&stored).unwrap()).unwrap();
    let calls =
        thread.reply(Reply::new([ToolCall::new("id", name, arguments.to_string())])).unwrap();
    let context = ToolContext::default().with(thread.clone());
    let output = block_on(project.tool(name).call(calls[0].arguments(), context));
    thread.answer(&calls[0], output.clone()).unwrap();
    output
}

#[test]
fn what_the_model_read_or_was_shown_is_known_after_a_resume() {
    let project = Project::new().with("a", "one\n");
    let mut thread = Thread::new(Limits::new(32_000).unwrap());
    Workspace::open(project.path(""), Trust::Untrusted).unwrap().say(&mut thread, "See @a");
    let mut run = |name, arguments| resumed(&project, &mut thread, name, arguments);
    let write = json!({"path": "a", "content": "new\n"});
    for users in ["two\n", "three\n"] {
        fs::write(project.path("a"), users).unwrap();
        assert_fails(run("write", write.clone()), "changed since");
        ok(run("read", json!({"path": "a"})));
    }
    ok(run("write", write));
}

#[test]
fn an_approver_is_warned_of_a_file_that_would_be_overwritten() {
    let project = Project::new().with("a", "four");
    let warning = |path| {
        project.tool("write").target(&json!({"path": path, "content": ""}).to_string()).warning
    };
    assert_eq!(warning("a").unwrap(), "This overwrites a, which exists and has 4 bytes.");
    assert_eq!(warning("new"), None);
}

#[cfg(unix)]
#[test]
fn permissions_are_kept_and_obeyed() {
    use std::os::unix::fs::PermissionsExt as _;
    let project = Project::new().with("a", "old");
    fs::set_permissions(project.path("a"), fs::Permissions::from_mode(0o750)).unwrap();
    ok(edit(&project, "old", "new"));
    ok(project.call("write", json!({"path": "a", "content": "newer"})));
    assert_eq!(project.path("a").metadata().unwrap().permissions().mode() & 0o777, 0o750);
    fs::set_permissions(project.path("a"), fs::Permissions::from_mode(0o444)).unwrap();
    assert_fails(edit(&project, "newer", "x"), "read-only");
}

#[test]
fn a_file_above_the_limit_is_neither_edited_nor_made() {
    let project = Project::new().with("a", "x".repeat(16 * 1024 * 1024 + 1));
    assert_fails(edit(&project, "x", "y"), "too large");
    let project = project.with("a", "x".repeat(4_097));
    let new = "y".repeat(4_096);
    let arguments = json!({"path": "a", "old_text": "x", "new_text": new, "replace_all": true});
    assert_fails(project.call("edit", arguments), "too large");
}

#[test]
fn parallel_edits_of_one_file_lose_nothing() {
    let lines = |word: &str| (0..32).map(|n| format!("{word} {n};\n")).collect::<String>();
    let project = Project::new().with("a", lines("old"));
    let tools: Vec<_> = (0..32).map(|_| project.tool("edit")).collect();
    block_on(join_all(tools.iter().enumerate().map(|(n, tool)| {
        let (old, new) = (format!("old {n};"), format!("new {n};"));
        call(tool, json!({"path": "a", "old_text": old, "new_text": new}))
    })));
    assert_eq!(content(&project), lines("new"));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn an_edit_of_a_crlf_file_is_the_edit_of_its_lf_twin(
        text in "[aé\n]{0,12}", old in "[aé\n]{1,3}", new in "[b\n]{0,4}",
    ) {
        let text = format!("{text}{old}\n");
        let project = Project::new().with("a", text.replace('\n', "\r\n"));
        let arguments = json!({"path": "a", "old_text": old, "new_text": new, "replace_all": true});
        project.call("edit", arguments);
        prop_assert_eq!(content(&project), text.replace(&old, &new).replace('\n', "\r\n"));
    }
}
