//! A working tree's changes, and the programs that a repository could have git run.

use std::{
    fs,
    os::unix::fs::PermissionsExt as _,
    path::{Path, PathBuf},
    process::Command,
};

use ctxkit_subagents::{RepoHost as _, RepoPath};
use ctxkit_tools::{GitChanges, GitError, LocalGit};
use tempfile::TempDir;

use crate::git::{commit, git};

/// A repository, and beside it a program that leaves a mark when it runs.
struct Trap {
    top: TempDir,
    repo: PathBuf,
    program: String,
}

impl Trap {
    fn new(files: &[(&str, &str)]) -> Self {
        let top = tempfile::tempdir().unwrap();
        let (repo, program) = (top.path().join("repo"), top.path().join("program"));
        fs::write(&program, format!("#!/bin/sh\ntouch '{}.ran'\nexit 1\n", program.display()))
            .unwrap();
        fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
        git(top.path(), "init repo");
        commit(&repo, files);
        Self { top, repo, program: program.display().to_string() }
    }

    fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        fs::write(self.repo.join(path), content).unwrap();
    }

    /// Whether the program has run since this was last asked.
    fn has_run(&self) -> bool {
        fs::remove_file(self.top.path().join("program.ran")).is_ok()
    }

    /// Shows that the trap is armed, so that its silence means something.
    #[track_caller]
    fn assert_plain_git_runs_it(&self, arguments: &[&str]) {
        let mut git = Command::new("git");
        git.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        git.args(arguments).current_dir(&self.repo).output().unwrap();
        assert!(self.has_run());
    }

    async fn diff(&self) -> String {
        GitChanges::read(&self.repo, "HEAD").await.unwrap().diff
    }
}

/// Makes git read the file again, though its size is the same.
fn touch(path: &Path) {
    let file = fs::File::options().write(true).open(path).unwrap();
    file.set_modified(std::time::UNIX_EPOCH + std::time::Duration::from_secs(1)).unwrap();
}

#[tokio::test]
async fn no_program_that_the_settings_name_runs() {
    for (attribute, key) in [
        ("filter=x", "filter.x.clean"),
        ("filter=x", "filter.x.process"),
        ("filter=a=B.c", "filter.a=B.c.clean"),
        ("filter=", "filter..clean"),
        ("diff=x", "diff.x.textconv"),
        ("diff=x", "diff.x.command"),
        ("text", "diff.external"),
        ("text", "core.fsmonitor"),
    ] {
        let trap = Trap::new(&[("a", "old\n"), (".gitattributes", &format!("a {attribute}"))]);
        git(&trap.repo, &format!("config --file .git/more {key} {}", trap.program));
        git(&trap.repo, "config include.path more");
        git(&trap.repo, "config filter.x.required true");
        trap.write("a", "new\n");
        assert!(trap.diff().await.contains("-old\n+new\n"), "{key}");

        let host = LocalGit::new("app", &trap.repo);
        assert_eq!(host.search("old", None, None).await.unwrap().items.len(), 1);
        assert_eq!(host.read(&RepoPath::new("app", "a")).await.unwrap(), "old\n");
        assert!(!trap.has_run(), "{key}");
        trap.assert_plain_git_runs_it(&["diff", "HEAD"]);
    }
}

#[tokio::test]
async fn no_hook_runs_and_the_index_is_left_alone() {
    let trap = Trap::new(&[("a", "same\n"), ("logo", "\0")]);
    std::os::unix::fs::symlink(&trap.program, trap.repo.join(".git/hooks/post-index-change"))
        .unwrap();
    touch(&trap.repo.join("a"));
    touch(&trap.repo.join("logo"));
    let index = fs::read(trap.repo.join(".git/index")).unwrap();
    assert_eq!(trap.diff().await, "");
    assert!(!trap.has_run() && fs::read(trap.repo.join(".git/index")).unwrap() == index);
    trap.assert_plain_git_runs_it(&["diff", "HEAD"]);
}

#[tokio::test]
async fn no_program_that_a_submodule_names_runs() {
    let trap = Trap::new(&[("a", "")]);
    let inner = trap.repo.join("inner");
    git(&trap.repo, "init inner");
    commit(&inner, &[("b", "old\n"), (".gitattributes", "b filter=inner")]);
    commit(&trap.repo, &[(".gitmodules", "[submodule \"inner\"]\npath = inner\nignore = none\n")]);
    git(&inner, &format!("config filter.inner.clean {}", trap.program));
    git(&trap.repo, "config diff.submodule diff");
    trap.write("inner/b", "new\n");
    touch(&inner.join("b"));
    assert_eq!(trap.diff().await, "");
    assert!(!trap.has_run());
    trap.assert_plain_git_runs_it(&["diff", "HEAD"]);
}

#[tokio::test]
async fn a_missing_object_is_not_fetched() {
    let trap = Trap::new(&[("a", "old\n")]);
    // The object that holds that text.
    fs::remove_file(trap.repo.join(".git/objects/33/67afdbbf91e638efe983616377c60477cc6612"))
        .unwrap();
    git(&trap.repo, "config remote.origin.promisor true");
    git(&trap.repo, "config remote.origin.url .");
    git(&trap.repo, &format!("config remote.origin.uploadpack {}", trap.program));
    trap.write("a", "newer\n");
    assert!(GitChanges::read(&trap.repo, "HEAD").await.is_err());
    assert!(LocalGit::new("app", &trap.repo).read(&RepoPath::new("app", "a")).await.is_err());
    assert!(!trap.has_run());
    trap.assert_plain_git_runs_it(&["diff", "HEAD"]);
}

#[tokio::test]
async fn a_working_tree_that_the_settings_put_elsewhere_is_not_read() {
    let trap = Trap::new(&[("a", "old\n")]);
    let elsewhere = tempfile::tempdir().unwrap();
    fs::write(elsewhere.path().join("a"), "private\n").unwrap();
    git(&trap.repo, &format!("config core.worktree {}", elsewhere.path().display()));
    let read = GitChanges::read(&trap.repo, "HEAD").await;
    assert!(matches!(read, Err(GitError::NoRepository(_))), "{read:?}");
}

#[tokio::test]
async fn text_that_attributes_call_binary_is_shown_and_binary_files_are_not() {
    let attributes = "*.sql -diff\n*.js binary\n*.png diff\n";
    let files = [("a.sql", "old\n"), ("b.js", "gone\n"), ("my logo.png", "\0"), ("z", "1\n")];
    let trap = Trap::new(&files);
    trap.write(".gitattributes", attributes);
    trap.write("a.sql", "DROP TABLE users;\n");
    trap.write("my logo.png", [b"\0\ndiff --git x\n".repeat(9), vec![0; 33 << 20]].concat());
    trap.write("z", "2\n");
    fs::remove_file(trap.repo.join("b.js")).unwrap();
    let diff = trap.diff().await;
    for shown in [
        "-old\n+DROP TABLE users;\n",
        "-gone\n",
        "\nBinary files a/my logo.png and b/my logo.png differ\ndiff --git a/z b/z\n",
    ] {
        assert!(diff.contains(shown), "{diff}");
    }
}

#[tokio::test]
async fn a_folders_changes_have_paths_from_that_folder() {
    let trap = Trap::new(&[("a/x", "old\n"), ("ab/x", "old\n")]);
    for path in ["a/x", "ab/x", "a/new", "ab/new"] {
        trap.write(path, "new\n");
    }
    let changes = GitChanges::read(trap.repo.join("a"), "HEAD").await.unwrap();
    assert!(
        changes.diff.contains("+++ b/x") && changes.diff.matches("+++").count() == 1,
        "{changes:?}"
    );
    assert_eq!(changes.untracked, ["new"]);
    let error = GitChanges::read(&trap.repo, "--all").await.unwrap_err();
    assert!(matches!(error, GitError::NoBase { .. }), "{error}");
}
