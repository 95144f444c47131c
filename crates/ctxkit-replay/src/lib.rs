//! Reads recorded agent runs, replays them under context strategies, and scores the result.
//!
//! A [`Run`] is read from one of ctxkit's own threads, or from another agent's log in one of
//! many [`Format`]s. A [`Replay`] makes the request that would have come before each recorded
//! reply under each [`Contender`], and a [`Report`] gives the [`Score`]s as JSON, CSV or a page.
//!
//! ```
//! use ctxkit_compact::{Compactor, Policy};
//! use ctxkit_core::{Limits, Message, Role, ToolCall, ToolResult};
//! use ctxkit_replay::{Contender, Replay, Report, Run, SlidingWindow};
//!
//! # futures::executor::block_on(async {
//! let step = [
//!     Message::new(Role::Assistant, [ToolCall::new("call_1", "read", "{}")]),
//!     Message::new(Role::User, [ToolResult::new("call_1", ["a line of a log\n".repeat(50)])]),
//! ];
//! let steps = step.into_iter().cycle().take(200);
//! // Or `Run::open("session.jsonl")?`.
//! let run = Run::from_messages([Message::user("Read every log.")].into_iter().chain(steps));
//!
//! let contenders = [
//!     Contender::new("default", Compactor::new(Policy::default())?),
//!     Contender::new("sliding", Compactor::new(SlidingWindow::default())?),
//! ];
//! let replay = Replay::new(Limits::new(16_000)?);
//! let report = Report::new([replay.score("logs", &run, &contenders).await?]);
//! assert!(report.totals[0].score.cost < report.totals[1].score.cost);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! # }).unwrap();
//! ```
//!
//! A replay cannot show how the agent would have acted on another context. It counts the
//! [re-reads](Score::rereads) that a strategy would have forced, and does not measure task success.

mod baseline;
mod branch;
mod cache;
mod counts;
mod export;
#[doc(hidden)]
pub mod internal;
mod read;
mod replay;
mod report;
mod requests;
mod run;
mod score;

pub use baseline::{KeepLastResults, SlidingWindow, SummarizeOnly};
pub use branch::NoSuchStep;
pub use cache::CachedSummarizer;
pub use counts::Counts;
pub use export::{to_atif, to_body};
pub use read::{Format, ReadError, ReadErrorKind, recordings};
pub use replay::{Contender, Frame, Playback, Replay, ReplayError};
pub use report::{LargeItem, Measure, Outcome, Report, RunReport, Total};
pub use requests::RequestTable;
pub use run::{Damage, Record, RecordKind, Run};
pub use score::Score;
