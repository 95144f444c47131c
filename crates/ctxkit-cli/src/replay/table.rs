//! A report as tables for a terminal.

use std::io;

use ctxkit_replay::{Report, Total};

use crate::{inert, output};

const HEADER: [&str; 9] = [
    "policy",
    "cost",
    "vs off",
    "re-reads",
    "peak",
    "rewrites",
    "clears",
    "summaries",
    "violations",
];

pub(super) fn print(report: &Report) -> io::Result<()> {
    for run in &report.runs {
        let totals: Vec<_> = run.outcomes.iter().map(|outcome| outcome.total.clone()).collect();
        table(&format!("{}, window {}", inert::name(&run.run), run.window), &totals)?;
    }
    if report.runs.len() > 1 {
        table(&format!("All {} runs", report.runs.len()), &report.totals)?;
    }
    output::line(
        "A re-read is an edit whose old text had left the request; after it comes the number of edits.\n\
         Cost is in input tokens, with the prompt cache, summaries and re-reads counted. A violation is\n\
         mostly a request that cannot fit. Task success is not measured.",
    )
}

/// The first of `totals` is the unmanaged run.
fn table(title: &str, totals: &[Total]) -> io::Result<()> {
    let unmanaged = totals.first().map(|total| total.score).unwrap_or_default();
    let row = |Total { policy, score, .. }: &Total| {
        [
            inert::name(policy),
            score.cost.to_string(),
            format!("{:.2}", score.cost.get().max(1) as f64 / unmanaged.cost.get().max(1) as f64),
            format!("{}/{}", score.rereads, score.edits),
            score.peak.to_string(),
            score.rewrites.to_string(),
            score.clears.to_string(),
            score.summaries.to_string(),
            score.violations().to_string(),
        ]
    };
    let rows: Vec<_> =
        [HEADER.map(String::from)].into_iter().chain(totals.iter().map(row)).collect();
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);

    output::line(format_args!("{title}: {} requests", unmanaged.requests))?;
    for row in &rows {
        let cells = row.iter().enumerate().map(|(column, cell)| match column {
            0 => format!("  {cell:<0$}", width(column)),
            _ => format!("  {cell:>0$}", width(column)),
        });
        output::line(cells.collect::<String>())?;
    }
    output::line("")
}
