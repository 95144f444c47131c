mod reach;
mod reference;

use std::{collections::BTreeMap, sync::Arc};

use ctxkit_compact::transcript;
use ctxkit_core::{
    Access, Llm, Message, Role, Tool, ToolContext, ToolOutput, ToolSpec, async_trait,
};
use ctxkit_thread::{Entry, EntryKind, Thread, ThreadStore};
use reach::{Allowed, Reach};
use reference::Reference;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    Budget, Outcome, Report, SubagentWording, reader::Reader, report::counter, setup::refuse_blank,
};

/// Each abandoned branch is folded to be read, so only the newest are.
const MAX_BRANCHES: usize = 20;

/// The `read_thread {thread, goal}` tool: a second model extracts what was asked from a thread.
///
/// It reads the log, not the view: what was cleared or summarized too, and what was abandoned,
/// marked as such.
///
/// It reads only the threads that the user has mentioned, and the parents and children of the
/// caller's own. For that it needs the caller's `Thread` in its context. To let it read more, use
/// [`allowing`](Self::allowing).
#[derive(Clone, Debug)]
#[must_use]
pub struct ReadThread {
    spec: ToolSpec,
    llm: Arc<dyn Llm>,
    store: Option<Arc<dyn ThreadStore>>,
    allowed: Option<Allowed>,
    budget: Budget,
    wording: Arc<SubagentWording>,
}

impl ReadThread {
    /// The name that the model calls it by.
    pub const NAME: &str = crate::tool_names::READ_THREAD;

    /// Reads with `llm`, from the `Arc<dyn ThreadStore>` in the caller's context.
    pub fn new(llm: impl Llm + 'static) -> Self {
        let (wording, budget) = (Arc::<SubagentWording>::default(), Budget::default());
        Self {
            spec: describe(&wording),
            llm: Arc::new(llm),
            store: None,
            allowed: None,
            budget,
            wording,
        }
    }

    /// Reads from this store, not from the caller's.
    pub fn with_store(self, store: impl ThreadStore + 'static) -> Self {
        Self { store: Some(Arc::new(store)), ..self }
    }

    /// Also lets it read any stored thread that passes `test`. In a store that belongs to one user,
    /// `allowing(|_| true)` opens them all.
    pub fn allowing(self, test: impl Fn(&Thread) -> bool + Send + Sync + 'static) -> Self {
        Self { allowed: Some(Allowed(Arc::new(test))), ..self }
    }

    /// Sets how much one reading may do. Each piece of the log is a step.
    pub fn with_budget(self, budget: Budget) -> Self {
        Self { budget, ..self }
    }

    /// Uses other words before the models.
    pub fn with_wording(self, wording: SubagentWording) -> Self {
        Self { spec: describe(&wording), wording: Arc::new(wording), ..self }
    }

    /// What a thread says on `goal`. The report's [`thread`](Report::thread) is the one that was read.
    ///
    /// `thread` is an id or its first ten characters, a URL that holds one, the name in a subagent's
    /// report, or `parent`. A URL is never fetched.
    pub async fn read(&self, thread: &str, goal: &str, caller: &ToolContext) -> Report {
        let Some(reference) = Reference::parse(thread) else {
            let start = &thread[..thread.floor_char_boundary(200)];
            return Report::failed(format_args!(
                "{start:?} holds no thread id, which starts with `T-`"
            ));
        };
        let store = self.store.as_ref().or(caller.get());
        let reach = Reach { caller, store, allowed: self.allowed.as_ref() };
        match caller.cancel.guard(reach.threads(&reference)).await {
            Some(Ok(threads)) => self.extract_from(&threads, goal, caller).await,
            Some(Err(error)) => Report::failed(error),
            None => Report::new(Outcome::Cancelled, ""),
        }
    }

    /// Like [`read`](Self::read), for any thread that you have at hand.
    pub async fn extract(&self, thread: &Thread, goal: &str, caller: &ToolContext) -> Report {
        self.extract_from(std::slice::from_ref(thread), goal, caller).await
    }

    async fn extract_from(&self, threads: &[Thread], goal: &str, caller: &ToolContext) -> Report {
        if let Some(refusal) = refuse_blank("goal", goal) {
            return refusal;
        }
        let mut reader = Reader::new(&*self.llm, self.budget, &self.wording, &caller.cancel);
        let record: String = threads.iter().map(|thread| self.record(thread)).collect();
        let report = match reader.extract(&record, goal, self.budget.report).await {
            Ok(text) if reader.was_cut_off => Report::new(Outcome::CutOff, text),
            Ok(text) if text.is_empty() => Report::new(Outcome::Done, &*self.wording.nothing_found),
            Ok(text) => Report::new(Outcome::Done, text),
            Err(outcome) => Report::new(outcome, ""),
        };
        let report = report.bounded(self.budget.report, counter(caller), &self.wording);
        Report { thread: threads.last().map(|it| it.id().clone()), ..report }
            .having_spent(reader.spending)
    }

    /// All that was said and done, oldest first. Pins and summaries are neither.
    fn record(&self, thread: &Thread) -> String {
        let show = |Entry { kind, blocks, .. }| match kind {
            EntryKind::Message | EntryKind::Note => transcript(&[Message::new(Role::User, blocks)]),
            EntryKind::Step => transcript(&[Message::new(Role::Assistant, blocks)]),
            _ => String::new(),
        };
        let mut texts: BTreeMap<_, _> = thread.history().map(|it| (it.id, show(it))).collect();
        for last in thread.branches().iter().rev().take(MAX_BRANCHES) {
            let mut branch = thread.clone();
            for entry in branch.switch(last.id).iter().flat_map(|()| branch.history()) {
                texts.entry(entry.id).or_insert_with(|| match show(entry) {
                    text if text.is_empty() => text,
                    text => format!("{}\n{text}", self.wording.abandoned),
                });
            }
        }
        texts.into_values().collect()
    }
}

fn describe(wording: &SubagentWording) -> ToolSpec {
    ToolSpec::of::<Arguments>(ReadThread::NAME, wording.read_thread_tool.clone())
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    thread: String,
    goal: String,
}

#[async_trait]
impl Tool for ReadThread {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn access(&self) -> Access {
        Access::Read
    }

    async fn call(&self, arguments: &str, caller: ToolContext) -> ToolOutput {
        ToolOutput::serve(arguments, async move |Arguments { thread, goal }| {
            self.read(&thread, &goal, &caller).await.into_output(&self.wording)
        })
        .await
    }
}
