//! The items of an OpenAI Responses request.

use ctxkit_core::{Block, Edit, HostMessage, Role};
use ctxkit_providers::{Dialect::OpenAiResponses, OpenAiResponsesMessage};
use serde_json::{Value, json};

use crate::fixtures::*;

fn reasoning(id: &str) -> Value {
    json!({ "type": "reasoning", "id": id, "summary": [], "encrypted_content": "E" })
}

fn function_call(id: &str) -> Value {
    json!({ "type": "function_call", "id": format!("fc_{id}"), "call_id": id, "name": "ls", "arguments": "{}" })
}

#[test]
fn items_lose_their_ids_with_their_reasoning_and_only_then() {
    let text = json!([{ "type": "output_text", "text": "Looking.", "annotations": [] }]);
    let message =
        json!({ "role": "assistant", "id": "msg_1", "phase": "commentary", "content": text });
    let output =
        json!({ "type": "function_call_output", "id": "o", "call_id": "a", "output": "x" });
    let items = json!([
        reasoning("rs_1"),
        message,
        function_call("a"),
        output,
        reasoning("rs_2"),
        function_call("b")
    ]);
    let edited = applied(OpenAiResponses, &items, &[Edit::Remove(0..1)]);
    assert_eq!(
        edited[0],
        json!({ "role": "assistant", "phase": "commentary", "content": "Looking." })
    );
    assert_eq!((edited[1].get("id"), &edited[1]["call_id"]), (None, &json!("a")));
    assert_eq!(edited.as_array().unwrap()[2..], items.as_array().unwrap()[3..]);

    let typed: Vec<OpenAiResponsesMessage> = serde_json::from_value(items).unwrap();
    assert_eq!(json!(Edit::apply(&[Edit::Remove(0..1)], typed)), edited);
}

#[test]
fn reasoning_stays_before_a_server_tools_item_that_needs_it() {
    let items = json!([reasoning("rs_1"), { "type": "web_search_call", "id": "ws_1" }]);
    assert_eq!(applied(OpenAiResponses, &items, &[Edit::Remove(0..1)]), items);
}

#[test]
fn a_missing_output_is_written_with_the_type_of_its_call() {
    let custom =
        json!({ "type": "custom_tool_call", "call_id": "a", "name": "exec", "input": "1" });
    let items = json!([custom, function_call("b"), { "type": "shell_call", "call_id": "c" }]);
    let insert = Edit::Insert { before: 3, message: results(["a", "b", "c"]) };
    let edited = applied(OpenAiResponses, &items, &[insert]);
    assert_eq!(
        edited[3],
        json!({ "type": "custom_tool_call_output", "call_id": "a", "output": "of a" })
    );
    assert_eq!(edited[4]["type"], "function_call_output");
    assert_eq!(edited[5]["output"][0]["stdout"], "of c");
}

#[test]
fn the_outputs_of_built_in_tools_keep_their_shapes_when_cleared() {
    let outcome = json!({ "type": "exit", "exit_code": 3 });
    let screen = json!({ "type": "computer_screenshot", "file_id": "f" });
    let items = json!([
        { "type": "shell_call_output", "call_id": "a", "output": [{ "stdout": "x", "stderr": "y", "outcome": outcome }] },
        { "type": "computer_call_output", "call_id": "b", "output": screen },
    ]);
    let edits = [replace(0, 0, cleared("a")), replace(1, 0, cleared("b"))];
    let edited = applied(OpenAiResponses, &items, &edits);
    assert_eq!(
        edited[0]["output"],
        json!([{ "stdout": "[cleared]", "stderr": "", "outcome": outcome }])
    );
    let read = OpenAiResponsesMessage(edited[1].clone()).read();
    assert_eq!(read.blocks[0].images().next().unwrap().dimensions(), Some((1, 1)));
    assert_eq!(edited[1]["output"]["type"], "computer_screenshot");
}

#[test]
fn unknown_items_are_opaque_and_never_the_users_words() {
    let read = |json| OpenAiResponsesMessage(json).read();
    let found = read(json!({ "type": "mcp_approval_response", "approval_request_id": "a" }));
    assert_eq!(found.role, Role::Assistant);
    assert!(matches!(&found.blocks[0], Block::Opaque(it) if it.link.as_deref() == Some("a")));
    let tools = read(json!({ "type": "additional_tools", "role": "developer", "tools": [] }));
    assert!(matches!((tools.role, &*tools.blocks), (Role::System, [Block::Opaque(_)])));
}
