//! A workspace that is opened in one package of a repository.

use std::{fs, path::Path, process::Command};

use ctxkit_assemble::{Attachment, DiskFiles, Draft, Memories, Trust, Workspace};
use tempfile::{TempDir, tempdir};

use crate::fixture::*;

fn monorepo() -> TempDir {
    let outer = tempdir().unwrap();
    let files = [
        ("AGENTS.md", "OUTSIDE"),
        ("repo/.git/HEAD", ""),
        ("repo/.gitignore", ".env\nnode_modules/\n"),
        ("repo/AGENTS.md", "ROOT"),
        ("repo/.claude/rules/api.md", "---\npaths: packages/api/src/**\n---\nSCOPED"),
        ("repo/.agents/checks/all.md", "---\nname: all\nglobs: packages/**\n---\n"),
        ("repo/packages/api/AGENTS.md", "PACKAGE"),
        ("repo/packages/api/.env", "KEY=1"),
        ("repo/packages/api/src/AGENTS.md", "NESTED"),
        ("repo/packages/api/src/.agents/checks/src.md", "---\nname: src\n---\n"),
        ("repo/packages/api/src/main.rs", "fn main() {}"),
        ("repo/packages/api/node_modules/x/AGENTS.md", "FOREIGN"),
        ("repo/packages/web/AGENTS.md", "SIBLING"),
        ("repo/packages/web/app.ts", "APP"),
    ];
    write(outer.path(), &files);
    outer
}

fn package(outer: &TempDir, trust: Trust) -> Workspace {
    Workspace::open(outer.path().join("repo/packages/api"), trust).unwrap()
}

fn git(folder: &Path, arguments: &str) {
    let mut git = Command::new("git");
    git.args(["-c", "user.name=A", "-c", "user.email=a@example.com", "-c", "commit.gpgSign=false"]);
    let output = git.args(arguments.split(' ')).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

/// A repository in `main`, with a worktree in `branch`.
fn worktrees() -> TempDir {
    let outer = tempdir().unwrap();
    git(outer.path(), "init main");
    git(&outer.path().join("main"), "commit --allow-empty -m start");
    git(&outer.path().join("main"), "worktree add ../branch");
    outer
}

fn paths(workspace: &Workspace) -> Vec<String> {
    workspace.walk("").map(|(path, _)| path).collect()
}

#[test]
fn guidance_comes_from_the_root_down_and_paths_start_at_the_folder() {
    let outer = monorepo();
    let workspace = package(&outer, Trust::Trusted);
    assert_eq!(workspace.root().unwrap(), outer.path().join("repo").canonicalize().unwrap());
    assert_eq!(loaded(&workspace, &[]), ["AGENTS.md", "../../AGENTS.md"]);

    let mut thread = start(&workspace);
    workspace.say(&mut thread, "Go.");
    read(&workspace, &mut thread, "src/main.rs");
    let before = request(&thread);
    workspace.say(&mut thread, "More.");
    assert_eq!(request(&thread), before + "\nMore.");
    let counts = ["ROOT", "SCOPED", "NESTED", "OUTSIDE", "SIBLING"].map(|it| times(&thread, it));
    assert_eq!(counts, [1, 1, 1, 0, 0]);
    assert_eq!(times(&thread, "path=\"src/AGENTS.md\" applies_to=\"src/\""), 1);
}

#[test]
fn the_roots_checks_apply_to_a_change_in_a_package() {
    let outer = monorepo();
    let checks = package(&outer, Trust::Trusted).checks(&["src/main.rs"]).items;
    let told: Vec<_> = checks.iter().map(|it| (&*it.path, &*it.scope, &*it.changed[0])).collect();
    let nested = ("src/.agents/checks/src.md", "src", "src/main.rs");
    assert_eq!(told, [nested, ("../../.agents/checks/all.md", "", "src/main.rs")]);
}

#[test]
fn the_roots_ignore_file_counts_and_the_files_stay_in_the_folder() {
    let outer = monorepo();
    let workspace = package(&outer, Trust::Untrusted);
    assert_eq!(paths(&workspace)[..3], ["AGENTS.md", "src", "src/.agents"]);
    assert_eq!(workspace.relative("../web/app.ts"), None);
    assert!(workspace.files().metadata("src/main.rs").is_ok());
    assert!(loaded(&workspace, &[]).is_empty());
}

#[test]
fn the_user_may_attach_a_file_of_another_package() {
    let outer = monorepo();
    let workspace = package(&outer, Trust::Trusted);
    let attached = Draft::default().attach(Attachment::file("../web/app.ts"));
    for draft in ["@../web/app.ts".into(), "@packages/web/app.ts".into(), attached] {
        let mut thread = start(&workspace);
        workspace.say(&mut thread, draft);
        assert_eq!(times(&thread, "path=\"../web/app.ts\">\nAPP"), 1);
        assert_eq!(times(&thread, "SIBLING"), 1);
    }
}

#[test]
fn a_workspace_of_disk_files_reads_nothing_above_them() {
    let outer = monorepo();
    let files = DiskFiles::new(outer.path().join("repo/packages/api")).unwrap();
    assert_eq!(loaded(&Workspace::new(files, Trust::Trusted), &[]), ["AGENTS.md"]);
}

#[test]
fn an_ignored_folder_gives_no_guidance_unless_the_user_works_in_it() {
    let outer = monorepo();
    let workspace = package(&outer, Trust::Trusted);
    let mut thread = start(&workspace);
    workspace.say(&mut thread, "See @node_modules/x/");
    read(&workspace, &mut thread, "node_modules/x/index.js");
    workspace.say(&mut thread, "More.");
    assert_eq!(times(&thread, "FOREIGN"), 0);
    let explanation = workspace.explain(&["node_modules/x/index.js"], None);
    let skipped = explanation.guidance.last().unwrap();
    assert_eq!(skipped.path, "node_modules/x/AGENTS.md");
    assert!(skipped.reason.contains("ignored") && explanation.diagnostics.is_empty());

    let inside = workspace.with_working_folder("node_modules").unwrap();
    assert_eq!(loaded(&inside, &["node_modules/x/index.js"]).last().unwrap(), &skipped.path);
}

#[test]
fn the_repositorys_own_exclude_files_count_in_every_worktree() {
    let outer = worktrees();
    write(outer.path(), &[("main/.git/info/exclude", "local"), ("excludes", "configured")]);
    git(&outer.path().join("main"), "config core.excludesFile ../excludes");
    for tree in ["main", "branch"] {
        let folder = outer.path().join(tree).join("sub");
        write(&folder, &[("local", ""), ("configured", ""), ("shown", "")]);
        assert_eq!(paths(&Workspace::open(folder, Trust::Untrusted).unwrap()), ["shown"]);
    }
}

#[test]
fn worktrees_and_subfolders_share_memories_and_a_pretender_gets_none() {
    let outer = worktrees();
    let open = |path| Memories::open(outer.path().join("store"), outer.path().join(path)).unwrap();
    write(outer.path(), &[("branch/sub/f", ""), ("pretender/f", "")]);
    open("main").save("A fact.").unwrap();
    assert_eq!(open("branch/sub").list().unwrap()[0].text, "A fact.");
    fs::copy(outer.path().join("branch/.git"), outer.path().join("pretender/.git")).unwrap();
    assert_eq!(open("pretender").list().unwrap(), []);
}
