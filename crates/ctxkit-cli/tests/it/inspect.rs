use crate::binary::{Folder, Ran};

const TORN: &str = r#"{"type":"session"}
{"type":"message","message":{"role":"user","content":"Go"}}
{"type":"novelty"}
{"type":"message","mess"#;

#[test]
fn json_goes_to_standard_output_and_damage_to_standard_error() {
    let ran = Folder::with(&[("run.jsonl", TORN)]).run("inspect run.jsonl --json");
    let json = ran.json();
    assert_eq!((&json["file"], &json["format"]), (&"run.jsonl".into(), &"pi".into()));
    assert_eq!((&json["user_messages"], &json["skipped"]["novelty"]), (&1.into(), &1.into()));
    assert!(ran.stderr.contains("run.jsonl: the last line, 4, is torn"), "{}", ran.stderr);
}

#[test]
fn people_get_a_table() {
    let ran = Folder::with(&[("run.jsonl", TORN)]).run("inspect run.jsonl");
    assert!(ran.stdout.contains("user messages          1\n"), "{}", ran.stdout);
}

#[test]
fn bad_input_exits_with_1_and_bad_usage_with_2() {
    let folder = Folder::with(&[("run.json", "[\n{]")]);
    assert!(folder.run("inspect run.json --json").refusal().contains("run.json: line 2, column 2"));
    assert!(folder.run("inspect missing.json").refusal().contains("missing.json: "));
    assert_eq!(folder.run("inspect").code, Some(2));
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let folder = Folder::with(&[("run.json", "[]")]);
    let ran = Ran::from(folder.command("inspect run.json").stdout(writer).output().unwrap());
    assert_eq!((ran.code, &*ran.stderr), (Some(0), ""));
}

const TRIALS: &str =
    r#"[{"task_id": 7, "traj": [{"role": "user", "content": "Go"}]}, {"traj": []}]"#;

#[test]
fn a_folder_and_its_files_of_many_runs_are_totalled() {
    let folder = Folder::with(&[("a.jsonl", TORN), ("trials.json", TRIALS)]);
    let json = folder.run("inspect . --json").json();
    assert_eq!((&json["runs"], &json["user_messages"]), (&3.into(), &2.into()));
    assert_eq!(json["by_run"][1]["file"], "./trials.json#1");
    assert_eq!(json["by_run"][1]["labels"]["task_id"], "7");
    let report = folder.run("replay . --json").json();
    assert_eq!(report["runs"][2]["run"], "./trials.json#2");
}

#[test]
fn one_run_of_a_file_is_named_by_its_number() {
    let folder = Folder::with(&[("trials.json", TRIALS)]);
    assert_eq!(folder.run("inspect trials.json#1 --json").json()["user_messages"], 1);
    assert!(folder.run("inspect trials.json#3").refusal().contains("has runs 1 to 2"));
}

#[test]
fn a_refused_file_among_others_is_named_and_fails_the_command() {
    let ran = Folder::with(&[("a.json", "{}"), ("b.json", TRIALS)]).run("inspect .");
    assert_eq!(ran.code, Some(1));
    assert!(ran.stdout.contains("runs                   2\n"), "{}", ran.stdout);
    assert!(ran.stderr.contains("a.json: line 1: unknown format"), "{}", ran.stderr);
}
