//! What other ctxkit crates need. It may change in any release.

pub use crate::{
    engine::EngineMemory,
    excerpt::{abridge, head},
    tool_use::replaced_texts,
};
