use std::{io::Write as _, process::Stdio};

use ctxkit::{O200k, TokenCounter as _};
use ctxkit_testkit::{Dialect, check};
use serde_json::{Value, json};

use crate::{
    binary::{Folder, Ran},
    replay::history,
};

fn compact(window: u64, body: &Value) -> Ran {
    let folder = Folder::with(&[("body.json", &body.to_string())]);
    folder.run(&format!("compact --window {window} body.json"))
}

fn size(dialect: Dialect, body: &Value) -> u64 {
    assert_eq!(check::body(dialect, body), []);
    O200k.request(&dialect.read(body)).get()
}

#[test]
fn a_body_that_fits_comes_back_as_it_was() {
    let body = json!({"z": 1.5, "model": "m", "messages": history(), "a": {"y": [], "b": null}});
    let ran = compact(200_000, &body);
    assert_eq!((ran.stdout, &*ran.stderr), (format!("{body}\n"), ""));
}

#[test]
fn an_openai_body_is_fitted_and_its_other_fields_stay_in_order() {
    let system = json!({"role": "developer", "content": "Be brief"});
    let messages = [vec![system.clone()], history()].concat();
    let ran = compact(4_000, &json!({"z": 1, "model": "m", "messages": messages, "a": 2}));
    let body = ran.json();
    assert!(body.as_object().unwrap().keys().eq(["z", "model", "messages", "a"]));
    assert!(size(Dialect::OpenAiChat, &body) <= 3_200);
    assert_eq!(body["messages"][0], system);
    assert!(ran.stdout.contains("Read them all") && ran.stderr.contains("cleared"));
}

#[test]
fn the_system_prompt_the_tools_and_the_output_all_take_room() {
    let long = "word ".repeat(700);
    let call = json!({"type": "tool_use", "id": "a", "name": "read", "input": {}});
    let answer = json!({"type": "tool_result", "tool_use_id": "a", "content": long.repeat(3)});
    let body = json!({
        "model": "m", "max_tokens": 2_400, "system": [{"type": "text", "text": long}],
        "tools": [{"name": "read", "description": long, "input_schema": {"type": "object"}}],
        "messages": [
            {"role": "user", "content": "Go"},
            {"role": "assistant", "content": [call]},
            {"role": "user", "content": [answer]},
        ],
    });
    let fitted = compact(4_000, &body).json();
    assert!(size(Dialect::Anthropic, &fitted) <= 1_600);
    assert_eq!((&fitted["system"], &fitted["tools"]), (&body["system"], &body["tools"]));
    assert!(compact(3_500, &body).refusal().contains("and the model takes 1,100"));
    // An output limit that fills the window means "as much as fits".
    assert!(size(Dialect::Anthropic, &compact(2_400, &body).json()) <= 1_920);
}

#[test]
fn a_bare_list_on_standard_input_is_repaired_and_stays_a_list() {
    let folder = Folder::with(&[]);
    let mut command = folder.command("compact --window 1000");
    let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = piped.spawn().unwrap();
    let list =
        r#"[{"role":"user","content":"\ud83d"},{"role":"tool","tool_call_id":"a","content":"1"}]"#;
    write!(child.stdin.take().unwrap(), "\u{feff}{list}\r\n").unwrap();
    let ran = Ran::from(child.wait_with_output().unwrap());
    let messages = ran.json();
    assert_eq!(messages[0]["content"], "\u{fffd}");
    assert_eq!(check::body(Dialect::OpenAiChat, &json!({"model": "m", "messages": messages})), []);
    assert!(ran.stderr.contains("repaired: a result without a call"), "{}", ran.stderr);
}

#[test]
fn what_is_no_request_is_refused_with_the_place() {
    let cases = [
        ("{\n]", "body.json: line 2, column 1: broken JSON"),
        ("7", "body.json: messages: expected a list"),
        ("[]", "body.json: the thread is empty"),
        (r#"[{"role": "wizard"}]"#, "body.json: messages[0].role: expected one of"),
    ];
    for (text, cause) in cases {
        let ran = Folder::with(&[("body.json", text)]).run("compact --window 1000 body.json");
        assert!(ran.refusal().contains(cause), "{}", ran.stderr);
    }
}

#[test]
fn a_body_or_a_policy_above_its_limit_is_refused_by_name() {
    let folder = Folder::with(&[("body.json", "[]")]);
    folder.sparse("huge", (1 << 30) + 1);
    for (arguments, limit) in [("huge", "512.00 MiB"), ("body.json --policy huge", "32.00 MiB")] {
        let ran = folder.run(&format!("compact --window 1000 {arguments}"));
        assert!(ran.refusal().contains(&format!("huge: it is above the limit of {limit}")));
    }
}

#[test]
fn a_body_of_any_dialect_keeps_its_bytes() {
    let bodies = [
        "{ \"seed\": 123456789012345678901234567890,\r\n  \"input\": \"caf\\u00e9 \u{e9}\" }\r\n",
        "[{\"parts\": [{\"text\": \"Hi\"}]}]\n",
        "{\"previous_response_id\": \"r\", \"input\": [{\"type\": \"function_call_output\"}]}\n",
    ];
    for body in bodies {
        let ran = Folder::with(&[("body.json", body)]).run("compact --window 1000 body.json");
        assert_eq!(ran.stdout, body);
    }
}

#[test]
fn the_window_is_that_of_a_known_model_and_markers_are_placed_on_request() {
    let folder = Folder::with(&[("body.json", r#"[{"role": "user", "content": "Hi"}]"#)]);
    assert!(folder.run("compact body.json").refusal().contains("`window` must be given"));
    let options = "--model claude-opus-5-5 --dialect anthropic --cache-markers";
    let messages = folder.run(&format!("compact {options} body.json")).json();
    assert_eq!(messages[0]["content"][0]["cache_control"], json!({"type": "ephemeral"}));
}
