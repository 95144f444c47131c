use std::{fs, path::PathBuf, sync::Arc};

use ctxkit_assemble::{MemoryFiles, Trust, Workspace};
use ctxkit_core::{Access, Content, Tool, ToolOutput, Touch};
use ctxkit_tools::FileTools;
use futures::executor::block_on;
use serde_json::{Value, json};

use crate::{assert_fails, call, ok, png};

/// A root inside a temporary folder, so that there is an outside to keep away from.
pub(crate) struct Project(tempfile::TempDir);

impl Project {
    pub(crate) fn new() -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        fs::create_dir(project.path("")).unwrap();
        project
    }

    pub(crate) fn with(self, path: &str, content: impl AsRef<[u8]>) -> Self {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), content).unwrap();
        self
    }

    pub(crate) fn path(&self, path: &str) -> PathBuf {
        self.0.path().join("root").join(path)
    }

    pub(crate) fn tool(&self, name: &str) -> Arc<dyn Tool> {
        let tools = FileTools::open(self.path("")).unwrap().tools();
        tools.into_iter().find(|tool| &*tool.spec().name == name).unwrap()
    }

    pub(crate) fn call(&self, name: &str, arguments: Value) -> ToolOutput {
        block_on(call(&self.tool(name), arguments))
    }
}

#[test]
fn only_write_and_edit_ask_to_write() {
    let files = FileTools::open(".").unwrap();
    let access = |tools: Vec<Arc<dyn Tool>>| tools.iter().map(Tool::access).collect::<Vec<_>>();
    assert_eq!(access(files.read_only()), [Access::Read; 4]);
    assert_eq!(access(files.tools())[4..], [Access::Write; 2]);
    assert!(FileTools::open("no-such-folder").unwrap_err().to_string().contains("no-such-folder"));
}

#[test]
fn read_gives_a_numbered_range_and_reports_the_file() {
    let project = Project::new().with("src/a.txt", "one\ntwo\nthree").with("empty", "");
    for path in [json!("./src/../src/a.txt"), json!(project.path("src/a.txt"))] {
        let output = project.call("read", json!({"path": path, "start_line": 2, "end_line": 9}));
        assert_eq!(output.effects.touched, [Touch::read("src/a.txt")]);
        assert_eq!(ok(output), "2\ttwo\n3\tthree\n");
    }
    let read = |arguments| project.call("read", arguments);
    assert_eq!(ok(read(json!({"path": "empty"}))), "[The file is empty.]");
    assert_fails(read(json!({"path": "src/a.txt", "start_line": 4})), "only 3 lines");
    assert_fails(read(json!({"path": "src/a.txt", "start_line": 2, "end_line": 1})), "before");
    assert_fails(read(json!({"path": "src/a.txt", "limit": 1})), "`start_line`");
    assert_fails(read(json!({"path": "src"})), "use `list`");
    assert_fails(read(json!({"path": "nope"})), "nope does not exist");
}

#[test]
fn files_as_windows_saves_them_read_and_match_the_same() {
    let utf16: Vec<_> = "\u{FEFF}é\r\nb\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in ["é\nb\n".as_bytes(), "\u{FEFF}é\r\nb\r\n".as_bytes(), &utf16] {
        let project = Project::new().with("a", bytes);
        assert_eq!(ok(project.call("read", json!({"path": "a"}))), "1\té\n2\tb\n");
        assert_eq!(ok(project.call("grep", json!({"pattern": "^é$"}))), "a:1:é\n");
    }
}

#[test]
fn a_long_file_says_where_to_go_on() {
    let project = Project::new().with("fits", "x\n".repeat(2_000)).with("a", "x\n".repeat(2_001));
    assert!(ok(project.call("read", json!({"path": "fits"}))).ends_with("2000\tx\n"));
    assert!(ok(project.call("read", json!({"path": "a"}))).ends_with("start_line=2001.]"));
    let project = project.with("wide", format!("{}\n", "x".repeat(1_000)).repeat(60));
    assert!(ok(project.call("read", json!({"path": "wide"}))).ends_with("start_line=50.]"));
}

#[test]
fn a_long_line_is_read_in_whole_characters_to_its_end() {
    for lead in ["", "a", "ab"] {
        let line = format!("{lead}{}", "€".repeat(7_000));
        let project = Project::new().with("a", format!("{line}\r\n"));
        let (mut seen, mut column) = (String::new(), 0);
        loop {
            let text = ok(project.call("read", json!({"path": "a", "column": column})));
            let text = text.strip_prefix("1\t").unwrap().trim_end_matches('\n');
            let (part, note) = text.split_once(" [").unwrap_or((text, ""));
            seen += part;
            let Some((size, next)) = note.split_once("column=") else { break };
            assert!(part.len() <= 2_000 && size.contains(&line.len().to_string()));
            column = next.trim_end_matches(".]").parse().unwrap();
        }
        assert_eq!(seen, line);
    }
}

#[test]
fn images_are_shown_and_other_binary_files_are_named() {
    let project = Project::new()
        .with("picture.txt", png(3_932_160))
        .with("huge.png", png(3_932_161))
        .with("data.png", b"secret\0\x01");
    let output = project.call("read", json!({"path": "picture.txt"}));
    assert!(matches!(&output.content[..], [Content::Image(it)] if it.dimensions() == Some((2, 3))));
    assert_fails(project.call("read", json!({"path": "huge.png"})), "too large");
    let note = ok(project.call("read", json!({"path": "data.png"})));
    assert_eq!(note, "[data.png is a binary file of 8 bytes, and is not shown.]");
    assert_eq!(ok(project.call("grep", json!({"pattern": "secret"}))), "Nothing found.\n");
}

#[cfg(unix)]
#[test]
fn a_fifo_is_refused_and_never_waited_on() {
    let project = Project::new().with("a", "x");
    let fifos = [project.path("pipe"), project.path(".gitignore")];
    assert!(std::process::Command::new("mkfifo").args(fifos).status().unwrap().success());
    for (tool, arguments) in [
        ("read", json!({"path": "pipe"})),
        ("grep", json!({"path": "pipe", "pattern": "x"})),
        ("write", json!({"path": "pipe", "content": "x"})),
        ("edit", json!({"path": "pipe", "old_text": "x", "new_text": "y"})),
    ] {
        assert_fails(project.call(tool, arguments), "not a regular file");
    }
    assert_eq!(ok(project.call("grep", json!({"pattern": "x"}))), "a:1:x\n");
}

#[cfg(unix)]
#[test]
fn no_path_or_link_leads_out_of_the_root() {
    use std::os::unix::fs::symlink;
    let project = Project::new().with("../out/secret", "hidden").with("real", "inside");
    symlink("../out", project.path("folder")).unwrap();
    symlink(project.path("../out/secret"), project.path("file")).unwrap();
    symlink("../out/new", project.path("dangling")).unwrap();
    symlink(project.path("real"), project.path("alias")).unwrap();
    let absolute = project.path("../out/secret").canonicalize().unwrap();
    let paths = ["../out/secret", "new/../../out/secret", "folder/secret", "folder/new", "file"];
    for path in paths.into_iter().chain(absolute.to_str()) {
        for (tool, arguments) in [
            ("read", json!({"path": path})),
            ("list", json!({"path": path})),
            ("glob", json!({"path": path, "pattern": "*"})),
            ("grep", json!({"path": path, "pattern": "."})),
            ("write", json!({"path": path, "content": "x"})),
            ("edit", json!({"path": path, "old_text": "hidden", "new_text": "x"})),
        ] {
            assert_fails(project.call(tool, arguments), "outside the workspace");
        }
    }
    assert_fails(project.call("write", json!({"path": "dangling", "content": "x"})), "nowhere");
    assert_eq!(ok(project.call("grep", json!({"pattern": "."}))), "real:1:inside\n");
    assert_eq!(ok(project.call("glob", json!({"pattern": "secret"}))), "Nothing found.\n");
    assert_eq!(fs::read_dir(project.path("../out")).unwrap().count(), 1);
    assert_eq!(fs::read_to_string(absolute).unwrap(), "hidden");

    let output = project.call("write", json!({"path": "alias", "content": "through"}));
    assert_eq!(output.effects.touched, [Touch::changed("real")]);
    assert!(project.path("alias").is_symlink());
}

fn tree() -> Project {
    let files = [".git/config", "a.rs", "a.log", "src/b.rs", "src/b.log", "src/keep.log"];
    (files.into_iter().chain(["src/deep/c.rs", "target/d.rs"]))
        .fold(Project::new(), |project, path| project.with(path, "before\nNeedle\nafter\n"))
        .with(".gitignore", "\u{FEFF}*.log\r\n/target\r\n")
        .with("src/.ignore", "!keep.log")
}

#[test]
fn list_and_glob_honour_ignore_files_unless_sent_inside() {
    let project = tree();
    let list = |arguments| ok(project.call("list", arguments));
    assert_eq!(list(json!({})), ".gitignore\na.rs\nsrc/\n");
    let deep = "src/.ignore\nsrc/b.rs\nsrc/deep/\nsrc/deep/c.rs\nsrc/keep.log\n";
    assert_eq!(list(json!({"path": "src", "depth": 2})), deep);
    assert_eq!(list(json!({"path": "target"})), "target/d.rs\n");
    let glob = |arguments| ok(project.call("glob", arguments));
    assert_eq!(glob(json!({"pattern": "*.rs"})), "a.rs\nsrc/b.rs\nsrc/deep/c.rs\n");
    for pattern in [json!("./src/*.rs"), json!(project.path("src/*.rs"))] {
        assert_eq!(glob(json!({"pattern": pattern})), "src/b.rs\n");
    }
    assert_eq!(glob(json!({"pattern": "deep/*", "path": "src"})), "src/deep/c.rs\n");
    assert_fails(project.call("list", json!({"path": "a.rs"})), "not a folder");
    assert_fails(project.call("glob", json!({"pattern": "{a"})), "unclosed");
    assert_fails(project.call("glob", json!({"pattern": "a".repeat(1_001)})), "1000 bytes");
}

#[test]
fn grep_narrows_by_glob_and_reports_the_files_that_it_shows() {
    let project = tree();
    let grep = |arguments| project.call("grep", arguments);
    let output =
        grep(json!({"pattern": "needle", "ignore_case": true, "glob": "!*.rs", "context": 1}));
    assert_eq!(output.effects.touched, [Touch::read("src/keep.log")]);
    assert_eq!(ok(output), "src/keep.log-1-before\nsrc/keep.log:2:Needle\nsrc/keep.log-3-after\n");
    let output = grep(json!({"pattern": "e", "files_only": true, "path": "src/deep"}));
    assert_eq!(output.effects.touched, []);
    assert_eq!(ok(output), "src/deep/c.rs\n");
    assert_eq!(ok(grep(json!({"pattern": "Nee", "path": "a.log"}))), "a.log:2:Needle\n");
    assert_fails(grep(json!({"pattern": "("})), "unclosed group");
}

#[test]
fn grep_shows_the_match_in_a_long_line_and_names_what_it_could_not_search() {
    let project = Project::new()
        .with("a", format!("{0}needle{0}", "€".repeat(1_000)))
        .with("b", "x".repeat(16 * 1024 * 1024 + 1));
    let text = ok(project.call("grep", json!({"pattern": "needle"})));
    assert!(text.starts_with("a:1:…€") && text.contains("€needle€") && text.len() < 600, "{text}");
    assert!(text.contains("[1 could not be searched. The first: b:"), "{text}");
}

#[test]
fn pages_of_results_join_up() {
    let project = (0..501).fold(Project::new(), |it, n| it.with(&format!("{n:03}"), "x"));
    assert!(ok(project.call("list", json!({}))).contains("499\n[There is more"));
    assert_eq!(ok(project.call("glob", json!({"pattern": "*", "offset": 500}))), "500\n");
    let second = project.call("grep", json!({"pattern": "x", "offset": 200}));
    assert_eq!(second.effects.touched.len(), 200);
    let text = ok(second);
    assert!(text.starts_with("200:1:x\n") && text.contains("offset=400"), "{text}");
}

#[test]
fn a_stray_nul_in_a_log_hides_no_match() {
    let log = format!("{}\0\nERROR\0 late\n", "fine\n".repeat(32_000));
    let project = Project::new().with("a.log", log).with("b.log", "\0\nERROR early\n");
    let grep = |path| ok(project.call("grep", json!({"pattern": "ERROR", "path": path})));
    assert_eq!(grep("a.log"), "a.log:32002:ERROR\u{2400} late\n");
    assert_eq!(grep("."), grep("a.log"));
    assert_eq!(grep("b.log"), "b.log:2:ERROR early\n");
}

#[test]
fn tools_in_a_package_stay_there_and_obey_the_ignore_files_of_its_repository() {
    let project =
        (Project::new().with("../.git/info/exclude", "local").with("../.gitignore", ".env"))
            .with("../other", "KEY")
            .with(".env", "KEY")
            .with("local", "KEY")
            .with("src/a", "KEY");
    assert_eq!(ok(project.call("grep", json!({"pattern": "KEY"}))), "src/a:1:KEY\n");
    assert_fails(project.call("read", json!({"path": "../other"})), "outside");
}

#[test]
fn gits_global_ignore_file_counts() {
    const NAME: &str = "files::gits_global_ignore_file_counts";
    // Git's settings are found through the environment, so the test runs again in one of its own.
    let Some(folder) = std::env::var_os("CTXKIT_TEST_FOLDER") else {
        let project = Project::new().with("../config/git/ignore", "*.secret");
        let project = project.with("a.secret", "KEY").with("a.txt", "KEY");
        let mut again = std::process::Command::new(std::env::current_exe().unwrap());
        again.args(["--exact", NAME]).env("CTXKIT_TEST_FOLDER", project.path(""));
        again.env("HOME", project.path("..")).env("XDG_CONFIG_HOME", project.path("../config"));
        let output = again.env_remove("GIT_CONFIG_GLOBAL").output().unwrap();
        return assert!(String::from_utf8(output.stdout).unwrap().contains("1 passed"));
    };
    let grep = &FileTools::open(folder).unwrap().read_only()[3];
    assert_eq!(ok(block_on(call(grep, json!({"pattern": "KEY"})))), "a.txt:1:KEY\n");
}

#[test]
fn a_screenshot_is_read_by_a_name_with_a_plain_space() {
    let project = Project::new().with("Shot 9.41\u{202f}AM.png", png(100));
    let output = project.call("read", json!({"path": "Shot 9.41 AM.png"}));
    assert!(matches!(&output.content[..], [Content::Image(_)]));
}

#[test]
fn a_workspace_in_memory_has_the_same_tools() {
    let files = MemoryFiles::from_iter([(".gitignore", "*.log"), ("a.log", "old")]);
    let tools = FileTools::new(&Workspace::new(files, Trust::Untrusted)).tools();
    let run = |index: usize, arguments| block_on(call(&tools[index], arguments));
    ok(run(4, json!({"path": "src/a.rs", "content": "old\n"})));
    assert_eq!(ok(run(3, json!({"pattern": "old"}))), "src/a.rs:1:old\n");
    ok(run(5, json!({"path": "src/a.rs", "old_text": "old", "new_text": "new"})));
    assert_eq!(ok(run(0, json!({"path": "src/a.rs"}))), "1\tnew\n");
    assert_eq!(ok(run(1, json!({"depth": 2}))), ".gitignore\nsrc/\nsrc/a.rs\n");
    assert_fails(run(0, json!({"path": "../a"})), "outside");
}
