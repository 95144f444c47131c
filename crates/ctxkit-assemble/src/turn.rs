//! What a workspace adds to a thread: at its start, with each message and after each tool result.

use std::sync::{Arc, PoisonError};

use ctxkit_core::{Tool, Touch, TouchKind};
use ctxkit_thread::{EntryId, Thread, ThreadId};

use crate::{
    Assembled, Diagnostic, Draft, Workspace,
    compose::{compose, keep},
    diagnostic::distinct,
    memories, path, pins,
    rules::Scan,
    skill,
};

/// What [`Workspace::say`] added to a thread.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Said {
    /// The message's entry in the thread.
    pub entry: EntryId,
    /// A short label for each attachment, to show to the user. Those of mentions come last.
    pub labels: Vec<String>,
    /// The other threads that it refers to.
    pub threads: Vec<ThreadId>,
    /// What was skipped or repaired. A fault in a file comes again on every turn until it is mended.
    pub diagnostics: Vec<Diagnostic>,
}

impl Workspace {
    /// The guidance that opens a new thread: a note on which instructions win in a conflict, the
    /// user's and the project's rules, the list of skills, the memories and the environment.
    pub fn opening(&self) -> Assembled {
        let Assembled { pins, diagnostics } = pins::opening(self);
        Assembled { pins, diagnostics: distinct(diagnostics) }
    }

    /// Adds the user's message, with its attachments and what it mentions. Then reads the guidance
    /// again, and pins after the message whatever is new, changed or gone.
    pub fn say(&self, thread: &mut Thread, draft: impl Into<Draft>) -> Said {
        let scan = self.rescan();
        let limits = thread.view().limits();
        let mut composed = compose(self, &scan, draft.into(), limits, |text| keep(thread, text));
        let entry = thread.say_about(composed.message, composed.touched);
        let touched = self.paths(thread.view().touched());
        composed.diagnostics.extend(pins::refresh(self, &scan, thread, &touched).diagnostics);
        let (labels, threads) = (composed.labels, composed.threads);
        Said { entry, labels, threads, diagnostics: distinct(composed.diagnostics) }
    }

    /// Reads the guidance again, and pins at the end of the thread whatever is new, changed or gone.
    pub fn refresh(&self, thread: &mut Thread) -> Vec<Diagnostic> {
        let touched = self.paths(thread.view().touched());
        distinct(pins::refresh(self, &self.rescan(), thread, &touched).diagnostics)
    }

    /// Pins the rules for the files that a tool read or changed. Call it after each tool result.
    ///
    /// It reads only the folders above the touched files, and the opening rules too if a Markdown
    /// file was changed. A rule that the thread already has is left as it is until the next
    /// [`say`](Self::say).
    pub fn follow(&self, thread: &mut Thread, touches: &[Touch]) -> Vec<Diagnostic> {
        let paths = self.paths(touches);
        if paths.is_empty() {
            return Vec::new();
        }
        let may_be_rule = |path: &str| [".md", ".mdc"].iter().any(|it| path::has_suffix(path, it));
        let is_stale = touches.iter().any(|it| it.kind != TouchKind::Read && may_be_rule(&it.path));
        let kept = self.scan.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let scan = kept.filter(|_| !is_stale).unwrap_or_else(|| self.rescan());
        distinct(pins::follow(self, &scan, thread, &paths))
    }

    /// Takes the text of deleted memories out of the thread's next request. [`say`](Self::say)
    /// does this too, so call it only when a stored thread goes on without a new message.
    ///
    /// If there was any, the start of the request changes and the provider's cache is lost.
    pub fn forget_deleted_memories(&self, thread: &mut Thread) {
        pins::forget_deleted(self, thread);
    }

    /// The tools to offer: `skill` if there is a skill, and `remember` if there are memories.
    pub fn tools(&self) -> Vec<Arc<dyn Tool>> {
        let mut tools: Vec<Arc<dyn Tool>> = Vec::new();
        if self.skills().items.iter().any(|skill| skill.is_offered) {
            tools.push(Arc::new(skill::tool(self)));
        }
        if let Some(memories) = self.memories() {
            tools.push(Arc::new(memories::tool(memories, &self.wording)));
        }
        tools
    }

    pub(crate) fn rescan(&self) -> Arc<Scan> {
        let scan = Arc::new(Scan::opening(self));
        *self.scan.lock().unwrap_or_else(PoisonError::into_inner) = Some(scan.clone());
        scan
    }
}
