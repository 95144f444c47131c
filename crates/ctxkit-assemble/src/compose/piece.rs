//! An attachment that was read, and how the model is shown it.

use std::{collections::BTreeSet, io, ops::RangeInclusive, sync::Arc};

use ctxkit_core::{Content, Image, Tokens, Touch, internal::fill_inline, quote};

use crate::{
    Diagnostic, FileKind, Metadata, Terminal, Workspace, WorkspaceWording,
    attachment::{Material, span},
    budget,
    excerpt::{self, Excerpt},
    files::{self, Source},
    place::Place,
    walk::{Order, Walk},
};

const MAX_TREE_ENTRIES: usize = 400;
const MAX_FOLDER_ENTRIES: usize = 10_000;

pub(super) struct Piece {
    /// What the model is told before it.
    mark: Option<Arc<str>>,
    attributes: Vec<(&'static str, String)>,
    /// What stands before the body, and is never cut.
    heading: String,
    body: Body,
    /// The files that it is from.
    pub(super) touched: Vec<Touch>,
}

/// What the model reads of a piece.
pub(super) struct Rendered {
    pub(super) content: Vec<Content>,
    /// Which part of it that is, in words for the user, unless it is all.
    pub(super) cut: Option<&'static str>,
}

enum Body {
    Text(Excerpt, Whole),
    /// Text that may be a log, so that its end matters as much as its start.
    Ends(String),
    Image(Image),
    Note(String),
}

/// What an excerpt is part of.
#[derive(Clone, Copy)]
enum Whole {
    File { bytes: u64, first_line: usize },
    Text { bytes: usize },
    Output { bytes: usize },
    Listing,
}

impl Piece {
    pub(super) fn of(workspace: &Workspace, material: &Material) -> Result<Self, Diagnostic> {
        let wording = &*workspace.wording;
        let text = |kind, text: &str| {
            let whole = Whole::Text { bytes: text.len() };
            Self::new(kind, Body::Text(Excerpt::head(text, wording), whole), wording)
        };
        Ok(match material {
            Material::Path { path, lines } => {
                let inside = workspace.locate(path);
                let place = inside.ok_or_else(|| Diagnostic::new(path, files::outside()))?;
                Self::read(&place, lines.clone(), wording)?
            }
            Material::Text { name, text } => {
                Self::file("file", Body::Ends(text.replace("\r\n", "\n")), wording)
                    .with("name", name)
            }
            Material::Image { name, image } => {
                Self::file("image", Body::Image(image.clone()), wording).with("name", name)
            }
            Material::Selection(it) => {
                let inside = workspace.relative(&it.path);
                let piece = text("selection", &it.text)
                    .with("path", inside.as_ref().unwrap_or(&it.path))
                    .with("lines", span(&it.lines));
                let touched = inside.into_iter().map(Touch::read).collect();
                Self { mark: Some(wording.file.clone()), touched, ..piece }
            }
            Material::Terminal(it) => {
                Self::output("terminal", it, wording).with("shell", &it.shell)
            }
            Material::Shell(it) => {
                Self { mark: Some(wording.shell.clone()), ..Self::output("shell", it, wording) }
            }
            Material::Problems(it) if it.is_empty() => text("problems", &wording.no_problems),
            Material::Problems(problems) => {
                let lines: Vec<_> = problems.iter().map(ToString::to_string).collect();
                let paths: BTreeSet<_> = problems.iter().map(|it| &it.path).collect();
                // The problems of a whole project would bring in all of its rules.
                let only = paths.first().filter(|_| paths.len() == 1);
                let only = only.and_then(|path| workspace.relative(path));
                let touched = only.into_iter().map(Touch::read).collect();
                Self { touched, ..text("problems", &lines.join("\n")) }
            }
            Material::Carried { block, .. } => Self::note(block.clone()),
            Material::Quotation(quoted) => {
                Self { mark: Some(wording.quotation.clone()), ..text("quotation", quoted) }
            }
        })
    }

    /// A file, or the tree of a folder.
    pub(super) fn read(
        place: &Place,
        lines: Option<RangeInclusive<usize>>,
        wording: &WorkspaceWording,
    ) -> Result<Self, Diagnostic> {
        let len = match place.probe()?.ok_or_else(|| place.problem("no such file"))? {
            Metadata { kind: FileKind::File, len, .. } => len,
            Metadata { kind: FileKind::Folder, .. } => {
                return Ok(Self::new("folder", tree(place), wording).with("path", place));
            }
            _ => return Err(place.problem(files::not_regular())),
        };
        let version = files::version_of(&*place.files, &place.path);
        let body = read_file(place, len, lines.clone(), wording).map_err(|it| place.problem(it))?;
        let mut piece = Self::file("file", body, wording).with("path", place);
        if let Some(lines) = lines {
            piece = match lines.end() {
                &usize::MAX => piece.with("from_line", lines.start()),
                _ => piece.with("lines", span(&lines)),
            };
        }
        Ok(Self { touched: vec![Touch::read(place.to_string()).with_version(version)], ..piece })
    }

    pub(super) fn note(note: String) -> Self {
        let (mark, attributes, heading, touched) = Default::default();
        Self { mark, attributes, heading, body: Body::Note(note), touched }
    }

    /// Drops the warning that it is not instructions.
    pub(super) fn unmarked(self) -> Self {
        Self { mark: None, ..self }
    }

    fn new(kind: &str, body: Body, wording: &WorkspaceWording) -> Self {
        let (mark, attributes) = (Some(wording.material.clone()), vec![("kind", kind.to_owned())]);
        Self { mark, attributes, heading: String::new(), body, touched: Vec::new() }
    }

    /// The user may attach a file so that the model follows it, as with a plan.
    fn file(kind: &str, body: Body, wording: &WorkspaceWording) -> Self {
        Self { mark: Some(wording.file.clone()), ..Self::new(kind, body, wording) }
    }

    fn output(kind: &str, terminal: &Terminal, wording: &WorkspaceWording) -> Self {
        let Terminal { output, command, exit_code, .. } = terminal;
        let body =
            Body::Text(Excerpt::tail(output, wording), Whole::Output { bytes: output.len() });
        let mut piece = Self::new(kind, body, wording);
        // In an attribute, a command's quotes and redirections would be escaped.
        if let Some(command) = command {
            piece.heading = format!("$ {}\n", Excerpt::head(command, wording).text);
        }
        piece.attributes.extend(exit_code.map(|code| ("exit_code", code.to_string())));
        piece
    }

    fn with(mut self, name: &'static str, value: impl ToString) -> Self {
        self.attributes.push((name, value.to_string()));
        self
    }

    /// Whether a note stands for all of it.
    pub(super) fn is_note(&self) -> bool {
        matches!(self.body, Body::Note(_))
    }

    /// The size of the part that can be cut.
    pub(super) fn tokens(&self) -> Tokens {
        match &self.body {
            Body::Text(excerpt, _) => budget::count(&excerpt.text),
            Body::Ends(text) => match excerpt::ends(text, Tokens::MAX) {
                Some((start, end)) => budget::count(start) + budget::count(end),
                None => budget::count(text),
            },
            Body::Image(_) | Body::Note(_) => Tokens::ZERO,
        }
    }

    pub(super) fn render(&self, room: Tokens, wording: &WorkspaceWording) -> Rendered {
        let wrap = |body: &str| {
            let attributes: Vec<_> = self.attributes.iter().map(|(k, v)| (*k, &**v)).collect();
            let wrapped = quote("attachment", &attributes, &format!("{}{body}", self.heading));
            self.mark.as_ref().map_or(wrapped.clone(), |mark| format!("{mark}\n{wrapped}"))
        };
        let text = |text: String, cut| Rendered { content: vec![text.into()], cut };
        let (excerpt, whole) = match &self.body {
            Body::Note(note) => return text(note.clone(), None),
            Body::Image(image) => {
                return Rendered {
                    content: vec![wrap("").into(), image.clone().into()],
                    cut: None,
                };
            }
            Body::Ends(whole) => {
                let Some((start, end)) = excerpt::ends(whole, room) else {
                    return text(wrap(whole), None);
                };
                let bytes = whole.len() - start.len() - end.len();
                let gap = fill_inline(&wording.middle_cut, &[("bytes", &bytes)]);
                return text(wrap(&[start, &gap, end].join("\n")), Some("its start and its end"));
            }
            Body::Text(excerpt, whole) => (excerpt, *whole),
        };
        let shown = match whole {
            Whole::Output { .. } => budget::tail(&excerpt.text, room),
            _ => budget::first_lines(&excerpt.text, room),
        };
        if !excerpt.is_cut && shown.len() == excerpt.text.len() {
            return text(
                wrap(shown),
                excerpt.has_long_line.then_some("the start of each long line"),
            );
        }
        let note = match whole {
            Whole::File { bytes, first_line } => {
                let line = first_line.saturating_add(budget::next_line(shown) - 1);
                fill_inline(&wording.file_cut, &[("bytes", &bytes), ("line", &line)])
            }
            Whole::Text { bytes } => fill_inline(&wording.text_cut, &[("bytes", &bytes)]),
            Whole::Output { bytes } => fill_inline(&wording.output_cut, &[("bytes", &bytes)]),
            Whole::Listing => wording.listing_cut.to_string(),
        };
        let part = if matches!(whole, Whole::Output { .. }) { "its end" } else { "its start" };
        text(format!("{}\n{note}", wrap(shown)), Some(part))
    }
}

fn tree(folder: &Place) -> Body {
    let entries = Walk::new(folder, Order::Levels).max_per_folder(MAX_FOLDER_ENTRIES).flatten();
    let mut walk = entries.map(|entry| entry.marked(entry.place.to_string()));
    let mut paths: Vec<_> = walk.by_ref().take(MAX_TREE_ENTRIES).collect();
    paths.sort();
    let is_cut = walk.next().is_some();
    Body::Text(Excerpt { text: paths.join("\n"), is_cut, has_long_line: false }, Whole::Listing)
}

/// Reads a regular file of `len` bytes.
fn read_file(
    place: &Place,
    len: u64,
    lines: Option<RangeInclusive<usize>>,
    wording: &WorkspaceWording,
) -> io::Result<Body> {
    let source = Source::new(place.files.open(&place.path)?)?;
    let binary = || Body::Note(fill_inline(&wording.binary, &[("path", place), ("bytes", &len)]));
    if source.is_binary() {
        return Ok(source.into_image(len)?.map_or_else(binary, Body::Image));
    }
    let lines = lines.unwrap_or(1..=usize::MAX);
    let whole = Whole::File { bytes: len, first_line: *lines.start() };
    let excerpt = Excerpt::read(source.into_text(), len, lines, wording)?;
    Ok(if excerpt.text.contains('\0') { binary() } else { Body::Text(excerpt, whole) })
}
