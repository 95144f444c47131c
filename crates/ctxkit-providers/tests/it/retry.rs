//! Asking again. Waits are measured on a paused clock.

use std::time::Duration;

use ctxkit_core::{Delta, Llm, LlmError, Overflow, Reply};
use ctxkit_providers::Retry;
use ctxkit_testkit::{Fault, Scripted};
use futures::StreamExt as _;
use tokio::time::Instant;

use crate::{fixtures::*, mock::*};

fn limited(seconds: u64) -> LlmError {
    let retry_after = Some(Duration::from_secs(seconds));
    LlmError::RateLimited { message: "Slow down".into(), retry_after }
}

/// Whether a reply comes after these errors, after how many attempts, and after how many seconds.
async fn run(errors: Vec<LlmError>) -> (bool, usize, f64) {
    let results = errors.into_iter().map(Err).chain([Ok(Reply::new(["Hi"]))]);
    let (llm, start) = (Scripted::from_results(model(), results), Instant::now());
    let result = Retry::new(llm.clone()).complete(&question()).await;
    (result.is_ok(), llm.requests().len(), start.elapsed().as_secs_f64())
}

#[tokio::test(start_paused = true)]
async fn the_servers_wait_is_honoured() {
    assert_eq!(run(vec![limited(45), limited(120)]).await, (true, 3, 165.0));
}

#[tokio::test(start_paused = true)]
async fn a_wait_above_the_longest_is_left_to_the_caller() {
    assert_eq!(run(vec![limited(121)]).await, (false, 1, 0.0));
}

#[tokio::test(start_paused = true)]
async fn pauses_double_and_attempts_end() {
    let (replied, attempts, seconds) = run(vec![LlmError::unavailable("Down"); 9]).await;
    assert_eq!((replied, attempts), (false, 5));
    assert!((7.5..15.1).contains(&seconds), "{seconds}");
    assert_eq!(run(vec![limited(1); 9]).await, (false, 5, 4.0));
}

#[tokio::test(start_paused = true)]
async fn what_cannot_pass_is_not_tried_again() {
    let stale = LlmError::StaleReasoning("No".into());
    for error in [LlmError::Rejected("No".into()), LlmError::Overflow(Overflow::default()), stale] {
        assert_eq!(run(vec![error]).await, (false, 1, 0.0));
    }
}

#[tokio::test]
async fn every_dialect_gets_its_reply_after_a_rate_limit_and_an_outage() {
    for (dialect, stream) in ways() {
        let (server, pause) = (server(), Duration::from_millis(1));
        let llm =
            Retry::new(builder(dialect, server.url()).build().unwrap()).with_backoff(pause, pause);
        server.inject(Fault::RateLimit(Duration::ZERO));
        server.inject(Fault::Status(503));
        assert_eq!(ask(&llm, &question(), stream).await.unwrap().text(), "Grüße");
        assert_eq!(server.received().len(), 3);
    }
}

#[tokio::test]
async fn a_stream_that_fails_after_it_has_shown_text_starts_again() {
    for &dialect in ctxkit_providers::Dialect::ALL {
        let (server, pause) = (server(), Duration::from_millis(1));
        let llm =
            Retry::new(builder(dialect, server.url()).build().unwrap()).with_backoff(pause, pause);
        server.inject(Fault::ErrorInside);
        server.inject(Fault::Break);
        assert_eq!(ask(&llm, &question(), true).await.unwrap().text(), "Grüße");
        assert_eq!(server.received().len(), 3);
    }
}

#[tokio::test(start_paused = true)]
async fn a_stream_announces_each_retry_and_then_waits_as_it_said() {
    let llm = Scripted::from_results(model(), [7, 30, 1].map(|seconds| Err(limited(seconds))));
    let (llm, start) = (Retry::new(llm).with_retries(2), Instant::now());
    let items: Vec<_> =
        llm.stream(&question()).map(|it| (start.elapsed().as_secs(), it)).collect().await;
    let retrying = |seconds| {
        Ok(Delta::Retrying { error: limited(seconds), wait: Duration::from_secs(seconds) })
    };
    assert_eq!(items, [(0, retrying(7)), (7, retrying(30)), (37, Err(limited(1)))]);
}
