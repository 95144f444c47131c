//! Making a message of a draft.

mod expand;
mod piece;

use std::collections::HashSet;

use ctxkit_core::{
    Block, Content, Limits, Message, Role, Share, Tokens, Touch, internal::fill_inline,
};
use ctxkit_thread::{Change, PartId, Thread, ThreadId};
use expand::Expansion;
use piece::{Piece, Rendered};

use crate::{
    Attachment, Diagnostic, Draft, Workspace, attachment::Material, path, place::Place, rules::Scan,
};

/// The latest message is never cut later, so what is attached must leave room in the window.
const ATTACHED_SHARE: Share = Share::percent(40);
const MAX_ATTACHMENTS: usize = 100;
/// The tool of `ctxkit-compact` that reads what a thread holds outside its view.
const RECALL: &str = "recall";

pub(crate) struct Composed {
    pub(crate) message: Message,
    pub(crate) touched: Vec<Touch>,
    pub(crate) labels: Vec<String>,
    pub(crate) threads: Vec<ThreadId>,
    pub(crate) diagnostics: Vec<Diagnostic>,
}

/// `keep` is given the whole of each text that is cut, and answers with an id to recall it by.
pub(crate) fn compose(
    workspace: &Workspace,
    scan: &Scan,
    draft: Draft,
    limits: Limits,
    mut keep: impl FnMut(&str) -> Option<PartId>,
) -> Composed {
    let Draft { mut blocks, mut attachments, editor } = draft;
    let wording = &*workspace.wording;
    let mut expansion = Expansion::new(workspace, scan, &editor);
    blocks.iter().filter_map(Block::as_text).for_each(|text| expansion.read(text));
    let Expansion { materials, rules, threads, mut diagnostics, .. } = expansion;
    attachments.extend(editor.selection.clone().map(Attachment::selection));
    attachments.extend(materials.into_iter().map(Attachment));

    let mut seen = HashSet::new();
    let (mut pieces, mut labels, mut touched) = (Vec::new(), Vec::new(), Vec::new());
    for Attachment(material) in &mut attachments {
        if let Material::Path { path, .. } = material
            && let Some(place) = workspace.locate(path)
        {
            *path = path::from(&workspace.folder.path, &place.as_spelled().path);
        }
    }
    for attachment in attachments.iter().filter(|attachment| seen.insert(&attachment.0)) {
        let label = attachment.label();
        if labels.len() == MAX_ATTACHMENTS {
            let cause = format!("skipped: a message has at most {MAX_ATTACHMENTS} attachments");
            diagnostics.push(Diagnostic::new(label, cause));
            continue;
        }
        match Piece::of(workspace, &attachment.0) {
            Ok(piece) => {
                if let (true, [touch]) = (piece.is_note(), &*piece.touched) {
                    diagnostics.push(Diagnostic::new(
                        &touch.path,
                        "a binary file: its content is left out",
                    ));
                }
                touched.extend(piece.touched.iter().cloned());
                pieces.push((piece, attachment));
                labels.push(label);
            }
            Err(diagnostic) => {
                let Diagnostic { path, message, .. } = &diagnostic;
                let note = fill_inline(&wording.unreadable, &[("path", path), ("cause", message)]);
                pieces.push((Piece::note(note), attachment));
                diagnostics.push(diagnostic);
            }
        }
    }

    let room = limits.hard_limit() * ATTACHED_SHARE;
    let sizes = pieces.iter().map(|(piece, _)| piece.tokens());
    let each = fair_share(sizes.chain(rules.iter().map(|_| room)), room);
    for (piece, attachment) in pieces {
        let Rendered { content, cut } = piece.render(each, wording);
        blocks.extend(content.into_iter().map(|content| match content {
            Content::Image(image) => image.into(),
            text => Block::text(text.as_text().unwrap_or_default()),
        }));
        let Some(shown) = cut else { continue };
        let cause = format!("too long to attach whole: the model is shown {shown}");
        diagnostics.push(Diagnostic::new(attachment.label(), cause));
        // In the same block, the note stays with its attachment when a message is edited.
        if let Some(id) = attachment.0.text().and_then(&mut keep)
            && let Some(Block::Text(text)) = blocks.last_mut()
        {
            *text = format!("{text}\n{}", fill_inline(&wording.recall, &[("id", &id)])).into();
        }
    }
    for rule in rules {
        blocks.push(rule.render("", each, wording).0.into());
        labels.push(path::name(&rule.place.path).to_owned());
    }
    blocks.extend(threads.iter().map(|id| fill_inline(&wording.thread, &[("id", id)]).into()));
    if let Some(path) = &editor.open_file {
        let path = workspace.relative(path).unwrap_or_else(|| path.clone());
        blocks.push(fill_inline(&wording.open_file, &[("path", &path)]).into());
    }
    Composed { message: Message::new(Role::User, blocks), touched, labels, threads, diagnostics }
}

/// Logs `text` outside the thread's view, if the model has a tool to read it there.
pub(crate) fn keep(thread: &mut Thread, text: &str) -> Option<PartId> {
    thread.view().preamble().tools.iter().find(|tool| &*tool.name == RECALL)?;
    let id = thread.note(text);
    thread.change([Change::Drop(id)]).ok()?;
    Some(id.part(0))
}

/// A file that comes with a skill, from `line` on.
pub(crate) fn page(
    workspace: &Workspace,
    place: &Place,
    line: usize,
) -> Result<Vec<Content>, Diagnostic> {
    let lines = (line > 1).then_some(line..=usize::MAX);
    let piece = Piece::read(place, lines, &workspace.wording)?.unmarked();
    Ok(piece.render(workspace.settings.skill_budget, &workspace.wording).content)
}

/// The most that each may take of `room`, if the small ones leave the rest to the large.
fn fair_share(sizes: impl Iterator<Item = Tokens>, mut room: Tokens) -> Tokens {
    let mut sizes: Vec<_> = sizes.collect();
    sizes.sort();
    for (index, &size) in sizes.iter().enumerate() {
        let share = Tokens::new(room.get() / (sizes.len() - index) as u64);
        if size > share {
            return share;
        }
        room -= size;
    }
    Tokens::MAX
}
