//! An agent in a process that is killed. The test starts its own binary again, as that agent.

use std::{
    collections::HashSet,
    env,
    io::{BufRead as _, BufReader, Read as _},
    process::{Command, Stdio},
    sync::Arc,
    time::Duration,
};

use ctxkit::{
    Agent, AgentBuilder, Progress, Thread,
    thread::{FileStore, StoreError, ThreadId, ThreadStore as _},
};
use ctxkit_testkit::{Scripted, Strict};

use super::fixture::*;

const FOLDER: &str = "CTXKIT_TEST_AGENT_FOLDER";

fn id() -> ThreadId {
    "T-killed".parse().unwrap()
}

/// An agent that never ends, on the stored thread if there is one. Any fault in a request is fatal.
async fn reopen(folder: &str) -> (AgentBuilder, Strict) {
    let llm = Strict::new(Scripted::from_fn(window(4_000), |request| {
        Ok(if wants_summary(request) { text("Files were read.") } else { calls(&["read"; 3]) })
    }));
    let read = tool("read", |_, _| {
        std::future::ready(format!("{} {}", fastrand::u64(..), words(fastrand::usize(..600))))
    });
    let store = Arc::new(FileStore::new(folder));
    let builder = Agent::builder(llm.clone()).tool(read).store(store.clone());
    let builder = match store.load(&id()).await {
        Ok(loaded) => builder.resume(loaded),
        Err(StoreError::NotFound(_)) => {
            builder.thread(Thread::builder(window(4_000)).id(id()).build())
        }
        Err(error) => panic!("{error}"),
    };
    (builder, llm)
}

/// Prints the start of each result once it is told as saved.
async fn work_until_killed(folder: &str) {
    println!();
    let builder = reopen(folder).await.0.on_event(|event| match &event.progress {
        Progress::Answered(_, output) => {
            println!("saved {} .", output.text().split(' ').next().unwrap());
        }
        Progress::Recovering(error) => panic!("{error}"),
        _ => {}
    });
    panic!("{:?}", builder.build().unwrap().run("Read on.").await);
}

#[tokio::test]
async fn an_agent_that_is_killed_loses_no_saved_result_and_resumes_to_a_valid_request() {
    if let Ok(folder) = env::var(FOLDER) {
        return work_until_killed(&folder).await;
    }
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path().to_str().unwrap();
    let test = std::thread::current().name().unwrap().to_owned();
    let (mut rng, mut saved, mut left_open) = (fastrand::Rng::with_seed(1), Vec::new(), 0);
    for _ in 0..30 {
        let mut command = Command::new(env::current_exe().unwrap());
        command.args([&test, "--exact", "--nocapture"]).env(FOLDER, folder);
        let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn().unwrap();
        let (mut output, mut said) = (BufReader::new(child.stdout.take().unwrap()), String::new());
        let results = rng.usize(1..8);
        while said.matches("saved").count() < results {
            assert!(output.read_line(&mut said).unwrap() > 0, "the agent ended: {said}");
        }
        std::thread::sleep(Duration::from_micros(rng.u64(..3_000)));
        child.kill().unwrap();
        child.wait().unwrap();
        output.read_to_string(&mut said).unwrap();
        let receipts = said.lines().filter_map(|it| it.strip_prefix("saved ")?.strip_suffix(" ."));
        saved.extend(receipts.map(str::to_owned));

        // On a copy of the folder's thread, so that the next process finds what this one left.
        let (builder, llm) = reopen(folder).await;
        let thread = builder.clone().build().unwrap().conversation().thread().clone();
        left_open += thread.view().pending().len();
        let copy = builder.thread(thread).store(ctxkit::thread::MemoryStore::new());
        stopped(copy.max_steps(1).build().unwrap().proceed().await);
        assert_eq!(llm.violations(), []);
    }

    let thread = FileStore::new(folder).load(&id()).await.unwrap().thread;
    let log = serde_json::to_string(&thread.events(0).collect::<Vec<_>>()).unwrap();
    let numbers: HashSet<_> = log.split(|c: char| !c.is_ascii_digit()).collect();
    assert_eq!(saved.iter().find(|number| !numbers.contains(number.as_str())), None);
    assert!(left_open > 0 && log.contains("Files were read."), "the kills hit too little");
}
