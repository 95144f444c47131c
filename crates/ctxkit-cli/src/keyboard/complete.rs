//! What Tab offers: commands, files and threads.

use ctxkit::{
    Workspace,
    thread::{FileStore, ThreadQuery, ThreadStore as _},
};
use rustyline::{Context, Helper, Highlighter, Hinter, Validator, completion::Completer};

use crate::{inert, threads};

/// How many files are offered, and how many threads.
const MAX_OFFERED: usize = 10;

#[derive(Helper, Highlighter, Hinter, Validator)]
pub(crate) struct Completions {
    workspace: Workspace,
    store: FileStore,
    commands: Vec<&'static str>,
}

impl Completions {
    pub(crate) fn new(workspace: Workspace, store: FileStore, commands: Vec<&'static str>) -> Self {
        Self { workspace, store, commands }
    }

    /// Files that have the query in their path, then threads, then the looser matches of files.
    fn mentions(&self, query: &str) -> Vec<String> {
        let mut paths = self.workspace.complete(query, MAX_OFFERED);
        paths.retain(|path| !path.contains(char::is_control) && !path.contains(inert::is_active));
        let quoted = |path: String| {
            if path.contains(' ') { format!("@\"{path}\"") } else { format!("@{path}") }
        };
        let (close, loose): (Vec<_>, Vec<_>) = paths
            .into_iter()
            .map(quoted)
            .partition(|it| it.to_lowercase().contains(&query.to_lowercase()));
        [close, self.threads(query), loose].concat()
    }

    /// An id means nothing to the user, so its title follows it.
    fn threads(&self, query: &str) -> Vec<String> {
        let query = ThreadQuery::default().with_title(query);
        let found = futures::executor::block_on(self.store.list(&query)).unwrap_or_default();
        let main = found.into_iter().filter(|info| !threads::is_subagents(info)).take(MAX_OFFERED);
        main.map(|info| {
            let title = info.title.unwrap_or_default().replace('@', "");
            format!("@{} ({})", info.id, inert::brief(&title, 40))
        })
        .collect()
    }
}

impl Completer for Completions {
    type Candidate = String;

    fn complete(
        &self,
        line: &str,
        cursor: usize,
        _: &Context<'_>,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        let word = line[..cursor].rsplit(char::is_whitespace).next().unwrap_or_default();
        let start = cursor - word.len();
        let candidates = match word.strip_prefix('@') {
            Some(query) => self.mentions(query.trim_start_matches('"')),
            None if start == 0 && word.starts_with('/') => {
                let names = self.commands.iter().map(ToString::to_string);
                names.filter(|name| name.starts_with(word)).collect()
            }
            None => Vec::new(),
        };
        Ok((start, candidates))
    }
}
