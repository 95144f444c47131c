//! What passes between client and provider, byte for byte.

use std::{convert::Infallible, sync::Mutex};

use axum::{body::Body, http::StatusCode};
use ctxkit_proxy::{PageAccess, Proxy};
use futures::{StreamExt as _, channel::mpsc};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt as _, AsyncWriteExt as _},
    net::{TcpListener, TcpStream},
};

use crate::rig::{self, Raw, Running};

const CHAT: &str = "/v1/chat/completions";
const HELLO: &str =
    r#"{ "seed":1e2, "model":"m", "messages":[{"role":"user","content":"H\u0069"}] }"#;

#[tokio::test]
async fn status_headers_and_both_bodies_pass_unchanged() {
    let answer = |_| (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "7")], b"not \xff JSON");
    let provider = Raw::start(answer).await;
    let proxy = Running::start(rig::builder(&provider.url)).await;
    for path in [CHAT, "/v1/embeddings?a=%20b"] {
        let request = proxy.post(path).bearer_auth("key").header("x-own", "1");
        let response =
            request.header(PageAccess::HEADER, "secret").body(HELLO).send().await.unwrap();
        assert_eq!(response.status(), 429);
        assert_eq!(response.headers()["retry-after"], "7");
        assert_eq!(&*response.bytes().await.unwrap(), b"not \xff JSON");

        let (request, body) = provider.received.lock().unwrap().pop().unwrap();
        assert_eq!((&*request.uri.to_string(), &*body), (path, HELLO.as_bytes()));
        assert_eq!(request.headers["authorization"], "Bearer key");
        assert_eq!(request.headers["x-own"], "1");
        assert_eq!(request.headers["host"], provider.url.trim_start_matches("http://"));
        assert!(!request.headers.contains_key(PageAccess::HEADER));
    }
}

#[tokio::test]
async fn events_arrive_as_they_are_sent_and_a_hang_up_ends_the_stream() {
    let (sender, events) = mpsc::unbounded::<&str>();
    let events = Mutex::new(Some(events.map(Ok::<_, Infallible>)));
    let stream = move |_| Body::from_stream(events.lock().unwrap().take().unwrap());
    let provider = Raw::start(stream).await;
    let proxy = Running::start(rig::builder(&provider.url)).await;

    let event = "data: {\"choices\":[{\"delta\":{\"content\":\"Hi\"}}]}\n\n";
    sender.unbounded_send(event).unwrap();
    let mut response = proxy.post(CHAT).body(HELLO).send().await.unwrap();
    for _ in 0..2 {
        assert_eq!(response.chunk().await.unwrap().unwrap(), event);
        sender.unbounded_send(event).unwrap();
    }
    drop(response);
    while !sender.is_closed() {
        tokio::task::yield_now().await;
    }
}

#[tokio::test]
async fn a_hang_up_before_the_reply_ends_the_upstream_request() {
    let provider = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let proxy =
        Running::start(rig::builder(&format!("http://{}", provider.local_addr().unwrap()))).await;
    let client = tokio::spawn(proxy.post(CHAT).body(HELLO).send());
    let (mut connection, _) = provider.accept().await.unwrap();
    connection.read_u8().await.unwrap();
    client.abort();
    connection.read_to_end(&mut Vec::new()).await.unwrap();
}

#[tokio::test]
async fn a_reply_that_breaks_off_breaks_off_for_the_client() {
    let provider = rig::provider(&rig::scripted());
    provider.inject(ctxkit_testkit::Fault::Break);
    let proxy = Running::start(rig::builder(provider.url())).await;
    let agent = rig::Agent::new(ctxkit_providers::Dialect::Anthropic, "alpha");
    let response = agent.request(&proxy, agent.path()).body(agent.body()).send().await;
    assert!(async { response?.bytes().await }.await.is_err());
}

#[tokio::test]
async fn a_redirect_goes_back_to_the_client() {
    let elsewhere = Raw::start(|_| "").await;
    let location = elsewhere.url.clone();
    let answer = move |_| (StatusCode::TEMPORARY_REDIRECT, [("location", location.clone())]);
    let proxy = Running::start(rig::builder(&Raw::start(answer).await.url)).await;
    let response = proxy.post(CHAT).bearer_auth("key").body(HELLO).send().await.unwrap();
    assert_eq!((response.status().as_u16(), elsewhere.bodies().len()), (307, 0));
}

#[tokio::test]
async fn a_404_for_a_path_without_a_version_is_explained() {
    let provider = Raw::start(|_| StatusCode::NOT_FOUND).await;
    let proxy = Running::start(rig::builder(&provider.url)).await;
    for (path, notices) in [(CHAT, 0), ("/chat/completions", 1)] {
        assert_eq!(proxy.post(path).body(HELLO).send().await.unwrap().status(), 404);
        assert_eq!(proxy.proxy.notices().len(), notices);
    }
    assert!(proxy.proxy.notices()[0].contains("has to end with /v1"));
}

#[tokio::test]
async fn what_cannot_be_managed_is_forwarded_and_reported_once() {
    let provider = Raw::start(|_| "{}").await;
    let proxy = Running::start(rig::builder(&provider.url)).await;
    let chained = json!({ "model": "m", "previous_response_id": "r", "input": "Go on." });
    let too_long = json!({ "model": "m", "input": "word ".repeat(20_000) });
    let bodies = ["{broken".into(), chained.to_string(), too_long.to_string()];
    for body in bodies.iter().chain(&bodies) {
        let response = proxy.post("/v1/responses").body(body.clone()).send().await.unwrap();
        assert_eq!(response.status(), 200);
        assert_eq!(provider.bodies().pop().unwrap(), body);
    }
    let notices = proxy.proxy.notices();
    assert_eq!(notices.len(), 3, "{notices:?}");
    assert!(notices[0].contains("broken JSON") && notices[1].contains("holds its history"));
}

#[tokio::test]
async fn clients_are_told_to_do_without_websockets_and_threads() {
    let provider = Raw::start(|_| "").await;
    let proxy = Running::start(rig::builder(&provider.url)).await;
    let upgrade = proxy.get("/v1/responses").header("upgrade", "websocket");
    assert_eq!(upgrade.header("connection", "upgrade").send().await.unwrap().status(), 426);

    let body = json!({ "model": "m", "thread": { "type": "create" }, "messages": [] });
    let response = proxy.post("/v1/messages").json(&body).send().await.unwrap();
    assert_eq!(response.status(), 400);
    let error: Value = response.json().await.unwrap();
    assert_eq!(error["error"]["details"]["error_code"], "thread_unsupported_request");
    assert!(provider.bodies().is_empty());
}

#[tokio::test]
async fn a_body_past_the_limit_is_refused_in_the_form_of_its_dialect() {
    let provider = Raw::start(|_| "").await;
    let proxy = Running::start(rig::builder(&provider.url).max_body_bytes(50)).await;
    for (path, member, value) in [
        ("/v1/messages", "type", "request_too_large"),
        (CHAT, "type", "invalid_request_error"),
        ("/v1beta/models/m:generateContent", "status", "INVALID_ARGUMENT"),
    ] {
        let chunked = futures::stream::iter([Ok::<_, Infallible>(HELLO)]);
        let request = proxy.post(path).body(reqwest::Body::wrap_stream(chunked));
        let response = request.send().await.unwrap();
        assert_eq!(response.status(), 413);
        assert_eq!(response.json::<Value>().await.unwrap()["error"][member], value);
    }

    // The answer does not wait for a body whose length is declared.
    let mut socket = TcpStream::connect(proxy.url.trim_start_matches("http://")).await.unwrap();
    let head = "POST /v1/messages HTTP/1.1\r\nhost: localhost\r\ncontent-length: 9999999\r\n\r\n";
    socket.write_all(head.as_bytes()).await.unwrap();
    let mut status = [0; 12];
    socket.read_exact(&mut status).await.unwrap();
    assert_eq!((&status, provider.bodies().len()), (b"HTTP/1.1 413", 0));
}

#[tokio::test]
async fn a_provider_that_hangs_up_gives_an_error_without_the_key() {
    let provider = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let proxy =
        Running::start(rig::builder(&format!("http://{}", provider.local_addr().unwrap()))).await;
    let request = proxy.post("/v1beta/models/m:generateContent?key=sk-secret");
    let hang_up = async { drop(provider.accept().await) };
    let (response, ()) = tokio::join!(request.body(r#"{"contents":[]}"#).send(), hang_up);
    let response = response.unwrap();
    assert_eq!(response.status(), 502);
    let text = response.text().await.unwrap();
    assert!(text.contains("did not answer") && !text.contains("sk-secret"), "{text}");
}

#[tokio::test]
async fn a_gateway_can_mount_it_under_a_path() {
    use tower::ServiceExt as _;
    let provider = Raw::start(|_| "{}").await;
    let proxy = Proxy::builder().upstream(&provider.url).build().unwrap();
    let gateway = axum::Router::new().nest_service("/llm", proxy);
    let request = axum::http::Request::post(format!("/llm{CHAT}")).body(Body::from(HELLO));
    assert_eq!(gateway.clone().oneshot(request.unwrap()).await.unwrap().status(), 200);
    assert_eq!(provider.received.lock().unwrap()[0].0.uri, CHAT);

    let page = axum::http::Request::get("/llm/ctxkit/").header("host", "localhost");
    assert_eq!(gateway.oneshot(page.body(Body::empty()).unwrap()).await.unwrap().status(), 403);
}

#[test]
fn a_setting_that_cannot_work_is_named() {
    let name = |builder: ctxkit_proxy::ProxyBuilder| builder.build().unwrap_err().name;
    for url in ["localhost:8080", "ftp://localhost", "http://me:secret@localhost", ""] {
        assert_eq!(name(rig::builder(url)), "upstream");
    }
    assert_eq!(name(rig::builder("http://localhost").window(3)), "window");
    assert_eq!(
        name(rig::builder("http://localhost").access(PageAccess::Token(" ".into()))),
        "token"
    );
}
