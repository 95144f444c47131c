//! Reasoning and opaque blocks, and changing the model.

use ctxkit_core::{Block, Message, Model, ModelId, Opaque, Reasoning, Reply, Role, Tokens, Usage};
use ctxkit_thread::{
    Change, PartId, Preamble, RepairKind, Thread,
    internal::{Gauge, ThreadInternals as _, ViewInternals as _},
};

use crate::fixture::*;

fn bound() -> Thread {
    let mut thread = thread_for(Model::new(model("a").id, limits().with_bound_reasoning()));
    thread.say("go");
    thread
}

/// Adds a step of reasoning and a call, both named `name`, and returns the id of its result.
fn think(thread: &mut Thread, name: &str) -> PartId {
    let calls = reply(thread, [thought("a", name), call(name)]);
    thread.answer(&calls[0], "ok").unwrap();
    calls[0].slot()
}

/// The names of the reasoning that is sent, run together.
fn thoughts(thread: &Thread) -> String {
    shown(thread).join(" ").split(' ').filter_map(|word| word.strip_prefix('~')).collect()
}

#[test]
fn signed_reasoning_goes_back_whole_or_not_at_all() {
    let signed = Reasoning::new(model("a").id, "x".repeat(100_000)).with_signature("s1");
    let redacted = Reasoning::new(model("a").id, "").with_signature("s2").with_details("redacted");
    let blocks = [signed.into(), redacted.into(), call("b")];
    for (mut thread, kept) in [(started(), &blocks[..]), (bound(), &blocks[2..])] {
        let old = step(&mut thread, "a", "one");
        reply(&mut thread, blocks.clone());
        thread.interrupt();
        thread.change([clear(old)]).unwrap();
        thread.change([summarize(old.entry())]).unwrap();
        assert_eq!(reloaded(&thread).view().request().unwrap().messages[2].blocks, kept);
    }
}

#[test]
fn reasoning_goes_only_to_its_issuer() {
    for mut thread in [started(), bound()] {
        let own = thread.view().model().clone();
        reply(&mut thread, [thought("a", "hm"), "text".into(), call("c")]);
        thread.interrupt();
        let before = thread.view().request().unwrap();
        for other in [model("b"), Model::new(ModelId::new("a", "other"), limits())] {
            thread.set_model(other);
            assert_eq!(shown(&thread)[1], "> text | c:ls{}");
        }
        thread.set_model(own);
        assert_eq!(thread.view().request().unwrap(), before);
    }
}

#[test]
fn reasoning_that_nothing_follows_is_not_sent() {
    let mut thread = started();
    reply(&mut thread, [thought("a", "alone")]);
    assert_eq!(thread.view().repairs().next().unwrap().kind, RepairKind::EmptyReply);
    reply(&mut thread, [thought("a", "first"), "text".into(), thought("a", "last"), " ".into()]);
    assert_eq!(shown(&thread), ["go", "> ~first | text"]);
}

#[test]
fn a_rewrite_removes_for_good_the_bound_reasoning_after_it() {
    let mut thread = bound();
    let [_, b, _, _] = ["a", "b", "c", "d"].map(|name| think(&mut thread, name));
    thread.change([clear(b)]).unwrap();
    assert_eq!(thoughts(&thread), "ab");
    think(&mut thread, "e");
    thread.set_model(model("b"));
    thread.set_model(bound().view().model().clone());
    assert_eq!(thoughts(&thread), "abe");
}

#[test]
fn every_kind_of_edit_counts_for_bound_reasoning() {
    let mut thread = bound();
    let [_, b, c, _] = ["a", "b", "c", "d"].map(|name| think(&mut thread, name));
    let arguments = Change::Arguments { part: b.entry().part(1), arguments: r#"{"a":1}"#.into() };
    for (changes, kept) in [
        (vec![arguments], "a"),
        (vec![Change::Drop(b.entry())], "a"),
        (vec![clear(c), clear(b)], "ab"),
        (vec![summarize(b.entry())], ""),
    ] {
        let mut thread = thread.clone();
        thread.change(changes).unwrap();
        assert_eq!(thoughts(&thread), kept);
    }
    thread.set_preamble(Preamble::new([Preamble::system("New.")], [])).unwrap();
    assert_eq!(thoughts(&thread), "");
}

#[test]
fn a_superseded_pin_that_leaves_takes_the_reasoning_after_it() {
    let mut thread = bound();
    think(&mut thread, "a");
    thread.pin(rule("k", "v1"));
    let [_, c, _] = ["b", "c", "d"].map(|name| think(&mut thread, name));
    thread.pin(rule("k", "v2"));
    assert_eq!(thoughts(&thread), "abcd");
    thread.change([clear(c)]).unwrap();
    assert_eq!(thoughts(&thread), "a");
}

#[test]
fn a_fork_and_a_cut_of_an_unsent_result_keep_bound_reasoning() {
    let mut thread = bound();
    let [_, b] = ["a", "b"].map(|name| think(&mut thread, name));
    thread.change([clear(b)]).unwrap();
    assert_eq!(thoughts(&thread.fork().unwrap()), "ab");
}

#[test]
fn reasoning_bound_to_what_is_never_sent_again_is_left_out() {
    let after = |mut thread: Thread, blocks: &[Block], transient| {
        thread
            .reply_after(Reply::new(blocks.to_vec()), Tokens::new(transient), Default::default())
            .unwrap();
        thread.interrupt();
        thoughts(&thread)
    };
    let (x, y) = (thought("a", "x"), thought("a", "y"));
    let repair_last = [x.clone(), call("bad id")];
    let repair_between = [x, call("bad id"), y, call("c")];
    assert_eq!(after(bound(), &repair_last, 0), "x");
    assert_eq!(after(bound(), &repair_last, 5), "");
    assert_eq!(after(bound(), &repair_between, 0), "");
    assert_eq!(after(started(), &repair_between, 5), "xy");
}

#[test]
fn reasoning_can_be_dropped_from_any_entry_on() {
    let mut thread = started();
    think(&mut thread, "a");
    let plain = step(&mut thread, "p", "ok").entry();
    let [b, _] = ["b", "c"].map(|name| think(&mut thread, name).entry());
    thread.change([Change::DropReasoning(plain)]).unwrap();
    assert_eq!(thoughts(&thread), "a");
    assert_eq!(thread.view().cached(), thread.view().item(b).unwrap().start());

    tell(&mut thread, "done");
    thread.change([Change::DropReasoning(plain)]).unwrap();
    assert!(!thread.view().is_rewritten());
}

#[test]
fn an_opaque_block_goes_only_to_its_provider() {
    let mut thread = thread();
    thread.say(Message::new(Role::User, [Opaque::new("a", "[1]")]));
    reply(&mut thread, [Opaque::new("a", "[2]").into(), "text".into()]);
    let count = thread.view().count();
    thread.set_model(model("b"));
    assert_eq!(shown(&thread), ["(no readable content)", "> text"]);
    assert_eq!(thread.view().count().get(), 25 + 8);
    thread.set_model(model("a"));
    assert_eq!(shown(&thread), ["opaque[1]", "> opaque[2] | text"]);
    assert_eq!(thread.view().count(), count);
}

#[test]
fn another_model_resets_the_gauge_and_the_same_does_not() {
    let mut thread = started();
    thread.reply(Reply::new(["hi"]).with_usage(Usage::new(10, 5))).unwrap();
    thread.set_model(model("a"));
    assert_eq!((thread.view().size().get(), thread.view().is_rewritten()), (15, false));
    thread.set_model(model("b"));
    let view = thread.view();
    assert_eq!((view.model(), view.gauge()), (&model("b"), &Gauge::default()));
    assert_eq!((view.cached(), view.is_rewritten()), (Tokens::ZERO, true));
}
