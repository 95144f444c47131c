//! An MCP server with one tool, `recall`. It keeps no sessions, so any replica can answer.

use axum::{
    Json,
    http::{StatusCode, request::Parts},
    response::{IntoResponse as _, Response},
};
use ctxkit::{Content, Tool as _, compact::Recall};
use serde_json::{Value, json};

use crate::{recall, shared::Shared};

/// The versions of the protocol that are spoken, the newest first.
const VERSIONS: [&str; 3] = ["2025-11-25", "2025-06-18", "2025-03-26"];

pub(crate) const MAX_BODY_BYTES: usize = 1 << 20;

pub(crate) async fn answer(shared: &Shared, request: &Parts, body: &[u8]) -> Response {
    let Ok(message @ Value::Object(_)) = serde_json::from_slice(body) else {
        let error = error(&Value::Null, -32700, "the body must be one JSON-RPC message");
        return (StatusCode::BAD_REQUEST, error).into_response();
    };
    let (Some(id), Some(method)) = (message.get("id"), message["method"].as_str()) else {
        // A notification needs no answer.
        return StatusCode::ACCEPTED.into_response();
    };
    let params = &message["params"];
    let result = match method {
        "initialize" => {
            let asked = VERSIONS.into_iter().find(|version| params["protocolVersion"] == *version);
            json!({
                "protocolVersion": asked.unwrap_or(VERSIONS[0]),
                "capabilities": { "tools": {} },
                "serverInfo": { "name": "ctxkit", "version": env!("CARGO_PKG_VERSION") },
            })
        }
        "ping" => json!({}),
        "tools/list" => json!({ "tools": [definition()] }),
        "tools/call" if params["name"] == Recall::NAME => {
            let output = recall::answer(shared, request, &params["arguments"]).await;
            let content: Vec<_> = output.content.iter().filter_map(content).collect();
            json!({ "content": content, "isError": output.is_error })
        }
        "tools/call" => return error(id, -32602, "the only tool is `recall`").into_response(),
        _ => return error(id, -32601, "there is no such method").into_response(),
    };
    Json(json!({ "jsonrpc": "2.0", "id": id, "result": result })).into_response()
}

fn definition() -> Value {
    let recall = Recall::default();
    let spec = recall.spec();
    json!({
        "name": spec.name,
        "description": spec.description,
        "inputSchema": spec.parameters,
        // Clients run such a tool without asking the user each time.
        "annotations": { "readOnlyHint": true, "openWorldHint": false },
    })
}

fn content(content: &Content) -> Option<Value> {
    Some(match content {
        Content::Image(image) => {
            json!({ "type": "image", "data": image.base64()?, "mimeType": image.media_type()? })
        }
        _ => json!({ "type": "text", "text": content.as_text()? }),
    })
}

fn error(id: &Value, code: i32, message: &str) -> Json<Value> {
    Json(json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": message } }))
}
