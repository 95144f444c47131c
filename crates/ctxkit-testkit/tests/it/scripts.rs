use std::cell::Cell;

use ctxkit_core::Limits;
use ctxkit_testkit::{
    arbitrary,
    check::Rule,
    script::{Action, Failure, Next, Op, Outcome, Subject, SubjectError, Tally, play},
};
use ctxkit_thread::Thread;
use futures::executor::block_on;
use proptest::test_runner::{Config, RngSeed, TestCaseError, TestError, TestRunner};

use crate::{
    fixtures::{limits, rules},
    subjects::{Bug, KeepLast, Threaded},
};

const CALL: Op = Op::Reply { reasoning: false, words: 0, calls: 1 };

pub(crate) fn config(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// The script that a failure shrinks to.
fn search(cases: u32, test: impl Fn(&[Op]) -> Result<(), Failure>) -> Option<Vec<Op>> {
    let test = |script: Vec<Op>| test(&script).map_err(TestCaseError::from);
    match TestRunner::new(config(cases)).run(&arbitrary::script(60), test) {
        Ok(()) => None,
        Err(TestError::Fail(_, script)) => Some(script),
        Err(error) => panic!("{error}"),
    }
}

fn threaded(script: &[Op], limits: Limits, bug: Option<Bug>) -> Result<Tally, Failure> {
    let mut subject = Threaded { thread: Thread::new(limits), sources: Vec::new(), bug };
    block_on(play(script, &mut subject, limits))
}

fn keep_last(keep: usize, script: &[Op]) -> Result<Tally, Failure> {
    block_on(play(script, &mut KeepLast { keep, messages: Vec::new() }, limits(1_000_000)))
}

#[test]
fn keeping_the_last_messages_is_caught_and_shrunk_to_a_minimal_script() {
    let orphans = |script: &[Op]| match keep_last(3, script) {
        Err(failure) if rules(&failure.violations).contains(&Rule::OrphanResult) => Err(failure),
        _ => Ok(()),
    };
    let script = search(256, orphans).unwrap();
    assert!(script.len() <= 3, "{script:?}");
    for index in 0..script.len() {
        let mut shorter = script.clone();
        shorter.remove(index);
        assert_eq!(orphans(&shorter), Ok(()), "{script:?}");
    }
    let failure = keep_last(3, &script).unwrap_err();
    assert_eq!(failure.violations[0].path, "messages.0.blocks.0", "{script:?}: {failure}");
}

#[test]
fn every_script_is_well_formed_for_an_agent_with_only_the_required_actions() {
    assert_eq!(search(64, |script| keep_last(usize::MAX, script).map(drop)), None);
}

#[test]
fn what_an_agent_lacks_is_skipped_and_counted() {
    let script =
        [CALL, Op::Say { words: 1 }, Op::Interrupt, Op::Edit { back: 0 }, Op::Return, CALL];
    let tally = keep_last(10, &script).unwrap();
    assert_eq!((tally.requests, tally.skipped), (2, 3));
}

#[test]
fn a_refusal_is_counted_and_a_required_action_cannot_be_skipped() {
    struct Idle(Outcome);
    impl Subject for Idle {
        async fn apply(&mut self, _: Action) -> Result<Outcome, SubjectError> {
            Ok(self.0)
        }

        async fn request(&mut self) -> Result<Next, SubjectError> {
            Ok(Next::CannotFit)
        }
    }
    let idle = |outcome| block_on(play(&[CALL], &mut Idle(outcome), limits(1_000)));
    assert_eq!(idle(Outcome::Done).map(|tally| (tally.requests, tally.cannot_fit)), Ok((0, 1)));
    assert_eq!(rules(&idle(Outcome::Skipped).unwrap_err().violations), [Rule::SubjectFailed]);
}

#[test]
fn a_thread_passes_scripts_of_every_operation() {
    for limits in [limits(2_000), limits(2_000).with_bound_reasoning()] {
        let (requests, rewrites) = (Cell::new(0), Cell::new(0));
        let failing = search(128, |script| {
            let tally = threaded(script, limits, None)?;
            assert_eq!(tally.skipped, 0);
            requests.set(requests.get() + tally.requests);
            rewrites.set(rewrites.get() + tally.rewrites);
            Ok(())
        });
        assert_eq!(failing.map(|script| (threaded(&script, limits, None), script)), None);
        assert!(requests.get() > 500 && rewrites.get() > 50, "{requests:?}, {rewrites:?}");
    }
}

#[test]
fn a_breach_of_each_invariant_is_found() {
    let bugs = [
        (Bug::PutsTheTimeInTheSystemPrompt, Rule::StaleReasoning),
        (Bug::NeverCompacts, Rule::TooManyTokens),
        (Bug::HidesItsRewrites, Rule::PrefixChanged),
        (Bug::DropsPins, Rule::TextMissing),
        (Bug::SavesOtherWords, Rule::RequestChanged),
        (Bug::LogsOnlyTheView, Rule::Lost),
        (Bug::SharesTheThreadWithItsFork, Rule::Leaked),
        (Bug::Fails, Rule::SubjectFailed),
    ];
    for (bug, rule) in bugs {
        let script = search(256, |script| match threaded(script, limits(2_000), Some(bug)) {
            Err(failure) if rules(&failure.violations).contains(&rule) => Err(failure),
            _ => Ok(()),
        });
        assert!(script.as_ref().is_some_and(|script| script.len() <= 8), "{bug:?}: {script:?}");
    }
}
