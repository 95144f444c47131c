//! The page, the report, and who may read them.

use std::process::Command;

use ctxkit_providers::Dialect;
use ctxkit_proxy::PageAccess;
use serde_json::{Value, json};

use crate::rig::{self, Agent, Raw, Running};

const MARKUP: &str = "<script>document.title='taken'</script>";

async fn status(request: reqwest::RequestBuilder) -> u16 {
    request.send().await.unwrap().status().as_u16()
}

/// A proxy that has had one long conversation, and a short one whose model has markup for a name.
async fn used() -> Running {
    let provider = rig::provider(&rig::scripted());
    let proxy = Running::start(rig::builder(provider.url())).await;
    Agent::new(Dialect::Anthropic, "alpha").work(&proxy, 50).await;
    let body = json!({ "model": MARKUP, "messages": [{ "role": "user", "content": "Hi" }] });
    proxy.post("/v1/chat/completions").json(&body).send().await.unwrap();
    proxy
}

#[tokio::test]
async fn no_foreign_host_or_origin_is_answered() {
    let proxy = Running::start(rig::builder(&Raw::start(|_| "").await.url)).await;
    let requests = || {
        [
            proxy.get("/ctxkit/"),
            proxy.get("/ctxkit/report.json"),
            proxy.post("/ctxkit/mcp").body("{}"),
        ]
    };
    for (name, value, is_answered) in [
        ("origin", &*proxy.url, true),
        ("host", "localhost:1", true),
        ("host", "[::1]", true),
        ("host", "localhost.site.test", false),
        ("host", "127.0.0.1.site.test", false),
        ("origin", "http://site.test", false),
        ("origin", "http://localhost:1", false),
        ("origin", "null", false),
    ] {
        for request in requests() {
            assert_eq!(status(request.header(name, value)).await != 403, is_answered, "{value}");
        }
    }
}

#[tokio::test]
async fn a_token_guards_all_but_the_health_route() {
    let builder =
        rig::builder(&Raw::start(|_| "").await.url).access(PageAccess::Token("a b".into()));
    let proxy = Running::start(builder).await;
    assert_eq!(status(proxy.get("/ctxkit/health")).await, 200);
    assert_eq!(status(proxy.get("/").header("accept", "text/html")).await, 303);
    assert_eq!(status(proxy.get("/ctxkit/")).await, 401);
    assert_eq!(status(proxy.get("/ctxkit/?token=a")).await, 401);
    assert_eq!(status(proxy.get("/ctxkit/?token=a%20b")).await, 200);
    let with_token = || proxy.get("/ctxkit/report.json").header(PageAccess::HEADER, "a b");
    assert_eq!(status(with_token()).await, 200);
    assert_eq!(status(with_token().header("origin", "http://site.test")).await, 403);
}

#[tokio::test]
async fn the_report_has_reasons_and_costs_and_none_of_the_text() {
    let proxy = used().await;
    let text = proxy.get("/ctxkit/report.json").send().await.unwrap().text().await.unwrap();
    assert!(!text.contains("alpha") && !text.contains("sk-first-key"));
    assert!(text.contains("cleared") && text.contains("summarized, from"));

    let report: Value = serde_json::from_str(&text).unwrap();
    let long = &report["conversations"][1];
    let sum = |name: &str| -> u64 {
        long["requests"].as_array().unwrap().iter().map(|it| it[name].as_u64().unwrap()).sum()
    };
    assert_eq!(long["totals"]["cost"]["tokens"], sum("cost"));
    assert_eq!(long["totals"]["cost_without"]["tokens"], sum("cost_without"));
    assert!(long["totals"]["summaries"]["tokens"].as_u64().unwrap() > 0);
}

#[tokio::test]
#[ignore = "needs chromium on PATH"]
async fn chromium_shows_the_page() {
    let (proxy, profile) = (used().await, tempfile::tempdir().unwrap());
    // Chromium will not start its sandbox as root.
    let is_root = Command::new("id").arg("-u").output().is_ok_and(|id| id.stdout == b"0\n");
    let mut chromium = Command::new("chromium");
    chromium
        .args(["--headless", "--disable-gpu", "--no-first-run", "--no-proxy-server", "--dump-dom"])
        .args(["--disable-background-networking", "--disable-component-update"])
        .args(is_root.then_some("--no-sandbox"))
        .arg(format!("--user-data-dir={}", profile.path().display()))
        .arg(format!("{}/ctxkit/", proxy.url));
    let output = tokio::task::spawn_blocking(move || chromium.output()).await.unwrap();
    let dom = String::from_utf8(output.expect("chromium is on PATH").stdout).unwrap();

    let report = proxy.proxy.report().await;
    let requests = &report.conversations[1].requests;
    let count = |text: &str| dom.matches(text).count();
    assert_eq!(count("<title>ctxkit proxy</title>"), 1);
    assert_eq!((count("<script"), count("&lt;script&gt;")), (0, 1));
    assert_eq!(
        (count("<svg"), count("class=\"spent "), count("class=\"layer results\"")),
        (4, 4, 1)
    );
    let summaries = requests.iter().filter(|request| request.is_summarized).count();
    assert_eq!(count("<path class=\"summarized\""), summaries);
    assert!(summaries > 0 && dom.contains(&report.totals.cost_without.tokens.to_string()));
    assert!(requests.iter().flat_map(|request| &request.actions).all(|it| dom.contains(it)));
}
