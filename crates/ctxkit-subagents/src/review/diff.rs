//! A unified diff, as the files that it changes and as text for a model.

use std::io::Read as _;

use ctxkit_assemble::Workspace;
use ctxkit_compact::internal::head;
use ctxkit_core::{Estimate, TokenCounter as _, Tokens, quote};
use diffy::{
    Hunk, Line,
    patch_set::{FileOperation, FilePatch, ParseOptions, PatchSet},
};

use super::tidy::tidy;

const MAX_BYTES: usize = 32 * 1024 * 1024;
/// As in git, a NUL within so many bytes of the start marks a binary file.
const SNIFFED_BYTES: u64 = 8_000;
/// How many children one check may take.
pub(super) const MAX_PARTS: usize = 50;
/// What git puts before paths, by default and with `diff.mnemonicPrefix`.
const PREFIXES: [&str; 6] = ["a", "b", "c", "i", "o", "w"];

/// Text that cannot be reviewed as a diff.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot read the diff: {0}")]
pub struct InvalidDiff(String);

/// The change to one file.
pub(super) struct FileDiff {
    path: String,
    /// The path that it had, if that is gone.
    renamed: Option<String>,
    /// What happened to the file as a whole.
    change: String,
    hunks: String,
    is_binary: bool,
    is_deleted: bool,
}

impl FileDiff {
    pub(super) fn paths(&self) -> impl Iterator<Item = &str> {
        std::iter::once(&*self.path).chain(self.renamed.as_deref())
    }

    /// Its path, if the diff calls it binary and so shows nothing of it, though it is text. Git does
    /// that to a file with the attribute `-diff`.
    pub(super) fn hidden(&self, workspace: &Workspace) -> Option<&str> {
        let file = self.is_binary.then(|| workspace.files().open(&self.path))?.ok()?;
        let mut start = Vec::new();
        file.take(SNIFFED_BYTES).read_to_end(&mut start).ok()?;
        let is_text = !start.is_empty() && !start.contains(&0) && is_utf8_so_far(&start);
        is_text.then_some(&self.path)
    }

    fn new(patch: &FilePatch<'_, str>, workspace: &Workspace) -> Result<Self, InvalidDiff> {
        let inside = |path: &str| {
            let outside = || InvalidDiff(format!("{path} is outside the workspace"));
            workspace.relative(path).ok_or_else(outside)
        };
        let (path, renamed, mut change) = match patch.operation() {
            FileOperation::Create(path) => (unprefixed(path, workspace), None, "created".into()),
            FileOperation::Delete(path) => (unprefixed(path, workspace), None, "deleted".into()),
            FileOperation::Modify { original, modified } => {
                let path = match (original.split_once('/'), modified.split_once('/')) {
                    _ if original == modified => modified,
                    (Some((_, old)), Some((_, new))) if old == new => new,
                    _ => unprefixed(modified, workspace),
                };
                (path, None, "changed".to_owned())
            }
            FileOperation::Rename { from, to } => {
                (&**to, Some(inside(from)?), format!("renamed from {from}"))
            }
            FileOperation::Copy { from, to } => (&**to, None, format!("copied from {from}")),
        };
        if let (Some(old), Some(new)) = (patch.old_mode(), patch.new_mode()) {
            change += &format!(", mode from {old:?} to {new:?}").to_lowercase();
        }
        let is_binary = patch.patch().is_binary();
        if is_binary {
            change += ", binary";
        }
        let hunks = hunks(patch).iter().map(numbered).collect();
        let is_deleted = matches!(patch.operation(), FileOperation::Delete(_));
        Ok(Self { path: inside(path)?, renamed, change, hunks, is_binary, is_deleted })
    }

    fn quote(&self, hunks: &str) -> String {
        quote("diff", &[("path", &self.path), ("change", &self.change)], hunks)
    }
}

pub(super) fn parse(diff: &str, workspace: &Workspace) -> Result<Vec<FileDiff>, InvalidDiff> {
    if diff.len() > MAX_BYTES {
        return Err(InvalidDiff(format!("it is over {} MiB", MAX_BYTES >> 20)));
    }
    let diff = tidy(diff);
    if diff.trim().is_empty() {
        return Ok(Vec::new());
    }
    let starting = |start: &'static str| diff.lines().filter(move |line| line.starts_with(start));
    if starting("@@@ -").next().is_some() {
        return Err(InvalidDiff(
            "it is the combined diff of a merge; diff against one parent".into(),
        ));
    }
    let is_git = starting("diff --git ").next().is_some();
    let options = if is_git { ParseOptions::gitdiff() } else { ParseOptions::unidiff() };
    let (mut files, mut read) = (Vec::<FileDiff>::new(), 0);
    for patch in PatchSet::parse(&diff, options) {
        let patch = patch.map_err(|error| match files.last() {
            Some(last) => InvalidDiff(format!("after {}: {error}", last.path)),
            None => InvalidDiff(error.to_string()),
        })?;
        read += hunks(&patch).len();
        files.push(FileDiff::new(&patch, workspace)?);
    }
    // The parser passes over what it does not know, and no change may go unreviewed.
    match starting("@@ -").count() {
        all if all == read => from_folder(files, workspace),
        all => Err(InvalidDiff(format!("only {read} of its {all} hunks follow a file's header"))),
    }
}

/// Even in a subfolder, `git diff` gives paths from the repository's root. If this diff has such
/// paths, they are made to start at the workspace's folder, as all others do.
fn from_folder(
    mut files: Vec<FileDiff>,
    workspace: &Workspace,
) -> Result<Vec<FileDiff>, InvalidDiff> {
    let Some(root) = workspace.root().filter(|root| Some(*root) != workspace.files().root()) else {
        return Ok(files);
    };
    let moved = |path: &str| workspace.relative(&root.join(path).to_string_lossy());
    let starts_at_root = |FileDiff { path, is_deleted, .. }: &FileDiff| {
        workspace.files().metadata(path).is_err()
            && (moved(path).is_some() || !is_deleted && root.join(path).exists())
    };
    if files.iter().any(starts_at_root) {
        for file in &mut files {
            file.path = moved(&file.path).ok_or_else(|| {
                let advice = "review from the repository's root, or use `git diff --relative`";
                InvalidDiff(format!("{} is outside the workspace: {advice}", file.path))
            })?;
            file.renamed = file.renamed.as_deref().and_then(moved);
        }
    }
    Ok(files)
}

/// `start` may end inside a character.
fn is_utf8_so_far(start: &[u8]) -> bool {
    std::str::from_utf8(start).err().is_none_or(|error| error.error_len().is_none())
}

fn hunks<'a>(patch: &'a FilePatch<'a, str>) -> &'a [Hunk<'a, str>] {
    patch.patch().as_text().map_or(&[], |text| text.hunks())
}

/// Drops git's prefix, unless the workspace has a folder of that name with this file in it.
fn unprefixed<'a>(path: &'a str, workspace: &Workspace) -> &'a str {
    let exists =
        || workspace.relative(path).is_some_and(|it| workspace.files().metadata(&it).is_ok());
    match path.split_once('/') {
        Some((prefix, rest)) if PREFIXES.contains(&prefix) && !exists() => rest,
        _ => path,
    }
}

/// A hunk with the numbers that its lines have in the new file. Models miscount without them.
fn numbered(hunk: &Hunk<'_, str>) -> String {
    let mut text =
        format!("@@ {}", hunk.function_context().unwrap_or_default()).trim_end().to_owned();
    let mut number = hunk.new_range().start();
    for line in hunk.lines() {
        let (mark, line) = match line {
            Line::Context(line) => (format!("{number}  "), line),
            Line::Insert(line) => (format!("{number} +"), line),
            Line::Delete(line) => ("-".to_owned(), line),
        };
        number = number.saturating_add(usize::from(mark != "-"));
        text.extend(["\n", &mark, line.trim_end_matches('\n')]);
    }
    text + "\n"
}

/// As much of a diff as one child reviews.
pub(super) struct Part<'a> {
    pub(super) text: String,
    pub(super) paths: Vec<&'a str>,
}

/// The files as texts of about `room` at most, unless that takes over [`MAX_PARTS`].
pub(super) fn parts<'a>(
    files: impl Iterator<Item = &'a FileDiff>,
    room: Tokens,
) -> Option<Vec<Part<'a>>> {
    let (mut parts, mut left) = (Vec::<Part<'_>>::new(), Tokens::ZERO);
    for file in files {
        let (mut rest, own_room) = (&*file.hunks, room - Estimate.text(&file.quote("")));
        loop {
            let piece = head(rest, own_room, &Estimate);
            let quoted = file.quote(piece);
            let size = Estimate.text(&quoted);
            match parts.last_mut() {
                Some(last) if size <= left => {
                    last.text.extend(["\n", &quoted]);
                    last.paths.extend(file.paths());
                }
                _ => {
                    parts.push(Part { text: quoted, paths: file.paths().collect() });
                    left = room;
                }
            }
            (left, rest) = (left - size, &rest[piece.len()..]);
            if parts.len() > MAX_PARTS || piece.is_empty() && !rest.is_empty() {
                return None;
            } else if rest.trim().is_empty() {
                break;
            }
        }
    }
    Some(parts)
}
