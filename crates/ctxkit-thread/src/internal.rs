//! What other ctxkit crates need. It may change in any release.

pub use crate::{
    attribution::{Cause, LeadUp},
    gauge::Gauge,
    import::Stretch,
    logged::Logged,
    preamble::{SYSTEM_KEY, host_preamble},
    restoration::{Restoration, RestoredSummary},
    thread::ThreadInternals,
    view::ViewInternals,
};
