use ctxkit_assemble::{MemoryFiles, Trust, Workspace};
use ctxkit_core::{Estimate, TokenCounter as _};
use ctxkit_subagents::{Outcome, Review, ReviewStatus, Severity, Verdict};
use ctxkit_testkit::Scripted;
use futures::executor::block_on;
use serde_json::json;

use crate::host::*;

pub(crate) const CLEAN: &str = r#"{"findings": []}"#;
pub(crate) const STYLE: (&str, &str) =
    (".agents/checks/style.md", "---\nname: style\n---\nMind the style.");
pub(crate) const DIFF: &str = "\
diff --git a/api/db.rs b/api/db.rs
index 1111111..2222222 100644
--- a/api/db.rs
+++ b/api/db.rs
@@ -10,3 +10,3 @@ fn find()
 let id = input();
--- old query
+++ new query

diff --git a/web/app.ts b/web/app.ts
new file mode 100644
--- /dev/null
+++ b/web/app.ts
@@ -0,0 +1 @@
+alert(1)
";

fn review(checks: &[(&str, &str)], diff: &str, canned: &Canned) -> Verdict {
    block_on(Review::new(workspace(checks.to_vec())).run(diff, &canned.caller)).unwrap()
}

/// What the one check `style` is shown of a diff.
fn shown(diff: &str) -> String {
    let canned = Canned::saying(CLEAN);
    assert!(review(&[STYLE], diff, &canned).is_clean());
    canned.briefs()[0].prompt.clone()
}

#[test]
fn each_check_that_applies_is_a_child_that_reads_only_its_scope() {
    let sql = "---\nname: sql\nseverity-default: high\nturn-limit: 5\n---\nNo raw SQL.";
    let checks = [STYLE, ("api/.agents/checks/sql.md", sql), ("cli/.agents/checks/c.md", "Other.")];
    let canned = Canned::saying(CLEAN);
    let verdict = review(&checks, DIFF, &canned);
    assert_eq!(verdict.to_string(), "checks: 2, failed: 0, findings: 0");
    assert_eq!(verdict.usage.total().get(), 220);
    let briefs = canned.briefs();
    assert!(briefs.iter().all(|brief| granted(brief) == ["read"]));
    assert_eq!((briefs[0].budget.steps, briefs[1].budget.steps), (5, 100));
    assert!(briefs[1].prompt.contains("new query") && briefs[1].prompt.contains("1 +alert(1)"));
    let expected = "<check name=\"sql\" default_severity=\"high\">\nNo raw SQL.\n</check>\n\n\
        <diff path=\"api/db.rs\" change=\"changed\">\n@@ fn find()\n10  let id = input();\n\
        --- old query\n11 +++ new query\n12  \n</diff>";
    assert_eq!(briefs[0].prompt, expected);
}

#[test]
fn findings_are_merged_and_sorted() {
    let sql = (".agents/checks/sql.md", "---\nname: sql\nseverity-default: P1\n---\nNo raw SQL.");
    let canned = Canned::new(|brief| {
        let findings = match &*brief.description {
            "check: sql" => {
                json!([{"file": "b/api/db.rs", "line": "11-12", "message": "Raw `id`."}])
            }
            _ => json!([
                {"path": "./api/db.rs", "line": 11, "severity": "Low", "message": "raw  id"},
                {"file": "api/db.rs", "line": 11, "severity": "odd", "message": "Long\nline"},
                "No test",
            ]),
        };
        done(&format!("I looked.\r\n```json\r\n{:#}\r\n```\r\nBye.", json!({"findings": findings})))
    });
    let verdict = review(&[STYLE, sql], DIFF, &canned);
    insta::assert_snapshot!(verdict, @r"
    api/db.rs:11: high: Raw `id`. (sql, style)
    medium: No test (style)
    api/db.rs:11: medium: Long line (style)
    checks: 2, failed: 0, findings: 3
    ");
    let first = json!({"file": "api/db.rs", "line": 11, "severity": "high", "check": "sql",
        "also": ["style"], "message": "Raw `id`."});
    assert_eq!(serde_json::to_value(&verdict).unwrap()["findings"][0], first);
    assert!(!verdict.is_clean() && verdict.findings[0].severity == Severity::High);
}

#[test]
fn a_check_without_a_verdict_is_never_a_pass() {
    let broke = Outcome::Failed("the stream broke".into());
    for (outcome, text, cause) in [
        (broke, CLEAN, "the stream broke"),
        (Outcome::CutOff, CLEAN, "cut off"),
        (Outcome::OutOfSteps(3), CLEAN, "3 steps"),
        (Outcome::Done, "", "without an answer"),
        (Outcome::Done, "Looks good to me!", "no verdict"),
        (Outcome::Done, "I cannot say {\"findings\": []} yet.", "no verdict"),
        (Outcome::Done, "{}", "no verdict"),
        (Outcome::Done, "{\"findings\": []}\n{\"findings\": [{\"file\": \"a", "not valid JSON"),
        (Outcome::Done, r#"{"findings": null}"#, "not a list"),
        (Outcome::Done, r#"{"findings": [{"file": "a.rs"}]}"#, "no message"),
        (Outcome::Done, r#"{"findings": [], "failed": "no shell"}"#, "no shell"),
    ] {
        let mut report = done(text);
        report.outcome = outcome;
        let canned = Canned::new(move |_| report.clone());
        let verdict = review(&[STYLE], DIFF, &canned);
        assert!(!verdict.is_clean() && verdict.failures().count() == 1, "{text}");
        let output = call(&Review::new(workspace([STYLE])), json!({"diff": DIFF}), &canned.caller);
        assert_error(&output, cause);
    }
}

#[test]
fn a_check_that_cannot_be_read_has_failed_and_one_that_is_only_odd_has_not() {
    let canned = Canned::saying(CLEAN);
    let odd = [
        STYLE,
        (".agents/checks/README.md", "About these."),
        (".agents/checks/notes.txt", "Notes."),
        (".agents/checks/nameless.md", "Be kind."),
        ("api/.agents/checks/python.md", "---\nglobs: '*.py'\n---\nUse types."),
    ];
    let verdict = review(&odd, DIFF, &canned);
    assert!(verdict.is_clean() && verdict.diagnostics.len() >= 3, "{verdict:#?}");

    let broken = [STYLE, ("api/.agents/checks/open.md", "---\nname: open\nBe kind.")];
    assert!(
        review(&broken, DIFF, &canned).to_string().contains("open.md: failed: the front matter")
    );
    let empty = [(".agents/checks/empty.md", "---\nname: empty\n---\n")];
    assert!(review(&empty, DIFF, &canned).to_string().contains("no instructions"));

    let untrusted = Review::new(Workspace::new(MemoryFiles::from_iter([STYLE]), Trust::Untrusted));
    assert_error(&call(&untrusted, json!({"diff": DIFF}), &canned.caller), "not trusted");
}

#[test]
fn findings_are_not_lost_to_the_size_of_a_report() {
    let findings: Vec<_> =
        (1..=900).map(|n| json!({"line": n, "message": "A long name"})).collect();
    let canned = Canned::saying(&json!({"findings": findings}).to_string());
    assert_eq!(review(&[STYLE], DIFF, &canned).findings.len(), 900);
}

#[test]
fn a_diff_is_read_however_it_was_saved() {
    let no_prefix = DIFF.replace(" a/", " ").replace(" b/", " ");
    let mail = format!("From 1 Mon Sep 17\nSubject: Fix\n\n---\n 2 files\n\n{DIFF}-- \n2.40\n");
    for saved in [
        format!("\u{feff}{}", DIFF.replace('\n', "\r\n")),
        format!("\n\n{DIFF}\n\n"),
        DIFF.trim_end().into(),
        DIFF.replace(" a/", " i/").replace(" b/", " w/"),
        DIFF.replace('\n', "\r"),
        DIFF.replace("\n let", "\n\u{a0}let"),
        format!("{DIFF}\\ Kein Zeilenumbruch am Dateiende.\n"),
        no_prefix,
        mail,
    ] {
        assert_eq!(shown(&saved), shown(DIFF), "{saved}");
    }
    let plain =
        "--- old/x y.rs\t2026-01-01 10:00:00\n+++ new/x y.rs\t2026-01-02\n@@ -1 +1 @@\n-a\n+b\n";
    assert!(shown(plain).contains("path=\"x y.rs\""));
}

#[test]
fn a_coloured_diff_is_read_as_a_plain_one_and_an_escape_in_a_plain_one_is_kept() {
    let coloured = |line: &str| match line.strip_prefix('+') {
        Some(rest) if !line.starts_with("+++ b/") => {
            format!("\x1b[32m+\x1b[m\x1b[32m{rest}\x1b[m\n")
        }
        _ => format!("\x1b[1;38;5;9m{line}\x1b[0m\x1b[K\n"),
    };
    assert_eq!(shown(&DIFF.lines().map(coloured).collect::<String>()), shown(DIFF));
    assert!(shown(&DIFF.replace("alert", "\x1b[31malert")).contains("[31malert"));
}

#[test]
fn trailing_spaces_change_no_path_and_stay_in_the_changed_lines() {
    let diff = format!(
        "diff --git a/x y b/z\nsimilarity index 100%\nrename from x y\nrename to z\n{DIFF}"
    );
    let spaced = shown(&diff.replace('\n', "  \n"));
    let trimmed = |text: &str| text.lines().map(str::trim_end).collect::<Vec<_>>().join("\n");
    assert_eq!(trimmed(&spaced), trimmed(&shown(&diff)));
    assert!(spaced.contains("--- old query  \n11 +++ new query  \n"), "{spaced}");
}

#[test]
fn a_review_to_which_no_check_applied_is_not_clean() {
    let canned = Canned::saying(CLEAN);
    let verdict = review(&[("cli/.agents/checks/c.md", "Other.")], DIFF, &canned);
    assert_eq!((verdict.is_clean(), verdict.status), (false, ReviewStatus::NoChecks));
    assert_eq!(verdict.to_string(), "nothing was reviewed: no check applies");
}

#[test]
fn a_text_file_that_the_diff_calls_binary_does_not_pass_unread() {
    let diff = "diff --git a/q b/q\nindex 1..2 100644\nBinary files a/q and b/q differ\n";
    let canned = Canned::saying(CLEAN);
    let verdict = review(&[STYLE, ("q", "DROP TABLE users;")], diff, &canned);
    assert!(!verdict.is_clean() && verdict.to_string().contains("git diff --text"), "{verdict}");
    assert!(review(&[STYLE, ("q", "PNG\0")], diff, &canned).is_clean());
}

#[test]
fn changes_without_lines_are_shown_too() {
    let diff = "diff --git a/a.rs b/b.rs\nsimilarity index 100%\nrename from a.rs\nrename to b.rs\n\
        diff --git a/run b/run\nold mode 100644\nnew mode 100755\n\
        diff --git \"a/\\303\\251.png\" \"b/\\303\\251.png\"\ndeleted file mode 100644\n\
        Binary files \"a/\\303\\251.png\" and /dev/null differ\n";
    let shown = shown(diff);
    for expected in [
        r#"path="b.rs" change="renamed from a.rs""#,
        r#"path="run" change="changed, mode from regular to executable""#,
        r#"path="é.png" change="deleted, binary""#,
    ] {
        assert!(shown.contains(expected), "{shown}");
    }
}

#[test]
fn what_is_no_diff_is_refused_and_an_empty_one_has_no_changes() {
    let (reviewer, canned) = (Review::new(workspace([STYLE])), Canned::saying(CLEAN));
    for (diff, cause) in [
        ("Please review my change.".into(), "cannot read the diff"),
        (DIFF.replace("+1 @@", "+1,9 @@"), "after api/db.rs"),
        (DIFF.replace("web/app", "../app"), "outside the workspace"),
        (format!("{DIFF}diff --cc a\n@@@ -1 -1 +1 @@@\n"), "merge"),
        (format!("--- x\n+++ x\n@@ -1 +1 @@\n-a\n+b\n{DIFF}"), "2 of its 3 hunks"),
        ("+".repeat((32 << 20) + 1), "over 32 MiB"),
    ] {
        let error = block_on(reviewer.run(&diff, &canned.caller)).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    assert_eq!(review(&[STYLE], "\n", &canned).status, ReviewStatus::NoChanges);
    assert!(canned.briefs().is_empty());
}

#[test]
fn a_diff_larger_than_the_window_is_reviewed_in_parts() {
    let diff = |lines: usize| {
        let added: String = (1..=lines).map(|n| format!("+let value_{n} = 1;\n")).collect();
        format!("--- /dev/null\n+++ b/big.rs\n@@ -0,0 +1,{lines} @@\n{added}")
    };
    let reviewer = Review::new(workspace([STYLE])).with_llm(Scripted::new(window(4_000), []));
    let canned = Canned::saying(CLEAN);
    assert!(block_on(reviewer.run(&diff(1_000), &canned.caller)).unwrap().is_clean());
    let prompts: Vec<_> = canned.briefs().into_iter().map(|brief| brief.prompt).collect();
    assert!(prompts.iter().all(|it| Estimate.text(it).get() < 1_400 && it.contains("big.rs")));
    let all = prompts.concat();
    assert!((1..=1_000).all(|n| all.matches(&format!("\n{n} +let value_{n} = 1;\n")).count() == 1));

    let verdict = block_on(reviewer.run(&diff(7_000), &canned.caller)).unwrap();
    assert!(verdict.to_string().contains("more than 50 parts"), "{verdict}");
}
