//! Whatever a thread holds, the policy makes it fit, or what may never leave is too large.

use std::collections::BTreeMap;

use ctxkit_compact::{CompactError, Compactor, ModelSummarizer, Policy, Situation};
use ctxkit_core::{
    Block, Content, Limits, LlmError, Message, Model, Opaque, Pin, PinKind, Reasoning, Reply, Role,
    Tokens, ToolCall, ToolOutput, ToolResult, Usage, quote,
};
use ctxkit_providers::Dialect;
use ctxkit_testkit::check;
use ctxkit_thread::{
    Preamble, Thread,
    internal::{ThreadInternals as _, ViewInternals as _},
};
use futures::executor::block_on;
use proptest::{collection::vec, option, prelude::*, sample::select, test_runner::RngSeed};
use serde_json::json;

use crate::fixture::*;

pub(crate) fn seeded(cases: u32) -> ProptestConfig {
    let mut config = ProptestConfig::default();
    if config.rng_seed == RngSeed::Random {
        (config.cases, config.rng_seed) = (cases, RngSeed::Fixed(1));
    }
    config.failure_persistence = None;
    config
}

#[derive(Clone, Debug)]
enum Op {
    Say(Vec<Block>),
    Note(Vec<Block>),
    Pin(PinKind, u8, String),
    /// A reply of any blocks. Calls beyond the outputs are interrupted, after a try with them open.
    Step(Vec<Block>, Vec<Vec<Content>>),
}

fn words() -> impl Strategy<Value = String> {
    let word = select(&["abc ", "line\n", "\"\\", "日本語", "\u{1}x", " "][..]);
    let count = prop_oneof![4 => 0_usize..20, 3 => 20_usize..200, 1 => 200_usize..900];
    (word, count, prop::bool::weighted(0.2)).prop_map(|(word, count, is_quoted)| {
        if is_quoted { quote("page", &[], &word.repeat(count)) } else { word.repeat(count) }
    })
}

fn image() -> impl Strategy<Value = ctxkit_core::Image> {
    (select(&[0, 28, 280, 560][..]), select(&[30, 1_500][..]))
        .prop_map(|(side, len)| gif(side, len))
}

fn content() -> impl Strategy<Value = Vec<Content>> {
    vec(
        prop_oneof![4 => words().prop_map(Content::from), 1 => image().prop_map(Content::from)],
        0..3,
    )
}

/// Any block, wherever it is put: most are wrong in one place or another.
fn blocks(calls: u32) -> impl Strategy<Value = Vec<Block>> {
    let call = (select(&["a", "b", "bad id"][..]), words(), any::<bool>());
    let block = prop_oneof![
        6 => words().prop_map(Block::from),
        calls => call.prop_map(|(id, text, is_json)| {
            let arguments = if is_json { json!({ "text": text }).to_string() } else { text };
            ToolCall::new(id, "read", arguments).into()
        }),
        1 => image().prop_map(Block::from),
        1 => content().prop_map(|content| ToolResult::new("a", content).into()),
        1 => words().prop_map(|text| Reasoning::new(Model::from(window(64)).id, text).into()),
        1 => (select(&["host", "other"][..]), words()).prop_map(|(provider, text)| {
            Opaque::new(provider, json!({ "type": "note", "text": text }).to_string()).into()
        }),
    ];
    vec(block, 0..4)
}

fn op() -> impl Strategy<Value = Op> {
    let kind = select(&[PinKind::Rule, PinKind::Skill, PinKind::Skill][..]);
    prop_oneof![
        2 => blocks(1).prop_map(Op::Say),
        1 => blocks(1).prop_map(Op::Note),
        1 => (kind, 0_u8..2, words()).prop_map(|(kind, key, text)| Op::Pin(kind, key, text)),
        8 => (blocks(12), vec(content(), 0..4)).prop_map(|(reply, outputs)| Op::Step(reply, outputs)),
    ]
}

fn limits() -> impl Strategy<Value = Limits> {
    let size = prop_oneof![64_u64..400, 400_u64..1_500, 1_500_u64..6_000];
    let (bytes, images) =
        (option::weighted(0.4, 600_u64..12_000), option::weighted(0.3, 0_usize..3));
    (size, bytes, images).prop_map(|(size, bytes, images)| {
        window(size)
            .with_max_bytes(bytes.unwrap_or(u64::MAX))
            .with_max_images(images.unwrap_or(100))
    })
}

/// Any policy that may make a digest, with a summarizer that works, fails or is missing.
fn compactor() -> impl Strategy<Value = Compactor> {
    (any::<[bool; 4]>(), 0_usize..4, 0_u8..30, 0..3).prop_map(
        |(switches, keep, gain, summarizer)| {
            let [is_lean, caps, clears, summarizes] = switches;
            let mut policy = if is_lean { Policy::lean() } else { Policy::default() };
            policy = policy.keep_recent(keep * keep * keep).min_gain(percent(gain));
            policy = if caps { policy } else { policy.without_cap() };
            policy = if clears { policy } else { policy.without_clearing() };
            policy = if summarizes { policy } else { policy.without_summaries() };
            let compactor = Compactor::new(policy).unwrap();
            let answer = match summarizer {
                0 => return compactor,
                1 => Ok(Reply::new([STORY])),
                _ => Err(LlmError::unavailable("down")),
            };
            compactor.with_summarizer(ModelSummarizer::new(always(window(100_000), answer)))
        },
    )
}

/// What may never leave, kept apart from the thread.
#[derive(Default)]
struct Floor {
    message: Vec<Block>,
    /// The newest version of each pin, and whether there was an older.
    pins: BTreeMap<String, (Pin, bool)>,
}

impl Floor {
    /// Whether a new thread of just this would fit. A skill needs no more than its placeholder.
    fn fits(&self, like: &Thread, situation: &Situation) -> bool {
        let mut thread = empty(like.view().model().clone());
        thread.set_preamble(like.view().preamble().clone()).unwrap();
        thread.set_gauge(*like.view().gauge());
        for (key, (pin, supersedes)) in &self.pins {
            let notice = format!("[This supersedes any earlier version of {key}.]\n");
            let whole = format!("{}{}", if *supersedes { &notice } else { "" }, pin.text);
            let note = format!("[{key} was unloaded to make room. Load it again if you need it.]");
            let is_unloaded = pin.kind == PinKind::Skill && note.len() / 4 + 1 < whole.len() / 4;
            thread.note(if is_unloaded { note } else { whole });
        }
        thread.say(Message::new(Role::User, self.message.clone()));
        situation.fits(thread.view())
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn the_request_fits_unless_the_preamble_pins_and_latest_message_alone_do_not(
        limits in limits(),
        mut compactor in compactor(),
        (ratio, hidden) in (select(&[1.0, 1.0, 0.6, 1.4, 2.5][..]), select(&[0, 0, 40][..])),
        (offers_recall, transient) in (prop::bool::weighted(0.3), prop::bool::weighted(0.2)),
        ops in vec((op(), prop::bool::weighted(0.6)), 1..16),
    ) {
        let mut thread = started_in(limits);
        let mut floor = Floor { message: vec![TASK.into()], ..Floor::default() };
        if offers_recall {
            offer_recall(&mut thread);
        } else {
            thread.set_preamble(Preamble::new([Preamble::system("Be brief.")], [])).unwrap();
        }
        let mut situation = Situation::default();
        if transient {
            situation = situation.with_transient("It is noon.");
        }
        for (number, (op, is_sent)) in ops.into_iter().enumerate() {
            match op {
                Op::Say(mut blocks) => {
                    blocks.push(format!("Message {number}.").into());
                    thread.say(Message::new(Role::User, blocks.clone()));
                    floor.message = blocks;
                }
                Op::Note(blocks) => _ = thread.note(Message::new(Role::User, blocks)),
                Op::Pin(kind, key, text) => {
                    let key = format!("{kind:?}{key}");
                    let pin = Pin::new(kind, &*key, format!("Pin {number}. {text}"));
                    thread.pin(pin.clone());
                    floor.pins.insert(key.clone(), (pin, floor.pins.contains_key(&key)));
                }
                Op::Step(blocks, outputs) => {
                    let prompt = thread.view().count().scale(ratio) + Tokens::new(hidden);
                    let calls = thread.reply(Reply::new(blocks).with_usage(Usage::new(prompt, 0)))?;
                    for (call, output) in calls.iter().zip(outputs) {
                        thread.answer(call, ToolOutput::new(output))?;
                    }
                    if is_sent && !thread.view().pending().is_empty() {
                        let outcome = block_on(compactor.fit(&mut thread, situation.clone()));
                        prop_assert!(matches!(outcome, Ok(_) | Err(CompactError::CannotFit(_))), "{outcome:?}");
                    }
                    thread.interrupt();
                }
            }
            if is_sent {
                thread.prompt();
                match block_on(compactor.fit(&mut thread, situation.clone())) {
                    Ok(_) => check_request(&thread, &floor, &situation, ratio == 1.0 && hidden == 0),
                    Err(CompactError::CannotFit(error)) => {
                        prop_assert!(!floor.fits(&thread, &situation), "{error}");
                    }
                    Err(error) => prop_assert!(false, "{error}"),
                }
            }
        }
        prop_assert_eq!(reloaded(&thread).view().request(), thread.view().request());
    }
}

fn check_request(thread: &Thread, floor: &Floor, situation: &Situation, counts_alike: bool) {
    let (mut request, model) = (request(thread), thread.view().model());
    assert!(thread.view().fits());
    assert_eq!(check::valid(&request, model), []);

    let marks = floor.pins.values().map(|(pin, _)| match thread.view().pin(&pin.key) {
        None if pin.kind == PinKind::Skill => format!("[{} was unloaded", pin.key),
        _ => pin.text.to_string(),
    });
    let said = text(&request);
    assert!(marks.into_iter().all(|mark| said.contains(&mark)), "{said}");
    assert_eq!(check::faithful(&request, floor.message.last().and_then(Block::as_text)), []);

    request.transient = situation.transient().cloned();
    let body = "anthropic".parse::<Dialect>().unwrap().encode(&request, model);
    assert!(body.len() as u64 <= model.limits.max_bytes(), "{body}");
    if counts_alike {
        assert_eq!(check::fits(&request, &model.limits, &Quarter), []);
    }
}
