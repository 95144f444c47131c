#![expect(dead_code, reason = "some types are here for their schemas alone")]

use ctxkit_core::{Access, FnTool, Target, Tool, ToolContext, ToolOutput};
use futures::executor::block_on;
use schemars::JsonSchema;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

fn call(tool: &FnTool, arguments: &str) -> ToolOutput {
    block_on(tool.call(arguments, ToolContext::default()))
}

#[track_caller]
fn assert_fails(output: ToolOutput, cause: &str) {
    assert!(output.is_error && output.text().contains(cause), "{output:?}");
}

#[derive(Deserialize, JsonSchema)]
struct Number {
    text: String,
}

fn doubler() -> FnTool {
    FnTool::new("double", "Doubles.", async |Number { text }, _| {
        assert_ne!(text, "13", "unlucky");
        text.parse::<u32>().map(|number| (number * 2).to_string())
    })
}

fn schema<A: DeserializeOwned + JsonSchema + Send + 'static>() -> Value {
    FnTool::new("t", "", async |_: A, _| "").spec().parameters.clone()
}

#[test]
fn every_failure_is_an_output_that_names_its_cause() {
    let run = |arguments: Value| call(&doubler(), &arguments.to_string());
    assert_eq!(run(json!({"text": "21"})), "42".into());
    assert_fails(run(json!({})), "missing field `text`");
    assert_fails(run(json!({"text": "x"})), "invalid digit");
    assert_fails(run(json!({"text": "13"})), "unlucky");
    let cancelled = ToolContext::default();
    cancelled.cancel.cancel();
    assert_fails(block_on(doubler().call(r#"{"text": "1"}"#, cancelled)), "cancelled");
}

#[test]
fn a_tool_may_do_anything_until_it_says_otherwise() {
    assert_eq!(doubler().access(), Access::Execute);
    assert_eq!(doubler().with_access(Access::Read).access(), Access::Read);
    assert_eq!(doubler().target("{}"), Target::new("double", Access::Execute, "{}"));
}

#[test]
fn cancelling_ends_a_call_that_would_never_end() {
    let tool = FnTool::new("wait", "", async |_: Value, context: ToolContext| {
        context.cancel.cancel();
        std::future::pending::<String>().await
    });
    assert_fails(call(&tool, "{}"), "cancelled");
}

#[test]
fn a_schema_is_inline_and_has_no_nullable_or_boolean_properties() {
    #[derive(Deserialize, JsonSchema)]
    enum Colour {
        Red,
    }
    /// Left out: the tool has its own description.
    #[derive(Deserialize, JsonSchema)]
    struct Arguments {
        /// How many.
        count: Option<u32>,
        colour: Option<Colour>,
        title: Option<Number>,
        anything: Value,
        list: Vec<Value>,
    }
    let number =
        json!({"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]});
    let expected = json!({
        "type": "object",
        "properties": {
            "count": {"type": "integer", "minimum": 0, "description": "How many."},
            "colour": {"type": "string", "enum": ["Red"]},
            "title": number,
            "anything": {},
            "list": {"type": "array", "items": {}},
        },
        "required": ["anything", "list"],
    });
    assert_eq!(schema::<Arguments>(), expected);
}

#[test]
fn the_top_of_a_schema_is_an_object_and_a_union_there_is_kept() {
    #[derive(Deserialize, JsonSchema)]
    struct Nothing {}
    #[derive(Deserialize, JsonSchema)]
    #[serde(tag = "do")]
    enum Action {
        Open { path: String },
        Close,
    }
    assert_eq!(schema::<Nothing>(), json!({"type": "object", "properties": {}}));
    let action = schema::<Action>();
    assert_eq!(action["type"], "object");
    assert_eq!(action["oneOf"][0]["required"], json!(["do", "path"]));
}
