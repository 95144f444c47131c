//! `Agent`, on a scripted model that rejects what providers reject.

#![allow(clippy::panic, clippy::print_stdout, clippy::unwrap_used)]

mod approval;
mod background;
mod calls;
mod cancel;
mod crashes;
pub(crate) mod fixture;
mod guidance;
mod recovery;
mod runs;
mod saving;
mod spending;
mod telemetry;
