use std::hash::{Hash as _, Hasher};

use crate::{Accepts, Block, Edit, Message, Role, internal::fingerprint};

/// Your own message type, in a form that ctxkit can read and edit in place.
///
/// This is what lets `ctxkit::manage` work on a history that it does not own. Messages that need
/// no change are never converted back, and a changed message keeps all but the blocks named, so
/// whatever ctxkit does not model survives. `ctxkit-providers` implements it for the JSON of the
/// Anthropic, OpenAI Chat, OpenAI Responses and Gemini APIs.
///
/// ```
/// use ctxkit_core::{Block, HostMessage, Message, Role};
///
/// struct Line {
///     role: Role,
///     text: String,
/// }
///
/// impl HostMessage for Line {
///     fn read(&self) -> Message {
///         Message::new(self.role, [&*self.text])
///     }
///
///     fn edit(&mut self, _index: usize, block: Option<&Block>) {
///         self.text = block.and_then(Block::as_text).unwrap_or_default().into();
///     }
///
///     fn write(message: &Message) -> Vec<Self> {
///         vec![Self { role: message.role, text: message.text() }]
///     }
/// }
/// ```
pub trait HostMessage: Sized {
    /// What the providers that take this type accept. Anything else in a history is repaired.
    const ACCEPTS: Accepts = Accepts::COMMON;

    /// The message as ctxkit sees it. Content that has no block of its own is
    /// [opaque](Block::Opaque). It does not matter which model you name as the issuer of
    /// reasoning and opaque blocks: ctxkit assumes that your history is for the model that gets it.
    fn read(&self) -> Message;

    /// Replaces the block at `index` of what [`read`](Self::read) gave, or removes it.
    ///
    /// Blocks are edited from the last to the first, so removing one leaves the other indexes
    /// valid. Only media is ever replaced by another kind of block: text. A repair may change
    /// a call's id or name, and with it the id of its result.
    fn edit(&mut self, index: usize, block: Option<&Block>);

    /// Converts a message that ctxkit adds, such as a summary, into your type. It returns a list
    /// because some formats need several messages for one.
    ///
    /// It is from the user and holds text or tool results, unless a reply with more than
    /// [`max_calls`](Accepts::max_calls) calls is being split.
    fn write(message: &Message) -> Vec<Self>;

    /// Like [`write`](Self::write), for a message that will follow `before`. Override it if a
    /// result has to repeat something of its call, such as the tool's name.
    fn write_after(before: &[Self], message: &Message) -> Vec<Self> {
        let _ = before;
        Self::write(message)
    }

    /// The history with `edits` made, by [`edit`](Self::edit) and [`write_after`](Self::write_after).
    ///
    /// The types of `ctxkit-providers` override this, because in their formats an edit of one
    /// message can call for a change in another, such as moving a cache marker.
    #[doc(hidden)]
    fn apply(edits: &[Edit], history: Vec<Self>) -> Vec<Self> {
        Edit::make(edits, history)
    }

    /// Whether this is the host's own note in the user's role, such as a reminder or the time.
    ///
    /// A note never counts as the user's words. Messages that hold only a tagged notice of a
    /// well-known harness, such as a `<system-reminder>`, are recognised without this.
    fn is_note(&self) -> bool {
        false
    }

    /// Feeds the content to `hasher`, so that a changed history is noticed.
    ///
    /// This runs on every message at every request, so override it if you can hash without
    /// converting. The hash is stored: write only bytes, and the same ones on every platform.
    fn fingerprint(&self, hasher: &mut impl Hasher) {
        self.read().fingerprint(hasher);
    }

    /// The hash that states of format 1 hold. It is used once, when such a state is migrated.
    #[doc(hidden)]
    fn fingerprint_v1(&self, hasher: &mut impl Hasher, _order: fingerprint::KeyOrder) {
        self.read().hash(hasher);
    }
}

impl HostMessage for Message {
    fn read(&self) -> Message {
        self.clone()
    }

    fn edit(&mut self, index: usize, block: Option<&Block>) {
        if index < self.blocks.len() {
            self.blocks.splice(index..=index, block.cloned());
        }
    }

    fn write(message: &Message) -> Vec<Self> {
        vec![message.clone()]
    }

    fn fingerprint(&self, hasher: &mut impl Hasher) {
        hasher.write_u8(match self.role {
            Role::System => b'S',
            Role::User => b'U',
            Role::Assistant => b'A',
        });
        for block in &self.blocks {
            fingerprint::feed(block, hasher);
        }
    }
}

impl Edit {
    /// The history with `edits` made. A message that no edit names is moved, not converted.
    pub fn apply<M: HostMessage>(edits: &[Self], history: impl IntoIterator<Item = M>) -> Vec<M> {
        M::apply(edits, history.into_iter().collect())
    }

    /// Makes each edit, and nothing more.
    fn make<M: HostMessage>(edits: &[Self], history: Vec<M>) -> Vec<M> {
        let mut history: Vec<Option<M>> = history.into_iter().map(Some).collect();
        let (mut edited, mut next) = (Vec::new(), 0);
        for edit in edits {
            let keep_until = match edit {
                Self::Remove(range) => range.start,
                Self::Block { message, .. } => message.saturating_add(1),
                Self::Insert { before, .. } | Self::Reinsert { before, .. } => *before,
            };
            let kept = history.iter_mut().take(keep_until).skip(next);
            edited.extend(kept.filter_map(Option::take));
            next = next.max(keep_until);
            match edit {
                Self::Remove(range) => next = next.max(range.end),
                Self::Block { block, with, .. } => {
                    if let Some(message) = edited.last_mut() {
                        message.edit(*block, with.as_ref());
                    }
                }
                Self::Insert { message, .. } => edited.extend(M::write_after(&edited, message)),
                Self::Reinsert { message, .. } => {
                    edited.extend(history.get_mut(*message).and_then(Option::take));
                }
            }
        }
        edited.extend(history.into_iter().skip(next).flatten());
        edited
    }
}
