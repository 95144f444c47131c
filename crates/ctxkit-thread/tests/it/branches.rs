//! Edit, restore, fork and switch.

use ctxkit_core::{ToolOutput, Touch};
use ctxkit_thread::{Entry, EntryId, Origin, Preamble, Thread, ThreadError};

use crate::fixture::*;

/// A thread of turns "q1", "a1", "q2" and so on, and the ids of the questions.
fn turns(count: usize) -> (Thread, Vec<EntryId>) {
    let mut thread = thread();
    let turn = |number| {
        let id = thread.say(format!("q{number}"));
        tell(&mut thread, &format!("a{number}"));
        id
    };
    let questions = (1..=count).map(turn).collect();
    (thread, questions)
}

fn tips(thread: &Thread) -> Vec<String> {
    thread.branches().iter().map(Entry::text).collect()
}

#[test]
fn going_back_to_a_summarized_message_undoes_the_summary() {
    let (mut thread, questions) = turns(10);
    thread.change([summarize(thread.view().items()[15].id())]).unwrap();
    assert_eq!(shown(&thread)[..2], ["summary", "q9"]);
    let mut expected = shown(&turns(4).0);

    assert_eq!(shown(&thread.fork_at(questions[4]).unwrap()), expected);
    let mut restored = thread.clone();
    restored.restore(questions[4]).unwrap();
    assert_eq!(shown(&restored), expected);
    let edited = thread.edit(questions[4], "better").unwrap();
    expected.push("better".into());
    assert_eq!((shown(&thread), newest(&thread)), (expected, edited));
    assert!(edited > questions[9]);
}

#[test]
fn an_earlier_summary_stays() {
    let (mut thread, _) = turns(2);
    thread.change([summarize(newest(&thread))]).unwrap();
    let message = thread.say("q3");
    thread.edit(message, "better").unwrap();
    assert_eq!(shown(&thread), ["summary", "q2", "better"]);
}

#[test]
fn restoring_undoes_all_that_came_later_but_model_and_title() {
    let mut thread = started();
    let result = step(&mut thread, "a", "one");
    let before = thread.view().request().unwrap();
    let message = thread.say_about("more", [Touch::read("a.rs")]);
    thread.pin(rule("k", "v1"));
    step(&mut thread, "b", ToolOutput::from("two").with_pin(rule("skill", "body")));
    thread.change([clear(result)]).unwrap();
    thread.set_preamble(Preamble::new([Preamble::system("New.")], [])).unwrap();
    thread.set_model(model("b"));
    thread.set_title("Renamed");

    let fork = thread.fork_at(message).unwrap();
    thread.restore(message).unwrap();
    for thread in [reloaded(&thread), thread.fork().unwrap(), fork, thread] {
        let view = thread.view();
        assert_eq!(view.request().unwrap(), before);
        assert_eq!(
            (view.pins().count(), view.touched().len(), thread.history().count()),
            (0, 0, 2)
        );
        assert_eq!((view.model(), thread.title()), (&model("b"), Some("Renamed")));
    }
}

#[test]
fn restoring_to_the_first_message_leaves_an_empty_thread() {
    let (mut thread, questions) = turns(2);
    thread.restore(questions[0]).unwrap();
    assert_eq!(thread.view().request(), Err(ThreadError::Empty));
    assert_eq!(tips(&thread), ["a2"]);
}

#[test]
fn only_a_users_message_on_this_branch_can_be_gone_back_to() {
    let (mut thread, questions) = turns(2);
    thread.restore(questions[1]).unwrap();
    let (step, note) = (newest(&thread), thread.note("ping"));
    let position = thread.position();
    for id in [questions[1], step, note, EntryId::SUMMARY] {
        let error = ThreadError::NoSuchMessage(id);
        assert_eq!(thread.restore(id).unwrap_err(), error);
        assert_eq!(thread.edit(id, "x").unwrap_err(), error);
    }
    assert_eq!(thread.fork_at(questions[1]).unwrap_err(), ThreadError::NoSuchEntry(questions[1]));
    assert_eq!(thread.position(), position);
}

#[test]
fn results_that_came_after_a_message_but_stand_before_it_are_kept() {
    let mut thread = started();
    let calls = reply(&mut thread, [call("a")]);
    let message = thread.say("hurry");
    thread.pin(rule("of the message", "m"));
    thread.answer(&calls[0], ToolOutput::from("one").with_pin(rule("of the result", "r"))).unwrap();
    step(&mut thread, "b", "two");

    let expected = ["go", "> a:ls{}", "a=one", "r"];
    assert_eq!(shown(&thread.fork_at(message).unwrap()), expected);
    thread.restore(message).unwrap();
    assert_eq!(shown(&thread), expected);
}

#[test]
fn a_pending_call_is_abandoned_with_its_branch_and_returns_with_it() {
    let mut thread = thread();
    let message = thread.say("go");
    let calls = reply(&mut thread, [call("a")]);
    assert_eq!(thread.fork().unwrap().view().pending(), calls);

    thread.edit(message, "stop").unwrap();
    assert_eq!(thread.answer(&calls[0], "late"), Err(ThreadError::NotPending(calls[0].slot())));
    assert_eq!(shown(&thread), ["stop"]);
    thread.switch(calls[0].slot().entry()).unwrap();
    thread.answer(&calls[0], "late").unwrap();
    assert_eq!(shown(&thread), ["go", "> a:ls{}", "a=late"]);
}

#[test]
fn a_branch_is_returned_to_as_it_was_left() {
    let (mut thread, questions) = turns(3);
    assert!(thread.branches().is_empty());
    let last = newest(&thread);
    thread.change([summarize(questions[1])]).unwrap();
    let left = shown(&thread);
    let second = thread.edit(questions[1], "second").unwrap();
    let third = thread.edit(second, "third").unwrap();
    assert_eq!(tips(&reloaded(&thread)), ["a3", "second"]);

    thread.switch(last).unwrap();
    assert_eq!((shown(&thread), tips(&thread)), (left, vec!["second".into(), "third".into()]));
    for id in [last, questions[0]] {
        assert_eq!(thread.switch(id), Err(ThreadError::NoSuchBranch(id)));
    }
    tell(&mut thread, "on");
    thread.switch(third).unwrap();
    assert_eq!(shown(&thread), ["q1", "> a1", "third"]);
    assert_eq!(tips(&thread), ["second", "on"]);
}

#[test]
fn a_fork_starts_as_its_source_and_then_goes_its_own_way() {
    let (mut source, questions) = turns(3);
    source.edit(questions[2], "better").unwrap();
    source.change([summarize(questions[1])]).unwrap();
    let before = (shown(&source), events(&source));

    let mut fork = source.fork().unwrap();
    assert_eq!(shown(&fork), before.0);
    assert_eq!(fork.origin(), Some(&Origin::Fork(source.id().clone())));
    assert!(fork.id() != source.id() && fork.branches().is_empty());
    let last = tell(&mut fork, "more");
    fork.change([summarize(last)]).unwrap();
    fork.restore(questions[1]).unwrap();
    assert_eq!(shown(&fork), ["q1", "> a1"]);
    assert_eq!((shown(&source), events(&source)), before);
}
