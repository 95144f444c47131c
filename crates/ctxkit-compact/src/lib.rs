//! Decides what leaves an agent's context window.
//!
//! A [`Strategy`] is a pure function from a thread's view to a [`Plan`], and [`Policy`] is the one
//! that ships. The [`Engine`] checks each plan against the thread's promises and applies it, so a
//! strategy of your own gets the same guarantees. A [`Compactor`] holds its settings, and can drive
//! it for a thread that you keep yourself. Whatever left can be read back with [`Recall`].
//!
//! ```
//! use ctxkit_compact::{Compactor, Policy, Situation};
//! use ctxkit_core::{Limits, Reply, ToolCall};
//! use ctxkit_thread::Thread;
//!
//! # futures::executor::block_on(async {
//! let mut thread = Thread::new(Limits::new(8_000)?);
//! let mut compactor = Compactor::new(Policy::default())?;
//! thread.say("Read every log.");
//! for _ in 0..200 {
//!     let calls = thread.reply(Reply::new([ToolCall::new("call_1", "read", "{}")]))?;
//!     thread.answer(&calls[0], "one line of a log\n".repeat(100))?;
//!     compactor.fit(&mut thread, Situation::default()).await?;
//!     assert!(thread.view().fits());
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! # }).unwrap();
//! ```
//!
//! Only a [`Summarizer`] does I/O. Without one, a summary is a *digest*, made by code alone.

mod adjusted;
mod backoff;
mod compaction;
mod compactor;
mod driver;
mod engine;
mod error;
mod excerpt;
mod floor;
#[doc(hidden)]
pub mod internal;
mod ledger;
mod note;
mod plan;
mod policy;
mod recall;
mod shrink;
mod strategy;
mod summary;
mod tool_use;
mod wording;
mod wrapper;

pub use adjusted::Adjusted;
pub use backoff::Backoff;
pub use compaction::{Action, Compaction, Warning};
pub use compactor::Compactor;
pub use engine::{Engine, Next, Ready, Summarized, SummaryJob};
pub use error::{CannotFit, CompactError, SummaryError, Unit};
pub use ledger::{RequestRow, Totals};
pub use plan::{Plan, Reason, Reduction, Summary};
pub use policy::Policy;
pub use recall::Recall;
pub use strategy::{Situation, Strategy};
pub use summary::{ModelSummarizer, Span, Summarizer, transcript};
pub use wording::CompactWording;
