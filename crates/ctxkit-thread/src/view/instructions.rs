use std::collections::VecDeque;

use ctxkit_core::{Block, Tokens, internal::fingerprint::Fingerprint};

use crate::{EntryId, Item, Part};

/// Which of the system messages in the middle of a host's history no compaction removes.
///
/// Some hosts add an instruction there once, and others add a notice at every turn. Keeping them
/// all would fill the window, so the first and the newest ones are kept, in a twentieth of the
/// window each. Those between them are summarized like any other note.
#[derive(Clone, Debug, Default)]
pub(super) struct Instructions {
    /// Those that hold a provider's own block, such as one that adds a tool. Later calls need them.
    needed: Vec<EntryId>,
    first: Group,
    newest: Group,
}

#[derive(Clone, Debug, Default)]
struct Group {
    /// In rising order of id, each with its bytes.
    members: VecDeque<(EntryId, usize, Fingerprint)>,
    bytes: usize,
}

impl Instructions {
    pub(super) fn add(&mut self, item: &Item, window: Tokens) {
        let blocks = || item.parts.iter().map(Part::original);
        if blocks().any(|block| matches!(block, Block::Opaque(_))) {
            return self.needed.push(item.id);
        }
        let bytes: usize = blocks().filter_map(Block::as_text).map(str::len).sum();
        let member = (item.id, bytes, Fingerprint::of(blocks()));
        if bytes == 0 || self.first.members.iter().any(|(.., hash)| *hash == member.2) {
            return;
        }
        // A token is about four bytes.
        let room = usize::try_from(window.get() / 5).unwrap_or(usize::MAX);
        let has_room = self.first.members.is_empty() || self.first.bytes + bytes <= room;
        if has_room && self.newest.members.is_empty() {
            return self.first.push(member);
        }
        if let Some(repeat) = self.newest.members.iter().position(|(.., hash)| *hash == member.2) {
            self.newest.remove(repeat);
        }
        self.newest.push(member);
        while self.newest.bytes > room && self.newest.members.len() > 1 {
            self.newest.remove(0);
        }
    }

    pub(super) fn keeps(&self, id: EntryId) -> bool {
        self.needed.binary_search(&id).is_ok() || self.first.has(id) || self.newest.has(id)
    }
}

impl Group {
    fn push(&mut self, member: (EntryId, usize, Fingerprint)) {
        self.bytes += member.1;
        self.members.push_back(member);
    }

    fn remove(&mut self, index: usize) {
        self.bytes -= self.members.remove(index).map_or(0, |(_, bytes, _)| bytes);
    }

    fn has(&self, id: EntryId) -> bool {
        self.members.binary_search_by_key(&id, |(id, ..)| *id).is_ok()
    }
}
