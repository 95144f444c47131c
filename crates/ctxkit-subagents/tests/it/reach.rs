//! Which threads `read_thread` may read.

use std::sync::Arc;

use ctxkit_assemble::{Attachment, Draft};
use ctxkit_core::{ToolContext, ToolOutput};
use ctxkit_subagents::{Brief, ReadThread, Subagents};
use ctxkit_thread::{MemoryStore, Origin, Thread, ThreadId, ThreadStore};
use futures::executor::block_on;
use serde_json::json;

use crate::{
    host::*,
    read_thread::{extractor, facts},
};

#[derive(Clone, Default)]
struct Threads(MemoryStore);

type Kinship = fn(ThreadId) -> Origin;

impl Threads {
    /// Stores a thread that holds the fact of this number.
    fn add(&self, fact: usize, origin: Option<(Kinship, &Thread)>) -> Thread {
        let mut builder = Thread::builder(window(8_000));
        if let Some((kind, parent)) = origin {
            builder = builder.origin(kind(parent.id().clone()));
        }
        let mut thread = builder.build();
        thread.say(format!("FACT-{fact}"));
        block_on(self.0.save(&thread, 0)).unwrap();
        thread
    }

    fn context(&self, own: &Thread) -> ToolContext {
        let store: Arc<dyn ThreadStore> = Arc::new(self.0.clone());
        ToolContext::default().with(store).with(own.clone())
    }

    fn read(&self, own: &Thread, name: &str) -> ToolOutput {
        call(&reader(), json!({"thread": name, "goal": "Facts"}), &self.context(own))
    }
}

fn reader() -> ReadThread {
    ReadThread::new(extractor(8_000, |_| true))
}

#[test]
fn parents_and_children_are_read_and_strangers_and_siblings_are_not() {
    let threads = Threads::default();
    let grandparent = threads.add(0, None);
    let parent = threads.add(1, Some((Origin::Fork, &grandparent)));
    let own = threads.add(2, Some((Origin::Handoff, &parent)));
    let child = threads.add(3, Some((Origin::Subagent, &own)));
    let grandchild = threads.add(4, Some((Origin::Subagent, &child)));
    for (fact, thread) in [&grandparent, &parent, &own, &child, &grandchild].iter().enumerate() {
        assert_eq!(facts(&threads.read(&own, thread.id().as_str()).text()), [fact]);
    }
    assert_eq!(facts(&threads.read(&own, "parent").text()), [1]);

    let sibling = threads.add(5, Some((Origin::Fork, &parent)));
    let (stranger, missing) = (threads.add(6, None), ThreadId::random());
    let refusals = [sibling.id(), stranger.id(), &missing]
        .map(|id| threads.read(&own, id.as_str()).text().replace(id.as_str(), "ID"));
    assert!(refusals[0].contains("among those that you may read"), "{refusals:?}");
    assert!(refusals.iter().all(|refusal| *refusal == refusals[0]), "{refusals:?}");
}

#[test]
fn a_thread_is_read_once_the_user_has_mentioned_it_even_by_ten_characters() {
    let threads = Threads::default();
    let (mut own, other) = (threads.add(0, None), threads.add(1, None));
    let (id, short) = (other.id().as_str(), &other.id().as_str()[..10]);

    // None of these is the user's word.
    let draft = Draft::from("See the file.").attach(Attachment::file("a"));
    workspace([("a", id)]).say(&mut own, draft);
    let calls = own.reply(calling("read", json!({"path": id}))).unwrap();
    own.answer(&calls[0], id).unwrap();
    assert_error(&threads.read(&own, id), "that you may read");
    let mut handed =
        Thread::builder(window(8_000)).origin(Origin::Handoff(own.id().clone())).build();
    handed.say(format!("A model drafted this: read {id}"));
    assert_error(&threads.read(&handed, id), "that you may read");

    own.say(format!("Do it as in @{short}."));
    for name in [id, short] {
        assert_eq!(facts(&threads.read(&own, name).text()), [1]);
    }
}

#[test]
fn a_subagent_reads_what_the_user_mentioned_and_not_what_its_prompt_does() {
    let threads = Threads::default();
    let [mut own, mentioned, secret] = [0, 1, 2].map(|fact| threads.add(fact, None));
    own.say(format!("See {}", mentioned.id()));
    let runner = Run(|brief: Brief, context: ToolContext| async move {
        let mut child = Thread::new(window(8_000));
        child.say(&*brief.prompt);
        reader().read(&brief.prompt, "Facts", &context.with(child)).await
    });
    let (subagents, caller) = (Subagents::new(runner), threads.context(&own));
    let ask = |id: &ThreadId| block_on(subagents.run(Brief::new("job", id.as_str()), &caller));
    assert_eq!(facts(&ask(mentioned.id()).text), [1]);
    assert_error(&ask(secret.id()).into(), "that you may read");
}

#[test]
fn the_host_can_widen_what_is_read() {
    let threads = Threads::default();
    let [own, shared, private] = [0, 1, 2].map(|fact| threads.add(fact, None));
    let reader = reader().allowing(|thread| thread.title() == Some("FACT-1"));
    let read =
        |it: &Thread| block_on(reader.read(it.id().as_str(), "Facts", &threads.context(&own)));
    assert_eq!(facts(&read(&shared).text), [1]);
    assert_error(&read(&private).into(), "that you may read");
}
