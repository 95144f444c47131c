//! A report as CSV.

use super::Report;
use crate::Score;

pub(super) fn csv(report: &Report) -> String {
    let mut rows = Vec::new();
    let mut write = |cells| rows.push(cells);
    let names = Score::default().columns().map(|(name, _)| name);
    write(["run", "policy", "request"].into_iter().chain(names).map(String::from).collect());
    for run in &report.runs {
        for outcome in &run.outcomes {
            let policy = &outcome.total.policy;
            for (number, request) in (1_usize..).zip(&outcome.by_request) {
                write(row([&run.run, policy, &number.to_string()], &request.score));
            }
            write(row([&run.run, policy, "total"], &outcome.total.score));
        }
    }
    for total in &report.totals {
        write(row(["", &total.policy, "total"], &total.score));
    }
    csv_of(rows)
}

pub(crate) fn csv_of(rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = csv::Writer::from_writer(Vec::new());
    // Rows of one length, written to memory, cannot fail.
    rows.into_iter().for_each(|cells| _ = table.write_record(cells));
    String::from_utf8_lossy(&table.into_inner().unwrap_or_default()).into_owned()
}

fn row(labels: [&str; 3], score: &Score) -> Vec<String> {
    let figures = score.columns().map(|(_, figure)| figure.to_string());
    labels.into_iter().map(as_text).chain(figures).collect()
}

/// A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first. Where
/// `;` or a tab separates cells, one can start after those too.
pub(crate) fn as_text(label: &str) -> String {
    let guard = |piece: &str| {
        let start = piece.trim_start_matches(|c: char| c.is_whitespace() || c == '"');
        let mark = if start.starts_with(['=', '+', '-', '@']) { "'" } else { "" };
        format!("{mark}{piece}")
    };
    label.split_inclusive([';', '\t', '\r', '\n']).map(guard).collect()
}
