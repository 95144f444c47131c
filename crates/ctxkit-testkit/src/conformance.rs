//! Conformance suites for implementations of ctxkit's traits.
//!
//! ```
//! use ctxkit_testkit::conformance;
//! use ctxkit_thread::MemoryStore;
//!
//! futures::executor::block_on(conformance::thread_store(&MemoryStore::new()))?;
//! # Ok::<(), conformance::Failure>(())
//! ```

mod llm;

use std::{error::Error, fmt, time::Duration};

use ctxkit_core::{Limits, Reply, ToolCall};
use ctxkit_thread::{Change, Event, StoreError, Thread, ThreadId, ThreadQuery, ThreadStore};
use futures::{FutureExt as _, future};
pub use llm::llm;

/// Checks that `store` keeps the promises of [`ThreadStore`].
///
/// The store need not be empty, and the suite leaves some threads in it. It runs on any async
/// runtime, and sleeps for about a tenth of a second so that times of change differ.
///
/// # Errors
///
/// The first promise that is broken.
pub async fn thread_store(store: &dyn ThreadStore) -> Result<(), Failure> {
    let cases = [
        ("a thread loads as it was saved", round_trip(store).boxed()),
        ("a missing thread is not found", missing(store).boxed()),
        ("an append can be made again", retries(store).boxed()),
        ("any other append is a conflict", conflicts(store).boxed()),
        ("events are stored only under their own id", wrong_thread(store).boxed()),
        ("of racing appends one wins", races(store).boxed()),
        ("a dropped append can be made again", dropped(store).boxed()),
        ("a fork outlives its source", deletion(store).boxed()),
        ("threads are found by their latest title", titles(store).boxed()),
        ("threads are found by their latest labels", labels(store).boxed()),
        ("the last changed thread is listed first", order(store).boxed()),
    ];
    for (promise, case) in cases {
        case.await.map_err(|problem| Failure { promise, problem: problem.to_string() })?;
    }
    Ok(())
}

/// A promise that an implementation broke.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Failure {
    /// The promise.
    pub promise: &'static str,
    /// What happened instead.
    pub problem: String,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "it does not hold that {}: {}", self.promise, self.problem)
    }
}

impl Error for Failure {}

type Outcome<T = ()> = Result<T, Box<dyn Error + Send + Sync>>;

/// Fails the case unless the value matches the pattern.
macro_rules! expect {
    ($value:expr, $pattern:pat $(if $guard:expr)?) => {
        match $value {
            $pattern $(if $guard)? => {}
            other => {
                let expected = stringify!($pattern $(if $guard)?);
                return Err(format!("expected {expected}, got {other:?}").into());
            }
        }
    };
}

async fn round_trip(store: &dyn ThreadStore) -> Outcome {
    let (mut thread, mut saved) =
        saved_thread(store, "a NUL \0, 'quotes\", \\u0000, \r\n, 🦀").await?;
    // Enough events that positions sorted as text would be out of order.
    for size in [0, 1, 2, 3, 4, 300_000] {
        let message = thread.say("again");
        for call in thread.reply(Reply::new([ToolCall::new("call", "read", "{broken")]))? {
            saved = store.save(&thread, saved).await?;
            thread.answer(&call, "é\0".repeat(size))?;
        }
        thread.change([Change::Summarize { through: message, text: "summary".into() }])?;
        thread.edit(message, "edited")?;
    }
    expect!(store.save(&thread, saved).await?, end if end == thread.position());
    holds(store, &thread).await
}

async fn missing(store: &dyn ThreadStore) -> Outcome {
    let thread = new_thread("never saved")?;
    store.append(thread.id(), 0, &[]).await?;
    expect!(store.save(&thread, 1).await, Err(StoreError::Conflict { stored: 0, .. }));
    expect!(store.load(thread.id()).await.map(drop), Err(StoreError::NotFound(_)));
    expect!(store.delete(thread.id()).await, Err(StoreError::NotFound(_)));
    expect!(ids(store, ThreadQuery::default()).await?.contains(thread.id()), false);
    Ok(())
}

async fn retries(store: &dyn ThreadStore) -> Outcome {
    let (mut thread, first) = saved_thread(store, "one").await?;
    store.save(&thread, 0).await?;
    thread.say("two");
    store.save(&thread, first).await?;
    let earlier = thread.clone();
    thread.say("three");
    // As if each acknowledgement had been lost: with more events, the same, fewer, and none.
    store.save(&thread, first).await?;
    store.save(&thread, first).await?;
    store.save(&earlier, first).await?;
    store.save(&thread, thread.position()).await?;
    holds(store, &thread).await
}

async fn conflicts(store: &dyn ThreadStore) -> Outcome {
    let (mut ours, saved) = saved_thread(store, "one").await?;
    ours.say("the same");
    let mut theirs = ours.clone();
    ours.say("ours");
    let length = store.save(&ours, saved).await?;
    for text in ["theirs", "more", "and more"] {
        theirs.say(text);
    }
    for position in [0, saved, saved + 1, length + 1, length + 2] {
        expect!(
            store.save(&theirs, position).await,
            Err(StoreError::Conflict { stored, .. }) if stored == length
        );
    }
    holds(store, &ours).await
}

async fn wrong_thread(store: &dyn ThreadStore) -> Outcome {
    let (thread, saved) = saved_thread(store, "one").await?;
    let (events, other) = (events(&thread), ThreadId::random());
    expect!(store.append(&other, 0, &events).await, Err(StoreError::WrongThread(_)));
    expect!(store.append(&other, 0, &events[1..]).await, Err(StoreError::WrongThread(_)));
    expect!(store.append(thread.id(), saved, &events).await, Err(StoreError::WrongThread(_)));
    expect!(store.load(&other).await.map(drop), Err(StoreError::NotFound(_)));
    holds(store, &thread).await
}

/// The first round races to create the thread.
async fn races(store: &dyn ThreadStore) -> Outcome {
    let (mut thread, mut saved) = (new_thread("raced")?, 0);
    for _ in 0..5 {
        let mut rivals = vec![thread; 8];
        for (number, rival) in rivals.iter_mut().enumerate() {
            rival.say(format!("writer {number}"));
        }
        let outcomes = future::join_all(rivals.iter().map(|rival| store.save(rival, saved))).await;
        let mut winners = Vec::new();
        for (rival, outcome) in rivals.into_iter().zip(outcomes) {
            match outcome {
                Ok(_) => winners.push(rival),
                Err(error) => expect!(error, StoreError::Conflict { .. }),
            }
        }
        expect!(winners.len(), 1);
        thread = winners.remove(0);
        saved = thread.position();
        holds(store, &thread).await?;
    }
    Ok(())
}

async fn dropped(store: &dyn ThreadStore) -> Outcome {
    let (mut thread, saved) = saved_thread(store, "one").await?;
    thread.say("two");
    store.save(&thread, saved).now_or_never().transpose()?;
    thread.say("three");
    store.save(&thread, saved).await?;
    holds(store, &thread).await
}

async fn deletion(store: &dyn ThreadStore) -> Outcome {
    let (mut source, saved) = saved_thread(store, "source").await?;
    let mut fork = source.fork()?;
    store.save(&fork, 0).await?;
    fork.say("only in the fork");
    store.save(&fork, saved).await?;
    holds(store, &source).await?;

    store.delete(source.id()).await?;
    source.say("too late");
    expect!(store.save(&source, saved).await, Err(StoreError::Conflict { stored: 0, .. }));
    expect!(store.load(source.id()).await.map(drop), Err(StoreError::NotFound(_)));
    let all = store.list(&ThreadQuery::default()).await?;
    expect!(all.iter().find(|info| info.id == *source.id()), None);
    let listed = all.iter().find(|info| info.id == *fork.id());
    expect!(listed, Some(info) if info.origin.as_ref() == fork.origin() && info.problem.is_none());
    holds(store, &fork).await?;

    store.save(&source, 0).await?;
    holds(store, &source).await
}

async fn labels(store: &dyn ThreadStore) -> Outcome {
    let mut thread = Thread::new(Limits::new(32_000)?);
    let mark = thread.id().to_string();
    thread.set_label("task", &mark);
    thread.set_label("arm", "old");
    let saved = store.save(&thread, 0).await?;
    thread.set_label("arm", "a \"b\",\0é");
    let saved = store.save(&thread, saved).await?;
    // An append that changes no label keeps them.
    thread.say("Go on");
    store.save(&thread, saved).await?;

    for (arm, count) in [("a \"b\",\0é", 1), ("old", 0), ("a", 0)] {
        let query = ThreadQuery::default().with_label("task", &mark).with_label("arm", arm);
        let found = store.list(&query.with_limit(1)).await?;
        let labels: Vec<_> = found.iter().map(|info| &info.labels).collect();
        expect!((arm, labels), (_, labels) if labels == vec![thread.labels(); count]);
    }
    Ok(())
}

async fn titles(store: &dyn ThreadStore) -> Outcome {
    let mut thread = Thread::new(Limits::new(32_000)?);
    let (mark, saved) = (thread.id().clone(), store.save(&thread, 0).await?);
    let all = store.list(&ThreadQuery::default()).await?;
    expect!(all.iter().find(|info| info.id == mark), Some(info) if info.title.is_none());

    thread.say(format!("{mark} first"));
    thread.set_title(&format!("{mark} Été Straße 100%"));
    let saved = store.save(&thread, saved).await?;
    thread.say("a later message");
    store.save(&thread, saved).await?;
    for (rest, count) in
        [("", 1), ("éTÉ STRASSE 100%", 1), ("first", 0), ("%", 0), ("_", 0), ("\0", 0)]
    {
        let title = format!("{} {rest}", &mark.as_str()[2..]);
        let found = store.list(&ThreadQuery::default().with_title(title)).await?;
        let titles: Vec<_> = found.iter().map(|info| info.title.as_deref()).collect();
        expect!((rest, titles), (_, titles) if titles == vec![thread.title(); count]);
    }
    Ok(())
}

async fn order(store: &dyn ThreadStore) -> Outcome {
    let pause = || std::thread::sleep(Duration::from_millis(25));
    let mark = ThreadId::random().to_string();
    let (mut first, saved) = saved_thread(store, &mark).await?;
    pause();
    let (second, _) = saved_thread(store, &mark).await?;
    pause();
    let (third, _) = saved_thread(store, &mark).await?;
    pause();
    first.say("more");
    store.save(&first, saved).await?;
    pause();
    // Neither a repeated append nor a newer thread of another title counts.
    store.save(&second, 0).await?;
    saved_thread(store, "unmarked").await?;

    let newest_first = [first, third, second].map(|thread| thread.id().clone());
    for limit in [0, 2, usize::MAX] {
        let query = ThreadQuery::default().with_title(&mark).with_limit(limit);
        expect!(ids(store, query).await?, ids if ids == newest_first[..limit.min(3)]);
    }
    Ok(())
}

fn new_thread(message: &str) -> Outcome<Thread> {
    let mut thread = Thread::new(Limits::new(32_000)?);
    thread.say(message);
    Ok(thread)
}

async fn saved_thread(store: &dyn ThreadStore, message: &str) -> Outcome<(Thread, usize)> {
    let thread = new_thread(message)?;
    let saved = store.save(&thread, 0).await?;
    Ok((thread, saved))
}

fn events(thread: &Thread) -> Vec<Event> {
    thread.events(0).cloned().collect()
}

async fn ids(store: &dyn ThreadStore, query: ThreadQuery) -> Outcome<Vec<ThreadId>> {
    Ok(store.list(&query).await?.into_iter().map(|info| info.id).collect())
}

/// Checks that the store has the events of `thread`, and no others.
async fn holds(store: &dyn ThreadStore, thread: &Thread) -> Outcome {
    let loaded = store.load(thread.id()).await?;
    expect!(loaded.torn, None);
    let (stored, appended) = (loaded.thread.position(), thread.position());
    if stored != appended {
        return Err(format!("{appended} events were appended, and {stored} are loaded").into());
    }
    match loaded.thread.events(0).zip(thread.events(0)).position(|(got, sent)| got != sent) {
        Some(position) => Err(format!("event {position} is not the one that was appended").into()),
        None => Ok(()),
    }
}
