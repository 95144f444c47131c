//! What several ctxkit crates need. It may change in any release.

mod ends;
mod lines;
pub mod trace;

pub use ends::{prefix_within, suffix_within};
pub use lines::{fill, fill_inline, is_blank, one_line};

pub use crate::cancel::CancelOnDrop;
