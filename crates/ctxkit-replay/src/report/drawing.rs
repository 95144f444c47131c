//! The parts of the page that `ctxkit-proxy` shares.

use ctxkit_thread::Breakdown;

pub use super::{
    chart::{LAYERS, policy_class, spent, stacked},
    page::{document, key, legend},
};
use crate::{Measure, Score};

/// A request to draw.
pub fn measure(score: Score, by_source: Breakdown) -> Measure {
    Measure { score, by_source }
}
