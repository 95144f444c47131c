//! Decides whether a reply is finished, from the reason that its provider gave for ending it.

use ctxkit_core::{LlmError, Stop};

/// Reads a stop reason. Gateways pass on one vendor's reasons in another's dialect, so every
/// dialect knows them all.
///
/// A reply that the provider aborted is an error, so that nothing stores it or runs its calls.
pub(crate) fn read(reason: &str) -> Result<Stop, LlmError> {
    Ok(match reason.to_ascii_lowercase().as_str() {
        "" | "stop" | "end_turn" | "stop_sequence" | "eos" | "eos_token" | "complete" => Stop::End,
        "tool_use" | "tool_calls" | "tool_call" | "function_call" => Stop::ToolUse,
        "length" | "max_tokens" | "max_output_tokens" | "continuation" => Stop::Length,
        "model_length" | FULL_WINDOW => Stop::Length,
        "pause_turn" | "compaction" => Stop::Paused,
        "refusal" | "content_filter" | "content_filtered" | "guardrail_intervened" => Stop::Refusal,
        "sensitive" | "error_toxic" | "safety" | "recitation" | "language" => Stop::Refusal,
        "prohibited_content" | "blocklist" | "spii" | "model_armor" | "escalation" => Stop::Refusal,
        "image_safety" | "image_prohibited_content" | "image_recitation" => Stop::Refusal,
        "missing_thought_signature" => return Err(LlmError::StaleReasoning(reason.into())),
        // The server failed.
        "error" | "abort" | "aborted" | "cancelled" | "other" | "timeout" | "server_timeout"
        | "network_error" | "insufficient_system_resource"
        // The model wrote something that the server could not use.
        | "malformed_function_call" | "malformed_response" | "malformed_model_output"
        | "malformed_tool_use" | "unexpected_tool_call" | "too_many_tool_calls"
        | "schema_enforcement_failed" | "repetition" => return Err(aborted(reason)),
        _ => Stop::Other(reason.into()),
    })
}

/// The reason for a reply that filled the context window.
pub(crate) const FULL_WINDOW: &str = "model_context_window_exceeded";

pub(crate) fn aborted(reason: &str) -> LlmError {
    let reason = crate::fault::excerpt(reason);
    LlmError::unavailable(format!("the provider did not finish the reply ({reason})"))
}
