//! Narrows the JSON Schema of a tool's arguments, where a provider would refuse it as it is.
//!
//! A refused schema fails every request that offers the tool. No narrowing removes an argument or
//! forbids a value that the tool's own schema allows.

use std::collections::{BTreeSet, HashSet};

use serde_json::{Map, Value, json};

use crate::json;

const UNIONS: [&str; 3] = ["allOf", "anyOf", "oneOf"];

/// How many unions and references may lie between the top of a schema and an argument.
const MAX_DEPTH: usize = 32;

/// For Gemini, which takes any schema that says that it describes an object.
pub(crate) fn for_gemini(schema: &Value) -> Value {
    let mut schema = if schema.is_object() { schema.clone() } else { json!({}) };
    json::set(&mut schema, "type", "object");
    schema
}

/// For Anthropic, which also refuses a union at the top. The branches become one object that has
/// the properties of all, and requires what every call must have.
pub(crate) fn for_anthropic(original: &Value) -> Value {
    let mut schema = for_gemini(original);
    let removed = UNIONS.into_iter().chain(["$ref"]);
    if removed.filter_map(|key| json::remove(&mut schema, key)).count() == 0 {
        return schema;
    }
    let mut merger =
        Merger { root: original, seen: HashSet::new(), choices: Map::new(), known: HashSet::new() };
    let required = merger.add(original, 0);
    let properties = merger.choices.into_iter().map(|(name, mut choices)| {
        let is_one = json::items(&choices).len() == 1;
        (name, if is_one { choices[0].take() } else { json!({ "anyOf": choices }) })
    });
    json::set(&mut schema, "properties", Map::from_iter(properties));
    json::set(&mut schema, "required", Vec::from_iter(required));
    keep_targets(&mut schema, original);
    schema
}

/// For OpenAI and the servers that imitate it, Ollama among them. They also want the top to be a
/// plain object with properties, every array to describe its items, and no `true` for a property.
pub(crate) fn for_openai(schema: &Value) -> Value {
    let mut schema = for_anthropic(schema);
    for key in ["enum", "const", "not"] {
        json::remove(&mut schema, key);
    }
    if !schema["properties"].is_object() {
        json::set(&mut schema, "properties", Map::new());
    }
    visit(&mut schema, &mut |part| {
        let is_array =
            part["type"] == "array" || json::items(&part["type"]).contains(&json!("array"));
        if *part == true {
            *part = json!({});
        } else if is_array && part["items"].is_null() {
            json::set(part, "items", Map::new());
        }
    });
    schema
}

/// Collects the properties of a schema, and of all its branches and references.
struct Merger<'a> {
    root: &'a Value,
    /// The references that were followed, so that none is followed twice.
    seen: HashSet<&'a str>,
    /// For each property, the list of the different schemas that the branches give it.
    choices: Map<String, Value>,
    known: HashSet<(&'a str, &'a Value)>,
}

impl<'a> Merger<'a> {
    /// Adds the properties of `schema`, and returns the names that it always requires.
    fn add(&mut self, schema: &'a Value, depth: usize) -> BTreeSet<&'a str> {
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            if self.known.insert((name, property))
                && let Value::Array(choices) = self.choices.entry(name).or_insert(json!([]))
            {
                choices.push(property.clone());
            }
        }
        let mut required: BTreeSet<_> =
            json::items(&schema["required"]).iter().filter_map(Value::as_str).collect();
        if depth == MAX_DEPTH {
            return required;
        }
        let pointer = json::text(&schema["$ref"]).strip_prefix('#');
        let target = pointer.filter(|it| self.seen.insert(it)).and_then(|it| self.root.pointer(it));
        for part in target.into_iter().chain(json::items(&schema["allOf"])) {
            required.extend(self.add(part, depth + 1));
        }
        for key in ["anyOf", "oneOf"] {
            let each = json::items(&schema[key]).iter().map(|branch| self.add(branch, depth + 1));
            required.extend(each.reduce(|all, next| &all & &next).unwrap_or_default());
        }
        required
    }
}

/// Keeps a union of `original` among the definitions of `schema` if a reference points into it.
fn keep_targets(schema: &mut Value, original: &Value) {
    let points_at = |part: &Value, key| json::text(&part["$ref"]).starts_with(&format!("#/{key}/"));
    let mut is_needed = false;
    visit(schema, &mut |part| is_needed |= UNIONS.iter().any(|key| points_at(part, key)));
    if !is_needed {
        return;
    }
    let unions =
        UNIONS.into_iter().filter_map(|key| Some((key.into(), original.get(key)?.clone())));
    let mut definitions = schema["$defs"].as_object().cloned().unwrap_or_default();
    definitions.insert("_branches".into(), Map::from_iter(unions).into());
    json::set(schema, "$defs", definitions);
    visit(schema, &mut |part| {
        if UNIONS.iter().any(|key| points_at(part, key)) {
            let moved = json::text(&part["$ref"]).replacen('#', "#/$defs/_branches", 1);
            json::set(part, "$ref", moved);
        }
    });
}

/// Calls `change` on a schema and on every schema inside it, but not on data such as a default.
fn visit(schema: &mut Value, change: &mut impl FnMut(&mut Value)) {
    change(schema);
    for (key, value) in schema.as_object_mut().into_iter().flatten() {
        match (key.as_str(), value) {
            (
                "properties" | "patternProperties" | "$defs" | "definitions",
                Value::Object(parts),
            ) => {
                parts.values_mut().for_each(|part| visit(part, change));
            }
            ("allOf" | "anyOf" | "oneOf" | "prefixItems" | "items", Value::Array(parts)) => {
                parts.iter_mut().for_each(|part| visit(part, change));
            }
            ("items", part) | ("additionalProperties", part @ Value::Object(_)) => {
                visit(part, change)
            }
            _ => {}
        }
    }
}
