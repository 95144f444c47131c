//! Model Context Protocol servers as tools.

mod config;
mod connection;
mod content;
mod link;
mod name;
mod program;
mod resources;
mod server;
mod session;
mod skills;
mod tool;

use std::time::Duration;

pub use connection::McpConnection;
pub use server::McpServer;
pub use skills::SkillServers;

/// Why an MCP server could not be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum McpError {
    /// It could not be started or reached, or it does not speak the protocol.
    #[error("cannot start the MCP server `{server}`: {cause}")]
    #[non_exhaustive]
    Start {
        /// The server's name.
        server: String,
        /// What went wrong, with the server's last words if it had any.
        cause: String,
    },
    /// It died, or was shut down.
    #[error("the MCP server `{server}` has stopped: {cause}")]
    #[non_exhaustive]
    Stopped {
        /// The server's name.
        server: String,
        /// What is known of why.
        cause: String,
    },
    /// It answered with an error, or not as the protocol says.
    #[error("the MCP server `{server}` failed: {cause}")]
    #[non_exhaustive]
    Failed {
        /// The server's name.
        server: String,
        /// What went wrong.
        cause: String,
    },
    /// It took too long.
    #[error("the MCP server `{server}` did not answer within {limit:?}")]
    #[non_exhaustive]
    TimedOut {
        /// The server's name.
        server: String,
        /// The time that it had.
        limit: Duration,
    },
}
