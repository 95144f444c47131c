//! Plans and strategies of one's own.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use ctxkit_compact::{CompactError, Compactor, Plan, Reason, Situation, Summary};
use ctxkit_core::{Message, Pin, PinKind, Reasoning, Reply, Role, Tokens, ToolOutput};
use ctxkit_thread::{EntryId, PartState, Rule, ThreadError, View};
use futures::executor::block_on;

use crate::fixture::*;

#[test]
fn an_invalid_plan_names_its_rule_changes_nothing_and_costs_no_call() {
    let mut thread = started();
    let task = newest(&thread);
    let gone = thread.note("Soon dropped.");
    let rule = thread.pin(Pin::new(PinKind::Rule, "style", filler(100))).unwrap();
    let result = step(&mut thread, filler(500));
    let thought = Reasoning::new(thread.view().model().id.clone(), filler(200));
    let calls = thread.reply(Reply::new([thought.into(), call(&thread, 0, "{}")])).unwrap();
    let (waiting, few) = (newest(&thread), Tokens::new(50));
    apply(&mut thread, Plan::default().drop(gone)).unwrap();

    let valid = || Plan::default().clear(result).summarize(Summary::through(result.entry()));
    let cases = [
        (valid().clear(task.part(0)), task, Rule::LatestMessage),
        (valid().shorten(task.part(0), few), task, Rule::LatestMessage),
        (valid().drop(task), task, Rule::LatestMessage),
        (valid().clear(rule.part(0)), rule, Rule::Pin),
        (valid().drop(rule), rule, Rule::Pin),
        (valid().clear(gone.part(0)), gone, Rule::InView),
        (valid().clear(waiting.part(9)), waiting, Rule::InView),
        (valid().summarize(Summary::through(gone)), gone, Rule::InView),
        (valid().clear(calls[0].slot()), waiting, Rule::Pending),
        (valid().drop(waiting), waiting, Rule::Pending),
        (valid().summarize(Summary::through(waiting)), waiting, Rule::Pending),
        (valid().shorten(waiting.part(0), few), waiting, Rule::Kind),
        (valid().clear(waiting.part(1)), waiting, Rule::Kind),
        (valid().drop_images(waiting.part(1)), waiting, Rule::Kind),
    ];
    let (llm, position) = (narrator(window(10_000)), thread.position());
    for (plan, entry, rule) in cases {
        let expected = CompactError::InvalidPlan(ThreadError::Refused { entry, rule });
        assert!(expected.to_string().contains(&rule.to_string()));
        assert_eq!(block_on(asking(&llm).apply(&mut thread, &plan)), Err(expected.clone()));
        let mut compactor = Compactor::new(move |_: &View, _: &Situation| plan.clone()).unwrap();
        assert_eq!(block_on(compactor.fit(&mut thread, Situation::default())), Err(expected));
    }
    assert_eq!((thread.position(), llm.requests().len()), (position, 0));
}

#[test]
fn a_step_that_would_make_nothing_smaller_is_skipped() {
    let mut thread = started();
    let [small, large] = [9, 500].map(|count| step(&mut thread, filler(count)));
    let image = thread.note(Message::new(Role::User, [gif(28, 30)])).part(0);
    let plan = Plan::default().clear(large).drop_images(image);
    assert_eq!(apply(&mut thread, plan.clone()).unwrap().actions[0].changes.len(), 2);

    let position = thread.position();
    let plan = plan.clear(small).drop_images(small).shorten(small, Tokens::new(9));
    let plan = plan.shorten(large, Tokens::ZERO).shorten(image, Tokens::ZERO);
    assert_eq!(apply(&mut thread, plan).unwrap().actions, []);
    assert_eq!(thread.position(), position);
}

#[test]
fn an_action_reads_as_one_line() {
    let mut thread = started();
    let results = steps(&mut thread, 6, 500);
    let shot = step(&mut thread, ToolOutput::new([gif(280, 30)]));
    let plan = Plan::because(Reason::Other("the phase has ended".into()))
        .clear(results[2])
        .clear(results[3])
        .shorten(results[4], Tokens::new(100))
        .drop_images(shot)
        .drop(results[5].entry())
        .summarize(Summary::through(results[1].entry()));
    let done = block_on(asking(&narrator(window(10_000))).apply(&mut thread, &plan)).unwrap();
    assert_eq!(
        done.actions[0].to_string(),
        format!(
            "cleared 2 items, shortened 1 item, dropped the images of 1 item, dropped 1 item, \
             summarized, from 3,182 to {} tokens: the phase has ended",
            size(&thread)
        )
    );
    assert!(done.actions[0].is_clear());
    assert_eq!(Reason::Threshold(percent(50)).to_string(), "the window was 50% full");
}

#[test]
fn a_digest_is_made_without_the_summarizer() {
    let mut thread = started();
    let plan = Plan::default().summarize(Summary::digest(talk(&mut thread, 2, 500)[0]));
    let llm = narrator(window(10_000));
    let done = block_on(asking(&llm).apply(&mut thread, &plan)).unwrap();
    assert!(done.actions[0].is_digest && !done.actions[0].is_clear() && llm.requests().is_empty());
    assert!(thread.view().item(EntryId::SUMMARY).is_some());
}

#[test]
fn a_strategy_that_never_stops_is_stopped_after_64_plans() {
    let mut thread = started();
    let result = step(&mut thread, filler(5_000));
    let nibble = move |view: &View, _: &Situation| {
        Plan::default().shorten(result, view.part(result).unwrap().tokens() - Tokens::new(10))
    };
    assert_eq!(fit(&mut thread, nibble), vec![Reason::Unstated; 64]);

    let asked = Arc::new(AtomicU64::new(0));
    let count = asked.clone();
    let in_vain = move |_: &View, _: &Situation| {
        Plan::default().shorten(result, Tokens::new(9_000 + count.fetch_add(1, Ordering::Relaxed)))
    };
    assert_eq!((fit(&mut thread, in_vain), asked.load(Ordering::Relaxed)), (vec![], 64));
}

#[test]
fn a_strategy_learns_that_a_plan_was_futile_and_can_offer_another() {
    let mut thread = started();
    let [small, large] = [5, 500].map(|count| step(&mut thread, filler(count)));
    let asked = Arc::new(AtomicU64::new(0));
    let count = asked.clone();
    fit(&mut thread, move |_: &View, situation: &Situation| {
        count.fetch_add(1, Ordering::Relaxed);
        let first = Plan::default().clear(small);
        if situation.is_futile(&first) { Plan::default().clear(large) } else { first }
    });
    assert_eq!(state(&thread, large), PartState::Cleared);
    // The first plan, the second, the second in vain, and the second known to be futile.
    assert_eq!(asked.load(Ordering::Relaxed), 4);
}

#[test]
fn a_strategy_that_removes_too_little_cannot_fit() {
    let mut thread = started();
    step(&mut thread, filler(9_000));
    let mut idle = Compactor::new(|_: &View, _: &Situation| Plan::default()).unwrap();
    let error = block_on(idle.fit(&mut thread, Situation::default())).unwrap_err();
    assert!(error.to_string().ends_with("the largest part is tool results, 9,000 tokens"));
}

#[test]
fn a_compactor_shows_in_debug_output_whether_it_has_a_summarizer() {
    let shown = format!("{:?}", asking(&narrator(window(10_000))));
    assert!(shown.contains("strategy: Strategy, summarizer: Some(Summarizer)"), "{shown}");
}
