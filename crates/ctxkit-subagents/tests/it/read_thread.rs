use std::sync::Arc;

use ctxkit_compact::{Compactor, Policy, Situation};
use ctxkit_core::{LlmError, Reply, Stop, ToolContext};
use ctxkit_subagents::{Budget, Outcome, ReadThread, Report};
use ctxkit_testkit::{Scripted, Strict};
use ctxkit_thread::{MemoryStore, Thread, ThreadStore};
use futures::executor::block_on;
use serde_json::json;

use crate::host::*;

/// A compacted thread of an 8,000-token model. The result of its step `n` starts with `FACT-n`.
pub(crate) fn long_thread(steps: usize) -> Thread {
    let mut thread = Thread::new(window(8_000));
    let mut compactor = Compactor::new(Policy::default()).unwrap();
    thread.say("Read every log.");
    for step in 0..steps {
        let calls = thread.reply(calling("read", json!({}))).unwrap();
        let result = format!("FACT-{step}\n{}", "one line of a log\n".repeat(60));
        thread.answer(&calls[0], result).unwrap();
        block_on(compactor.fit(&mut thread, Situation::default())).unwrap();
    }
    thread
}

pub(crate) fn facts(text: &str) -> Vec<usize> {
    text.split_whitespace().filter_map(|word| word.strip_prefix("FACT-")?.parse().ok()).collect()
}

/// A model that repeats the facts in its request that are `wanted`.
pub(crate) fn extractor(tokens: u64, wanted: fn(&usize) -> bool) -> Scripted {
    Scripted::from_fn(window(tokens), move |request| {
        let found = facts(&request.messages[0].text()).into_iter().filter(wanted);
        let text: String = found.map(|fact| format!("FACT-{fact} ")).collect();
        Ok(Reply::new([if text.is_empty() { "NONE.".into() } else { text }]))
    })
}

fn extract(reader: ReadThread, thread: &Thread) -> Report {
    block_on(reader.extract(thread, "The facts", &ToolContext::default()))
}

#[test]
fn the_whole_log_is_read_in_pieces_that_fit_and_only_the_extract_returns() {
    let (thread, script) = (long_thread(80), extractor(4_000, |fact| [0, 41, 79].contains(fact)));
    assert!(!format!("{:?}", thread.view().request()).contains("FACT-0"));
    let llm = Strict::new(script.clone());
    let report = extract(ReadThread::new(llm.clone()), &thread);
    assert_eq!((&report.outcome, facts(&report.text)), (&Outcome::Done, vec![0, 41, 79]));
    assert!(!report.text.contains("NONE") && llm.violations().is_empty());
    let read: Vec<_> =
        script.requests().iter().flat_map(|it| facts(&it.messages[0].text())).collect();
    assert_eq!(read, (0..80).collect::<Vec<_>>());
    assert!(report.usage.prompt.get() > 24_000);
}

#[test]
fn a_model_that_is_smaller_than_it_says_gets_smaller_pieces() {
    let llm = Strict::new(extractor(32_000, |_| true)).with_real_window(4_000);
    let report = extract(ReadThread::new(llm), &long_thread(40));
    assert_eq!(facts(&report.text), (0..40).collect::<Vec<_>>());
}

#[test]
fn extracts_that_are_too_long_together_are_read_again() {
    let budget = Budget::default().with_report(150);
    let reader = ReadThread::new(extractor(2_000, |fact| fact % 4 == 0)).with_budget(budget);
    let report = extract(reader, &long_thread(60));
    assert_eq!(facts(&report.text), (0..60).step_by(4).collect::<Vec<_>>());
    assert!(!report.text.contains("From part"), "{}", report.text);
}

#[test]
fn what_the_user_undid_is_read_and_marked() {
    let mut thread = Thread::new(window(8_000));
    let first = thread.say("Use MySQL.");
    thread.edit(first, "Use SQLite.").unwrap();
    let llm = extractor(8_000, |_| true);
    assert_eq!(
        extract(ReadThread::new(llm.clone()), &thread).text,
        "The thread has nothing on this."
    );
    let record = "[The user later undid this:]\n[user]\nUse MySQL.\n[user]\nUse SQLite.\n";
    assert!(llm.requests()[0].messages[0].text().contains(record));
}

#[test]
fn a_reading_that_is_not_whole_says_so() {
    let thread = long_thread(20);
    let within = |budget| ReadThread::new(extractor(2_000, |_| true)).with_budget(budget);
    let giving = |result: Result<Reply, LlmError>| {
        ReadThread::new(Scripted::from_fn(window(2_000), move |_| result.clone()))
    };
    for (reader, cause) in [
        (within(Budget::default().with_steps(2)), "limit of 2 steps"),
        (within(Budget::default().with_tokens(3_000)), "limit of 3,000 tokens"),
        (giving(Ok(Reply::new([" "]))), "without an answer"),
        (giving(Ok(Reply::new(["It was"]).with_stop(Stop::Length))), "cut off"),
        (giving(Ok(calling("read", json!({})))), "called a tool"),
        (giving(Err(LlmError::unavailable("timed out"))), "timed out"),
        (giving(Err(LlmError::Overflow(Default::default()))), "no room"),
        (ReadThread::new(extractor(64, |_| true)), "no room"),
    ] {
        assert_error(&extract(reader, &thread).into(), cause);
    }
}

#[test]
fn a_thread_is_named_by_its_id_or_its_first_ten_characters_or_a_url() {
    let (store, thread) = (MemoryStore::new(), long_thread(1));
    block_on(store.save(&thread, 0)).unwrap();
    let caller = ToolContext::default().with::<Arc<dyn ThreadStore>>(Arc::new(store));
    let (reader, id) =
        (ReadThread::new(extractor(8_000, |_| true)).allowing(|_| true), thread.id());
    let read = |name: &str| call(&reader, json!({"thread": name, "goal": "Facts"}), &caller);
    for name in [
        id.to_string(),
        id.as_str()[..10].into(),
        format!(" @{id}.").to_uppercase(),
        format!("https://t-systems.example/t-team/threads/{id}.md?from=T-other#top"),
        format!("https://chat.example/?thread={id}").to_lowercase(),
    ] {
        assert_eq!(facts(&read(&name).text()), [0], "{name}");
    }
    assert_error(&read("T-unknown"), "there is no thread T-unknown");
    assert_error(&read("yesterday's"), "holds no thread id");
}

#[test]
fn the_callers_own_thread_needs_no_store_and_a_cancelled_reading_asks_nothing() {
    let (thread, llm) = (long_thread(1), extractor(8_000, |_| true));
    let (reader, caller) =
        (ReadThread::new(llm.clone()), ToolContext::default().with(thread.clone()));
    let read = |name: &str| call(&reader, json!({"thread": name, "goal": "Facts"}), &caller);
    assert_eq!(facts(&read(thread.id().as_str()).text()), [0]);
    assert_error(&read("T-other"), "no threads are stored");
    caller.cancel.cancel();
    assert_error(&read(thread.id().as_str()), "cancelled");
    assert_eq!(llm.requests().len(), 1);
}
