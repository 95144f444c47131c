//! Tests on real recordings, which are not part of the repository.

use std::{env, fs, path::PathBuf};

use ctxkit_replay::{Counts, Run};

fn folder() -> PathBuf {
    env::var_os("CTXKIT_TRANSCRIPTS").expect("CTXKIT_TRANSCRIPTS names the recordings").into()
}

/// The rows of `expected.tsv`, the header first.
fn table() -> Vec<Vec<String>> {
    let table = fs::read_to_string(folder().join("expected.tsv")).unwrap();
    table.lines().map(|line| line.split('\t').map(String::from).collect()).collect()
}

/// Every recording, with its name.
pub(crate) fn all() -> Vec<(String, Run)> {
    let open = |row: &Vec<String>| (row[0].clone(), Run::open(folder().join(&row[0])).unwrap());
    let runs: Vec<_> = table()[1..].iter().map(open).collect();
    assert!(runs.len() >= 25);
    runs
}

#[test]
#[ignore = "needs the recordings in CTXKIT_TRANSCRIPTS"]
fn every_recording_has_its_expected_counts() {
    let table = table();
    for ((name, run), row) in all().iter().zip(&table[1..]) {
        let counts = serde_json::to_value(run.counts()).unwrap();
        for (column, expected) in table[0].iter().zip(row).skip(1) {
            assert_eq!(counts[column].to_string(), *expected, "{column} of {name}");
        }
        assert_eq!(run.damage(), [], "{name}");
    }
}

#[test]
#[ignore = "needs the logs in CTXKIT_MORE_LOGS"]
fn other_harnesses_logs_have_the_calls_that_their_readme_lists() {
    let folder = PathBuf::from(env::var_os("CTXKIT_MORE_LOGS").expect("CTXKIT_MORE_LOGS is set"));
    let readme = fs::read_to_string(folder.join("README.md")).unwrap();
    let rows: Vec<_> = readme.lines().filter(|line| line.starts_with("| `")).collect();
    assert!(rows.len() >= 5);
    for row in rows {
        let cells: Vec<_> = row.split('|').map(|cell| cell.trim_matches([' ', '`'])).collect();
        let (name, format, calls) = (cells[1], cells[2], cells[3].parse::<usize>().unwrap());
        let runs = Run::open_all(folder.join(name));
        if format.contains("to be refused") {
            assert!(runs.unwrap_err().to_string().contains("is unknown"), "{name}");
            continue;
        }
        let counts: Counts = runs.unwrap().iter().map(Run::counts).sum();
        assert_eq!((counts.tool_calls, counts.tool_results), (calls, calls), "{name}");
        assert_eq!((counts.calls_without_result, counts.results_without_call), (0, 0), "{name}");
    }
}
