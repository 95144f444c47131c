//! Servers on the loopback interface, and ways to ask them.

use axum::Router;
use ctxkit_core::{Block, Delta, Llm, LlmError, Message, Reasoning, Reply, Request, Role};
use ctxkit_providers::{Client, ClientBuilder, Dialect};
use ctxkit_testkit::{Scripted, Server, Strict};
use futures::StreamExt as _;

use crate::fixtures::*;

pub(crate) const KEY: &str = "sk-test/0123456789";

/// Thinks, speaks, and after the user's words calls `ls` twice. It binds its reasoning.
pub(crate) fn agent() -> Strict {
    let mut model = model();
    model.limits = model.limits.with_bound_reasoning();
    let id = model.id.clone();
    Strict::new(Scripted::from_fn(model, move |request| {
        let mut blocks =
            vec![Reasoning::new(id.clone(), "Let me see…").into(), Block::text("Grüße")];
        let mut latest = request.messages.iter().rev().take_while(|it| it.role == Role::User);
        if latest.all(|message| message.blocks[0].as_result().is_none()) {
            // Providers repeat ids.
            blocks.extend([call("call_0"), call("call_1")]);
        }
        Ok(Reply::new(blocks))
    }))
}

pub(crate) fn server() -> Server {
    Server::start(agent()).unwrap().with_key(KEY)
}

pub(crate) fn builder(dialect: Dialect, url: &str) -> ClientBuilder {
    Client::builder(dialect, "m")
        .base_url(url)
        .key(KEY)
        .limits(model().limits.with_bound_reasoning())
}

/// Serves `router` until the test's runtime ends, and gives its URL.
pub(crate) async fn serve(router: Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, router).into_future());
    url
}

pub(crate) fn question() -> Request {
    Request::new([Message::user("Look around")]).with_tools([ls()])
}

/// Asks for a reply. A stream must end with it or with an error, and show all its text first.
pub(crate) async fn ask(
    llm: &impl Llm,
    request: &Request,
    stream: bool,
) -> Result<Reply, LlmError> {
    if !stream {
        return llm.complete(request).await;
    }
    let mut items: Vec<_> = llm.stream(request).collect().await;
    let last = items.pop().unwrap();
    let latest = items.iter().rposition(|item| matches!(item, Ok(Delta::Retrying { .. })));
    items.drain(..latest.map_or(0, |at| at + 1));
    let shown = items.into_iter().map(|item| match item {
        Ok(Delta::Text(text)) => text,
        Ok(Delta::Reasoning(_) | Delta::Stalled(_)) => String::new(),
        other => panic!("the stream went on after {other:?}"),
    });
    let shown: String = shown.collect();
    let Delta::Done(reply) = last? else { panic!("the stream ended without a reply") };
    assert_eq!(shown, reply.text());
    Ok(reply)
}

/// Every dialect, not streamed and streamed.
pub(crate) fn ways() -> impl Iterator<Item = (Dialect, bool)> {
    Dialect::ALL.iter().flat_map(|&dialect| [(dialect, false), (dialect, true)])
}
