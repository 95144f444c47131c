//! What enters an agent's context, when, and why.
//!
//! A [`Workspace`] is a project's files with the guidance among them: `AGENTS.md`, scoped rules,
//! skills and checks, in the forms that today's agents use. It has three moments in a thread's life:
//!
//! - [`opening`](Workspace::opening) gives the pins of a new thread's preamble;
//! - [`say`](Workspace::say) adds the user's message, with its mentions and attachments;
//! - [`follow`](Workspace::follow) adds the rules that a tool's reads and writes bring in.
//!
//! ```
//! use ctxkit_assemble::{MemoryFiles, Trust, Workspace};
//! use ctxkit_core::Limits;
//! use ctxkit_thread::{Preamble, Thread};
//!
//! let files = MemoryFiles::from_iter([
//!     ("AGENTS.md", "Run the tests before you finish."),
//!     ("api/AGENTS.md", "Never log a token."),
//!     ("api/auth.rs", "fn login() {}"),
//! ]);
//! let workspace = Workspace::new(files, Trust::Trusted);
//!
//! let mut thread = Thread::new(Limits::new(32_000)?);
//! thread.set_preamble(Preamble::new(workspace.opening().pins, []))?;
//! assert!(thread.view().pin("rule api/AGENTS.md").is_none());
//!
//! let said = workspace.say(&mut thread, "Why does @api/auth.rs fail?");
//! assert_eq!(said.labels, ["auth.rs"]);
//! assert!(thread.view().pin("rule api/AGENTS.md").is_some());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! What is loaded is read from the thread's view and kept nowhere else, so editing, forking and
//! compacting a thread cannot leave it wrong. One bad file never stops the rest: it gets a
//! [`Diagnostic`]. [`explain`](Workspace::explain) gives the reason for each piece.

mod attachment;
mod budget;
mod check;
mod compose;
mod diagnostic;
mod draft;
mod excerpt;
mod explain;
mod files;
mod front_matter;
mod fuzzy;
mod globs;
mod guidance;
mod ignores;
#[doc(hidden)]
pub mod internal;
mod memories;
mod mention;
mod path;
mod pins;
mod place;
mod repository;
mod rules;
mod search;
mod settings;
mod severity;
mod skill;
mod turn;
mod walk;
mod wording;
mod workspace;

pub use attachment::{Attachment, Problem, Selection, Terminal};
pub use check::Check;
pub use diagnostic::{Diagnostic, Found};
pub use draft::{Draft, Editor};
pub use explain::Explanation;
pub use files::{DiskFiles, FileKind, Files, Listing, MemoryFiles, Metadata};
pub use guidance::Guidance;
pub use memories::{Memories, Memory, MemoryError};
pub use pins::Assembled;
pub use rules::RuleDialect;
pub use settings::WorkspaceSettings;
pub use skill::{McpConfig, McpTransport, Skill};
pub use turn::Said;
pub use wording::WorkspaceWording;
pub use workspace::{OpenError, Trust, Workspace};
