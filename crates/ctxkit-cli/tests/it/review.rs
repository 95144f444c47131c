//! `ctxkit review`.

use serde_json::{Value, json};

use crate::{
    binary::Ran,
    project::{Mock, Project, assert_has, assert_lacks, assert_refused, say},
};

const CLEAN: &str = r#"{"findings": []}"#;
const FINDING: &str = r#"{"findings": [{"file": "src/db.rs", "line": 1, "severity": "high", "message": "A password"}]}"#;

fn git(project: &Project, folder: &str, args: &str) {
    let settings = ["-C", folder, "-c", "user.name=Test", "-c", "user.email=test@example.com"];
    let ran = project.program("git").args(settings).args(args.split(' ')).output().unwrap();
    assert!(ran.status.success(), "{ran:?}");
}

pub(crate) fn commit_all(project: &Project, folder: &str) {
    for args in ["init -b main", "add -A", "commit -m change"] {
        git(project, folder, args);
    }
}

/// A repository with a check at this path, and a change that is not committed.
fn changed(check: &str) -> Project {
    let project = Project::with(&[("src/db.rs", "connect()\n"), (check, "Look for secrets.")]);
    commit_all(&project, ".");
    project.write("src/db.rs", "connect(\"hunter2\")\n");
    project
}

fn status(ran: &Ran) -> (Option<i32>, String) {
    let printed: Value = serde_json::from_str(&ran.stdout).expect(&ran.stderr);
    (ran.code, printed["status"].as_str().unwrap().into())
}

#[test]
fn only_a_verdict_without_findings_is_clean() {
    let project = changed(".agents/checks/secrets.md");
    for (answer, code, word) in
        [(CLEAN, 0, "clean"), (FINDING, 1, "findings"), ("Fine!", 1, "failed")]
    {
        let model = Mock::saying([say(answer)]);
        let ran = project.run_on(&model, &["review", "--trust", "--json"]);
        assert_eq!(status(&ran), (Some(code), word.into()));
        assert_has(&model.read(0), &["Look for secrets.", "+connect(\"hunter2\")"]);
        assert_lacks(&model.tools(0).join(" "), &["write", "edit", "shell"]);
    }
    let ran = project.run_on(&Mock::saying([say(FINDING)]), &["review", "--trust"]);
    assert_has(&ran.stdout, &["src/db.rs:1: high: A password (secrets)"]);
}

#[test]
fn changes_that_nothing_checked_are_not_clean() {
    let model = Mock::saying([]);
    let ran = changed(".agents/checks/secrets.md").run_on(&model, &["review", "--json"]);
    assert_eq!(status(&ran), (Some(3), "untrusted".into()));
    assert_has(&ran.stderr, &["--trust"]);
    let ran =
        changed("web/.agents/checks/secrets.md").run_on(&model, &["review", "--trust", "--json"]);
    assert_eq!(status(&ran), (Some(3), "no_checks".into()));
    assert_has(&ran.stderr, &["no check applies"]);
}

#[test]
fn a_base_brings_in_the_branchs_commits_and_not_its_own() {
    let project = changed(".agents/checks/secrets.md");
    for args in ["checkout -b work", "commit -am secret", "checkout main"] {
        git(&project, ".", args);
    }
    project.write("later.rs", "later()\n");
    commit_all(&project, ".");
    git(&project, ".", "checkout work");
    project.write("new.rs", "new()\n");

    let model = Mock::saying([say(CLEAN)]);
    let ran = project.run_on(&model, &["review", "--trust", "--json"]);
    assert_eq!(
        (status(&ran), &ran.json()["untracked"]),
        ((Some(0), "no_changes".into()), &json!(["new.rs"]))
    );
    assert_has(&ran.stderr, &["git add", "new.rs"]);
    project.run_on(&model, &["review", "--trust", "--base", "main"]);
    assert_has(&model.read(0), &["hunter2"]);
    assert_lacks(&model.read(0), &["later()"]);
}

#[test]
fn a_diff_can_be_piped_in_without_git() {
    let project = Project::with(&[("src/db.rs", "new\n"), (".agents/checks/a.md", "Look.")]);
    let (model, args) =
        (Mock::saying([say(CLEAN)]), ["review", "--trust", "--json", "--diff", "-"]);
    let ran =
        project.pipe(&model, &args, "--- a/src/db.rs\n+++ b/src/db.rs\n@@ -1 +1 @@\n-old\n+new\n");
    assert_eq!(status(&ran), (Some(0), "clean".into()));
    assert_refused(&project.pipe(&model, &args, "just words\n"), &["diff"]);
}

#[test]
fn no_repository_or_an_unknown_base_is_refused() {
    let model = Mock::saying([]);
    assert_refused(&Project::with(&[]).run_on(&model, &["review"]), &["git repository", "--diff"]);
    let project = changed(".agents/checks/secrets.md");
    assert_refused(&project.run_on(&model, &["review", "--base", "nope"]), &["`nope`", "--base"]);
    assert_refused(&project.run_on(&model, &["review", "--base=--all"]), &["`--all`"]);
}

#[cfg(unix)]
#[test]
fn git_runs_no_filter_of_an_untrusted_folder_and_gets_no_key() {
    use std::{env, fs, os::unix::fs::PermissionsExt as _};

    let project = changed(".agents/checks/secrets.md");
    project.write(".gitattributes", "*.rs filter=x");
    git(&project, ".", "config filter.x.clean >../filtered");
    // A stand-in that notes its environment, and then is git.
    let path = env::var("PATH").unwrap();
    project
        .write("../bin/git", &format!("#!/bin/sh\nenv >>../seen\nPATH='{path}' exec git \"$@\"\n"));
    fs::set_permissions(project.path("../bin/git"), fs::Permissions::from_mode(0o755)).unwrap();

    let model = Mock::saying([]);
    let mut command = project.command_on(&model, &["review", "--json"]);
    command.env("PATH", format!("{}:{path}", project.path("../bin").display()));
    command.env("OPENAI_API_KEY", "sk-hidden-1").env("ANTHROPIC_AUTH_TOKEN", "sk-hidden-2");
    command.env("MY_LLM", "sk-hidden-3");
    assert_eq!(status(&command.output().unwrap().into()), (Some(3), "untrusted".into()));
    assert_eq!(project.read("../filtered"), None);
    assert_lacks(&project.read("../seen").unwrap(), &["sk-hidden"]);
}

#[test]
fn a_file_that_attributes_keep_out_of_diffs_is_reviewed() {
    let project = changed(".agents/checks/secrets.md");
    project.write(".gitattributes", "*.rs -diff");
    let model = Mock::saying([say(CLEAN)]);
    assert_eq!(project.run_on(&model, &["review", "--trust"]).code, Some(0));
    assert_has(&model.read(0), &["+connect(\"hunter2\")"]);
}

#[test]
fn in_a_package_the_roots_checks_and_the_rules_for_the_changed_files_apply() {
    let project = changed(".agents/checks/secrets.md");
    project.write("AGENTS.md", "Be careful.");
    project.write("src/deep/AGENTS.md", "Never log.");
    project.write("src/deep/a.rs", "old\n");
    project.write("other.rs", "old\n");
    commit_all(&project, ".");
    project.write("src/deep/a.rs", "new\n");
    project.write("other.rs", "elsewhere\n");
    let diff = |path: &str| format!("--- a/{path}\n+++ b/{path}\n@@ -1 +1 @@\n-old\n+new\n");
    for (file, path) in [("root", "src/deep/a.rs"), ("own", "deep/a.rs"), ("outside", "other.rs")] {
        project.write(&format!("../{file}"), &diff(path));
    }
    let review = |model: &Mock, flag: &str| -> Ran {
        let mut command = project.command_on(model, &["review", "--trust", "--json", flag]);
        command.current_dir(project.path("src")).output().unwrap().into()
    };
    for flag in ["--base=HEAD", "--diff=../../root", "--diff=../../own"] {
        let model = Mock::saying([say(FINDING)]);
        assert_eq!(status(&review(&model, flag)), (Some(1), "findings".into()));
        let expected = ["Look for secrets.", "Be careful.", "Never log.", "path=\"deep/a.rs\""];
        assert_has(&model.read(0), &expected);
        assert_lacks(&model.read(0), &["elsewhere"]);
    }
    assert_refused(&review(&Mock::saying([]), "--diff=../../outside"), &["other.rs", "--relative"]);
}

#[test]
fn a_check_gets_the_tools_and_the_model_that_it_names() {
    let project = changed(".agents/checks/secrets.md");
    let check =
        |key| project.write(".agents/checks/secrets.md", &format!("---\n{key}\n---\nLook."));
    check("tools: [Grep, Bash]");
    let model = Mock::saying([say(CLEAN)]);
    let verdict = project.run_on(&model, &["review", "--trust", "--json"]).json();
    assert_eq!(model.tools(0).join(" "), "grep recall");
    assert_eq!(verdict["checks"][0]["missing_tools"], json!(["Bash"]));

    // The server has only the usual model, and says which one it was asked for.
    check("model: careful");
    let ran = project.run_on(&Mock::saying([say(CLEAN)]), &["review", "--trust", "--json"]);
    assert_eq!(status(&ran), (Some(1), "failed".into()));
    assert_has(&ran.stdout, &["model 'careful' not found"]);
}
