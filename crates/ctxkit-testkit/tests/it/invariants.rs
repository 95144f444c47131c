use ctxkit_core::{
    Estimate, Message, ModelId, Opaque, Reasoning, Reply, Request, TokenCounter as _, ToolSpec,
};
use ctxkit_testkit::check::{self, Rule::*};
use ctxkit_thread::{Change, Thread};
use serde_json::json;

use crate::fixtures::{gif, limits, model, places, rules, thought, user};

#[test]
fn valid_refuses_blocks_of_other_models() {
    let foreign = Reasoning::new(ModelId::new("host", "other"), "Hm").into();
    let opaque = |provider| Opaque::new(provider, "{}").into();
    let reply = model([thought("Mine"), foreign, opaque("host"), opaque("other"), "Hello".into()]);
    let request = Request::new(["Hi".into(), reply, "Go on".into()]);
    let expected = [(ForeignBlock, "messages.1.blocks.1"), (ForeignBlock, "messages.1.blocks.3")];
    assert_eq!(places(&check::valid(&request, &limits(8_000).into())), expected);
}

#[test]
fn fits_counts_the_output_allowed_and_a_limit_on_input() {
    let request = Request::new([Message::user("word ".repeat(100))]);
    let size = Estimate.request(&request).get();
    let fits = |output: u64, limits| {
        rules(&check::fits(&request.clone().with_max_output(output), &limits, &Estimate))
    };
    assert_eq!(fits(1_000 - size, limits(1_000)), []);
    assert_eq!(fits(1_001 - size, limits(1_000)), [TooManyTokens]);
    assert_eq!(fits(1, limits(1_000).with_max_input(size)), []);
    assert_eq!(fits(1, limits(1_000).with_max_input(size - 1)), [TooManyTokens]);
}

#[test]
fn fits_counts_bytes_and_images() {
    let request = Request::new([user([gif(1, 300).into(), gif(1, 300).into()])]);
    let fits = |limits| rules(&check::fits(&request, &limits, &Estimate));
    assert_eq!(fits(limits(1_000).with_max_bytes(800).with_max_images(2)), []);
    assert_eq!(
        fits(limits(1_000).with_max_bytes(799).with_max_images(1)),
        [TooManyBytes, TooManyImages]
    );
}

#[test]
fn stable_allows_appending_and_nothing_else() {
    let mut first = Request::new(["One".into(), "Two".into()]);
    first.transient = Some("It is noon.".into());
    let longer = Request::new([user(["One".into(), "Two".into(), "Three".into()])]);
    assert_eq!(check::stable(&first, &longer), []);
    assert_eq!(
        places(&check::identical(&first, &longer)),
        [(RequestChanged, "messages.0.blocks.2")]
    );
    assert_eq!(places(&check::stable(&longer, &first)), [(PrefixChanged, "messages")]);
    for second in [Message::user("2"), Message::assistant("Two")] {
        let edited = Request::new(["One".into(), second]);
        assert_eq!(
            places(&check::stable(&first, &edited)),
            [(PrefixChanged, "messages.1.blocks.0")]
        );
    }
    let other = longer.with_system("Be brief.").with_tools([ToolSpec::new("ls", "", json!({}))]);
    assert_eq!(
        places(&check::stable(&first, &other)),
        [(PrefixChanged, "tools"), (PrefixChanged, "system")]
    );
}

#[test]
fn faithful_wants_each_text_once() {
    let request = Request::new(["Use tabs. Fix it.".into()]).with_system("Use tabs.");
    let violations = check::faithful(&request, ["Fix it.", "Use tabs.", "Be kind."]);
    assert_eq!(places(&violations), [(TextRepeated, "messages.0.blocks.0"), (TextMissing, "")]);
}

#[test]
fn isolated_finds_private_text() {
    let request = Request::new(["Hi".into(), model([thought("the secret plan"), "Hello".into()])]);
    assert_eq!(
        places(&check::isolated(&request, ["secret", "absent"])),
        [(Leaked, "messages.1.blocks.0")]
    );
}

#[test]
fn lossless_reads_what_left_the_view_and_misses_what_was_never_logged() {
    let mut thread = Thread::new(limits(8_000));
    let first = thread.say("First question");
    thread.reply(Reply::new(["An answer"])).unwrap();
    thread.say("Second question");
    thread.change([Change::Drop(first)]).unwrap();
    assert_eq!(check::isolated(&thread.view().request().unwrap(), ["First question"]), []);
    assert_eq!(check::lossless(&thread, ["First question", "An answer"]), []);
    assert_eq!(rules(&check::lossless(&thread, ["Third question"])), [Lost]);
}
