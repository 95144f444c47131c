//! Threads whose counts a test can work out.
//!
//! In the usual window of 10,000 tokens a result is capped at 1,000, clearing starts at 5,000 and
//! summaries at 7,000, and the hard limit is 8,000.

use std::sync::Arc;

use ctxkit_compact::{
    CannotFit, CompactError, Compaction, Compactor, ModelSummarizer, Plan, Policy, Reason, Recall,
    Situation, Strategy,
};
use ctxkit_core::{
    Block, Image, Limits, LlmError, Model, ModelId, Reply, Request, Share, TokenCounter, Tokens,
    Tool, ToolCall, ToolOutput,
};
use ctxkit_testkit::{Scripted, Strict, check};
use ctxkit_thread::{EntryId, Event, PartId, PartState, Preamble, Thread};
use futures::executor::block_on;

pub(crate) const TASK: &str = "Fix the build.";
pub(crate) const STORY: &str = "The linker flag is wrong.";

/// One token for every four bytes. A block adds four tokens, and a call of `read` counts ten.
pub(crate) struct Quarter;

impl TokenCounter for Quarter {
    fn text(&self, text: &str) -> Tokens {
        Tokens::new(text.len().div_ceil(4) as u64)
    }
}

pub(crate) fn percent(percent: u8) -> Share {
    Share::percent(percent)
}

pub(crate) fn window(tokens: u64) -> Limits {
    Limits::new(tokens).unwrap()
}

/// A model other than the thread's.
pub(crate) fn other(limits: Limits) -> Model {
    Model::new(ModelId::new("other", "small"), limits)
}

pub(crate) fn empty(model: impl Into<Model>) -> Thread {
    Thread::builder(model).counter(Arc::new(Quarter)).build()
}

/// A thread in which the user has given the task, which counts 8.
pub(crate) fn started_in(model: impl Into<Model>) -> Thread {
    let mut thread = empty(model);
    thread.say(TASK);
    thread
}

pub(crate) fn started() -> Thread {
    started_in(window(10_000))
}

pub(crate) fn offer_recall(thread: &mut Thread) {
    thread.set_preamble(Preamble::new([], [Recall::default().spec().clone()])).unwrap();
}

/// Text that counts `tokens` as a block.
pub(crate) fn filler(tokens: u64) -> String {
    "abc ".repeat(tokens as usize - 4)
}

/// The same, starting with `mark`.
pub(crate) fn marked(mark: &str, tokens: u64) -> String {
    format!("{mark} {}", &filler(tokens)[mark.len() + 1..])
}

/// The header of a GIF, padded to `len` bytes. It counts one token for each 28 pixels square.
pub(crate) fn gif(side: u16, len: usize) -> Image {
    let mut bytes = [&b"GIF89a"[..], &side.to_le_bytes(), &side.to_le_bytes()].concat();
    bytes.resize(len, 0);
    Image::from_bytes(&bytes)
}

pub(crate) fn call(thread: &Thread, index: usize, arguments: &str) -> Block {
    ToolCall::new(format!("c{}_{index}", thread.position()), "read", arguments).into()
}

/// Adds a step with a call for each output, and returns the ids of the results.
pub(crate) fn parallel<T: Into<ToolOutput>>(thread: &mut Thread, outputs: Vec<T>) -> Vec<PartId> {
    let reply = Reply::new((0..outputs.len()).map(|index| call(thread, index, "{}")));
    let calls = thread.reply(reply).unwrap();
    calls.iter().zip(outputs).for_each(|(call, output)| thread.answer(call, output).unwrap());
    calls.iter().map(|call| call.slot()).collect()
}

pub(crate) fn step(thread: &mut Thread, output: impl Into<ToolOutput>) -> PartId {
    parallel(thread, vec![output])[0]
}

/// Adds steps whose results count `tokens` each.
pub(crate) fn steps(thread: &mut Thread, count: usize, tokens: u64) -> Vec<PartId> {
    (0..count).map(|_| step(thread, filler(tokens))).collect()
}

/// Adds a step of these blocks, with the result "ok" for each call.
pub(crate) fn act(thread: &mut Thread, blocks: impl IntoIterator<Item = Block>) -> EntryId {
    for call in thread.reply(Reply::new(blocks)).unwrap() {
        thread.answer(&call, "ok").unwrap();
    }
    newest(thread)
}

/// Adds steps that count `tokens` each, and that clearing cannot shrink.
pub(crate) fn talk(thread: &mut Thread, count: usize, tokens: u64) -> Vec<EntryId> {
    let mut one = || act(thread, [filler(tokens - 15).into(), call(thread, 0, "{}")]);
    (0..count).map(|_| one()).collect()
}

/// Adds a note that brings the view to exactly this count.
pub(crate) fn pad_to(thread: &mut Thread, count: u64) -> EntryId {
    thread.note(filler(count - thread.view().count().get()))
}

pub(crate) fn newest(thread: &Thread) -> EntryId {
    thread.view().items().last().unwrap().id()
}

pub(crate) fn size(thread: &Thread) -> u64 {
    thread.view().size().get()
}

pub(crate) fn tokens(thread: &Thread, part: PartId) -> u64 {
    thread.view().part(part).unwrap().tokens().get()
}

pub(crate) fn state(thread: &Thread, part: PartId) -> PartState {
    thread.view().part(part).unwrap().state()
}

/// The positions in `parts` of those that are in this state.
pub(crate) fn which(thread: &Thread, parts: &[PartId], wanted: PartState) -> Vec<usize> {
    (0..parts.len()).filter(|&index| state(thread, parts[index]) == wanted).collect()
}

/// How many of `parts` are cleared. They have to be the oldest.
#[track_caller]
pub(crate) fn cleared(thread: &Thread, parts: &[PartId]) -> usize {
    let cleared = which(thread, parts, PartState::Cleared);
    assert_eq!(cleared, Vec::from_iter(0..cleared.len()));
    cleared.len()
}

/// How many of `entries` are still in the view.
pub(crate) fn kept(thread: &Thread, entries: &[EntryId]) -> usize {
    entries.iter().filter(|id| thread.view().item(**id).is_some()).count()
}

fn text_of(block: &Block) -> String {
    match block {
        Block::ToolResult(result) => result.text().to_string(),
        Block::ToolCall(call) => call.arguments.to_string(),
        _ => block.as_text().unwrap_or_default().into(),
    }
}

/// The text or the arguments that a part shows.
pub(crate) fn shown(thread: &Thread, part: PartId) -> String {
    text_of(thread.view().part(part).unwrap().shown().unwrap())
}

pub(crate) fn summary(thread: &Thread) -> String {
    shown(thread, EntryId::SUMMARY.part(0))
}

pub(crate) fn request(thread: &Thread) -> Request {
    thread.view().request().unwrap()
}

/// All that a request says after its preamble.
pub(crate) fn text(request: &Request) -> String {
    let blocks = request.messages.iter().flat_map(|message| &message.blocks).map(text_of);
    blocks.chain(request.transient.as_deref().map(Into::into)).collect::<Vec<_>>().join("\n")
}

pub(crate) fn reloaded(thread: &Thread) -> Thread {
    let json = serde_json::to_string(&thread.events(0).collect::<Vec<_>>()).unwrap();
    let events: Vec<Event> = serde_json::from_str(&json).unwrap();
    let mut loaded = Thread::from_events(events).unwrap();
    loaded.set_counter(Arc::new(Quarter));
    loaded
}

/// Compacts, and checks that a provider would take the request.
#[track_caller]
pub(crate) fn fit_by(thread: &mut Thread, compactor: &mut Compactor) -> Compaction {
    let done = block_on(compactor.fit(thread, Situation::default())).unwrap();
    let (request, model) = (request(thread), thread.view().model());
    assert_eq!(check::valid(&request, model), []);
    assert_eq!(check::fits(&request, &model.limits, &Quarter), []);
    assert!(thread.view().fits());
    done
}

/// The same with a strategy alone, giving the reason for each action.
#[track_caller]
pub(crate) fn fit(thread: &mut Thread, strategy: impl Strategy + 'static) -> Vec<Reason> {
    reasons(&fit_by(thread, &mut Compactor::new(strategy).unwrap()))
}

pub(crate) fn reasons(done: &Compaction) -> Vec<Reason> {
    done.actions.iter().map(|action| action.reason.clone()).collect()
}

#[track_caller]
pub(crate) fn cannot_fit(thread: &mut Thread, policy: Policy) -> CannotFit {
    match block_on(Compactor::new(policy).unwrap().fit(thread, Situation::default())) {
        Err(CompactError::CannotFit(error)) => *error,
        other => panic!("{other:?}"),
    }
}

pub(crate) fn apply(thread: &mut Thread, plan: Plan) -> Result<Compaction, CompactError> {
    block_on(Compactor::default().apply(thread, &plan))
}

pub(crate) fn strict(llm: &Scripted) -> Strict {
    Strict::new(llm.clone()).with_counter(Quarter)
}

/// A model that gives the same answer to every request.
pub(crate) fn always(model: impl Into<Model>, answer: Result<Reply, LlmError>) -> Scripted {
    Scripted::from_fn(model, move |_| answer.clone())
}

pub(crate) fn narrator(model: impl Into<Model>) -> Scripted {
    always(model, Ok(Reply::new([STORY])))
}

/// The default policy, with summaries by `llm` behind a provider's checks.
pub(crate) fn asking(llm: &Scripted) -> Compactor {
    Compactor::default().with_summarizer(ModelSummarizer::new(strict(llm)))
}

/// Adds a step that calls `tool`, and returns the id of the result.
pub(crate) fn use_tool(
    thread: &mut Thread,
    tool: &str,
    arguments: impl ToString,
    output: impl Into<ToolOutput>,
) -> PartId {
    let call = ToolCall::new(format!("c{}", thread.position()), tool, arguments.to_string());
    let calls = thread.reply(Reply::new([call])).unwrap();
    thread.answer(&calls[0], output).unwrap();
    calls[0].slot()
}

/// Replaces the whole view by a digest, with so much else that the digest has all of its room.
pub(crate) fn digest_all(thread: &mut Thread) -> String {
    let last = thread.note(filler(thread.view().limits().window().get() / 2));
    apply(thread, Plan::default().summarize(ctxkit_compact::Summary::digest(last))).unwrap();
    summary(thread)
}

/// The content of the sections of a summary that have this tag.
pub(crate) fn sections(summary: &str, tag: &str) -> String {
    let (open, close) = (format!("\n<{tag}"), format!("\n</{tag}>"));
    let bodies = summary.split(&open).skip(1).filter_map(|rest| rest.split_once(&close));
    bodies.map(|(body, _)| body.split_once('\n').unwrap().1).collect::<Vec<_>>().join("\n")
}
