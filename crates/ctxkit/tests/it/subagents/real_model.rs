//! A real llama.cpp server at `CTXKIT_MODEL_URL`, with a window of 2,048 tokens. Its model is too
//! small to choose well among tools, so the call that starts a child is scripted.

use ctxkit::{Cancel, Thread, subagents::Budget};
use ctxkit_providers::{Client, Dialect};

use super::*;

async fn connect() -> Client {
    let url = std::env::var("CTXKIT_MODEL_URL").expect("CTXKIT_MODEL_URL is not set");
    Client::builder(Dialect::OpenAiChat, "local").base_url(url).connect().await.unwrap()
}

struct Weather(ToolSpec);

#[async_trait]
impl Tool for Weather {
    fn spec(&self) -> &ToolSpec {
        &self.0
    }

    fn access(&self) -> Access {
        Access::Read
    }

    async fn call(&self, _: &str, _: ToolContext) -> ToolOutput {
        "Sunny, 23 degrees".into()
    }
}

#[tokio::test]
#[ignore = "needs a llama.cpp server at CTXKIT_MODEL_URL"]
async fn a_task_completes_on_a_real_model() {
    let city =
        json!({"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]});
    let weather = Weather(ToolSpec::new("get_weather", "Get the weather in a city", city));
    let parent = caller(vec![task("What is the weather in Paris?")]);
    let tool = Task::new().with_llm(connect().await).with_budget(Budget::default().with_steps(4));
    let mut agent = Agent::builder(parent.clone()).tool(weather).tool(tool).build().unwrap();
    let report = agent.run("Ask about Paris.").await.unwrap();
    let result = &last_results(&parent)[0];
    assert!(!result.is_error && result.text().contains("23"), "{result:?}");
    assert!(report.usage.prompt.get() > 100, "{:?}", report.usage);
}

#[tokio::test]
#[ignore = "needs a llama.cpp server at CTXKIT_MODEL_URL"]
async fn a_handoff_completes_on_a_real_model() {
    let llm = Arc::new(connect().await);
    let mut old = Thread::new(llm.model().clone());
    old.say("Which database should our notes app use?");
    old.reply(Reply::new(["SQLite, because the app has one user."])).unwrap();
    let handoff = Handoff::new(llm.clone()).with_budget(Budget::default().with_report(80));
    let draft =
        handoff.draft(&old, "Name the database in one word.", &Cancel::new()).await.unwrap();
    assert!(draft.message.contains("SQLite") && !draft.usage.output.is_zero(), "{draft:?}");

    let mut new = draft.new_thread(llm.model().clone());
    new.say(draft.message);
    let reply = llm.complete(&new.view().request().unwrap().with_max_output(16)).await.unwrap();
    assert!(!reply.text().trim().is_empty());
    assert_eq!(new.origin(), Some(&Origin::Handoff(old.id().clone())));
}
