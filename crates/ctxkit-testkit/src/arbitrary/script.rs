use std::iter;

use proptest::{
    collection::vec,
    prelude::*,
    strategy::{NewTree, ValueTree},
    test_runner::TestRunner,
};

use crate::script::Op;

/// Scripts of up to `max_ops` operations, to [`play`](crate::script::play).
///
/// Messages and replies have up to 40 words and results up to 1,500, which suits a window of about
/// 2,000 tokens. A failing script shrinks until no operation can be left out or made simpler.
pub fn script(max_ops: usize) -> impl Strategy<Value = Vec<Op>> {
    Scripts(vec(op(), 0..=max_ops))
}

/// Like [`script`], with a provider that sometimes refuses sound requests and reports wrong sizes,
/// with transient text, and with summaries that finish late.
pub fn script_with_faults(max_ops: usize) -> impl Strategy<Value = Vec<Op>> {
    let percent = prop_oneof![0..300_u16, Just(6_000)];
    let fault = prop_oneof![
        (0..6_u8).prop_map(|error| Op::Refuse { error }),
        percent.prop_map(|percent| Op::Misreport { percent }),
        Just(Op::Transient),
        Just(Op::FinishSummary),
    ];
    Scripts(vec(prop_oneof![5 => op(), 1 => fault], 0..=max_ops))
}

fn op() -> impl Strategy<Value = Op> {
    let result_words = prop_oneof![4 => 0..300_u16, 1 => 300..=1_500_u16];
    let reply = (any::<bool>(), prop_oneof![Just(0), 1..=40_u16], 0..=3_u8);
    let turn = prop_oneof![
        2 => (0..=40_u16).prop_map(|words| Op::Say { words }),
        4 => reply.prop_map(|(reasoning, words, calls)| Op::Reply { reasoning, words, calls }),
        5 => (0..3_u8, result_words).prop_map(|(call, words)| Op::Answer { call, words }),
    ];
    let other = prop_oneof![
        Just(Op::Interrupt),
        (0..4_u8).prop_map(|back| Op::Edit { back }),
        (0..4_u8).prop_map(|back| Op::Restore { back }),
        (0..4_u8).prop_map(|back| Op::Fork { back }),
        Just(Op::Return),
        Just(Op::Compact),
        (0..3_u8).prop_map(|model| Op::ChangeModel { model }),
        Just(Op::Reload),
        (0..3_u8).prop_map(|key| Op::Pin { key }),
    ];
    prop_oneof![7 => turn, 3 => other]
}

/// Proptest's own lists try to drop each element once, before they simplify any. That leaves
/// operations in a script which only became needless later.
#[derive(Debug)]
struct Scripts<S>(S);

impl<S: Strategy<Value = Vec<Op>>> Strategy for Scripts<S> {
    type Tree = Shrinker;
    type Value = Vec<Op>;

    fn new_tree(&self, runner: &mut TestRunner) -> NewTree<Self> {
        let failing = self.0.new_tree(runner)?.current();
        Ok(Shrinker { failing, trial: None, cursor: 0, misses: 0 })
    }
}

/// Goes round the smaller scripts until a whole round has none that fails.
struct Shrinker {
    failing: Vec<Op>,
    trial: Option<Vec<Op>>,
    cursor: usize,
    /// How many trials in a row have passed.
    misses: usize,
}

impl Shrinker {
    fn try_next(&mut self) -> bool {
        let edits = edits(&self.failing);
        self.trial = (self.misses < edits.len()).then(|| {
            self.cursor %= edits.len();
            let (start, end, instead) = edits[self.cursor];
            [&self.failing[..start], instead.as_slice(), &self.failing[end..]].concat()
        });
        self.trial.is_some()
    }
}

impl ValueTree for Shrinker {
    type Value = Vec<Op>;

    fn current(&self) -> Vec<Op> {
        self.trial.as_ref().unwrap_or(&self.failing).clone()
    }

    fn simplify(&mut self) -> bool {
        if let Some(trial) = self.trial.take() {
            (self.failing, self.misses) = (trial, 0);
        }
        self.try_next()
    }

    fn complicate(&mut self) -> bool {
        if self.trial.is_none() {
            return false;
        }
        self.cursor += 1;
        self.misses += 1;
        self.try_next();
        true
    }
}

/// The ways to make a script smaller, boldest first: a range, and what replaces it.
fn edits(script: &[Op]) -> Vec<(usize, usize, Option<Op>)> {
    let len = script.len();
    let sizes =
        iter::successors(Some(len.div_ceil(2).max(1)), |&size| (size > 1).then_some(size / 2));
    let cuts =
        sizes.flat_map(|size| (0..len).step_by(size).map(move |at| (at, len.min(at + size), None)));
    let swaps = script.iter().enumerate().flat_map(|(at, &op)| {
        simpler(op).into_iter().filter(move |&it| it != op).map(move |it| (at, at + 1, Some(it)))
    });
    cuts.chain(swaps).collect()
}

fn simpler(op: Op) -> Vec<Op> {
    match op {
        Op::Say { words } => vec![Op::Say { words: 0 }, Op::Say { words: words / 2 }],
        Op::Reply { reasoning, words, calls } => vec![
            Op::Reply { reasoning: false, words, calls },
            Op::Reply { reasoning, words: 0, calls },
            Op::Reply { reasoning, words: words / 2, calls },
            Op::Reply { reasoning, words, calls: calls.saturating_sub(1) },
        ],
        Op::Answer { call, words } => {
            vec![Op::Answer { call: 0, words }, Op::Answer { call, words: words / 2 }]
        }
        Op::Edit { back } => vec![Op::Edit { back: back / 2 }],
        Op::Restore { back } => vec![Op::Restore { back: back / 2 }],
        Op::Fork { back } => vec![Op::Fork { back: back / 2 }],
        Op::Pin { .. } => vec![Op::Pin { key: 0 }],
        _ => Vec::new(),
    }
}
