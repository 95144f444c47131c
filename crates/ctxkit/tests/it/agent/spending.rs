//! What a thread has spent, by purpose and by model.

use ctxkit::{
    Agent, Model, ModelId, Purpose, Reply, Spending, Thread, ToolOutput, Trust, Usage, Workspace,
    assemble::MemoryFiles,
    compact::ModelSummarizer,
    subagents::{Oracle, Task},
    thread::{MemoryStore, ThreadStore as _},
};
use ctxkit_testkit::Scripted;

use super::fixture::{agent, call, giving, script, text, window, words};

/// A model whose every reply costs 1,500 input tokens, at so many dollars a million.
fn priced(name: &str, usd: f64, replies: impl IntoIterator<Item = Reply>) -> Scripted {
    let mut model = Model::new(ModelId::new("acme", name), window(32_000));
    model.prices.input_usd = Some(usd / 1e6);
    Scripted::new(model, replies.into_iter().map(|it| it.with_usage(Usage::new(1_000, 100))))
}

fn rows(spending: &Spending) -> Vec<(Purpose, &str, u64, Option<u64>)> {
    (spending.charges().iter())
        .map(|it| {
            let model = it.model.as_ref().map_or("", |model| &model.name);
            (it.purpose, model, it.usage.prompt.get(), it.micro_usd)
        })
        .collect()
}

#[tokio::test]
async fn spending_is_kept_by_purpose_and_model_across_a_resume() {
    let task = call("task", r#"{"description": "A job", "prompt": "Look."}"#);
    let oracle = call("oracle", r#"{"task": "Think."}"#);
    let main =
        priced("main", 2.0, [task, text("Seen."), oracle, text(&words(3_000)), text("Yes.")]);
    let store = MemoryStore::new();
    let mut first = Agent::builder(main)
        .tool(Task::new())
        .tool(Oracle::new(Workspace::new(MemoryFiles::new(), Trust::Untrusted)).with_llm(priced(
            "wise",
            10.0,
            [text("Thought.")],
        )))
        .summarizer(ModelSummarizer::new(priced("cheap", 1.0, [text("A summary.")])))
        .store(store.clone())
        .build()
        .unwrap();
    let report = first.run("Go.").await.unwrap();
    assert_eq!(report.spending.usage(), report.usage);
    first.run("Sure?").await.unwrap();
    first.conversation_mut().compact(None).await.unwrap();
    first.conversation_mut().save().await.unwrap();

    let loaded = store.load(first.conversation().thread().id()).await.unwrap();
    let mut second =
        Agent::builder(priced("next", 4.0, [text("Done.")])).resume(loaded).build().unwrap();
    let report = second.run("Go on.").await.unwrap();
    assert_eq!(rows(&report.spending), [(Purpose::Steps, "next", 1_000, Some(6_000))]);

    let spending = second.conversation().thread().spending();
    let expected = [
        (Purpose::Steps, "main", 4_000, Some(12_000)),
        (Purpose::Subagents, "main", 1_000, Some(3_000)),
        (Purpose::Subagents, "wise", 1_000, Some(15_000)),
        (Purpose::Summaries, "cheap", 1_000, Some(1_500)),
        (Purpose::Steps, "next", 1_000, Some(6_000)),
    ];
    assert_eq!(rows(&spending), expected);
    assert_eq!(spending.usd(), Some(0.0375));
    assert_eq!(rows(&second.conversation().thread().fork().unwrap().spending()), []);
}

#[tokio::test]
async fn usage_of_an_unnamed_model_is_kept_and_makes_the_price_unknown() {
    let mut output = ToolOutput::from("Found.");
    output.effects.usage = Usage::new(70, 0);
    let llm = priced("main", 2.0, [call("embed", "{}"), text("Done.")]);
    let mut agent = Agent::builder(llm).tool(giving("embed", output)).build().unwrap();
    agent.run("Go.").await.unwrap();

    let stored = serde_json::to_string(&Vec::from_iter(agent.conversation().thread().events(0)));
    let events: Vec<_> = serde_json::from_str(&stored.unwrap()).unwrap();
    let spending = Thread::from_events(events).unwrap().spending();
    assert_eq!(rows(&spending.only(Purpose::Subagents)), [(Purpose::Subagents, "", 70, None)]);
    assert_eq!((spending.usd(), spending.only(Purpose::Steps).usd()), (None, Some(0.006)));
}

#[tokio::test]
async fn a_reply_on_an_abandoned_branch_still_counts() {
    let mut agent = agent(&script([text("One."), text("Two.")])).build().unwrap();
    let first = agent.conversation_mut().say("Go.");
    agent.proceed().await.unwrap();
    agent.conversation_mut().edit(first, "Go elsewhere.").unwrap();
    agent.proceed().await.unwrap();
    assert_eq!(agent.conversation().thread().spending().usage(), agent.conversation().usage());
}
