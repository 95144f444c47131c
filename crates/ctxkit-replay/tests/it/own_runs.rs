//! Runs that ctxkit's own agent made: replays, rows and exports.

use std::{
    sync::atomic::{AtomicU64, Ordering},
    time::{Duration, SystemTime},
};

use ctxkit::{
    Agent, AgentBuilder, FnTool, Limits, LlmError, Message, Policy, Reply, Request, Thread,
    ToolCall,
    compact::{RequestRow, Totals},
    subagents::{Report, Task},
    thread::Clock,
};
use ctxkit_providers::Dialect;
use ctxkit_replay::{
    Contender, Format, Replay, RequestTable, Run, SlidingWindow, to_atif, to_body,
};
use ctxkit_testkit::{Scripted, Strict, check};
use futures::executor::block_on;
use serde_json::{Value, json};

use crate::samples::{contender, play, reading};

const STEPS: usize = 60;

fn asks_for_summary(request: &Request) -> bool {
    let last = request.messages.last().map(Message::text);
    let mut asked = last.as_deref().into_iter().chain(request.transient.as_deref());
    asked.any(|text| text.contains("write a summary"))
}

/// A model that reads sixty times and then answers. Its first summary fails.
fn script() -> Scripted {
    let (mut steps, mut summaries) = (0, 0);
    Scripted::from_fn(Limits::new(6_000).unwrap(), move |request| {
        if asks_for_summary(request) {
            summaries += 1;
            let summary = Reply::new([format!("Summary number {summaries}.")]);
            return if summaries == 1 { Err(LlmError::unavailable("busy")) } else { Ok(summary) };
        }
        steps += 1;
        let thought = format!("Step {steps}. {}", "I read on. ".repeat(20));
        let call = ToolCall::new(format!("call_{steps}"), "read", "{}");
        Ok(match steps {
            ..=STEPS => Reply::new([ctxkit::Block::from(thought), call.into()]),
            _ => Reply::new(["Done."]),
        })
    })
}

fn builder(model: Strict) -> AgentBuilder {
    let read = FnTool::new("read", "Reads.", async |_: serde_json::Map<String, Value>, _| {
        "a line\n".repeat(80)
    });
    Agent::builder(model).system("Be thorough.").tool(read)
}

/// The thread as a store would give it back, and the report.
fn finish(builder: AgentBuilder) -> (Thread, Report) {
    let mut agent = builder.build().unwrap();
    let report = block_on(agent.run("Read it all.")).unwrap();
    let stored = json!(agent.conversation().thread().events(0).collect::<Vec<_>>());
    (Thread::from_events(serde_json::from_value::<Vec<_>>(stored).unwrap()).unwrap(), report)
}

fn replayed(thread: &Thread, contender: &Contender) -> Vec<Request> {
    let (replay, run) =
        (Replay::new(thread.view().model().clone()), Run::from_thread(thread.clone()));
    play(&replay, &run, contender).0.into_iter().map(|frame| frame.request.unwrap()).collect()
}

#[test]
fn a_stored_run_replayed_under_its_own_policy_gives_the_requests_that_it_sent() {
    for (policy, real_window) in
        [(Policy::default(), 6_000), (Policy::lean(), 6_000), (Policy::default(), 3_500)]
    {
        let script = script();
        let model = Strict::new(script.clone()).with_real_window(real_window);
        let (thread, report) = finish(builder(model).strategy(policy.clone()));
        let mut sent = script.requests();
        sent.retain(|request| !asks_for_summary(request));
        assert!(report.totals.summaries > 0 && sent.len() == STEPS + 1, "{:?}", report.totals);

        for contender in [contender("own", policy), Contender::recorded()] {
            let replayed = replayed(&thread, &contender);
            assert_eq!(replayed.len(), sent.len());
            for (number, (replayed, sent)) in replayed.iter().zip(&sent).enumerate() {
                assert_eq!(replayed, sent, "request {number}, window {real_window}");
            }
        }
    }
}

#[test]
fn another_policy_replays_a_stored_run_without_its_compaction() {
    let (thread, _) = finish(builder(Strict::new(script())));
    for request in replayed(&thread, &contender("sliding", SlidingWindow::default())) {
        assert_eq!(check::request(&request), []);
        assert_eq!(request.system.as_deref(), Some("Be thorough."));
        assert!(!format!("{request:?}").contains("Summary number"));
    }
}

#[test]
fn the_same_inputs_give_the_same_requests_with_subagents_a_store_and_a_clock() {
    let requests = || {
        let task = json!({"description": "Dig", "prompt": "Dig deep."}).to_string();
        let replies = [
            Reply::new([ToolCall::new("a", "task", task)]),
            Reply::new(["Dug."]),
            Reply::new(["Done."]),
        ];
        let script = Scripted::new(Limits::new(32_000).unwrap(), replies);
        let agent = builder(Strict::new(script.clone())).tool(Task::new());
        finish(agent.store(ctxkit::thread::MemoryStore::new()).clock(Clock::system()));
        script.requests()
    };
    let first = requests();
    assert_eq!(first.len(), 3);
    assert_eq!(first, requests());
}

#[test]
fn without_recall_neither_the_tool_nor_a_word_of_it_is_sent() {
    let script = script();
    let (_, report) = finish(builder(Strict::new(script.clone())).without_recall());
    assert!(report.totals.cleared + report.totals.summaries > 0);
    assert!(script.requests().iter().all(|request| !format!("{request:?}").contains("recall")));
}

#[test]
fn rows_tell_the_policy_the_reasons_and_the_times_and_add_up_to_the_report() {
    let ticks = AtomicU64::new(0);
    let clock = Clock::new(move || {
        SystemTime::UNIX_EPOCH + Duration::from_millis(10 * ticks.fetch_add(1, Ordering::Relaxed))
    });
    let (thread, report) = finish(builder(Strict::new(script())).clock(clock));
    let rows = RequestRow::all(&thread);
    assert_eq!(rows.iter().sum::<Totals>(), report.totals);
    assert_eq!((rows[1].reply_ms, rows[1].step_ms), (Some(10), Some(20)));
    assert!(rows.iter().all(|row| row.policy.as_deref() == Some("default") && !row.inherited));
    let summarized = rows.iter().find(|row| row.summaries > 0).unwrap();
    assert!(summarized.reason.is_some() && summarized.summary_cost > Some(0.into()));

    let fork = thread.fork_at(rows[9].entry.unwrap()).unwrap();
    let inherited: Vec<_> = RequestRow::all(&fork).iter().map(|row| row.inherited).collect();
    assert_eq!(inherited, [true; 9]);
}

#[test]
fn a_thread_of_the_first_release_replays_with_what_it_did_not_record_unknown() {
    let run = Run::open("../ctxkit-thread/tests/format-1/T-sample.jsonl").unwrap();
    let thread = run.thread().unwrap();
    assert_eq!((run.format(), thread.policy()), (Some(Format::Ctxkit), None));
    let rows = RequestRow::all(thread);
    assert!(
        rows.iter().all(|row| row.at_ms.is_none() && row.policy.is_none() && row.reason.is_none())
    );
    let last = rows.last().unwrap();
    assert_eq!((last.summaries, last.summary_cost, last.cost), (1, None, None));

    let replay = Replay::new(thread.view().model().clone());
    let (frames, _) = play(&replay, &run, &Contender::recorded());
    assert_eq!((frames.len(), frames.last().unwrap().row.summaries), (rows.len(), 1));
    assert_eq!(play(&replay, &run, &contender("lean", Policy::lean())).0.len(), rows.len());
}

#[test]
fn text_stays_text_in_the_csv_and_it_has_every_field_of_the_json() {
    let mut thread = Thread::new(Limits::new(32_000).unwrap());
    thread.say("Go");
    thread.reply(Reply::new(["Done"])).unwrap();
    thread.set_label("a;=b", "=HYPERLINK(\"x\"),\n@1");
    let mut table = RequestTable::default();
    table.add_thread(&thread);

    let csv = table.to_csv();
    let mut reader = csv::Reader::from_reader(csv.as_bytes());
    let (header, row) =
        (reader.headers().unwrap().clone(), reader.records().next().unwrap().unwrap());
    let last = header.len() - 1;
    assert_eq!((&header[last], &row[last]), ("label.a;'=b", "'=HYPERLINK(\"x\"),\n'@1"));
    let json: Value = serde_json::from_str(&table.to_json_lines()).unwrap();
    assert_eq!(json.as_object().unwrap().len(), header.len());
    assert!(header.iter().take(last).all(|column| json.get(column).is_some()));
}

#[test]
fn exports_are_valid_in_every_dialect_and_read_back_with_the_same_calls() {
    let (thread, _) = finish(builder(Strict::new(script())));
    let counts = Run::parse(to_atif(&thread).to_string()).unwrap().counts();
    assert_eq!((counts.assistant_turns, counts.tool_results), (STEPS + 1, STEPS));

    let whole = thread.fork_uncompacted(RequestRow::all(&thread)[20].entry).unwrap();
    for (ours, theirs) in [
        (Dialect::Anthropic, ctxkit_testkit::Dialect::Anthropic),
        (Dialect::OpenAiChat, ctxkit_testkit::Dialect::OpenAiChat),
        (Dialect::OpenAiResponses, ctxkit_testkit::Dialect::OpenAiResponses),
        (Dialect::Gemini, ctxkit_testkit::Dialect::Gemini),
    ] {
        let body = to_body(&whole, ours).unwrap();
        assert_eq!(check::body(theirs, &serde_json::from_str(&body).unwrap()), []);
        let counts = Run::parse(body).unwrap().counts();
        assert_eq!((counts.assistant_turns, counts.tool_results), (20, 20), "{ours}");
    }
}

#[test]
fn a_thread_starts_from_another_agents_log_cut_at_a_step() {
    let (messages, limits) = (reading(5), Limits::new(32_000).unwrap());
    let run = Run::from_messages(messages.clone());
    let thread = run.to_thread(limits, Some(3)).unwrap();
    assert_eq!(thread.view().request().unwrap().messages[..], messages[..5]);
    assert_eq!(thread.title(), Some(&*Message::text(&messages[0])));
    assert!(RequestRow::all(&thread).iter().all(|row| row.inherited));
    for step in [0, 6] {
        assert_eq!(run.to_thread(limits, Some(step)).unwrap_err().steps, 5);
    }
}
