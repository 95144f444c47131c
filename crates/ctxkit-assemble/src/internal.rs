//! What other ctxkit crates need. It may change in any release.

use crate::{
    Diagnostic, FileKind, Workspace,
    walk::{Order, Walk},
};
pub use crate::{
    files::{MAX_CHANGED_BYTES, Source, as_spelled, version, version_of},
    severity::Severity,
};

/// What is at most `depth` levels below `folder` and not ignored, in order of path. `folder` and
/// the paths that are given are as [`Workspace::files`] takes them.
pub fn walk(
    workspace: &Workspace,
    folder: &str,
    depth: usize,
) -> impl Iterator<Item = Result<(String, FileKind), Diagnostic>> + use<> {
    let walk = Walk::new(&workspace.folder_at(folder), Order::Paths).max_depth(depth);
    walk.map(|found| found.map(|entry| (entry.place.to_string(), entry.kind)))
}
