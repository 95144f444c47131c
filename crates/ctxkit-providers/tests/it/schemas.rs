//! The schemas of tools, as each provider gets them.

use ctxkit_core::{Message, Request, ToolSpec};
use ctxkit_providers::Dialect::{self, *};
use serde_json::{Value, json};

use crate::fixtures::*;

fn sent(dialect: Dialect, schema: &Value) -> Value {
    let request =
        Request::new([Message::user("Go")]).with_tools([ToolSpec::new("t", "", schema.clone())]);
    let path = match dialect {
        Anthropic => "/input_schema",
        OpenAiResponses => "/parameters",
        Gemini => "/functionDeclarations/0/parametersJsonSchema",
        _ => "/function/parameters",
    };
    body(dialect, &request, &model())["tools"][0].pointer(path).unwrap().clone()
}

#[test]
fn a_schema_that_providers_take_is_sent_unchanged() {
    let schema = json!({
        "type": "object",
        "properties": {
            "note": { "type": ["string", "null"], "default": null },
            "shape": { "anyOf": [{ "$ref": "#/$defs/Dot" }, { "type": "null" }] },
            "data": { "default": { "type": "array" } },
        },
        "additionalProperties": true,
        "$defs": { "Dot": { "type": "object" } },
    });
    for &dialect in Dialect::ALL {
        assert_eq!(sent(dialect, &schema), schema, "{dialect}");
    }
}

#[test]
fn a_union_of_references_at_the_top_keeps_every_argument() {
    let branch = |kind, field: &str| json!({ "properties": { "kind": { "const": kind }, field: { "type": "string" } }, "required": ["kind", field] });
    let schema = json!({
        "type": "object",
        "anyOf": [{ "$ref": "#/$defs/A" }, { "$ref": "#/$defs/B" }],
        "$defs": { "A": branch("a", "path"), "B": branch("b", "url") },
    });
    assert_eq!(sent(Gemini, &schema), schema);
    let expected = json!({
        "type": "object",
        "properties": {
            "kind": { "anyOf": [{ "const": "a" }, { "const": "b" }] },
            "path": { "type": "string" },
            "url": { "type": "string" },
        },
        "required": ["kind"],
        "$defs": schema["$defs"],
    });
    for dialect in [Anthropic, OpenAiResponses, OpenAiChat, Ollama] {
        assert_eq!(sent(dialect, &schema), expected, "{dialect}");
    }
}

#[test]
fn a_reference_into_a_merged_union_still_has_its_target() {
    let schema = json!({ "oneOf": [
        { "properties": { "from": { "type": "integer" } } },
        { "properties": { "to": { "$ref": "#/oneOf/0/properties/from" } } },
    ]});
    let sent = sent(Anthropic, &schema);
    let pointer = &sent["properties"]["to"]["$ref"].as_str().unwrap()[1..];
    assert_eq!(sent.pointer(pointer), Some(&json!({ "type": "integer" })));
}

#[test]
fn only_openais_dialects_get_items_and_properties_filled_in() {
    let schema =
        json!({ "type": "object", "properties": { "any": true, "list": { "type": "array" } } });
    assert_eq!(sent(Anthropic, &schema), schema);
    let filled = json!({ "any": {}, "list": { "type": "array", "items": {} } });
    assert_eq!(sent(OpenAiChat, &schema)["properties"], filled);
}

#[test]
fn a_schema_that_is_no_object_or_refers_to_itself_still_describes_an_object() {
    let chain: serde_json::Map<_, _> = (0..10_000)
        .map(|n| (n.to_string(), json!({ "$ref": format!("#/$defs/{}", n + 1) })))
        .collect();
    let endless = json!({ "anyOf": [{ "$ref": "#" }, { "$ref": "#" }, { "$ref": "#/$defs/0" }], "$defs": chain });
    for schema in
        [json!(null), json!(true), json!({}), json!({ "allOf": 1, "properties": 2 }), endless]
    {
        let sent = sent(OpenAiResponses, &schema);
        assert_eq!((&sent["type"], &sent["properties"]), (&json!("object"), &json!({})));
    }
}
