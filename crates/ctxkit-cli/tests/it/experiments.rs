//! Measuring and branching stored runs from the command line.

use serde_json::{Value, json};

use crate::project::{Mock, Project, assert_has, assert_lacks, assert_refused, call, say};

/// A labelled run that reads three files, under a policy that clears each once it is read.
fn worked() -> (Project, Mock, Value) {
    let text = "a line of the file\n".repeat(300);
    let project = Project::with(&[("a", &text), ("b", &text), ("c", &text)]);
    project.write("../eager.toml", "clear_at = 1\nkeep_recent = 0\nmin_gain = 0");
    let reads = ["a", "b", "c"].map(|path| call("read", json!({"path": path})));
    let model = Mock::saying(reads.into_iter().chain([say("Done.")]));
    let args = ["run", "Read all", "--json", "--policy", "../eager.toml", "--label", "arm==1+1"];
    let report = project.run_on(&model, &args).json();
    (project, model, report)
}

fn lines(project: &Project, args: &[&str]) -> Vec<Value> {
    let ran = project.run(args);
    assert_eq!(ran.code, Some(0), "{}", ran.stderr);
    ran.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_run_gives_its_totals_and_a_row_for_each_request() {
    let (project, _, report) = worked();
    let id = report["thread"].as_str().unwrap();
    assert_eq!(
        (&report["totals"]["requests"], &report["totals"]["tool_calls"]),
        (&4.into(), &3.into())
    );
    let rows = lines(&project, &["threads", "requests", id]);
    let sum = |key: &str| rows.iter().map(|row| row[key].as_u64().unwrap()).sum::<u64>();
    assert_eq!((sum("cost"), sum("cleared")), (report["totals"]["cost"].as_u64().unwrap(), 2));
    assert!(rows.iter().all(|row| row["at_ms"].is_u64() && row["labels"]["arm"] == "=1+1"));
    assert_has(rows[3]["policy"].as_str().unwrap(), &["keep_recent=0"]);

    let csv =
        project.run(&["threads", "requests", "--label", "arm==1+1", "--format", "csv"]).stdout;
    assert_eq!(csv.lines().filter(|line| line.ends_with(",'=1+1")).count(), 4, "{csv}");
    let replayed = lines(&project, &["replay", id, "--rows", "jsonl"]);
    let column =
        |rows: &[Value], key: &str| rows.iter().map(|row| row[key].clone()).collect::<Vec<_>>();
    for key in ["request", "counted", "cleared", "reason", "tool_calls", "at_ms"] {
        assert_eq!(column(&replayed, key), column(&rows, key), "{key}");
    }
}

#[test]
fn a_stored_run_replays_by_id_or_by_file_as_it_was_sent() {
    let (project, model, report) = worked();
    let id = report["thread"].as_str().unwrap();
    let sent: Vec<_> = model
        .server
        .received()
        .iter()
        .map(|it| it.body["messages"].clone())
        .filter(Value::is_array)
        .collect();
    let file = format!("../data/threads/{id}.jsonl");
    for args in [&[id][..], &[&file, "--policy", "../eager.toml"]] {
        let bodies = lines(&project, &[&["replay", "--requests", "openai-chat"], args].concat());
        assert_eq!(bodies.iter().map(|body| body["messages"].clone()).collect::<Vec<_>>(), sent);
    }
    let inspected = project.run(&["inspect", &id[..10], "--json"]).json();
    assert_eq!((&inspected["format"], &inspected["tool_results"]), (&"ctxkit".into(), &3.into()));
}

#[test]
fn a_fork_at_a_step_can_undo_compaction_and_be_labelled() {
    let (project, _, report) = worked();
    let id = report["thread"].as_str().unwrap();
    let whole_files = |flags: &[&str]| {
        let fork = project.run(&[&["threads", "fork", id, "--step", "3"], flags].concat()).stdout;
        let body = project.run(&["threads", "export", fork.trim(), "--format", "gemini"]).stdout;
        body.matches("a line of the file").count() / 300
    };
    assert_eq!((whole_files(&[]), whole_files(&["--uncompacted"])), (1, 2));
    assert_refused(&project.run(&["threads", "fork", id, "--step", "5"]), &["no step 5", "has 4"]);

    let fork = project.last_thread();
    project.run(&["threads", "label", &fork, "arm=b", "score=1"]);
    let listed = project.run(&["threads", "list", "--label", "arm=b", "--json"]).json();
    assert_eq!(listed.as_array().unwrap().len(), 1);
    assert_eq!(
        (&listed[0]["id"], &listed[0]["labels"]),
        (&json!(fork), &json!({"arm": "b", "score": "1"}))
    );
}

#[test]
fn another_agents_log_is_run_again_from_a_step_and_without_recall() {
    let log = json!([{"role": "user", "content": "Fix it"}, {"role": "assistant", "content": "I give up"}]);
    let project = Project::with(&[("log.json", &log.to_string())]);
    let id = project.run(&["threads", "import", "log.json", "--step", "1"]).stdout;
    let model = Mock::saying([say("Fixed.")]);
    let ran = project.run_on(&model, &["run", "--thread", id.trim(), "--without", "recall"]);
    assert_eq!(ran.stdout, "Fixed.\n", "{}", ran.stderr);
    let sent = model.server.received().last().unwrap().body.to_string();
    assert_has(&sent, &["Fix it"]);
    assert_lacks(&sent, &["I give up", r#""name":"recall""#]);
}
