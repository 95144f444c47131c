//! What several topics share.

use ctxkit_core::{
    Block, Content, Edit, Image, Limits, Message, Model, ModelId, Reply, Request, Role, ToolCall,
    ToolResult, ToolSpec,
};
use ctxkit_providers::{Body, Dialect};
use ctxkit_testkit::check;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

pub(crate) fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() }
}

pub(crate) fn model_at(provider: &str, name: &str) -> Model {
    Model::new(ModelId::new(provider, name), Limits::new(32_000).unwrap())
}

pub(crate) fn model() -> Model {
    model_at("here", "m")
}

pub(crate) fn pixel() -> Image {
    Image::from_bytes(b"GIF89a\x01\0\x01\0\x80\0\0\0\0\0\xff\xff\xff;")
}

pub(crate) fn ls() -> ToolSpec {
    ToolSpec::new("ls", "Lists a folder.", json!({ "type": "object", "properties": {} }))
}

pub(crate) fn call(id: &str) -> Block {
    ToolCall::new(id, "ls", r#"{"dir":"."}"#).into()
}

pub(crate) fn results<'a>(ids: impl IntoIterator<Item = &'a str>) -> Message {
    Message::new(Role::User, ids.into_iter().map(|id| ToolResult::new(id, [format!("of {id}")])))
}

pub(crate) fn assistant(blocks: impl IntoIterator<Item = Block>) -> Message {
    Message::new(Role::Assistant, blocks)
}

/// Two steps, with every kind of content but reasoning.
pub(crate) fn conversation() -> Request {
    let picture = ToolResult::new("a", [Content::from("a.gif"), pixel().into()]);
    let failure = ToolResult::new("b", ["no such folder"]).with_error(true);
    let request = Request::new([
        Message::new(Role::User, [Block::text("Find it"), pixel().into()]),
        assistant([Block::text("Looking."), call("a"), call("b")]),
        Message::new(Role::User, [picture, failure]),
        assistant([call("c")]),
        results(["c"]),
    ]);
    request.with_system("Be brief.").with_tools([ls()]).with_max_output(500)
}

/// The request that follows `reply`.
pub(crate) fn after(reply: &Reply) -> Request {
    let mut next = results(reply.calls().map(|call| &*call.id));
    next.blocks.push("Go on".into());
    Request::new([Message::user("Find it"), assistant(reply.blocks.clone()), next])
}

/// The same dialect, as the independent checks name it.
pub(crate) fn checked(dialect: Dialect) -> ctxkit_testkit::Dialect {
    match dialect.name() {
        "anthropic" => ctxkit_testkit::Dialect::Anthropic,
        "openai" => ctxkit_testkit::Dialect::OpenAiResponses,
        "openai-chat" => ctxkit_testkit::Dialect::OpenAiChat,
        "gemini" => ctxkit_testkit::Dialect::Gemini,
        "ollama" => ctxkit_testkit::Dialect::Ollama,
        other => panic!("no checks for {other}"),
    }
}

/// The body of `request`, which must pass its dialect's checks.
#[track_caller]
pub(crate) fn body(dialect: Dialect, request: &Request, model: &Model) -> Value {
    let body = serde_json::from_str(&dialect.encode(request, model)).unwrap();
    assert_eq!(check::body(checked(dialect), &body), [], "{dialect}: {body:#}");
    body
}

/// The list of messages, whatever the dialect calls it.
pub(crate) fn history(body: &Value) -> &[Value] {
    ["messages", "input", "contents"].iter().find_map(|name| body[name].as_array()).unwrap()
}

pub(crate) fn decode(dialect: Dialect, body: &Value) -> Reply {
    dialect.decode_reply(body.to_string().as_bytes(), &model().id).unwrap()
}

/// A stream of these events.
pub(crate) fn events(dialect: Dialect, events: &[Value]) -> String {
    let frame = |event: &Value| match (dialect, event["type"].as_str()) {
        (Dialect::Ollama, _) => format!("{event}\n"),
        (_, Some(name)) => format!("event: {name}\ndata: {event}\n\n"),
        (_, None) => format!("data: {event}\n\n"),
    };
    let close = (dialect == Dialect::OpenAiChat).then(|| "data: [DONE]\n\n".into());
    events.iter().map(frame).chain(close).collect()
}

pub(crate) fn decode_stream(dialect: Dialect, stream: &[Value]) -> Reply {
    let mut decoder = dialect.stream_decoder(&model().id);
    decoder.push(events(dialect, stream).as_bytes());
    decoder.finish().unwrap()
}

pub(crate) fn parsed(dialect: Dialect, body: &Value) -> Body {
    Body::parse(dialect, body.to_string().as_bytes()).unwrap()
}

/// The body after these edits.
pub(crate) fn applied(dialect: Dialect, body: &Value, edits: &[Edit]) -> Value {
    serde_json::from_slice(&parsed(dialect, body).apply(edits)).unwrap()
}

pub(crate) fn replace(message: usize, block: usize, with: impl Into<Block>) -> Edit {
    Edit::Block { message, block, with: Some(with.into()) }
}

pub(crate) fn remove(message: usize, block: usize) -> Edit {
    Edit::Block { message, block, with: None }
}

pub(crate) fn cleared(id: &str) -> ToolResult {
    ToolResult::new(id, ["[cleared]"])
}
