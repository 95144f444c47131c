//! A rig agent, kept inside its window by one hook.
//!
//! The hook comes with `cargo add ctxkit --features rig`. The model is rig's scripted mock.

use std::convert::Infallible;

use anyhow::Result;
use ctxkit::{
    Estimate, HostMessage as _, Limits, ManageSettings, Request, TokenCounter as _,
    rig::{ManageContext, RigMessage},
};
use ctxkit_examples::{ANSWER, PAGES, read_log};
use ctxkit_testkit::check;
use rig_agent::{
    AgentBuilder,
    tool::{Tool, ToolContext},
};
use rig_core::test_utils::{MockCompletionModel, MockTurn};
use serde_json::{Value, json};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let read =
        |page| MockTurn::tool_call(format!("call_{page}"), "read_log", json!({ "page": page }));
    let script = (1..=PAGES).map(read).chain([MockTurn::text(ANSWER)]);
    let model = MockCompletionModel::from_turns(script);
    let limits = Limits::new(8_000)?;

    let agent = AgentBuilder::new(model.clone())
        .preamble("You are a careful engineer.")
        .tool(ReadLog)
        .add_hook(ManageContext::new(ManageSettings::new(limits))) // This is all that ctxkit adds.
        .build();
    let response = agent.prompt("Why is the service down?").max_turns(100).await?;
    assert_eq!(response.output(), ANSWER);

    // What the model got was valid, fitted, and ended with the newest result.
    for (page, sent) in model.requests().into_iter().enumerate().skip(1) {
        let request = as_request(&sent.chat_history[1..]);
        assert_eq!(check::request(&request), []);
        assert!(Estimate.request(&request) <= limits.hard_limit());
        let newest = request.messages.last().and_then(|last| last.blocks[0].as_result());
        assert_eq!(
            *newest.expect("a result").text(),
            read_log(&json!({ "page": page }).to_string())
        );
    }
    // rig's own history is whole.
    let whole = Estimate.request(&as_request(response.messages()));
    println!("{ANSWER}\nA run of {whole} tokens, in a window of {}.", limits.window());
    assert!(whole > limits.window());
    Ok(())
}

fn as_request(history: &[rig_core::message::Message]) -> Request {
    Request::new(history.iter().map(|message| RigMessage(message.clone()).read()))
}

struct ReadLog;

impl Tool for ReadLog {
    const NAME: &'static str = "read_log";
    type Error = Infallible;
    type Args = Value;
    type Output = String;

    fn description(&self) -> String {
        "Reads a page of the log.".into()
    }

    fn parameters(&self) -> Value {
        json!({ "type": "object", "properties": { "page": { "type": "integer" } } })
    }

    async fn call(&self, _: &mut ToolContext, arguments: Value) -> Result<String, Infallible> {
        Ok(read_log(&arguments.to_string()))
    }
}
