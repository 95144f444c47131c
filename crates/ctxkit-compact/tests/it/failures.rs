//! Summaries that fail, and the wait that follows.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use ctxkit_compact::{
    Backoff, CompactError, Compactor, Plan, Reason, Situation, Span, Summarizer, Summary,
    SummaryError, Warning,
};
use ctxkit_core::{LlmError, Reasoning, Reply, Stop, ToolCall, Usage, async_trait};
use ctxkit_providers::Dialect;
use ctxkit_testkit::Scripted;
use ctxkit_thread::{Thread, View};
use futures::{FutureExt as _, executor::block_on};

use crate::fixture::*;

/// A thread above 70%, and below the hard limit.
fn due() -> Thread {
    let mut thread = started();
    step(&mut thread, marked("OLDEST", 100));
    talk(&mut thread, 14, 500);
    thread
}

/// Checks that this answer is reported as `error` and changes nothing, by hand or not.
#[track_caller]
fn is_refused(answer: Result<Reply, LlmError>, error: SummaryError) {
    let (mut thread, llm) = (due(), always(window(10_000), answer));
    let before = (thread.position(), request(&thread));
    let done = fit_by(&mut thread, &mut asking(&llm));
    assert_eq!(
        (done.actions, done.warnings),
        (vec![], vec![Warning::SummaryFailed(error.clone())])
    );
    assert!(llm.requests().len() <= 3);
    let by_hand = block_on(asking(&llm).summarize(&mut thread, None));
    assert_eq!(by_hand, Err(CompactError::Summary(error)));
    assert!((thread.position(), request(&thread)) == before);
}

#[test]
fn a_reply_without_a_narrative_changes_nothing() {
    let thought = Reasoning::new(other(window(100)).id, "Let me think.");
    for reply in [Reply::new([""]), Reply::new([" \n\t"]), Reply::new([thought])] {
        is_refused(Ok(reply), SummaryError::Empty);
    }
    is_refused(Ok(Reply::new([ToolCall::new("a", "read", "{}")])), SummaryError::ToolCall);
}

#[test]
fn a_narrative_that_was_cut_off_is_never_installed_however_the_provider_says_so() {
    let bodies = [
        ("anthropic", r#"{"content":[{"type":"text","text":"We"}],"stop_reason":"max_tokens"}"#),
        ("openai-chat", r#"{"choices":[{"message":{"content":"We"},"finish_reason":"length"}]}"#),
        (
            "openai",
            r#"{"status":"incomplete","incomplete_details":{"reason":"max_output_tokens"},
                "output":[{"type":"message","content":[{"type":"output_text","text":"We"}]}]}"#,
        ),
        (
            "gemini",
            r#"{"candidates":[{"content":{"parts":[{"text":"We"}]},"finishReason":"MAX_TOKENS"}]}"#,
        ),
        ("ollama", r#"{"message":{"content":"We"},"done":true,"done_reason":"length"}"#),
    ];
    for (dialect, body) in bodies {
        let dialect: Dialect = dialect.parse().unwrap();
        let reply = dialect.decode_reply(body.as_bytes(), &other(window(100)).id).unwrap();
        is_refused(Ok(reply), SummaryError::CutOff);
    }
    is_refused(Ok(Reply::new(["I cannot."]).with_stop(Stop::Refusal)), SummaryError::CutOff);
}

#[test]
fn a_call_that_fails_is_reported_and_a_later_try_sees_the_whole_history() {
    let busy = LlmError::RateLimited { message: "429".into(), retry_after: None };
    for error in [busy, LlmError::unavailable("timeout"), LlmError::unavailable("broke at: We")] {
        is_refused(Err(error.clone()), SummaryError::Llm(error.clone()));

        let llm = Scripted::from_results(window(10_000), [Err(error), Ok(Reply::new([STORY]))]);
        let (mut thread, mut compactor) = (due(), asking(&llm));
        (0..4).for_each(|_| _ = fit_by(&mut thread, &mut compactor));
        let [first, second] = &llm.requests()[..] else { panic!("not two calls") };
        assert!(first == second && text(second).contains("OLDEST"));
        assert!(summary(&thread).contains(STORY));
    }
}

#[test]
fn a_summary_that_is_no_smaller_with_its_wrapper_is_refused() {
    for narrative in [600, 490] {
        let mut thread = started();
        let old = talk(&mut thread, 1, 500)[0];
        talk(&mut thread, 1, 500);
        let position = thread.position();
        let summarizer = Arc::new(Fixed(filler(narrative)));
        let plan = Plan::default().summarize(Summary::through(old));
        let strategy = move |_: &View, _: &Situation| plan.clone();
        let mut compactor = Compactor::new(strategy).unwrap().with_summarizer(summarizer);

        let warnings = fit_by(&mut thread, &mut compactor).warnings;
        assert_eq!(warnings, [Warning::SummaryFailed(SummaryError::NoSmaller)]);
        let by_hand = block_on(compactor.summarize(&mut thread, None));
        assert_eq!(by_hand, Err(CompactError::Summary(SummaryError::NoSmaller)));
        assert_eq!(thread.position(), position);
    }
}

struct Fixed(String);

#[async_trait]
impl Summarizer for Fixed {
    async fn summarize(&self, _: &Span, _: &mut Usage) -> Result<String, SummaryError> {
        Ok(self.0.clone())
    }
}

#[test]
fn a_blank_narrative_from_ones_own_summarizer_is_refused() {
    let mut compactor = Compactor::default().with_summarizer(Fixed(" ".into()));
    let warnings = fit_by(&mut due(), &mut compactor).warnings;
    assert_eq!(warnings[0].to_string(), "no summary was made: the reply was empty");
}

#[test]
fn what_a_failed_summary_cost_is_reported() {
    let llm = always(window(10_000), Ok(Reply::new([""]).with_usage(Usage::new(6_000, 1))));
    let mut compactor = asking(&llm);
    assert_eq!(fit_by(&mut due(), &mut compactor).usage, Usage::new(6_000, 1));
    block_on(compactor.summarize(&mut due(), None)).unwrap_err();
    assert_eq!(compactor.usage(), Usage::new(12_000, 2));
}

#[test]
fn the_wait_doubles_from_2_requests_to_64_and_can_be_carried_as_json() {
    let (mut thread, llm) = (due(), always(window(10_000), Err(LlmError::unavailable("down"))));
    let mut stored = "{}".to_owned();
    let mut tries = Vec::new();
    for request in 0..200 {
        let mut compactor = asking(&llm).with_backoff(serde_json::from_str(&stored).unwrap());
        let done = block_on(compactor.fit(&mut thread, Situation::default())).unwrap();
        tries.extend(done.warnings.first().map(|_| request));
        stored = serde_json::to_string(&compactor.backoff()).unwrap();
    }
    let waits: Vec<_> = tries.windows(2).map(|pair| pair[1] - pair[0] - 1).collect();
    assert_eq!(waits, [2, 4, 8, 16, 32, 64, 64]);
    assert_eq!(llm.requests().len(), tries.len());
}

#[test]
fn a_summary_by_hand_does_not_wait_and_its_success_ends_the_wait() {
    let answers = [Err(LlmError::unavailable("down")), Ok(Reply::new([STORY]))];
    let mut compactor = asking(&Scripted::from_results(window(10_000), answers));
    let mut thread = due();
    fit_by(&mut thread, &mut compactor);
    assert_ne!(compactor.backoff(), Backoff::default());
    block_on(compactor.summarize(&mut thread, None)).unwrap();
    assert_eq!(compactor.backoff(), Backoff::default());
}

#[test]
fn while_the_model_is_down_a_digest_keeps_the_request_within_the_hard_limit() {
    let llm = always(window(10_000), Err(LlmError::unavailable("down")));
    let (mut thread, mut compactor) = (due(), asking(&llm));
    fit_by(&mut thread, &mut compactor);
    talk(&mut thread, 6, 500);
    let done = fit_by(&mut thread, &mut compactor);
    let last = done.actions.last().unwrap();
    assert!(last.is_digest && last.reason == Reason::HardLimit);
    assert_eq!(llm.requests().len(), 1);
    assert_ne!(compactor.backoff(), Backoff::default());
}

#[test]
fn a_span_too_small_to_summarize_is_no_failure_of_the_model() {
    let mut thread = started();
    let plan = Plan::default().summarize(Summary::through(step(&mut thread, "ok").entry()));
    let compactor = Compactor::new(move |_: &View, _: &Situation| plan.clone()).unwrap();
    let mut compactor = compactor.with_summarizer(Fixed(STORY.into()));
    assert_eq!(fit_by(&mut thread, &mut compactor), Default::default());
    assert_eq!(compactor.backoff(), Backoff::default());
}

/// Never answers.
#[derive(Default)]
struct Silent(AtomicBool);

#[async_trait]
impl Summarizer for Silent {
    async fn summarize(&self, _: &Span, _: &mut Usage) -> Result<String, SummaryError> {
        self.0.store(true, Ordering::Relaxed);
        std::future::pending().await
    }
}

#[test]
fn a_future_that_is_dropped_leaves_whole_plans_only() {
    fn sent<T: Send>(future: T) -> T {
        future
    }
    let mut thread = started();
    let results = steps(&mut thread, 22, 350);
    talk(&mut thread, 1, 300);
    let silent = Arc::new(Silent::default());
    let mut compactor = Compactor::default().with_summarizer(silent.clone());
    let position = thread.position();

    assert!(sent(compactor.fit(&mut thread, Situation::default())).now_or_never().is_none());
    let plan = Plan::default().clear(results[9]).summarize(Summary::through(results[5].entry()));
    assert!(sent(compactor.apply(&mut thread, &plan)).now_or_never().is_none());
    assert!(sent(compactor.summarize(&mut thread, None)).now_or_never().is_none());

    assert!(silent.0.load(Ordering::Relaxed));
    assert_eq!((thread.position(), cleared(&thread, &results)), (position + 1, 3));
    assert_eq!(request(&reloaded(&thread)), request(&thread));
    assert!(fit_by(&mut thread, &mut Compactor::default()).actions[0].is_summary());
}
