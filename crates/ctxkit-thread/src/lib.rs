//! An agent's thread: a log that only grows, and the context window as a view of it.
//!
//! A [`Thread`] logs what is said, replied and answered. Its [`View`] is what the model would read
//! next. Clearing, summarizing and restoring are events too, so nothing is lost and everything can
//! be undone.
//!
//! ```
//! use ctxkit_core::{Limits, Reply, ToolCall};
//! use ctxkit_thread::Thread;
//!
//! let mut thread = Thread::new(Limits::new(32_000)?);
//! let question = thread.say("What is in src?");
//! let calls = thread.reply(Reply::new([ToolCall::new("call_1", "ls", r#"{"dir":"src"}"#)]))?;
//! thread.answer(&calls[0], "lib.rs")?;
//! assert_eq!(thread.view().request()?.messages.len(), 3);
//!
//! thread.edit(question, "What is in tests?")?;
//! assert_eq!(thread.view().request()?.messages.len(), 1);
//! assert_eq!(thread.branches().len(), 1);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A view is valid by construction. A reply and the results of its calls are one *step*, which no
//! [`Change`] can split. What a provider would reject is [repaired](Repair) in the view and kept
//! as it was in the log. Deciding what to change is the job of `ctxkit-compact`.
//!
//! A [`ThreadStore`] keeps the log: [`FileStore`] in a folder, [`MemoryStore`] in memory.
//!
//! # Features
//!
//! - `postgres`: `PostgresStore`, for many workers on many machines. It needs a Tokio runtime.

mod attribution;
mod branch;
mod builder;
mod call;
mod change;
mod clock;
mod entry;
mod error;
mod event;
mod gauge;
mod id;
mod import;
#[doc(hidden)]
pub mod internal;
mod item;
mod labels;
mod log;
mod logged;
mod preamble;
mod repair;
mod restoration;
mod source;
mod spending;
mod store;
mod thread;
mod view;
mod wording;

pub use attribution::{Labels, PolicyInfo};
pub use builder::ThreadBuilder;
pub use call::Call;
pub use change::{Change, Rule};
pub use clock::Clock;
pub use entry::{Entry, EntryKind};
pub use error::ThreadError;
pub use event::{Event, Origin};
pub use id::{EntryId, InvalidId, PartId, ThreadId};
pub use import::Importer;
pub use item::{Item, Part, PartState};
pub use preamble::Preamble;
pub use repair::{Repair, RepairKind};
pub use source::{Breakdown, Source};
pub use store::{
    FileStore, Lease, Loaded, MemoryStore, StoreError, ThreadInfo, ThreadQuery, ThreadStore,
    unstored,
};
#[cfg(feature = "postgres")]
pub use store::{PostgresOptions, PostgresStore};
pub use thread::Thread;
pub use view::View;
pub use wording::ThreadWording;
