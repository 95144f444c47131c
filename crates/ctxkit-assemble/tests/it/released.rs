//! A thread that release 0.1.0 stored. The sample must never be made again.

use ctxkit_assemble::{Memories, Trust, Workspace, WorkspaceSettings, WorkspaceWording};
use ctxkit_core::{PinState, Tokens};
use ctxkit_thread::{FileStore, ThreadStore as _};

use crate::fixture::*;

#[test]
fn its_pins_get_their_states_and_it_goes_on_under_other_wording() {
    let store = FileStore::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/samples"));
    let loaded = futures::executor::block_on(store.load(&"T-pins".parse().unwrap()));
    let mut thread = loaded.unwrap().thread;
    let states = ["a", "c", "gone"]
        .map(|folder| thread.view().pin(&format!("rule {folder}/AGENTS.md")).unwrap().state);
    assert_eq!(states, [PinState::InForce, PinState::LeftOut, PinState::Withdrawn]);

    let project = files(&[
        ("a/AGENTS.md", "Name tests well."),
        ("b/AGENTS.md", "Never log a token."),
        ("c/AGENTS.md", "Keep it short."),
    ]);
    let memories = Memories::in_memory();
    memories.save("Prices are in cents.").unwrap();
    let mut settings = WorkspaceSettings::default();
    settings.rules_budget = Tokens::new(60);
    let mut wording = WorkspaceWording::default();
    wording.withdrawn = "Forget {key}.".into();
    let workspace = Workspace::new(project, Trust::Trusted).with_memories(memories);
    let before = request(&thread);
    workspace.with_settings(settings).with_wording(wording).say(&mut thread, "On.");
    assert!(request(&thread).starts_with(&before));
    assert_eq!((times(&thread, "Forget rule"), times(&thread, "no room for them")), (0, 1));
}
