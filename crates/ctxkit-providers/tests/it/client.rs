//! The client against a server that enforces each provider's rules.

use std::time::Duration;

use axum::{Json, Router, routing};
use ctxkit_core::{
    Block, Content, Delta, Limits, Llm, LlmError, Message, Reply, Request, Role, Stop, ToolOutput,
    Usage,
};
use ctxkit_providers::{Client, ClientError, Dialect};
use ctxkit_testkit::{Fault, Scripted, Server, Strict};
use ctxkit_thread::{Preamble, Thread};
use futures::StreamExt as _;
use serde_json::json;

use crate::{fixtures::*, mock::*};

fn thread(llm: &Client) -> Thread {
    let mut thread = Thread::new(llm.model().clone());
    thread.set_preamble(Preamble::new([Preamble::system("Be brief.")], [ls()])).unwrap();
    thread.say(Message::new(Role::User, [Block::text("Look around"), pixel().into()]));
    thread
}

/// Takes one step, and answers its calls with a picture and a failure.
async fn step(thread: &mut Thread, llm: &Client, stream: bool) -> Reply {
    let reply = ask(llm, &thread.view().request().unwrap(), stream).await;
    let reply = reply.unwrap_or_else(|error| panic!("{}: {error}", llm.dialect()));
    let outputs = [ToolOutput::new([Content::from(pixel())]), ToolOutput::error("no such folder")];
    for (call, output) in thread.reply(reply.clone()).unwrap().iter().zip(outputs) {
        thread.answer(call, output).unwrap();
    }
    reply
}

#[tokio::test]
async fn a_tool_round_trip_works_when_every_byte_arrives_alone() {
    for (dialect, stream) in ways() {
        let server = server();
        let llm = builder(dialect, server.url()).build().unwrap();
        let mut thread = thread(&llm);
        server.inject(Fault::Trickle);
        let first = step(&mut thread, &llm, stream).await;
        assert_eq!(first.blocks.last(), Some(&call("call_1")), "{dialect}");
        let second = step(&mut thread, &llm, stream).await;
        assert_eq!(
            (first.stop, &second.stop, &*second.text()),
            (Stop::ToolUse, &Stop::End, "Grüße")
        );
        let usage = second.usage.unwrap();
        assert!(
            !usage.cache_read.is_zero() && usage.cache_read < usage.prompt,
            "{dialect}: {usage:?}"
        );
        assert!(server.received()[1].body.to_string().contains("Let me see…"), "{dialect}");
        assert_eq!(server.violations(), []);
    }
}

#[tokio::test]
async fn a_thread_moves_between_any_two_providers_in_the_middle_of_a_turn() {
    let servers = [server(), server()];
    let clients = |server: &Server| -> Vec<_> {
        Dialect::ALL
            .iter()
            .map(|&dialect| builder(dialect, server.url()).build().unwrap())
            .collect()
    };
    let [here, there] = servers.each_ref().map(clients);
    for (from, to) in here.iter().flat_map(|from| there.iter().map(move |to| (from, to))) {
        let mut thread = thread(from);
        for (turn, (starts, ends)) in [(from, to), (to, from), (from, from)].into_iter().enumerate()
        {
            assert_eq!(step(&mut thread, starts, turn % 2 == 0).await.stop, Stop::ToolUse);
            if ends.model() != starts.model() {
                thread.set_model(ends.model().clone());
            }
            assert_eq!(step(&mut thread, ends, turn % 2 == 1).await.stop, Stop::End);
            thread.say("Once more");
        }
    }
    for server in servers {
        assert_eq!(server.violations(), []);
    }
}

#[tokio::test]
async fn a_response_that_fails_midway_gives_no_reply() {
    let server = server();
    for (dialect, stream) in ways() {
        let llm = builder(dialect, server.url()).build().unwrap();
        for fault in [Fault::Break, Fault::EndEarly, Fault::ErrorInside] {
            server.inject(fault.clone());
            let error = ask(&llm, &question(), stream).await.unwrap_err();
            assert!(matches!(error, LlmError::Unavailable { .. }), "{dialect} {fault:?}: {error}");
            let is_told = error.to_string().contains("failed while it answered");
            assert_eq!(is_told, fault == Fault::ErrorInside, "{dialect} {fault:?}: {error}");
        }
    }
}

#[tokio::test]
async fn a_rate_limit_has_its_wait_and_a_spent_quota_is_final() {
    let (server, wait) = (server(), Duration::from_secs(7));
    for (dialect, stream) in ways() {
        let llm = builder(dialect, server.url()).build().unwrap();
        server.inject(Fault::RateLimit(wait));
        let error = ask(&llm, &question(), stream).await.unwrap_err();
        assert!(
            matches!(error, LlmError::RateLimited { retry_after, .. } if retry_after == Some(wait))
        );
        // Ollama has no documented way to say it.
        if dialect != Dialect::Ollama {
            server.inject(Fault::QuotaSpent);
            let error = ask(&llm, &question(), stream).await.unwrap_err();
            assert!(matches!(error, LlmError::Rejected(_)), "{dialect}: {error}");
        }
    }
}

#[tokio::test]
async fn an_overflow_is_typed() {
    let server = Server::start(agent().with_real_window(1_000)).unwrap();
    let request = Request::new([Message::user("word ".repeat(2_000))]);
    for (dialect, stream) in ways() {
        let error = ask(&builder(dialect, server.url()).build().unwrap(), &request, stream).await;
        let Err(LlmError::Overflow(overflow)) = error else { panic!("{dialect}: {error:?}") };
        if dialect != Dialect::OpenAiResponses {
            assert_eq!(overflow.limit, Some(1_000.into()), "{dialect}");
            assert!(overflow.used > overflow.limit, "{dialect}");
        }
    }
}

#[tokio::test]
async fn reasoning_after_an_edit_is_stale() {
    let server = server();
    let llm = builder(Dialect::Anthropic, server.url()).build().unwrap();
    let reply = llm.complete(&question()).await.unwrap();
    let error = llm.complete(&after(&reply)).await.unwrap_err();
    assert!(matches!(error, LlmError::StaleReasoning(_)), "{error}");
}

#[tokio::test]
async fn a_reply_that_hit_the_output_limit_says_so() {
    let cut = Scripted::from_fn(model(), |_| Ok(Reply::new(["Half a"]).with_stop(Stop::Length)));
    let server = Server::start(Strict::new(cut)).unwrap();
    for (dialect, stream) in ways() {
        let reply =
            ask(&builder(dialect, server.url()).build().unwrap(), &question(), stream).await;
        assert_eq!(reply.unwrap().stop, Stop::Length, "{dialect}");
    }
}

#[tokio::test]
async fn a_completed_response_that_used_all_its_output_was_cut_off() {
    let reply = Reply::new([Block::text("Half a"), call("a")]).with_usage(Usage::new(9, 20));
    let server =
        Server::start(Strict::new(Scripted::from_fn(model(), move |_| Ok(reply.clone())))).unwrap();
    let llm = builder(Dialect::OpenAiResponses, server.url()).build().unwrap();
    for (max_output, stop, calls) in [(20, Stop::Length, 0), (21, Stop::ToolUse, 1)] {
        let reply = ask(&llm, &question().with_max_output(max_output), true).await.unwrap();
        assert_eq!((reply.calls().count(), reply.stop), (calls, stop));
    }
}

#[tokio::test]
async fn a_silent_server_times_out() {
    let (server, short) = (server(), Duration::from_millis(100));
    let builder = builder(Dialect::OpenAiChat, server.url());
    for builder in [builder.clone().idle_timeout(short), builder.timeout(short)] {
        let llm = builder.build().unwrap();
        for (fault, stream) in [(Fault::Stall, false), (Fault::StallMidway, true)] {
            server.inject(fault);
            let error = ask(&llm, &question(), stream).await.unwrap_err();
            assert!(error.to_string().contains("timed out"), "{error}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_silent_stream_says_how_long_it_has_stalled() {
    let (server, request) = (server(), question());
    server.inject(Fault::Stall);
    // The paused clock jumps ahead while the connection is still being made.
    let llm = builder(Dialect::OpenAiChat, server.url()).connect_timeout(Duration::from_mins(5));
    let items: Vec<_> = llm.build().unwrap().stream(&request).take(2).collect().await;
    assert_eq!(items, [30, 60].map(|seconds| Ok(Delta::Stalled(Duration::from_secs(seconds)))));
}

#[tokio::test]
async fn an_output_limit_that_is_refused_is_lowered_for_good() {
    let asked = std::sync::Arc::new(std::sync::Mutex::new(Vec::new()));
    let log = asked.clone();
    let answer = async move |Json(body): Json<serde_json::Value>| {
        let limit = body["max_tokens"].as_u64().unwrap();
        log.lock().unwrap().push(limit);
        match limit {
            ..=8_192 => {
                (axum::http::StatusCode::OK, r#"{"choices":[{"message":{"content":"Hi"}}]}"#)
            }
            _ => (
                axum::http::StatusCode::BAD_REQUEST,
                r#"{"error":"the range of max_tokens is [1, 8192]"}"#,
            ),
        }
    };
    let url = serve(Router::new().fallback(answer)).await;
    let llm = builder(Dialect::OpenAiChat, &url).build().unwrap();
    for max_output in [30_000, 30_000, 100] {
        llm.complete(&question().with_max_output(max_output)).await.unwrap();
    }
    assert_eq!(*asked.lock().unwrap(), [30_000, 16_384, 8_192, 8_192, 100]);
}

#[tokio::test]
async fn a_response_one_byte_above_the_limit_is_refused() {
    let body = r#"{"choices":[{"message":{"content":""}}]}"#;
    let url = serve(Router::new().fallback(async move || body)).await;
    let limited =
        |bytes| builder(Dialect::OpenAiChat, &url).max_response_bytes(bytes).build().unwrap();
    for stream in [false, true] {
        assert!(ask(&limited(body.len()), &question(), stream).await.is_ok());
        let error = ask(&limited(body.len() - 1), &question(), stream).await.unwrap_err();
        assert!(error.to_string().contains("limit of 39 bytes"), "{error}");
    }
}

#[tokio::test]
async fn extra_headers_and_fields_are_sent() {
    let server = server();
    let llm = builder(Dialect::Anthropic, server.url())
        .header("Anthropic-Version", "2026-10-21")
        .fields(json!({ "thinking": { "type": "adaptive" } }));
    llm.build().unwrap().complete(&question()).await.unwrap();
    let received = &server.received()[0];
    assert_eq!(received.header("anthropic-version"), Some("2026-10-21"));
    assert_eq!(received.body["thinking"]["type"], "adaptive");
}

#[tokio::test]
async fn limits_come_from_the_server_when_nobody_else_knows_them() {
    let server = server();
    for &dialect in Dialect::ALL {
        let builder = Client::builder(dialect, "m").base_url(server.url()).key(KEY);
        assert!(matches!(builder.clone().build(), Err(ClientError::UnknownModel(_))));
        assert_eq!(builder.connect().await.unwrap().model().limits.window().get(), 32_000);
    }
}

#[tokio::test]
async fn each_kind_of_server_is_asked_in_its_own_way() {
    let show = json!({ "model_info": { "general.architecture": "q", "q.context_length": 262_144 }, "capabilities": [] });
    let list = json!({ "data": [{ "id": "other", "max_model_len": 99 }, { "id": "m", "max_model_len": 9_000 }] });
    let one = json!({ "max_input_tokens": 50_000, "max_tokens": 100 });
    let router = Router::new()
        .route("/api/show", routing::post(Json(show)))
        .route("/v1/models", routing::get(Json(list)))
        .route("/v1/models/m", routing::get(Json(one)));
    let url = serve(router).await;
    let limits = async |dialect, name| {
        Client::builder(dialect, name).base_url(&url).connect().await.map(|llm| llm.model().limits)
    };
    let of = |window: u64| Limits::new(window).unwrap();
    assert_eq!(limits(Dialect::Ollama, "m").await, Ok(of(32_768).with_max_images(0)));
    assert_eq!(limits(Dialect::OpenAiChat, "m").await, Ok(of(9_000)));
    assert_eq!(limits(Dialect::Anthropic, "m").await, Ok(of(50_000).with_max_output(100)));
    assert_eq!(
        limits(Dialect::Anthropic, "claude-haiku-4-5").await.unwrap().window().get(),
        200_000
    );
    assert!(matches!(limits(Dialect::OpenAiChat, "typo").await, Err(ClientError::UnknownModel(_))));
}

#[test]
fn the_callers_limits_win_but_bound_reasoning_stays_bound() {
    let builder = Client::builder(Dialect::Anthropic, "claude-opus-5-5").key(KEY);
    let known = builder.clone().build().unwrap();
    assert_eq!(Some(known.model()), Dialect::Anthropic.known_model("claude-opus-5-5").as_ref());
    for builder in [builder.clone().window(9_000), builder.limits(Limits::new(9_000).unwrap())] {
        let limits = builder.build().unwrap().model().limits;
        assert_eq!((limits.window().get(), limits.binds_reasoning()), (9_000, true));
    }
}

#[tokio::test]
async fn an_unknown_model_gets_a_line_that_says_what_to_do() {
    let server = server();
    for &dialect in Dialect::ALL {
        let llm = Client::builder(dialect, "typo").base_url(server.url()).key(KEY).window(9_000);
        let line = llm.build().unwrap().complete(&question()).await.unwrap_err().to_string();
        let advice =
            if dialect == Dialect::Ollama { "`ollama pull typo`" } else { "a model named `typo`" };
        assert!(line.ends_with(advice) && line.lines().count() == 1, "{line}");
    }
}

#[tokio::test]
async fn an_unreachable_server_gets_a_line_that_says_what_to_do() {
    // The port stays ours, and refuses connections because nothing listens on it.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://{}", socket.local_addr().unwrap());
    let asked = builder(Dialect::OpenAiChat, &url).build().unwrap().complete(&question()).await;
    let probed = Client::builder(Dialect::Ollama, "m").base_url(&url).connect().await;
    for line in [asked.unwrap_err().to_string(), probed.unwrap_err().to_string()] {
        assert!(line.contains(&format!("cannot reach {url}")), "{line}");
        assert!(line.ends_with("that the server is running"), "{line}");
    }
}

#[test]
fn settings_that_cannot_work_are_refused_by_name() {
    let builder = || builder(Dialect::OpenAiChat, "http://127.0.0.1:1");
    for (name, builder) in [
        ("base_url", builder().base_url("localhost:8080")),
        ("window", builder().window(0)),
        ("fields", builder().fields(json!({ "model": "other" }))),
        ("header", builder().header("x-a", "b\r\nx-c: d")),
        ("key", builder().key("two words")),
        ("model", Client::builder(Dialect::Ollama, " ")),
    ] {
        assert!(
            matches!(builder.build(), Err(ClientError::Invalid(it)) if it.name == name),
            "{name}"
        );
    }
}
