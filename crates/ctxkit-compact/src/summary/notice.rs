//! The newest notice of a harness, such as the report of a background task.
//!
//! Notices are not the user's words, and most are stale at once. But one that came after the user's
//! latest message may be what the agent is now acting on.

use ctxkit_core::{Tokens, internal::is_notice, quote};
use ctxkit_thread::{EntryKind, Item, internal::ViewInternals as _};

use super::Composer;
use crate::excerpt;

const TAG: &str = "notice";
/// Less than this of a notice says nothing.
const LEAST: Tokens = Tokens::new(50);

impl Composer<'_> {
    /// The section of that notice, in at most `room`, unless it is still in the view.
    pub(super) fn newest_notice(&self, room: Tokens) -> Option<String> {
        let is_message = |item: &Item| item.kind() == EntryKind::Message;
        let later = self.view.items().iter().rev().take_while(|item| !is_message(item));
        let mut notices = later.filter_map(|item| Some((item.id(), notice(item)?)));
        let text = match notices.next() {
            Some((id, text)) => (id <= self.summary.through).then_some(text)?,
            None if self.view.since_summary().iter().any(is_message) => return None,
            None => self.last_sections(TAG).pop()?,
        };
        let room = Some(room - self.frame(&self.wording.notice, TAG)).filter(|it| *it >= LEAST)?;
        let text = excerpt::abridge(text, room, self.counter);
        Some(format!("{}\n{}", self.wording.notice, quote(TAG, &[], &text)))
    }
}

fn notice(item: &Item) -> Option<&str> {
    let text = item.parts().first()?.original().as_text()?;
    (item.kind() == EntryKind::Note && is_notice(text)).then_some(text)
}
