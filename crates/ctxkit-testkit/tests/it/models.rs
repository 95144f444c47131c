use std::sync::Arc;

use ctxkit_core::{
    Block, Estimate, Limits, Llm, LlmError, Message, Overflow, Reasoning, Reply, Request,
    TokenCounter, Tokens, ToolCall, Usage,
};
use ctxkit_testkit::{
    Scripted, Strict,
    check::{self, Rule, Rule::*},
};
use futures::executor::block_on;

use crate::fixtures::{call, gif, limits, model, result, rules, thought, user};

fn ask(llm: &impl Llm, request: &Request) -> Result<Reply, LlmError> {
    block_on(llm.complete(request))
}

fn agreeable(limits: Limits) -> Scripted {
    Scripted::from_fn(limits, |_| Ok(Reply::new(["Yes."])))
}

#[test]
fn clones_share_a_script_that_ends_in_an_error() {
    let results = [Err(LlmError::unavailable("down")), Ok(Reply::new(["Hello"]))];
    let llm = Scripted::from_results(limits(1_000), results.clone());
    let request = Request::new(["Hi".into()]);
    assert_eq!([ask(&llm.clone(), &request), ask(&llm.clone(), &request)], results);
    let spent = LlmError::Rejected("the script has no answer for request 3".into());
    assert_eq!(ask(&llm, &request), Err(spent));
    assert_eq!(llm.requests().len(), 3);
}

#[test]
fn a_rejected_request_is_kept_from_the_inner_model() {
    let inner = agreeable(limits(1_000));
    let llm = Strict::new(inner.clone());
    let error = ask(&llm.clone(), &Request::new([user([result("a")])])).unwrap_err();
    assert!(matches!(error, LlmError::Rejected(message) if message.contains("OrphanResult")));
    assert_eq!(rules(&llm.violations()), [OrphanResult]);
    assert_eq!(inner.requests(), []);
}

#[test]
fn overflow_is_by_the_real_window_and_the_models_own_counter() {
    struct Bytes;
    impl TokenCounter for Bytes {
        fn text(&self, text: &str) -> Tokens {
            Tokens::new(text.len() as u64)
        }
    }
    let request = Request::new([Message::user("word ".repeat(100))]);
    let llm = Strict::new(agreeable(limits(8_000))).with_real_window(500);
    assert!(ask(&llm, &request).is_ok());
    let llm = llm.with_counter(Bytes);
    let overflow = Overflow::new(Some(Bytes.request(&request)), Some(500.into()));
    assert_eq!(ask(&llm, &request), Err(LlmError::Overflow(overflow)));
    assert_eq!(llm.model().limits, limits(8_000));
}

#[test]
fn overflow_of_bytes_or_images_has_no_numbers() {
    let request = Request::new([user([gif(1, 300).into()])]);
    for limits in [limits(1_000).with_max_bytes(100), limits(1_000).with_max_images(0)] {
        assert_eq!(
            ask(&Strict::new(agreeable(limits)), &request),
            Err(LlmError::Overflow(Overflow::default()))
        );
    }
}

#[test]
fn usage_reads_the_longest_known_prefix_from_the_cache() {
    let llm = Strict::new(agreeable(limits(1_000)));
    let request = |texts: &[&str]| {
        Request::new(texts.iter().copied().map(Message::user)).with_system("Be brief.")
    };
    let usage = |request: &Request| ask(&llm, request).unwrap().usage.unwrap();
    let size = |texts| Estimate.request(&request(texts));
    let output = Estimate.block(&"Yes.".into());
    assert_eq!(
        usage(&request(&["a", "b"])),
        Usage::new(size(&["a", "b"]), output).with_cache(0, size(&["a", "b"]))
    );
    assert_eq!(usage(&request(&["a", "c", "b"])).cache_read, size(&["a"]));
    assert_eq!(usage(&request(&["a", "b", "d"])).cache_read, size(&["a", "b"]));
    assert_eq!(usage(&request(&["a", "b"]).with_system("Be kind.")).cache_read, Tokens::ZERO);
    let mut timed = request(&["a"]);
    timed.transient = Some("It is noon.".into());
    assert_eq!(
        usage(&timed),
        Usage::new(Estimate.request(&timed), output).with_cache(size(&["a"]), 0)
    );
}

#[test]
fn scripted_usage_is_kept() {
    let reply = Reply::new(["Yes."]).with_usage(Usage::new(7, 3));
    let llm = Strict::new(Scripted::new(limits(1_000), [reply.clone()]));
    assert_eq!(ask(&llm, &Request::new(["Hi".into()])), Ok(reply));
}

/// Three steps, each of two signed thoughts and a call: the messages 1, 3 and 5.
fn signed(limits: Limits) -> (Strict, Request) {
    let llm = Strict::new(Scripted::from_fn(limits, |request| {
        let id = format!("c{}", request.messages.len());
        Ok(Reply::new([thought("First"), thought(""), call(&id)]))
    }));
    let mut request = Request::new(["Hi".into()]);
    for _ in 0..3 {
        let reply = ask(&llm, &request).unwrap();
        let results = user(reply.calls().map(|call| result(&call.id)));
        Arc::make_mut(&mut request.messages).extend([model(reply.blocks), results]);
    }
    (llm, request)
}

/// The rule broken after `edit`, and the messages in which it is.
fn after(edit: impl FnOnce(&mut Vec<Message>)) -> Vec<(Rule, usize)> {
    let (llm, mut request) = signed(limits(8_000).with_bound_reasoning());
    edit(Arc::make_mut(&mut request.messages));
    let violations = check::valid(&request, llm.model());
    assert_eq!(
        matches!(ask(&llm, &request), Err(LlmError::StaleReasoning(_))),
        !violations.is_empty()
    );
    let message = |path: &str| path.split('.').nth(1).unwrap().parse().unwrap();
    let mut found: Vec<_> = violations.iter().map(|it| (it.rule, message(&it.path))).collect();
    found.dedup();
    found
}

fn strip(message: &mut Message) {
    message.blocks.drain(..2);
}

fn reasoning(block: &mut Block) -> &mut Reasoning {
    let Block::Reasoning(reasoning) = block else { panic!("{block:?}") };
    Arc::make_mut(reasoning)
}

#[test]
fn an_edit_makes_later_reasoning_stale_until_that_is_removed() {
    assert_eq!(after(|_| {}), []);
    assert_eq!(
        after(|it| it[2].blocks.push("Note".into())),
        [(StaleReasoning, 3), (StaleReasoning, 5)]
    );
    let mend = |it: &mut Vec<Message>| {
        it[4].blocks.push("Note".into());
        strip(&mut it[5]);
    };
    assert_eq!(after(mend), []);
    let (llm, request) = signed(limits(8_000).with_bound_reasoning());
    assert!(matches!(ask(&llm, &request.with_system("New")), Err(LlmError::StaleReasoning(_))));
}

#[test]
fn the_spacing_of_json_is_no_edit() {
    assert_eq!(
        after(|it| it[1].blocks[2] = ToolCall::new("c1", "ls", r#"{ "dir" : "." }"#).into()),
        []
    );
}

#[test]
fn the_oldest_or_newest_reasoning_may_go_but_no_gap_is_allowed() {
    assert_eq!(after(|it| strip(&mut it[1])), []);
    assert_eq!(after(|it| strip(&mut it[5])), []);
    assert_eq!(after(|it| strip(&mut it[3])), [(StaleReasoning, 5)]);
    assert_eq!(after(|it| drop(it[5].blocks.remove(1))), [(AlteredReasoning, 5)]);
}

#[test]
fn reasoning_must_come_back_as_it_was_signed() {
    assert_eq!(after(|it| it[5].blocks.swap(0, 1)), [(AlteredReasoning, 5)]);
    assert_eq!(
        after(|it| reasoning(&mut it[5].blocks[0]).text = "Other".into()),
        [(AlteredReasoning, 5)]
    );
    for signature in [None, Some("é".repeat(41).into()), Some("0".repeat(64).into())] {
        assert_eq!(
            after(|it| reasoning(&mut it[5].blocks[1]).signature = signature),
            [(BadSignature, 5)]
        );
    }
}

#[test]
fn reasoning_made_after_transient_text_cannot_come_back() {
    let reply = Reply::new([thought("Hm"), "Hello".into()]);
    let llm = Strict::new(Scripted::new(limits(1_000).with_bound_reasoning(), [reply]));
    let mut request = Request::new(["Hi".into()]);
    request.transient = Some("It is noon.".into());
    let next =
        Request::new(["Hi".into(), model(ask(&llm, &request).unwrap().blocks), "More".into()]);
    assert_eq!(rules(&check::valid(&next, llm.model())), [StaleReasoning]);
}

#[test]
fn unbound_reasoning_survives_an_edit() {
    let (llm, request) = signed(limits(8_000));
    assert!(ask(&llm, &request.with_system("New")).is_ok());
}
