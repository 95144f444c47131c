use ctxkit_core::{Tokens, internal::fill_inline, quote};

use super::Route;
use crate::{
    WorkspaceWording, budget,
    front_matter::{self, FrontMatter, Markdown},
    globs,
    place::{Identity, Place, Text},
};

/// A rule file that was read.
#[derive(Debug)]
pub(crate) struct Document {
    /// Where it really is, links resolved.
    pub(crate) place: Place,
    pub(crate) identity: Identity,
    /// The key of its pin.
    pub(crate) key: String,
    pub(crate) description: Option<String>,
    pub(super) scope: Scope,
    pub(super) body: String,
    /// How many lines come before the body.
    pub(super) offset: usize,
    is_cut: bool,
    pub(crate) mentions: Vec<Route>,
    /// Its `@` words that name no file.
    pub(crate) unresolved: Vec<String>,
}

/// What the front matter says of when a rule applies, in every dialect.
#[derive(Debug)]
pub(super) struct Scope {
    pub(super) globs: Written,
    pub(super) paths: Written,
    pub(super) apply_to: Written,
    pub(super) always: bool,
}

/// Globs, and the line that they are on.
#[derive(Clone, Debug, Default)]
pub(super) struct Written {
    pub(super) globs: Vec<String>,
    pub(super) line: Option<usize>,
}

impl Written {
    pub(super) fn new(front: &FrontMatter, key: &str) -> Self {
        Self { globs: front.list(key), line: front.line(key) }
    }

    /// The `globs` that stand under a mention on `line`. `after` is the text that follows it.
    pub(super) fn under(after: &str, line: usize) -> Self {
        let mut lines = after.lines();
        // Of several mentions on one line, they belong to the last.
        if lines.next().is_some_and(|rest| rest.contains('@')) {
            return Self::default();
        }
        let indent = |line: &str| line.len() - line.trim_start().len();
        let is_blank = |line: &str| line.trim().is_empty();
        let is_filler =
            |line: &&str| is_blank(line) || indent(line) > 0 && line.trim().starts_with('#');
        let skipped = lines.clone().take_while(is_filler).count();
        let mut lines = lines.skip(skipped);
        let is_key = |line: &&str| {
            let key = line.split_once(':').map(|(key, _)| key.trim().to_ascii_lowercase());
            matches!(key.as_deref(), Some("globs" | "glob"))
        };
        let Some(first) = lines.next().filter(is_key) else { return Self::default() };
        let is_list = first.trim_end().ends_with([':', '[', ',']);
        let goes_on = |line: &&str| {
            let is_item = indent(line) == indent(first) && line.trim().starts_with(['-', ']']);
            is_list && !line.contains(" @") && (indent(line) > indent(first) || is_item)
        };
        let items = lines.skip_while(|line| is_blank(line)).take_while(goes_on);
        let block: Vec<_> = [first].into_iter().chain(items.take(globs::MAX_GLOBS + 1)).collect();
        Self::new(&front_matter::parse_bare(&block.join("\n"), line + 1 + skipped), "globs")
    }
}

impl Document {
    /// What the key of every rule's pin starts with. The path follows.
    pub(crate) const KEY_PREFIX: &str = "rule ";

    pub(super) fn new(place: Place, text: &Text, markdown: Markdown<'_>) -> Self {
        let front = markdown.front.unwrap_or_default();
        Self {
            identity: place.identity(),
            key: format!("{}{place}", Self::KEY_PREFIX).replace(char::is_control, " "),
            place,
            description: front.text("description"),
            scope: Scope {
                globs: Written::new(&front, "globs"),
                paths: Written::new(&front, "paths"),
                apply_to: Written::new(&front, "applyTo"),
                always: front.is_true("alwaysApply"),
            },
            body: markdown.body.trim_end().to_owned(),
            offset: markdown.offset,
            is_cut: text.is_cut,
            mentions: Vec::new(),
            unresolved: Vec::new(),
        }
    }

    pub(crate) fn is_blank(&self) -> bool {
        self.body.is_empty()
    }

    /// What the model reads, and the line that it was cut at, if it was.
    pub(crate) fn render(
        &self,
        applies_to: &str,
        budget: Tokens,
        wording: &WorkspaceWording,
    ) -> (String, Option<usize>) {
        let (path, shown) = (self.place.to_string(), budget::first_lines(&self.body, budget));
        let from = if self.place.is_users() { "the user" } else { "the project" };
        let attributes = [("from", from), ("path", &path), ("applies_to", applies_to)];
        let attributes = &attributes[..if applies_to.is_empty() { 2 } else { 3 }];
        let text = quote("rules", attributes, shown.trim_start_matches('\n'));
        if !self.is_cut && shown.len() == self.body.len() {
            return (text, None);
        }
        let line = self.offset + budget::next_line(shown);
        let note = fill_inline(&wording.guidance_cut, &[("path", &path), ("line", &line)]);
        (format!("{text}\n{note}"), Some(line))
    }
}
