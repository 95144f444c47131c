use std::io;

use bstr::ByteSlice as _;
use ctxkit_assemble::{FileKind, internal::Source};
use ctxkit_core::{ToolOutput, Touch};
use grep_matcher::{LineTerminator, Matcher as _};
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    FileError, Job,
    find::Glob,
    page::{Page, excerpt},
    walk::Walk,
};

const MAX_LINES: usize = 200;
const MAX_CONTEXT: usize = 20;
/// How much of a line is shown, and how much of that comes before the match if it must be cut.
const SHOWN_BYTES: usize = 400;
const LEAD_BYTES: usize = 100;
/// The searcher holds whole lines. A file with one longer than this is named as not searched.
const MAX_LINE_BYTES: usize = 16 * 1024 * 1024;
const MAX_REGEX_BYTES: usize = 10 * 1024 * 1024;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Arguments {
    pattern: String,
    path: Option<String>,
    glob: Option<String>,
    ignore_case: Option<bool>,
    context: Option<usize>,
    files_only: Option<bool>,
    offset: Option<usize>,
}

pub(super) fn grep(job: &Job<'_>, arguments: Arguments) -> Result<ToolOutput, FileError> {
    let start = job.resolve(&arguments.path.unwrap_or_default())?;
    let glob = arguments.glob.filter(|glob| !glob.is_empty());
    let glob = glob.map(|glob| Glob::new(job, &glob, &start)).transpose()?;
    let matcher = RegexMatcherBuilder::new()
        .case_insensitive(arguments.ignore_case.unwrap_or(false))
        .multi_line(true)
        .crlf(true)
        .size_limit(MAX_REGEX_BYTES)
        .build(&arguments.pattern)
        .map_err(|error| FileError::Pattern(error.to_string()))?;
    let files_only = arguments.files_only.unwrap_or(false);
    let context = arguments.context.filter(|_| !files_only).unwrap_or(0).min(MAX_CONTEXT);
    let mut searcher = SearcherBuilder::new()
        .line_terminator(LineTerminator::crlf())
        .bom_sniffing(false)
        .heap_limit(Some(MAX_LINE_BYTES))
        .before_context(context)
        .after_context(context)
        .build();

    let mut page = Page::new(arguments.offset.unwrap_or(0), MAX_LINES);
    let mut touched = Vec::new();
    let is_named = job.metadata(&start)?.kind != FileKind::Folder;
    let mut search = |path: &str, page: &mut Page| {
        let failed = |error| FileError::io(path, error);
        let source = Source::new(job.open(path)?.0).map_err(failed)?;
        // Only its start makes a file binary, so a stray NUL in a log hides no later match.
        if source.is_binary() && !is_named {
            return Ok(());
        }
        let mut hits = Hits { path, matcher: &matcher, page, files_only, shown: false };
        let searched = searcher.search_reader(&matcher, source.into_text(), &mut hits);
        touched.extend(hits.shown.then(|| Touch::read(path)));
        searched.map_err(failed)
    };
    let mut skipped = String::new();
    if is_named {
        search(&start, &mut page)?;
    } else {
        let mut walk = Walk::new(job, &start, usize::MAX);
        while !page.is_full()
            && let Some((path, kind)) = walk.next()
        {
            let is_wanted = glob.as_ref().is_none_or(|glob| glob.matches(&path));
            if kind == FileKind::File
                && is_wanted
                && let Err(cause) = search(&path, &mut page)
            {
                walk.pass_over(cause);
            }
        }
        skipped = walk.note();
    }
    let output = ToolOutput::from(page.finish(job.wording) + &skipped);
    Ok(touched.into_iter().fold(output, ToolOutput::with_touch))
}

/// Writes one file's matches as `path:line:text`, and the lines around them with `-` for `:`.
struct Hits<'a> {
    path: &'a str,
    matcher: &'a RegexMatcher,
    page: &'a mut Page,
    files_only: bool,
    /// Whether the page shows any of the file's text.
    shown: bool,
}

impl Hits<'_> {
    fn line(&mut self, mark: char, number: Option<u64>, bytes: &[u8]) -> bool {
        let line = bytes.lines().next().unwrap_or_default();
        let found = self.matcher.find(line).ok().flatten().filter(|_| line.len() > SHOWN_BYTES);
        let start = found.map_or(0, |found| found.start().saturating_sub(LEAD_BYTES));
        let (text, end) = excerpt(line, start, SHOWN_BYTES);
        let [before, after] = [start > 0, end < line.len()].map(|cut| if cut { "…" } else { "" });
        let path = self.path;
        let number = number.unwrap_or(0);
        self.shown |=
            self.page.push(format_args!("{path}{mark}{number}{mark}{before}{text}{after}"));
        !self.page.is_full()
    }
}

impl Sink for Hits<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch<'_>) -> io::Result<bool> {
        if self.files_only {
            self.page.push(self.path);
            return Ok(false);
        }
        Ok(self.line(':', found.line_number(), found.bytes()))
    }

    fn context(&mut self, _: &Searcher, near: &SinkContext<'_>) -> io::Result<bool> {
        Ok(self.line('-', near.line_number(), near.bytes()))
    }
}
