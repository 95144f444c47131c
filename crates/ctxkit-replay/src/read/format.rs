use std::fmt;

use serde::Serialize;

/// How a run was written down.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Format {
    /// One of ctxkit's own threads.
    Ctxkit,
    /// A session log of Claude Code, or what it prints as `stream-json`.
    ClaudeCode,
    /// A rollout of the Codex CLI.
    Codex,
    /// A session log of pi.
    Pi,
    /// The events of a GitHub Copilot CLI session.
    CopilotCli,
    /// A session as `opencode export` prints it.
    Opencode,
    /// OpenAI Chat messages, bare or as SWE-agent, mini-swe-agent and tau-bench save them.
    #[serde(rename = "openai-chat")]
    OpenAiChat,
    /// OpenAI Responses items.
    #[serde(rename = "openai-responses")]
    OpenAiResponses,
    /// Anthropic messages, bare or as Cline saves them.
    Anthropic,
    /// Gemini contents.
    Gemini,
    /// LangChain messages, bare or in the state of a LangGraph thread.
    #[serde(rename = "langchain")]
    LangChain,
    /// An Inspect AI log in JSON, or one of its samples.
    InspectAi,
    /// The Agent Trajectory Interchange Format.
    Atif,
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
