//! The many ways to say that a request is too large.

use ctxkit_core::{Overflow, OverflowKind, Tokens};

use super::Fault;

/// The prompt does not fit the context window.
const WINDOW: &[&str] = &[
    "context_length_exceeded",
    "exceed_context_size_error",
    "model_context_window_exceeded",
    "tokens_limit_reached",
    "context length exceeded",
    "context size has been exceeded",
    "context window exceeds limit",
    "exceed context limit",
    "exceeded model token limit",
    "exceeds the available context size",
    "exceeds the context length",
    "exceeds the context window",
    "exceeds the maximum allowed input length",
    "exceeds the maximum number of tokens allowed",
    "input is too long",
    "input too long",
    "input tokens exceed the configured limit",
    "`inputs` tokens + `max_new_tokens` must be",
    "loaded with context length of only",
    "longer than the maximum model length",
    "longer than the model's context length",
    "maximum context length",
    "maximum context limit",
    "maximum input length",
    "maximum prompt length",
    "prompt exceeds max length",
    "prompt is too long",
    "prompt token count of",
    "prompt too long",
    "range of input length",
    "reduce the length of the messages",
    "than the context length",
    "tokens in request more than max tokens allowed",
    "too many input tokens",
    "too many tokens:",
    "prompt has too many tokens",
];

/// This one request is above the tokens allowed in a minute, so waiting cannot help.
const RATE: &[&str] = &["request too large for"];

const BYTES: &[&str] = &["request_too_large", "payload size exceeds", "request entity too large"];

// In the patterns below, `#` stands for the number. The first pattern that matches counts.

const PROMPT: &[&str] = &[
    "prompt is too long: #",
    "messages resulted in #",
    "exceed context limit: #",
    "input token count (#",
    "prompt token count of #",
    "input length (#",
    "input length # exceeds",
    "input (# tokens",
    "prompt (length #",
    "request (#",
    "request has #",
    "request contains #",
    "prompt contains #",
    "current length is #",
    "too long: # input tokens",
    "given: # `inputs`",
    "- received #",
    "(# of text input)",
];

/// The prompt and the room asked for the reply together, and that room alone.
const TOTAL: &[&str] = &["requested # tokens", "requested about #", "requested a total of #"];
const OUTPUT: &[&str] = &[
    "# in the completion",
    "# for the completion",
    "# tokens for the completion",
    "# in the output",
];

const LIMIT: &[&str] = &[
    "maximum context length is #",
    "maximum context length of #",
    "context length (#",
    "context length of only #",
    "# maximum context length",
    "maximum prompt length is #",
    "maximum model length of #",
    "input length is #",
    "allowed input length of #",
    "limit of #",
    "limit is #",
    "token limit: #",
    "tokens allowed (#",
    "tokens allowed #",
    "context size (#",
    "max size: # tokens",
    "must be <= #",
    "cannot exceed #",
    "should be [1, #",
    ": limit #",
    "> #",
];

pub(super) fn read(fault: &Fault, status: u16) -> Option<Overflow> {
    let kind = if fault.mentions(RATE) && (status == 429 || fault.mentions(&["per min"])) {
        OverflowKind::Rate
    } else if status != 429 && fault.mentions(WINDOW) {
        OverflowKind::Window
    } else {
        let is_too_large = status == 413 || fault.mentions(BYTES);
        return is_too_large.then(|| Overflow::default().with_kind(OverflowKind::Bytes));
    };
    let message = fault.message.to_lowercase();
    let find = |patterns: &[&str]| patterns.iter().find_map(|pattern| number(&message, pattern));
    let used = (fault.error["n_prompt_tokens"].as_u64())
        .or_else(|| find(PROMPT))
        .or_else(|| find(TOTAL)?.checked_sub(find(OUTPUT)?));
    let limit = fault.error["n_ctx"].as_u64().or_else(|| find(LIMIT));
    let [used, limit] = [used, limit].map(|count| count.filter(|n| *n > 0).map(Tokens::new));
    Some(Overflow::new(used, limit).with_kind(kind))
}

/// The first number of tokens that stands in `text` as `#` does in `pattern`.
fn number(text: &str, pattern: &str) -> Option<u64> {
    let (before, after) = pattern.split_once('#')?;
    let is_digit = |c: char| c.is_ascii_digit() || c == ',';
    let mut done = 0;
    while let Some(offset) = text[done..].find(|c: char| c.is_ascii_digit()) {
        let start = done + offset;
        let rest = text[start..].trim_start_matches(is_digit);
        done = text.len() - rest.len();
        // vLLM refuses a very long prompt by its characters, before it has counted tokens.
        if text[..start].ends_with(before) && rest.starts_with(after) && !rest.starts_with(" char")
        {
            return text[start..done].replace(',', "").parse().ok();
        }
    }
    None
}
