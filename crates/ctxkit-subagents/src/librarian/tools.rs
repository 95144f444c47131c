//! A [`RepoHost`] as the three tools of a librarian's child.

use std::{
    fmt,
    sync::{Arc, Mutex, PoisonError},
};

use ctxkit_core::{Access, BoxFuture, Tool, ToolContext, ToolOutput, ToolSpec, quote};
use serde::Deserialize;
use serde_json::json;

use crate::{
    Page, RepoEntry, RepoError, RepoHost, RepoMatch, RepoPath, SubagentWording, setup::spec,
    wording::fill,
};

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

#[derive(Clone, Copy)]
enum Operation {
    Search,
    List,
    Read,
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

/// The arguments of all three tools.
#[derive(Deserialize)]
struct Arguments {
    query: Option<String>,
    repo: Option<String>,
    path: Option<String>,
    revision: Option<String>,
    /// Models give one that looks like a number as a number.
    cursor: Option<serde_json::Value>,
    line: Option<usize>,
}

impl Visit {
    pub(super) fn new(host: Arc<dyn RepoHost>, wording: Arc<SubagentWording>) -> Arc<Self> {
        let failure = Mutex::new(Some("the librarian consulted no repository".into()));
        Arc::new(Self { host, wording, failure })
    }

    pub(super) fn tools(self: &Arc<Self>) -> impl Iterator<Item = impl Tool + use<>> {
        let (text, wording) = (json!({"type": "string"}), &self.wording);
        let search = json!({"repo": text, "cursor": text});
        let list = json!({"path": text, "revision": text, "cursor": text});
        let read = json!({"revision": text, "line": {"type": "integer"}});
        [
            (Operation::Search, spec("repo_search", &wording.repo_search_tool, &["query"], search)),
            (Operation::List, spec("repo_list", &wording.repo_list_tool, &["repo"], list)),
            (Operation::Read, spec("repo_read", &wording.repo_read_tool, &["repo", "path"], read)),
        ]
        .into_iter()
        .map(|(operation, spec)| RepoTool { spec, operation, visit: self.clone() })
    }

    pub(super) fn failure(&self) -> Option<String> {
        self.failure.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn record(&self, result: &Result<String, RepoError>) {
        let mut failure = self.failure.lock().unwrap_or_else(PoisonError::into_inner);
        *failure = failure.as_ref().and(result.as_ref().err()).map(ToString::to_string);
    }

    async fn serve(&self, operation: Operation, arguments: Arguments) -> Result<String, RepoError> {
        // Models fill in an optional argument with an empty string.
        let given = |argument: Option<String>| argument.filter(|text| !text.trim().is_empty());
        let missing = |name| RepoError::Invalid(format!("`{name}` is missing"));
        let Arguments { query, repo, path, revision, cursor, line } = arguments;
        let cursor = given(cursor.map(|it| it.as_str().map_or_else(|| it.to_string(), From::from)));
        let (repo, cursor) = (given(repo), Cursor::parse(cursor.as_deref()));
        let place = repo.as_ref().ok_or_else(|| missing("repo")).map(|repo| {
            let path = path.as_deref().filter(|path| *path != ".").unwrap_or_default();
            RepoPath { revision: given(revision), ..RepoPath::new(repo, path) }
        });
        match operation {
            Operation::Search => {
                let query = given(query).ok_or_else(|| missing("query"))?;
                let page = self.host.search(&query, repo.as_deref(), cursor.page).await?;
                Ok(self.page("matches", &page, cursor, show_match))
            }
            Operation::List => {
                let page = self.host.list(&place?, cursor.page).await?;
                Ok(self.page("folder", &page, cursor, show_entry))
            }
            Operation::Read => {
                let file = place?;
                self.lines(&file, &self.host.read(&file).await?, line.unwrap_or(1).max(1))
            }
        }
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
        sections.extend(next.map(|next| fill(&self.wording.next_page, "cursor", next)));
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
        sections.extend((next <= count).then(|| fill(&self.wording.next_lines, "line", next)));
        Ok(sections.join("\n"))
    }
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

struct RepoTool {
    spec: ToolSpec,
    operation: Operation,
    visit: Arc<Visit>,
}

impl Tool for RepoTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn access(&self) -> Access {
        Access::Browse
    }

    fn call<'a>(&'a self, arguments: &'a str, caller: ToolContext) -> BoxFuture<'a, ToolOutput> {
        Box::pin(ToolOutput::serve(arguments, async move |arguments: Arguments| {
            match caller.cancel.guard(self.visit.serve(self.operation, arguments)).await {
                Some(result) => {
                    self.visit.record(&result);
                    result.into()
                }
                None => ToolOutput::error(crate::Outcome::Cancelled),
            }
        }))
    }
}
