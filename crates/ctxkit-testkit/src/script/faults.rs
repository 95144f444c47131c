//! What a provider gets wrong in a script.

use ctxkit_core::{Limits, LlmError, Overflow, OverflowKind, Reply, Share};

/// How many overflows one wrong report excuses.
const EXCUSES: usize = 8;

#[derive(Default)]
pub(super) struct Faults {
    pub(super) has_transient: bool,
    /// The percentage of its prompt that the next reply reports.
    misreport: Option<u16>,
    excuses: usize,
}

impl Faults {
    pub(super) fn misreport(&mut self, percent: u16) {
        self.misreport = Some(percent);
    }

    /// The reply as the agent gets it.
    pub(super) fn report(&mut self, mut reply: Reply) -> Reply {
        if let (Some(percent), Some(usage)) = (self.misreport.take(), &mut reply.usage) {
            usage.prompt = usage.prompt.scale(f64::from(percent) / 100.0);
            self.excuses = EXCUSES;
        }
        reply
    }

    pub(super) fn excuses_overflow(&mut self) -> bool {
        let is_excused = self.excuses > 0;
        self.excuses = self.excuses.saturating_sub(1);
        is_excused
    }
}

pub(super) fn refusal(which: u8, limits: Limits) -> LlmError {
    let share = |percent| Some(limits.window() * Share::percent(percent));
    let overflow =
        |kind, used, limit| LlmError::Overflow(Overflow::new(used, limit).with_kind(kind));
    match which % 6 {
        0 => overflow(OverflowKind::Window, None, None),
        1 => overflow(OverflowKind::Window, share(100), share(60)),
        2 => overflow(OverflowKind::Rate, None, share(5)),
        3 => overflow(OverflowKind::Bytes, None, None),
        4 => LlmError::StaleReasoning("the signature is not ours".into()),
        _ => LlmError::RefusedMedia("the image is damaged".into()),
    }
}
