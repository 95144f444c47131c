//! Writers in processes of their own, which race, are killed, or run out of room.
//!
//! Each test starts this binary again, to run the same test as the writer.

use std::{
    env,
    hash::{DefaultHasher, Hasher as _},
    io::{BufRead as _, BufReader},
    process::{Command, Stdio},
    time::Duration,
};

use ctxkit_thread::{Event, FileStore, StoreError, Thread, ThreadId, ThreadStore};

use crate::fixture::*;

const PLACE: &str = "CTXKIT_TEST_WRITER_PLACE";
const JOB: &str = "CTXKIT_TEST_WRITER_JOB";

/// Where the store is: what the parent said, or else `new`.
pub(crate) fn place(new: impl FnOnce() -> String) -> String {
    env::var(PLACE).unwrap_or_else(|_| new())
}

fn file_store() -> (Option<tempfile::TempDir>, String, FileStore) {
    let mut folder = None;
    let place = place(|| folder.insert(tempfile::tempdir().unwrap()).path().display().to_string());
    (folder, place.clone(), FileStore::new(place))
}

/// Makes `command`, which ends with this binary, run the current test as a writer.
fn writer(mut command: Command, place: &str, job: &str) -> Command {
    let test = std::thread::current().name().unwrap().to_owned();
    command.args([&test, "--exact", "--include-ignored", "--nocapture"]);
    command.env(PLACE, place).env(JOB, job).stdin(Stdio::null()).stdout(Stdio::piped());
    command
}

fn this_binary() -> Command {
    Command::new(env::current_exe().unwrap())
}

/// The thread and how much of it is saved.
async fn resume(store: &dyn ThreadStore, id: &ThreadId) -> (Thread, usize) {
    match store.load(id).await {
        Ok(loaded) => (loaded.thread.clone(), loaded.thread.position()),
        Err(StoreError::NotFound(_)) => (Thread::builder(limits()).id(id.clone()).build(), 0),
        Err(error) => panic!("{error}"),
    }
}

fn fingerprint(events: &[Event]) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(&serde_json::to_vec(events).unwrap());
    hasher.finish()
}

async fn write_until_killed(store: &dyn ThreadStore, id: &ThreadId) {
    let (mut thread, mut saved) = resume(store, id).await;
    let mut rng = fastrand::Rng::with_seed(saved as u64);
    thread.interrupt();
    println!("\nready");
    loop {
        match thread.view().pending().first() {
            // Some records are large enough to take more than one write.
            Some(call) => thread.answer(call, "x".repeat(1 << rng.u8(..18))).unwrap(),
            None => {
                thread.say(format!("message {}", rng.u64(..)));
                reply(&mut thread, [call("a"), call("b")]);
            }
        }
        let new: Vec<_> = thread.events(saved).cloned().collect();
        let receipt = format!("saved {saved} {} {}", thread.position(), fingerprint(&new));
        saved = store.save(&thread, saved).await.unwrap();
        println!("{receipt}");
    }
}

pub(crate) async fn kill_200_writers(store: &dyn ThreadStore, place: &str) {
    if let Ok(id) = env::var(JOB) {
        return write_until_killed(store, &id.parse().unwrap()).await;
    }
    let (mut rng, mut acknowledged) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..40 {
        let (id, mut earlier) = (ThreadId::random(), Vec::new());
        for _ in 0..5 {
            let mut child = writer(this_binary(), place, id.as_str()).spawn().unwrap();
            let mut lines =
                BufReader::new(child.stdout.take().unwrap()).lines().map_while(Result::ok);
            assert!(lines.any(|line| line == "ready"), "the writer could not resume");
            std::thread::sleep(Duration::from_micros(rng.u64(..15_000)));
            assert_eq!(child.try_wait().unwrap(), None, "the writer failed");
            child.kill().unwrap();
            child.wait().unwrap();

            let (thread, saved) = resume(store, &id).await;
            let stored = events(&thread)[..saved].to_vec();
            assert!(stored.starts_with(&earlier));
            for receipt in lines {
                let numbers: Vec<u64> = receipt.split(' ').flat_map(str::parse).collect();
                let [from, to, expected] = numbers[..] else { panic!("{receipt}") };
                assert_eq!(fingerprint(&stored[from as usize..to as usize]), expected);
                acknowledged += 1;
            }
            earlier = stored;
        }
    }
    assert!(acknowledged > 0, "no writer lived long enough to save anything");
}

pub(crate) async fn race_8_writers(store: &dyn ThreadStore, place: &str) {
    let texts = |writer: usize| (0..25).map(move |number| format!("{writer}:{number}"));
    if let Ok(job) = env::var(JOB) {
        let (id, writer) = job.split_once(' ').unwrap();
        for text in texts(writer.parse().unwrap()) {
            for conflicts in 0.. {
                // Each conflict is another writer's success, and there are only so many.
                assert!(conflicts <= 7 * 25, "a conflict that no other writer caused");
                let (mut thread, saved) = resume(store, &id.parse().unwrap()).await;
                thread.say(&*text);
                match store.save(&thread, saved).await {
                    Ok(_) => break,
                    Err(error) => assert!(matches!(error, StoreError::Conflict { .. }), "{error}"),
                }
            }
        }
        return;
    }
    let id = ThreadId::random();
    let start = |number| writer(this_binary(), place, &format!("{id} {number}")).spawn().unwrap();
    for child in (0..8).map(start).collect::<Vec<_>>() {
        assert!(child.wait_with_output().unwrap().status.success());
    }
    let mut said = shown(&store.load(&id).await.unwrap().thread);
    // The sort is stable, so each writer's messages have to be in their order already.
    said.sort_by_key(|text| text.bytes().next());
    assert_eq!(said, (0..8).flat_map(texts).collect::<Vec<_>>());
}

pub(crate) async fn kill_a_lease_holder(store: &dyn ThreadStore, place: &str) {
    if let Ok(id) = env::var(JOB) {
        let _lease = store.lease(&id.parse().unwrap()).await.unwrap();
        println!("\nready");
        return std::future::pending().await;
    }
    let id = ThreadId::random();
    let mut holder = writer(this_binary(), place, id.as_str()).spawn().unwrap();
    let mut lines = BufReader::new(holder.stdout.take().unwrap()).lines().map_while(Result::ok);
    assert!(lines.any(|line| line == "ready"), "the holder got no lease");
    let refused = store.lease(&id).await;
    holder.kill().unwrap();
    holder.wait().unwrap();
    assert!(matches!(refused, Err(StoreError::InUse(_))), "{refused:?}");
    drop(store.lease(&id).await.unwrap());
}

#[tokio::test]
async fn a_running_thread_is_refused_until_its_holder_is_killed() {
    let (_folder, place, store) = file_store();
    kill_a_lease_holder(&store, &place).await;
    assert_eq!(std::fs::read_dir(place).unwrap().count(), 0);
}

#[tokio::test]
async fn a_killed_writer_loses_nothing_acknowledged_and_blocks_no_other() {
    let (_folder, place, store) = file_store();
    kill_200_writers(&store, &place).await;
}

#[tokio::test]
async fn racing_writers_lose_nothing_and_store_nothing_twice() {
    let (_folder, place, store) = file_store();
    race_8_writers(&store, &place).await;
}

/// A limit on the size of files fails a write as a full disk does: after some of its bytes.
#[cfg(unix)]
#[tokio::test]
async fn a_full_disk_is_an_error_that_leaves_the_thread_as_it_was() {
    let (_folder, place, store) = file_store();
    if let Ok(id) = env::var(JOB) {
        let (mut thread, saved) = resume(&store, &id.parse().unwrap()).await;
        thread.say("this would fit");
        thread.say("x".repeat(1_000_000));
        return println!("{}", store.save(&thread, saved).await.unwrap_err());
    }
    let mut thread = started();
    let saved = store.save(&thread, 0).await.unwrap();
    let before = std::fs::read(store.path(thread.id())).unwrap();

    let mut limited = Command::new("sh");
    limited.args(["-c", r#"trap "" XFSZ; ulimit -f 64; exec "$0" "$@""#]);
    limited.arg(env::current_exe().unwrap());
    let output = writer(limited, &place, thread.id().as_str()).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("cannot write"), "{output:?}");
    assert_eq!(std::fs::read(store.path(thread.id())).unwrap(), before);
    thread.say("there is room again");
    store.save(&thread, saved).await.unwrap();
    assert_eq!(shown(&store.load(thread.id()).await.unwrap().thread), shown(&thread));
}
