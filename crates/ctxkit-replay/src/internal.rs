//! What other ctxkit crates need. It may change in any release.

pub use crate::report::drawing;
