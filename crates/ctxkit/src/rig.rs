//! Keeps an agent of the rig framework, version 0.44, inside its context window.
//!
//! Add [`ManageContext`] to the agent as a hook. If you keep rig's messages yourself, wrap each in
//! [`RigMessage`] and call [`manage`](crate::manage).

mod hook;
mod message;

pub use hook::ManageContext;
pub use message::RigMessage;
