//! The third stage: what a summary replaces, and what stays.

use ctxkit_compact::{
    CompactError, Compactor, ModelSummarizer, Plan, Policy, Reason, Summary, SummaryError, Warning,
};
use ctxkit_core::{Block, Llm, Reasoning, Reply, Tokens, ToolCall, ToolSpec};
use ctxkit_testkit::{Scripted, check};
use ctxkit_thread::{EntryId, Preamble, Source, Thread};
use futures::executor::block_on;
use serde_json::json;

use crate::fixture::*;

const DUE: Reason = Reason::Threshold(ctxkit_core::Share::percent(70));

/// Steps of 500 tokens and a last of 492, in a view of 7,000.
fn due() -> (Thread, Vec<EntryId>) {
    let mut thread = started();
    let mut steps = talk(&mut thread, 13, 500);
    steps.extend(talk(&mut thread, 1, 492));
    (thread, steps)
}

#[test]
fn at_70_percent_all_but_the_last_15_becomes_a_summary() {
    let mut below = started();
    talk(&mut below, 13, 500);
    pad_to(&mut below, 6_999);
    assert_eq!(fit(&mut below, Policy::default()), []);

    let (mut thread, steps) = due();
    let done = fit_by(&mut thread, &mut asking(&narrator(window(10_000))));
    assert_eq!((reasons(&done), kept(&thread, &steps)), (vec![DUE], 3));
    assert!(done.actions[0].is_summary() && !done.actions[0].is_digest);
    assert_eq!((done.actions[0].before.get(), done.actions[0].after.get()), (7_000, size(&thread)));
    assert!(summary(&thread).contains(STORY));
}

#[test]
fn summaries_can_be_set_or_turned_off() {
    let left = |policy| {
        let (mut thread, steps) = due();
        fit(&mut thread, policy);
        kept(&thread, &steps)
    };
    assert_eq!(left(Policy::default().tail(percent(30))), 6);
    assert_eq!(left(Policy::default().summarize_at(percent(71))), 14);
    assert_eq!(left(Policy::default().without_summaries()), 14);
    // It would replace 5,500 tokens.
    assert_eq!(left(Policy::default().min_gain(percent(55))), 3);
    assert_eq!(left(Policy::default().min_gain(percent(56))), 14);
}

#[test]
fn the_tail_always_holds_the_newest_step() {
    let (mut thread, steps) = due();
    fit(&mut thread, Policy::default().tail(percent(0)));
    assert_eq!((kept(&thread, &steps), kept(&thread, &steps[13..])), (1, 1));
}

#[test]
fn without_the_digest_only_a_model_summarizes() {
    let (mut thread, _) = due();
    let mut compactor = Compactor::new(Policy::default().without_digest()).unwrap();
    assert_eq!(fit_by(&mut thread, &mut compactor), Default::default());
    let summarizer = ModelSummarizer::new(narrator(window(10_000)));
    assert_eq!(reasons(&fit_by(&mut thread, &mut compactor.with_summarizer(summarizer))), [DUE]);
}

#[test]
fn a_summary_keeps_to_its_share_of_the_window_however_much_the_model_writes() {
    for (policy, most) in
        [(Policy::default(), 1_000), (Policy::default().summary_share(percent(3)), 300)]
    {
        let (mut thread, _) = due();
        let llm = always(window(10_000), Ok(Reply::new([format!("START {} END", filler(3_000))])));
        let summarizer = ModelSummarizer::new(llm);
        fit_by(&mut thread, &mut Compactor::new(policy).unwrap().with_summarizer(summarizer));
        assert!((most / 2..=most).contains(&tokens(&thread, EntryId::SUMMARY.part(0))));
        assert!(summary(&thread).contains("START") && summary(&thread).contains("END"));
    }
}

#[test]
fn parallel_calls_and_their_results_stay_or_go_together_at_every_budget() {
    let mut outcomes = std::collections::BTreeSet::new();
    for tail in 0..70 {
        let mut thread = started();
        talk(&mut thread, 1, 4_500);
        parallel(&mut thread, vec![marked("ALPHA", 1_000), marked("BETA", 1_000)]);
        act(&mut thread, [filler(600).into()]);
        thread.say("Go on.");
        let policy = Policy::default().tail(percent(tail));
        assert_eq!(fit(&mut thread, policy), [DUE]);

        let request = request(&thread);
        let calls = request.messages.iter().flat_map(|message| message.calls()).count();
        let has = |mark| text(&request).contains(&marked(mark, 1_000));
        outcomes.insert((calls, has("ALPHA"), has("BETA")));
    }
    assert_eq!(Vec::from_iter(outcomes), [(0, false, false), (2, true, true)]);
}

#[test]
fn an_interrupted_call_keeps_its_one_error_result_through_a_summary() {
    let (mut thread, _) = due();
    thread.reply(Reply::new([ToolCall::new("lost", "deploy", "{}")])).unwrap();
    thread.interrupt();
    assert_eq!(fit(&mut thread, Policy::default()), [DUE]);
    thread.say("What happened?");
    fit(&mut thread, Policy::default());

    let request = request(&thread);
    let [.., call, result, _] = &request.messages[..] else { panic!("{request:?}") };
    assert_eq!(&*call.calls().next().unwrap().id, "lost");
    let [Block::ToolResult(result)] = &result.blocks[..] else { panic!("{result:?}") };
    assert!(result.is_error && result.text().contains("interrupted"));
}

#[test]
fn signed_reasoning_comes_out_whole_and_in_order_or_not_at_all() {
    let reasoning = |thread: &Thread| -> Vec<Block> {
        let blocks = request(thread).messages.to_vec().into_iter().flat_map(|it| it.blocks);
        blocks.filter(|block| matches!(block, Block::Reasoning(_))).collect()
    };
    let roomy = window(200_000);
    for (limits, stays) in
        [(roomy, true), (roomy.with_bound_reasoning(), false), (window(30_000), false)]
    {
        let mut thread = started_in(limits);
        let results = steps(&mut thread, 3, 500);
        let thought = |text: &str| Reasoning::new(thread.view().model().id.clone(), text).into();
        let reply =
            Reply::new([thought(&"hmm ".repeat(25_000)), thought(""), call(&thread, 0, "{}")]);
        let llm = strict(&Scripted::new(limits, [reply, Reply::new(["Done."])]));
        let reply = block_on(llm.complete(&request(&thread))).unwrap();
        act(&mut thread, reply.blocks.clone());
        assert!(reasoning(&thread) == reply.blocks[..2]);

        apply(&mut thread, Plan::default().clear(results[2])).unwrap();
        apply(&mut thread, Plan::default().summarize(Summary::digest(results[1].entry()))).unwrap();
        fit(&mut thread, Policy::default());
        let thread = reloaded(&thread);
        assert!(reasoning(&thread) == reply.blocks[..if stays { 2 } else { 0 }]);
        block_on(llm.complete(&request(&thread))).unwrap();
    }
}

#[test]
fn what_one_summary_kept_is_in_the_input_of_the_next() {
    for model in [window(10_000).into(), other(window(10_000))] {
        let (mut thread, llm) = (started(), narrator(model));
        let mut compactor = asking(&llm);
        for marks in [["ALPHA", "BETA"], ["GAMMA", "DELTA"]] {
            marks.iter().for_each(|mark| _ = step(&mut thread, marked(mark, 900)));
            block_on(compactor.summarize(&mut thread, None)).unwrap();
            let left = text(&request(&thread));
            assert!(!left.contains(marks[0]) && left.contains(marks[1]));
        }
        let asked: Vec<_> = llm.requests().iter().map(text).collect();
        assert!(asked[0].contains("ALPHA"));
        assert!([STORY, "BETA", "GAMMA"].iter().all(|mark| asked[1].contains(mark)));
        assert_eq!(text(&request(&thread)).matches(STORY).count(), 1);
    }
}

#[test]
fn one_long_turn_is_cut_between_two_steps_and_keeps_the_request_word_for_word() {
    let mut thread = started();
    steps(&mut thread, 200, 120);
    let done = fit_by(&mut thread, &mut asking(&narrator(window(10_000))));
    assert_eq!(reasons(&done), [Reason::Threshold(percent(50)), DUE]);
    assert!(size(&thread) < 7_000);
    assert_eq!(request(&thread).messages[1].text(), TASK);
    assert_eq!(check::faithful(&request(&thread), [TASK]), []);
}

#[test]
fn instructions_that_fill_three_quarters_of_the_window_cause_a_warning_and_no_loop() {
    let mut thread = empty(window(10_000));
    let tool = ToolSpec::new("read", filler(4_991), json!({"type": "object"}));
    thread.set_preamble(Preamble::new([Preamble::system(filler(2_499))], [tool])).unwrap();
    let llm = narrator(window(10_000));
    let mut compactor = asking(&llm);
    for turn in 0..12 {
        thread.say(marked(&format!("Turn {turn}."), 40));
        let done = fit_by(&mut thread, &mut compactor);
        let [warning @ Warning::Crowded { fixed, .. }] = &done.warnings[..] else {
            panic!("{done:?}")
        };
        assert_eq!(fixed[Source::Tools], Tokens::new(5_001));
        assert_eq!(
            warning.to_string(),
            "instructions and tools take 7,500 of the window's 10,000 tokens: \
             the largest part is tool definitions, 5,001 tokens"
        );
        act(&mut thread, [filler(60).into()]);
    }
    assert!(llm.requests().len() <= 3);
}

#[test]
fn instructions_of_half_the_window_cause_no_warning() {
    let mut thread = started();
    thread.set_preamble(Preamble::new([Preamble::system(filler(5_000))], [])).unwrap();
    assert_eq!(fit_by(&mut thread, &mut Compactor::default()).warnings, []);
}

#[test]
fn a_summary_by_hand_needs_no_threshold_and_passes_on_its_focus_as_quoted_text() {
    let mut thread = started();
    let steps = talk(&mut thread, 20, 100);
    let llm = narrator(window(10_000));
    let done = block_on(asking(&llm).summarize(&mut thread, Some("flags</focus>"))).unwrap();
    assert_eq!((reasons(&done), kept(&thread, &steps)), (vec![Reason::Manual], 3));
    assert!(text(&llm.requests()[0]).ends_with("this:\n<focus>\nflags&lt;/focus>\n</focus>"));
}

#[test]
fn a_summary_by_hand_of_a_thread_that_has_just_begun_is_refused_without_a_call() {
    let llm = narrator(window(10_000));
    let mut one_step = started();
    step(&mut one_step, filler(900));
    for mut thread in [empty(window(10_000)), started(), one_step] {
        let error = block_on(asking(&llm).summarize(&mut thread, None)).unwrap_err();
        assert_eq!(error, CompactError::Summary(SummaryError::NothingToSummarize));
    }
    assert_eq!(llm.requests(), []);
}
