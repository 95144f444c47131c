//! Times, labels, and forks in the middle of a task.

use std::{
    sync::atomic::{AtomicU64, Ordering},
    time::{Duration, SystemTime},
};

use ctxkit_core::{Block, Limits, Reasoning, Reply, Request, ToolCall};
use ctxkit_thread::{Change, Clock, EntryId, Event, Thread, ThreadError};
use serde_json::json;

fn ticking() -> Clock {
    let seconds = AtomicU64::new(0);
    Clock::new(move || {
        SystemTime::UNIX_EPOCH + Duration::from_secs(seconds.fetch_add(1, Ordering::Relaxed))
    })
}

/// Three steps, each of which clears the result before it. Gives each step with its request.
fn worked(limits: Limits) -> (Thread, Vec<(EntryId, Request)>) {
    let mut thread = Thread::new(limits);
    thread.say("Read them");
    let (mut steps, mut last) = (Vec::new(), None);
    for number in 1..=3 {
        let request = thread.view().request().unwrap();
        let thought = Reasoning::new(thread.view().model().id.clone(), "Hm").with_signature("s");
        let blocks: [Block; 2] =
            [thought.into(), ToolCall::new(format!("c{number}"), "read", "{}").into()];
        let call = thread.reply(Reply::new(blocks)).unwrap().remove(0);
        thread.answer(&call, format!("text {number}")).unwrap();
        let clear =
            last.replace(call.slot()).map(|part| Change::Clear { part, note: "gone".into() });
        thread.change(clear).unwrap();
        steps.push((call.slot().entry(), request));
    }
    (thread, steps)
}

fn results(thread: &Thread) -> Vec<String> {
    let request = thread.view().request().unwrap();
    let results = request.messages.iter().flat_map(|it| &it.blocks).filter_map(Block::as_result);
    results.map(|result| result.text().to_string()).collect()
}

#[test]
fn without_a_clock_no_event_has_a_time() {
    let (thread, _) = worked(Limits::new(32_000).unwrap());
    assert!(
        thread.events(0).all(|event| event.time().is_none() && json!(event).get("at").is_none())
    );
}

#[test]
fn a_time_is_stored_in_any_order_of_keys_and_survives_a_fork() {
    let mut thread = Thread::new(Limits::new(32_000).unwrap());
    thread.set_clock(ticking());
    thread.set_title("First");
    thread.set_title("Second");
    let event = thread.events(2).next().unwrap();
    assert_eq!(serde_json::to_string(event).unwrap(), r#"{"titled":{"title":"Second"},"at":1000}"#);
    let reordered = serde_json::from_str::<Event>(r#"{"at":1000,"titled":{"title":"Second"}}"#);
    assert_eq!(&reordered.unwrap(), event);
    assert!(thread.fork().unwrap().events(1).eq(thread.events(1)));
    for broken in [r#"{"at":1}"#, r#"{"moved":{"to":0},"titled":{"title":"x"}}"#] {
        assert!(serde_json::from_str::<Event>(broken).is_err());
    }
}

#[test]
fn labels_outlast_going_back_but_a_fork_starts_without_them() {
    let mut thread = Thread::new(Limits::new(32_000).unwrap());
    let message = thread.say("Go");
    thread.set_label("arm", "a");
    thread.set_label("score", "1");
    thread.set_label("score", "");
    assert!(thread.fork().unwrap().labels().is_empty());
    thread.restore(message).unwrap();
    let loaded = Thread::from_events(thread.events(0).cloned()).unwrap();
    assert_eq!(json!(loaded.labels()), json!({"arm": "a"}));
}

#[test]
fn a_fork_at_a_step_has_the_request_that_the_step_answered() {
    let (thread, steps) = worked(Limits::new(32_000).unwrap());
    for (step, request) in steps {
        assert_eq!(thread.fork_at(step).unwrap().view().request().unwrap(), request);
    }
    let unknown = "99".parse().unwrap();
    assert_eq!(thread.fork_at(unknown).unwrap_err(), ThreadError::NoSuchEntry(unknown));
}

#[test]
fn an_uncompacted_fork_has_every_result_but_no_reasoning_signed_over_a_placeholder() {
    let (thread, steps) = worked(Limits::new(32_000).unwrap().with_bound_reasoning());
    assert_eq!(results(&thread), ["gone", "gone", "text 3"]);
    assert_eq!(results(&thread.fork_uncompacted(Some(steps[2].0)).unwrap()), ["text 1", "text 2"]);

    let fork = thread.fork_uncompacted(None).unwrap();
    let request = fork.view().request().unwrap();
    let reasons =
        |blocks: &[Block]| blocks.iter().any(|block| matches!(block, Block::Reasoning(_)));
    let replies = request.messages.iter().filter(|message| message.calls().next().is_some());
    assert_eq!(
        replies.map(|reply| reasons(&reply.blocks)).collect::<Vec<_>>(),
        [true, true, false]
    );
    let loaded = Thread::from_events(fork.events(0).cloned()).unwrap();
    assert_eq!(loaded.view().request().unwrap(), request);
}
