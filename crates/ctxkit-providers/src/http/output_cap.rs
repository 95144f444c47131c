//! Finds how much output a server allows, where the table was wrong or nobody knew.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use ctxkit_core::{LlmError, Request, Tokens};

/// Every hosted model can write this much, so a refusal of so small a limit has another cause.
const FLOOR: u64 = 4_096;

/// What the dialects call the output limit, in lower case.
const FIELDS: [&str; 4] =
    ["max_tokens", "max_completion_tokens", "max_output_tokens", "maxoutputtokens"];

/// The most output that the server has not refused. Clones share it.
#[derive(Clone)]
pub(super) struct OutputCap(Arc<AtomicU64>);

impl OutputCap {
    pub(super) fn new() -> Self {
        Self(Arc::new(u64::MAX.into()))
    }

    /// `request`, asking for no more output than the cap.
    pub(super) fn apply(&self, request: &Request) -> Request {
        let cap = Tokens::new(self.0.load(Ordering::Relaxed));
        let mut request = request.clone();
        request.max_output = request.max_output.map(|asked| asked.min(cap));
        request
    }

    /// Lowers the cap if `error` refuses the output limit of `request`, and says whether it did.
    ///
    /// Servers word their limit in many ways, but it is nearly always a power of two, and a refusal
    /// costs nothing. So the cap goes to the next power of two below.
    pub(super) fn lower(&self, request: &Request, error: &LlmError) -> bool {
        let (LlmError::Rejected(said), Some(asked)) = (error, request.max_output) else {
            return false;
        };
        let said = said.to_lowercase();
        // A refusal of the value names a number, which a refusal of the field itself does not.
        let has_number = said.split(|c: char| !c.is_ascii_digit()).any(|digits| digits.len() > 3);
        if asked.get() <= FLOOR || !has_number || !FIELDS.iter().any(|name| said.contains(name)) {
            return false;
        }
        let cap = 1 << (asked.get() - 1).ilog2();
        self.0.fetch_min(cap, Ordering::Relaxed);
        tracing::warn!(%asked, cap, "the server refused the output limit; asking for less");
        true
    }
}
