//! Repository hosts for the librarian.

#[cfg(feature = "bitbucket")]
mod bitbucket;
#[cfg(feature = "github")]
mod github;
#[cfg(any(feature = "bitbucket", feature = "github"))]
mod hosted;
#[cfg(feature = "git")]
mod local;

#[cfg(feature = "bitbucket")]
pub use bitbucket::Bitbucket;
use ctxkit_subagents::{RepoError, RepoPath};
#[cfg(feature = "github")]
pub use github::GitHub;
#[cfg(feature = "git")]
pub use local::LocalGit;

const MATCHES_PER_PAGE: usize = 25;
const ENTRIES_PER_PAGE: usize = 200;

/// The parts of a path. A URL or git would take `.` and `..` as steps, so they are refused.
fn parts(path: &RepoPath) -> Result<Vec<&str>, RepoError> {
    let parts: Vec<_> = path.path.split('/').filter(|part| !part.is_empty()).collect();
    if parts.iter().any(|part| matches!(*part, "." | "..")) || path.path.contains(char::is_control)
    {
        let advice = "give a path from the root, with no `.`, `..` or control character";
        return Err(RepoError::Invalid(format!("{path}: {advice}")));
    }
    Ok(parts)
}

/// The path of `name` in `folder`.
fn child(folder: &RepoPath, name: &str) -> String {
    format!("{}/{name}", folder.path).trim_start_matches('/').to_owned()
}

/// Every cursor is the number of items that came before.
fn offset(cursor: Option<&str>) -> Result<usize, RepoError> {
    let invalid = |_| RepoError::Invalid("the cursor is not one that this host gave".into());
    Ok(cursor.map_or(Ok(0), str::parse::<u32>).map_err(invalid)? as usize)
}

/// One page of a list that is known in full.
#[cfg(any(feature = "git", feature = "github"))]
fn page<T>(
    items: impl IntoIterator<Item = T>,
    offset: usize,
    len: usize,
) -> ctxkit_subagents::Page<T> {
    let mut rest = items.into_iter().skip(offset);
    let items: Vec<_> = rest.by_ref().take(len).collect();
    ctxkit_subagents::Page::new(items, rest.next().map(|_| (offset + len).to_string()))
}

fn text(file: &RepoPath, bytes: &[u8]) -> Result<String, RepoError> {
    let text = ctxkit_core::internal::decode(bytes);
    Ok(text.map_err(|cause| RepoError::Invalid(format!("{file}: {cause}")))?.into_owned())
}

fn not_a_folder(path: &RepoPath) -> RepoError {
    RepoError::Invalid(format!("{path} is not a folder: read it"))
}

#[cfg(any(feature = "git", feature = "github"))]
fn not_a_file(path: &RepoPath) -> RepoError {
    RepoError::Invalid(format!("{path} is not a file: list it"))
}
