//! Answers as Anthropic Messages does.

use ctxkit_core::{Block, Stop, Tokens};
use serde_json::{Value, json};

use super::{
    Received,
    failure::Failure,
    wire::{self, Answer, Wire, event, pieces},
};
use crate::{
    check::{Rule, Violation},
    dialect::REDACTED,
    seal::Scrutiny,
};

const VERSION: &str = "2026-10-21";
const OLD_VERSION: &str = "2023-06-01";
const BINDING_BETA: &str = "thinking-binding-controls-2026-08-01";

pub(super) struct Anthropic;

impl Wire for Anthropic {
    fn key<'a>(&self, request: &'a Received) -> Option<&'a str> {
        request
            .header("x-api-key")
            .or_else(|| request.header("authorization")?.strip_prefix("Bearer "))
    }

    fn scrutiny(&self, binds: bool) -> Scrutiny {
        if binds { Scrutiny::Prefix } else { Scrutiny::Text }
    }

    fn review(&self, request: &Received, violations: &mut Vec<Violation>) {
        let mut refuse = |path: &str, problem: &str| {
            violations.push(Violation::new(Rule::Malformed, path, problem));
        };
        match request.header("anthropic-version") {
            Some(OLD_VERSION) => {}
            Some(VERSION) => (["temperature", "top_p", "top_k"].into_iter())
                .filter(|key| !request.body[key].is_null())
                .for_each(|key| refuse(key, "this version has no sampling parameters")),
            _ => refuse("anthropic-version", "the header is missing or names no known version"),
        }
        let binding = &request.body["thinking"]["block_binding"];
        let mut betas = request.header("anthropic-beta").unwrap_or_default().split(',');
        if !binding.is_null() && !betas.any(|beta| beta.trim() == BINDING_BETA) {
            refuse("thinking.block_binding", "Extra inputs are not permitted");
        } else if binding["prefix_mismatch_behavior"] == "drop_block" {
            violations.retain(|violation| violation.rule != Rule::StaleReasoning);
        }
    }

    fn whole(&self, answer: &Answer<'_>) -> Value {
        let content: Vec<_> = answer.reply.blocks.iter().filter_map(block).collect();
        let mut message = opening(answer, answer.usage.output);
        message["content"] = content.into();
        message["stop_reason"] = stop_reason(&answer.reply.stop).into();
        message
    }

    fn stream(&self, answer: &Answer<'_>) -> Vec<String> {
        let message = opening(answer, Tokens::new(1));
        let mut events =
            vec![event("message_start", json!({"message": message})), event("ping", json!({}))];
        for (index, (start, deltas)) in answer.reply.blocks.iter().filter_map(in_pieces).enumerate()
        {
            events.push(event(
                "content_block_start",
                json!({"index": index, "content_block": start}),
            ));
            for delta in deltas {
                events.push(event("content_block_delta", json!({"index": index, "delta": delta})));
            }
            events.push(event("content_block_stop", json!({"index": index})));
        }
        let end = json!({
            "delta": {"stop_reason": stop_reason(&answer.reply.stop), "stop_sequence": null},
            "usage": {"output_tokens": answer.usage.output},
        });
        events.extend([event("message_delta", end), event("message_stop", json!({}))]);
        events
    }

    fn error(&self, failure: &Failure) -> Value {
        let kind = match failure.status() {
            401 => "authentication_error",
            403 => "permission_error",
            404 => "not_found_error",
            413 => "request_too_large",
            429 => "rate_limit_error",
            529 => "overloaded_error",
            500.. => "api_error",
            _ => "invalid_request_error",
        };
        let message = match failure {
            Failure::Overflow { used, limit, .. } => {
                format!("prompt is too long: {used} tokens > {limit} maximum")
            }
            Failure::Broken(Violation { rule: Rule::BadSignature, path, .. }) => {
                format!("{path}: Invalid `signature` in `thinking` block")
            }
            _ => failure.message(words),
        };
        let mut error = json!({"type": kind, "message": message});
        if let Failure::QuotaSpent = failure {
            error["details"] = json!({"error_code": "enforced_spend_limit_reached"});
        }
        json!({"type": "error", "error": error, "request_id": "req_test"})
    }

    fn error_events(&self, failure: &Failure) -> String {
        event("error", self.error(failure))
    }
}

fn words(rule: Rule) -> Option<&'static str> {
    Some(match rule {
        Rule::MissingResult | Rule::MisplacedResult => {
            "`tool_use` ids were found without `tool_result` blocks immediately after"
        }
        Rule::OrphanResult => "unexpected `tool_use_id` found in `tool_result` blocks",
        Rule::RepeatedCallId => "`tool_use` ids must be unique",
        Rule::BlankText => "text content blocks must contain non-whitespace text",
        Rule::EmptyResult => "content cannot be empty if `is_error` is true",
        Rule::FirstTurn => "first message must use the \"user\" role",
        Rule::LastTurn => "This model does not support assistant message prefill",
        Rule::AlteredReasoning => "`thinking` blocks cannot be modified",
        Rule::StaleReasoning => {
            "Invalid `signature` in `thinking` block. The block is bound to a different conversation"
        }
        Rule::TooManyImages => "over the limit for many-image requests",
        _ => return None,
    })
}

/// The message before any of its content.
fn opening(answer: &Answer<'_>, output: Tokens) -> Value {
    let usage = answer.usage;
    let (read, write) = match has_marker(&answer.to.body) {
        true => (usage.cache_read, usage.cache_write),
        false => (Tokens::ZERO, Tokens::ZERO),
    };
    json!({
        "type": "message", "id": format!("msg_{}", answer.serial), "role": "assistant",
        "model": answer.model, "content": [], "stop_reason": null, "stop_sequence": null,
        "usage": {
            "input_tokens": usage.prompt - read - write, "output_tokens": output,
            "cache_creation_input_tokens": write, "cache_read_input_tokens": read,
        },
    })
}

/// Nothing is cached without a marker.
fn has_marker(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(has_marker),
        Value::Object(fields) => {
            fields.contains_key("cache_control") || fields.values().any(has_marker)
        }
        _ => false,
    }
}

fn block(block: &Block) -> Option<Value> {
    Some(match block {
        Block::Text(text) => json!({"type": "text", "text": text}),
        Block::Reasoning(it) if it.text.is_empty() && it.details.as_deref() == Some(REDACTED) => {
            json!({"type": REDACTED, "data": it.signature})
        }
        Block::Reasoning(it) => {
            json!({"type": "thinking", "thinking": it.text, "signature": it.signature})
        }
        Block::ToolCall(call) => {
            json!({"type": "tool_use", "id": call.id, "name": call.name, "input": wire::arguments(call)})
        }
        _ => wire::opaque(block)?,
    })
}

/// A block as it starts, and the deltas that fill it.
fn in_pieces(whole: &Block) -> Option<(Value, Vec<Value>)> {
    let deltas = |kind: &str, key: &str, text| -> Vec<_> {
        pieces(text).map(|piece| json!({"type": kind, key: piece})).collect()
    };
    let mut start = block(whole)?;
    let deltas = match whole {
        Block::Text(text) => {
            start["text"] = "".into();
            deltas("text_delta", "text", text)
        }
        Block::Reasoning(it) if start["type"] == "thinking" => {
            start = json!({"type": "thinking", "thinking": "", "signature": ""});
            let mut deltas = deltas("thinking_delta", "thinking", &it.text);
            deltas.push(json!({"type": "signature_delta", "signature": it.signature}));
            deltas
        }
        Block::ToolCall(call) => {
            start["input"] = json!({});
            let json = if &*call.arguments == "{}" { "" } else { &call.arguments };
            deltas("input_json_delta", "partial_json", json)
        }
        _ => Vec::new(),
    };
    Some((start, deltas))
}

fn stop_reason(stop: &Stop) -> &str {
    match stop {
        Stop::ToolUse => "tool_use",
        Stop::Length => "max_tokens",
        Stop::Refusal => "refusal",
        Stop::Other(reason) => reason,
        _ => "end_turn",
    }
}
