use ctxkit_assemble::{Attachment, Draft, FileKind, Workspace};
use ctxkit_core::{Model, Pin, Spending, Usage};
use ctxkit_thread::{Origin, Thread, ThreadId};

const MAX_FILES: usize = 20;

/// The first message of a new thread, not yet sent. Show it to the user, who may change any of it.
///
/// It converts into the [`Draft`] that a workspace or a conversation says, with its files attached.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HandoffDraft {
    /// The old thread.
    pub from: ThreadId,
    /// What the new thread is for, and its title.
    pub goal: String,
    /// A line that points to the old thread, what the second model wrote, and the goal word for word.
    pub message: String,
    /// The files to attach, from the workspace's root.
    pub files: Vec<String>,
    /// The skills that the old thread had loaded, with the definitions of their tools.
    pub skills: Vec<Pin>,
    /// Whether the user should move to the new thread. Only a tool's call makes it false.
    pub follow: bool,
    /// What drafting it spent.
    pub usage: Usage,
    /// The same by model, and in money.
    pub spending: Spending,
}

impl HandoffDraft {
    /// The new thread, with its origin, its title and the skills. It has no message yet, so that it
    /// can get its preamble before the draft is said.
    pub fn new_thread(&self, model: impl Into<Model>) -> Thread {
        let mut thread = Thread::builder(model).origin(Origin::Handoff(self.from.clone())).build();
        thread.set_title(&self.goal);
        for skill in &self.skills {
            thread.pin(skill.clone());
        }
        thread
    }
}

impl From<HandoffDraft> for Draft {
    fn from(HandoffDraft { message, files, .. }: HandoffDraft) -> Self {
        files.into_iter().map(Attachment::file).fold(message.into(), Self::attach)
    }
}

/// Splits an answer into its text, and those files of its last list that `confirm` knows.
pub(super) fn parse(
    answer: &str,
    confirm: impl Fn(&str) -> Option<String>,
) -> (String, Vec<String>) {
    let lines: Vec<&str> = answer.lines().collect();
    let heading =
        lines.iter().enumerate().rev().find_map(|(at, it)| Some((at, after_heading(it)?)));
    let Some((at, inline)) = heading else { return (answer.trim().into(), Vec::new()) };

    let known = |item: &str| confirm(bare(item.trim())).or_else(|| confirm(first_path(item)));
    let (mut text, mut files) = (lines[..at].to_vec(), Vec::new());
    for line in std::iter::once(inline).chain(lines[at + 1..].iter().copied()) {
        let item = line.trim_start_matches(|c: char| c.is_ascii_digit());
        let item = item.strip_prefix(". ").unwrap_or(line);
        let item = item.trim().trim_start_matches(['-', '*', '•']).trim();
        let found: Vec<_> = match confirm(bare(item)) {
            Some(whole) => vec![whole],
            None => item.split(',').filter_map(known).collect(),
        };
        // A sentence after the list is part of the message. A path that is not known is not.
        if found.is_empty() && item.contains(' ') && !first_path(item).contains(['/', '.']) {
            text.push(line);
        }
        for path in found {
            if files.len() < MAX_FILES && !files.contains(&path) {
                files.push(path);
            }
        }
    }
    (text.join("\n").trim().into(), files)
}

/// What follows `Files:`, `**Relevant files**` or `## Files` on a line that starts so.
fn after_heading(line: &str) -> Option<&str> {
    let (heading, rest) = line.split_once(':').unwrap_or((line, ""));
    let heading = heading.trim_matches(|c: char| c.is_whitespace() || "#*_".contains(c));
    ["files", "relevant files"].iter().any(|it| heading.eq_ignore_ascii_case(it)).then_some(rest)
}

/// The path that an item of a list starts with, whatever is said of it afterwards.
fn first_path(item: &str) -> &str {
    let in_backticks = item.trim().strip_prefix('`').and_then(|rest| rest.split('`').next());
    bare(in_backticks.or_else(|| item.split_whitespace().next()).unwrap_or_default())
}

fn bare(path: &str) -> &str {
    let path = path.split_once(':').filter(|(drive, _)| drive.len() > 1).map_or(path, |it| it.0);
    path.trim_start_matches(['`', '*', '"', '@']).trim_end_matches(['`', '*', '"', '.', ','])
}

/// The path from the root, if `path` is a file of the workspace.
pub(super) fn existing(workspace: &Workspace, path: &str) -> Option<String> {
    let path = workspace.relative(path)?;
    (workspace.files().metadata(&path).ok()?.kind == FileKind::File).then_some(path)
}
