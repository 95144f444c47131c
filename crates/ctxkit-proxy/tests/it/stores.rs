//! State that outlasts a process, or is shared by several.

use std::{fs, path::Path, time::Duration};

use ctxkit::{LlmError, Reply};
use ctxkit_providers::Dialect;
use ctxkit_proxy::{Mode, Retention, Store};
use ctxkit_testkit::Scripted;
use serde_json::json;

use crate::{
    recall,
    rig::{self, Agent, NARRATIVE, Running, asks_for_summary, mentions},
};

async fn folder(path: &Path) -> Store {
    Store::folder(path, Retention::default()).await.unwrap()
}

fn files(path: &Path) -> Vec<std::path::PathBuf> {
    fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()).collect()
}

/// Takes each step through a proxy that has just started.
async fn a_restart_changes_no_request(open: impl AsyncFn() -> Store) {
    let mut sent = Vec::new();
    for restarts in [false, true] {
        let llm = rig::scripted();
        let (provider, mut agent) = (rig::provider(&llm), Agent::new(Dialect::Anthropic, "alpha"));
        let start = async || {
            Running::start(rig::builder(provider.url()).mode(Mode::Digests).store(open().await))
                .await
        };
        let mut proxy = start().await;
        for _ in 0..45 {
            if restarts {
                proxy = start().await;
            }
            agent.work(&proxy, 1).await;
        }
        assert_eq!(proxy.proxy.report().await.conversations[0].totals.requests, 45);
        sent.push(llm.requests());
    }
    assert!(mentions(&sent[0][44], "summary"));
    assert!(sent[0] == sent[1]);
}

async fn another_process_has_the_summary_and_can_recall(open: impl AsyncFn() -> Store) {
    let llm = rig::scripted();
    let (provider, mut agent) = (rig::provider(&llm), Agent::new(Dialect::OpenAiChat, "alpha"));
    let first = Running::start(rig::builder(provider.url()).store(open().await)).await;
    agent.work(&first, 35).await;
    recall::until_it_recalls(&mut agent, &first, "log-3 ").await;

    let second = Running::start(rig::builder(provider.url()).store(open().await)).await;
    let call = second.recall(&json!({ "query": "log-3 " })).bearer_auth(&agent.key);
    assert!(recall::text(call).await.contains("alpha-log-3"));
    agent.ask(&second).await;
    assert!(mentions(llm.requests().iter().rfind(|it| !asks_for_summary(it)).unwrap(), NARRATIVE));
    assert!(llm.requests().iter().all(|request| !request.tools.is_empty()), "none was quoted anew");
}

async fn the_oldest_go_beyond_each_bound(open: impl AsyncFn(Retention) -> Store) {
    let provider = rig::provider(&rig::scripted());
    let start = async |retention| {
        Running::start(rig::builder(provider.url()).store(open(retention).await)).await
    };
    let [mut few, mut small, mut brief] = [Retention::default(); 3];
    (few.max_conversations, small.max_bytes, brief.max_age) = (2, 10, Duration::ZERO);
    for (retention, expected) in [(few, &[3, 2][..]), (small, &[]), (brief, &[])] {
        let proxy = start(Retention::default()).await;
        for steps in 1..=3 {
            Agent::new(Dialect::Anthropic, &format!("run {steps}")).work(&proxy, steps).await;
            // A file's time is coarser than a request is long.
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        drop(start(retention).await);
        let kept = start(Retention::default()).await.proxy.report().await.conversations;
        assert_eq!(kept.iter().map(|it| it.totals.requests).collect::<Vec<_>>(), expected);
    }
}

#[tokio::test]
async fn with_files_a_restart_changes_no_request() {
    let path = tempfile::tempdir().unwrap();
    a_restart_changes_no_request(async || folder(path.path()).await).await;
}

#[tokio::test]
async fn with_files_another_process_has_the_summary_and_can_recall() {
    let path = tempfile::tempdir().unwrap();
    another_process_has_the_summary_and_can_recall(async || folder(path.path()).await).await;
}

#[tokio::test]
async fn with_files_the_oldest_go_beyond_each_bound_and_other_files_stay() {
    let path = tempfile::tempdir().unwrap();
    let other = path.path().join("00000000-0000-0000-0000-000000000000.txt");
    fs::write(&other, "mine").unwrap();
    the_oldest_go_beyond_each_bound(async |it| Store::folder(path.path(), it).await.unwrap()).await;
    assert!(other.exists() && files(path.path()).len() == 2);
}

#[cfg(feature = "postgres")]
#[tokio::test]
#[ignore = "needs a PostgreSQL server at CTXKIT_POSTGRES_URL"]
async fn postgres_keeps_the_same_promises() {
    let url = std::env::var("CTXKIT_POSTGRES_URL").expect("CTXKIT_POSTGRES_URL is set");
    let open = async |retention| Store::postgres(&url, retention).await.unwrap();
    a_restart_changes_no_request(async || open(Retention::default()).await).await;
    another_process_has_the_summary_and_can_recall(async || open(Retention::default()).await).await;
    the_oldest_go_beyond_each_bound(open).await;
}

#[tokio::test]
async fn no_credential_is_stored_or_reported_even_if_the_provider_quotes_it() {
    let mut calls = 0;
    let llm = Scripted::from_fn(ctxkit::Llm::model(&rig::scripted()).clone(), move |request| {
        calls += 1;
        let arguments = json!({ "why": "a long reason ".repeat(80) }).to_string();
        match asks_for_summary(request) {
            true => Err(LlmError::Rejected("the key sk-first-key has no credit".into())),
            false => {
                Ok(Reply::new([ctxkit::ToolCall::new(format!("c{calls}"), "read", arguments)]))
            }
        }
    });
    let (provider, parent) = (rig::provider(&llm), tempfile::tempdir().unwrap());
    let path = parent.path().join("proxy");
    let proxy = Running::start(rig::builder(provider.url()).store(folder(&path).await)).await;
    Agent::new(Dialect::Anthropic, "alpha").work(&proxy, 40).await;

    let report = format!("{:?}", proxy.proxy.report().await);
    assert!(report.contains("no summary was made") && !report.contains("sk-first"), "{report}");
    for file in
        files(&path).into_iter().filter(|file| !file.to_string_lossy().contains("unfinished"))
    {
        assert!(!String::from_utf8_lossy(&fs::read(&file).unwrap()).contains("sk-first"));
        #[cfg(unix)]
        for path in [&file, &path] {
            let permissions = fs::metadata(path).unwrap().permissions();
            assert_eq!(std::os::unix::fs::PermissionsExt::mode(&permissions) & 0o077, 0);
        }
    }
}

#[tokio::test]
async fn a_store_that_fails_fails_no_request() {
    let (provider, path) = (rig::provider(&rig::scripted()), tempfile::tempdir().unwrap());
    let proxy = Running::start(rig::builder(provider.url()).store(folder(path.path()).await)).await;
    path.close().unwrap();
    recall::until_it_recalls(&mut Agent::new(Dialect::Anthropic, "alpha"), &proxy, "log-3 ").await;

    let call = proxy.recall(&json!({ "query": "log-3 " })).bearer_auth("sk-first-key");
    assert!(recall::text(call).await.contains("alpha-log-3"));
    let report = proxy.proxy.report().await;
    assert_eq!((report.conversations.len(), report.notices.len()), (1, 1));
    assert!(report.notices[0].contains("only in memory"));
}

#[tokio::test]
async fn a_damaged_record_is_reported_and_its_conversation_starts_afresh() {
    let (provider, path) = (rig::provider(&rig::scripted()), tempfile::tempdir().unwrap());
    let start = async || {
        Running::start(rig::builder(provider.url()).store(folder(path.path()).await)).await
    };
    let mut agent = Agent::new(Dialect::Anthropic, "alpha");
    agent.work(&start().await, 15).await;
    for file in files(path.path()).iter().filter(|file| file.extension().is_some()) {
        let bytes = fs::read(file).unwrap();
        fs::write(file, &bytes[..bytes.len() - 10]).unwrap();
    }
    let proxy = start().await;
    agent.work(&proxy, 2).await;
    assert_eq!(provider.violations(), []);
    assert!(proxy.proxy.notices()[0].contains("damaged"));
}
