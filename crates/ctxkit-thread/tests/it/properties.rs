//! What holds after any sequence of operations.

use std::collections::{HashMap, HashSet};

use ctxkit_core::{
    Block, Content, Message, Model, Opaque, Pin, PinKind, Reply, Request, Role, TokenCounter as _,
    Tokens, ToolOutput, Touch, Usage,
};
use ctxkit_thread::{
    Change, Preamble, Thread,
    internal::{ThreadInternals as _, ViewInternals as _},
};
use fastrand::Rng;
use proptest::{prelude::*, test_runner::RngSeed};

use crate::fixture::*;

fn block(rng: &mut Rng) -> Block {
    let (provider, id) = (["a", "b"][rng.usize(..2)], ["x", "y", "z", ""][rng.usize(..4)]);
    match rng.u8(..10) {
        0 => " ".into(),
        1 => image().into(),
        2 => Opaque::new(provider, "{}").into(),
        3 | 4 => thought(provider, &rng.u64(..).to_string()),
        5..8 => call(id),
        _ => "text".repeat(rng.usize(1..9)).into(),
    }
}

fn blocks(rng: &mut Rng) -> Vec<Block> {
    (0..rng.u8(..4)).map(|_| block(rng)).collect()
}

fn bound_model() -> Model {
    Model::new(model("a").id, limits().with_bound_reasoning())
}

fn pin(rng: &mut Rng) -> Pin {
    let (kind, key) = [(PinKind::Rule, "r"), (PinKind::Skill, "s")][rng.usize(..2)];
    Pin::new(kind, key, format!("{key}{}", rng.u8(..3)))
}

fn change(thread: &Thread, rng: &mut Rng) -> Option<Change> {
    let item = rng.choice(thread.view().items())?;
    let part = item.id().part(rng.usize(..item.parts().len().max(1)));
    Some(match rng.u8(..8) {
        0 => {
            Change::Shorten { part, head: rng.usize(..3), tail: rng.usize(..3), note: "…".into() }
        }
        1 => Change::Arguments { part, arguments: r#"{"a":1}"#.into() },
        2 => Change::DropImages { part, note: "no image".into() },
        3 => Change::DropReasoning(item.id()),
        4 => Change::Drop(item.id()),
        5 => summarize(item.id()),
        _ => clear(part),
    })
}

/// Does something that only adds to the view. `None` if the thread was in no state for it.
fn add(thread: &mut Thread, rng: &mut Rng) -> Option<()> {
    match rng.u8(..12) {
        0 | 1 => drop(thread.say(Message::new(Role::User, blocks(rng)))),
        2 => drop(thread.note(Message::new(Role::User, blocks(rng)))),
        3 => drop(thread.pin(pin(rng))),
        4 => drop(thread.interrupt()),
        5..9 => {
            let usage = Usage::new(thread.view().count().scale(1.3), rng.u64(..50));
            let transient = Tokens::new(rng.u64(..5) / 4);
            thread
                .reply_after(
                    Reply::new(blocks(rng)).with_usage(usage),
                    transient,
                    Default::default(),
                )
                .ok()?;
        }
        _ => {
            let content = [Content::from("result"), image().into(), "".into()];
            let mut output = ToolOutput::new(content[rng.usize(..3)..].to_vec());
            output.effects.pins.extend(rng.bool().then(|| pin(rng)));
            let output = output.with_touch(Touch::read(rng.alphabetic().to_string()));
            thread.answer(&rng.choice(thread.view().pending())?, output).unwrap();
        }
    }
    Some(())
}

fn rewrite(thread: &mut Thread, rng: &mut Rng) -> Option<()> {
    let message = rng.choice(thread.view().user_messages().map(|(id, _)| id).collect::<Vec<_>>());
    match rng.u8(..16) {
        0 => thread.restore(message?).unwrap(),
        1 => *thread = thread.fork_at(message?).unwrap(),
        2 => thread.switch(rng.choice(thread.branches())?.id).unwrap(),
        3 => thread.set_preamble(Preamble::new([pin(rng)], [])).unwrap(),
        4 => thread.set_model(model("b")),
        5 => thread.set_model(bound_model()),
        _ => {
            let changes: Vec<_> = (0..rng.u8(1..3)).filter_map(|_| change(thread, rng)).collect();
            thread.change(changes).ok()?;
        }
    }
    Some(())
}

/// All that the public API tells of a view.
fn told(thread: &Thread) -> String {
    let view = thread.view();
    let parts = view.items().iter().flat_map(|item| item.parts());
    let parts: Vec<_> = parts.map(|it| (it.id(), it.state(), it.shown(), it.tokens())).collect();
    let starts: Vec<_> = view.items().iter().map(|item| item.start()).collect();
    let sizes = (view.breakdown(), view.count(), view.size(), view.bytes(), view.cached());
    let state = (view.is_rewritten(), view.has_cleared(), view.since_summary().len(), view.gauge());
    let (pins, repairs): (Vec<_>, Vec<_>) = (view.pins().collect(), view.repairs().collect());
    format!("{:?}", (view.request(), parts, starts, sizes, state, pins, repairs, view.touched()))
}

fn assert_valid(request: &Request) {
    assert_eq!(request.messages[0].role, Role::User);
    let (mut ids, mut open) = (HashSet::new(), Vec::new());
    for message in request.messages.iter() {
        let results = message.blocks.iter().filter_map(Block::as_result);
        assert_eq!(results.map(|result| &result.call_id).collect::<Vec<_>>(), open);
        open = message.calls().map(|call| &call.id).collect();
        assert!(open.iter().all(|id| !id.is_empty() && ids.insert(*id)));
        assert!(!matches!(message.blocks.last(), None | Some(Block::Reasoning(_))));
        assert!(message.blocks.iter().filter_map(Block::as_text).all(|it| !it.trim().is_empty()));
    }
    assert!(open.is_empty());
}

/// What a signature records: the system prompt and all blocks before it but reasoning, and the
/// reasoning before it.
type Seal = (Vec<Block>, Option<Block>);

/// Each block of reasoning of `request` and then of `reply`, with what stands before it.
fn seals(request: &Request, reply: &[Block]) -> Vec<(Block, Seal)> {
    let mut content = Vec::from_iter(request.system.clone().map(Block::Text));
    let (mut previous, mut seals) = (None, Vec::new());
    for block in request.messages.iter().flat_map(|message| &message.blocks).chain(reply) {
        match block {
            Block::Reasoning(it) if it.issuer != model("a").id => {}
            Block::Opaque(it) if &*it.provider != "a" => {}
            Block::Reasoning(_) => {
                seals.push((block.clone(), (content.clone(), previous.replace(block.clone()))));
            }
            _ => content.push(block.clone()),
        }
    }
    seals
}

#[test]
fn bound_reasoning_is_only_ever_sent_after_what_it_was_made_on() {
    let mut checked = 0;
    for mut rng in (0..300).map(Rng::with_seed) {
        let (mut thread, mut made) = (thread_for(bound_model()), HashMap::new());
        for _ in 0..60 {
            let operation = if rng.u8(..5) == 0 { rewrite } else { add };
            operation(&mut thread, &mut rng);
            let is_bound = *thread.view().model() == bound_model();
            let Some(request) = thread.view().request().ok().filter(|_| is_bound) else { continue };
            for (reasoning, (content, previous)) in seals(&request, &[]) {
                // Without a seal, it came in a reply that this test did not sign.
                let Some((made_on, made_after)): Option<&Seal> = made.get(&reasoning) else {
                    continue;
                };
                assert_eq!(&content, made_on);
                assert!(previous.is_none() || previous == *made_after);
                checked += 1;
            }
            if rng.bool() {
                let blocks = [blocks(&mut rng), blocks(&mut rng)].concat();
                made.extend(
                    seals(&request, &blocks).into_iter().filter(|it| blocks.contains(&it.0)),
                );
                reply(&mut thread, blocks);
            }
        }
    }
    assert!(checked > 500, "{checked}");
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 100,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_view_kept_step_by_step_is_the_one_folded_afresh(
        seeds in prop::collection::vec(any::<u64>().no_shrink(), 1..70),
    ) {
        let mut thread = thread();
        for mut rng in seeds.into_iter().map(Rng::with_seed) {
            let operation = if rng.u8(..3) == 0 { rewrite } else { add };
            operation(&mut thread, &mut rng);
            prop_assert_eq!(told(&thread), told(&thread.fork().unwrap()));
        }
        let loaded = reloaded(&thread);
        prop_assert_eq!(told(&thread), told(&loaded));
        prop_assert_eq!(events(&thread), events(&loaded));
    }

    #[test]
    fn every_request_is_valid_and_between_rewrites_starts_with_the_last(
        seeds in prop::collection::vec(any::<u64>().no_shrink(), 1..120),
    ) {
        let (mut thread, mut last) = (thread(), Request::default());
        for mut rng in seeds.into_iter().map(Rng::with_seed) {
            if rng.u8(..4) == 0 {
                rewrite(&mut thread, &mut rng);
                last = Request::default();
            } else {
                add(&mut thread, &mut rng);
            }
            let said = thread.view().user_messages().last();
            let latest = said.map(|(id, _)| thread.view().item(id).unwrap().parts());
            prop_assert!(latest.is_none_or(|parts| parts.iter().any(|it| it.shown().is_some())));
            let Ok(request) = thread.view().request() else { continue };
            assert_valid(&request);
            prop_assert!(request.messages.starts_with(&last.messages));
            prop_assert_eq!(thread.view().count(), Bytes.request(&request));
            last = request;
        }
    }
}
