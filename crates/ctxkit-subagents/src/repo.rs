use std::{fmt, sync::Arc, time::Duration};

use ctxkit_core::async_trait;

/// A place that holds repositories, such as GitHub, Bitbucket or a folder on disk.
///
/// Every argument comes from a model. An implementation treats it as text: it never lets it
/// change the host that is asked, or become an option of a command.
///
/// A `cursor` is `None` for the first page, and then the [`next`](Page::next) of the page before.
///
/// ```
/// use ctxkit_core::{Tool, async_trait};
/// use ctxkit_subagents::{Librarian, Page, RepoEntry, RepoError, RepoHost, RepoMatch, RepoPath};
///
/// const FAQ: &str = "Deploys run on Tuesdays.\nRollbacks need no approval.";
///
/// struct Wiki;
///
/// #[async_trait]
/// impl RepoHost for Wiki {
///     fn description(&self) -> String {
///         "The team's wiki, as one repository named `wiki`. A query is an exact phrase.".into()
///     }
///
///     async fn search(
///         &self,
///         query: &str,
///         _repo: Option<&str>,
///         _cursor: Option<&str>,
///     ) -> Result<Page<RepoMatch>, RepoError> {
///         let file = RepoPath::new("wiki", "faq.md");
///         let found = (1..).zip(FAQ.lines()).filter(|(_, text)| text.contains(query));
///         let found = found.map(|(line, text)| RepoMatch::new(file.clone(), Some(line), text));
///         Ok(Page::new(found, None))
///     }
///
///     async fn list(&self, _: &RepoPath, _: Option<&str>) -> Result<Page<RepoEntry>, RepoError> {
///         Ok(Page::new([RepoEntry::file("faq.md")], None))
///     }
///
///     async fn read(&self, file: &RepoPath) -> Result<String, RepoError> {
///         match &*file.path {
///             "faq.md" => Ok(FAQ.into()),
///             other => Err(RepoError::NotFound(other.into())),
///         }
///     }
/// }
///
/// // Give this tool to an agent.
/// let librarian = Librarian::new(Wiki);
/// assert_eq!(&*librarian.spec().name, "librarian");
/// ```
#[async_trait]
pub trait RepoHost: Send + Sync {
    /// What a model must know to use this host: what it is, how its repositories are named and
    /// what a query may hold.
    fn description(&self) -> String;

    /// Searches the text of the files in one repository, or in all.
    async fn search(
        &self,
        query: &str,
        repo: Option<&str>,
        cursor: Option<&str>,
    ) -> Result<Page<RepoMatch>, RepoError>;

    /// Lists what a folder holds.
    async fn list(
        &self,
        folder: &RepoPath,
        cursor: Option<&str>,
    ) -> Result<Page<RepoEntry>, RepoError>;

    /// Reads a whole file.
    async fn read(&self, file: &RepoPath) -> Result<String, RepoError>;
}

#[async_trait]
impl<T: RepoHost + ?Sized> RepoHost for Arc<T> {
    fn description(&self) -> String {
        (**self).description()
    }

    async fn search(
        &self,
        query: &str,
        repo: Option<&str>,
        cursor: Option<&str>,
    ) -> Result<Page<RepoMatch>, RepoError> {
        (**self).search(query, repo, cursor).await
    }

    async fn list(
        &self,
        folder: &RepoPath,
        cursor: Option<&str>,
    ) -> Result<Page<RepoEntry>, RepoError> {
        (**self).list(folder, cursor).await
    }

    async fn read(&self, file: &RepoPath) -> Result<String, RepoError> {
        (**self).read(file).await
    }
}

impl fmt::Debug for dyn RepoHost + '_ {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("RepoHost")
    }
}

/// A file or folder in a repository.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RepoPath {
    /// The repository, as its host names it: `owner/name`, for one.
    pub repo: String,
    /// The path from the repository's root, with `/` between its parts. The root's is empty.
    pub path: String,
    /// A branch, tag or commit. By default, the repository's default branch.
    pub revision: Option<String>,
}

impl RepoPath {
    /// A path on the default branch. Slashes around it are dropped.
    pub fn new(repo: impl Into<String>, path: impl AsRef<str>) -> Self {
        Self { repo: repo.into(), path: path.as_ref().trim_matches('/').into(), revision: None }
    }

    /// Sets [`revision`](Self::revision).
    #[must_use]
    pub fn with_revision(self, revision: impl Into<String>) -> Self {
        Self { revision: Some(revision.into()), ..self }
    }
}

impl fmt::Display for RepoPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.revision {
            Some(revision) => write!(f, "{}@{revision}:{}", self.repo, self.path),
            None => write!(f, "{}:{}", self.repo, self.path),
        }
    }
}

/// One page of a longer list.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Page<T> {
    /// What is on this page.
    pub items: Vec<T>,
    /// The cursor of the next page, if there is one. A model reads and repeats it, so it is short:
    /// a page number or an offset, not a URL.
    pub next: Option<String>,
    /// Whether the host left out items that no page will give, because of a limit of its own.
    pub is_partial: bool,
    /// What a model must know to read this page rightly, such as what a search does not cover.
    pub note: Option<String>,
}

impl<T> Page<T> {
    /// A page, with the cursor of the next.
    pub fn new(items: impl IntoIterator<Item = T>, next: Option<String>) -> Self {
        Self { items: items.into_iter().collect(), next, is_partial: false, note: None }
    }

    /// Sets [`is_partial`](Self::is_partial).
    #[must_use]
    pub fn with_partial(self, is_partial: bool) -> Self {
        Self { is_partial, ..self }
    }

    /// Sets [`note`](Self::note).
    #[must_use]
    pub fn with_note(self, note: impl Into<String>) -> Self {
        Self { note: Some(note.into()), ..self }
    }
}

/// Text that a search found.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RepoMatch {
    /// The file that has it.
    pub file: RepoPath,
    /// The line where `text` starts, from 1, if the host says.
    pub line: Option<usize>,
    /// The text, with what is around it.
    pub text: String,
}

impl RepoMatch {
    /// A match in `file`.
    pub fn new(file: RepoPath, line: Option<usize>, text: impl Into<String>) -> Self {
        Self { file, line, text: text.into() }
    }
}

/// A file or folder in a listing.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RepoEntry {
    /// The path from the repository's root.
    pub path: String,
    /// Whether it can be listed.
    pub is_folder: bool,
}

impl RepoEntry {
    /// A file, or anything else that is no folder.
    pub fn file(path: impl Into<String>) -> Self {
        Self { path: path.into(), is_folder: false }
    }

    /// A folder.
    pub fn folder(path: impl Into<String>) -> Self {
        Self { path: path.into(), is_folder: true }
    }
}

/// Why a [`RepoHost`] gave no answer. No message holds a token.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RepoError {
    /// The token is missing, wrong or not allowed this. Asking again will not help.
    #[error("the repository host refused access: {0}")]
    Refused(String),
    /// There is no such repository, revision or path, or the token cannot see it.
    #[error("not found: {0}")]
    NotFound(String),
    /// Too many requests. The same one may succeed later.
    #[error("the repository host's rate limit was reached{}", wait(*retry_after))]
    RateLimited {
        /// How long the host asked to wait.
        retry_after: Option<Duration>,
    },
    /// The query, name or cursor is malformed, or the file is a folder, not text or too large.
    #[error("{0}")]
    Invalid(String),
    /// No connection, a timeout or a fault of the host. The same request may succeed later.
    #[error("the repository host is unavailable: {0}")]
    Unavailable(String),
}

fn wait(retry_after: Option<Duration>) -> String {
    retry_after.map(|wait| format!("; try again in {} s", wait.as_secs())).unwrap_or_default()
}
