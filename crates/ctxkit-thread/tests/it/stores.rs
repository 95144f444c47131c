//! The conformance suite, on the stores that need no server and on some that are broken.

use std::{sync::Arc, time::SystemTime};

use ctxkit_core::async_trait;
use ctxkit_testkit::conformance;
use ctxkit_thread::{
    Event, FileStore, Loaded, MemoryStore, StoreError, ThreadId, ThreadInfo, ThreadQuery,
    ThreadStore,
};
use futures::executor::block_on;

use crate::fixture::*;

#[test]
fn the_memory_store_conforms_behind_a_trait_object() {
    let store: Arc<dyn ThreadStore> = Arc::new(MemoryStore::new());
    block_on(conformance::thread_store(&store)).unwrap();
    assert_eq!(format!("{store:?}"), "ThreadStore");
}

#[test]
fn the_file_store_conforms_in_a_folder_that_it_has_to_create() {
    let folder = tempfile::tempdir().unwrap();
    block_on(conformance::thread_store(&FileStore::new(folder.path().join("a/b")))).unwrap();
}

#[test]
fn clones_of_a_memory_store_share_its_threads() {
    let (store, before) = (MemoryStore::new(), SystemTime::now());
    block_on(store.clone().save(&started(), 0)).unwrap();
    assert!(block_on(store.list(&ThreadQuery::default())).unwrap()[0].changed >= before);
    assert_eq!(format!("{store:?}"), "MemoryStore { threads: 1 }");
}

pub(crate) async fn check_leases(store: &dyn ThreadStore) {
    let thread = started();
    for _ in 0..3 {
        let rivals = futures::future::join_all((0..4).map(|_| store.lease(thread.id()))).await;
        let refused = rivals.iter().filter(|it| matches!(it, Err(StoreError::InUse(_))));
        assert_eq!((refused.count(), rivals.iter().flatten().count()), (3, 1));
        store.save(&thread, 0).await.unwrap();
        store.load(thread.id()).await.unwrap();
        drop(store.lease(&ThreadId::random()).await.unwrap());
    }
}

#[test]
fn a_lease_keeps_out_only_other_leases_of_its_thread_until_it_is_dropped() {
    let folder = tempfile::tempdir().unwrap();
    block_on(check_leases(&FileStore::new(folder.path().join("new"))));
    block_on(check_leases(&Arc::new(MemoryStore::new())));
}

#[test]
fn a_thread_is_found_by_the_first_ten_characters_of_its_id() {
    let store = MemoryStore::new();
    for id in ["T-12345678-a", "T-12345678-ab", "T-abcdefgh-1", "T-x"] {
        let thread = ctxkit_thread::Thread::builder(limits()).id(id.parse().unwrap()).build();
        block_on(store.save(&thread, 0)).unwrap();
    }
    let find = |id: &str| block_on(store.find(&id.parse().unwrap())).map(|id| id.to_string());
    assert_eq!(find("T-ABCDEFGH").unwrap(), "T-abcdefgh-1");
    assert_eq!(find("T-12345678-a").unwrap(), "T-12345678-a");
    assert_eq!(find("T-x").unwrap(), "T-x");
    assert!(matches!(find("T-abcdefg"), Err(StoreError::NotFound(_))));
    assert!(matches!(find("T-12345678"), Err(StoreError::Ambiguous(_))));
}

#[test]
fn a_search_finds_what_tools_returned_even_once_it_is_cleared() {
    let mut thread = started();
    thread.pin(rule("rule:AGENTS.md", "Use tabs"));
    let calls = reply(&mut thread, [call("a")]);
    thread.answer(&calls[0], "error E0502 in Straße.rs").unwrap();
    reply(&mut thread, ["Mended".into()]);
    thread.change([clear(calls[0].slot())]).unwrap();
    assert!(thread.has_words("e0502 STRASSE mended go"));
    assert!(!thread.has_words("e0502 tabs"));
}

#[derive(Clone, Copy, PartialEq)]
enum Flaw {
    SwallowsConflicts,
    RefusesRetries,
    LosesTheLastEvent,
    ListsOldestFirst,
    IgnoresTitles,
    NeverDeletes,
}

struct Flawed(MemoryStore, Flaw);

#[async_trait]
impl ThreadStore for Flawed {
    async fn append(
        &self,
        id: &ThreadId,
        position: usize,
        events: &[Event],
    ) -> Result<(), StoreError> {
        let stored = self.0.load(id).await.map_or(0, |loaded| loaded.thread.position());
        if self.1 == Flaw::RefusesRetries && position < stored {
            return Err(StoreError::Conflict { id: id.clone(), position, stored });
        }
        let appended = self.0.append(id, position, events).await;
        if self.1 == Flaw::SwallowsConflicts && stored > 0 { Ok(()) } else { appended }
    }

    async fn load(&self, id: &ThreadId) -> Result<Loaded, StoreError> {
        let mut events = events(&self.0.load(id).await?.thread);
        events.pop_if(|_| self.1 == Flaw::LosesTheLastEvent);
        Loaded::from_events(id, events)
    }

    async fn list(&self, query: &ThreadQuery) -> Result<Vec<ThreadInfo>, StoreError> {
        match self.1 {
            Flaw::IgnoresTitles => self.0.list(&query.clone().with_title("")).await,
            Flaw::ListsOldestFirst => Ok(self.0.list(query).await?.into_iter().rev().collect()),
            _ => self.0.list(query).await,
        }
    }

    async fn delete(&self, id: &ThreadId) -> Result<(), StoreError> {
        match self.1 {
            Flaw::NeverDeletes => self.0.load(id).await.map(drop),
            _ => self.0.delete(id).await,
        }
    }
}

#[test]
fn the_suite_names_the_promise_that_a_flawed_store_breaks() {
    for (flaw, promise) in [
        (Flaw::SwallowsConflicts, "any other append is a conflict"),
        (Flaw::RefusesRetries, "an append can be made again"),
        (Flaw::LosesTheLastEvent, "a thread loads as it was saved"),
        (Flaw::ListsOldestFirst, "the last changed thread is listed first"),
        (Flaw::IgnoresTitles, "threads are found by their latest title"),
        (Flaw::NeverDeletes, "a fork outlives its source"),
    ] {
        let outcome = block_on(conformance::thread_store(&Flawed(MemoryStore::new(), flaw)));
        assert_eq!(outcome.unwrap_err().promise, promise);
    }
}
