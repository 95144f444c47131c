//! Prepares the view for another provider than the one that issued its calls.

use ctxkit_core::{Accepts, Block, Role};

use super::View;
use crate::{
    EntryKind, Item, Part, PartState,
    repair::{Mended, Mender},
};

impl View {
    /// Repairs what is shown by the rules that every provider shares. The view must be unsettled.
    pub(super) fn make_portable(&mut self) {
        self.call_ids.clear();
        for Item { kind, parts, reply_len, repairs, .. } in &mut self.items {
            let (wording, ids) = (&*self.wording, &mut self.call_ids);
            let mut mender = Mender { wording, accepts: Accepts::COMMON, ids, repairs };
            let role = if *kind == EntryKind::Step { Role::Assistant } else { Role::User };
            let (own, results) = parts.split_at_mut(*reply_len);
            for part in own.iter_mut().filter(|part| part.state != PartState::Removed) {
                let mended = mender.block(part.id, role, part.current());
                show(part, mended);
            }
            let calls = own.iter().filter_map(|part| part.current().as_call());
            for (call, part) in calls.zip(results) {
                let Some(mut result) = part.current().as_result().cloned() else { continue };
                let mended = if part.state == PartState::Pending {
                    result.call_id = call.id.clone();
                    Mended::Instead(Block::ToolResult(result))
                } else {
                    mender.result(part.id, &call.id, &result)
                };
                show(part, mended);
            }
        }
    }
}

fn show(part: &mut Part, mended: Mended) {
    match mended {
        Mended::Same => {}
        Mended::Instead(block) => part.show(block, part.state),
        Mended::Nothing => part.state = PartState::Removed,
    }
}
