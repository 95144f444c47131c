//! The MCP server, and whose text it gives back.

use ctxkit::Policy;
use ctxkit_providers::Dialect;
use ctxkit_proxy::PageAccess;
use serde_json::{Value, json};

use crate::rig::{self, Agent, DIALECTS, Running, mentions};

pub(crate) async fn text(call: reqwest::RequestBuilder) -> String {
    let answer: Value = call.send().await.unwrap().json().await.unwrap();
    answer["result"]["content"][0]["text"].as_str().unwrap_or_else(|| panic!("{answer}")).into()
}

/// A summary would take the placeholders away again.
fn only_clearing() -> Policy {
    Policy::default().keep_recent(1).without_summaries()
}

/// Works until the first logs have left the window, and has the model call `recall`.
pub(crate) async fn until_it_recalls(agent: &mut Agent, proxy: &Running, query: &str) {
    agent.tools.push("mcp__ctxkit__recall");
    agent.work(proxy, 15).await;
    agent.say(&format!("Recall {query}"));
    agent.ask(proxy).await;
}

#[tokio::test]
async fn what_has_left_the_window_can_be_found_and_read() {
    for dialect in DIALECTS {
        let llm = rig::scripted();
        let provider = rig::provider(&llm);
        let proxy = Running::start(rig::builder(provider.url()).strategy(only_clearing())).await;
        until_it_recalls(&mut Agent::new(dialect, "alpha"), &proxy, "log-3 ").await;
        assert!(!mentions(llm.requests().last().unwrap(), "alpha-log-3 "));

        let recall = |arguments| text(proxy.recall(&arguments).bearer_auth("sk-first-key"));
        let found = recall(json!({ "query": "log-3 " })).await;
        let id = found.split_once("id ").and_then(|(_, rest)| rest.split_once(',')).unwrap().0;
        assert!(mentions(llm.requests().last().unwrap(), &format!("recall with id {id}")));
        let log = recall(json!({ "id": id })).await;
        assert!(log.contains("alpha-log-3 starts.\none more line"), "{dialect}: {log}");
    }
}

#[tokio::test]
async fn placeholders_do_not_name_a_tool_that_the_request_lacks() {
    let llm = rig::scripted();
    let provider = rig::provider(&llm);
    let proxy = Running::start(rig::builder(provider.url()).strategy(only_clearing())).await;
    Agent::new(Dialect::OpenAiChat, "alpha").work(&proxy, 15).await;
    let last = llm.requests().pop().unwrap();
    assert!(mentions(&last, "Cleared") && !mentions(&last, "recall"));
}

#[tokio::test]
async fn a_call_reads_the_conversation_that_made_it_and_only_for_its_caller() {
    let provider = rig::provider(&rig::scripted());
    let proxy = Running::start(rig::builder(provider.url())).await;
    until_it_recalls(&mut Agent::new(Dialect::Anthropic, "alpha"), &proxy, "log-3 ").await;
    until_it_recalls(&mut Agent::new(Dialect::Anthropic, "beta"), &proxy, "log-5 ").await;
    let mut other =
        Agent { key: "sk-second-key".into(), ..Agent::new(Dialect::Anthropic, "gamma") };
    until_it_recalls(&mut other, &proxy, "log-3 ").await;

    let call = || proxy.recall(&json!({ "query": "log-3 " }));
    assert!(text(call().header("x-api-key", "sk-first-key")).await.contains("alpha-log-3"));
    assert!(text(call().header("x-api-key", "sk-second-key")).await.contains("gamma-log-3"));
    assert!(text(call().header("x-api-key", "sk-third-key")).await.contains("nothing is kept"));
    assert!(text(call()).await.contains("nothing is kept"));
}

#[tokio::test]
async fn the_owner_needs_the_token_and_no_key() {
    let provider = rig::provider(&rig::scripted());
    let proxy =
        Running::start(rig::builder(provider.url()).access(PageAccess::Owner("t".into()))).await;
    until_it_recalls(&mut Agent::new(Dialect::Gemini, "alpha"), &proxy, "log-3 ").await;
    let call = || proxy.recall(&json!({ "query": "log-3 " }));
    assert_eq!(call().bearer_auth("sk-first-key").send().await.unwrap().status(), 401);
    assert!(text(call().header(PageAccess::HEADER, "t")).await.contains("alpha-log-3"));
}

#[tokio::test]
async fn it_speaks_enough_of_mcp_for_a_client_to_find_the_tool() {
    let proxy = Running::start(rig::builder(&rig::Raw::start(|_| "").await.url)).await;
    let ask = async |method: &str, params: Value| {
        let message = json!({ "jsonrpc": "2.0", "id": "a", "method": method, "params": params });
        proxy
            .post("/ctxkit/mcp")
            .json(&message)
            .send()
            .await
            .unwrap()
            .json::<Value>()
            .await
            .unwrap()
    };
    let hello = ask("initialize", json!({ "protocolVersion": "2025-06-18" })).await;
    assert_eq!(
        (&hello["id"], &hello["result"]["protocolVersion"]),
        (&json!("a"), &json!("2025-06-18"))
    );
    assert_eq!(ask("tools/list", Value::Null).await["result"]["tools"][0]["name"], "recall");
    assert_eq!(ask("tools/call", json!({ "name": "rm" })).await["error"]["code"], -32602);
    assert_eq!(ask("resources/list", json!([1])).await["error"]["code"], -32601);

    let notification = json!({ "jsonrpc": "2.0", "method": "notifications/initialized" });
    assert_eq!(proxy.post("/ctxkit/mcp").json(&notification).send().await.unwrap().status(), 202);
    assert_eq!(proxy.post("/ctxkit/mcp").body("[").send().await.unwrap().status(), 400);
    assert_eq!(proxy.get("/ctxkit/mcp").send().await.unwrap().status(), 405);
}
