use ctxkit_compact::{CompactError, Compactor, ModelSummarizer, Plan, Policy, Situation};
use ctxkit_core::{
    Limits, LlmError, Message, Model, O200k, Prices, Reply, Stop, TokenCounter, Usage,
};
use ctxkit_replay::{
    CachedSummarizer, Contender, KeepLastResults, Replay, Run, Score, SlidingWindow, SummarizeOnly,
};
use ctxkit_testkit::Scripted;
use ctxkit_thread::{Rule, Source, ThreadError, View};
use futures::executor::block_on;
use serde_json::json;

use crate::samples::{call, contender, play, reading, result, window};

fn score(tokens: u64, messages: Vec<Message>, contender: &Contender) -> Score {
    play(&window(tokens), &Run::from_messages(messages), contender).1.total.score
}

#[test]
fn what_a_request_shares_with_the_last_is_priced_as_cached() {
    let run = Run::from_messages(reading(3));
    let (frames, _) = play(&window(8_000), &run, &contender("off", Policy::off()));
    let [before, now] = [1, 2].map(|index| O200k.request(frames[index].request.as_ref().unwrap()));
    let score = frames[2].measure.score;
    assert_eq!((score.tokens, score.cached, score.rewrites), (now, before, 0));
    assert_eq!(score.cost, before.scale(0.1) + (now - before).scale(1.25));
}

#[test]
fn a_request_that_cannot_fit_is_counted_and_priced_and_the_replay_goes_on() {
    let off = contender("off", Policy::off());
    let (small, large) = (score(1_000, reading(10), &off), score(8_000, reading(10), &off));
    assert_eq!((small.requests, small.cannot_fit, large.cannot_fit), (10, 6, 0));
    assert_eq!(small.cost, large.cost);
}

/// A file is read, something else is done, and then the file is edited twice.
fn editing(edit: &str) -> Vec<Message> {
    let file =
        format!("1\tlet total = price * count + tax - discount;\n{}", "and so on ".repeat(50));
    let mut messages = vec!["Fix the sum".into(), call("a", "{}"), result("a", &file)];
    for (id, arguments) in [("b", "{}"), ("c", edit), ("d", edit)] {
        messages.extend([call(id, arguments), result(id, "ok")]);
    }
    messages
}

#[test]
fn an_edit_whose_old_text_has_left_is_a_reread() {
    let old = "let total = price * count + tax - discount;";
    for edit in [
        json!({"path": "sum.rs", "old_string": old, "new_string": "let total = 0;"}),
        json!({"input": format!("*** Begin Patch\n*** Update File: sum.rs\n@@\n-{old}\n+0\n*** End Patch")}),
    ] {
        let messages = editing(&edit.to_string());
        let kept = score(8_000, messages.clone(), &contender("off", Policy::off()));
        let cleared = score(8_000, messages, &contender("keep", KeepLastResults::new(1)));
        assert_eq!((kept.edits, kept.rereads, kept.reread_cost.get()), (2, 0, 0));
        assert_eq!((cleared.edits, cleared.rereads), (2, 1));
    }
}

#[test]
fn a_reread_costs_a_request_and_its_text_which_later_requests_carry() {
    let edit =
        json!({"old_string": "let total = price * count + tax - discount;", "new_string": ""});
    let messages = editing(&edit.to_string());
    let file = O200k.text(&messages[2].blocks[0].as_result().unwrap().text());
    let keep = contender("keep", KeepLastResults::new(1));
    let (frames, _) = play(&window(8_000), &Run::from_messages(messages), &keep);
    let [first, next] = [2, 3].map(|index| frames[index].measure.score);
    assert_eq!(first.reread_cost, first.tokens.scale(0.1) + file.scale(1.25) + 500.into());
    assert_eq!((next.rewrites, next.reread_cost), (0, file.scale(0.1)));
    let request = next.cached.scale(0.1) + (next.tokens - next.cached).scale(1.25);
    assert_eq!(next.cost, request + next.reread_cost);
}

#[test]
fn a_request_above_a_price_tier_pays_its_factor() {
    let run = Run::from_messages(reading(6));
    let costs = |prices| {
        let replay = Replay::new(Model::from(Limits::new(8_000).unwrap()).with_prices(prices));
        let (frames, _) = play(&replay, &run, &contender("off", Policy::off()));
        [1, 5].map(|index| frames[index].measure.score.cost.get())
    };
    let [small, large] = costs(Prices::default());
    assert_eq!(costs(Prices::default().with_tier(500, 5.0)), [small, 5 * large]);
}

#[test]
fn pauses_expire_the_cache_only_when_asked() {
    let says = |role: &str, minute: u64| {
        let metrics = json!({"inputTokens": 9_000});
        json!({"role": role, "content": "Hi", "ts": minute * 60_000, "metrics": metrics})
    };
    let turns = [0, 1, 30].map(|minute| [says("user", minute), says("assistant", minute)]);
    let run = Run::parse(json!(turns.as_flattened()).to_string()).unwrap();
    let warm = |replay| {
        let (frames, _) = play(&replay, &run, &contender("off", Policy::off()));
        // The recorded usage is far above this window, and is ignored.
        assert!(frames.iter().all(|frame| frame.request.is_ok()));
        frames.iter().map(|frame| !frame.measure.score.cached.is_zero()).collect::<Vec<_>>()
    };
    assert_eq!(warm(window(1_000)), [false, true, true]);
    assert_eq!(warm(window(1_000).with_pauses()), [false, true, false]);
}

#[test]
fn a_sliding_window_rewrites_at_every_step_once_it_is_full() {
    let score = score(2_000, reading(30), &contender("sliding", SlidingWindow::default()));
    assert!((1_200..=1_400).contains(&score.peak.get()), "{score:?}");
    assert_eq!((score.rewrites, score.violations(), score.summaries), (23, 0, 0));
}

#[test]
fn keeping_the_last_results_keeps_just_so_many() {
    let run = Run::from_messages(reading(10));
    let (frames, _) = play(&window(8_000), &run, &contender("keep", KeepLastResults::new(3)));
    let results = |index: usize| frames[index].measure.by_source[Source::Results].get();
    assert_eq!(results(9), 3 * results(1));
}

#[test]
fn a_digest_is_priced_as_the_summary_that_it_stands_for() {
    let run = Run::from_messages(reading(12));
    let (frames, outcome) = play(&window(3_000), &run, &contender("s", SummarizeOnly::default()));
    let at = frames.iter().position(|frame| frame.measure.score.summaries == 1).unwrap();
    let (last, total) = (frames[at - 1].measure.score.tokens, outcome.total.score);
    assert_eq!(total.summary_cost.get(), last.scale(0.1).get() + 300 * 5);
    assert_eq!((total.summaries, total.rewrites, total.clears), (1, 1, 0));
    assert!(frames[at].request.as_ref().unwrap().messages[0].text().contains("file0"));
}

#[test]
fn an_invalid_plan_stops_the_replay_with_its_rule() {
    let reckless = |view: &View, _: &Situation| Plan::default().drop(view.items()[0].id());
    let (run, contenders) = (Run::from_messages(reading(2)), [contender("reckless", reckless)]);
    let error = block_on(window(8_000).score("run", &run, &contenders)).unwrap_err();
    assert!(error.to_string().starts_with("policy `reckless`, request 1: "));
    assert!(matches!(
        error.cause,
        CompactError::InvalidPlan(ThreadError::Refused { rule: Rule::LatestMessage, .. })
    ));
}

/// The score with summaries by a model that gives `reply` once.
fn summarized(reply: Result<Reply, LlmError>, name: &str, folder: &tempfile::TempDir) -> Score {
    let llm = Scripted::from_results(Limits::new(32_000).unwrap(), [reply]);
    let cached = CachedSummarizer::new(ModelSummarizer::new(llm), name, folder.path()).unwrap();
    let compactor = Compactor::new(SummarizeOnly::default()).unwrap().with_summarizer(cached);
    score(3_000, reading(11), &Contender::new("model", compactor))
}

#[test]
fn kept_summaries_repeat_a_replay_without_the_model() {
    let (folder, down) = (tempfile::tempdir().unwrap(), || Err(LlmError::unavailable("down")));
    assert_eq!(summarized(down(), "a", &folder).failed_summaries, 1);

    let reply = Reply::new(["It read files."]).with_usage(Usage::new(1_000, 10));
    let first = summarized(Ok(reply.clone()), "a", &folder);
    assert_eq!((first.summaries, first.summary_cost.get()), (1, 1_050));
    assert_eq!(summarized(down(), "a", &folder), first);

    let cut_off = summarized(Ok(reply.clone().with_stop(Stop::Length)), "b", &folder);
    assert_eq!((cut_off.failed_summaries, cut_off.summary_cost.get()), (1, 1_050));
    assert_eq!(summarized(Ok(reply), "b", &folder), cut_off);
}

const _: fn() = || {
    fn is_send(_: impl Send) {}
    is_send(window(8_000).score("run", &Run::default(), &[]));
};
