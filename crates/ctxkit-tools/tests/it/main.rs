//! The tools, used as a host and a model use them.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[cfg(feature = "bitbucket")]
mod bitbucket;
mod catalog;
#[cfg(feature = "files")]
mod change;
#[cfg(feature = "embeddings")]
mod embeddings;
#[cfg(feature = "files")]
mod files;
#[cfg(feature = "git")]
mod git;
#[cfg(all(feature = "git", unix))]
mod git_changes;
#[cfg(feature = "github")]
mod github;
#[cfg(feature = "mcp")]
mod mcp_http;
#[cfg(all(feature = "mcp", unix))]
mod mcp_reference;
#[cfg(all(feature = "mcp", unix))]
mod mcp_stdio;
#[cfg(any(
    feature = "bitbucket",
    feature = "embeddings",
    feature = "github",
    feature = "mcp",
    feature = "web"
))]
mod mock;
#[cfg(all(any(feature = "shell", feature = "mcp"), unix))]
mod process;
#[cfg(all(feature = "shell", unix))]
mod shell;
#[cfg(all(feature = "mcp", unix))]
mod skills;
#[cfg(feature = "web")]
mod web;
mod wording;

use ctxkit_core::{Tool, ToolContext, ToolOutput};
use serde_json::Value;

async fn call(tool: &dyn Tool, arguments: Value) -> ToolOutput {
    tool.call(&arguments.to_string(), ToolContext::default()).await
}

/// The text of a success.
#[track_caller]
fn ok(output: ToolOutput) -> String {
    assert!(!output.is_error, "{}", output.text());
    output.text()
}

#[track_caller]
fn assert_fails(output: ToolOutput, cause: &str) {
    assert!(output.is_error && output.text().contains(cause), "{output:?}");
}

fn cancelled() -> ToolContext {
    let context = ToolContext::default();
    context.cancel.cancel();
    context
}

/// The header of a PNG of 2 by 3 pixels, padded to `len` bytes.
#[cfg(any(feature = "files", feature = "web", feature = "mcp"))]
fn png(len: usize) -> Vec<u8> {
    let mut bytes = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x02\0\0\0\x03\x08\x06\0\0\0".to_vec();
    bytes.resize(len, 0);
    bytes
}
