//! What several ctxkit crates need. It may change in any release.

mod cause;
mod ends;
pub mod fingerprint;
mod issuer;
mod lines;
pub mod redirect;
pub mod trace;

pub use cause::root_cause;
pub use ends::{prefix_within, suffix_within};
pub use issuer::issued_by;
pub use lines::{fill, fill_inline, is_blank, one_line};

pub use crate::{cancel::CancelOnDrop, notice::is_notice, text::decode};
