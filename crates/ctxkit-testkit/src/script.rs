//! Plays a script of operations against any agent, and checks each request that it builds.
//!
//! Implement [`Subject`] for the part of an agent that keeps the history, and give it to [`play`].
//! The script is the user, the model and the tools.
//!
//! ```
//! use ctxkit_core::{Limits, Message, Request, Role, ToolResult};
//! use ctxkit_testkit::script::{Action, Next, Op, Outcome, Subject, SubjectError, play};
//!
//! struct KeepAll(Vec<Message>);
//!
//! impl Subject for KeepAll {
//!     async fn apply(&mut self, action: Action) -> Result<Outcome, SubjectError> {
//!         self.0.push(match action {
//!             Action::Say(text) => Message::user(text),
//!             Action::Reply(reply) => Message::new(Role::Assistant, reply.blocks),
//!             Action::Answer { call, output } => {
//!                 Message::new(Role::User, [ToolResult::new(call.id, [output])])
//!             }
//!             _ => return Ok(Outcome::Skipped),
//!         });
//!         Ok(Outcome::Done)
//!     }
//!
//!     async fn request(&mut self) -> Result<Next, SubjectError> {
//!         Ok(Next::Appended(Request::new(self.0.clone())))
//!     }
//! }
//!
//! let reply = Op::Reply { reasoning: false, words: 5, calls: 1 };
//! let script = [reply, Op::Answer { call: 0, words: 5_000 }, reply];
//! let mut agent = KeepAll(Vec::new());
//! let played = futures::executor::block_on(play(&script, &mut agent, Limits::new(1_000)?));
//! assert!(played.unwrap_err().to_string().contains("TooManyTokens"));
//! # Ok::<(), ctxkit_core::InvalidSetting>(())
//! ```

mod faults;
mod op;
mod player;
mod state;
mod subject;
mod verdict;

pub use op::Op;
pub use player::play;
pub use subject::{Action, Next, Outcome, Subject, SubjectError};
pub use verdict::{Failure, Tally};
