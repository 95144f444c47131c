//! Rules: which files there are ([`scan`]), and which of them apply ([`select`]).

mod document;
mod scan;
mod select;

use std::sync::Arc;

pub(crate) use document::Document;
pub(crate) use select::{Selected, Touched, select};
use serde::Serialize;

use crate::{Diagnostic, globs::Globs, path};

/// The agent whose way of scoping a rule file is followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RuleDialect {
    /// `AGENTS.md` and its like, and the files that they mention, which `globs` may scope.
    Agents,
    /// `*.md` in a folder of rules, scoped by `paths`.
    Claude,
    /// `*.mdc`, scoped by `globs` and `alwaysApply`.
    Cursor,
    /// `*.instructions.md`, scoped by `applyTo`.
    Copilot,
}

impl RuleDialect {
    /// The dialect of a file in the folder of rules `folder`, or why it has none.
    fn of(folder: &str, path: &str) -> Result<Self, &'static str> {
        let is = |suffix| path::has_suffix(path, suffix);
        match folder {
            _ if is(".mdc") => Ok(Self::Cursor),
            _ if folder.contains(".cursor") => Err("skipped: a Cursor rule's name ends in .mdc"),
            _ if is(".instructions.md") => Ok(Self::Copilot),
            _ if folder.ends_with("instructions") => {
                Err("skipped: a Copilot rule's name ends in .instructions.md")
            }
            _ if is(".md") => Ok(Self::Claude),
            _ => Err("skipped: a rule's name ends in .md"),
        }
    }
}

/// The rule files of some folders and all that they mention. It says nothing of any thread.
#[derive(Debug, Default)]
pub(crate) struct Scan {
    /// Each file once, strongest first.
    pub(crate) documents: Vec<Document>,
    /// The routes that start at a folder.
    routes: Vec<Route>,
    /// The files that cannot be loaded, and why.
    pub(crate) skipped: Vec<Diagnostic>,
    /// The files that give no guidance since their folder is ignored, which is nobody's mistake.
    pub(crate) ignored: Vec<Diagnostic>,
    pub(crate) warnings: Vec<Diagnostic>,
}

impl Scan {
    /// The rules that no path brings in.
    pub(crate) fn on_request(&self) -> impl Iterator<Item = &Document> {
        let routes = self.routes.iter().filter(|it| matches!(it.trigger, Trigger::OnRequest));
        routes.map(|route| &self.documents[route.document])
    }
}

/// One way by which a document can enter: from its folder, or by a mention.
#[derive(Debug)]
pub(crate) struct Route {
    document: usize,
    /// The path that it is found at, which may be a link.
    pub(crate) path: String,
    pub(crate) dialect: RuleDialect,
    pub(crate) trigger: Trigger,
    /// The globs as written, even where they are overridden.
    pub(crate) globs: Vec<String>,
}

/// What a route waits for.
#[derive(Clone, Debug)]
pub(crate) enum Trigger {
    Always,
    /// A touch of any file below this folder.
    Below(String),
    Globs(Arc<Globs>),
    OnRequest,
}
