//! When a run saves, and what comes of a store that refuses.

use std::future;

use ctxkit::{
    Error,
    thread::{StoreError, ThreadStore as _},
};
use ctxkit_testkit::Scripted;
use futures::future::join;
use tokio::time::Instant;

use super::fixture::*;

#[tokio::test(start_paused = true)]
async fn calls_are_stored_before_they_run_and_each_result_as_it_comes() {
    let (llm, disk) = (script([calls(&["a", "b"]), text("Done.")]), Disk::default());
    let mut agent =
        agent(&llm).tools([slow("a", 10), slow("b", 20)]).store(disk.clone()).build().unwrap();
    let id = id_of(&agent);
    let watcher = async {
        sleep(5).await;
        assert_eq!(disk.pending(&id).await, ["a", "b"]);
        sleep(10).await;
        assert_eq!(disk.pending(&id).await, ["b"]);
    };
    join(agent.run("Go."), watcher).await.0.unwrap();
    assert_eq!(disk.request(&id).await, agent.conversation().thread().view().request().unwrap());
}

#[tokio::test(start_paused = true)]
async fn the_message_is_stored_even_if_the_model_fails() {
    let disk = Disk::default();
    let mut agent = agent(&script([])).store(disk.clone()).build().unwrap();
    assert!(matches!(agent.run("Go.").await, Err(Error::Llm(_))));
    assert_eq!(disk.request(&id_of(&agent)).await.messages[0].text(), "Go.");
}

#[tokio::test(start_paused = true)]
async fn a_call_that_cannot_be_stored_does_not_run() {
    let (disk, events) = (Disk::default(), Log::new());
    let filled = disk.clone();
    let llm = Scripted::from_fn(window(8_000), move |_| {
        filled.set_full(true);
        Ok(calls(&["a"]))
    });
    let builder = agent(&llm).tool(giving("a", "ok")).store(disk).on_event(events.observer());
    let error = builder.build().unwrap().run("Go.").await.unwrap_err();
    assert_eq!(error.to_string(), "cannot write: the disk is full");
    assert!(events.labels("Calling").is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_result_that_cannot_be_stored_stops_the_run_and_is_stored_later() {
    let (llm, disk) = (script([calls(&["fill", "quick", "long"]), text("Done.")]), Disk::default());
    let filled = disk.clone();
    let fill = tool("fill", move |_, _| {
        filled.set_full(true);
        future::ready("filled")
    });
    let tools = [fill, giving("quick", "ok"), slow("long", 99)];
    let mut agent = agent(&llm).tools(tools).store(disk.clone()).build().unwrap();
    let start = Instant::now();
    assert!(matches!(agent.run("Go.").await, Err(Error::Store(StoreError::Failed { .. }))));
    assert_eq!(start.elapsed().as_secs(), 0);

    disk.set_full(false);
    assert_eq!(agent.proceed().await.unwrap().text, "Done.");
    assert_eq!(results(&disk.request(&id_of(&agent)).await), ["filled", "ok", INTERRUPTED]);
}

#[tokio::test(start_paused = true)]
async fn the_second_agent_on_a_thread_gets_a_conflict_before_it_asks_the_model() {
    let (llm, disk) = (script([text("One."), text("Two.")]), Disk::default());
    let builder = agent(&llm).store(disk.clone());
    let mut first = builder.clone().build().unwrap();
    first.run("Go.").await.unwrap();
    let id = id_of(&first);
    let mut second = builder.resume(disk.load(&id).await.unwrap()).build().unwrap();

    first.run("Mine.").await.unwrap();
    assert!(matches!(
        second.run("No, mine.").await,
        Err(Error::Store(StoreError::Conflict { .. }))
    ));
    assert_eq!(llm.requests().len(), 2);
    assert_eq!(disk.request(&id).await, first.conversation().thread().view().request().unwrap());
}
