use ctxkit_core::{Reply, ToolCall};

use super::ReadErrorKind;
use crate::Run;

impl Run {
    /// Refuses a run whose shape shows that its writer is not the one that it was read as.
    pub(super) fn checked(self) -> Result<Self, ReadErrorKind> {
        let calls = || self.replies().flat_map(Reply::calls);
        let is_nameless = |call: &ToolCall| call.name.is_empty();
        // A model can send a call without a name. If most have none, the name lies elsewhere.
        if calls().filter(|call| is_nameless(call)).count() * 2 > calls().count() {
            let before = self.replies().take_while(|reply| !reply.calls().any(is_nameless));
            let place = format!("reply {}", before.count() + 1);
            return Err(ReadErrorKind::misread(place, "its tool calls are in an unknown shape"));
        }
        if self.replies().count() > 1 && self.replies().all(|reply| reply.blocks.is_empty()) {
            let cause = "every reply reads as empty, so their content is in an unknown shape";
            return Err(ReadErrorKind::misread("reply 1", cause));
        }
        let skipped: usize = self.skipped.values().sum();
        if self.records.is_empty() && skipped > 1 {
            let kinds: Vec<_> = self.skipped.keys().take(5).collect();
            let cause = format!("none of its {skipped} records is a message; they are {kinds:?}");
            return Err(ReadErrorKind::misread("line 1", cause));
        }
        Ok(self)
    }
}
