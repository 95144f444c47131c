//! The `tracing` spans of ctxkit, named as in OpenTelemetry's conventions for generative AI (1.41).
//!
//! A span holds no text of a user, a model or a tool unless `has_content` is set. That includes the
//! words of an error, since providers quote requests in them.

mod content;

use tracing::{Instrument as _, Span, field::Empty, info_span};

use crate::{Llm, LlmError, Model, Reply, Request, Stop, Tokens, ToolOutput};

const TARGET: &str = "ctxkit";

/// The span of one run of an agent or a subagent.
pub fn agent(model: &Model, thread: &str, depth: usize) -> Span {
    info_span!(
        target: TARGET,
        "invoke_agent",
        gen_ai.operation.name = "invoke_agent",
        gen_ai.provider.name = provider(model),
        gen_ai.request.model = &*model.id.name,
        gen_ai.conversation.id = thread,
        ctxkit.depth = integer(depth),
        otel.status_code = Empty,
        "error.type" = Empty,
    )
}

/// The span of one summary of so many messages. The conventions have no name for this operation.
pub fn summary(messages: usize) -> Span {
    info_span!(
        target: TARGET,
        "summarize",
        ctxkit.messages = integer(messages),
        otel.status_code = Empty,
        "error.type" = Empty,
    )
}

/// Marks any of these spans as failed.
pub fn fail(span: &Span, kind: &'static str) {
    span.record("error.type", kind).record("otel.status_code", "ERROR");
}

/// Asks for a whole reply, in a span without content.
pub async fn complete(llm: &dyn Llm, request: &Request) -> Result<Reply, LlmError> {
    let chat = Chat::start(llm.model(), request, false);
    let answer = llm.complete(request).instrument(chat.span.clone()).await;
    chat.end(&answer);
    answer
}

/// The span of one request to a model.
#[derive(Debug)]
pub struct Chat {
    pub span: Span,
    has_content: bool,
}

impl Chat {
    pub fn start(model: &Model, request: &Request, has_content: bool) -> Self {
        let span = info_span!(
            target: TARGET,
            "chat",
            otel.name = format!("chat {}", model.id.name),
            otel.kind = "client",
            gen_ai.operation.name = "chat",
            gen_ai.provider.name = provider(model),
            gen_ai.request.model = &*model.id.name,
            gen_ai.request.max_tokens = request.max_output.map(count),
            gen_ai.conversation.id = Empty,
            gen_ai.response.finish_reasons = Empty,
            gen_ai.usage.input_tokens = Empty,
            gen_ai.usage.cache_read.input_tokens = Empty,
            gen_ai.usage.cache_creation.input_tokens = Empty,
            gen_ai.usage.output_tokens = Empty,
            gen_ai.usage.reasoning.output_tokens = Empty,
            gen_ai.system_instructions = Empty,
            gen_ai.input.messages = Empty,
            gen_ai.output.messages = Empty,
            otel.status_code = Empty,
            "error.type" = Empty,
        );
        let has_content = has_content && !span.is_disabled();
        if has_content {
            span.record(
                "gen_ai.system_instructions",
                request.system.as_deref().map(content::system),
            )
            .record("gen_ai.input.messages", content::input(request));
        }
        Self { span, has_content }
    }

    pub fn end(self, answer: &Result<Reply, LlmError>) {
        let reply = match answer {
            Ok(reply) => reply,
            Err(error) => return fail(&self.span, error_type(error)),
        };
        let reason = finish_reason(&reply.stop);
        // `tracing` has no lists, so this one is JSON.
        self.span.record("gen_ai.response.finish_reasons", format!(r#"["{reason}"]"#));
        if let Some(usage) = reply.usage {
            self.span
                .record("gen_ai.usage.input_tokens", count(usage.prompt))
                .record("gen_ai.usage.cache_read.input_tokens", count(usage.cache_read))
                .record("gen_ai.usage.cache_creation.input_tokens", count(usage.cache_write))
                .record("gen_ai.usage.output_tokens", count(usage.output))
                .record("gen_ai.usage.reasoning.output_tokens", count(usage.reasoning));
        }
        if self.has_content {
            self.span.record("gen_ai.output.messages", content::output(reply, reason));
        }
    }
}

/// The span of one tool call.
#[derive(Debug)]
pub struct Execution {
    pub span: Span,
    has_content: bool,
}

impl Execution {
    pub fn start(tool: &str, call_id: &str, arguments: &str, has_content: bool) -> Self {
        let span = info_span!(
            target: TARGET,
            "execute_tool",
            otel.name = format!("execute_tool {tool}"),
            gen_ai.operation.name = "execute_tool",
            gen_ai.tool.name = tool,
            gen_ai.tool.call.id = call_id,
            gen_ai.tool.call.arguments = has_content.then_some(arguments),
            gen_ai.tool.call.result = Empty,
            otel.status_code = Empty,
            "error.type" = Empty,
        );
        Self { has_content: has_content && !span.is_disabled(), span }
    }

    pub fn end(self, output: &ToolOutput) {
        if output.is_error {
            fail(&self.span, "tool_error");
        }
        if self.has_content {
            self.span.record("gen_ai.tool.call.result", output.text());
        }
    }
}

fn provider(model: &Model) -> &str {
    match &*model.id.provider {
        "gemini" => "gcp.gemini",
        "openai-chat" => "openai",
        other => other,
    }
}

fn finish_reason(stop: &Stop) -> &'static str {
    match stop {
        Stop::End => "stop",
        Stop::ToolUse => "tool_call",
        Stop::Length => "length",
        Stop::Refusal => "content_filter",
        Stop::Paused => "paused",
        Stop::Other(_) => "other",
    }
}

fn error_type(error: &LlmError) -> &'static str {
    match error {
        LlmError::Overflow(_) => "overflow",
        LlmError::RateLimited { .. } => "rate_limited",
        LlmError::Unavailable { .. } => "unavailable",
        LlmError::StaleReasoning(_) => "stale_reasoning",
        LlmError::RefusedMedia(_) => "refused_media",
        LlmError::Rejected(_) => "rejected",
    }
}

fn count(tokens: Tokens) -> i64 {
    integer(tokens.get())
}

/// OpenTelemetry has only signed integers.
fn integer(number: impl TryInto<i64>) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}
