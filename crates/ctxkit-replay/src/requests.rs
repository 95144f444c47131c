use std::collections::BTreeSet;

use ctxkit_compact::RequestRow;
use ctxkit_thread::{Labels, Thread};
use serde::Serialize;
use serde_json::Value;

use crate::report::{as_text, csv_of};

/// A table with one row for each request of some runs, stored or replayed.
///
/// ```
/// use ctxkit_core::{Limits, Reply};
/// use ctxkit_replay::RequestTable;
/// use ctxkit_thread::Thread;
///
/// let mut thread = Thread::new(Limits::new(32_000)?);
/// thread.say("Why is the build red?");
/// thread.reply(Reply::new(["A typo."]))?;
///
/// let mut table = RequestTable::default();
/// table.add_thread(&thread);
/// assert_eq!(table.to_json_lines().lines().count(), 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct RequestTable {
    rows: Vec<Row>,
}

#[derive(Clone, Debug, Serialize)]
struct Row {
    run: String,
    #[serde(flatten)]
    request: RequestRow,
    labels: Labels,
}

/// The fields of a [`RequestRow`], in the order of the CSV.
const COLUMNS: [&str; 24] = [
    "run",
    "request",
    "entry",
    "inherited",
    "at_ms",
    "model",
    "policy",
    "counted",
    "prompt",
    "cache_read",
    "cache_write",
    "output",
    "cleared",
    "shortened",
    "dropped",
    "summaries",
    "reason",
    "tool_calls",
    "recalls",
    "reply_ms",
    "step_ms",
    "cost",
    "summary_cost",
    "micro_usd",
];

impl RequestTable {
    /// Adds the requests that a thread really made, under its id and its labels.
    pub fn add_thread(&mut self, thread: &Thread) {
        for request in RequestRow::all(thread) {
            self.add(thread.id().as_str(), thread.labels(), request);
        }
    }

    /// Adds one request, such as the [row](crate::Frame::row) of a replay's frame.
    pub fn add(&mut self, run: &str, labels: &Labels, request: RequestRow) {
        self.rows.push(Row { run: run.to_owned(), request, labels: labels.clone() });
    }

    /// One JSON object on each line. What is unknown is null.
    pub fn to_json_lines(&self) -> String {
        let line = |row| serde_json::to_string(row).unwrap_or_default() + "\n";
        self.rows.iter().map(line).collect()
    }

    /// CSV with a header, and a column `label.KEY` for each label. What is unknown is empty. No cell
    /// is one that a spreadsheet would take for a formula.
    pub fn to_csv(&self) -> String {
        let keys: BTreeSet<&String> = self.rows.iter().flat_map(|row| row.labels.keys()).collect();
        let labels = keys.iter().map(|key| as_text(&format!("label.{key}")));
        let header = COLUMNS.into_iter().map(String::from).chain(labels).collect();
        let cells = |row: &Row| {
            let row = serde_json::to_value(row).unwrap_or_default();
            let labels = keys.iter().map(|key| &row["labels"][key.as_str()]);
            COLUMNS.iter().map(|column| &row[column]).chain(labels).map(cell).collect()
        };
        csv_of([header].into_iter().chain(self.rows.iter().map(cells)))
    }
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => as_text(text),
        other => other.to_string(),
    }
}
