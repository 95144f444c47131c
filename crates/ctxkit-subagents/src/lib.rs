//! Moves bulky work into disposable context windows.
//!
//! A [`Runner`] runs a [`Brief`] in a fresh thread and returns a [`Report`]. [`Subagents`] keeps
//! children within limits of depth, number and report size. `ctxkit::Agent` is a runner, and a
//! host's own loop can be one.
//!
//! | Tool | Gives |
//! |---|---|
//! | [`Task`] | The summary of a job done with the parent's tools |
//! | [`Oracle`] | Advice from another model, which never writes |
//! | [`Finder`] | [`Pointer`]s into the workspace, each checked |
//! | [`Librarian`] | Research in the repositories of a [`RepoHost`] |
//! | [`Review`] | The [`Verdict`] of a project's checks on a diff |
//! | [`Handoff`] | The first message of a new thread |
//! | [`ReadThread`] | What another thread says about one thing |
//!
//! Each also has a typed method, for a host that calls it directly.
//!
//! ```
//! use ctxkit_assemble::{MemoryFiles, Trust, Workspace};
//! use ctxkit_core::{ToolContext, async_trait};
//! use ctxkit_subagents::{Brief, Finder, Outcome, Report, Runner, Subagents};
//!
//! struct Guesser;
//!
//! #[async_trait]
//! impl Runner for Guesser {
//!     async fn run(&self, _: Brief, _: ToolContext) -> Report {
//!         Report::new(Outcome::Done, "auth.rs:1 - logs in\njwt.rs:40 - signs")
//!     }
//! }
//!
//! let files = MemoryFiles::from_iter([("auth.rs", "fn login() {}")]);
//! let finder = Finder::new(Workspace::new(files, Trust::Untrusted));
//! let caller = ToolContext::default().with(Subagents::new(Guesser));
//!
//! let found = futures::executor::block_on(finder.find("Where do users log in?", &caller))?;
//! assert_eq!(found.pointers[0].to_string(), "auth.rs:1");
//! assert_eq!(found.dropped, 1);
//! # Ok::<(), ctxkit_subagents::Unfinished>(())
//! ```

mod brief;
mod finder;
mod handoff;
mod librarian;
mod oracle;
mod read_thread;
mod reader;
mod repo;
mod report;
mod review;
mod runner;
mod setup;
mod task;
mod tool_names;
mod wording;

pub use brief::{Brief, Budget};
#[doc(inline)]
pub use ctxkit_assemble::internal::Severity;
pub use finder::{Finder, Pointer, Pointers};
pub use handoff::{Handoff, HandoffDraft};
pub use librarian::Librarian;
pub use oracle::Oracle;
pub use read_thread::ReadThread;
pub use repo::{Page, RepoEntry, RepoError, RepoHost, RepoMatch, RepoPath};
pub use report::{Outcome, Report, Unfinished};
pub use review::{CheckRun, Finding, InvalidDiff, Review, ReviewStatus, Verdict};
pub use runner::{Runner, Subagents};
pub use task::Task;
pub use wording::SubagentWording;
