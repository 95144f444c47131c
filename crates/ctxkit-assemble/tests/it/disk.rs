//! A workspace on disk.

use std::fs;

use ctxkit_assemble::{DiskFiles, Files, MemoryFiles, Trust, Workspace};
use tempfile::{TempDir, tempdir};

use crate::fixture::*;

/// A workspace in the folder `repo` of a new folder that holds `contents`.
fn on_disk(contents: &[(&str, &str)]) -> (TempDir, Workspace) {
    let outer = tempdir().unwrap();
    write(outer.path(), contents);
    fs::create_dir_all(outer.path().join("repo")).unwrap();
    let workspace = Workspace::open(outer.path().join("repo"), Trust::Trusted).unwrap();
    (outer, workspace)
}

#[test]
fn what_is_no_folder_is_refused_by_name() {
    let (outer, workspace) = on_disk(&[("repo/file", "")]);
    for name in ["missing", "file"] {
        let error =
            Workspace::open(outer.path().join("repo").join(name), Trust::Trusted).unwrap_err();
        assert!(error.to_string().contains(name));
        assert!(workspace.clone().with_working_folder(name).is_err());
    }
    assert!(workspace.with_working_folder("..").is_err());
}

#[test]
fn a_touch_may_be_spelled_in_any_way() {
    let (outer, workspace) = on_disk(&[("repo/sub/AGENTS.md", "MARKER"), ("AGENTS.md", "ABOVE")]);
    let absolute = |path: &str| outer.path().join(path).to_string_lossy().into_owned();
    let inside = [&absolute("repo/sub/new"), "./sub/f", "x/../sub//f", "sub\\f", "../repo/sub/f"];
    let outside = [&absolute("sub/f"), "../sub/f", "sub/../f", "Q:\\sub\\f", "sub/\0", ""];
    for (paths, expected) in [(&inside[..], 1), (&outside[..], 0)] {
        for path in paths {
            let mut thread = start(&workspace);
            workspace.say(&mut thread, "Go.");
            read(&workspace, &mut thread, path);
            assert_eq!(
                (times(&thread, "MARKER"), times(&thread, "ABOVE")),
                (expected, 0),
                "{path}"
            );
        }
    }
}

#[test]
fn the_environment_names_the_system_and_lists_the_working_folder() {
    let (_outer, workspace) =
        on_disk(&[("repo/.gitignore", "out"), ("repo/out/a", ""), ("repo/src/a", "")]);
    let text = workspace.explain(&[], None).text;
    assert!(text.contains(std::env::consts::OS));
    assert!(text.contains(workspace.root().unwrap().to_str().unwrap()));
    assert!(text.ends_with(":\n.gitignore\nsrc/\n</environment>"), "{text}");
}

#[test]
fn files_on_disk_and_in_memory_behave_alike() {
    let root = tempdir().unwrap();
    let both: [&dyn Files; 2] = [&DiskFiles::new(&root).unwrap(), &MemoryFiles::new()];
    for files in both {
        for path in ["a/b/c", "a/b.txt", "a/b0", "top", "top"] {
            files.write(path, b"text").unwrap();
        }
        let mut names: Vec<_> = files.list("a").unwrap().map(|it| it.unwrap().0).collect();
        names.sort();
        assert_eq!(names, ["b", "b.txt", "b0"]);
        assert_eq!(std::io::read_to_string(files.open("a/b/c").unwrap()).unwrap(), "text");
        assert_eq!(files.metadata("top").unwrap().len, 4);
        assert_eq!(files.metadata("none").unwrap_err().kind(), std::io::ErrorKind::NotFound);
        assert!(files.open("a").is_err() && files.list("top").is_err());
        assert!(files.write("a", b"").is_err() && files.write("top/x", b"").is_err());
    }
}

#[test]
fn the_draft_of_a_killed_write_is_removed_and_that_of_a_running_one_is_not() {
    let outer = tempdir().unwrap();
    write(
        outer.path(),
        &[
            ("repo/.ctxkit-write-1.lock", "src"),
            ("repo/src/.ctxkit-write-1.tmp", "half"),
            ("repo/.ctxkit-write-2.lock", "src"),
            ("repo/src/.ctxkit-write-2.tmp", "half"),
        ],
    );
    let running = fs::File::open(outer.path().join("repo/.ctxkit-write-2.lock")).unwrap();
    running.lock().unwrap();
    let workspace = Workspace::open(outer.path().join("repo"), Trust::Untrusted).unwrap();
    workspace.files().write("src/a", b"text").unwrap();
    let left: Vec<_> = workspace.walk("").map(|(path, _)| path).collect();
    assert_eq!(left, [".ctxkit-write-2.lock", "src", "src/.ctxkit-write-2.tmp", "src/a"]);
}

#[cfg(unix)]
mod unix {
    use std::{os::unix::fs::symlink, process::Command};

    use super::*;

    #[test]
    fn a_link_is_followed_only_inside_the_root() {
        let (outer, workspace) =
            on_disk(&[("secret", "SECRET"), ("repo/rules.md", "INSIDE"), ("repo/sub/f", "")]);
        let at = |path: &str| outer.path().join(path);
        for (out, within) in
            [(at("secret"), at("repo/rules.md")), ("../secret".into(), "../rules.md".into())]
        {
            symlink(out, at("repo/AGENTS.md")).unwrap();
            symlink(within, at("repo/sub/AGENTS.md")).unwrap();
            let mut thread = start(&workspace);
            let said = workspace.say(&mut thread, "@AGENTS.md @sub/f");
            assert_eq!((times(&thread, "SECRET"), times(&thread, "INSIDE")), (0, 1));
            assert_reports(&said.diagnostics, "AGENTS.md", "link that leads outside");
            assert!(workspace.files().write("AGENTS.md", b"").is_err());
            fs::remove_file(at("repo/AGENTS.md")).unwrap();
            fs::remove_file(at("repo/sub/AGENTS.md")).unwrap();
        }
    }

    #[test]
    fn a_linked_folder_outside_gives_nothing() {
        let (outer, workspace) = on_disk(&[("out/s/SKILL.md", "SECRET"), ("repo/.agents/x", "")]);
        symlink("../../out", outer.path().join("repo/.agents/skills")).unwrap();
        let explanation = workspace.explain(&[], Some("@.agents/skills/s/SKILL.md @."));
        assert!(explanation.skills.is_empty() && !explanation.text.contains("SECRET"));
        assert_reports(&explanation.diagnostics, ".agents/skills", "outside");
        assert!(workspace.files().write(".agents/skills/new", b"").is_err());
    }

    #[test]
    fn one_file_under_two_names_loads_once_and_loops_end() {
        let skill = ("repo/.agents/skills/s/SKILL.md", "---\ndescription: d\n---\n");
        let (outer, workspace) =
            on_disk(&[("repo/AGENTS.md", "MARKER"), ("repo/.claude/rules/r.md", "r"), skill]);
        let link =
            |to: &str, from: &str| symlink(to, outer.path().join("repo").join(from)).unwrap();
        link("AGENTS.md", "CLAUDE.md");
        link("../.agents/skills", ".claude/skills");
        link(".", ".claude/rules/again");
        let explanation = workspace.explain(&[], None);
        assert_eq!((explanation.text.matches("MARKER").count(), explanation.skills.len()), (1, 1));
        assert_eq!(explanation.diagnostics, []);
        link("AGENT.md", "AGENT.md");
        assert_reports(&workspace.opening().diagnostics, "AGENT.md", "leads nowhere");
    }

    #[test]
    fn a_root_that_is_spelled_through_a_link_is_recognised() {
        let (outer, workspace) = on_disk(&[]);
        symlink("repo", outer.path().join("alias")).unwrap();
        let path = outer.path().join("alias/src/new.rs");
        assert_eq!(workspace.relative(path.to_str().unwrap()).as_deref(), Some("src/new.rs"));
    }

    #[test]
    fn the_users_files_may_link_anywhere_but_a_skills_files_stay_in_its_folder() {
        let (outer, workspace) = on_disk(&[
            ("dotfiles/rules.md", "MINE"),
            ("dotfiles/s/SKILL.md", "body"),
            ("dotfiles/s/notes", "NOTES"),
            ("home/.agents/skills/.keep", ""),
            ("home/key", "SECRET"),
        ]);
        let at = |path: &str| outer.path().join(path);
        symlink(at("dotfiles/rules.md"), at("home/.agents/AGENTS.md")).unwrap();
        symlink(at("dotfiles/s"), at("home/.agents/skills/s")).unwrap();
        symlink(at("home/key"), at("dotfiles/s/key")).unwrap();
        let workspace = workspace.with_home(at("home")).unwrap();
        assert_eq!(loaded(&workspace, &[]), ["~/.agents/AGENTS.md"]);
        assert!(
            call(&workspace, "skill", r#"{"name":"s","file":"notes"}"#).text().contains("NOTES")
        );
        assert!(call(&workspace, "skill", r#"{"name":"s","file":"key"}"#).is_error);
    }

    #[test]
    fn a_pipe_is_never_opened_whatever_its_name() {
        let (outer, workspace) = on_disk(&[("repo/.agents/skills/s/x", "")]);
        let pipes = ["pipe", "AGENTS.md", ".agents/skills/s/SKILL.md", ".gitignore"];
        let made =
            Command::new("mkfifo").args(pipes).current_dir(outer.path().join("repo")).status();
        assert!(made.unwrap().success());
        let diagnostics = workspace.explain(&[], Some("@pipe")).diagnostics;
        for pipe in &pipes[..3] {
            assert_reports(&diagnostics, pipe, "not a regular file");
        }
        assert!(workspace.files().open("pipe").is_err());
    }
}
