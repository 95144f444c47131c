//! An HTTP proxy that keeps any agent's requests inside the context window.
//!
//! An agent sends its whole history to a [`Proxy`], as it would to Anthropic, OpenAI or Gemini. The
//! proxy recognises the conversation, lets [`ctxkit::manage_body`] edit the request, and sends it
//! on. The reply goes back unchanged, as it arrives.
//!
//! ```no_run
//! use ctxkit::Policy;
//! use ctxkit_proxy::{PageAccess, Proxy, Retention, Store};
//!
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let proxy = Proxy::builder()
//!     .upstream("http://localhost:8080")
//!     .strategy(Policy::lean())
//!     .store(Store::folder("proxy-state", Retention::default()).await?)
//!     .access(PageAccess::Loopback)
//!     .build()?;
//! let listener = tokio::net::TcpListener::bind("127.0.0.1:8787").await?;
//! proxy.serve(listener, std::future::pending()).await?;
//! # Ok(())
//! # }
//! ```
//!
//! A `Proxy` is also a tower service, so a gateway can mount it beside its own routes. It needs a
//! Tokio runtime.
//!
//! The proxy answers these paths itself, and sends every other to the provider:
//!
//! | Path | Answer |
//! |---|---|
//! | `/ctxkit/` | A page that draws each conversation's window and cost |
//! | `/ctxkit/report.json` | The same as a [`Report`] |
//! | `/ctxkit/mcp` | An MCP server with the tool `recall` |
//! | `/ctxkit/health` | `ok` |
//!
//! # Features
//!
//! - `postgres`: `Store::postgres`, which several replicas can share.

mod access;
mod attempt;
mod builder;
mod caller;
mod conversation;
mod conversations;
mod exchange;
mod head;
mod ledger;
mod mcp;
mod notices;
mod outline;
mod page;
mod proxy;
mod recall;
mod refusal;
mod reply;
mod report;
mod route;
mod shared;
mod store;
mod summaries;
mod upstream;

pub use access::PageAccess;
pub use builder::ProxyBuilder;
pub use ledger::{Cost, RequestReport, Totals};
pub use proxy::Proxy;
pub use report::{ConversationReport, Report};
pub use shared::Mode;
pub use store::{Retention, Store, StoreError};
