//! [Proptest](proptest) strategies for histories and scripts.
//!
//! ```
//! use ctxkit_testkit::{arbitrary, check};
//! use proptest::prelude::*;
//!
//! proptest!(|((request, broken) in arbitrary::broken_history(8))| {
//!     let violations = check::request(&request);
//!     prop_assert!(violations.iter().any(|violation| violation.rule == broken[0]));
//! });
//! ```

mod history;
mod script;

pub use history::{broken_history, history};
pub use script::{script, script_with_faults};
