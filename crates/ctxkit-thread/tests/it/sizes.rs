//! Counts, bytes and images.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use ctxkit_core::{
    Block, Content, Estimate, Image, Limits, Message, Opaque, Pin, PinKind, Reasoning, Role,
    TokenCounter, Tokens, ToolCall, ToolOutput, ToolSpec,
};
use ctxkit_thread::{Change, Preamble, Source, Thread, internal::ViewInternals as _};
use serde_json::json;

use crate::fixture::*;

/// What one block adds to a body beside its content.
const FRAME: u64 = 160;

#[test]
fn every_token_is_put_down_to_its_source() {
    let mut thread = thread();
    let kinds = [PinKind::System, PinKind::SkillList, PinKind::Environment];
    let pins = kinds.map(|kind| Pin::new(kind, format!("{kind:?}"), "x"));
    thread.set_preamble(Preamble::new(pins, [ToolSpec::new("ls", "d", json!({}))])).unwrap();
    let old = thread.note("old");
    thread.change([summarize(old)]).unwrap();
    for kind in [PinKind::Rule, PinKind::Skill, PinKind::Memory] {
        thread.pin(Pin::new(kind, format!("{kind:?}"), "xx"));
    }
    thread.say("go");
    thread.note("ping");
    let calls = reply(&mut thread, [thought("a", "hm"), "see".into(), call("a"), call("b")]);
    calls.iter().for_each(|call| thread.answer(call, "result").unwrap());
    thread.change([clear(calls[0].slot())]).unwrap();

    let breakdown = thread.view().breakdown();
    let expected = json!({
        "system": 5, "tools": 13, "rules": 6, "skills": 11, "memories": 6, "environment": 5,
        "summary": 11, "messages": 6, "notes": 8, "reasoning": 6, "replies": 7, "calls": 24,
        "results": 10, "cleared": 8,
    });
    assert_eq!(json!(breakdown), expected);
    assert_eq!((breakdown.total().get(), thread.view().count().get()), (126, 126));
    assert_eq!(format!("{:?}", started().view().breakdown()), "{Messages: Tokens(6)}");
    assert_eq!(Source::Tools.to_string(), "tool definitions");
}

#[test]
fn each_block_is_counted_once_and_a_snapshot_counts_nothing() {
    struct Tally(AtomicUsize);
    impl TokenCounter for Tally {
        fn text(&self, _: &str) -> Tokens {
            Tokens::new(1)
        }
        fn block(&self, _: &Block) -> Tokens {
            self.0.fetch_add(1, Ordering::Relaxed);
            Tokens::new(1)
        }
    }
    let tally = Arc::new(Tally(AtomicUsize::new(0)));
    let mut thread = Thread::builder(limits()).counter(tally.clone()).build();
    thread.say("go");
    let [first, ..] = ["a", "b", "c"].map(|id| step(&mut thread, id, "ok"));
    reply(&mut thread, [thought("other", "withheld"), " ".into()]);
    thread.clone().change([clear(first)]).unwrap();
    thread.set_model(model("b"));
    assert_eq!(tally.0.load(Ordering::Relaxed), 1 + 3 * 2 + 1);
}

#[test]
fn another_counter_counts_the_view_anew() {
    let mut thread = thread();
    thread.say("a message of several words");
    thread.set_counter(Arc::new(Estimate));
    assert_eq!(thread.view().count(), Estimate.request(&thread.view().request().unwrap()));
}

#[test]
fn bytes_are_those_of_the_text_as_json() {
    let text: String =
        (0..=300).filter_map(char::from_u32).filter(|c| !"\u{8}\u{c}".contains(*c)).collect();
    let mut thread = thread();
    thread.say(text.clone());
    assert_eq!(thread.view().bytes(), FRAME + json!(text).to_string().len() as u64 - 2);
}

#[test]
fn every_kind_of_block_has_its_bytes() {
    let mut thread = thread();
    let tool = ToolSpec::new("ls", "d", json!({ "a": 1 }));
    thread.set_preamble(Preamble::new([], [tool])).unwrap();
    assert_eq!(thread.view().bytes(), FRAME + 2 + 1 + 9);
    thread.say(Message::new(Role::User, [image(), Image::from_url("https://a")]));
    let reasoning = Reasoning::new(model("a").id, "hm").with_signature("sig").with_details("\"id");
    let call = ToolCall::new("abc", "ls", "{\n}");
    let calls = reply(&mut thread, [reasoning.into(), Opaque::new("a", "[1]").into(), call.into()]);
    thread.answer(&calls[0], ToolOutput::new([Content::from("ok"), image().into()])).unwrap();

    let parts = thread.view().items().iter().flat_map(|item| item.parts());
    let bytes: Vec<u64> = parts.map(|part| part.bytes() - FRAME).collect();
    assert_eq!(bytes, [40, 9, 9, 3, 9, 2 * FRAME + 42]);
    assert_eq!(thread.view().bytes(), 7 * FRAME + 12 + bytes.iter().sum::<u64>());
}

#[test]
fn a_request_fits_up_to_each_limit_and_no_further() {
    let fits = |limits: Limits| {
        let mut thread = thread_for(limits);
        thread.say(Message::new(Role::User, [Block::from("go"), image().into()]));
        thread.view().fits()
    };
    let bytes = 2 * FRAME + 42;
    assert!(fits(limits().with_max_input(11).with_max_bytes(bytes).with_max_images(1)));
    assert!(!fits(limits().with_max_input(10)));
    assert!(!fits(limits().with_max_bytes(bytes - 1)));
    assert!(!fits(limits().with_max_images(0)));
}

#[test]
fn one_large_image_lowers_the_limit_to_twenty() {
    let mut thread = started();
    thread.note(Message::new(Role::User, vec![gif(2_000, 2_000, 30); 22]));
    assert_eq!(thread.view().excess_images(), 0);
    let large = thread.note(Message::new(Role::User, [gif(1, 2_001, 30)]));
    assert_eq!(thread.view().excess_images(), 3);
    thread.change([Change::Drop(large)]).unwrap();
    assert_eq!(thread.view().excess_images(), 0);
    thread.set_model(limits().with_max_images(21));
    assert_eq!(thread.view().excess_images(), 1);
}

#[test]
fn the_request_allows_the_reply_its_room() {
    assert_eq!(started().view().request().unwrap().max_output, Some(limits().reply_room()));
}
