//! Gemini `generateContent`.

use ctxkit_core::{Block, Content, Role, ToolResult};
use serde_json::{Value, json};

use super::{Node, Reader, reader::Awaited};
use crate::check::{
    Rule,
    standard::{Pairing, Spelling, Standard},
};

pub(super) const STANDARD: Standard = Standard {
    user_last: true,
    pairing: Pairing::NextMessage,
    names: Spelling { max_chars: 128, punctuation: Some("_.:-"), letter_first: true },
    ..Standard::LENIENT
};
/// What stands for the signature of a call that another model made.
const STAND_INS: [&str; 2] =
    ["skip_thought_signature_validator", "context_engineering_is_the_way_to_go"];

/// The value with the API's own names in camel case, since Gemini takes snake case too.
fn camel_case(value: &Value) -> Value {
    let rename = |(key, value): (&String, &Value)| {
        let mut words = key.split('_');
        let mut name = words.next().unwrap_or_default().to_owned();
        for (first, rest) in words.filter_map(|word| word.split_at_checked(1)) {
            name.extend([&first.to_uppercase(), rest]);
        }
        let is_users =
            matches!(&*name, "args" | "response" | "parameters" | "parametersJsonSchema");
        (name, if is_users { value.clone() } else { camel_case(value) })
    };
    match value {
        Value::Array(items) => items.iter().map(camel_case).collect(),
        Value::Object(members) => members.iter().map(rename).collect(),
        other => other.clone(),
    }
}

pub(super) fn read(reader: &mut Reader, body: &Node<'_>) {
    let body = camel_case(body.value);
    let body = &Node::root(&body);
    if let Some(cap) = body.get("generationConfig").find("maxOutputTokens") {
        reader.max_output(&cap);
    }
    if let Some(system) = body.find("systemInstruction") {
        for part in reader.list(&system.get("parts")) {
            let text = reader.string(&part.get("text"));
            reader.system(text.unwrap_or_default());
        }
    }
    let tools = match body.find("tools") {
        Some(one) if one.value.is_object() => vec![one],
        _ => reader.optional_list(body, "tools"),
    };
    for tool in tools {
        for it in reader.optional_list(&tool, "functionDeclarations") {
            reader.tool(&it, it.find("parametersJsonSchema").or_else(|| it.find("parameters")));
        }
    }
    // The first calls that lack a signature, since the last ordinary message of the user's.
    let mut unsigned = Vec::new();
    let mut user_has_spoken = false;
    for turn in reader.history(&body.get("contents")) {
        let parts = reader.list(&turn.get("parts"));
        if parts.is_empty() {
            reader.report(Rule::EmptyMessage, &turn, "the turn has no parts");
        }
        let first_with = |key| parts.iter().find(|part| !part.value[key].is_null());
        let role = match reader.optional_string(&turn, "role") {
            None | Some("user") => Role::User,
            Some("model") => Role::Assistant,
            Some(_) => {
                reader.expected("`user` or `model`", &turn.get("role"));
                continue;
            }
        };
        if let (Role::Assistant, Some(call)) = (role, first_with("functionCall")) {
            if !user_has_spoken {
                reader.report(
                    Rule::MisplacedMessage,
                    &turn,
                    "a turn with calls must follow a user turn",
                );
            }
            unsigned.extend(call.find("thoughtSignature").is_none().then(|| call.clone()));
        } else if role == Role::User && first_with("functionResponse").is_none() {
            unsigned.clear();
        }
        user_has_spoken |= role == Role::User;
        reader.open(role, &turn);
        let mut has_responded = false;
        for part in &parts {
            let is_response = part.find("functionResponse").is_some();
            if has_responded && !is_response {
                reader.report(
                    Rule::MisplacedBlock,
                    part,
                    "what follows a response needs a turn of its own",
                );
            }
            has_responded |= is_response;
            read_part(reader, part);
        }
    }
    // The model's name is in the URL. A test may put it in the body, to say that it is an older one.
    let is_optional = ["gemini-1", "gemini-2"].iter().any(|old| reader.model().starts_with(old));
    for call in unsigned.into_iter().filter(|_| !is_optional) {
        reader.report(
            Rule::BadSignature,
            &call,
            "the first call of this step needs a `thoughtSignature`",
        );
    }
}

fn read_part(reader: &mut Reader, part: &Node<'_>) {
    let signature = reader.optional_string(part, "thoughtSignature");
    if signature.is_some_and(|signature| !STAND_INS.contains(&signature)) {
        reader.push(reader.reasoning("", signature), part);
    }
    if let Some(text) = reader.optional_string(part, "text") {
        match text {
            "" => {}
            _ if part.value["thought"] == true => reader.push(reader.reasoning(text, None), part),
            _ => reader.push(text, part),
        }
    } else if let Some(call) = part.find("functionCall") {
        let id = reader.optional_string(&call, "id");
        if let Some(name) = reader.string(&call.get("name")) {
            reader.loose_call(part, id, name, call.value.get("args").unwrap_or(&json!({})));
        }
    } else if let Some(response) = part.find("functionResponse") {
        read_response(reader, part, &response);
    } else if let Some(block) = media(reader, part) {
        reader.push(block, part);
    }
}

fn media(reader: &mut Reader, part: &Node<'_>) -> Option<Block> {
    let holds_data = |key: &String| !key.starts_with("thought");
    if !part.value.as_object().is_some_and(|fields| fields.keys().any(holds_data)) {
        reader.report(Rule::Malformed, part, "the part holds no data");
        return None;
    }
    let Some(inline) = part.find("inlineData") else { return Some(reader.opaque(part)) };
    let (kind, data) =
        (reader.string(&inline.get("mimeType"))?, reader.string(&inline.get("data"))?);
    // Google's SDKs send the URL-safe alphabet.
    let data = &data.replace('-', "+").replace('_', "/");
    let is_image = kind.starts_with("image/");
    Some(if is_image { reader.image(&inline, kind, data).into() } else { reader.opaque(part) })
}

fn read_response(reader: &mut Reader, part: &Node<'_>, node: &Node<'_>) {
    let (id, name) = (reader.optional_string(node, "id"), reader.string(&node.get("name")));
    let awaited = reader.awaited.pop_front();
    if let Some(Awaited { call, has_id }) = &awaited {
        if name.is_some_and(|name| name != &*call.name) || id.is_some_and(|id| id != &*call.id) {
            reader.report(
                Rule::MisplacedResult,
                part,
                "this does not answer the next of the calls",
            );
        } else if *has_id && id.is_none() {
            reader.expected("the id of the call", &node.get("id"));
        }
    }
    let response = node.get("response");
    reader.object(&response);
    let (error, output) = (response.value.get("error"), response.value.get("output"));
    let said = error.or(output).unwrap_or(response.value);
    let mut content =
        vec![Content::from(said.as_str().map_or_else(|| said.to_string(), str::to_owned))];
    for piece in reader.optional_list(node, "parts") {
        if let Some(Block::Image(image)) = media(reader, &piece) {
            content.push(image.into());
        }
    }
    let id = id.or(awaited.as_ref().map(|it| &*it.call.id)).unwrap_or_default();
    reader.push(ToolResult::new(id, content).with_error(error.is_some()), part);
}
