use axum::response::IntoResponse as _;
use ctxkit_core::{Access, Content, Image, Tool, ToolOutput, ToolSpec};
use ctxkit_tools::McpServer;
use futures::{StreamExt as _, stream};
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
    let text = "hello\n[Content of the kind audio/wav is left out.]\nmemo://a\nbody\n";
    let link = ok(output).strip_prefix(text).map(|link| link.parse::<Value>().unwrap());
    assert_eq!(link, Some(json!({"uri": "memo://b", "name": "b"})));
    let structured = json!({"result": {"content": [], "structuredContent": {"n": 1}}});
    assert_eq!(ok(answered_with(structured).await), r#"{"n":1}"#);
}

#[tokio::test]
async fn a_large_result_is_whole() {
    let text = json!({"type": "text", "text": "x".repeat(1_000_000)});
    let image = Image::from_bytes(&png(30));
    let mut blocks =
        vec![json!({"type": "image", "data": image.base64(), "mimeType": "image/png"}); 9];
    blocks.push(text);
    let output = answered_with(json!({"result": {"content": blocks}})).await;
    assert_eq!((output.content.len(), output.text().len()), (10, 1_000_000));
}

#[tokio::test]
async fn structured_content_reaches_the_model_unless_it_repeats_the_text() {
    for (texts, structured, shown) in [
        (&["Found 1 row."][..], json!({"rows": [7]}), "Found 1 row.\n{\"rows\":[7]}"),
        (&["{ \"n\": 1 }"], json!({"n": 1}), "{ \"n\": 1 }"),
        (&["a", "2"], json!({"result": ["a", 2]}), "a\n2"),
        (&[], json!({"rows": []}), "{\"rows\":[]}"),
    ] {
        let blocks: Value =
            texts.iter().map(|text| json!({"type": "text", "text": text})).collect();
        let result = json!({"content": blocks, "structuredContent": structured});
        assert_eq!(ok(answered_with(json!({"result": result})).await), shown);
    }
}

#[tokio::test]
async fn a_block_of_an_unknown_type_is_shown_and_loses_no_other() {
    let blocks = json!([{"type": "text", "text": "hello"}, {"type": "chart", "points": [4, 2]}]);
    let result = json!({"content": blocks, "resultType": "complete", "_meta": {"a": 1}});
    let text = ok(answered_with(json!({"result": result})).await);
    assert!(text.starts_with("hello\n{") && text.contains(r#""points":[4,2]"#), "{text}");
}

/// A server that declares `capabilities`, and answers other requests with what `result` gives.
async fn answering(capabilities: Value, result: fn(&str, &Value) -> Value) -> Mock {
    Mock::start(move |seen| {
        let result = match seen.json["method"].as_str() {
            Some("initialize") => json!({
                "protocolVersion": "2025-06-18",
                "capabilities": capabilities,
                "serverInfo": {"name": "mock", "version": "1"},
            }),
            Some(method) if !seen.json["id"].is_null() => result(method, &seen.json["params"]),
            _ => return answer(seen),
        };
        mock::json(200, json!({"jsonrpc": "2.0", "id": seen.json["id"], "result": result}))
    })
    .await
}

#[tokio::test]
async fn schemas_stay_whole_and_a_missing_one_or_an_empty_cursor_does_no_harm() {
    fn schema() -> Value {
        json!({
            "type": "object",
            "anyOf": [{"$ref": "#/$defs/a"}],
            "$defs": {"a": {"properties": {"owner": {"type": ["string", "null"]}}}},
        })
    }
    let mock = answering(json!({"tools": {}}), |_, _| {
        json!({"tools": [{"name": "a", "inputSchema": schema()}, {"name": "b"}], "nextCursor": ""})
    })
    .await;
    let tools = server(&mock).connect().await.unwrap().tools();
    let schemas: Vec<_> = tools.iter().map(|tool| tool.spec().parameters.clone()).collect();
    assert_eq!(schemas, [schema(), json!({"type": "object"})]);
}

#[tokio::test]
async fn resources_are_listed_by_page_and_read() {
    let mock = answering(json!({"resources": {}}), |method, params| match method {
        "resources/list" if params["cursor"] == "2" => {
            json!({"resources": [{"uri": "db://b", "name": "b"}]})
        }
        "resources/list" => {
            json!({"resources": [{"uri": "db://a", "name": "a"}], "nextCursor": "2"})
        }
        "resources/templates/list" => {
            json!({"resourceTemplates": [{"uriTemplate": "db://{t}", "name": "t"}]})
        }
        "resources/read" => json!({"contents": [{"uri": params["uri"], "blob": "aWQgaW50"}]}),
        _ => panic!("{method}"),
    })
    .await;
    let [tool] = &server(&mock).connect().await.unwrap().tools()[..] else { panic!() };
    assert_eq!(&*tool.spec().name, "docs__resources");
    let first = ok(call(tool, json!({})).await);
    assert!(["db://a", "db://{t}", r#"cursor="2""#].iter().all(|it| first.contains(it)), "{first}");
    assert!(ok(call(tool, json!({"cursor": "2"})).await).contains("db://b"));
    assert_eq!(ok(call(tool, json!({"uri": "db://a"})).await), "db://a\nid int");
    assert!(server(&mock).exclude_tools(["resources"]).connect().await.unwrap().tools().is_empty());
}

#[tokio::test]
async fn a_reply_that_does_not_parse_is_an_error_and_no_timeout() {
    for (kind, body) in [("application/json", "{NaN"), ("text/event-stream", "data: {NaN\n\n")] {
        let mock = Mock::start(move |seen| match seen.json["method"] == "tools/call" {
            true => reply(200, &[("content-type", kind)], body),
            false => answer(seen),
        })
        .await;
        let output = call(&server(&mock).connect().await.unwrap().tools()[0], json!({})).await;
        assert_fails(output, "parse");
    }
}

#[tokio::test]
async fn a_newer_server_is_asked_to_tell_of_changes_to_its_tools() {
    let mock = Mock::start(|seen| {
        let (id, key) = (&seen.json["id"], "io.modelcontextprotocol/subscriptionId");
        let mut body = match seen.json["method"].as_str() {
            Some("initialize") => json!({"error": {"code": -32601, "message": "not found"}}),
            Some("server/discover") => json!({"result": {
                "resultType": "complete", "ttlMs": 0, "cacheScope": "private",
                "supportedVersions": ["2026-07-28"], "capabilities": {"tools": {"listChanged": true}},
            }}),
            Some("subscriptions/listen") => {
                let params = json!({"_meta": {key: id}, "notifications": {"toolsListChanged": true}});
                let event = |method| {
                    let method = format!("notifications/{method}");
                    format!("data: {}\n\n", json!({"jsonrpc": "2.0", "method": method, "params": params}))
                };
                let events = ["subscriptions/acknowledged", "tools/list_changed"].map(event);
                let events = stream::iter(events).chain(stream::pending()).map(Ok::<_, std::io::Error>);
                let body = axum::body::Body::from_stream(events);
                return ([("content-type", "text/event-stream")], body).into_response();
            }
            // Each listing has one tool, which is named for its request.
            Some("tools/list") => json!({"result": {"tools": [{"name": format!("t{id}")}]}}),
            _ => return answer(seen),
        };
        (body["jsonrpc"], body["id"]) = (json!("2.0"), id.clone());
        mock::json(200, body)
    })
    .await;
    let tool = server(&mock).connect().await.unwrap().tools().remove(0);
    for _ in 0..1_000 {
        if ok(call(&tool, json!({"result": {"content": []}})).await).contains("have changed") {
            let call =
                mock.seen().into_iter().find(|it| it.json["method"] == "tools/call").unwrap();
            return assert_eq!(call.json["params"]["name"], call.header("mcp-name"));
        }
    }
    panic!("no change was told");
}

#[tokio::test]
async fn both_kinds_of_error_become_error_outputs_with_their_data() {
    let failed = json!({"content": [{"type": "text", "text": "no such page"}], "isError": true});
    assert_fails(answered_with(json!({"result": failed})).await, "no such page");
    let error = json!({"error": {"code": -32602, "message": "`page` is missing", "data": {"known": ["a"]}}});
    assert_fails(
        answered_with(error).await,
        "`docs` failed: `page` is missing\n{\"known\":[\"a\"]}",
    );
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
