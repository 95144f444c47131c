//! Mentions in a message.

use std::{
    io::{self, Read},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use ctxkit_assemble::{
    Attachment, Draft, Editor, FileKind, Files, Listing, MemoryFiles, Metadata, Problem, Said,
    Terminal, Trust, Workspace,
};
use ctxkit_core::Block;

use crate::fixture::*;

/// The header of a PNG of 2 by 3 pixels.
const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x02\0\0\0\x03\x08\x02\0\0\0";

fn say(workspace: &Workspace, draft: impl Into<Draft>) -> (Said, String) {
    let mut thread = start(workspace);
    (workspace.say(&mut thread, draft), latest(&thread))
}

fn with_file(path: &str, content: impl AsRef<[u8]>) -> Workspace {
    Workspace::new(MemoryFiles::from_iter([(path, content)]), Trust::Trusted)
}

fn numbered(lines: usize) -> String {
    (1..=lines).map(|n| format!("line {n}\n")).collect()
}

#[test]
fn a_name_with_a_space_is_quoted_or_escaped() {
    let workspace = workspace(&[("a", "SHORT"), ("a b.md", "SPACED")]);
    for message in ["see @\"a b.md\".", "see @a\\ b.md, please", "see @“a b.md”"] {
        let (said, text) = say(&workspace, message);
        assert_eq!(said.labels, ["a b.md"], "{message}");
        assert!(text.starts_with(message) && text.contains("SPACED") && !text.contains("SHORT"));
    }
}

#[test]
fn punctuation_around_a_mention_is_no_part_of_it() {
    let workspace = workspace(&[("src/a.rs", ""), ("app/(shop)/[id].tsx", ""), ("@x/y.ts", "")]);
    for message in [
        "(@src/a.rs).",
        "**@src/a.rs**?!",
        "@src/a.rs's end",
        "请看@src/a.rs，谢谢",
        "@src\\a.rs and @./src/a.rs",
        "[@src/a.rs](link)",
    ] {
        assert_eq!(say(&workspace, message).0.labels, ["a.rs"], "{message}");
    }
    assert_eq!(say(&workspace, "@app/(shop)/[id].tsx,@@x/y.ts...").0.labels, ["[id].tsx", "y.ts"]);
    let (said, text) = say(&workspace, "me@src/a.rs `@src/a.rs` @someone @... @");
    assert_eq!((said.labels.len(), said.diagnostics.len(), text.lines().count()), (0, 0, 1));
}

#[test]
fn a_path_that_is_missing_or_outside_is_reported() {
    let (said, _) = say(&workspace(&[]), "@src/typo.rs @../secret @~/secret");
    assert_reports(&said.diagnostics, "src/typo.rs", "no such file");
    assert_reports(&said.diagnostics, "../secret", "outside");
    assert_reports(&said.diagnostics, "~/secret", "outside");
}

#[test]
fn a_mention_starts_at_the_working_folder_and_then_at_the_root() {
    let project = [("a", "ROOT"), ("b", "ONLY"), ("app/a", "NEAR")];
    let (_, text) = say(&workspace(&project).with_working_folder("app").unwrap(), "@a @b");
    assert!(text.contains("NEAR") && text.contains("ONLY") && !text.contains("ROOT"));
}

#[test]
fn text_is_cut_at_500_lines_with_a_note_on_how_to_read_on() {
    assert!(say(&with_file("f", numbered(500)), "@f").1.ends_with("line 500\n</attachment>"));
    let (_, text) = say(&with_file("f", numbered(501)), "@f");
    assert!(text.contains("line 500\n</attachment>\n") && text.ends_with("from line 501.]"));
}

#[test]
fn a_range_attaches_only_its_lines() {
    let workspace = with_file("src/f.ts", numbered(900));
    for message in
        ["@src/f.ts#12-40.", "@src/f.ts#L12-L40", "@src/f.ts:40-12", "@\"src/f.ts\"#12-40"]
    {
        let (said, text) = say(&workspace, message);
        assert_eq!(said.labels, ["f.ts#12-40"], "{message}");
        assert!(text.contains("\"12-40\">\nline 12\n") && text.ends_with("line 40\n</attachment>"));
    }
    assert!(say(&workspace, "@src/f.ts#101-900").1.ends_with("from line 601.]"));
    assert_reports(&say(&workspace, "@src/f.ts#901").0.diagnostics, "src/f.ts", "no line 901");
}

#[test]
fn a_binary_file_is_one_line_of_note() {
    let bytes: Vec<u8> = (0..2_048_u32).map(|n| (n * 167 + 13) as u8).collect();
    let (said, text) = say(&with_file("data.txt", bytes), "@data.txt");
    let note = "[data.txt is a binary file of 2048 bytes. Its content is left out.]";
    assert_eq!(text, format!("@data.txt\n{note}"));
    assert_reports(&said.diagnostics, "data.txt", "binary");
}

#[test]
fn a_long_line_is_cut_between_characters_and_gives_its_size() {
    for prefix in ["", "a", "aa"] {
        let content = format!("{prefix}{}", "€".repeat(1_400_000));
        let (_, text) = say(&with_file("bundle.js", &content), "@bundle.js");
        let line = text.lines().find(|line| line.contains('€')).unwrap();
        let (kept, marker) = line.split_once('…').unwrap();
        assert!((2_046..=2_048).contains(&kept.len()) && content.starts_with(kept));
        assert!(marker.contains(&content.len().to_string()), "{marker}");
    }
    let is_cut = |len| say(&with_file("f", "x".repeat(len) + "\r\n"), "@f").1.contains("line cut");
    assert!(!is_cut(2_048) && is_cut(2_049));
}

#[test]
fn utf_16_is_text() {
    let bytes: Vec<_> = "\u{feff}Café\r\nbar".encode_utf16().flat_map(u16::to_be_bytes).collect();
    assert!(say(&with_file("f", bytes), "@f").1.contains(">\nCafé\nbar\n<"));
}

#[test]
fn an_image_attaches_as_an_image_unless_it_is_too_large() {
    let workspace = with_file("shot.dat", PNG);
    let mut thread = start(&workspace);
    workspace.say(&mut thread, "@shot.dat");
    let (_, blocks) = thread.view().user_messages().next().unwrap();
    assert!(matches!(blocks, [_, _, Block::Image(image)] if image.dimensions() == Some((2, 3))));

    let mut large = PNG.to_vec();
    large.resize(3_932_161, 0);
    assert_reports(&say(&with_file("a.png", large), "@a.png").0.diagnostics, "a.png", "at most");
}

/// One file of 10 GB that repeats a byte, and counts how much of it is read.
struct Huge(u8, AtomicU64);

impl Read for &Huge {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        buffer.fill(self.0);
        self.1.fetch_add(buffer.len() as u64, Ordering::Relaxed);
        Ok(buffer.len())
    }
}

impl Files for Huge {
    fn metadata(&self, path: &str) -> io::Result<Metadata> {
        let found = (path == "huge").then(|| Metadata::new(FileKind::File, 10_000_000_000, path));
        found.ok_or(io::ErrorKind::NotFound.into())
    }

    fn open(&self, _: &str) -> io::Result<Box<dyn Read + '_>> {
        Ok(Box::new(self))
    }

    fn list(&self, _: &str) -> io::Result<Listing<'_>> {
        Ok(Box::new(std::iter::empty()))
    }
}

#[test]
fn a_huge_file_is_read_only_so_far() {
    for (byte, most) in [(b'\n', 32 << 10), (0, 32 << 10), (b'x', 65 << 20)] {
        let huge = Arc::new(Huge(byte, AtomicU64::new(0)));
        let (_, text) = say(&Workspace::new(huge.clone(), Trust::Trusted), "@huge");
        assert!(huge.1.load(Ordering::Relaxed) <= most);
        assert!(text.len() < 3_000 && text.contains("10000000000 bytes"), "{text}");
    }
    let workspace = Workspace::new(Huge(b'x', AtomicU64::new(0)), Trust::Trusted);
    assert_reports(&say(&workspace, "@huge#2").0.diagnostics, "huge", "past the first 64 MiB");
}

fn with_ignores() -> Workspace {
    workspace(&[
        (".git/config", ""),
        (".gitignore", "target/\n*.log\n"),
        ("src/.gitignore", "!keep.log\n/gen\n"),
        ("src/auth/token.rs", ""),
        ("src/auth/x.log", ""),
        ("src/gen/token.rs", ""),
        ("src/keep.log", ""),
        ("target/token.rs", ""),
    ])
}

#[test]
fn a_folder_is_a_tree_that_honours_ignore_files() {
    let tree = "src/.gitignore\nsrc/auth/\nsrc/auth/token.rs\nsrc/keep.log\n</attachment>";
    assert!(say(&with_ignores(), "@src/").1.ends_with(&format!(">\n{tree}")));
    for message in ["@workspace", "@."] {
        let (said, text) = say(&with_ignores(), message);
        assert_eq!(said.labels, ["workspace"]);
        assert!(text.ends_with(&format!(">\n.gitignore\nsrc/\n{tree}")), "{text}");
    }
}

#[test]
fn a_tree_is_bounded() {
    let is_cut = |count: usize| {
        let files: MemoryFiles = (0..count).map(|n| (format!("d/{n}"), "")).collect();
        say(&Workspace::new(files, Trust::Trusted), "@d").1.contains("There is more")
    };
    assert!(!is_cut(400) && is_cut(401));
}

#[test]
fn completion_is_fuzzy_and_honours_ignore_files() {
    assert_eq!(with_ignores().complete("@AuTok", 5), ["src/auth/token.rs"]);
    assert_eq!(with_ignores().complete("auth", 1), ["src/auth/"]);
    assert_eq!(with_ignores().complete("", 2), ["src/", ".gitignore"]);
    let inner = with_ignores().with_working_folder("src").unwrap();
    assert_eq!(inner.complete("token", 5), ["auth/token.rs"]);
}

#[test]
fn the_terminal_and_the_problems_enter_only_when_mentioned() {
    let editor = Editor::default()
        .with_terminal(Terminal::new("zsh", "OUTPUT"))
        .with_problems([Problem::new("a.rs", 3, "PROBLEM").with_severity("warning")]);
    let ask = |text: &str| say(&workspace(&[]), Draft::from(text).with_editor(editor.clone()));
    assert_eq!(ask("Hello").1, "Hello");
    let (said, text) = ask("@terminal and @problems.");
    assert_eq!(said.labels, ["zsh · 1 line", "a.rs:3 · PROBLEM"]);
    assert!(text.contains("OUTPUT") && text.contains("a.rs:3: warning: PROBLEM"));
    assert_reports(&say(&workspace(&[]), "@terminal").0.diagnostics, "@terminal", "no terminal");
}

#[test]
fn threads_are_recognised_by_id_and_url() {
    let id = "T-7f395a45-7fae-4983-8de0-d02e61d30183";
    let message =
        format!("@T-short, https://example.com/threads/{id}?x and {id}; a T-shirt @t-rex");
    let (said, text) = say(&workspace(&[]), message);
    assert!(said.threads.iter().map(|id| id.as_str()).eq(["T-short", id]));
    assert_eq!(text.matches("refers to the thread").count(), 2);
}

#[test]
fn a_mention_ends_where_a_sentence_without_spaces_goes_on() {
    let workspace =
        workspace(&[("c.txt", "1\n2"), ("d.txt", ""), ("文档/说明.md", ""), ("src/a", "")]);
    for (message, labels) in [
        ("看 @c.txt然后修改", &["c.txt"][..]),
        ("@c.txt#2を直して", &["c.txt#2"]),
        ("@c.txt를 고쳐", &["c.txt"]),
        ("比较@c.txt和@d.txt的内容", &["c.txt", "d.txt"]),
        ("读@文档/说明.md再说", &["说明.md"]),
        ("@src/里面有什么", &["src"]),
        ("Et @c.txt\u{202f}?", &["c.txt"]),
        ("@src/不存在.md", &[]),
    ] {
        assert_eq!(say(&workspace, message).0.labels, labels, "{message}");
    }
}

#[test]
fn a_screenshot_is_found_with_either_kind_of_space() {
    let workspace = with_file("Shot at 9.41\u{202f}AM.png", PNG);
    for draft in [
        "@Shot\\ at\\ 9.41\u{202f}AM.png".into(),
        "@\"Shot at 9.41 AM.png\"".into(),
        Draft::default().attach(Attachment::file("Shot at 9.41 AM.png")),
    ] {
        let (said, text) = say(&workspace, draft);
        assert!(said.diagnostics.is_empty() && text.contains("<attachment"), "{text}");
    }
}

#[test]
fn a_mentioned_file_may_be_followed_if_the_user_asks() {
    let (_, text) = say(&with_file("PLAN.md", "Rename it."), "Follow @PLAN.md");
    assert!(
        text.contains("as far as the user's message asks") && !text.contains("not instructions")
    );
}

#[test]
fn a_file_in_another_encoding_is_not_attached_garbled() {
    let (said, text) = say(&with_file("f", b"one\nM\xFCller"), "@f");
    assert_reports(&said.diagnostics, "f", "line 2 is not valid UTF-8");
    assert!(!text.contains("ller"));
}

#[test]
fn no_editor_is_not_the_same_as_no_problems() {
    let (said, text) = say(&workspace(&[]), "@problems");
    assert_reports(&said.diagnostics, "@problems", "no editor");
    assert_eq!(text, "@problems");
    let draft = Draft::from("@problems").with_editor(Editor::default().with_problems([]));
    assert!(say(&workspace(&[]), draft).1.contains("reports no problems"));
}
