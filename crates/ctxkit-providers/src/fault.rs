//! Sorts providers' errors by what the caller can do about them.

mod overflow;
mod wait;

use ctxkit_core::{LlmError, internal};
use serde_json::Value;

use crate::json;

/// The most of a provider's message that is kept, in characters.
const MAX_MESSAGE: usize = 500;

/// Reasoning that the provider no longer takes. Without it, the request can succeed.
const STALE: [&str; 9] = [
    "bound to a different conversation",
    "invalid `signature` in `thinking` block",
    "cannot be modified",
    "invalid_encrypted_content",
    "items are not persisted when",
    "provided without its required",
    "invalid thought signature",
    "corrupted thought signature",
    "thought_signature",
];

/// An image or a document that is damaged or not supported, or any at all for a text-only model.
const MEDIA: &[&str] = &[
    // The error names the part, as one that the server does not know or cannot read.
    "image_url",
    "input_image",
    "image.source",
    "document.source",
    "pdf.source",
    "inline_data",
    "file_data",
    "unknown variant `image",
    "unknown variant `document",
    "unknown variant `file",
    // The model reads only text.
    "image input",
    "support image",
    "support vision",
    "support multimodal",
    "not a multimodal model",
    "not enabled for vision",
    "vision is not enabled",
    "content must be a string",
    "content.type is invalid",
    "mmproj",
    // The file itself is refused.
    "invalid image",
    "invalid_image",
    "unsupported image",
    "unsupported_file",
    "unsupported mime type",
    "image_parse_error",
    "process image",
    "process input image",
    "process pdf",
    "load image",
    "decode image",
    "identify image",
    "represent a valid image",
    "image is not valid",
    "image does not match",
    "image exceeds",
    "image dimensions",
    "too many images",
    "image(s) may be provided",
    "pdf pages",
    "document has no pages",
    "cannot fetch content from the provided url",
];

/// Errors whose status invites a retry that cannot help: money or a day's quota is spent, or
/// llama.cpp lacks a feature or refuses the history.
const FINAL: [&str; 10] = [
    "insufficient_quota",
    "credit_balance_exhausted",
    "spend_limit_exceeded",
    "spend_limit_reached",
    "usage_limit_exceeded",
    "perday",
    "--jinja",
    "jinja exception",
    "no user query found",
    "failed to parse tool call arguments",
];

/// The members in which servers repeat the request or the model's output. Whatever phrase those
/// hold says nothing about the error.
const ECHOES: [&str; 3] = ["failed_generation", "flagged_input", "input"];

type Headers<'a> = [(&'a str, &'a str)];

pub(crate) fn of_response(status: u16, headers: &Headers<'_>, body: &[u8]) -> LlmError {
    Fault::read(&parse(&String::from_utf8_lossy(body))).sort(Some(status), headers)
}

/// The error of an event that is named as one.
pub(crate) fn of_event(data: &str) -> LlmError {
    Fault::read(&parse(data)).sort(None, &[])
}

/// The error that a successful response holds, if any.
pub(crate) fn of_payload(json: &Value) -> Option<LlmError> {
    let is_error =
        nested_error(json).is_some() || json["type"] == "error" || json["object"] == "error";
    is_error.then(|| Fault::read(json).sort(None, &[]))
}

pub(crate) fn too_long(max_bytes: usize) -> LlmError {
    LlmError::Rejected(format!("the response is longer than the limit of {max_bytes} bytes"))
}

/// The start of `text`, on one line and without control characters.
pub(crate) fn excerpt(text: &str) -> String {
    let line = internal::one_line(text, MAX_MESSAGE);
    let Some(line) = line.strip_suffix('…') else { return line };
    // Half a word could be half a key, which the client would no longer recognise and hide.
    let is_key_char = |c: char| c.is_ascii_graphic() && c != '"';
    format!("{}…", line.trim_end_matches(is_key_char))
}

fn parse(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|_| text.into())
}

fn nested_error(json: &Value) -> Option<&Value> {
    // MiniMax reports an error here, and success as code 0.
    if json::count(&json["base_resp"]["status_code"]) != 0 {
        return Some(&json["base_resp"]);
    }
    let holders = [json, &json["response"], &json["choices"][0], &json[0]];
    let mut errors = holders.into_iter().map(|holder| &holder["error"]);
    errors.find(|error| {
        error.as_object().is_some_and(|members| !members.is_empty())
            || !json::text(error).is_empty()
    })
}

fn header<'a>(headers: &Headers<'a>, name: &str) -> Option<&'a str> {
    headers.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| value.trim())
}

fn message_of(error: &Value) -> String {
    let texts = [error, &error["message"], &error["detail"], &error["status_msg"]];
    texts.into_iter().find_map(Value::as_str).map_or_else(|| error.to_string(), String::from)
}

fn collect_words(json: &Value, words: &mut String) {
    match json {
        Value::String(text) => words.extend([text, "\n"]),
        Value::Array(items) => items.iter().for_each(|item| collect_words(item, words)),
        Value::Object(members) => {
            for (_, member) in members.iter().filter(|(name, _)| !ECHOES.contains(&name.as_str())) {
                collect_words(member, words);
            }
        }
        _ => {}
    }
}

/// A provider's error, out of its envelope.
struct Fault {
    error: Value,
    message: String,
    /// The error's strings in lower case, codes and details included, to look for phrases in.
    words: String,
}

impl Fault {
    fn read(body: &Value) -> Self {
        let mut error = nested_error(body).unwrap_or(body).clone();
        // Ollama passes on its runner's error as a string of JSON.
        if let Some(inner) = error.as_str().and_then(|text| text.get(text.find('{')?..)).map(parse)
            && let Some(inner) = nested_error(&inner)
        {
            error = inner.clone();
        }
        let mut message = message_of(&error);
        // OpenRouter's own message is only "Provider returned error".
        let metadata = &error["metadata"];
        if !metadata["raw"].is_null() {
            let raw = metadata["raw"].as_str().map_or_else(|| metadata["raw"].clone(), parse);
            let mut cause = nested_error(&raw).unwrap_or(&raw).clone();
            let provider = metadata["provider_name"].as_str().unwrap_or(&message);
            message = format!("{provider}: {}", message_of(&cause));
            if !cause.is_object() {
                cause = serde_json::json!({ "message": cause });
            }
            if error["code"].is_u64() {
                json::set(&mut cause, "status_code", error["code"].clone());
            }
            error = cause;
        }
        let mut words = String::new();
        collect_words(&error, &mut words);
        Self { words: words.to_lowercase(), message, error }
    }

    fn mentions(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.words.contains(phrase))
    }

    /// The status that an error inside a successful response would have had.
    fn implied_status(&self) -> u16 {
        let code = self.error["status_code"].as_u64().or(self.error["code"].as_u64());
        let code = code.and_then(|code| u16::try_from(code).ok());
        let names = ["type", "code", "status"].map(|name| json::text(&self.error[name]));
        let names = names.join(" ").to_lowercase();
        let is = |kinds: &[&str]| kinds.iter().any(|kind| names.contains(kind));
        match code {
            Some(code @ 400..600) => code,
            _ if is(&["rate_limit", "resource_exhausted"]) => 429,
            _ if is(&["request_too_large"]) => 413,
            _ if is(&["invalid", "authentication", "permission", "not_found", "billing"]) => 400,
            _ if is(&["policy", "content_filter"]) => 400,
            _ => 500,
        }
    }

    fn sort(self, status: Option<u16>, headers: &Headers<'_>) -> LlmError {
        let message = match (excerpt(&self.message), status) {
            (line, None) => line,
            (line, Some(status)) if line.is_empty() => format!("HTTP {status}"),
            (line, Some(status)) => format!("{line} (HTTP {status})"),
        };
        let status = status.unwrap_or_else(|| self.implied_status());
        // Groq gives a 400 for a call that the model wrote badly, which it may write well next time.
        if self.error["code"] == "tool_use_failed" {
            return LlmError::unavailable(message);
        }
        if let Some(overflow) = overflow::read(&self, status) {
            return LlmError::Overflow(overflow);
        }
        if self.mentions(&STALE) {
            return LlmError::StaleReasoning(message);
        }
        if status != 429 && self.mentions(MEDIA) {
            return LlmError::RefusedMedia(message);
        }
        let may_pass = match header(headers, "x-should-retry") {
            Some("true") => true,
            Some("false") => false,
            _ => matches!(status, 408 | 409 | 429 | 500 | 502..) && !self.mentions(&FINAL),
        };
        let retry_after = wait::read(headers, &self);
        match (may_pass, status) {
            (false, _) => LlmError::Rejected(message),
            (true, 429) => LlmError::RateLimited { message, retry_after },
            (true, _) => LlmError::Unavailable { message, retry_after },
        }
    }
}
