//! How requests are edited, and how each finds its conversation.

use ctxkit::{Message, Request};
use ctxkit_providers::Dialect;
use ctxkit_proxy::Mode;
use ctxkit_testkit::{Scripted, Server, Strict};
use serde_json::{Value, json};

use crate::rig::{
    self, Agent, DIALECTS, NARRATIVE, Raw, Running, asks_for_summary, extends, mentions,
};

fn steps(llm: &Scripted) -> Vec<Request> {
    llm.requests().into_iter().filter(|request| !asks_for_summary(request)).collect()
}

fn last(llm: &Scripted) -> Request {
    steps(llm).pop().unwrap()
}

/// An agent whose history is far larger than the window, and all that it talks to.
async fn long_run(mode: Mode) -> (Agent, Running, Scripted, Server) {
    let llm = rig::scripted();
    let (provider, mut agent) = (rig::provider(&llm), Agent::new(Dialect::Anthropic, "alpha"));
    let proxy = Running::start(rig::builder(provider.url()).mode(mode)).await;
    agent.work(&proxy, 50).await;
    (agent, proxy, llm, provider)
}

#[tokio::test]
async fn a_long_run_stays_valid_and_keeps_its_task_in_every_dialect() {
    for (dialect, streams) in DIALECTS.into_iter().flat_map(|it| [(it, true), (it, false)]) {
        let llm = rig::scripted();
        let provider = rig::provider(&llm).with_key("sk-first-key");
        let proxy = Running::start(rig::builder(provider.url())).await;
        Agent { streams, ..Agent::new(dialect, "alpha") }.work(&proxy, 50).await;

        assert_eq!(provider.violations(), [], "{dialect}");
        assert!(steps(&llm).iter().all(|it| mentions(it, "Read every log of alpha.")), "{dialect}");
        assert!(mentions(&last(&llm), NARRATIVE), "{dialect}");
        let report = proxy.proxy.report().await;
        assert_eq!((report.conversations.len(), report.totals.requests), (1, 50), "{dialect}");
        assert!(!report.totals.summaries.tokens.is_zero(), "{dialect}");
    }
}

#[tokio::test]
async fn a_summary_is_asked_for_on_top_of_a_request_that_was_really_sent() {
    let (_, _proxy, llm, _provider) = long_run(Mode::Summaries).await;
    let questions: Vec<_> = llm.requests().into_iter().filter(asks_for_summary).collect();
    assert!(!questions.is_empty());
    let blocks =
        |request: &Request| request.messages.iter().map(|it| it.blocks.len()).sum::<usize>();
    for question in questions {
        let is_below =
            |step: &Request| extends(&question, step) && blocks(step) + 1 == blocks(&question);
        assert!(steps(&llm).iter().any(is_below));
    }
}

#[tokio::test]
async fn a_long_history_that_is_met_for_the_first_time_is_summarized_as_quoted_text() {
    let (agent, _, _, _) = long_run(Mode::Digests).await;
    let llm = rig::scripted();
    let provider = rig::provider(&llm);
    let proxy = Running::start(rig::builder(provider.url())).await;
    agent.ask(&proxy).await;
    assert_eq!(provider.violations(), []);
    assert!(llm.requests()[0].tools.is_empty() && mentions(&last(&llm), NARRATIVE));
}

#[tokio::test]
async fn a_summary_whose_usage_is_not_reported_is_charged_at_an_estimate() {
    let (agent, _, _, _) = long_run(Mode::Digests).await;
    let choice = json!({ "message": { "content": NARRATIVE }, "finish_reason": "stop" });
    let provider = Raw::start(move |_| axum::Json(json!({ "choices": [choice] }))).await;
    let proxy = Running::start(rig::builder(&provider.url)).await;
    Agent { dialect: Dialect::OpenAiChat, ..agent }.ask(&proxy).await;
    assert!(proxy.proxy.totals().summaries.tokens.get() > rig::WINDOW / 2);
}

#[tokio::test]
async fn digests_cost_no_extra_request() {
    let (_, proxy, llm, provider) = long_run(Mode::Digests).await;
    assert_eq!((llm.requests().len(), provider.violations()), (50, vec![]));
    let report = proxy.proxy.report().await;
    assert!(report.conversations[0].requests.iter().any(|request| request.is_summarized));
}

#[tokio::test]
async fn a_retry_sends_the_same_request() {
    let (agent, proxy, llm, _provider) = long_run(Mode::Digests).await;
    agent.ask(&proxy).await;
    let first = last(&llm);
    agent.ask(&proxy).await;
    assert_eq!(last(&llm), first);
    assert_eq!(proxy.proxy.report().await.conversations.len(), 1);
}

#[tokio::test]
async fn forks_and_side_requests_do_not_change_what_the_main_line_sends() {
    let (mut alone, proxy, llm, _provider) = long_run(Mode::Digests).await;
    alone.ask(&proxy).await;
    alone.work(&proxy, 1).await;
    let expected = last(&llm);

    let (mut main, proxy, llm, provider) = long_run(Mode::Digests).await;
    main.ask(&proxy).await;
    let mut side = Agent { tools: vec!["read", "title"], ..main.clone() };
    side.say(&"Give this conversation a title. ".repeat(300));
    side.ask(&proxy).await;
    let mut fork = main.clone();
    fork.history.truncate(main.history.len() - 4);
    fork.say("Try another way.");
    fork.work(&proxy, 20).await;
    Agent::new(Dialect::Anthropic, "subagent").work(&proxy, 3).await;
    main.work(&proxy, 1).await;

    assert_eq!((last(&llm), provider.violations()), (expected, vec![]));
    assert_eq!(proxy.proxy.report().await.conversations.len(), 4);
}

#[tokio::test]
async fn a_fork_starts_with_the_summary_of_its_source() {
    let (mut fork, proxy, llm, _provider) = long_run(Mode::Summaries).await;
    fork.history.truncate(fork.history.len() - 4);
    fork.say("Try another way.");
    fork.ask(&proxy).await;
    assert!(mentions(&last(&llm), NARRATIVE));
    assert!(llm.requests().iter().all(|request| !request.tools.is_empty()), "none was quoted anew");
}

#[tokio::test]
async fn a_client_may_rewrite_its_own_history() {
    let (mut agent, proxy, llm, provider) = long_run(Mode::Summaries).await;
    agent.history.drain(1..41);
    agent.history[0] = Message::user("Go on with the logs of beta.");
    agent.work(&proxy, 5).await;
    assert_eq!(provider.violations(), []);
    assert!(mentions(&last(&llm), "logs of beta") && !mentions(&last(&llm), "every log of alpha"));
}

#[tokio::test]
async fn a_last_line_that_the_client_drops_does_not_start_a_new_conversation() {
    let (mut agent, proxy, _, _provider) = long_run(Mode::Digests).await;
    agent.dialect = Dialect::OpenAiChat;
    for minute in 0..4 {
        agent.say(&format!("It is 12:0{minute}."));
        agent.work(&proxy, 1).await;
        agent.history.remove(agent.history.len() - 3);
    }
    assert_eq!(proxy.proxy.report().await.conversations[0].totals.requests, 4);
}

#[tokio::test]
async fn one_caller_never_gets_the_summary_of_another() {
    let (agent, proxy, _, provider) = long_run(Mode::Summaries).await;
    let before = provider.received().len();
    Agent { key: "sk-second-key".into(), ..agent }.ask(&proxy).await;
    let received = provider.received().split_off(before);
    let first = received.iter().find(|it| it.header("x-api-key") == Some("sk-second-key"));
    assert!(!first.unwrap().body.to_string().contains(NARRATIVE));
    assert_eq!(proxy.proxy.report().await.conversations.len(), 2);
}

#[tokio::test]
async fn the_client_never_sees_an_overflow_that_can_be_mended() {
    for (dialect, streams) in DIALECTS.into_iter().flat_map(|it| [(it, true), (it, false)]) {
        let provider = Server::start(Strict::new(rig::scripted())).unwrap();
        let proxy = Running::start(rig::builder(provider.url()).window(100_000)).await;
        Agent { streams, ..Agent::new(dialect, "alpha") }.work(&proxy, 25).await;
        let report = proxy.proxy.report().await;
        assert!(report.conversations[0].requests.iter().any(|it| it.is_refused), "{dialect}");
    }
}

#[tokio::test]
async fn a_counting_route_counts_the_managed_request_and_changes_nothing() {
    let llm = rig::scripted();
    let provider = rig::provider(&llm);
    let proxy = Running::start(rig::builder(provider.url()).mode(Mode::Digests)).await;
    for (dialect, path) in [
        (Dialect::Anthropic, "/v1/messages/count_tokens"),
        (Dialect::OpenAiResponses, "/v1/responses/input_tokens"),
        (Dialect::Gemini, "/v1beta/models/model:countTokens"),
    ] {
        let mut agent = Agent::new(dialect, "alpha");
        agent.work(&proxy, 25).await;
        let (report, mut body) = (proxy.proxy.report().await, agent.body());
        if dialect == Dialect::Gemini {
            body = format!(r#"{{"generateContentRequest": {body}}}"#);
        }
        let response = agent.request(&proxy, path).body(body).send().await.unwrap();
        let counted: Value = response.json().await.unwrap();
        assert_eq!(proxy.proxy.report().await, report);

        let prompt = json!(agent.ask(&proxy).await.usage.unwrap().prompt);
        assert!(
            [&counted["input_tokens"], &counted["totalTokens"]].contains(&&prompt),
            "{counted}"
        );
    }
}

#[tokio::test]
async fn observing_changes_no_request_and_shows_what_would_have_been_removed() {
    let provider = rig::provider(&rig::scripted());
    let proxy =
        Running::start(rig::builder(provider.url()).window(3_000).mode(Mode::Observe)).await;
    let mut agent = Agent::new(Dialect::Anthropic, "alpha");
    for _ in 0..10 {
        let body: Value = serde_json::from_str(&agent.body()).unwrap();
        agent.work(&proxy, 1).await;
        assert_eq!(provider.received().last().unwrap().body, body);
    }
    let report = proxy.proxy.report().await;
    assert_eq!(provider.received().len(), 10);
    assert!(report.conversations[0].requests[9].removed.get() > 2_000);
    assert_ne!(report.totals.cost, report.totals.cost_without);
}

#[tokio::test]
async fn a_run_from_which_nothing_is_removed_claims_no_saving() {
    let provider = rig::provider(&rig::scripted());
    let proxy = Running::start(rig::builder(provider.url())).await;
    Agent::new(Dialect::Anthropic, "alpha").work(&proxy, 4).await;
    let totals = proxy.proxy.totals();
    assert!(!totals.cost.tokens.is_zero());
    assert_eq!(totals.cost, totals.cost_without);
}

#[tokio::test]
async fn a_run_that_repeats_an_earlier_one_keeps_a_state_of_its_own() {
    let (agent, proxy, _llm, _provider) = long_run(Mode::Summaries).await;
    for len in (1..).step_by(2).take(45) {
        Agent { history: agent.history[..len].to_vec(), ..agent.clone() }.ask(&proxy).await;
    }
    let report = proxy.proxy.report().await;
    let requests: Vec<_> = report.conversations.iter().map(|it| it.totals.requests).collect();
    assert_eq!(requests, [45, 50]);
}

#[tokio::test]
async fn a_summary_of_quoted_text_keeps_to_a_window_that_was_learnt() {
    let (agent, _, _, _) = long_run(Mode::Digests).await;
    let provider = rig::provider(&rig::scripted());
    let proxy = Running::start(rig::builder(provider.url()).window(1_000_000)).await;
    agent.ask(&proxy).await;
    assert_eq!(provider.violations().len(), 1, "only the request that showed the window");
}

#[tokio::test]
async fn an_upstream_that_does_not_answer_is_told_of() {
    let provider = rig::provider(&rig::scripted());
    let proxy = Running::start(rig::builder(provider.url())).await;
    drop(provider);
    let agent = Agent::new(Dialect::Anthropic, "alpha");
    let response = agent.request(&proxy, agent.path()).body(agent.body()).send().await.unwrap();
    assert_eq!(response.status(), 502);
    assert!(proxy.proxy.notices()[0].contains("did not answer"));
}
