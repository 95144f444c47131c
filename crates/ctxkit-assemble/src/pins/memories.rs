//! The pin that shows the memories.

use std::collections::BTreeSet;

use ctxkit_core::{Pin, PinKind, internal::fill_inline, quote};
use ctxkit_thread::{Change, Thread};

use super::{MEMORIES, withdrawal};
use crate::{Diagnostic, Memory, Workspace, budget};

const TAG: &str = "memories";

/// The memories could not be read.
pub(super) struct Unreadable;

/// The newest memories that fit their budget, if there are any.
pub(super) fn pin(
    workspace: &Workspace,
    problems: &mut Vec<Diagnostic>,
) -> Result<Option<Pin>, Unreadable> {
    let Some(store) = workspace.memories() else { return Ok(None) };
    let name = store.path().map_or("memories".into(), |path| path.to_string_lossy());
    let mut report = |cause: String| problems.push(Diagnostic::new(&name, cause));
    let memories = store.list().map_err(|error| {
        report(error.to_string());
        Unreadable
    })?;
    let Some(newest) = memories.last() else { return Ok(None) };
    let (wording, budget) = (&workspace.wording, workspace.settings.memories_budget);
    let lines: Vec<_> = memories.iter().map(Memory::line).collect();
    // The newest may correct the others, so it is the last to go. Alone, it is cut to fit.
    let left_out = lines.len() - budget::lines_within(lines.iter().rev(), budget).max(1);
    let whole = lines[left_out..].join("\n");
    let shown =
        if left_out + 1 == lines.len() { budget::first_lines(&whole, budget) } else { &whole };
    let mut text = format!("{}\n{}", wording.memories, quote(TAG, &[], shown));
    if shown.len() < whole.len() {
        text.extend(["\n", &fill_inline(&wording.memory_cut, &[("id", &newest.id)])]);
        report(format!("memory {} is cut: the budget is {budget} tokens", newest.id));
    }
    if left_out > 0 {
        text.extend(["\n", &fill_inline(&wording.memories_left_out, &[("count", &left_out)])]);
        report(format!("the {left_out} oldest are left out: the budget is {budget} tokens"));
    }
    Ok(Some(Pin::new(PinKind::Memory, MEMORIES, text)))
}

/// Takes every version of the pin that shows a deleted memory out of the thread's view.
///
/// Other guidance is only superseded, which keeps the provider's cache. But a user who deletes a
/// memory wants its text sent no more, so here the start of the request has to change.
pub(crate) fn forget_deleted(workspace: &Workspace, thread: &mut Thread) {
    let Some(Ok(memories)) = workspace.memories().map(|store| store.list()) else { return };
    let all = quote(TAG, &[], &memories.iter().map(Memory::line).collect::<Vec<_>>().join("\n"));
    let kept: BTreeSet<&str> = lines_in(&all).collect();
    let shows_deleted =
        |pin: &&Pin| &*pin.key == MEMORIES && !lines_in(&pin.text).all(|it| is_kept(&kept, it));
    let view = thread.view();
    let opening = view.preamble().pins.iter().find(shows_deleted);
    let later: Vec<_> = (view.items().iter())
        .filter_map(|item| Some((item.id(), item.pin().filter(shows_deleted)?)))
        .collect();
    let Some(outdated) = opening.or(later.first().map(|(_, pin)| *pin)) else { return };
    let withdrawn = withdrawal(outdated, &workspace.wording);
    let is_in_preamble = opening.is_some();
    let drops: Vec<_> = later.iter().map(|(id, _)| Change::Drop(*id)).collect();
    let Ok(current) = pin(workspace, &mut Vec::new()) else { return };
    thread.pin(current.unwrap_or(withdrawn));

    let removed = if is_in_preamble {
        // Setting the preamble also drops every superseded version that follows it.
        let mut preamble = thread.view().preamble().clone();
        let newest = |pin: &Pin| thread.view().pin(&pin.key).cloned();
        preamble.pins = preamble.pins.iter().filter_map(newest).collect();
        thread.set_preamble(preamble)
    } else {
        thread.change(drops)
    };
    if let Err(error) = removed {
        tracing::warn!(%error, "a deleted memory could not be taken out of the thread");
    }
}

/// A line that was cut, or that an earlier release wrote, is only the start of today's line.
fn is_kept<'a>(kept: &BTreeSet<&'a str>, line: &'a str) -> bool {
    kept.range(line..).next().is_some_and(|whole| whole.starts_with(line))
}

/// The lines inside the wrapper, which no memory can close or forge.
fn lines_in(text: &str) -> impl Iterator<Item = &str> {
    let is_tag =
        |line: &str, open| line.strip_prefix(open).and_then(|it| it.strip_suffix('>')) == Some(TAG);
    let inside = text.lines().skip_while(move |line| !is_tag(line, "<")).skip(1);
    inside.take_while(move |line| !is_tag(line, "</")).filter(|line| !line.is_empty())
}
