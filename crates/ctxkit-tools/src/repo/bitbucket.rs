use std::sync::Arc;

use ctxkit_core::async_trait;
use ctxkit_subagents::{Page, RepoEntry, RepoError, RepoHost, RepoMatch, RepoPath};
use html5gum::{Token, Tokenizer};
use serde::Deserialize;
use serde_json::json;

use super::{
    ENTRIES_PER_PAGE, MATCHES_PER_PAGE, child,
    hosted::{failure, halves},
    not_a_folder, offset, parts, text,
};
use crate::{
    ToolWording,
    api::{Answer, Api, ApiError},
};

/// Bitbucket Data Center, through its REST API. It needs a Tokio runtime.
///
/// Repositories are named `PROJECT/slug`. Searching uses the endpoint of Bitbucket's own search
/// page, which Atlassian does not promise to keep.
///
/// ```
/// let host = ctxkit_tools::Bitbucket::at("https://bitbucket.example.com").with_token("secret");
/// ```
#[derive(Debug)]
pub struct Bitbucket {
    api: Api,
    description: Arc<str>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Paged<T> {
    values: Vec<T>,
    is_last_page: bool,
    /// It need not be the start plus the size.
    #[serde(alias = "nextStart")]
    next_page_start: Option<u32>,
}

#[derive(Deserialize)]
struct Browsed {
    children: Option<Paged<Child>>,
}

#[derive(Deserialize)]
struct Child {
    path: ChildPath,
    r#type: String,
}

/// From the folder that is listed. A chain of folders that hold nothing else comes as one entry.
#[derive(Deserialize)]
struct ChildPath {
    components: Vec<String>,
}

#[derive(Deserialize)]
struct Found {
    code: Option<Paged<FoundFile>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct FoundFile {
    repository: Repository,
    file: String,
    #[serde(default)]
    hit_contexts: Vec<Vec<Line>>,
}

#[derive(Deserialize)]
struct Repository {
    slug: String,
    project: Project,
}

#[derive(Deserialize)]
struct Project {
    key: String,
}

#[derive(Deserialize)]
struct Line {
    line: usize,
    /// As HTML, with the match in `<em>`.
    text: String,
}

impl Bitbucket {
    /// The server at `url`, which includes its context path if it has one.
    pub fn at(url: &str) -> Self {
        Self { api: Api::new(url), description: ToolWording::default().bitbucket }
    }

    /// Sends this HTTP access token to this host, and to no other.
    #[must_use]
    pub fn with_token(mut self, token: &str) -> Self {
        self.api.set_token(token);
        self
    }

    /// Replaces what the model reads.
    #[must_use]
    pub fn with_wording(mut self, wording: &ToolWording) -> Self {
        self.description = wording.bitbucket.clone();
        self
    }

    async fn get(
        &self,
        resource: &str,
        path: &RepoPath,
        query: &[(&str, &str)],
    ) -> Result<Answer, RepoError> {
        let [project, slug] = halves(&path.repo)?;
        let repo = vec!["rest", "api", "1.0", "projects", project, "repos", slug, resource];
        let revision = path.revision.as_deref().map(|revision| ("at", revision));
        let query: Vec<_> = query.iter().copied().chain(revision).collect();
        let call = self.api.call(&[repo, parts(path)?].concat(), &query);
        async { self.api.send(&call?).await }.await.map_err(|error| failure(path, error))
    }

    async fn find(&self, query: String, start: usize) -> Result<Found, ApiError> {
        let mut call = self.api.call(&["rest", "search", "latest", "search"], &[])?;
        let code = json!({"start": start, "limit": MATCHES_PER_PAGE});
        call.body = Some(json!({"query": query, "entities": {"code": code}}));
        self.api.send(&call).await?.json()
    }
}

#[async_trait]
impl RepoHost for Bitbucket {
    fn description(&self) -> String {
        self.description.to_string()
    }

    async fn search(
        &self,
        query: &str,
        repo: Option<&str>,
        cursor: Option<&str>,
    ) -> Result<Page<RepoMatch>, RepoError> {
        let terms = match repo.map(halves).transpose()? {
            Some([project, slug]) => format!("project:{project} repo:{slug} {query}"),
            None => query.to_owned(),
        };
        let found = self.find(terms, offset(cursor)?).await;
        let Some(code) = found.map_err(|error| failure("the search", error))?.code else {
            return Ok(Page::new([], None));
        };
        Ok(Page::new(code.values.iter().flat_map(FoundFile::matches), code.next()))
    }

    async fn list(
        &self,
        folder: &RepoPath,
        cursor: Option<&str>,
    ) -> Result<Page<RepoEntry>, RepoError> {
        let [start, limit] = [offset(cursor)?, ENTRIES_PER_PAGE].map(|it| it.to_string());
        let answer = self.get("browse", folder, &[("start", &start), ("limit", &limit)]).await?;
        let browsed: Browsed = answer.json().map_err(|error| failure(folder, error))?;
        let children = browsed.children.ok_or_else(|| not_a_folder(folder))?;
        let entries = children.values.iter().map(|entry| {
            let path = child(folder, &entry.path.components.join("/"));
            if entry.r#type == "DIRECTORY" {
                RepoEntry::folder(path)
            } else {
                RepoEntry::file(path)
            }
        });
        Ok(Page::new(entries, children.next()))
    }

    async fn read(&self, file: &RepoPath) -> Result<String, RepoError> {
        text(file, &self.get("raw", file, &[]).await?.body)
    }
}

impl<T> Paged<T> {
    fn next(&self) -> Option<String> {
        self.next_page_start.filter(|_| !self.is_last_page).map(|start| start.to_string())
    }
}

impl FoundFile {
    /// A file that matched by its path alone gives one match with no text.
    fn matches(&self) -> Vec<RepoMatch> {
        let Repository { slug, project } = &self.repository;
        let file = RepoPath::new(format!("{}/{slug}", project.key), &self.file);
        if self.hit_contexts.is_empty() {
            return vec![RepoMatch::new(file, None, "")];
        }
        let found = |lines: &Vec<Line>| {
            let texts: Vec<_> = lines.iter().map(|line| plain(&line.text)).collect();
            RepoMatch::new(file.clone(), lines.first().map(|first| first.line), texts.join("\n"))
        };
        self.hit_contexts.iter().map(found).collect()
    }
}

fn plain(html: &str) -> String {
    let texts = Tokenizer::new(html).flatten().filter_map(|token| match token {
        Token::String(text) => Some(String::from_utf8_lossy(&text).into_owned()),
        _ => None,
    });
    texts.collect()
}
