//! What the model and the command line read.

use ctxkit_assemble::{Memories, Workspace, WorkspaceWording};

use crate::fixture::*;

fn shop() -> Workspace {
    let memories = Memories::in_memory();
    memories.save("Prices are in cents.").unwrap();
    let workspace = workspace(&[
        ("AGENTS.md", "Run the tests.\n\n@docs/sql.md\n  globs: ['*.sql']\n"),
        ("CLAUDE.md", "Unused."),
        ("docs/sql.md", "No SELECT *."),
        ("api/AGENTS.md", "Never log a token."),
        ("api/auth.rs", "fn login() {}\n"),
        (".cursor/rules/release.mdc", "---\ndescription: Cutting a release\n---\nTag it."),
        (".agents/skills/deploy/SKILL.md", "---\ndescription: Ships it\n---\nRun it."),
        (".agents/checks/perf.md", "---\nname: perf\n---\nLook."),
    ]);
    workspace.with_home_files(files(&[(".config/AGENTS.md", "Be brief.")])).with_memories(memories)
}

#[test]
fn the_default_wording() {
    insta::assert_snapshot!(serde_json::to_string_pretty(&WorkspaceWording::default()).unwrap());
}

#[test]
fn a_whole_explanation() {
    let shop = shop();
    let mut explanation = shop.explain(&[], Some("Fix @api/auth.rs"));
    let day = shop.memories().unwrap().get(1).unwrap().saved.unwrap();
    insta::assert_snapshot!("text", std::mem::take(&mut explanation.text).replace(&day, "DAY"));
    // Sizes are the estimator's business.
    let json = serde_json::to_string_pretty(&explanation).unwrap();
    let lines: Vec<_> = json.lines().filter(|line| !line.contains("\"tokens\"")).collect();
    insta::assert_snapshot!("json", lines.join("\n"));
}

#[test]
fn the_wording_can_be_replaced_and_values_are_not_templates() {
    let mut wording = WorkspaceWording::default();
    wording.binary = "{path} {unknown} {bytes}".into();
    let workspace = workspace(&[("{bytes}", "\0")]).with_wording(wording);
    assert!(workspace.explain(&[], Some("@{bytes}")).text.ends_with("{bytes} {unknown} 1"));
}
