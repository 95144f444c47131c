//! A [`RepoHost`] as the three tools of a librarian's child.

use std::{
    fmt,
    sync::{Arc, Mutex, PoisonError},
};

use ctxkit_core::{Access, FnTool, internal::fill_inline, quote};
use futures::FutureExt as _;
use schemars::JsonSchema;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{Page, RepoEntry, RepoError, RepoHost, RepoMatch, RepoPath, SubagentWording};

/// The most that one result shows, and the most of one line or match in it.
const MAX_BYTES: usize = 40_000;
const MAX_LINE_BYTES: usize = 1_000;

/// One child's use of a host.
pub(super) struct Visit {
    host: Arc<dyn RepoHost>,
    wording: Arc<SubagentWording>,
    /// Why the child has seen nothing so far.
    failure: Mutex<Option<String>>,
}

/// Where a result starts. A page of the host's may take several results.
#[derive(Clone, Copy)]
struct Cursor<'a> {
    /// The host's own cursor.
    page: Option<&'a str>,
    /// How many items of that page were shown already.
    skip: usize,
}

impl<'a> Cursor<'a> {
    const SKIP: &'static str = "after-";

    /// Reads `after-19/25`, or else takes the text as the host's own cursor.
    fn parse(text: Option<&'a str>) -> Self {
        let ours = text.and_then(|text| {
            let (skip, page) = text.strip_prefix(Self::SKIP)?.split_once('/')?;
            Some(Self { page: Some(page).filter(|it| *it != "first"), skip: skip.parse().ok()? })
        });
        ours.unwrap_or(Self { page: text, skip: 0 })
    }
}

impl fmt::Display for Cursor<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}/{}", Self::SKIP, self.skip, self.page.unwrap_or("first"))
    }
}

#[derive(Deserialize, JsonSchema)]
struct Search {
    query: String,
    repo: Option<String>,
    #[schemars(with = "Option<String>")]
    cursor: Option<Value>,
}

#[derive(Deserialize, JsonSchema)]
struct List {
    repo: String,
    path: Option<String>,
    revision: Option<String>,
    #[schemars(with = "Option<String>")]
    cursor: Option<Value>,
}

#[derive(Deserialize, JsonSchema)]
struct Read {
    repo: String,
    path: String,
    revision: Option<String>,
    line: Option<usize>,
}

impl Visit {
    pub(super) fn new(host: Arc<dyn RepoHost>, wording: Arc<SubagentWording>) -> Arc<Self> {
        let failure = Mutex::new(Some("the librarian consulted no repository".into()));
        Arc::new(Self { host, wording, failure })
    }

    pub(super) fn tools(self: &Arc<Self>) -> impl Iterator<Item = FnTool> {
        [
            self.tool("repo_search", &self.wording.repo_search_tool, Self::search),
            self.tool("repo_list", &self.wording.repo_list_tool, Self::list),
            self.tool("repo_read", &self.wording.repo_read_tool, Self::read),
        ]
        .into_iter()
    }

    fn tool<A, F>(
        self: &Arc<Self>,
        name: &str,
        description: &str,
        serve: fn(Arc<Self>, A) -> F,
    ) -> FnTool
    where
        A: DeserializeOwned + JsonSchema + Send + 'static,
        F: Future<Output = Result<String, RepoError>> + Send + 'static,
    {
        let visit = self.clone();
        let recorded = move |arguments, _| {
            let visit = visit.clone();
            serve(visit.clone(), arguments).inspect(move |result| visit.record(result))
        };
        FnTool::new(name, description, recorded).with_access(Access::Browse)
    }

    pub(super) fn failure(&self) -> Option<String> {
        self.failure.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn record(&self, result: &Result<String, RepoError>) {
        let mut failure = self.failure.lock().unwrap_or_else(PoisonError::into_inner);
        *failure = failure.as_ref().and(result.as_ref().err()).map(ToString::to_string);
    }

    async fn search(self: Arc<Self>, search: Search) -> Result<String, RepoError> {
        let query = required("query", search.query)?;
        let cursor = cursor_text(search.cursor);
        let cursor = Cursor::parse(cursor.as_deref());
        let page = self.host.search(&query, given(search.repo).as_deref(), cursor.page).await?;
        Ok(self.page("matches", &page, cursor, show_match))
    }

    async fn list(self: Arc<Self>, list: List) -> Result<String, RepoError> {
        let folder = place(list.repo, &list.path.unwrap_or_default(), list.revision)?;
        let cursor = cursor_text(list.cursor);
        let cursor = Cursor::parse(cursor.as_deref());
        let page = self.host.list(&folder, cursor.page).await?;
        Ok(self.page("folder", &page, cursor, show_entry))
    }

    async fn read(self: Arc<Self>, read: Read) -> Result<String, RepoError> {
        let file = place(read.repo, &read.path, read.revision)?;
        self.lines(&file, &self.host.read(&file).await?, read.line.unwrap_or(1).max(1))
    }

    fn page<T>(&self, tag: &str, page: &Page<T>, at: Cursor<'_>, show: fn(&T) -> String) -> String {
        let shown = within_a_result(page.items.iter().skip(at.skip).map(show));
        let mut sections = vec![match shown.is_empty() {
            true => self.wording.empty_page.to_string(),
            false => quote(tag, &[], &shown.join("\n")),
        }];
        // An item that is too large for any result is passed over, or no later one could be reached.
        let skip = at.skip.saturating_add(shown.len().max(1));
        if page.is_partial || shown.is_empty() && at.skip < page.items.len() {
            sections.push(self.wording.partial_page.to_string());
        }
        sections.extend(page.note.clone());
        let rest = (skip < page.items.len()).then(|| Cursor { skip, ..at }.to_string());
        let next = rest.or_else(|| page.next.clone());
        sections
            .extend(next.map(|next| fill_inline(&self.wording.next_page, &[("cursor", &next)])));
        sections.join("\n")
    }

    fn lines(&self, file: &RepoPath, text: &str, first: usize) -> Result<String, RepoError> {
        let count = text.lines().count();
        if first > count.max(1) {
            return Err(RepoError::Invalid(format!("{file} has only {count} lines")));
        }
        let numbered = text.lines().zip(1..).skip(first - 1);
        let shown = within_a_result(numbered.map(|(line, at)| format!("{at}\t{}", short(line))));
        let mut sections = vec![quote("file", &[("path", &file.to_string())], &shown.join("\n"))];
        let next = first + shown.len();
        sections.extend(
            (next <= count).then(|| fill_inline(&self.wording.next_lines, &[("line", &next)])),
        );
        Ok(sections.join("\n"))
    }
}

/// Models fill in an optional argument with an empty string.
fn given(argument: Option<String>) -> Option<String> {
    argument.filter(|text| !text.trim().is_empty())
}

fn required(name: &str, argument: String) -> Result<String, RepoError> {
    given(Some(argument)).ok_or_else(|| RepoError::Invalid(format!("`{name}` is missing")))
}

/// Models give a cursor that looks like a number as a number.
fn cursor_text(cursor: Option<Value>) -> Option<String> {
    given(cursor.map(|it| it.as_str().map_or_else(|| it.to_string(), From::from)))
}

fn place(repo: String, path: &str, revision: Option<String>) -> Result<RepoPath, RepoError> {
    let path = if path == "." { "" } else { path };
    Ok(RepoPath { revision: given(revision), ..RepoPath::new(&required("repo", repo)?, path) })
}

fn within_a_result(pieces: impl Iterator<Item = String>) -> Vec<String> {
    let mut used = 0;
    let has_room = |piece: &String| {
        used += piece.len() + 1;
        used <= MAX_BYTES
    };
    pieces.take_while(has_room).collect()
}

fn short(text: &str) -> String {
    let kept = &text[..text.floor_char_boundary(MAX_LINE_BYTES)];
    if kept.len() < text.len() { format!("{kept}…") } else { kept.into() }
}

fn show_match(RepoMatch { file, line, text }: &RepoMatch) -> String {
    match line {
        Some(line) => format!("{file}:{line}\n{}", short(text)),
        None => format!("{file}\n{}", short(text)),
    }
}

fn show_entry(RepoEntry { path, is_folder }: &RepoEntry) -> String {
    if *is_folder { format!("{path}/") } else { path.clone() }
}
