//! Makes edits in a history of JSON messages, and then what else the dialect's rules ask for.

use std::borrow::Cow;

use ctxkit_core::Edit;

use crate::{
    draft::{Draft, Wire},
    markers,
};

/// The history with `edits` made. Only the messages that change are copied.
pub(crate) fn edited<'a, M: Wire>(edits: &[Edit], history: &'a [M]) -> Vec<Draft<'a, M>> {
    let drafts = history.iter().enumerate().map(|(at, message)| Draft::unchanged(at, message));
    let mut drafts = Edit::apply(edits, drafts);
    if !edits.is_empty() {
        M::mend(&mut drafts, history);
        markers::keep(&mut drafts, history);
    }
    drafts
}

/// Like [`edited`], for a history that is given up.
pub(crate) fn apply<M: Wire>(edits: &[Edit], mut history: Vec<M>) -> Vec<M> {
    let detach = |draft: Draft<'_, M>| match draft.message {
        Cow::Owned(message) => (None, Some(message)),
        Cow::Borrowed(_) => (draft.origin, None),
    };
    let drafts: Vec<_> = edited(edits, &history).into_iter().map(detach).collect();
    let mut take = |origin: usize| M::from(history[origin].as_mut().take());
    drafts.into_iter().filter_map(|(origin, own)| own.or_else(|| origin.map(&mut take))).collect()
}
