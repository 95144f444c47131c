//! Each kind of change, and each rule that refuses one.

use ctxkit_core::{Block, Content, Message, Opaque, Role, ToolOutput, ToolResult};
use ctxkit_thread::{
    Change, EntryId, Item, PartId, PartState, Rule, Thread, internal::ViewInternals as _,
};

use crate::fixture::*;

fn cut(part: PartId, head: usize, tail: usize) -> Change {
    Change::Shorten { part, head, tail, note: "…".into() }
}

fn arguments(part: PartId, arguments: &str) -> Change {
    Change::Arguments { part, arguments: arguments.into() }
}

fn drop_images(part: PartId) -> Change {
    Change::DropImages { part, note: "no image".into() }
}

fn state(thread: &Thread, part: PartId) -> PartState {
    thread.view().part(part).unwrap().state()
}

fn with_image(text: &str) -> ToolOutput {
    ToolOutput::new([Content::from(text), image().into()])
}

#[test]
fn a_result_without_a_call_is_cut_inside_its_quote() {
    let mut thread = thread();
    let orphan = thread.note(Message::new(Role::User, [ToolResult::new("x", ["abcdef"])]));
    thread.change([cut(orphan.part(0), 1, 1)]).unwrap();
    assert!(shown(&thread)[0].ends_with("<tool_result>\na\n…\nf\n</tool_result>"));
}

#[test]
fn clearing_puts_a_note_for_a_result_text_or_image() {
    let mut thread = thread();
    let old = thread.say(Message::new(Role::User, [Block::from("look"), image().into()]));
    let result = step(&mut thread, "a", ToolOutput::error("failed"));
    thread.say("next");
    let preview = thread.view().preview(&clear(result)).unwrap();
    assert_eq!(preview, Some(ToolResult::new("a", ["gone"]).with_error(true).into()));
    thread.change([old.part(0), old.part(1), result].map(clear)).unwrap();
    assert_eq!(shown(&thread), ["gone | gone", "> a:ls{}", "a!gone", "next"]);
    assert_eq!(state(&thread, result), PartState::Cleared);
}

#[test]
fn a_cut_is_always_of_the_original() {
    let mut thread = started();
    let result = step(&mut thread, "a", with_image("abcdef"));
    for (head, tail, text) in
        [(1, 2, "a\n…\nef"), (3, 3, "abc\n…\ndef"), (0, 1, "…\nf"), (0, 0, "…")]
    {
        thread.change([cut(result, head, tail)]).unwrap();
        assert_eq!(shown(&thread)[2], format!("a={text}+image"));
    }
    assert_eq!(state(&thread, result), PartState::Shortened);
    let text = tell(&mut thread, "uvwxyz");
    thread.change([cut(text.part(0), 2, 0)]).unwrap();
    assert_eq!(shown(&thread)[3], "> uv\n…");
}

#[test]
fn dropped_images_leave_the_text_and_stay_dropped() {
    let mut thread = started();
    let note = thread.note(Message::new(Role::User, [image()]));
    let result = step(&mut thread, "a", with_image("abc"));
    thread.change([note.part(0), result].map(drop_images)).unwrap();
    assert_eq!(shown(&thread), ["go", "no image", "> a:ls{}", "a=abc\nno image"]);
    thread.change([cut(result, 1, 0)]).unwrap();
    assert_eq!(shown(&thread)[3], "a=a\n…");
}

#[test]
fn other_arguments_keep_the_repaired_id() {
    let mut thread = started();
    let call = step(&mut thread, "", "one").entry().part(0);
    thread.change([arguments(call, r#"{"a":1}"#)]).unwrap();
    assert_eq!(shown(&thread)[1..], [r#"> call_2_0_0:ls{"a":1}"#, "call_2_0_0=one"]);
}

#[test]
fn a_dropped_step_takes_its_results_along() {
    let mut thread = started();
    let [a, _, c, _] = ["a", "b", "c", "d"].map(|id| step(&mut thread, id, "ok").entry());
    assert_eq!(thread.view().preview(&Change::Drop(a)), Ok(None));
    thread.change([c, a, c].map(Change::Drop)).unwrap();
    assert_eq!(shown(&thread), ["go", "> b:ls{}", "b=ok", "> d:ls{}", "d=ok"]);
}

#[test]
fn no_summary_parts_a_call_from_its_results() {
    let mut thread = started();
    let calls = reply(&mut thread, [call("a"), call("b")]);
    calls.iter().for_each(|call| thread.answer(call, "ok").unwrap());
    tell(&mut thread, "done");
    let after = |item: &Item| {
        let mut thread = thread.clone();
        thread.change([summarize(item.id())]).unwrap();
        shown(&thread).join(", ")
    };
    let expected = [
        "summary, go, > a:ls{} | b:ls{}, a=ok | b=ok, > done",
        "summary, go, > done",
        "summary, go",
    ];
    assert_eq!(thread.view().items().iter().map(after).collect::<Vec<_>>(), expected);
}

#[test]
fn a_summary_replaces_the_one_before() {
    let mut thread = started();
    let first = tell(&mut thread, "one");
    thread.say("more");
    thread.change([summarize(first)]).unwrap();
    assert_eq!(shown(&thread), ["summary", "more"]);
    thread
        .change([Change::Summarize { through: EntryId::SUMMARY, text: "shorter".into() }])
        .unwrap();
    assert_eq!(shown(&thread), ["shorter", "more"]);
    assert_eq!(thread.view().user_messages().count(), 2);
}

#[test]
fn the_view_knows_what_came_and_was_cleared_since_the_summary() {
    let mut thread = started();
    let [first, second] = ["a", "b"].map(|id| step(&mut thread, id, "long"));
    let text = tell(&mut thread, "text");
    let unseen = step(&mut thread, "c", "long");
    thread.change([cut(first, 1, 1), clear(text.part(0)), clear(unseen)]).unwrap();
    assert!(!thread.view().has_cleared());
    assert_eq!(thread.view().since_summary().len(), 5);
    thread.change([clear(second), cut(first, 1, 0)]).unwrap();
    thread.change([clear(first)]).unwrap();
    assert!(thread.view().has_cleared());

    thread.change([summarize(first.entry())]).unwrap();
    let later = tell(&mut thread, "later");
    assert!(!thread.view().has_cleared());
    assert_eq!(thread.view().since_summary().iter().map(Item::id).collect::<Vec<_>>(), [later]);
}

#[test]
fn one_refused_change_stops_them_all() {
    let mut thread = started();
    let result = step(&mut thread, "a", "one");
    assert!(thread.change([clear(result), cut(result, 9, 9)]).is_err());
    assert_eq!(shown(&thread)[2], "a=one");
}

#[test]
fn only_what_is_in_the_view_can_change() {
    let mut thread = started();
    let gone = step(&mut thread, "a", "one");
    thread.change([Change::Drop(gone.entry())]).unwrap();
    let blank = tell(&mut thread, " ");
    let entries = [Change::Drop(gone.entry()), summarize(gone.entry())];
    for change in [gone, blank.part(0), blank.part(1)].map(clear).into_iter().chain(entries) {
        assert_eq!(refusal(&mut thread, change), Rule::InView);
    }
}

#[test]
fn the_latest_message_stays_whole() {
    let mut thread = thread();
    let latest = thread.say("go");
    for change in [clear(latest.part(0)), cut(latest.part(0), 1, 0), Change::Drop(latest)] {
        assert_eq!(refusal(&mut thread, change), Rule::LatestMessage);
    }
    let error = thread.change([Change::Drop(latest)]).unwrap_err().to_string();
    assert_eq!(error, "the change to entry 1 is refused: the user's latest message stays whole");
}

#[test]
fn a_step_that_awaits_a_result_stays() {
    let mut thread = started();
    let [first, second] = ["one", "two"].map(|text| tell(&mut thread, text));
    let calls = reply(&mut thread, [call("a"), call("b")]);
    thread.answer(&calls[0], "long").unwrap();
    let (waiting, note) = (newest(&thread), thread.note("ping"));
    for change in
        [clear(calls[1].slot()), Change::Drop(waiting), summarize(waiting), summarize(note)]
    {
        assert_eq!(refusal(&mut thread, change), Rule::Pending);
    }
    thread.change([clear(calls[0].slot()), Change::Drop(second), summarize(first)]).unwrap();
    thread.answer(&calls[1], "late").unwrap();
    assert_eq!(shown(&thread), ["summary", "go", "> a:ls{} | b:ls{}", "a=gone | b=late", "ping"]);
}

#[test]
fn each_change_suits_only_some_blocks() {
    let mut thread = started();
    reply(&mut thread, [thought("a", "hm"), "text".into(), call("a")]);
    thread.interrupt();
    let [reasoning, text, call, result] = [0, 1, 2, 3].map(|index| newest(&thread).part(index));
    let changes = [
        clear(reasoning),
        cut(reasoning, 1, 0),
        clear(call),
        cut(call, 1, 0),
        drop_images(text),
        arguments(text, "{}"),
        arguments(result, "{}"),
    ];
    for change in changes {
        assert_eq!(refusal(&mut thread, change), Rule::Kind);
    }
}

#[test]
fn the_note_for_another_providers_block_cannot_be_changed() {
    let mut thread = started();
    let note = thread.note(Message::new(Role::User, [Opaque::new("b", "{}")]));
    assert_eq!(refusal(&mut thread, clear(note.part(0))), Rule::Kind);
}

#[test]
fn notes_and_summaries_are_not_blank() {
    let mut thread = started();
    let (part, note) = (step(&mut thread, "a", "one"), || " \n".into());
    let changes = [
        Change::Clear { part, note: note() },
        Change::Shorten { part, head: 1, tail: 1, note: note() },
        Change::DropImages { part, note: note() },
        Change::Summarize { through: part.entry(), text: note() },
    ];
    for change in changes {
        assert_eq!(refusal(&mut thread, change), Rule::Blank);
    }
}

#[test]
fn arguments_are_an_object() {
    let mut thread = started();
    let call = step(&mut thread, "a", "one").entry().part(0);
    for json in ["", "[]", "{"] {
        assert_eq!(refusal(&mut thread, arguments(call, json)), Rule::Arguments);
    }
}

#[test]
fn a_cut_falls_between_characters_and_within_the_text() {
    let mut thread = started();
    let result = step(&mut thread, "a", "éé");
    for (head, tail) in [(1, 0), (0, 1), (4, 2), (6, 0), (usize::MAX, usize::MAX)] {
        assert_eq!(refusal(&mut thread, cut(result, head, tail)), Rule::Bounds);
    }
}
