//! Pins and the preamble.

use ctxkit_core::{Pin, PinKind, ToolOutput, ToolSpec};
use ctxkit_thread::{Change, Preamble, Rule, Thread, ThreadError, internal::SYSTEM_KEY};
use serde_json::{Value, json};

use crate::fixture::*;

const NEWER: &str = "[This supersedes any earlier version of k.]\nv2";

fn texts(thread: &Thread) -> Vec<&str> {
    thread.view().pins().map(|pin| &*pin.text).collect()
}

#[test]
fn a_pin_that_the_model_can_read_is_not_added_again() {
    let mut thread = started();
    thread.set_preamble(Preamble::new([rule("opening", "v0")], [])).unwrap();
    let id = thread.pin(rule("k", "v1")).unwrap();
    assert_eq!((thread.pin(rule("k", "v1")), thread.pin(rule("opening", "v0"))), (None, None));
    assert_eq!(shown(&thread), ["go", "v1"]);
    assert_eq!(texts(&thread), ["v0", "v1"]);
    assert_eq!(thread.view().item(id).unwrap().pin(), Some(&rule("k", "v1")));
}

#[test]
fn a_tools_pin_follows_all_results_of_its_step() {
    let mut thread = started();
    let calls = reply(&mut thread, [call("a"), call("b")]);
    thread.answer(&calls[0], ToolOutput::from("one").with_pin(rule("k", "v1"))).unwrap();
    thread.answer(&calls[1], "two").unwrap();
    assert_eq!(shown(&thread)[2..], ["a=one | b=two", "v1"]);
}

#[test]
fn a_superseded_pin_stays_until_the_next_rewrite() {
    let mut thread = started();
    thread.pin(rule("k", "v1"));
    let seen = step(&mut thread, "a", "one");
    thread.pin(rule("k", "v2"));
    let unseen = step(&mut thread, "b", "two");
    thread.change([clear(unseen)]).unwrap();
    assert_eq!(shown(&thread), ["go", "v1", "> a:ls{}", "a=one", NEWER, "> b:ls{}", "b=gone"]);
    assert_eq!(texts(&thread), ["v2"]);

    thread.change([clear(seen)]).unwrap();
    assert_eq!(shown(&thread), ["go", "> a:ls{}", "a=gone", NEWER, "> b:ls{}", "b=gone"]);
    assert_eq!(thread.view().cached().get(), 6);
}

#[test]
fn a_blank_version_withdraws_a_pin() {
    let mut thread = started();
    thread.pin(rule("k", "v1"));
    thread.pin(rule("k", ""));
    assert_eq!(shown(&thread)[2], NEWER.trim_end_matches("v2"));
    assert_eq!(thread.view().repairs().count(), 0);
}

#[test]
fn the_newest_version_of_each_pin_outlives_a_summary() {
    let mut thread = started();
    for (key, text) in [("k", "v1"), ("other", "o"), ("k", "v2")] {
        thread.pin(rule(key, text));
    }
    let last = tell(&mut thread, "done");
    thread.change([summarize(last)]).unwrap();
    assert_eq!(shown(&thread), ["summary", "go", "o", NEWER]);
}

#[test]
fn only_a_superseded_pin_can_be_changed() {
    let mut thread = started();
    let [old, new] = ["v1", "v2"].map(|text| thread.pin(rule("k", text)).unwrap());
    for change in [clear(new.part(0)), Change::Drop(new)] {
        assert_eq!(refusal(&mut thread, change), Rule::Pin);
    }
    thread.change([Change::Drop(old)]).unwrap();
    let first = tell(&mut thread, "one");
    tell(&mut thread, "two");
    thread.change([clear(first.part(0))]).unwrap();
    assert_eq!(shown(&thread), ["go", NEWER, "> gone", "> two"]);
    assert_eq!(thread.view().cached(), thread.view().item(first).unwrap().start());
}

#[test]
fn a_skill_can_be_unloaded_and_loaded_again() {
    let mut thread = started();
    let skill = Pin::new(PinKind::Skill, "k", "body");
    let id = thread.pin(skill.clone()).unwrap();
    let cut = Change::Shorten { part: id.part(0), head: 1, tail: 1, note: "…".into() };
    assert_eq!(refusal(&mut thread, cut), Rule::Pin);
    thread.change([clear(id.part(0))]).unwrap();
    assert_eq!((thread.view().pin("k"), texts(&thread)), (None, vec![]));
    thread.pin(skill);
    assert_eq!(shown(&thread), ["go", "gone", "body"]);
}

#[test]
fn the_preamble_is_the_system_prompt_and_the_tools() {
    let mut thread = started();
    assert_eq!(thread.view().request().unwrap().system, None);
    let tool = ToolSpec::new("ls", "Lists.", json!({}));
    let pins = [Preamble::system("Be brief."), rule("blank", " "), rule("k", "v1")];
    let preamble = Preamble::new(pins, [tool.clone()]);
    thread.set_preamble(preamble.clone()).unwrap();
    let request = reloaded(&thread).view().request().unwrap();
    assert_eq!(request.system.as_deref(), Some("Be brief.\n\nv1"));
    assert_eq!((&*request.tools, thread.view().preamble()), (&[tool][..], &preamble));
    assert_eq!(thread.view().pin(SYSTEM_KEY).unwrap().kind, PinKind::System);
}

#[test]
fn setting_the_same_preamble_is_no_rewrite() {
    let mut thread = started();
    let preamble = Preamble::new([rule("k", "v1"), rule("k", "same key")], []);
    thread.set_preamble(preamble.clone()).unwrap();
    let position = thread.position();
    thread.set_preamble(preamble).unwrap();
    assert_eq!(thread.position(), position);
}

#[test]
fn a_pin_supersedes_the_preamble_and_a_new_preamble_supersedes_it() {
    let mut thread = started();
    let preamble = Preamble::new([rule("k", "v1")], []);
    thread.set_preamble(preamble.clone()).unwrap();
    tell(&mut thread, "hi");
    thread.pin(rule("k", "v2"));
    assert_eq!(shown(&thread), ["go", "> hi", NEWER]);
    assert_eq!((texts(&thread), thread.view().is_rewritten()), (vec!["v2"], false));

    thread.set_preamble(preamble).unwrap();
    assert_eq!(shown(&thread), ["go", "> hi"]);
    assert_eq!((texts(&thread), thread.view().is_rewritten()), (vec!["v1"], true));
}

#[test]
fn a_tool_that_a_provider_would_reject_is_refused() {
    let tool = |name, parameters| ToolSpec::new(name, "", parameters);
    for (tools, cause) in [
        (vec![tool("a.b", json!({}))], "1 to 64 letters"),
        (vec![tool("a", json!({})), tool("a", json!({}))], "two tools"),
        (vec![tool("a", json!([]))], "JSON Schema object"),
    ] {
        let error = thread().set_preamble(Preamble::new([], tools)).unwrap_err();
        assert!(
            matches!(error, ThreadError::InvalidTool { problem, .. } if problem.contains(cause))
        );
    }
}

#[test]
fn a_schema_too_deep_to_load_is_refused() {
    let wrappers: [fn(Value) -> Value; 2] = [|it| json!([it]), |it| json!({ "a": it })];
    for wrap in wrappers {
        let nested = |levels| {
            let inner = (1..levels).fold(json!(1), |inner, _| wrap(inner));
            Preamble::new([], [ToolSpec::new("a", "", json!({ "a": inner }))])
        };
        let mut thread = started();
        assert!(thread.set_preamble(nested(101)).is_err());
        thread.set_preamble(nested(100)).unwrap();
        assert_eq!(reloaded(&thread).view().preamble(), &nested(100));
    }
}
