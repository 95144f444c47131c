//! The notes that stand for text which has left the view.

use std::sync::Arc;

use ctxkit_thread::{PartId, View};

use crate::{CompactWording, Recall, wording};

/// Words a note, and ends it with how to get the text back if `recall` is offered. A note never
/// suggests calling a tool again, since that could repeat a payment or a deletion.
#[derive(Clone, Copy)]
pub(crate) struct Notes<'a> {
    wording: &'a CompactWording,
    /// The name under which `recall` is offered.
    recall: Option<&'a str>,
}

impl<'a> Notes<'a> {
    pub(crate) fn new(view: &'a View, wording: &'a CompactWording) -> Self {
        Self { wording, recall: Recall::offered_as(view) }
    }

    /// Stands for a middle of so many bytes.
    pub(crate) fn shortened(self, id: Option<PartId>, bytes: usize) -> Arc<str> {
        self.about(id, &self.wording.shortened, bytes)
    }

    /// `template` with its `{bytes}` filled in, for the part `id`.
    pub(crate) fn about(self, id: Option<PartId>, template: &str, bytes: usize) -> Arc<str> {
        let note = template.replace("{bytes}", &wording::number(bytes as u64));
        let advice = id.map(|id| self.wording.use_recall.replace("{id}", &id.to_string()));
        self.advising(&note, &advice.unwrap_or_default())
    }

    /// A note for text that has no one id.
    pub(crate) fn with_search(self, note: &str) -> Arc<str> {
        self.advising(note, &self.wording.summary_recall)
    }

    fn advising(self, note: &str, advice: &str) -> Arc<str> {
        let advice = self.recall.map(|name| advice.replace("{recall}", name)).unwrap_or_default();
        bracketed(&format!("{note} {advice}"))
    }
}

/// The brackets also keep a note from being blank, whatever the wording.
pub(crate) fn bracketed(note: &str) -> Arc<str> {
    format!("[{}]", note.trim()).into()
}
