//! What can be said of a block that ctxkit does not model: its cost, and what it belongs with.

use ctxkit_core::{Estimate, ModelId, Opaque, TokenCounter as _};
use serde_json::Value;

use crate::{gemini, json, media::Attachment};

/// A reference loads the definition of a deferred tool, which is elsewhere in the body.
const TOOL_REFERENCE: u64 = 120;

/// A picture that the model made comes back as base64, and is billed as an image.
const GENERATED_IMAGE: u64 = 1_600;

/// Keeps a part or an item of any dialect as it is.
pub(crate) fn read(part: &Value, model: &ModelId) -> Opaque {
    let mut opaque = Opaque::new(model.provider.clone(), part.to_string());
    opaque.is_media = Attachment::of(part).is_some();
    opaque.link = link(part).map(Into::into);
    let mut bill = Bill::default();
    bill.add(part);
    opaque.tokens = bill.is_special.then(|| bill.tokens.into());
    opaque
}

/// The id that a server's tool call shares with its result.
fn link(part: &Value) -> Option<&str> {
    let kind = json::text(&part["type"]);
    if kind.ends_with("_tool_use") || kind == "mcp_approval_request" {
        return part["id"].as_str();
    }
    let own = ["tool_use_id", "call_id", "approval_request_id"].map(|name| &part[name]);
    let nested = ["toolCall", "toolResponse", "executableCode", "codeExecutionResult"];
    let nested = nested.into_iter().filter_map(|name| gemini::member(part, name)?.get("id"));
    own.into_iter().chain(nested).find_map(Value::as_str)
}

#[derive(Default)]
struct Bill {
    tokens: u64,
    /// Whether any of it is billed otherwise than as text. If not, the user's counter counts it.
    is_special: bool,
}

impl Bill {
    fn add(&mut self, value: &Value) {
        if let Some(attachment) = Attachment::of(value) {
            self.is_special = true;
            return match attachment.content() {
                Some(content) => self.add(content),
                None => self.charge(attachment.tokens()),
            };
        }
        match value {
            Value::String(text) => self.tokens += Estimate.text(text).get(),
            Value::Array(items) => items.iter().for_each(|item| self.add(item)),
            Value::Object(_) if value["type"] == "tool_reference" => self.charge(TOOL_REFERENCE),
            Value::Object(members) => {
                for (name, member) in members {
                    match (name.as_str(), member) {
                        ("result", _) if value["type"] == "image_generation_call" => {
                            self.charge(GENERATED_IMAGE);
                        }
                        (name, Value::String(text)) if is_sealed(name) => self.charge(sealed(text)),
                        ("type" | "id" | "tool_use_id" | "status", _) => {}
                        _ => self.add(member),
                    }
                }
            }
            _ => {}
        }
    }

    fn charge(&mut self, tokens: u64) {
        self.tokens += tokens;
        self.is_special = true;
    }
}

fn is_sealed(name: &str) -> bool {
    name.starts_with("encrypted_") || name == "thoughtSignature" || name == "thought_signature"
}

/// The tokens of the text inside an encrypted field.
fn sealed(text: &str) -> u64 {
    let len = text.len() as u64;
    // OpenAI's fields start so. They have a large envelope, and hold fewer tokens for their size.
    if text.starts_with("gAAAAA") { len.saturating_sub(600) / 8 } else { len / 4 }
}
