//! `Agent` on a real llama.cpp server at `CTXKIT_MODEL_URL`, started with a window of 2,048 tokens.
//!
//! The model is small. It calls `get_weather` when asked for the weather, and then answers.

#![allow(clippy::expect_used, clippy::print_stdout, clippy::unwrap_used)]

use std::sync::{Arc, OnceLock};

use ctxkit::{
    Agent, AgentBuilder, AgentEvent, LlmError, Overview, Policy, Progress, Share, Tokens, ToolSpec,
    Usage, compact::CompactWording, subagents::Outcome, thread::Change,
};
use ctxkit_providers::{Client, Dialect, Retry};
use serde_json::{Value, json};

use crate::agent::fixture::{Log, tool_of};

/// The server has one slot, whose cache another test's request would replace.
static SLOT: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

/// An agent whose tool reports so many readings, of about five tokens each.
fn forecaster(window: u64, readings: usize, events: &Log<AgentEvent>) -> AgentBuilder {
    let url = std::env::var("CTXKIT_MODEL_URL").expect("CTXKIT_MODEL_URL is not set");
    let llm = Client::builder(Dialect::OpenAiChat, "local").base_url(url).window(window);
    let llm = llm.fields(json!({ "temperature": 0 })).build().unwrap();
    let city = json!({ "city": { "type": "string" } });
    let schema = json!({ "type": "object", "properties": city, "required": ["city"] });
    let spec = ToolSpec::new("get_weather", "Get the weather in a city", schema);
    let weather = tool_of(spec, move |arguments, _| {
        let arguments: Value = serde_json::from_str(&arguments).unwrap_or_default();
        std::future::ready(forecast(arguments["city"].as_str().unwrap_or("town"), readings))
    });
    let builder =
        Agent::builder(Retry::new(llm)).system("Answer in one short sentence.").tool(weather);
    builder.max_steps(40).on_event(events.observer())
}

fn forecast(city: &str, readings: usize) -> String {
    let log: String = (0..readings).map(|n| format!(" {}", 1_000 + n * 37 % 9_000)).collect();
    format!("Station log:{log}\nIt is sunny in {city}.")
}

fn question(city: &str) -> String {
    format!("What is the weather in {city}?")
}

/// Each request that was answered, with what the server reported for it.
fn exchanges(events: &Log<AgentEvent>) -> Vec<(Overview, Usage)> {
    let (mut exchanges, mut sent) = (Vec::new(), None);
    for event in events.all() {
        match event.progress {
            Progress::Prepared(overview) => sent = Some(*overview),
            Progress::Replied(reply) => {
                exchanges.push((sent.take().unwrap(), reply.usage.unwrap()))
            }
            _ => {}
        }
    }
    exchanges
}

/// What the last exchange held, and all that left the view on the way.
fn length(exchanges: &[(Overview, Usage)]) -> u64 {
    let actions = exchanges.iter().flat_map(|(overview, _)| &overview.actions);
    let removed: Tokens = actions.map(|action| action.before - action.after).sum();
    (exchanges.last().unwrap().1.total() + removed).get()
}

/// What the user says after an answer, until the run is `enough` tokens long. After a summary this
/// model tends to guess the weather instead of calling, so the user then pastes the forecast.
fn follow_up(events: &Log<AgentEvent>, enough: u64) -> Option<String> {
    let cities = ["Paris", "Rome", "Berlin", "Madrid", "London", "Vienna", "Oslo", "Tokyo"];
    let asked = events.labels("Said").len();
    let city = cities[asked % cities.len()];
    let is_guessing = events.labels("Calling").len() < asked;
    let pasted = if is_guessing { forecast(city, 48) + "\n" } else { String::new() };
    (length(&exchanges(events)) < enough).then(|| pasted + &question(city))
}

#[tokio::test]
#[ignore = "needs a llama.cpp server at CTXKIT_MODEL_URL"]
async fn a_run_of_three_windows_is_cleared_summarized_by_the_model_and_finishes() {
    const WINDOW: u64 = 1_024;
    let _slot = SLOT.lock().await;
    let (events, handle) = (Log::new(), Arc::new(OnceLock::<ctxkit::Handle>::new()));
    // The model ends its turn after each result, so messages said mid-turn keep the run going.
    let (seen, user) = (events.clone(), handle.clone());
    let ask_on = move |event: &AgentEvent| {
        if matches!(&event.progress, Progress::Replied(reply) if reply.calls().count() == 0)
            && let Some(message) = follow_up(&seen, 3 * WINDOW)
        {
            user.get().unwrap().say(message);
        }
    };
    let policy = Policy::default().keep_recent(0).without_cap().summary_share(Share::percent(15));
    // Given the default question, a model this small writes on until it is cut off.
    let mut wording = CompactWording::default();
    wording.summarize = "In one short sentence, which cities have I asked about so far?".into();
    wording.summarize_tools = "Call no tool.".into();
    let builder = forecaster(WINDOW, 48, &events).strategy(policy).wording(wording);
    let mut agent = builder.on_event(ask_on).build().unwrap();
    handle.set(agent.handle()).unwrap();
    let report = agent.run(question("Paris")).await.unwrap();

    let exchanges = exchanges(&events);
    for (overview, usage) in &exchanges {
        overview.actions.iter().for_each(|action| println!("  {action}"));
        overview.warnings.iter().for_each(|warning| println!("  {warning}"));
        println!("{} tokens sent, {} foreseen", usage.prompt, overview.size);
        assert!(usage.total().get() <= WINDOW);
    }
    println!("{} tokens in all; the last answer: {}", length(&exchanges), report.text);
    let mut actions = exchanges.iter().flat_map(|(overview, _)| &overview.actions);
    let mut changes = actions.clone().flat_map(|action| action.changes.iter());
    assert!(changes.any(|change| matches!(change, Change::Clear { .. })));
    assert!(actions.any(|action| action.is_summary() && !action.is_digest));
    assert!(report.outcome == Outcome::Done && length(&exchanges) >= 3 * WINDOW);
}

#[tokio::test]
#[ignore = "needs a llama.cpp server at CTXKIT_MODEL_URL"]
async fn a_run_recovers_from_a_real_overflow_when_the_window_was_declared_too_large() {
    let _slot = SLOT.lock().await;
    let events = Log::new();
    let mut agent = forecaster(100_000, 600, &events).build().unwrap();
    let report = agent.run(question("Paris")).await.unwrap();

    let refusals = events.all().into_iter().filter_map(|event| match event.progress {
        Progress::Recovering(LlmError::Overflow(overflow)) => Some(overflow.limit),
        _ => None,
    });
    assert_eq!(refusals.collect::<Vec<_>>(), [Some(Tokens::new(2_048))]);
    assert_eq!(agent.conversation().thread().view().limits().window().get(), 2_048);
    assert!(report.outcome == Outcome::Done && report.text.contains("sunny"), "{report:?}");
}

#[tokio::test]
#[ignore = "needs a llama.cpp server at CTXKIT_MODEL_URL"]
async fn between_rewrites_the_server_reads_the_last_request_from_its_cache() {
    let _slot = SLOT.lock().await;
    let events = Log::new();
    let mut agent = forecaster(2_048, 4, &events).build().unwrap();
    for city in ["Paris", "Rome"] {
        agent.run(question(city)).await.unwrap();
    }
    let exchanges = exchanges(&events);
    assert!(exchanges.len() >= 3);
    for [(_, before), (overview, usage)] in exchanges.array_windows() {
        println!("{} of {} cached, {} foreseen", usage.cache_read, usage.prompt, overview.cached);
        assert!(!overview.is_rewrite);
        // The last few tokens of a prompt open the reply, and may be split otherwise next time.
        assert!(usage.cache_read + Tokens::new(8) >= before.prompt, "{before:?} {usage:?}");
    }
}
