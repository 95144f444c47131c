//! Exchanges that were recorded with hosted providers.

use std::sync::{Arc, Mutex};

use axum::http::StatusCode;
use ctxkit_proxy::Proxy;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::rig::{Raw, Running};

#[derive(Deserialize)]
struct Exchange {
    id: String,
    dialect: String,
    model: Option<String>,
    request: Box<RawValue>,
    status: u16,
    streamed: bool,
    response: String,
}

#[tokio::test]
#[ignore = "needs the recorded exchanges at CTXKIT_RECORDED"]
async fn every_recorded_exchange_passes_with_both_bodies_unchanged() {
    let path = std::env::var("CTXKIT_RECORDED").expect("CTXKIT_RECORDED is set");
    let next = Arc::new(Mutex::new((StatusCode::OK, [("content-type", "")], String::new())));
    let answer = Arc::clone(&next);
    let provider = Raw::start(move |_| answer.lock().unwrap().clone()).await;
    let proxy = Running::start(Proxy::builder().upstream(&provider.url)).await;

    let (mut changed, mut count) = (Vec::new(), 0);
    for line in std::fs::read_to_string(path).unwrap().lines() {
        let exchange: Exchange = serde_json::from_str(line).unwrap();
        let kind = if exchange.streamed { "text/event-stream" } else { "application/json" };
        let status = StatusCode::from_u16(exchange.status).unwrap();
        *next.lock().unwrap() = (status, [("content-type", kind)], exchange.response.clone());
        let path = match &*exchange.dialect {
            "anthropic" => "/v1/messages".into(),
            "openai-chat" => "/v1/chat/completions".into(),
            "openai-responses" => "/v1/responses".into(),
            _ => format!("/v1beta/models/{}:generateContent", exchange.model.unwrap_or_default()),
        };
        let request = exchange.request.get();
        let response = proxy.post(&path).body(request.to_owned()).send().await.unwrap();
        let is_same = response.status() == status
            && response.bytes().await.unwrap() == exchange.response
            && provider.bodies() == [request];
        if !is_same {
            changed.push(exchange.id);
        }
        provider.received.lock().unwrap().clear();
        count += 1;
    }
    assert_eq!(changed, [""; 0]);
    assert!(count > 1_000 && proxy.proxy.totals().requests > 900);
}
