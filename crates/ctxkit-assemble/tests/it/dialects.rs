//! Folders of scoped rules, and front matter as people write it.

use ctxkit_assemble::{MemoryFiles, Trust, Workspace};

use crate::fixture::*;

const CLAUDE: &str = ".claude/rules/deep/r.md";
const CURSOR: &str = ".cursor/rules/r.mdc";
const COPILOT: &str = ".github/instructions/r.instructions.md";

fn applies(rule: &str, front: &str, path: &str) -> bool {
    loaded(&workspace(&[(rule, &format!("---\n{front}\n---\nbody"))]), &[path]) == [rule]
}

#[test]
fn each_dialect_has_its_own_key_and_anchor() {
    for (rule, front, hit, miss) in [
        (CLAUDE, "paths: ['*.md']", "a.md", "docs/a.md"),
        (CLAUDE, "paths:\n- src/**/*.{ts,tsx}\n- **/*.css", "x/a.css", "x/src/a.ts"),
        (CURSOR, "globs: *.js, *.ts", "src/a.ts", "a.rs"),
        (CURSOR, "globs: src/*.ts", "src/a.ts", "x/src/a.ts"),
        (CURSOR, "globs: [*.js, *.ts] # scripts", "a.ts", "a.rs"),
        (CURSOR, "Globs: \"*.js\", \"*.ts\"", "a.js", "a.rs"),
        (CURSOR, "globs: **/*.js, !**/dist/**", "a.js", "x/dist/a.js"),
        (CURSOR, "description: d\n\nglobs:\n\n  - '*.ts'", "a.ts", "a.rs"),
        (CURSOR, "glob: *.ts", "a.ts", "a.rs"),
        (CLAUDE, "path: “src/**”", "src/a.ts", "a.rs"),
        (COPILOT, "applyTo: ‘**/*.{ts,tsx}’, ‘*.md’", "a.md", "a.rs"),
        (CURSOR, "globs: docs/", "docs/x/a", "docs.rs"),
        (COPILOT, "applyTo: '*.py'", "a.py", "x/a.py"),
        (COPILOT, "applyTo: '**/*.{ts,tsx}, **/vite.config.*'", "x/vite.config.js", "a.js"),
        ("[app]/.cursor/rules/r.mdc", "globs: src/*.ts", "[app]/src/a.ts", "src/a.ts"),
        ("app/.claude/rules/r.md", "description: d", "app/a", "web/a"),
        ("app/AGENTS.md", "globs: '*.ts'\nalwaysApply: true", "app/a.rs", "a.ts"),
    ] {
        assert!(applies(rule, front, hit), "{front} should match {hit}");
        assert!(!applies(rule, front, miss), "{front} should not match {miss}");
    }
}

#[test]
fn a_rule_without_usable_globs_follows_its_dialect() {
    assert!(applies(CURSOR, "globs: *.ts\nalwaysApply: True", "a.rs"));
    assert!(applies(CLAUDE, "globs: *.ts", "a.rs"));
    assert!(!applies(CURSOR, "globs: \nalwaysApply: false", "a.rs"));
    assert!(!applies(CURSOR, "globs: !dist/**", "a.rs"));
    assert!(!applies(COPILOT, "applyTo: '**/${input:file}'", "a.rs"));
}

#[test]
fn another_dialects_key_and_a_wrong_ending_are_reported() {
    let workspace = workspace(&[
        (CLAUDE, "---\nglobs: *.ts\n---\nbody"),
        (CURSOR, "---\nglobs: *.ts\n---\nbody"),
        (".cursor/rules/old.md", "body"),
    ]);
    let diagnostics = workspace.opening().diagnostics;
    assert_reports(&diagnostics, &format!("{CLAUDE}:2:"), "`paths`");
    assert_reports(&diagnostics, ".cursor/rules/old.md", ".mdc");
    assert_eq!(diagnostics.len(), 2);
}

#[test]
fn a_rule_with_no_trigger_is_offered_by_description_and_enters_by_name() {
    let workspace = workspace(&[(CURSOR, "---\ndescription: For migrations\n---\nMARKER")]);
    let mut thread = start(&workspace);
    workspace.say(&mut thread, "Go.");
    assert_eq!(times(&thread, ".cursor/rules/r.mdc: For migrations"), 1);
    assert_eq!(times(&thread, "MARKER"), 0);
    assert_eq!(workspace.say(&mut thread, "Follow @r.").labels, ["r.mdc"]);
    assert_eq!(times(&thread, "MARKER"), 1);
}

#[test]
fn a_nested_rule_with_no_trigger_is_offered_once_its_folder_is_touched() {
    let workspace =
        workspace(&[("app/.cursor/rules/r.mdc", "---\ndescription: MARKER\n---\nbody")]);
    assert!(!workspace.explain(&["a"], None).text.contains("MARKER"));
    assert!(workspace.explain(&["app/a"], None).text.contains("r.mdc: MARKER"));
}

#[test]
fn a_rule_that_is_also_mentioned_enters_once() {
    let workspace = workspace(&[("AGENTS.md", "@.claude/rules/**/*.md"), (CLAUDE, "MARKER")]);
    assert_eq!(workspace.explain(&[], None).text.matches("MARKER").count(), 1);
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let clean = "---\napplyTo: '*.rs'\ndescription: Café\n---\nOne\nTwo\n";
    let explain = |bytes: Vec<u8>| {
        let files = MemoryFiles::from_iter([(COPILOT, bytes)]);
        serde_json::to_value(Workspace::new(files, Trust::Trusted).explain(&["a.rs"], None))
            .unwrap()
    };
    let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for variant in [
        utf16,
        format!("\u{feff}{clean}").into(),
        format!("\n\n{clean}").into(),
        clean.replace('\n', "\r\n").into(),
        clean.replace('\n', "\r").into(),
        clean.replace("---", "--- ").into(),
        clean.replace("applyTo", "apply_to").into(),
    ] {
        assert_eq!(explain(variant), explain(clean.into()));
    }
}

#[test]
fn horizontal_rules_are_not_front_matter() {
    let workspace = workspace(&[("AGENTS.md", "---\nBe careful.\n---\nAnd quick.")]);
    assert!(workspace.explain(&[], None).text.contains("Be careful."));
}

#[test]
fn a_rule_that_is_not_text_is_never_sent_and_the_cause_is_named() {
    let files =
        MemoryFiles::from_iter([("AGENTS.md", &b"a\0b"[..]), ("CLAUDE.md", &b"one\ncaf\xe9"[..])]);
    let explanation = Workspace::new(files, Trust::Trusted).explain(&[], None);
    assert!(!explanation.text.contains("<rules"));
    assert_reports(&explanation.diagnostics, "AGENTS.md", "binary");
    assert_reports(&explanation.diagnostics, "CLAUDE.md", "line 2 is not valid UTF-8");
}

#[test]
fn a_rule_that_is_cut_inside_a_character_is_still_text() {
    let text = format!("MARKER\n{}", "€".repeat(200_000));
    assert!(workspace(&[("AGENTS.md", &text)]).explain(&[], None).text.contains("MARKER"));
}
