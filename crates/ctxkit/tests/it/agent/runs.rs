//! A run from its message to its end: events, limits, and messages that arrive meanwhile.

use ctxkit::{
    Agent, AgentEvent, BoxStream, Delta, Error, Llm, LlmError, Model, Progress, Reply, Request,
    Stop, Tokens, ToolContext, Usage, async_trait,
    subagents::{Brief, Outcome, Runner, Task},
};
use ctxkit_testkit::{Scripted, Strict, check};
use ctxkit_thread::internal::ViewInternals as _;
use futures::{StreamExt as _, TryStreamExt as _, future::join, stream};

use super::fixture::*;

/// Streams these pieces. Asked for a whole reply, it says "Whole."
struct Streaming(Model, Vec<Delta>);

#[async_trait]
impl Llm for Streaming {
    fn model(&self) -> &Model {
        &self.0
    }

    async fn complete(&self, _: &Request) -> Result<Reply, LlmError> {
        Ok(text("Whole."))
    }

    fn stream<'a>(&'a self, _: &'a Request) -> BoxStream<'a, Result<Delta, LlmError>> {
        stream::iter(self.1.clone()).map(Ok).boxed()
    }
}

fn streaming(deltas: impl Into<Vec<Delta>>) -> ctxkit::AgentBuilder {
    Agent::builder(Streaming(window(8_000).into(), deltas.into()))
}

#[tokio::test]
async fn retries_and_stalls_are_told_and_a_reply_that_starts_anew_is_shown_anew() {
    let (error, wait) = (LlmError::unavailable("reset"), std::time::Duration::from_secs(1));
    let failed = [Delta::Text("Ha".into()), Delta::Stalled(wait), Delta::Retrying { error, wait }];
    let events = Log::new();
    let builder = streaming([&failed[..], &[Delta::Done(text("Whole."))]].concat());
    builder.on_event(events.observer()).build().unwrap().run("Go.").await.unwrap();
    let told = events.labels("");
    assert_eq!([&told[3], &told[4], &told[6]], ["Text Ha", "Stalled", "Text Whole."]);
    assert!(told[5].starts_with("Retrying"), "{told:?}");
}

#[tokio::test]
async fn a_turn_that_the_provider_paused_goes_on() {
    let llm = script([text("Searching.").with_stop(Stop::Paused), text("Found.")]);
    assert_eq!(agent(&llm).build().unwrap().run("Go.").await.unwrap().text, "Found.");
}

#[tokio::test]
async fn run_means_the_agents_own_method_where_runner_is_in_scope() {
    let llm = script([text("Parent."), text("Child.")]);
    let mut agent = agent(&llm).build().unwrap();
    assert_eq!(agent.run("Go.").await.unwrap().text, "Parent.");
    let child = agent.runner().run(Brief::new("Help", "Go."), ToolContext::default()).await;
    assert_eq!(child.text, "Child.");
}

#[tokio::test]
async fn runs_and_streams_can_be_spawned() {
    let llm = script([text("One."), text("Two."), text("Three.")]);
    let mut agent = agent(&llm).build().unwrap();
    let task = tokio::spawn(async move {
        agent.run("Go.").await?;
        agent.stream(String::from("Again.")).try_collect::<Vec<_>>().await?;
        agent.proceed().await
    });
    assert_eq!(task.await.unwrap().unwrap().text, "Three.");
}

#[tokio::test]
async fn a_stream_tells_each_step_in_order() {
    let llm = script([calls(&["a"]), text("Done.")]);
    let mut agent = agent(&llm).tool(giving("a", "ok")).build().unwrap();
    let events: Vec<AgentEvent> = agent.stream("Go.").try_collect().await.unwrap();
    let first = ["Started", "Said", "Prepared", "Replied", "Calling a", "Answered a"];
    let second = ["Prepared", "Text Done.", "Replied", "Finished done"];
    assert_eq!(events.iter().map(label).collect::<Vec<_>>(), [&first[..], &second].concat());
    assert!(events.iter().all(|event| event.depth == 0 && event.thread == id_of(&agent)));
}

#[tokio::test]
async fn a_stream_ends_with_the_error_of_its_run() {
    let mut agent = agent(&script([])).build().unwrap();
    let mut items: Vec<_> = agent.stream("Go.").collect().await;
    assert!(matches!(items.pop(), Some(Err(Error::Llm(LlmError::Rejected(_))))));
    assert!(matches!(items.pop().unwrap().unwrap().progress, Progress::Finished(_)));
}

#[tokio::test]
async fn streamed_pieces_are_told_once_each() {
    let (events, done) = (Log::new(), Delta::Done(text("Hello.")));
    let pieces = ["Hel", "lo."].map(|piece| Delta::Text(piece.into()));
    let builder = streaming([&[Delta::Reasoning("Hm.".into())][..], &pieces, &[done]].concat());
    let builder = builder.on_event(events.observer());
    builder.clone().build().unwrap().run("Go.").await.unwrap();
    builder.without_streaming().build().unwrap().run("Go.").await.unwrap();
    assert_eq!(events.labels("Reasoning"), ["Reasoning Hm."]);
    assert_eq!(events.labels("Text"), ["Text Hel", "Text lo.", "Text Whole."]);
}

#[tokio::test]
async fn nothing_of_a_stream_that_breaks_enters_the_thread() {
    let mut agent = streaming([Delta::Text("Hal".into())]).build().unwrap();
    assert!(matches!(agent.run("Go.").await, Err(Error::Llm(LlmError::Unavailable { .. }))));
    assert_eq!(agent.conversation().thread().history().count(), 1);
}

#[tokio::test]
async fn an_answer_that_is_missing_or_cut_off_is_not_done() {
    let llm = script([text(" "), text("The cause is").with_stop(Stop::Length), text(" a typo.")]);
    let mut agent = agent(&llm).build().unwrap();
    assert_eq!(agent.run("Go.").await.unwrap().outcome, Outcome::Silent);
    assert_eq!(agent.proceed().await.unwrap().outcome, Outcome::CutOff);
    assert_eq!(agent.proceed().await.unwrap().outcome, Outcome::Done);
}

#[tokio::test]
async fn a_run_stops_at_its_steps_and_can_go_on() {
    let llm = script([calls(&["a"]), calls(&["a"]), calls(&["a"]), text("Done.")]);
    let mut agent = agent(&llm).tool(giving("a", "ok")).max_steps(2).build().unwrap();
    assert_eq!(stopped(agent.run("Go.").await).outcome, Outcome::OutOfSteps(2));
    assert_eq!(llm.requests().len(), 2);
    assert_eq!(agent.proceed().await.unwrap().text, "Done.");
    assert_eq!(results(&last_request(&llm)), ["ok"; 3]);
}

#[tokio::test]
async fn a_model_that_never_ends_is_stopped_after_a_thousand_steps() {
    let llm = Scripted::from_fn(window(2_000), |request| {
        Ok(if wants_summary(request) { text("Busy.") } else { calls(&["a"]) })
    });
    let mut agent = Agent::builder(llm).tool(giving("a", "ok")).build().unwrap();
    assert_eq!(stopped(agent.run("Go.").await).outcome, Outcome::OutOfSteps(1_000));
}

#[tokio::test]
async fn a_run_stops_once_it_and_its_tools_have_spent_its_tokens() {
    let llm = script(vec![calls(&["a"]).with_usage(Usage::new(200, 10)); 9]);
    let mut costly = ctxkit::ToolOutput::from("ok");
    costly.effects.usage = Usage::new(100, 90);
    let mut agent = agent(&llm).tool(giving("a", costly)).max_tokens(1_000).build().unwrap();
    for run in 1..=2 {
        let report = stopped(agent.run("Go.").await);
        assert_eq!(report.outcome, Outcome::OutOfTokens(Tokens::new(1_000)));
        assert_eq!((report.usage, llm.requests().len()), (Usage::new(900, 300), 3 * run));
    }
}

#[tokio::test(start_paused = true)]
async fn children_that_run_at_once_share_the_tokens_that_are_left() {
    let llm = Scripted::from_fn(window(32_000), |request| {
        let task = ctxkit::ToolCall::new("call", "task", r#"{"prompt":"Help."}"#);
        let is_parent = request.messages[0].text() == "Go.";
        let reply = if is_parent { Reply::new(vec![task; 8]) } else { calls(&["a"]) };
        Ok(reply.with_usage(Usage::new(990, 10)))
    });
    let builder = agent(&llm).tool(Task::new()).tool(slow("a", 1)).max_tokens(20_000);
    assert_eq!(stopped(builder.build().unwrap().run("Go.").await).usage.total().get(), 20_000);
}

#[tokio::test]
async fn a_childs_report_names_its_thread_only_if_that_is_stored() {
    let builder = agent(&script([text("One."), text("Two.")]));
    let stored = builder.clone().store(ctxkit::thread::MemoryStore::new());
    for (builder, is_named) in [(builder, false), (stored, true)] {
        let runner = builder.build().unwrap().runner();
        let report = runner.run(Brief::new("Help", "Go."), ToolContext::default()).await;
        assert_eq!(report.thread.is_some(), is_named);
    }
}

#[tokio::test(start_paused = true)]
async fn a_message_said_while_tools_run_follows_their_results() {
    let llm = script([calls(&["a"]), text("Done.")]);
    let mut agent = agent(&llm).tool(slow("a", 10)).build().unwrap();
    let handle = agent.handle();
    let user = async {
        sleep(5).await;
        handle.say("And the docs.");
    };
    join(agent.run("Go."), user).await.0.unwrap();
    let request = last_request(&llm);
    assert_eq!(results(&request), ["a"]);
    assert_eq!(request.messages.last().unwrap().text(), "And the docs.");
}

#[tokio::test]
async fn a_message_said_during_the_last_reply_is_answered_in_the_same_run() {
    let handles: Log<ctxkit::Handle> = Log::new();
    let user = handles.clone();
    let llm = Scripted::from_fn(window(8_000), move |request| {
        if request.messages.len() == 1 {
            user.all()[0].say("One more thing.");
        }
        Ok(text(&request.messages.last().unwrap().text()))
    });
    let mut agent = agent(&llm).build().unwrap();
    handles.push(agent.handle());
    assert_eq!(agent.run("Go.").await.unwrap().text, "One more thing.");
}

#[tokio::test]
async fn a_message_said_between_runs_waits_for_the_next() {
    let llm = script([text("Done.")]);
    let mut agent = agent(&llm).build().unwrap();
    agent.handle().say("First.");
    agent.run("Second.").await.unwrap();
    let said: Vec<_> = last_request(&llm).messages.iter().map(|it| it.text()).collect();
    assert_eq!(said, ["First.", "Second."]);
}

#[tokio::test]
async fn transient_text_ends_every_request_and_leaves_the_prefix_alone() {
    let llm = script([calls(&["a"]), text("Done.")]);
    let clock = llm.clone();
    let time = move || format!("It is {} o'clock.", clock.requests().len());
    agent(&llm).tool(giving("a", "ok")).transient(time).build().unwrap().run("Go.").await.unwrap();
    let requests = llm.requests();
    assert_eq!(requests[1].transient.as_deref(), Some("It is 1 o'clock."));
    assert_eq!(check::stable(&requests[0], &requests[1]), []);
}

#[tokio::test]
async fn an_edit_does_not_bring_back_tools_that_the_agent_lacks() {
    let llm = script([text("One."), text("Two.")]);
    let mut before = agent(&llm).tool(giving("old", "ok")).build().unwrap();
    before.run("Go.").await.unwrap();
    let thread = before.conversation().thread().clone();
    let (message, _) = thread.view().user_messages().next().unwrap();

    let mut agent = agent(&llm).tool(giving("new", "ok")).thread(thread).build().unwrap();
    agent.conversation_mut().edit(message, "Go again.").unwrap();
    agent.proceed().await.unwrap();
    assert_eq!(last_request(&llm).tools[0], spec("new"));
}

#[tokio::test]
async fn five_thousand_steps_fit_a_small_window_on_a_model_that_counts_more_than_we_do() {
    let mut steps = 0;
    let llm = Scripted::from_fn(window(8_000), move |request| {
        if wants_summary(request) {
            return Ok(text("Many files were read, and more are to come."));
        }
        steps += 1;
        // Mostly small, and now and then several times the cap.
        let size = if steps % 97 == 0 { 4_000 } else { steps * 37 % 300 };
        Ok(if steps > 5_000 { text("Done.") } else { call("read", &format!(r#"{{"n":{size}}}"#)) })
    });
    let read = tool("read", |arguments, _| {
        let arguments: serde_json::Value = serde_json::from_str(&arguments).unwrap();
        std::future::ready(words(arguments["n"].as_u64().unwrap() as usize))
    });
    let strict = Strict::new(llm.clone()).with_counter(Denser(1.6));
    let mut agent = Agent::builder(strict.clone()).tool(read).max_steps(5_001).build().unwrap();

    assert_eq!(agent.run("Read every file.").await.unwrap().text, "Done.");
    assert_eq!(strict.violations(), []);
    let ratio = agent.conversation().thread().view().gauge().ratio();
    assert!((1.5..1.7).contains(&ratio), "{ratio}");
    assert!(llm.requests().iter().filter(|request| wants_summary(request)).count() > 10);
    assert_eq!(check::faithful(&last_request(&llm), ["Read every file."]), []);
}
