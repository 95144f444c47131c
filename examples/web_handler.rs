//! A stateless web handler. The state is stored as JSON between requests, so any worker can serve
//! any conversation.
//!
//! The client posts its whole history each time, as chat front ends do, with the state that it last
//! got. A row in your database would do as well. The model is scripted, and no port is opened.

use std::sync::Arc;

use anyhow::Result;
use axum::{
    Json, Router,
    body::{Body, to_bytes},
    extract::State,
    http::{Request, StatusCode, header::CONTENT_TYPE},
    routing::post,
};
use ctxkit::{Limits, ManageSettings, ManageState, Usage, manage};
use ctxkit_examples::{ANSWER, ChatApi, read_log};
use ctxkit_providers::OpenAiChatMessage;
use futures::lock::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use tower::ServiceExt as _;

/// Holds nothing of any one conversation.
struct App {
    settings: ManageSettings,
    api: Mutex<ChatApi>,
}

#[derive(Deserialize)]
struct Turn {
    history: Vec<OpenAiChatMessage>,
    state: Option<ManageState>,
}

async fn chat(
    State(app): State<Arc<App>>,
    Json(Turn { history, state }): Json<Turn>,
) -> Result<Json<Value>, (StatusCode, String)> {
    let mut state = state.unwrap_or_default();
    let managed = (manage(&history, &mut state, &app.settings).await)
        .map_err(|error| (StatusCode::UNPROCESSABLE_ENTITY, error.to_string()))?;

    let body = json!({ "model": "scripted", "messages": managed.apply_to(history) });
    let response = (app.api.lock().await.post(&body))
        .map_err(|error| (StatusCode::BAD_GATEWAY, error.to_string()))?;
    let count = |name: &str| response["usage"][name].as_u64().unwrap_or_default();
    state.observe(Usage::new(count("prompt_tokens"), count("completion_tokens")));

    let message = &response["choices"][0]["message"];
    Ok(Json(json!({ "message": message, "state": state })))
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let app =
        App { settings: ManageSettings::new(Limits::new(8_000)?), api: ChatApi::new(8_000).into() };
    let router = Router::new().route("/chat", post(chat)).with_state(Arc::new(app));

    let mut history = vec![json!({ "role": "user", "content": "Why is the service down?" })];
    let mut last = Value::Null;
    loop {
        last = send(&router, json!({ "history": history, "state": last["state"] })).await?;
        history.push(last["message"].clone());
        let call = &last["message"]["tool_calls"][0];
        let Some(arguments) = call["function"]["arguments"].as_str() else { break };
        let output = read_log(arguments);
        history.push(json!({ "role": "tool", "tool_call_id": call["id"], "content": output }));
    }
    assert_eq!(last["message"]["content"], ANSWER);

    let (history, state) = (json!(history).to_string().len(), last["state"].to_string().len());
    println!("the history has {history} bytes, and the state {state}");
    assert!(state < history / 10, "the state holds no copy of the history");
    Ok(())
}

async fn send(router: &Router, body: Value) -> Result<Value> {
    let request = Request::post("/chat").header(CONTENT_TYPE, "application/json");
    let response = router.clone().oneshot(request.body(Body::from(body.to_string()))?).await?;
    let (status, bytes) = (response.status(), to_bytes(response.into_body(), usize::MAX).await?);
    anyhow::ensure!(status.is_success(), "{status}: {bytes:?}");
    Ok(serde_json::from_slice(&bytes)?)
}
