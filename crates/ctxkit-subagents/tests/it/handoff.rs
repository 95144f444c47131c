use std::sync::mpsc;

use ctxkit_core::{
    Cancel, Estimate, Pin, PinKind, PinState, Reply, Stop, TokenCounter as _, ToolContext, Touch,
};
use ctxkit_subagents::{Handoff, HandoffDraft, Outcome, Unfinished};
use ctxkit_testkit::{Scripted, Strict};
use ctxkit_thread::{EntryId, Origin, Thread};
use futures::executor::block_on;
use serde_json::json;

use crate::{
    host::*,
    read_thread::{extractor, facts, long_thread},
};

fn old_thread() -> Thread {
    let mut thread = Thread::new(window(8_000));
    thread.say_about("Use SQLite.", ["src/db.rs", "a b.md", "gone.rs"].map(Touch::read));
    thread
}

fn saying(answer: &str) -> Handoff {
    let reply = Reply::new([answer]);
    Handoff::new(Strict::new(Scripted::from_fn(window(8_000), move |_| Ok(reply.clone()))))
}

fn draft(handoff: &Handoff, thread: &Thread) -> Result<HandoffDraft, Unfinished> {
    block_on(handoff.draft(thread, "Write the schema", &Cancel::new()))
}

#[test]
fn an_edited_draft_starts_a_linked_thread_with_its_files() {
    let (old, files) = (old_thread(), workspace([("src/db.rs", "fn open() {}"), ("new.rs", "")]));
    let handoff = saying("We chose SQLite.\nFiles:\nsrc/db.rs\ngone.rs\nnew.rs\n../out.rs");
    let mut draft = draft(&handoff.with_workspace(files.clone()), &old).unwrap();
    let expected = "\n\nWe chose SQLite.\n\nThe goal now: Write the schema";
    assert_eq!(
        draft.message,
        format!(
            "This carries on the work of an earlier thread, the `parent` of this one.{expected}"
        )
    );
    assert_eq!(draft.files, ["src/db.rs", "new.rs"]);

    draft.message = draft.message.replace("SQLite", "Postgres");
    let mut new = draft.new_thread(window(8_000));
    files.say(&mut new, draft);
    assert_eq!(new.origin(), Some(&Origin::Handoff(old.id().clone())));
    assert_eq!(new.title(), Some("Write the schema"));
    let sent = new.view().request().unwrap().messages[0].text();
    assert!(sent.contains("Postgres") && sent.contains("fn open() {}") && !sent.contains("SQLite"));
}

#[test]
fn the_list_of_files_is_read_however_a_model_writes_it() {
    for list in [
        "Files:\r\nsrc/db.rs\r\na b.md\r\nmade/up.rs",
        "**Relevant files:**\n- `src/db.rs` - opens it\n- `a b.md`: notes\n- `made/up.rs` - no",
        "## Files\n\n1. src/db.rs:10-20\n2. @a b.md\n3. src/db.rs",
        "FILES: src/db.rs, a b.md.",
    ] {
        let draft = draft(&saying(&format!("Do it.\n{list}\n\nMind the lock.")), &old_thread());
        let draft = draft.unwrap();
        assert_eq!(draft.files, ["src/db.rs", "a b.md"], "{list}");
        assert!(draft.message.contains("\nDo it.\nMind the lock.\n"), "{}", draft.message);
    }
}

#[test]
fn a_handoff_reads_the_view_and_not_the_log() {
    let thread = long_thread(100);
    let log: u64 =
        thread.history().flat_map(|it| it.blocks).map(|it| Estimate.block(&it).get()).sum();
    assert!(log > 3 * 8_000);
    let summary = thread.view().item(EntryId::SUMMARY).unwrap().parts()[0].shown().unwrap();
    let in_view = facts(&ctxkit_compact::transcript(&thread.view().request().unwrap().messages));

    let script = extractor(16_000, |_| true);
    let llm = Strict::new(script.clone());
    draft(&Handoff::new(llm.clone()), &thread).unwrap();
    let sent: String = script.requests().iter().map(|it| it.messages[0].text()).collect();
    assert!(llm.violations().is_empty() && sent.contains(summary.as_text().unwrap()));
    assert_eq!(facts(&sent), in_view);
    assert!(in_view.contains(&99) && !in_view.contains(&0));
}

#[test]
fn a_view_larger_than_the_second_models_window_is_read_in_pieces() {
    let llm = Strict::new(extractor(1_500, |_| true));
    let draft = draft(&Handoff::new(llm.clone()), &long_thread(8)).unwrap();
    assert_eq!(facts(&draft.message), (0..8).collect::<Vec<_>>());
    assert!(llm.violations().is_empty());
}

#[test]
fn half_a_draft_is_no_draft() {
    let cut = Scripted::new(window(8_000), [Reply::new(["We chose"]).with_stop(Stop::Length)]);
    let report = draft(&Handoff::new(cut), &old_thread()).unwrap_err().report;
    assert_eq!((report.outcome, &*report.text), (Outcome::CutOff, "We chose"));
    let only_files = draft(&saying("Files:\nsrc/db.rs"), &old_thread());
    assert_eq!(only_files.unwrap_err().report.outcome, Outcome::Silent);
    let empty = draft(&saying("Hello."), &Thread::new(window(8_000)));
    assert!(empty.unwrap_err().to_string().contains("nothing to hand off"));
}

#[test]
fn the_tool_gives_the_host_its_draft_and_refuses_a_child() {
    let (sender, drafts) = mpsc::channel();
    let tool = saying("We chose SQLite.").into_tool(move |draft| sender.send(draft).unwrap());
    let mut thread = old_thread();
    thread.reply(calling("handoff", json!({}))).unwrap();
    let mut caller = ToolContext::default().with(thread);
    for (arguments, follow) in
        [(json!({"goal": "g", "follow": true}), true), (json!({"goal": "g"}), false)]
    {
        let (output, draft) = (call(&tool, arguments, &caller), drafts.try_recv().unwrap());
        assert_eq!((output.is_error, draft.follow), (false, follow));
        assert!(output.effects.usage == draft.usage && !draft.usage.total().is_zero());
    }
    assert_error(&call(&tool, json!({"goal": " "}), &caller), "`goal` is empty");
    caller.depth = 1;
    assert_error(&call(&tool, json!({"goal": "g"}), &caller), "only the main thread");
    assert!(drafts.try_recv().is_err());
}

#[test]
fn a_handoff_carries_the_loaded_skills_and_their_tools() {
    let mut old = old_thread();
    let carried = ["skill db", "the tools of db"].map(|key| Pin::new(PinKind::Skill, key, key));
    let others = [
        Pin::new(PinKind::Skill, "skill old", "Gone.").with_state(PinState::Withdrawn),
        Pin::new(PinKind::Rule, "rule AGENTS.md", "The new thread reads its own."),
    ];
    for pin in carried.iter().chain(&others) {
        old.pin(pin.clone());
    }
    let new = draft(&saying("We chose SQLite."), &old).unwrap().new_thread(window(8_000));
    assert!(new.view().pins().eq(&carried));
}
