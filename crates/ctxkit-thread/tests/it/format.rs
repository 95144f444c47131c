//! The stored format.
//!
//! The files in `tests/format-1` and `tests/format-2` are released: a change that needs them
//! edited breaks the threads that users have stored.

use std::{fs, path::Path, sync::Arc, time::Duration};

use ctxkit_core::{
    Block, Content, Image, Limits, Message, Model, Opaque, Overflow, Pin, PinKind, Prices, Purpose,
    Reasoning, Reply, Request, Role, Stop, ToolCall, ToolOutput, ToolResult, ToolSpec, Touch,
    Usage,
};
use ctxkit_thread::{
    Change, Event, FileStore, Origin, Preamble, Thread, ThreadError, ThreadId, ThreadStore,
    internal::{ThreadInternals as _, ViewInternals as _},
};
use futures::executor::block_on;
use serde_json::{Value, json};

use crate::fixture::*;

fn released() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/format-1"))
}

fn id(text: &str) -> ThreadId {
    text.parse().unwrap()
}

/// A thread with every kind of event, block, change, pin, outcome and stop.
fn sample() -> Thread {
    let builder = Thread::builder(model("b")).id(id("T-sample")).counter(Arc::new(Bytes));
    let mut thread = builder.origin(Origin::Handoff(id("T-earlier"))).build();
    let limits = limits().with_max_input(150_000).with_max_output(16_000).with_bound_reasoning();
    thread.set_model(Model::new(model("a").id, limits));
    let opening = [PinKind::System, PinKind::SkillList, PinKind::Memory, PinKind::Environment];
    let pins = opening.map(|kind| Pin::new(kind, format!("{kind:?}"), format!("{kind:?} text")));
    let tool = ToolSpec::new("ls", "Lists files.", json!({ "type": "object" }));
    thread.set_preamble(Preamble::new(pins, [tool])).unwrap();

    thread.say("Summarized: é, 🦀, \0 and \"quotes\"");
    thread.pin(rule("rule:AGENTS.md", "Old rule"));
    for stop in [Stop::End, Stop::Length, Stop::Refusal, Stop::Other("paused".into())] {
        thread.reply(Reply::new(["A summarized reply"]).with_stop(stop)).unwrap();
    }
    let through = newest(&thread);
    let dropped = thread.note("A dropped note");
    thread.pin(rule("rule:AGENTS.md", "New rule"));
    let edited = thread.say("An abandoned message");
    thread.restore(edited).unwrap();
    let attached = [
        Block::from("Look"),
        image().into(),
        Image::from_url("https://example.com/a.png").into(),
        Image::from_bytes(b"damaged").into(),
        Opaque::new("a", r#"{"type":"document"}"#).into(),
        ToolResult::new("orphan", ["lost"]).with_error(true).into(),
    ];
    thread.say_about(Message::new(Role::User, attached), [Touch::read("a.rs")]);

    let broken = ToolCall::new("a", "my.tool", "{broken").into();
    let blocks = [thought("a", "Removed"), call("a"), broken, call("c"), call("d"), call("e")];
    let usage = Usage::new(2_400, 90).with_cache(2_000, 300).with_reasoning(20);
    let calls = thread
        .reply_after(Reply::new(blocks).with_usage(usage), 12.into(), Default::default())
        .unwrap();
    let output = ToolOutput::new([Content::from("A screenshot"), image().into()]);
    let skill = Pin::new(PinKind::Skill, "skill:deploy", "Skill text");
    thread.answer(&calls[0], output.with_touch(Touch::changed("b.rs")).with_pin(skill)).unwrap();
    thread.answer(&calls[1], ToolOutput::error("A long error")).unwrap();
    thread.answer(&calls[2], "A cleared result").unwrap();
    thread.deny(&calls[3], "Not now.").unwrap();
    thread.interrupt();

    let step = calls[0].slot().entry();
    let changes = [
        Change::DropImages { part: calls[0].slot(), note: "[no image]".into() },
        Change::Shorten { part: calls[1].slot(), head: 1, tail: 5, note: "[cut]".into() },
        clear(calls[2].slot()),
        Change::Arguments { part: step.part(1), arguments: r#"{"short":true}"#.into() },
        Change::DropReasoning(step),
        Change::Drop(dropped),
        summarize(through),
    ];
    thread.change(changes).unwrap();
    let mut gauge = *thread.view().gauge();
    gauge.overflowed(2_400.into(), 0, Overflow::new(None, Some(2_000.into())), limits);
    thread.set_gauge(gauge);
    let kept = Reasoning::new(model("a").id, "Kept").with_signature("sig").with_details("rs_1");
    reply(&mut thread, [kept.into(), "Done".into()]);
    thread.prompt();
    thread
}

fn as_json(request: &Request) -> Value {
    let Request { system, tools, messages, max_output, .. } = request;
    json!({ "system": system, "tools": tools, "messages": messages, "max_output": max_output })
}

#[test]
fn the_released_sample_opens_and_gives_its_request() {
    let loaded = block_on(FileStore::new(released()).load(&id("T-sample"))).unwrap();
    let expected = fs::read_to_string(released().join("request.json")).unwrap();
    let request = loaded.thread.view().request().unwrap();
    assert_eq!(as_json(&request), serde_json::from_str::<Value>(&expected).unwrap());
    assert_eq!(loaded.thread.branches()[0].text(), "An abandoned message");
}

#[test]
fn the_released_sample_can_be_appended_to() {
    let folder = tempfile::tempdir().unwrap();
    let (store, id) = (FileStore::new(folder.path()), id("T-sample"));
    fs::copy(released().join("T-sample.jsonl"), store.path(&id)).unwrap();
    let mut thread = block_on(store.load(&id)).unwrap().thread;
    let saved = thread.position();
    thread.say("Years later");
    block_on(store.save(&thread, saved)).unwrap();
    assert_eq!(events(&block_on(store.load(&id)).unwrap().thread), events(&thread));
}

#[test]
fn every_kind_of_event_is_loaded_as_it_was_saved() {
    let folder = tempfile::tempdir().unwrap();
    let (store, thread) = (FileStore::new(folder.path()), sample());
    block_on(store.save(&thread, 0)).unwrap();
    assert_eq!(events(&block_on(store.load(thread.id())).unwrap().thread), events(&thread));
}

#[test]
fn this_version_writes_the_sample_of_its_format_byte_for_byte() {
    let folder = tempfile::tempdir().unwrap();
    let (store, thread) = (FileStore::new(folder.path()), sample());
    block_on(store.save(&thread, 0)).unwrap();
    let written = fs::read_to_string(store.path(thread.id())).unwrap();
    let sample = released().with_file_name("format-2").join("T-sample.jsonl");
    let expected = fs::read_to_string(sample).unwrap();
    assert_eq!(written.lines().collect::<Vec<_>>(), expected.lines().collect::<Vec<_>>());
}

#[test]
fn the_sample_of_a_recorded_run_opens_with_its_labels_policy_and_spending() {
    let store = FileStore::new(released().with_file_name("format-2"));
    let thread = block_on(store.load(&id("T-run"))).unwrap().thread;
    assert_eq!(thread.labels()["arm"], "lean");
    assert_eq!(thread.policy().unwrap().name, "lean");
    assert_eq!(thread.spending().only(Purpose::Summaries).usage(), Usage::new(900, 40));
    assert!(thread.view().request().unwrap().messages[0].text().contains("The summary."));
}

#[test]
fn origins_are_stored_by_kind() {
    let origins = [Origin::Fork, Origin::Handoff, Origin::Subagent].map(|kind| kind(id("T-a")));
    assert_eq!(
        json!(origins),
        json!([{ "fork": "T-a" }, { "handoff": "T-a" }, { "subagent": "T-a" }])
    );
}

#[test]
fn every_event_may_gain_fields() {
    for event in events(&sample()) {
        let mut grown = json!(event);
        let fields = grown.as_object_mut().unwrap().values_mut().next().unwrap();
        fields.as_object_mut().unwrap().insert("new".into(), json!([1]));
        assert_eq!(serde_json::from_value::<Event>(grown).unwrap(), event);
    }
}

#[test]
fn prices_that_json_cannot_hold_do_not_spoil_a_thread() {
    let mut prices = Prices::default();
    (prices.cache_read, prices.cache_write, prices.output) = (f64::NAN, 0.1 + 0.2, f64::INFINITY);
    prices.cache_life = Some(Duration::from_nanos(1_500_000));
    let mut thread = Thread::new(model("a").with_prices(prices));
    prices.cache_life = Some(Duration::MAX);
    thread.set_model(Model::from(Limits::new(u64::MAX).unwrap()).with_prices(prices));
    assert_eq!(events(&reloaded(&thread)), events(&thread));
    assert_eq!(thread.view().model().prices.cache_read, Prices::default().cache_read);
}

#[test]
fn events_that_no_thread_could_have_logged_are_refused_with_their_place() {
    let start = json!(events(&thread())[0]);
    let said = |id| json!({ "said": { "id": id, "blocks": [{ "text": "hi" }] } });
    let answered = json!({ "answered": { "slot": "1.0", "outcome": "denied", "content": [] } });
    let dropped = json!({ "changed": { "changes": [{ "drop": 1 }] } });
    let tool = json!({ "name": "ls", "description": "", "parameters": [] });
    let bad_tool = json!({ "preamble_set": { "pins": [], "tools": [tool] } });
    for (log, place, expected) in [
        (json!([]), 0, "does not start a thread"),
        (json!([said(1)]), 0, "does not start a thread"),
        (json!([start, said(1), start]), 2, "starts a second thread"),
        (json!([start, said(0)]), 1, "does not rise"),
        (json!([start, said(2), { "moved": { "to": 0 } }, said(2)]), 3, "does not rise"),
        (json!([start, { "moved": { "to": 1 } }]), 1, "goes on from a later event"),
        (json!([start, said(1), answered]), 2, "does not await a result"),
        (json!([start, said(1), dropped]), 2, "latest message stays whole"),
        (json!([start, bad_tool]), 1, "must be a JSON Schema object"),
    ] {
        let events: Vec<Event> = serde_json::from_value(log).unwrap();
        let error = Thread::from_events(events).unwrap_err();
        let ThreadError::Damaged { position, cause } = &error else { panic!("{error}") };
        assert!(*position == place && cause.contains(expected), "{error}");
    }
}

#[test]
fn a_log_with_any_two_events_swapped_or_one_lost_opens_or_is_refused() {
    let (log, mut refused) = (events(&sample()), 0);
    for (first, second) in (0..log.len()).flat_map(|first| (0..=first).map(move |it| (first, it))) {
        let mut log = log.clone();
        if first == second {
            drop(log.remove(first))
        } else {
            log.swap(first, second)
        }
        match Thread::from_events(log) {
            Ok(thread) => {
                assert_eq!(thread.fork().unwrap().view().request(), thread.view().request())
            }
            Err(error) => refused += usize::from(matches!(error, ThreadError::Damaged { .. })),
        }
    }
    assert!(refused > log.len());
}
