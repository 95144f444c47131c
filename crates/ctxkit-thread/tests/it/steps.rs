//! Saying, replying and answering.

use ctxkit_core::{Block, Message, Role, Tokens, ToolCall, ToolOutput, ToolResult, Touch};
use ctxkit_thread::{
    Change, EntryId, EntryKind, Item, Origin, PartState, Thread, ThreadError, ThreadId,
    ThreadWording, internal::ViewInternals as _,
};

use crate::fixture::*;

#[test]
fn an_empty_thread_has_no_request() {
    let thread = Thread::new(limits());
    assert_eq!(thread.view().request(), Err(ThreadError::Empty));
    assert_eq!((thread.position(), thread.title(), thread.origin()), (1, None, None));
}

#[test]
fn the_builder_sets_id_and_origin() {
    let (id, origin) = (ThreadId::random(), Origin::Handoff(ThreadId::random()));
    let thread = reloaded(&Thread::builder(limits()).id(id.clone()).origin(origin.clone()).build());
    assert_eq!((thread.id(), thread.origin()), (&id, Some(&origin)));
    assert_eq!(events(&thread)[0].origin(), Some(&origin));
}

#[test]
fn results_stand_in_the_order_of_their_calls() {
    let mut thread = started();
    let calls = reply(&mut thread, ["both".into(), call("a"), call("b")]);
    thread.answer(&calls[1], ToolOutput::error("two")).unwrap();
    thread.answer(&calls[0], "one").unwrap();
    assert_eq!(shown(&thread), ["go", "> both | a:ls{} | b:ls{}", "a=one | b!two"]);
}

#[test]
fn a_call_is_handed_over_as_the_model_wrote_it() {
    let calls = reply(&mut started(), [ToolCall::new("a b", "my.tool", "{oops").into()]);
    assert_eq!((calls[0].id(), calls[0].name(), calls[0].arguments()), ("a b", "my.tool", "{oops"));
    assert_eq!(calls[0].slot().to_string(), "2.1");
}

#[test]
fn pending_calls_hold_up_the_request_and_survive_a_reload() {
    let mut thread = started();
    let calls = reply(&mut thread, [call("a"), call("b")]);
    thread.answer(&calls[0], "one").unwrap();

    let mut thread = reloaded(&thread);
    let pending = ThreadError::Pending(calls[1..].to_vec());
    assert_eq!(thread.view().request().unwrap_err(), pending);
    assert_eq!(thread.reply(ctxkit_core::Reply::new(["early"])).unwrap_err(), pending);
    assert_eq!(thread.view().part(calls[1].slot()).unwrap().state(), PartState::Pending);
    thread.answer(&calls[1], "two").unwrap();
    assert_eq!(thread.view().pending(), []);
}

#[test]
fn a_call_is_answered_once() {
    let mut thread = started();
    let calls = reply(&mut thread, [call("a"), call("b")]);
    thread.answer(&calls[0], "one").unwrap();
    let position = thread.position();
    let refused = Err(ThreadError::NotPending(calls[0].slot()));
    assert_eq!(thread.answer(&calls[0], ToolOutput::from("x").with_pin(rule("k", "v"))), refused);
    assert_eq!(thread.deny(&calls[0], "no"), refused);
    assert_eq!(thread.position(), position);
}

#[test]
fn a_call_of_a_fork_does_not_answer_its_source() {
    let mut source = started();
    let mut fork = source.fork().unwrap();
    let (own, other) = (reply(&mut source, [call("a")]), reply(&mut fork, [call("b")]));
    assert_eq!(own[0].slot(), other[0].slot());
    assert_eq!(source.answer(&other[0], "x"), Err(ThreadError::NotPending(own[0].slot())));
}

#[test]
fn a_message_said_meanwhile_follows_the_results() {
    let mut thread = started();
    let calls = reply(&mut thread, [call("a")]);
    thread.say("hurry");
    thread.answer(&calls[0], "one").unwrap();
    assert_eq!(shown(&thread), ["go", "> a:ls{}", "a=one", "hurry"]);
}

#[test]
fn a_denied_call_gives_its_reason() {
    let mut thread = started();
    let calls = reply(&mut thread, [call("a"), call("b")]);
    thread.deny(&calls[0], "Not on Fridays.").unwrap();
    thread.deny(&calls[1], "").unwrap();
    let denied = ThreadWording::default().denied;
    assert_eq!(shown(&thread)[2], format!("a!{denied} Not on Fridays. | b!{denied}"));
}

#[test]
fn an_interrupted_call_has_one_error_result_or_is_gone() {
    let mut thread = started();
    let first = tell(&mut thread, "first");
    let calls = reply(&mut thread, [call("a"), call("b")]);
    thread.answer(&calls[0], "one").unwrap();
    assert_eq!(thread.interrupt(), calls[1..]);
    assert_eq!(thread.interrupt(), []);

    let results = format!("a=one | b!{}", ThreadWording::default().interrupted);
    let kept = vec!["summary", "go", "> a:ls{} | b:ls{}", &results, "next"];
    for (through, expected) in [(first, kept), (newest(&thread), vec!["summary", "go", "next"])] {
        let mut thread = thread.clone();
        thread.change([summarize(through)]).unwrap();
        thread.say("next");
        assert_eq!(shown(&thread), expected);
    }
}

#[test]
fn prompt_adds_a_note_only_after_a_finished_reply() {
    let mut thread = started();
    thread.prompt();
    let calls = reply(&mut thread, [call("a")]);
    thread.prompt();
    thread.answer(&calls[0], "one").unwrap();
    tell(&mut thread, "done");
    thread.prompt();
    thread.prompt();
    assert_eq!(shown(&thread), ["go", "> a:ls{}", "a=one", "> done", "[Continue.]"]);
}

#[test]
fn a_note_is_not_a_message_of_the_users() {
    let mut thread = thread();
    thread.note("first");
    let message = thread.say("go");
    let note = thread.note("build finished");
    let view = thread.view();
    assert_eq!(thread.title(), Some("go"));
    assert_eq!(view.user_messages().collect::<Vec<_>>(), [(message, &[Block::text("go")][..])]);
    assert!(view.is_protected(view.item(message).unwrap()));
    assert!(!view.is_protected(view.item(note).unwrap()));
}

#[test]
fn the_title_is_the_first_line_that_says_anything() {
    let mut thread = thread();
    thread.say(Message::new(Role::User, [image()]));
    assert_eq!(thread.title(), None);
    thread.say("\u{feff}\r\n  Fix\tit \r\nplease");
    thread.say("and more");
    assert_eq!(reloaded(&thread).title(), Some("Fix it"));
}

#[test]
fn a_title_is_one_line_of_80_characters_and_never_blank() {
    let mut thread = thread();
    thread.set_title(&format!("\0a\n{}", "é".repeat(79)));
    let (title, position) = (format!("a {}", "é".repeat(78)), thread.position());
    thread.set_title(" \n");
    thread.set_title(&title);
    assert_eq!((thread.title(), thread.position()), (Some(&*title), position));
    assert_eq!(events(&thread)[1].title(), Some(&*title));
}

#[test]
fn events_are_given_from_any_position() {
    let mut thread = thread();
    let snapshot = thread.clone();
    for number in 1..1_100 {
        thread.set_title(&number.to_string());
    }
    for position in [1, 511, 512, 513, 1_024, 1_099] {
        assert_eq!(thread.events(position).count(), 1_100 - position);
        assert_eq!(thread.events(position).next().unwrap().title(), Some(&*position.to_string()));
    }
    assert_eq!((thread.position(), thread.events(5_000).count()), (1_100, 0));
    assert_eq!(snapshot.position(), 1);
    assert_eq!(thread.fork().unwrap().position(), 1_100);
}

#[test]
fn history_has_every_entry_whole_whatever_the_view_shows() {
    let mut thread = thread();
    thread.say_about(Message::new(Role::User, ["go", "on"]), [Touch::read("a.rs")]);
    thread.pin(rule("k", "be kind"));
    let calls = reply(&mut thread, ["see".into(), call("a"), call("b")]);
    thread.answer(&calls[0], ToolOutput::from("one").with_touch(Touch::read("b.rs"))).unwrap();
    thread.answer(&calls[1], ToolOutput::error("two").with_touch(Touch::changed("c.rs"))).unwrap();
    thread.change([clear(calls[0].slot())]).unwrap();
    let note = thread.note("ping");
    thread.change([summarize(note)]).unwrap();

    let history: Vec<_> = reloaded(&thread).history().collect();
    let outline: Vec<_> =
        history.iter().map(|it| format!("{} {:?} {}", it.id, it.kind, it.text())).collect();
    assert_eq!(
        outline,
        ["0 Summary summary", "4 Note ping", "3 Step see", "2 Pin be kind", "1 Message go\non"]
    );
    let results = [ToolResult::new("a", ["one"]), ToolResult::new("b", ["two"]).with_error(true)];
    assert_eq!(history[2].blocks[3..], results.map(Block::from));
    assert_eq!(history[2].touched, [Touch::read("b.rs"), Touch::changed("c.rs")]);
    assert_eq!(history[4].touched, [Touch::read("a.rs")]);
}

#[test]
fn touched_files_come_newest_first_and_stay_changed() {
    let mut thread = thread();
    thread.say_about("go", ["z", "y", "read-then-changed"].map(Touch::read));
    step(&mut thread, "a", ToolOutput::from("ok").with_touch(Touch::changed("changed-then-read")));
    step(&mut thread, "b", ToolOutput::from("ok").with_touch(Touch::changed("read-then-changed")));
    step(&mut thread, "c", ToolOutput::from("ok").with_touch(Touch::read("changed-then-read")));
    thread.change([summarize(newest(&thread))]).unwrap();
    let changed = ["changed-then-read", "read-then-changed"].map(Touch::changed);
    let read = ["y", "z"].map(Touch::read);
    assert_eq!(thread.view().touched(), changed.iter().chain(&read).collect::<Vec<_>>());
}

#[test]
fn the_newest_step_and_all_after_it_are_unseen() {
    let ids = |items: &[Item]| items.iter().map(Item::id).collect::<Vec<EntryId>>();
    let mut thread = thread();
    let message = thread.say("go");
    assert_eq!((ids(thread.view().seen()), ids(thread.view().unseen())), (vec![], vec![message]));
    let [first, second] = ["a", "b"].map(|id| step(&mut thread, id, "ok").entry());
    let note = thread.note("ping");
    assert_eq!(ids(thread.view().seen()), [message, first]);
    assert_eq!(ids(thread.view().unseen()), [second, note]);
}

#[test]
fn an_item_pairs_calls_with_results_and_knows_its_place() {
    let mut thread = started();
    let calls = reply(&mut thread, [call("a"), "and".into(), call("b")]);
    thread.interrupt();
    let (id, note) = (calls[0].slot().entry(), thread.note("ping"));
    let view = thread.view();
    let item = view.item(id).unwrap();
    let pairs: Vec<_> = item.exchanges().map(|(call, result)| (call.id(), result.id())).collect();
    assert_eq!(pairs, [(id.part(0), id.part(3)), (id.part(2), id.part(4))]);
    assert_eq!((item.kind(), item.parts().len(), item.results().len()), (EntryKind::Step, 5, 2));
    assert_eq!((item.start(), item.pin()), (Tokens::new(6), None));
    assert_eq!(item.start() + item.tokens(), view.item(note).unwrap().start());
    let before = [id, note, "99".parse().unwrap()].map(|id| view.messages_before(id).len());
    assert_eq!(before, [1, 3, 4]);
    assert!(view.part(id.part(5)).is_none() && view.item(EntryId::SUMMARY).is_none());
}

#[test]
fn no_changes_leave_no_event() {
    let mut thread = started();
    let position = thread.position();
    thread.change(Vec::<Change>::new()).unwrap();
    assert_eq!(thread.position(), position);
}

#[test]
fn the_default_wording_is_as_released() {
    insta::assert_debug_snapshot!(ThreadWording::default());
}

#[test]
fn own_wording_is_stored_and_a_blank_one_is_not_taken() {
    let mut wording = ThreadWording::default();
    (wording.no_output, wording.no_content) = ("(nichts)".into(), " ".into());
    let mut thread = Thread::builder(limits()).wording(wording).build();
    thread.say("");
    step(&mut thread, "a", "");
    assert_eq!(shown(&thread), ["(no readable content)", "> a:ls{}", "a=(nichts)"]);
}
