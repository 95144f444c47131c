//! The settings file, and the flags that set up a model and its compaction.

use serde_json::json;

use crate::{
    binary::Ran,
    project::{Mock, Project, assert_has, assert_lacks, assert_refused, call, say},
};

fn naming(model: &Mock) -> String {
    format!("model = 'openai-chat/model'\nbase-url = '{}'\n", model.server.url())
}

#[test]
fn the_file_gives_defaults_and_a_flag_outranks_them() {
    let write = call("write", json!({"path": "a", "content": "b"}));
    let (project, model) = (Project::with(&[]), Mock::saying([write, say("One."), say("Two.")]));
    let more =
        "\r\nSystem = 'Be a pirate.'\r\nmax_steps = 5\r\nallow = ['write']\r\n[body]\r\nseed = 7";
    project.configure("settings.toml", &format!("\u{feff}{}{more}", naming(&model)));
    assert_eq!(project.run(&["run", "Hi"]).stdout, "One.\n");
    assert_eq!(project.read("a").unwrap(), "b");
    assert_has(&model.read(0), &["Be a pirate."]);
    project.run(&["run", "Hi", "--system", "Be a judge."]);
    assert_lacks(&model.read(2), &["Be a pirate."]);
    assert_eq!(model.server.received().last().unwrap().body["seed"], 7);
}

#[test]
fn a_trusted_folder_needs_no_flag_and_a_flag_can_still_deny_it() {
    let project = Project::with(&[("AGENTS.md", "Use tabs.")]);
    let model = Mock::saying(["One.", "Two.", "Three."].map(say));
    project.configure("settings.toml", "trusted = ['~/missing', '~/../project']");
    project.run_on(&model, &["run", "Hi"]);
    assert_has(&model.read(0), &["Use tabs."]);
    assert_has(&project.run(&["explain", "--text"]).stdout, &["Use tabs."]);
    project.run_on(&model, &["run", "Hi", "--trust=false"]);
    project.configure("settings.toml", "trusted = ['.', '~/../proj']");
    project.run_on(&model, &["run", "Hi"]);
    assert_lacks(&(model.read(1) + &model.read(2)), &["Use tabs."]);
}

#[test]
fn a_fault_in_the_file_is_named_with_its_line() {
    let project = Project::with(&[]);
    for (line, cause) in [
        ("modle = 'a/b'", "`modle` is no setting"),
        ("window = 'large'", "`window`: invalid type"),
        ("model = 'gpt'", "PROVIDER/NAME"),
        ("allow = ['everything']", "unknown variant"),
        ("header = [\"X-Key: hunter2]", "unclosed"),
    ] {
        project.configure("settings.toml", &format!("# Mine\n\n{line}\n"));
        let ran = project.run(&["run", "Hi"]);
        assert_refused(&ran, &["settings.toml:3", cause]);
        assert_lacks(&ran.stderr, &["hunter2"]);
    }
    assert_refused(&project.run(&["run", "Hi", "--settings", "none.toml"]), &["none.toml"]);
}

#[test]
fn with_no_model_anywhere_the_usage_is_wrong() {
    let ran = Project::with(&[]).run(&["run", "Hi"]);
    assert_eq!(ran.code, Some(2));
    assert_has(&ran.stderr, &["--model PROVIDER/NAME"]);
}

#[test]
fn a_key_and_headers_that_were_named_for_one_server_go_to_no_other() {
    let (project, own, other) =
        (Project::with(&[]), Mock::saying([say("A.")]), Mock::saying([say("B.")]));
    let more = "key-env = 'GATEWAY'\nheader = ['X-Team: red']";
    project.configure("settings.toml", &(naming(&own) + more));
    for flags in [&[][..], &["--base-url", other.server.url()]] {
        let mut command = project.command(&["run", "Hi"]);
        let ran = Ran::from(command.args(flags).env("GATEWAY", "sk-1").output().unwrap());
        assert_eq!(ran.code, Some(0), "{}", ran.stderr);
    }
    for (mock, sent) in [(own, [Some("Bearer sk-1"), Some("red")]), (other, [None, None])] {
        for request in mock.server.received() {
            assert_eq!(["authorization", "x-team"].map(|it| request.header(it)), sent);
        }
    }
}

#[test]
fn a_providers_key_goes_to_the_url_in_its_own_variable_and_to_no_other_server() {
    for (variable, key) in [("OPENAI_BASE_URL", Some("Bearer sk-own")), ("UNRELATED", None)] {
        let (project, model) = (Project::with(&[]), Mock::saying([say("Hi.")]));
        let mut command = project.command_on(&model, &["run", "Hi"]);
        command.env("OPENAI_API_KEY", "sk-own").env(variable, model.server.url());
        assert!(command.status().unwrap().success());
        for request in model.server.received() {
            assert_eq!(request.header("authorization"), key);
        }
    }
}

#[test]
fn effort_and_the_output_limit_reach_each_provider_in_its_own_fields() {
    for (provider, effort, limit) in [
        ("anthropic", "/output_config/effort", "/max_tokens"),
        ("openai", "/reasoning/effort", "/max_output_tokens"),
        ("openai-chat", "/reasoning_effort", "/max_tokens"),
        (
            "gemini",
            "/generationConfig/thinkingConfig/thinkingLevel",
            "/generationConfig/maxOutputTokens",
        ),
        ("ollama", "/think", "/options/num_predict"),
    ] {
        for tokens in [500, 30_000] {
            let (project, model) = (Project::with(&[]), Mock::saying([say("Hi.")]));
            let (name, most) = (format!("{provider}/model"), tokens.to_string());
            let mut command = project.command(&["run", "Hi", "-m", &name, "--effort", "low"]);
            command.args(["--base-url", model.server.url(), "--max-output", &most]);
            command.args(["--window", "100000", "--key-env", "MOCK_KEY"]).env("MOCK_KEY", "sk-1");
            let ran = Ran::from(command.output().unwrap());
            assert_eq!(ran.code, Some(0), "{provider}: {}", ran.stderr);
            let sent = model.server.received().pop().unwrap().body;
            assert_eq!(sent.pointer(effort), Some(&json!("low")), "{provider}");
            assert_eq!(sent.pointer(limit), Some(&json!(tokens)), "{provider}");
        }
    }
}

#[test]
fn flags_adjust_the_stages_of_compaction() {
    let project = Project::with(&[("a.txt", &"some words on a line\n".repeat(400))]);
    let last_request = |flags: &[&str]| {
        let read = || call("read", json!({"path": "a.txt"}));
        let model = Mock::with_window(30_000, [read(), read(), read(), say("Done.")]);
        let ran = project.run_on(&model, &[&["run", "Read", "--tools", "read"], flags].concat());
        assert_eq!(ran.code, Some(0), "{}", ran.stderr);
        model.read(3).len()
    };
    let whole = last_request(&["--without", "cap,clearing,summaries"]);
    assert!(last_request(&["--cap-tokens", "300"]) < whole / 2);
    let clearing = ["--clear-at", "5", "--keep-recent", "0"];
    assert!(last_request(&clearing) < whole * 3 / 4);
    assert_eq!(last_request(&[&clearing[..], &["--without", "cap,clearing"]].concat()), whole);

    let refused =
        |flags: &[&str]| project.run_on(&Mock::saying([]), &[&["run", "Hi"], flags].concat());
    assert_refused(&refused(&["--summarize-at", "150"]), &["summarize_at"]);
    assert_refused(&refused(&["--policy", "sliding-window", "--clear-at", "5"]), &["baseline"]);
}
