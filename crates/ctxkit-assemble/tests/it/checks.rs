use crate::fixture::*;

#[test]
fn a_check_covers_its_folder_and_the_nearer_of_a_name_wins() {
    let check = "---\nname: perf\nseverity-default: high\ntools: Grep, Read\nmodel: small\nturn-limit: 5\n---\nLook.";
    let project = [(".agents/checks/a.md", check), ("api/.agents/checks/b.md", check)];
    let home = files(&[(".config/agents/checks/mine.md", "---\nname: mine\n---\nMine.")]);
    let workspace = workspace(&project).with_home_files(home);
    let covers = |changed: &[&str]| -> Vec<String> {
        let checks = workspace.checks(changed).items;
        checks
            .iter()
            .map(|it| format!("{} {}: {}", it.name, it.scope, it.changed.join(" ")))
            .collect()
    };
    assert_eq!(covers(&[]), ["perf : ", "mine : "]);
    assert_eq!(covers(&["apiary/x"]), ["perf : apiary/x", "mine : apiary/x"]);
    assert_eq!(covers(&["api/x"]), ["perf api: api/x", "mine : api/x"]);
    assert_eq!(covers(&["api\\x", "./y"]), ["perf api: api/x", "perf : y", "mine : api/x y"]);

    let found = workspace.checks(&["api/x"]);
    assert_reports(&found.diagnostics, ".agents/checks/a.md", "nearer");
    let check = &found.items[0];
    assert_eq!((check.severity.as_deref(), &*check.body), (Some("high"), "Look."));
    assert_eq!(check.tools.as_deref().unwrap(), ["Grep", "Read"]);
    assert_eq!(check.model.as_deref(), Some("small"));
    assert_eq!(check.front_matter["turn-limit"], "5");
}

#[test]
fn other_forms_of_check_are_read_and_what_is_none_is_reported() {
    let workspace = workspace(&[
        (".agents/checks/README.md", "About these checks."),
        (".agents/checks/bare.md", "No front matter."),
        (".agents/checks/open.md", "---\nname: open\n"),
        (".agents/checks/sql.md", "---\nname: sql\nglobs: *.sql\n---\n"),
        (".agents/checks/toml/CHECK.md", "+++\ntools = [\"Read\"]\n+++\nBody."),
    ]);
    let names = |path| workspace.checks(&[path]).items.into_iter().map(|it| it.name);
    assert!(names("a.rs").eq(["bare", "toml"]));
    assert!(names("db/a.sql").eq(["bare", "sql", "toml"]));
    let found = workspace.checks(&[]);
    assert_eq!(found.items[2].tools.as_deref().unwrap(), ["Read"]);
    assert_reports(&found.diagnostics, ".agents/checks/README.md", "skipped");
    assert_reports(&found.diagnostics, ".agents/checks/open.md:1:", "never closes");
}

#[test]
fn a_file_named_check_hides_no_other_check() {
    let workspace = workspace(&[
        (".agents/checks/check.md", "One."),
        (".agents/checks/other.md", "Two."),
        (".agents/checks/group/check.md", "Three."),
        (".agents/checks/group/peer.md", "Four."),
        (".agents/checks/sql/CHECK.md", "Five."),
        (".agents/checks/sql/examples.md", "Material for that check."),
        (".agents/checks/sql/more.md", "---\nname: more\n---\nSix."),
    ]);
    let names: Vec<_> = workspace.checks(&["a"]).items.into_iter().map(|it| it.name).collect();
    assert_eq!(names, ["check", "group", "peer", "other", "sql", "more"]);
}

#[test]
fn a_severity_that_is_not_known_is_reported() {
    let found = workspace(&[
        (".agents/checks/a.md", "---\nname: a\nseverity-default: hihg\n---\n"),
        (".agents/checks/b.md", "---\nname: b\nseverity-default: P2\n---\n"),
    ])
    .checks(&[]);
    assert_eq!((found.items.len(), found.diagnostics.len()), (2, 1));
    assert_reports(&found.diagnostics, ".agents/checks/a.md:3:", "medium is used");
}

#[test]
fn a_key_that_seems_meant_as_another_is_reported() {
    let found = workspace(&[
        (".agents/checks/a.md", "---\nname: a\nglobz: src/**\n---\n"),
        (".agents/checks/b.md", "---\nname: b\npaths: src/**\n---\n"),
        (".agents/checks/c.md", "---\nname: c\nglob: src/**\nturn-limit: 5\n---\n"),
    ])
    .checks(&[]);
    assert_eq!((found.items.len(), found.diagnostics.len()), (3, 2));
    assert_reports(&found.diagnostics, ".agents/checks/a.md:3:", "did you mean `globs`?");
    assert_reports(&found.diagnostics, ".agents/checks/b.md:3:", "did you mean `globs`?");
}
