//! Every request of every real run, judged by the testkit from its body alone.

use std::{collections::HashMap, sync::Mutex};

use ctxkit_compact::Compactor;
use ctxkit_core::{
    Block, Limits, Message, O200k, Request, TokenCounter, Tokens, internal::is_notice,
};
use ctxkit_replay::{Contender, RecordKind, Replay, Run};
use ctxkit_testkit::check;
use futures::executor::block_on;
use xxhash_rust::xxh3::xxh3_64;

use crate::{recordings, samples::DIALECTS};

#[derive(Default)]
struct Counter(Mutex<HashMap<u64, Tokens>>);

impl TokenCounter for Counter {
    fn text(&self, text: &str) -> Tokens {
        *self.0.lock().unwrap().entry(xxh3_64(text.as_bytes())).or_insert_with(|| O200k.text(text))
    }
}

/// The user's latest message at each reply. A harness's notice in the user's role is not one.
fn tasks(run: &Run) -> Vec<Message> {
    let (mut tasks, mut latest) = (Vec::new(), &Message::user(""));
    for record in run.records() {
        match &record.kind {
            RecordKind::Message(message) if !is_notice(&message.text()) => latest = message,
            RecordKind::Reply(_) => tasks.push(latest.clone()),
            _ => {}
        }
    }
    tasks
}

fn holds(request: &Request, task: &Message) -> bool {
    let shown =
        || request.messages.iter().rev().flat_map(|it| &it.blocks).filter_map(Block::as_text);
    let texts = task.blocks.iter().filter_map(Block::as_text);
    texts.map(str::trim).all(|text| shown().any(|shown| shown.contains(text)))
}

fn replay_all(window: u64) {
    let (limits, counter) = (Limits::new(window).unwrap(), Counter::default());
    let (replay, contender) =
        (Replay::new(limits), Contender::new("default", Compactor::default()));
    let (mut sent, mut unfit, mut faults) = (0, 0, Vec::new());
    for (name, run) in recordings::all() {
        let mut playback = replay.play(&run, &contender);
        for (number, task) in (1..).zip(tasks(&run)) {
            let mut fault = |what: String| faults.push(format!("{name}, request {number}: {what}"));
            let request = match block_on(playback.advance()).unwrap().unwrap().request {
                Ok(request) => request,
                Err(error) => {
                    unfit += 1;
                    if counter.request(&Request::new([task])) <= limits.hard_limit() {
                        fault(format!("the user's message fits, yet {error}"));
                    }
                    continue;
                }
            };
            sent += 1;
            for (ours, theirs) in DIALECTS {
                let body = serde_json::from_str(&ours.encode(&request, replay.model())).unwrap();
                let read = theirs.read(&body);
                let violations =
                    [check::body(theirs, &body), check::fits(&read, &limits, &counter)];
                violations.iter().flatten().for_each(|it| fault(format!("{ours}: {it}")));
                if !holds(&read, &task) {
                    fault(format!("{ours}: the user's latest message is missing"));
                }
            }
        }
        assert!(block_on(playback.advance()).unwrap().is_none());
        let score = playback.into_outcome().total.score;
        assert_eq!((score.invalid, score.task_lost), (0, 0), "{name}");
    }
    println!("window {window}: {sent} requests in each dialect, and {unfit} that cannot fit");
    assert!(faults.is_empty(), "{} faults: {:#?}", faults.len(), &faults[..faults.len().min(20)]);
}

#[test]
#[ignore = "needs the recordings in CTXKIT_TRANSCRIPTS; slow without --release"]
fn requests_are_valid_and_fit_8_000_tokens() {
    replay_all(8_000);
}

#[test]
#[ignore = "needs the recordings in CTXKIT_TRANSCRIPTS; slow without --release"]
fn requests_are_valid_and_fit_32_000_tokens() {
    replay_all(32_000);
}

#[test]
#[ignore = "needs the recordings in CTXKIT_TRANSCRIPTS; slow without --release"]
fn requests_are_valid_and_fit_200_000_tokens() {
    replay_all(200_000);
}

#[test]
#[ignore = "needs the recordings in CTXKIT_TRANSCRIPTS; slow without --release"]
fn requests_are_valid_and_fit_1_000_000_tokens() {
    replay_all(1_000_000);
}
