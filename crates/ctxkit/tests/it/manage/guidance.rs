//! Pins and a workspace's guidance, for a host that keeps its own history.

use ctxkit::{Pin, PinKind, Trust, Workspace};

use super::*;

#[test]
fn a_pin_enters_once_stays_through_summaries_and_is_superseded_at_the_end() {
    let pinned = |text| settings(4_000).with_pins([Pin::new(PinKind::Rule, "style", text)]);
    let (history, mut state, mut last) = (history(60, 30), ManageState::default(), Vec::new());
    for len in (2..=history.len()).step_by(2) {
        let rule = if len < 60 { "Use tabs." } else { "Use spaces." };
        let managed = manage(&history[..len], &mut state, &pinned(rule));
        let sent = managed.apply_to(history[..len].to_vec());
        assert_eq!(text_of(&sent).matches(rule).count(), 1);
        assert!(managed.overview().is_rewrite || sent.starts_with(&last), "at {len}");
        let again = manage(&history[..len], &mut reloaded(&state), &pinned(rule));
        assert_eq!(again.edits(), managed.edits());
        last = sent;
    }
    assert!(!text_of(&last).contains("Use tabs."));
}

#[test]
fn a_workspaces_rules_enter_at_the_start_and_when_their_files_are_touched() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("server")).unwrap();
    std::fs::write(folder.path().join("AGENTS.md"), "Run the linter.").unwrap();
    std::fs::write(folder.path().join("server/AGENTS.md"), "Never block the loop.").unwrap();
    let settings = settings(32_000)
        .with_workspace(Workspace::open(folder.path(), Trust::Trusted).unwrap())
        .with_path_argument("read", "path", TouchKind::Read);
    let (mut history, mut state) = (history(0, 0), ManageState::default());
    let first = manage(&history, &mut state, &settings).apply_to(history.clone());
    assert!(text_of(&first).contains("Run the linter.") && !text_of(&first).contains("Never"));

    let call = ToolCall::new("a", "read", r#"{"path":"server/main.py"}"#);
    history.push(Message::new(Role::Assistant, [call]));
    history.push(Message::new(Role::User, [ToolResult::new("a", ["import os"])]));
    let second = manage(&history, &mut reloaded(&state), &settings).apply_to(history.clone());
    assert!(second.starts_with(&first));
    assert!(second.last().unwrap().text().contains("Never block the loop."));
}
