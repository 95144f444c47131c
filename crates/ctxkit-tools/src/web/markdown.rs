//! A page as Markdown. The converter does the work; these rules keep what it would lose.

use std::sync::Arc;

use htmd::{
    Element, HtmlToMarkdown,
    element_handler::{Context, HandlerResult, Handlers},
    node::Node,
    options::{BulletListMarker, Options},
};

use super::{
    fetch::WebError,
    html::{BACKSLASH, Document},
    table::Tables,
};

/// The converter recurses, and a page may nest deeper than a usual stack allows.
const STACK_BYTES: usize = 32 * 1024 * 1024;

/// Runs `work`, which converts a page, on a stack that is large enough for that.
pub(super) fn on_large_stack<T: Send>(
    work: impl FnOnce() -> Result<T, WebError> + Send,
) -> Result<T, WebError> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        thread.ok().and_then(|thread| thread.join().ok()).unwrap_or(Err(WebError::TooComplex))
    })
}

pub(super) fn convert(document: &Document) -> Result<String, WebError> {
    let options = Options {
        bullet_list_marker: BulletListMarker::Dash,
        ul_bullet_spacing: 1,
        ol_number_spacing: 1,
        ..Options::default()
    };
    let tables = Arc::new(Tables::default());
    let shared = tables.clone();
    let converter = HtmlToMarkdown::builder()
        .options(options)
        .add_handler(vec!["a"], link)
        .add_handler(vec!["del", "ins", "s", "strike", "sub", "sup"], marked)
        .add_handler(vec!["img"], image)
        .add_handler(vec!["math"], formula)
        .add_handler(vec!["ol"], numbered_list)
        .add_handler(vec!["pre"], code_block)
        .add_handler(vec!["table"], move |handlers: &dyn Handlers, table: &Element| {
            Some(shared.convert(handlers, table.node).into())
        })
        .build();
    let text = converter.convert(&document.root).ok().filter(|_| !tables.are_too_large());
    // A model reads this text and does not render it, so it would copy `max\_size` as it stands.
    Ok(text.ok_or(WebError::TooComplex)?.replace('\\', "").replace(BACKSLASH, "\\"))
}

/// A link with no text, such as an icon's, is left out.
fn link(handlers: &dyn Handlers, link: &Element) -> Option<HandlerResult> {
    let converted = handlers.fallback(link)?;
    let text = converted.content.trim_start().strip_prefix('[').unwrap_or_default();
    (!text.trim_start().starts_with("](")).then_some(converted)
}

/// Code is its text alone, whatever a highlighter has wrapped around its words and lines.
fn code_block(_: &dyn Handlers, pre: &Element) -> Option<HandlerResult> {
    fn collect(node: &Node<'_>, code: &mut String) {
        let is_line = matches!(node.tag_name(), Some("div" | "li" | "p" | "tr"));
        let end_line = |code: &mut String| {
            if is_line && !code.is_empty() && !code.ends_with('\n') {
                code.push('\n');
            }
        };
        end_line(code);
        code.extend(node.text().as_deref());
        code.extend((node.tag_name() == Some("br")).then_some('\n'));
        node.children().iter().for_each(|child| collect(&child, code));
        end_line(code);
    }
    let mut code = String::new();
    collect(pre.node, &mut code);
    let longest_run = code.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    Some(format!("\n\n{fence}\n{}\n{fence}\n\n", code.trim_end()).into())
}

/// Without its mark, `10<sup>6</sup>` would read as 106, and a struck price as the real one.
fn marked(handlers: &dyn Handlers, element: &Element) -> Option<HandlerResult> {
    let content = handlers.walk_children_content(element.node, element.context);
    Some(match element.tag {
        _ if content.trim().is_empty() => content.into(),
        "s" | "strike" => format!("<del>{content}</del>").into(),
        tag => format!("<{tag}>{content}</{tag}>").into(),
    })
}

fn image(_: &dyn Handlers, image: &Element) -> Option<HandlerResult> {
    Some(image.node.attr("alt")?.split_whitespace().collect::<Vec<_>>().join(" ").into())
}

fn formula(_: &dyn Handlers, math: &Element) -> Option<HandlerResult> {
    let tex = math.node.attr("alttext").map(|tex| format!("${}$", &*tex));
    Some(tex.unwrap_or_else(|| math.node.html()).into())
}

/// Numbers the items as a browser does: by `start`, `reversed` and each item's `value`.
fn numbered_list(handlers: &dyn Handlers, list: &Element) -> Option<HandlerResult> {
    let number_in =
        |node: &Node<'_>, name| node.attr(name)?.trim().parse::<i32>().ok().map(i64::from);
    let is_item = |node: &Node<'_>| node.tag_name() == Some("li");
    let children = list.node.children();
    let (first, step) = match list.node.attr("reversed") {
        Some(_) => (i64::try_from(children.iter().filter(is_item).count()).ok()?, -1),
        None => (1, 1),
    };
    let mut number = number_in(list.node, "start").unwrap_or(first);
    let mut lines = Vec::new();
    for child in children.iter() {
        if is_item(&child) {
            number = number_in(&child, "value").unwrap_or(number);
            let content = handlers.walk_children_content(&child, Context::BLOCK);
            lines.push(format!("{number}. {}", content.trim().replace('\n', "\n   ")));
            number += step;
        } else if let Some(other) = handlers.handle(&child, list.context) {
            lines.extend(Some(other.content.trim().to_owned()).filter(|it| !it.is_empty()));
        }
    }
    let gap = if list.node.parent().as_ref().is_some_and(is_item) { "\n" } else { "\n\n" };
    Some(format!("{gap}{}{gap}", lines.join("\n")).into())
}
