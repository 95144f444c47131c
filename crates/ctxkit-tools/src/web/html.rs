//! Parses a page as the HTML standard says, and reduces it to what a reader would see.
//!
//! The standard's algorithm, and a conversion to Markdown, can both take time and memory far beyond
//! a page's size. The limits here refuse such a page before that happens.

use std::cell::Cell;

use ctxkit_core::Cancel;
use encoding_rs::Encoding;
use html5ever::{
    ParseOpts, TokenizerResult, local_name,
    tendril::{StrTendril, TendrilSink as _},
    tree_builder::Tracer,
};
use markup5ever_rcdom::{Handle, NodeData, RcDom};
use reqwest::Url;

use super::fetch::WebError;

/// How deep elements may nest. Browsers stop at the same depth.
const MAX_DEPTH: usize = 512;
const MAX_ELEMENTS: usize = 1_000_000;
/// How much links and indentation may add to a page.
const MAX_GROWTH_BYTES: usize = 32 * 1024 * 1024;
/// Elements whose content no reader sees as text.
const UNSEEN: &str = "datalist iframe noembed noframes script select style svg template";

/// Stands for the page's own backslashes, so that they can be told from a converter's escapes.
/// Unicode sets this code point aside for such use.
pub(super) const BACKSLASH: &str = "\u{fdd0}";

pub(super) struct Document {
    pub(super) root: Handle,
    /// The encoding that its first `<meta>` on the subject names.
    pub(super) encoding: Option<&'static Encoding>,
}

/// Counts the elements that the parser holds open.
#[derive(Default)]
struct Open(Cell<usize>);

impl Tracer for Open {
    type Handle = Handle;

    fn trace_handle(&self, _: &Handle) {
        self.0.set(self.0.get() + 1);
    }
}

impl Document {
    pub(super) fn parse(html: &str, cancel: &Cancel) -> Result<Self, WebError> {
        let mut options = ParseOpts::default();
        // No script runs here, so what a page offers in `<noscript>` is what there is to read.
        options.tree_builder.scripting_enabled = false;
        let parser = html5ever::parse_document(RcDom::default(), options);
        let (mut encoding, mut depth, mut elements) = (None, 0, 0);
        // The parser gets one tag at a time, so that it can be stopped.
        for piece in html.split_inclusive(['<', '>']) {
            parser.input_buffer.push_back(piece.into());
            loop {
                match parser.tokenizer.feed(&parser.input_buffer) {
                    TokenizerResult::Done => break,
                    TokenizerResult::EncodingIndicator(label) => {
                        encoding = encoding.or(Encoding::for_label(label.as_bytes()));
                    }
                    TokenizerResult::Script(_) => {}
                }
            }
            let open = Open::default();
            parser.tokenizer.sink.trace_handles(&open);
            elements += open.0.get().saturating_sub(depth);
            depth = open.0.get();
            parser.tokenizer.sink.sink.errors.borrow_mut().clear();
            // The parser counts a formatting element twice.
            if depth > 2 * MAX_DEPTH {
                return Err(WebError::TooDeep(MAX_DEPTH));
            } else if elements > MAX_ELEMENTS || cancel.is_cancelled() {
                return Err(WebError::TooComplex);
            }
        }
        Ok(Self { root: parser.finish().document, encoding })
    }

    /// Removes what is not shown, marks each [`BACKSLASH`], and makes links absolute, so that they
    /// can be followed from any part of the text.
    pub(super) fn tidy(&self, url: &Url) -> Result<(), WebError> {
        let (mut base, mut growth) = (None, 0);
        let mut left = vec![(self.root.clone(), 0, 0)];
        while let Some((node, depth, mut indent)) = left.pop() {
            match &node.data {
                NodeData::Element { name, attrs, .. } => {
                    let href = attribute(&node, "href");
                    match &*name.local {
                        "base" if base.is_none() => base = href.and_then(|it| url.join(&it).ok()),
                        "a" => {
                            let link =
                                href.and_then(|it| followable(&it, base.as_ref().unwrap_or(url)));
                            growth += link.as_ref().map_or(0, String::len);
                            let mut attrs = attrs.borrow_mut();
                            attrs.retain(|it| {
                                it.name.local == local_name!("href") && link.is_some()
                            });
                            if let (Some(href), Some(link)) = (attrs.first_mut(), link) {
                                href.value = link.into();
                            }
                        }
                        "blockquote" | "li" => indent += "1. ".len(),
                        _ => {}
                    }
                    attrs.borrow_mut().iter_mut().for_each(|it| mark_backslashes(&mut it.value));
                    growth += 2 * indent;
                }
                NodeData::Text { contents } => {
                    mark_backslashes(&mut contents.borrow_mut());
                    growth += indent * contents.borrow().lines().count();
                }
                _ => {}
            }
            if depth > MAX_DEPTH {
                return Err(WebError::TooDeep(MAX_DEPTH));
            } else if growth > MAX_GROWTH_BYTES {
                return Err(WebError::TooComplex);
            }
            let mut children = node.children.borrow_mut();
            children.retain(is_shown);
            left.extend(children.iter().rev().map(|child| (child.clone(), depth + 1, indent)));
        }
        Ok(())
    }
}

fn mark_backslashes(text: &mut StrTendril) {
    if text.contains('\\') {
        *text = text.replace('\\', BACKSLASH).into();
    }
}

fn followable(href: &str, base: &Url) -> Option<String> {
    let link = base.join(href).ok().filter(|_| !href.starts_with('#'))?;
    matches!(link.scheme(), "http" | "https" | "mailto").then(|| link.into())
}

fn is_shown(node: &Handle) -> bool {
    let NodeData::Element { name, .. } = &node.data else { return true };
    let style = attribute(node, "style").unwrap_or_default().replace(' ', "").to_ascii_lowercase();
    let is_hidden = style.split(';').any(|rule| rule.starts_with("display:none"))
        || attribute(node, "hidden").is_some_and(|state| state != "until-found");
    // A page may hide its whole body until a script runs, and React streams its content so.
    let is_revealed = matches!(&*name.local, "html" | "body")
        || attribute(node, "id").is_some_and(|id| id.starts_with("S:"));
    !UNSEEN.split(' ').any(|unseen| unseen == &name.local) && (!is_hidden || is_revealed)
}

fn attribute(node: &Handle, name: &str) -> Option<String> {
    let NodeData::Element { attrs, .. } = &node.data else { return None };
    attrs.borrow().iter().find(|it| &it.name.local == name).map(|it| it.value.to_string())
}
