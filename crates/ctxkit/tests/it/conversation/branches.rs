//! Editing and forking.

use std::sync::Arc;

use ctxkit::{
    Error,
    thread::{FileStore, ThreadError, ThreadStore as _},
};

use super::*;

#[tokio::test]
async fn going_back_behind_a_summary_brings_the_earlier_turns_back_without_it() {
    let mut compacted = conversation(32_000).build().unwrap();
    let messages = turns(&mut compacted, 10).await;
    compacted.compact(None).await.unwrap();
    lacks(&request(&mut compacted).await, ["Answer 1.", "Answer 8."]);

    let (mut edited, mut restored) = (compacted.clone(), compacted.clone());
    edited.edit(messages[4], "Instead.").unwrap();
    restored.thread_mut().restore(messages[4]).unwrap();
    restored.say("Instead.");
    let mut forked = compacted.fork(Some(messages[4])).unwrap();
    forked.say("Instead.");
    for mut conversation in [edited, restored, forked] {
        let request = request(&mut conversation).await;
        holds_once(&request, ["Question 1.", "Answer 1.", "Answer 4.", "Instead."]);
        lacks(&request, ["A summary.", "Question 5."]);
        assert_eq!(request.messages.len(), 9);
    }
}

#[tokio::test]
async fn nothing_done_to_a_fork_changes_its_source_or_its_stored_bytes() {
    let folder = tempfile::tempdir().unwrap();
    let store = Arc::new(FileStore::new(folder.path()));
    let mut source = conversation(32_000).store(store.clone()).build().unwrap();
    turns(&mut source, 10).await;
    source.compact(None).await.unwrap();
    let before = request(&mut source).await;
    source.save().await.unwrap();
    let path = store.path(source.thread().id());
    let bytes = std::fs::read(&path).unwrap();

    let mut fork = source.fork(None).unwrap();
    assert_eq!(request(&mut fork).await, before);
    turns(&mut fork, 5).await;
    fork.compact(None).await.unwrap();
    fork.save().await.unwrap();
    assert_eq!((request(&mut source).await, std::fs::read(&path).unwrap()), (before, bytes));
    let stored = store.load(fork.thread().id()).await.unwrap().thread;
    assert_eq!(stored.view().request().unwrap(), fork.thread().view().request().unwrap());
}

#[tokio::test]
async fn only_a_message_of_the_users_can_be_edited() {
    let mut conversation = conversation(8_000).build().unwrap();
    let note = conversation.thread_mut().note("A note.");
    let position = conversation.thread().position();
    let is_refusal = |error| matches!(error, Error::Thread(ThreadError::NoSuchMessage(_)));
    assert!(is_refusal(conversation.edit(note, "Instead.").unwrap_err()));
    assert_eq!(conversation.thread().position(), position);
}
