//! Reads and edits one part of a Gemini turn.

use ctxkit_core::{Block, Content, Image, ModelId, Reasoning, ToolCall, ToolResult};
use serde_json::{Value, json};

use super::{NO_SIGNATURE, member, spelling};
use crate::{
    host::{self, Parts},
    json, media,
    prompt::{self, Picture},
};

/// How the documented stand-ins for a signature start, as text and as base64.
const STAND_INS: [&str; 4] = [
    "skip_thought_signature",
    "c2tpcF90aG91Z2h0X3Np",
    "context_engineering",
    "Y29udGV4dF9lbmdpbmVl",
];

/// The signature on a call or on ordinary text. Other parts cannot be sent without theirs.
pub(super) fn signature(part: &Value) -> Option<&str> {
    let signature = member(part, "thoughtSignature")?.as_str()?;
    let is_text = part["text"].is_string() && part["thought"] != true;
    let is_real = !STAND_INS.iter().any(|start| signature.starts_with(start));
    (is_real && (is_text || member(part, "functionCall").is_some())).then_some(signature)
}

/// Removes a part's signature. A call gets the stand-in, since it is rejected without any.
pub(super) fn unsign(part: &mut Value) {
    let name = &spelling(part, "thoughtSignature").to_owned();
    if member(part, "functionCall").is_some() {
        json::set(part, name, NO_SIGNATURE);
    } else {
        json::remove(part, name);
    }
}

/// Replaces what a part holds, and keeps its other members.
pub(super) fn edit(part: &mut Value, block: &Block) {
    let name = match block {
        Block::ToolCall(_) => spelling(part, "functionCall"),
        Block::ToolResult(_) => spelling(part, "functionResponse"),
        _ => "text",
    };
    match (block, part.get_mut(name.to_owned())) {
        (Block::Text(text), Some(old)) => *old = Value::from(&**text),
        (Block::ToolCall(call), Some(old)) => edit_call(old, call),
        (Block::ToolResult(result), Some(old)) => edit_response(old, result),
        _ => {
            if let Some(new) = Pieces::write(block) {
                *part = new;
            }
        }
    }
}

fn set_id(holder: &mut Value, id: &str) {
    if json::text(&holder["id"]) != id {
        json::set(holder, "id", id);
    }
}

fn read_arguments(call: &Value) -> String {
    member(call, "args").map_or_else(|| "{}".into(), Value::to_string)
}

fn edit_call(json: &mut Value, call: &ToolCall) {
    set_id(json, &call.id);
    json::set(json, "name", &*call.name);
    if read_arguments(json) != *call.arguments {
        json::set(json, "args", host::arguments_object(call));
    }
}

/// The name and the text of a response's only member, if that is a string.
fn lone_text(response: &Value) -> Option<(&str, &str)> {
    let members = response.as_object().filter(|members| members.len() == 1)?;
    members.iter().find_map(|(name, value)| Some((name.as_str(), value.as_str()?)))
}

/// What the tool said: its only string, or else the JSON that it returned.
fn response_text(json: &Value) -> Option<String> {
    let response = &json["response"];
    let is_empty = response.is_null() || response.as_object().is_some_and(|it| it.is_empty());
    let text = lone_text(response).map(|(_, text)| text.into());
    text.or_else(|| (!is_empty).then(|| response.to_string()))
}

fn read_response(json: &Value, model: &ModelId) -> ToolResult {
    let media = json::items(&json["parts"]).iter().map(|part| Pieces::read_content(part, model));
    let content = response_text(json).map(Content::from).into_iter().chain(media);
    let is_error = member(&json["response"], "error").is_some();
    ToolResult::new(json::text(&json["id"]), content).with_error(is_error)
}

fn edit_response(json: &mut Value, result: &ToolResult) {
    set_id(json, &result.call_id);
    let text = prompt::join(result.content.iter().filter_map(Content::as_text));
    if text.as_deref() != response_text(json).as_deref() {
        let own = lone_text(&json["response"]).map(|(name, _)| name);
        let own = own.filter(|name| *name != "error").unwrap_or("output");
        let name = if result.is_error { "error" } else { own };
        let response = json!({ name: text.unwrap_or_default() });
        json::set(json, "response", response);
    }
    let media = result.content.iter().filter(|content| content.as_text().is_none());
    match Pieces::write_content(media, json::items(&json["parts"])) {
        parts if parts == json::items(&json["parts"]) => {}
        parts if parts.is_empty() => _ = json::remove(json, "parts"),
        parts => json::set(json, "parts", parts),
    }
}

pub(super) fn write_response(name: &str, result: &ToolResult) -> Value {
    let mut response = json!({ "name": name, "response": {} });
    edit_response(&mut response, result);
    json!({ "functionResponse": response })
}

/// An inline image in a format that ctxkit can measure.
fn read_image(part: &Value) -> Option<Image> {
    let inline = member(part, "inlineData")?;
    member(inline, "mimeType")?.as_str().filter(|kind| kind.starts_with("image/"))?;
    let image = Image::from_bytes(&media::decode(inline["data"].as_str()?)?);
    image.dimensions().map(|_| image)
}

pub(super) struct Pieces;

impl Parts for Pieces {
    fn read(part: &Value, model: &ModelId) -> Block {
        if let Some(call) = member(part, "functionCall") {
            let (id, name) = (json::text(&call["id"]), json::text(&call["name"]));
            return ToolCall::new(id, name, read_arguments(call)).into();
        }
        if let Some(response) = member(part, "functionResponse") {
            return read_response(response, model).into();
        }
        match part["text"].as_str() {
            Some(text) if part["thought"] == true => {
                let mut reasoning = Reasoning::new(model.clone(), text);
                let signature = member(part, "thoughtSignature").and_then(Value::as_str);
                reasoning.signature = signature.map(Into::into);
                reasoning.into()
            }
            Some(text) => text.into(),
            None => read_image(part).map_or_else(|| host::opaque(part, model), Block::from),
        }
    }

    fn write(block: &Block) -> Option<Value> {
        Some(match block {
            Block::Text(text) => json!({ "text": text }),
            Block::Image(image) => match Picture::new(image)? {
                Picture::Inline { media_type, data } => {
                    json!({ "inlineData": { "mimeType": media_type, "data": data } })
                }
                Picture::Url(url) => json!({ "fileData": { "fileUri": url } }),
            },
            Block::ToolCall(call) => {
                let mut json = json!({});
                edit_call(&mut json, call);
                json!({ "functionCall": json })
            }
            Block::Opaque(opaque) => serde_json::from_str(&opaque.json).ok()?,
            _ => return None,
        })
    }
}
