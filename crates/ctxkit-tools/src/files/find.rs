//! `list` and `glob`, which give paths.

use ctxkit_assemble::FileKind;
use ctxkit_core::ToolOutput;
use globset::{GlobBuilder, GlobSet};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{FileError, Job, page::Page, walk::Walk};

const MAX_PATHS: usize = 500;
const MAX_GLOB_BYTES: usize = 1_000;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ListArguments {
    path: Option<String>,
    depth: Option<usize>,
    offset: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct GlobArguments {
    pattern: String,
    path: Option<String>,
    offset: Option<usize>,
}

pub(super) fn list(job: &Job<'_>, arguments: ListArguments) -> Result<ToolOutput, FileError> {
    let walk = Walk::new(job, &folder(job, arguments.path)?, arguments.depth.unwrap_or(1).max(1));
    Ok(paths(job, walk, arguments.offset, |_, _| true))
}

pub(super) fn glob(job: &Job<'_>, arguments: GlobArguments) -> Result<ToolOutput, FileError> {
    let start = folder(job, arguments.path)?;
    let glob = Glob::new(job, &arguments.pattern, &start)?;
    let walk = Walk::new(job, &start, usize::MAX);
    Ok(paths(job, walk, arguments.offset, |path, kind| {
        kind != FileKind::Folder && glob.matches(path)
    }))
}

fn folder(job: &Job<'_>, written: Option<String>) -> Result<String, FileError> {
    let path = job.resolve(&written.unwrap_or_default())?;
    match job.metadata(&path)?.kind {
        FileKind::Folder => Ok(path),
        _ => Err(FileError::NotFolder(path)),
    }
}

fn paths(
    job: &Job<'_>,
    mut walk: Walk<'_>,
    offset: Option<usize>,
    wanted: impl Fn(&str, FileKind) -> bool,
) -> ToolOutput {
    let mut page = Page::new(offset.unwrap_or(0), MAX_PATHS);
    for (path, kind) in walk.by_ref().filter(|(path, kind)| wanted(path, *kind)) {
        page.push(format_args!("{path}{}", if kind == FileKind::Folder { "/" } else { "" }));
        if page.is_full() {
            break;
        }
    }
    (page.finish(job.wording) + &walk.note()).into()
}

/// A pattern for paths from the folder that is searched, or from the root: models write both.
pub(super) struct Glob {
    set: GlobSet,
    /// The folder that is searched, with a `/` after it.
    start: String,
    /// Whether it began with `!`.
    inverted: bool,
}

impl Glob {
    pub(super) fn new(job: &Job<'_>, pattern: &str, start: &str) -> Result<Self, FileError> {
        if pattern.len() > MAX_GLOB_BYTES {
            return Err(FileError::Pattern(format!("it is longer than {MAX_GLOB_BYTES} bytes")));
        }
        let (inverted, pattern) =
            pattern.strip_prefix('!').map_or((false, pattern), |it| (true, it));
        let pattern = if pattern.starts_with('/') {
            job.workspace.relative(pattern).unwrap_or_else(|| pattern.into())
        } else if pattern.contains('/') {
            pattern.trim_start_matches("./").into()
        } else {
            format!("**/{pattern}")
        };
        let glob = GlobBuilder::new(&pattern).literal_separator(true).build();
        let set = glob.and_then(|glob| GlobSet::builder().add(glob).build());
        let set = set.map_err(|error| FileError::Pattern(error.to_string()))?;
        Ok(Self { set, start: format!("{start}/"), inverted })
    }

    pub(super) fn matches(&self, path: &str) -> bool {
        let below = path.strip_prefix(&self.start).unwrap_or(path);
        (self.set.is_match(below) || self.set.is_match(path)) != self.inverted
    }
}
