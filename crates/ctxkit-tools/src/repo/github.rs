use std::sync::Arc;

use ctxkit_core::async_trait;
use ctxkit_subagents::{Page, RepoEntry, RepoError, RepoHost, RepoMatch, RepoPath};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderValue, LINK};
use serde::Deserialize;
use serde_json::Value;

use super::{
    ENTRIES_PER_PAGE, MATCHES_PER_PAGE, child,
    hosted::{failure, halves},
    not_a_file, not_a_folder, offset, page, parts, text,
};
use crate::{
    ToolWording,
    api::{Answer, Api, ApiError},
};

/// The most that GitHub gives of one search, and of one folder's contents.
const MAX_ITEMS: usize = 1_000;

/// GitHub or GitHub Enterprise, through the REST API. It needs a Tokio runtime.
///
/// Public repositories can be listed and read without a token. Searching needs one.
///
/// ```
/// let public = ctxkit_tools::GitHub::new().with_token("ghp_secret");
/// let enterprise = ctxkit_tools::GitHub::at("https://github.example.com/api/v3");
/// assert!(!format!("{public:?}").contains("ghp_secret"));
/// ```
#[derive(Debug)]
pub struct GitHub {
    api: Api,
    description: Arc<str>,
    no_match: Arc<str>,
}

#[derive(Deserialize)]
struct Found {
    total_count: usize,
    incomplete_results: bool,
    items: Vec<FoundFile>,
}

#[derive(Deserialize)]
struct FoundFile {
    path: String,
    repository: Repository,
    #[serde(default)]
    text_matches: Vec<Fragment>,
}

#[derive(Deserialize)]
struct Repository {
    full_name: String,
}

#[derive(Deserialize)]
struct Fragment {
    #[serde(default)]
    fragment: String,
}

#[derive(Deserialize)]
struct Contents {
    sha: String,
    entries: Option<Vec<Entry>>,
}

#[derive(Deserialize)]
struct Tree {
    tree: Vec<Entry>,
    truncated: bool,
}

/// An entry of [`Contents`], whose path is from the root, or of a [`Tree`], whose path is a name.
#[derive(Deserialize)]
struct Entry {
    path: String,
    r#type: String,
}

impl GitHub {
    /// github.com, with no token.
    pub fn new() -> Self {
        Self::at("https://api.github.com")
    }

    /// GitHub Enterprise, whose API is at `https://HOST/api/v3`, or in the cloud at
    /// `https://api.SUBDOMAIN.ghe.com`.
    pub fn at(api_url: &str) -> Self {
        let wording = ToolWording::default();
        Self {
            api: Api::new(api_url),
            description: wording.github,
            no_match: wording.github_no_match,
        }
    }

    /// Sends `token` to this host, and to no other.
    #[must_use]
    pub fn with_token(mut self, token: &str) -> Self {
        self.api.set_token(token);
        self
    }

    /// Replaces what the model reads.
    #[must_use]
    pub fn with_wording(mut self, wording: &ToolWording) -> Self {
        self.description = wording.github.clone();
        self.no_match = wording.github_no_match.clone();
        self
    }

    async fn get(
        &self,
        segments: &[&str],
        query: &[(&str, &str)],
        accept: &'static str,
    ) -> Result<Answer, ApiError> {
        let mut call = self.api.call(segments, query)?;
        call.headers.insert(ACCEPT, HeaderValue::from_static(accept));
        call.headers.insert("x-github-api-version", HeaderValue::from_static("2022-11-28"));
        call.quota = if segments.starts_with(&["search"]) { "search" } else { "core" };
        self.api.send(&call).await
    }

    async fn contents(&self, path: &RepoPath, accept: &'static str) -> Result<Answer, RepoError> {
        let [owner, name] = halves(&path.repo)?;
        let segments = [vec!["repos", owner, name, "contents"], parts(path)?].concat();
        let revision = path.revision.as_deref().map(|revision| ("ref", revision));
        self.get(&segments, revision.as_slice(), accept).await.map_err(|it| failure(path, it))
    }

    async fn tree(&self, [owner, name]: [&str; 2], sha: &str) -> Result<Tree, ApiError> {
        let segments = ["repos", owner, name, "git", "trees", sha];
        self.get(&segments, &[], "application/vnd.github+json").await?.json()
    }
}

impl Default for GitHub {
    fn default() -> Self {
        Self::new()
    }
}

#[async_trait]
impl RepoHost for GitHub {
    fn description(&self) -> String {
        self.description.to_string()
    }

    async fn search(
        &self,
        query: &str,
        repo: Option<&str>,
        cursor: Option<&str>,
    ) -> Result<Page<RepoMatch>, RepoError> {
        let failed = |error| failure("the search", error);
        let terms = match repo.map(halves).transpose()? {
            Some([owner, name]) => format!("repo:{owner}/{name} {query}"),
            None => query.to_owned(),
        };
        let number = offset(cursor)? / MATCHES_PER_PAGE + 1;
        let [per_page, page] = [MATCHES_PER_PAGE, number].map(|it| it.to_string());
        let query = [("q", &*terms), ("per_page", &per_page), ("page", &page)];
        let answer =
            self.get(&["search", "code"], &query, "application/vnd.github.text-match+json");
        let answer = answer.await.map_err(failed)?;
        let found: Found = answer.json().map_err(failed)?;

        // The link only tells that there is a next page. Its address is never followed.
        let seen = number * MATCHES_PER_PAGE;
        let goes_on = header(&answer, LINK.as_str()).contains("rel=\"next\"") && seen < MAX_ITEMS;
        let matches = found.items.into_iter().map(|file| {
            let fragments: Vec<_> = file.text_matches.iter().map(|it| &*it.fragment).collect();
            let path = RepoPath::new(file.repository.full_name, file.path);
            RepoMatch::new(path, None, fragments.join("\n…\n"))
        });
        let is_partial = found.incomplete_results || found.total_count > MAX_ITEMS;
        let page = Page::new(matches, goes_on.then(|| seen.to_string())).with_partial(is_partial);
        Ok(if page.items.is_empty() { page.with_note(&*self.no_match) } else { page })
    }

    async fn list(
        &self,
        folder: &RepoPath,
        cursor: Option<&str>,
    ) -> Result<Page<RepoEntry>, RepoError> {
        let (offset, failed) = (offset(cursor)?, |error| failure(folder, error));
        let answer = self.contents(folder, "application/vnd.github.object+json").await?;
        let Contents { sha, entries } = answer.json().map_err(failed)?;
        let mut listed =
            Tree { tree: entries.ok_or_else(|| not_a_folder(folder))?, truncated: false };
        if listed.tree.len() >= MAX_ITEMS {
            listed = self.tree(halves(&folder.repo)?, &sha).await.map_err(failed)?;
        }
        let entries = listed.tree.iter().map(|entry| {
            let path = child(folder, entry.path.rsplit('/').next().unwrap_or_default());
            match &*entry.r#type {
                "dir" | "tree" => RepoEntry::folder(path),
                _ => RepoEntry::file(path),
            }
        });
        Ok(page(entries, offset, ENTRIES_PER_PAGE).with_partial(listed.truncated))
    }

    async fn read(&self, file: &RepoPath) -> Result<String, RepoError> {
        let answer = self.contents(file, "application/vnd.github.raw+json").await?;
        // A folder or a submodule has no raw form, and is described in JSON instead.
        let is_json = header(&answer, CONTENT_TYPE.as_str()).starts_with("application/json");
        let describes = |json: Value| json.get(0).unwrap_or(&json).get("_links").is_some();
        if is_json && answer.json().is_ok_and(describes) {
            return Err(not_a_file(file));
        }
        text(file, &answer.body)
    }
}

fn header<'a>(answer: &'a Answer, name: &str) -> &'a str {
    answer.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}
