//! Runs that are cancelled or dropped.

use std::{future, time::Duration};

use ctxkit::{
    Agent, BoxStream, Cancel, Delta, Handle, Llm, LlmError, Model, Progress, Reply, Request, Usage,
    async_trait,
    subagents::{Outcome, Report, Task},
    thread::{Origin, ThreadStore as _},
};
use futures::{StreamExt as _, future::join, stream};
use tokio::time::{Instant, timeout};

use super::fixture::*;

async fn cancel_after(seconds: u64, agent: &mut Agent) -> Report {
    let (handle, start) = (agent.handle(), Instant::now());
    let user = async {
        sleep(seconds).await;
        handle.cancel();
    };
    let report = stopped(join(agent.run("Go."), user).await.0);
    assert_eq!((&report.outcome, start.elapsed().as_secs()), (&Outcome::Cancelled, seconds));
    report
}

fn task() -> Reply {
    call("task", r#"{"prompt":"Help."}"#)
}

#[tokio::test(start_paused = true)]
async fn a_cancel_ends_a_save_that_hangs_and_the_thread_is_still_saved() {
    let disk = Disk::default();
    disk.hang_once();
    let mut agent = agent(&script([])).store(disk.clone()).build().unwrap();
    timeout(Duration::from_secs(60), cancel_after(5, &mut agent)).await.unwrap();
    let stored = disk.load(&id_of(&agent)).await.unwrap().thread;
    assert_eq!(stored.position(), agent.conversation().thread().position());
}

#[tokio::test(start_paused = true)]
async fn a_cancel_keeps_finished_results_closes_the_rest_and_saves() {
    let (llm, disk) = (script([calls(&["quick", "long", "long"]), text("Done.")]), Disk::default());
    let events = Log::new();
    let builder = agent(&llm).tools([slow("quick", 1), slow("long", 99)]).parallel_calls(1);
    let mut agent = builder.store(disk.clone()).on_event(events.observer()).build().unwrap();
    cancel_after(5, &mut agent).await;
    assert_eq!(results(&disk.request(&id_of(&agent)).await), ["quick", INTERRUPTED, INTERRUPTED]);
    assert_eq!(events.labels("Calling"), ["Calling quick", "Calling long"]);
    assert_eq!(agent.run("Go on.").await.unwrap().text, "Done.");
}

/// Streams these pieces, and then nothing for ever.
struct Halting(Model, Vec<Delta>);

#[async_trait]
impl Llm for Halting {
    fn model(&self) -> &Model {
        &self.0
    }

    async fn complete(&self, _: &Request) -> Result<Reply, LlmError> {
        future::pending().await
    }

    fn stream<'a>(&'a self, _: &'a Request) -> BoxStream<'a, Result<Delta, LlmError>> {
        stream::iter(self.1.clone()).map(Ok).chain(stream::pending()).boxed()
    }
}

#[tokio::test(start_paused = true)]
async fn a_cancel_does_not_wait_for_the_model() {
    let mut agent = Agent::builder(Halting(window(8_000).into(), Vec::new())).build().unwrap();
    cancel_after(5, &mut agent).await;
    assert_eq!(agent.conversation().thread().history().count(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_cancel_in_mid_reply_keeps_the_text_that_was_shown() {
    let retrying = Delta::Retrying { error: LlmError::unavailable(""), wait: Duration::ZERO };
    let [void, first, second] = ["Void", "Option A, ", "or"].map(|it| Delta::Text(it.into()));
    let llm = Halting(window(8_000).into(), vec![void, retrying, first, second]);
    let disk = Disk::default();
    let builder = Agent::builder(llm).store(disk.clone());
    let mut agent = builder.build().unwrap();
    assert_eq!(cancel_after(5, &mut agent).await.text, "Option A, or");
    assert_eq!(disk.request(&id_of(&agent)).await.messages[1].text(), "Option A, or");
}

#[tokio::test]
async fn a_cancel_before_the_first_poll_asks_nothing_and_keeps_the_message() {
    let llm = script([]);
    let mut agent = agent(&llm).build().unwrap();
    let handle = agent.handle();
    let run = agent.run("Go.");
    handle.cancel();
    assert_eq!(stopped(run.await).outcome, Outcome::Cancelled);
    assert_eq!((llm.requests().len(), agent.conversation().thread().history().count()), (0, 1));
}

#[tokio::test]
async fn a_result_that_comes_in_the_same_poll_as_the_cancel_is_kept() {
    let (llm, handles) = (script([calls(&["stop", "next"])]), Log::<Handle>::new());
    let user = handles.clone();
    let stop = tool("stop", move |_, _| {
        user.all()[0].cancel();
        future::ready("stopped")
    });
    let mut agent = agent(&llm).tools([stop, giving("next", "ran")]).build().unwrap();
    handles.push(agent.handle());
    assert_eq!(stopped(agent.run("Go.").await).outcome, Outcome::Cancelled);
    let request = agent.conversation().thread().view().request().unwrap();
    assert_eq!(results(&request), ["stopped", INTERRUPTED]);
}

#[tokio::test(start_paused = true)]
async fn a_tool_that_heeds_the_cancel_has_the_last_word() {
    let heeds = tool("heeds", |_, context| async move {
        context.cancel.cancelled().await;
        "half done"
    });
    let mut agent = agent(&script([calls(&["heeds"])])).tool(heeds).build().unwrap();
    cancel_after(5, &mut agent).await;
    assert_eq!(results(&agent.conversation().thread().view().request().unwrap()), ["half done"]);
}

#[tokio::test(start_paused = true)]
async fn cancelled_children_save_their_threads_and_report_what_they_spent() {
    let replies = [task(), task(), calls(&["long"])];
    let llm = script(replies.map(|reply| reply.with_usage(Usage::new(300, 10))));
    let (disk, events) = (Disk::default(), Log::new());
    let builder = agent(&llm).tool(Task::new()).tool(slow("long", 99)).store(disk.clone());
    let mut agent = builder.on_event(events.observer()).build().unwrap();
    assert_eq!(cancel_after(5, &mut agent).await.usage, Usage::new(900, 30));

    let mut ended = events.all();
    ended.retain(|event| matches!(event.progress, Progress::Finished(_)));
    assert_eq!(ended.iter().map(|event| event.depth).collect::<Vec<_>>(), [2, 1, 0]);
    assert_eq!(results(&disk.request(&ended[0].thread).await), [INTERRUPTED]);
    for [child, parent] in ended.array_windows() {
        let result = results(&disk.request(&parent.thread).await).concat();
        assert!(result.contains("cancelled"), "{result}");
        let child = disk.load(&child.thread).await.unwrap().thread;
        assert_eq!(child.origin(), Some(&Origin::Subagent(parent.thread.clone())));
    }
}

#[tokio::test(start_paused = true)]
async fn a_dropped_run_stops_its_tools_and_the_next_run_closes_their_calls() {
    let (llm, signals) =
        (script([calls(&["quick", "stuck"]), text("Done.")]), Log::<Cancel>::new());
    let noted = signals.clone();
    let stuck = tool("stuck", move |_, context| {
        noted.push(context.cancel);
        future::pending::<String>()
    });
    let mut agent = agent(&llm).tools([slow("quick", 1), stuck]).build().unwrap();
    timeout(Duration::from_secs(5), agent.run("Go.")).await.unwrap_err();
    assert!(signals.all()[0].is_cancelled());
    agent.proceed().await.unwrap();
    assert_eq!(results(&last_request(&llm)), ["quick", INTERRUPTED]);
    assert_eq!(signals.all().len(), 1);
}
