//! Adds the host's pins and a workspace's guidance to a mirror.

use ctxkit_assemble::Diagnostic;
use ctxkit_thread::{EntryId, EntryKind};

use super::{ManageSettings, mirror::Mirror};

/// Pins whatever is new since the entry `first_new`, at the end of the history.
pub(super) fn add(
    mirror: &mut Mirror,
    settings: &ManageSettings,
    first_new: Option<EntryId>,
) -> Vec<Diagnostic> {
    let Mirror { thread, importer, .. } = mirror;
    let last = thread.view().items().last().map(|item| item.id());
    for pin in settings.pins.iter() {
        thread.pin(pin.clone());
    }
    let mut diagnostics = Vec::new();
    if let (Some(workspace), Some(first_new)) = (&settings.workspace, first_new) {
        let workspace = workspace.clone().within(thread.view().limits());
        let new: Vec<_> = thread.history().take_while(|entry| entry.id >= first_new).collect();
        if new.iter().any(|entry| entry.kind == EntryKind::Message) {
            diagnostics = workspace.refresh(thread);
        }
        let touched: Vec<_> = new.into_iter().rev().flat_map(|entry| entry.touched).collect();
        diagnostics.extend(workspace.follow(thread, &touched));
    }
    let (view, items) = (thread.view(), thread.view().items());
    for pin in &items[items.partition_point(|item| Some(item.id()) <= last)..] {
        importer.adopt(view, pin);
    }
    diagnostics
}
