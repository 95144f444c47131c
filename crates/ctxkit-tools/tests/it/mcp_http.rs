use ctxkit_core::{Access, Content, Image, Tool, ToolOutput, ToolSpec};
use ctxkit_tools::McpServer;
use serde_json::{Value, json};

use crate::{
    assert_fails, call,
    mock::{self, Mock, Seen, reply},
    ok, png,
};

/// A server whose tools answer with the `result` or `error` that they are given as arguments.
fn answer(seen: &Seen) -> axum::response::Response {
    let (id, params) = (&seen.json["id"], &seen.json["params"]);
    let listed = |names: &[&str]| -> Value {
        let schema =
            json!({"$schema": "http://json-schema.org/draft-07/schema#", "type": "object"});
        names.iter().map(|name| json!({"name": name, "inputSchema": schema})).collect()
    };
    let result = |result| json!({"result": result});
    let mut body = match seen.json["method"].as_str() {
        _ if seen.header("x-key") != "secret" => return reply(401, &[], "bad key"),
        Some("initialize") => result(json!({
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "mock", "version": "1"},
        })),
        Some("tools/list") if params["cursor"] == "2" => {
            result(json!({"tools": listed(&["a/b", &"long".repeat(20)])}))
        }
        Some("tools/list") => {
            result(json!({"tools": listed(&["z", "a.b", "a_b"]), "nextCursor": "2"}))
        }
        Some("tools/call") => params["arguments"].clone(),
        Some(_) => return reply(202, &[], ""),
        None => return reply(405, &[], ""),
    };
    (body["jsonrpc"], body["id"]) = (json!("2.0"), id.clone());
    let mut response = mock::json(200, body);
    response.headers_mut().insert("mcp-session-id", "s1".parse().unwrap());
    response
}

fn server(mock: &Mock) -> McpServer {
    McpServer::http("docs", mock.url("/mcp")).with_header("X-Key", "secret")
}

async fn answered_with(answer_body: Value) -> ToolOutput {
    let mock = Mock::start(answer).await;
    call(&server(&mock).connect().await.unwrap().tools()[0], answer_body).await
}

#[tokio::test]
async fn every_page_of_tools_is_offered_under_a_valid_name_of_its_own() {
    let mock = Mock::start(answer).await;
    let connection = server(&mock).connect().await.unwrap();
    let tools = connection.tools();
    let names: std::collections::BTreeSet<_> = tools.iter().map(|it| &*it.spec().name).collect();
    assert!(names.len() == 5 && names.contains("docs__a_b"), "{names:?}");
    assert!(names.iter().all(|name| ToolSpec::is_valid_name(name)));
    assert_eq!(tools[0].spec().parameters["type"], "object");
    assert_eq!(tools[0].access(), Access::Execute);
    ok(call(&tools[0], json!({"result": {"content": []}})).await);
    assert!(mock.seen().iter().any(|seen| seen.json["params"]["name"] == "a.b"));

    connection.shutdown().await;
    assert!(mock.seen().iter().any(|seen| seen.method == "DELETE") && !connection.is_running());
    assert_fails(call(&tools[0], json!({})).await, "`docs` has stopped");
}

#[tokio::test]
async fn only_included_tools_are_offered() {
    let mock = Mock::start(answer).await;
    let count = async |globs: &[&str]| {
        let connection = server(&mock).include_tools(globs.to_vec()).connect().await;
        connection.map(|connection| connection.tools().len())
    };
    assert_eq!((count(&["a*", "z"]).await, count(&[]).await), (Ok(4), Ok(0)));
    assert!(count(&["{a"]).await.unwrap_err().to_string().contains("{a"));
}

#[tokio::test]
async fn each_kind_of_content_reaches_the_model_or_is_named() {
    let image = Image::from_bytes(&png(40));
    let output = answered_with(json!({"result": {"content": [
        {"type": "text", "text": "hello"},
        {"type": "image", "data": image.base64(), "mimeType": "image/jpeg"},
        {"type": "audio", "data": "AAAA", "mimeType": "audio/wav"},
        {"type": "resource", "resource": {"uri": "memo://a", "text": "body"}},
        {"type": "resource_link", "uri": "memo://b", "name": "b"},
    ], "structuredContent": {"repeats": "hello"}}}))
    .await;
    assert_eq!(output.content[1], Content::Image(image));
    let text = "hello\n[Content of the kind audio/wav is left out.]\nmemo://a\nbody\nb: memo://b";
    assert_eq!(ok(output), text);
    let structured = json!({"result": {"content": [], "structuredContent": {"n": 1}}});
    assert_eq!(ok(answered_with(structured).await), r#"{"n":1}"#);
}

#[tokio::test]
async fn a_result_is_bounded() {
    let text = json!({"type": "text", "text": "x".repeat(100_001)});
    let output = ok(answered_with(json!({"result": {"content": [text]}})).await);
    assert!(output.contains("x\n[1 more bytes") && output.len() < 100_100);
    let image = Image::from_bytes(&png(30));
    let images = vec![json!({"type": "image", "data": image.base64(), "mimeType": "image/png"}); 9];
    let output = answered_with(json!({"result": {"content": images}})).await;
    assert!(output.content.len() == 9 && output.text().starts_with("[40 more bytes"));
}

#[tokio::test]
async fn both_kinds_of_error_become_error_outputs() {
    let failed = json!({"content": [{"type": "text", "text": "no such page"}], "isError": true});
    assert_fails(answered_with(json!({"result": failed})).await, "no such page");
    let error = json!({"error": {"code": -32602, "message": "`page` is missing"}});
    assert_fails(answered_with(error).await, "`docs` failed: `page` is missing");
}

#[tokio::test]
async fn a_refused_key_is_told_and_no_header_follows_a_redirect() {
    let mock = Mock::start(answer).await;
    let error = McpServer::http("docs", mock.url("/mcp")).connect().await.unwrap_err().to_string();
    assert!(error.contains("`docs`") && error.contains("401"), "{error}");
    let other = Mock::bystander().await;
    let away = other.url("/mcp");
    let mock = Mock::start(move |_| reply(307, &[("location", &away)], "")).await;
    assert!(server(&mock).connect().await.is_err() && other.seen().is_empty());
}

#[tokio::test]
async fn a_server_that_knows_no_initialize_is_discovered() {
    let mock = Mock::start(|seen| {
        let mut body = match seen.json["method"].as_str() {
            Some("server/discover") => json!({"result": {
                "resultType": "complete", "ttlMs": 0, "cacheScope": "private",
                "supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}},
            }}),
            Some("initialize") => json!({"error": {"code": -32601, "message": "not found"}}),
            _ => return answer(seen),
        };
        (body["jsonrpc"], body["id"]) = (json!("2.0"), seen.json["id"].clone());
        mock::json(200, body)
    })
    .await;
    assert_eq!(server(&mock).connect().await.unwrap().tools().len(), 5);
}
