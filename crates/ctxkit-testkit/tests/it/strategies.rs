//! `StrategyTest` passes sound strategies, among them those that wrap another, and fails the rest.

use std::{
    collections::HashSet,
    sync::atomic::{AtomicU64, Ordering},
};

use ctxkit_compact::{Action, Adjusted, Plan, Policy, Reason, Reduction, Situation, Strategy};
use ctxkit_core::Share;
use ctxkit_testkit::StrategyTest;
use ctxkit_thread::{Item, View};
use serde_json::json;

const STALE: Reason = Reason::Other(std::borrow::Cow::Borrowed("the file was opened again"));

/// Clears a result of `open` once the same file has been opened again.
fn stale_files(view: &View, _: &Situation) -> Plan {
    let exchanges: Vec<_> = view.seen().iter().flat_map(Item::exchanges).collect();
    let mut opened = HashSet::new();
    let stale = exchanges.into_iter().rev().filter(|(call, _)| {
        let call = call.original().as_call().unwrap();
        &*call.name == "open" && !opened.insert(call.arguments.clone())
    });
    stale.fold(Plan::because(STALE), |plan, (_, result)| plan.clear(result.id()))
}

fn stale_files_or(policy: Policy) -> impl Strategy {
    Adjusted::new(policy, |view, plan| match plan.is_empty() {
        true => stale_files(view, &Situation::default()),
        false => plan,
    })
}

fn opening(strategy: impl Strategy + 'static) -> StrategyTest {
    StrategyTest::new(strategy).tool("open", ["a", "b", "c"].map(|path| json!({ "path": path })))
}

fn failure(test: StrategyTest) -> String {
    test.run().unwrap_err().to_string()
}

#[test]
fn a_rule_meets_its_own_tool_with_repeated_paths() {
    let actions = opening(stale_files).run().unwrap();
    assert!(actions.len() > 100 && actions.iter().all(|action| action.reason == STALE));
}

#[test]
fn a_rule_that_never_acts_fails() {
    let failure = failure(StrategyTest::new(stale_files));
    assert!(failure.ends_with("it changed nothing in 8 sessions that called `read`"), "{failure}");
}

#[test]
fn a_fallback_does_not_hide_a_rule_that_never_acts() {
    let on_default = StrategyTest::new(stale_files_or(Policy::default()));
    assert!(failure(on_default).contains("only what the default policy does"));
    let on_lean = StrategyTest::new(stale_files_or(Policy::lean())).must_act_because(STALE);
    assert!(failure(on_lean).contains("the file was opened again"));
    opening(stale_files_or(Policy::lean())).must_act_because(STALE).must_fit().run().unwrap();
}

#[test]
fn an_overflow_fails_only_a_strategy_that_must_fit() {
    let test = opening(stale_files).tool("test", (0..6).map(|shard| json!({ "shard": shard })));
    test.clone().run().unwrap();
    assert!(failure(test.must_fit()).contains("every request fits"));
}

#[test]
fn a_plan_that_drops_the_latest_message_fails() {
    let reckless = |view: &View, _: &Situation| Plan::default().drop(view.items()[0].id());
    assert!(failure(StrategyTest::new(reckless)).contains("keeps the thread's rules"));
}

#[test]
fn a_strategy_with_hidden_state_fails() {
    let count = AtomicU64::new(0);
    let moody = move |_: &View, _: &Situation| {
        Plan::because(Reason::Other(count.fetch_add(1, Ordering::Relaxed).to_string().into()))
    };
    assert!(failure(StrategyTest::new(moody)).contains("the same view gives the same plan"));
}

#[test]
fn a_wrapped_policy_that_may_not_clear_goes_on_to_summaries() {
    let policy = Policy::default().keep_recent(3);
    assert!(StrategyTest::new(policy.clone()).run().unwrap().iter().any(Action::is_clear));

    let no_clears = |plan: Plan| plan.retain(|it| !matches!(it, Reduction::Clear(_)));
    let adjusted =
        Adjusted::new(policy.summarize_at(Share::percent(75)), move |_, plan| no_clears(plan));
    let actions = StrategyTest::new(adjusted).must_fit().run().unwrap();
    assert!(actions.iter().any(Action::is_summary) && !actions.iter().any(Action::is_clear));
}
