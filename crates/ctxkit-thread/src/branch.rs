//! Going back: edit, restore, fork, and returning to an abandoned branch.

use std::{collections::BTreeMap, sync::Arc};

use ctxkit_core::Message;

use crate::{
    Change, Entry, EntryId, Event, Origin, Thread, ThreadError, ThreadId, View, entry,
    event::{Header, Kind},
    log,
};

/// The thread as it stood just before one of its entries.
struct Before {
    /// The last event before the entry.
    tip: usize,
    /// Results that came after a message but stand before it in the view, and their pins.
    late: Vec<Kind>,
}

impl Thread {
    /// Goes back to just before a message of the user's, even one that a summary has replaced.
    ///
    /// Later clearing, summaries, pins and changes of the preamble are undone. The model and the
    /// title stay. What is abandoned stays in the log, among the [`branches`](Self::branches).
    ///
    /// # Errors
    ///
    /// [`NoSuchMessage`](ThreadError::NoSuchMessage), for any other entry.
    pub fn restore(&mut self, message: EntryId) -> Result<(), ThreadError> {
        if self.view.user_messages().all(|(id, _)| id != message) {
            return Err(ThreadError::NoSuchMessage(message));
        }
        let Before { tip, late } = self.before(message)?;
        self.move_to(tip)?;
        self.add_again(late)
    }

    /// [Restores](Self::restore) to a message of the user's, and says another in its place.
    ///
    /// # Errors
    ///
    /// [`NoSuchMessage`](ThreadError::NoSuchMessage), for any other entry.
    pub fn edit(
        &mut self,
        message: EntryId,
        instead: impl Into<Message>,
    ) -> Result<EntryId, ThreadError> {
        self.restore(message)?;
        Ok(self.say(instead))
    }

    /// A new thread that holds the current branch. It shares all text with this one and needs
    /// nothing of it afterwards. Abandoned branches and labels are left behind.
    ///
    /// # Errors
    ///
    /// None at present, since the current branch of a thread is always sound.
    pub fn fork(&self) -> Result<Self, ThreadError> {
        self.copy(self.log.events_to(self.log.len() - 1), |_| Ok(self.view.clone()))
    }

    /// Like [`fork`](Self::fork), of all up to and excluding an entry, even one that a summary has
    /// replaced. Before a step, the fork's request is the one that this step answered.
    ///
    /// # Errors
    ///
    /// [`NoSuchEntry`](ThreadError::NoSuchEntry), if the current branch has no such entry.
    pub fn fork_at(&self, entry: EntryId) -> Result<Self, ThreadError> {
        let Before { tip, late } = self.before(entry)?;
        let mut fork = self.copy(self.log.events_to(tip), |_| self.view_at(tip))?;
        fork.add_again(late)?;
        Ok(fork)
    }

    /// Like [`fork_at`](Self::fork_at), or with `None` like [`fork`](Self::fork), with all compaction
    /// undone. Nothing is cleared, shortened, dropped or summarized, so another policy can start
    /// from the same history. Reasoning that the model signed over a compacted request is left out.
    ///
    /// # Errors
    ///
    /// [`NoSuchEntry`](ThreadError::NoSuchEntry), if the current branch has no such entry.
    pub fn fork_uncompacted(&self, at: Option<EntryId>) -> Result<Self, ThreadError> {
        let Before { tip, late } = match at {
            Some(entry) => self.before(entry)?,
            None => Before { tip: self.log.len() - 1, late: Vec::new() },
        };
        // What a provider has refused stays out.
        let is_refusal =
            |it: &Change| matches!(it, Change::DropReasoning(_) | Change::RefusedMedia(_));
        let is_compaction = |event: &&Event| {
            matches!(event.kind, Kind::Restored(_)) || !event.changes().iter().all(is_refusal)
        };
        let events = self.log.events_to(tip);
        let later = events.iter().skip_while(|event| !is_compaction(event));
        let first_affected = later.filter_map(|event| event.kind.entry()).next();
        let kept = events.into_iter().filter(|event| !is_compaction(event)).collect();
        let mut fork = self.copy(kept, |fork| fork.view_at(fork.log.len() - 1))?;
        if fork.view.model().limits.binds_reasoning() {
            fork.change(first_affected.map(Change::DropReasoning))?;
        }
        fork.add_again(late)?;
        Ok(fork)
    }

    /// The last entry of each abandoned branch, oldest first.
    pub fn branches(&self) -> Vec<Entry> {
        let last_entry = |tip| {
            let mut entries = entry::gather(self.log.back_from(tip).map(|(_, kind)| kind));
            entries.find(|entry| entry.id != EntryId::SUMMARY)
        };
        self.abandoned_tips().into_values().filter_map(last_entry).collect()
    }

    /// Returns to the abandoned branch that ends at `last`, as it was left.
    ///
    /// # Errors
    ///
    /// [`NoSuchBranch`](ThreadError::NoSuchBranch), if none of the
    /// [`branches`](Self::branches) has this id.
    pub fn switch(&mut self, last: EntryId) -> Result<(), ThreadError> {
        let tip = self.abandoned_tips().remove(&last).ok_or(ThreadError::NoSuchBranch(last))?;
        self.move_to(tip)
    }

    fn before(&self, entry: EntryId) -> Result<Before, ThreadError> {
        let mut later = Vec::new();
        for (position, kind) in self.log.back() {
            match kind {
                Kind::Replied(replied) if replied.id == entry => {
                    return Ok(Before { tip: position - 1, late: Vec::new() });
                }
                _ if kind.entry() == Some(entry) => {
                    return Ok(Before { tip: position - 1, late: late_results(&later) });
                }
                Kind::Replied(_) => later.clear(),
                _ => later.push(kind),
            }
        }
        Err(ThreadError::NoSuchEntry(entry))
    }

    fn add_again(&mut self, late: Vec<Kind>) -> Result<(), ThreadError> {
        for kind in late {
            match kind {
                Kind::Pinned { pin, .. } => drop(self.pin(Arc::unwrap_or_clone(pin))),
                _ => self.try_add(kind)?,
            }
        }
        Ok(())
    }

    fn move_to(&mut self, tip: usize) -> Result<(), ThreadError> {
        let view = self.view_at(tip)?;
        let abandoned = std::mem::replace(&mut self.view, view);
        self.log(Kind::Moved { to: tip });
        self.set_model(abandoned.model().clone());
        // The policy may have been recorded only on the branch that is abandoned.
        if let Some(policy) = self.policy.clone() {
            self.add(Kind::PolicySet(policy));
        }
        Ok(())
    }

    /// A new thread of these events, whose view `view_of` gives once they are logged.
    fn copy(
        &self,
        mut events: Vec<&Event>,
        view_of: impl FnOnce(&Self) -> Result<View, ThreadError>,
    ) -> Result<Self, ThreadError> {
        events.retain(|event| {
            !matches!(
                event.kind,
                Kind::Started(_) | Kind::Moved { .. } | Kind::Labelled { .. } | Kind::Spent { .. }
            )
        });
        let header = Header {
            id: ThreadId::random(),
            origin: Some(Origin::Fork(self.id().clone())),
            inherited: events.iter().rev().find_map(|event| event.kind.entry()),
            ..Header::clone(&self.header)
        };
        let mut fork = Self::started(Arc::new(header), self.view.counter().clone());
        events.into_iter().for_each(|event| fork.log_event(event.clone()));
        fork.view = view_of(&fork)?;
        fork.clock = self.clock.clone();
        fork.set_model(self.view.model().clone());
        fork.set_title(self.title().unwrap_or_default());
        Ok(fork)
    }

    /// For each entry that no other follows, the last event that does. The current branch is left
    /// out.
    fn abandoned_tips(&self) -> BTreeMap<EntryId, usize> {
        let mut last_entries: Vec<Option<EntryId>> = Vec::with_capacity(self.log.len());
        let mut tips = BTreeMap::new();
        for (position, event) in self.log.since(0).enumerate() {
            let before = log::parent(position, &event.kind).and_then(|parent| last_entries[parent]);
            if let Some(id) = event.kind.entry() {
                before.and_then(|before| tips.remove(&before));
                tips.insert(id, position);
            } else if let Some(tip) = before.and_then(|before| tips.get_mut(&before)) {
                *tip = position;
            }
            last_entries.push(event.kind.entry().or(before));
        }
        last_entries.last().copied().flatten().and_then(|current| tips.remove(&current));
        tips
    }
}

/// Picks the results, and the pins that came with them, from the events between a message and the
/// next reply, given newest first.
fn late_results(later: &[&Kind]) -> Vec<Kind> {
    let mut follows_result = false;
    let is_late = |kind: &&Kind| {
        if !matches!(kind, Kind::Pinned { .. }) {
            follows_result = matches!(kind, Kind::Answered(_));
        }
        follows_result
    };
    later.iter().rev().copied().filter(is_late).cloned().collect()
}
