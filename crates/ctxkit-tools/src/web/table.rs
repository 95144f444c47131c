//! Tables whose cells stay under their headings. The converter's own rule knows no spans, and
//! drops headings of rows and footers.

use std::sync::atomic::{AtomicUsize, Ordering};

use htmd::{
    element_handler::{Context, Handlers},
    node::Node,
};

use super::html::BACKSLASH;

/// The HTML standard's own limit on `colspan`.
const MAX_COLSPAN: usize = 1_000;
/// How much the tables of a page may take, with their spans filled.
const MAX_BYTES: usize = 16 * 1024 * 1024;
/// A spanning cell is repeated wherever it reaches, unless it is longer than this.
const MAX_REPEATED_BYTES: usize = 100;

/// Converts the tables of one page.
#[derive(Default)]
pub(super) struct Tables {
    bytes: AtomicUsize,
}

struct Cell {
    text: String,
    columns: usize,
    rows: usize,
}

/// What a cell above leaves in a column.
#[derive(Clone, Default)]
struct Span {
    text: String,
    rows_left: usize,
}

impl Tables {
    pub(super) fn are_too_large(&self) -> bool {
        self.bytes.load(Ordering::Relaxed) > MAX_BYTES
    }

    pub(super) fn convert(&self, handlers: &dyn Handlers, table: &Node<'_>) -> String {
        let (mut blocks, mut sections) = (Vec::new(), Vec::new());
        for child in table.children().iter() {
            match child.tag_name() {
                Some("caption") => blocks.push(content(handlers, &child)),
                Some(tag @ ("thead" | "tbody" | "tfoot")) => {
                    let rows = child.children();
                    let rows: Vec<_> = rows.iter().map(|row| cells(handlers, &row)).collect();
                    sections.push((tag == "tfoot", rows));
                }
                _ => {}
            }
        }
        sections.sort_by_key(|(is_footer, _)| *is_footer);
        // A table that lays out a page holds other tables or code, which a row cannot.
        let is_block =
            |node: &Node<'_>| node != table && matches!(node.tag_name(), Some("table" | "pre"));
        if table.find(is_block).is_some() {
            let cells = sections.into_iter().flat_map(|(_, rows)| rows).flatten();
            blocks.extend(cells.map(|cell| cell.text));
        } else {
            let rows: Vec<_> = sections.iter().flat_map(|(_, rows)| self.grid(rows)).collect();
            blocks.push(markdown(&rows));
        }
        blocks.retain(|block| !block.is_empty());
        format!("\n\n{}\n\n", blocks.join("\n\n"))
    }

    /// The text of each column in each row of a section. No span leaves its section.
    fn grid(&self, rows: &[Vec<Cell>]) -> Vec<Vec<String>> {
        let (mut grid, mut spans) = (Vec::new(), Vec::<Span>::new());
        for cells in rows.iter().filter(|cells| !cells.is_empty()) {
            let mut row = vec![String::new(); spans.len()];
            let mut column = 0;
            for (text, span) in row.iter_mut().zip(&spans).filter(|(_, it)| it.rows_left > 0) {
                text.clone_from(&span.text);
            }
            for cell in cells {
                column += spans[column..].iter().take_while(|span| span.rows_left > 0).count();
                let text = cell.text.split_whitespace().collect::<Vec<_>>().join(" ");
                let text = text.replace('|', &format!("{BACKSLASH}|"));
                let repeated = if text.len() > MAX_REPEATED_BYTES { "(same)" } else { &text };
                let end = column + cell.columns;
                if !self.spend(cell.columns * (repeated.len() + " | ".len())) {
                    return grid;
                }
                spans.resize(spans.len().max(end), Span::default());
                row.resize(spans.len(), String::new());
                spans[column..end].fill(Span { text: repeated.into(), rows_left: cell.rows });
                // A cell that is alone in its row is a heading for those below, and is said once.
                if cells.len() > 1 {
                    row[column..end].fill(repeated.into());
                }
                row[column] = text;
                column = end;
            }
            for span in &mut spans {
                span.rows_left = span.rows_left.saturating_sub(1);
            }
            if !self.spend(row.iter().map(|text| text.len() + size_of::<String>()).sum()) {
                return grid;
            }
            grid.push(row);
        }
        grid
    }

    fn spend(&self, bytes: usize) -> bool {
        self.bytes.fetch_add(bytes, Ordering::Relaxed);
        !self.are_too_large()
    }
}

fn content(handlers: &dyn Handlers, node: &Node<'_>) -> String {
    handlers.walk_children_content(node, Context::BLOCK).trim().to_owned()
}

fn cells(handlers: &dyn Handlers, row: &Node<'_>) -> Vec<Cell> {
    let cell = |node: Node<'_>| {
        let span = |name| node.attr(name).and_then(|it| it.trim().parse().ok()).unwrap_or(1);
        // A `rowspan` of zero reaches to the end of the section.
        let rows = Some(span("rowspan")).filter(|&rows| rows > 0).unwrap_or(usize::MAX);
        Cell {
            text: content(handlers, &node),
            columns: span("colspan").clamp(1, MAX_COLSPAN),
            rows,
        }
    };
    row.children()
        .iter()
        .filter(|it| matches!(it.tag_name(), Some("td" | "th")))
        .map(cell)
        .collect()
}

fn markdown(rows: &[Vec<String>]) -> String {
    let mut lines: Vec<_> = rows.iter().map(|row| format!("| {} |", row.join(" | "))).collect();
    if let Some(first) = rows.first() {
        lines.insert(1, format!("|{}", "---|".repeat(first.len())));
    }
    lines.join("\n")
}
