use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    path::{Component, Path, PathBuf},
    sync::Arc,
};

use ctxkit_core::{async_trait, internal::fill};
use ctxkit_subagents::{Page, RepoEntry, RepoError, RepoHost, RepoMatch, RepoPath};

use super::{
    ENTRIES_PER_PAGE, MATCHES_PER_PAGE, child, not_a_file, not_a_folder, offset, page, parts, text,
};
use crate::{
    ToolWording,
    git::{Git, MAX_OUTPUT_BYTES, Printed},
};

const MAX_MATCH_BYTES: usize = 400;

/// Git repositories on this machine, read through the `git` program. It needs a Tokio runtime.
///
/// Only what is committed is seen, so a bare repository serves as well. A model can reach the
/// repositories that are named here, and no others.
///
/// ```
/// let host = ctxkit_tools::LocalGit::new("billing", "../billing").with_repo("auth", "../auth.git");
/// ```
#[derive(Clone, Debug)]
pub struct LocalGit {
    repos: BTreeMap<String, PathBuf>,
    description: Arc<str>,
}

impl LocalGit {
    /// The repository whose top folder is `path`, which a model knows as `name`.
    pub fn new(name: impl Into<String>, path: impl Into<PathBuf>) -> Self {
        let description = ToolWording::default().local_git;
        Self { repos: BTreeMap::new(), description }.with_repo(name, path)
    }

    /// The repositories in these folders, each named for its folder. Folders of the same name get
    /// as much of their path as tells them apart, such as `one/api` and `two/api`.
    ///
    /// # Errors
    ///
    /// If a folder does not exist. The error names it.
    pub fn open(folders: impl IntoIterator<Item = impl AsRef<Path>>) -> io::Result<Self> {
        let resolve = |folder: &Path| {
            let named = |cause: io::Error| {
                io::Error::new(cause.kind(), format!("{}: {cause}", folder.display()))
            };
            folder.canonicalize().map_err(named)
        };
        let folders = folders.into_iter().map(|folder| resolve(folder.as_ref()));
        let folders = folders.collect::<io::Result<BTreeSet<_>>>()?;
        let repos = folders.iter().map(|it| (distinct_name(it, &folders), it.clone())).collect();
        Ok(Self { repos, description: ToolWording::default().local_git })
    }

    /// Adds another, in the place of any that has this name.
    #[must_use]
    pub fn with_repo(mut self, name: impl Into<String>, path: impl Into<PathBuf>) -> Self {
        self.repos.insert(name.into(), path.into());
        self
    }

    /// Replaces what the model reads.
    #[must_use]
    pub fn with_wording(mut self, wording: &ToolWording) -> Self {
        self.description = wording.local_git.clone();
        self
    }

    fn names(&self) -> String {
        self.repos.keys().map(String::as_str).collect::<Vec<_>>().join(", ")
    }

    /// Asks what `name` is. A name goes in on standard input, where it can be no option.
    async fn look_up(&self, path: &RepoPath, name: &str) -> Result<(String, String), RepoError> {
        let printed =
            self.git(&path.repo, &["cat-file", "--batch-check"], &format!("{name}\n")).await?;
        match String::from_utf8_lossy(&printed.bytes).split_whitespace().collect::<Vec<_>>()[..] {
            [id, kind, size] if size.parse::<u64>().is_ok() => Ok((id.into(), kind.into())),
            _ => Err(RepoError::NotFound(path.to_string())),
        }
    }

    /// The id and the type of the object at `path`.
    async fn object(&self, path: &RepoPath) -> Result<(String, String), RepoError> {
        let revision = path.revision.as_deref().unwrap_or("HEAD");
        if revision.is_empty() || revision.contains(|c: char| c == ':' || c.is_control()) {
            return Err(RepoError::Invalid(format!("{revision:?} is no branch, tag or commit")));
        }
        self.look_up(path, &format!("{revision}:{}", parts(path)?.join("/"))).await
    }

    async fn grep(&self, repo: &str, query: &str) -> Result<Printed, RepoError> {
        let (tree, _) = self.object(&RepoPath::new(repo, "")).await?;
        let options = [
            "-FIinz",
            "--no-color",
            "--no-column",
            "--no-textconv",
            "--no-recurse-submodules",
            "-f",
            "-",
        ];
        self.git(repo, &[&["grep"], &options[..], &[&tree, "--"]].concat(), query).await
    }

    async fn git(&self, repo: &str, arguments: &[&str], input: &str) -> Result<Printed, RepoError> {
        let unknown = || RepoError::NotFound(format!("`{repo}`: there are only {}", self.names()));
        let folder = self.repos.get(repo).ok_or_else(unknown)?;
        let ran = async { Git::for_commits(folder)?.run(arguments, input).await }.await;
        ran.map_err(|cause| RepoError::Unavailable(format!("git in `{repo}`: {cause}")))
    }
}

#[async_trait]
impl RepoHost for LocalGit {
    fn description(&self) -> String {
        fill(&self.description, &[("repos", &self.names())])
    }

    async fn search(
        &self,
        query: &str,
        repo: Option<&str>,
        cursor: Option<&str>,
    ) -> Result<Page<RepoMatch>, RepoError> {
        if query.trim().is_empty() || query.contains(['\n', '\r', '\0']) {
            return Err(RepoError::Invalid("a query is one line of text to find".into()));
        }
        let (offset, mut found, mut is_partial) = (offset(cursor)?, Vec::new(), false);
        let all = self.repos.keys().map(String::as_str);
        for name in repo.map_or_else(|| all.collect::<Vec<_>>(), |repo| vec![repo]) {
            let printed = match self.grep(name, query).await {
                // One with no commit yet has nothing to find.
                Err(RepoError::NotFound(_)) if self.repos.contains_key(name) => continue,
                other => other?,
            };
            let wanted = offset + MATCHES_PER_PAGE + 1 - found.len();
            found.extend(matches(name, &String::from_utf8_lossy(&printed.bytes)).take(wanted));
            is_partial |= printed.is_cut;
            if found.len() > offset + MATCHES_PER_PAGE {
                break;
            }
        }
        Ok(page(found, offset, MATCHES_PER_PAGE).with_partial(is_partial))
    }

    async fn list(
        &self,
        folder: &RepoPath,
        cursor: Option<&str>,
    ) -> Result<Page<RepoEntry>, RepoError> {
        let (id, kind) = self.object(folder).await?;
        if kind != "tree" {
            return Err(not_a_folder(folder));
        }
        let printed = self.git(&folder.repo, &["ls-tree", "-z", &id], "").await?;
        let listing = String::from_utf8_lossy(&printed.bytes);
        let entries = listing.split('\0').filter_map(|entry| {
            let (about, name) = entry.split_once('\t')?;
            let path = child(folder, name);
            Some(if about.contains(" tree ") {
                RepoEntry::folder(path)
            } else {
                RepoEntry::file(path)
            })
        });
        Ok(page(entries, offset(cursor)?, ENTRIES_PER_PAGE).with_partial(printed.is_cut))
    }

    async fn read(&self, file: &RepoPath) -> Result<String, RepoError> {
        let (id, kind) = self.object(file).await?;
        if kind != "blob" {
            return Err(not_a_file(file));
        }
        match self.git(&file.repo, &["cat-file", "blob", &id], "").await? {
            Printed { bytes, is_cut: false } => text(file, &bytes),
            _ => Err(RepoError::Invalid(format!("{file} is larger than {MAX_OUTPUT_BYTES} bytes"))),
        }
    }
}

/// Reads the records of `git grep -nz`, which are `TREE:PATH`, NUL, a number, NUL and a line.
fn matches<'a>(repo: &'a str, mut rest: &'a str) -> impl Iterator<Item = RepoMatch> + 'a {
    std::iter::from_fn(move || {
        let (path, after) = rest.split_once(':')?.1.split_once('\0')?;
        let (number, after) = after.split_once('\0')?;
        let (line, after) = after.split_once('\n')?;
        rest = after;
        let line = line[..line.floor_char_boundary(MAX_MATCH_BYTES)].trim_end();
        Some(RepoMatch::new(RepoPath::new(repo, path), number.parse().ok(), line))
    })
}

/// The fewest last parts of `folder` with which none of the other `folders` ends.
fn distinct_name(folder: &Path, folders: &BTreeSet<PathBuf>) -> String {
    let mut parts = Vec::new();
    for part in folder.components().rev().filter(|part| *part != Component::RootDir) {
        parts.insert(0, part.as_os_str().to_string_lossy());
        let ending: PathBuf = parts.iter().map(|part| &**part).collect();
        if folders.iter().all(|other| other == folder || !other.ends_with(&ending)) {
            break;
        }
    }
    parts.join("/")
}
