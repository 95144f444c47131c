//! The JSON Schema of a Rust type, written as plainly as a person would write it for a model.

use schemars::{
    JsonSchema, Schema,
    generate::SchemaSettings,
    transform::{RecursiveTransform, Transform as _},
};
use serde_json::{Map, Value, json};

type Object = Map<String, Value>;

/// The schema of the arguments `A`.
pub(crate) fn of<A: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|it| it.inline_subschemas = true);
    let mut schema = settings.into_generator().into_root_schema_for::<A>();
    RecursiveTransform(simplify).transform(&mut schema);
    let root = schema.ensure_object();
    // The tool has a name and a description of its own.
    for key in ["$schema", "title", "description"] {
        root.remove(key);
    }
    root.insert("type".into(), "object".into());
    root.entry("properties").or_insert(json!({}));
    schema.into()
}

fn simplify(schema: &mut Schema) {
    let Some(schema) = schema.as_object_mut() else { return };
    // Formats such as `uint32` are no part of the standard.
    if has_type(schema, "integer") || has_type(schema, "number") {
        schema.remove("format");
    }
    // OpenAI wants the items of every array described.
    if has_type(schema, "array") && schema.get("items").is_none_or(|items| items == true) {
        schema.insert("items".into(), json!({}));
    }
    let required = required(schema);
    let properties = schema.get_mut("properties").and_then(Value::as_object_mut);
    for (name, property) in properties.into_iter().flatten() {
        match property {
            // Ollama reads each property as an object.
            Value::Bool(true) => *property = json!({}),
            Value::Object(property) if !required.iter().any(|it| it == name) => drop_null(property),
            _ => {}
        }
    }
}

/// An argument that may be left out need not also be nullable, which small models and their
/// servers handle badly.
fn drop_null(property: &mut Object) {
    if property.get("default").is_some_and(Value::is_null) {
        property.remove("default");
    }
    for (key, null) in
        [("enum", Value::Null), ("type", json!("null")), ("anyOf", json!({"type": "null"}))]
    {
        let Some(Value::Array(choices)) = property.get_mut(key) else { continue };
        if choices.iter().any(|choice| *choice != null) {
            choices.retain(|choice| *choice != null);
        }
        match (key, choices.as_slice()) {
            ("type", [only]) => {
                let only = only.clone();
                property.insert(key.into(), only);
            }
            ("anyOf", [Value::Object(only)]) => {
                let only = only.clone();
                property.remove(key);
                for (key, value) in only {
                    property.entry(key).or_insert(value);
                }
            }
            _ => {}
        }
    }
}

fn required(schema: &Object) -> Vec<Value> {
    schema.get("required").and_then(Value::as_array).cloned().unwrap_or_default()
}

fn has_type(schema: &Object, name: &str) -> bool {
    match schema.get("type") {
        Some(Value::Array(types)) => types.iter().any(|it| it == name),
        other => other.is_some_and(|it| it == name),
    }
}
