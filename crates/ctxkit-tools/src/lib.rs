//! Ready tools for a ctxkit agent, and a short way to write your own.
//!
//! Each is a [`Tool`](ctxkit_core::Tool) that says what it may do, stops when it is cancelled,
//! bounds its output, and turns a failure into an error output that the model can act on.
//! [`FnTool`] makes a tool of a closure, and a [`Catalog`] keeps hundreds of tools out of the
//! context until they are needed. [`Secrets`] says which environment variables are kept from
//! commands, servers and the model.
//!
//! ```
//! # #[cfg(feature = "files")] {
//! use ctxkit_core::{ToolContext, Touch};
//!
//! let tools = ctxkit_tools::FileTools::open(".").unwrap().read_only();
//! let call = tools[0].call(r#"{"path": "Cargo.toml"}"#, ToolContext::default());
//! let output = futures::executor::block_on(call);
//! assert!(output.text().contains("[package]"));
//! assert_eq!(output.effects.touched, [Touch::read("Cargo.toml")]);
//! # }
//! ```
//!
//! # Features
//!
//! Only `files` is on by default. All the others need a Tokio runtime.
//!
//! - `files`: `FileTools`, with `read`, `list`, `glob`, `grep`, `write` and `edit` in one folder.
//! - `shell`: `Shell`, which runs commands.
//! - `web`: `WebFetch`, which gives public pages as text.
//! - `embeddings`: `OpenAiEmbedder`, with which a catalog ranks by meaning.
//! - `mcp`: `McpServer` for any MCP server, and `SkillServers` for those that skills bring.
//! - `github`, `bitbucket` and `git`: `GitHub`, `Bitbucket` and `LocalGit`, for the librarian.

#[cfg(any(feature = "bitbucket", feature = "embeddings", feature = "github"))]
mod api;
mod catalog;
#[cfg(feature = "files")]
mod files;
#[cfg(feature = "git")]
mod git;
#[cfg(any(
    feature = "bitbucket",
    feature = "embeddings",
    feature = "github",
    feature = "mcp",
    feature = "web"
))]
mod http;
#[cfg(feature = "mcp")]
mod mcp;
#[cfg(any(feature = "git", feature = "mcp", feature = "shell"))]
mod process;
#[cfg(any(feature = "bitbucket", feature = "git", feature = "github"))]
mod repo;
mod secrets;
#[cfg(feature = "shell")]
mod shell;
#[cfg(feature = "web")]
mod web;
mod wording;

#[cfg(feature = "embeddings")]
pub use catalog::OpenAiEmbedder;
pub use catalog::{Catalog, EmbedError, Embedder};
pub use ctxkit_core::FnTool;
#[cfg(feature = "files")]
pub use files::FileTools;
#[cfg(feature = "git")]
pub use git::{GitChanges, GitError};
#[cfg(feature = "mcp")]
pub use mcp::{McpConnection, McpError, McpServer, SkillServers};
#[cfg(feature = "bitbucket")]
pub use repo::Bitbucket;
#[cfg(feature = "github")]
pub use repo::GitHub;
#[cfg(feature = "git")]
pub use repo::LocalGit;
pub use secrets::Secrets;
#[cfg(feature = "shell")]
pub use shell::Shell;
#[cfg(feature = "web")]
pub use web::WebFetch;
pub use wording::ToolWording;
